// Completes the term that is being typed in a search bar, through a datalist.
(() => {
  const MOST = 30;
  const loaded = new Map();

  function termsFor(input) {
    const address = `${input.dataset.completes}?agent=${encodeURIComponent(input.form.elements.agent?.value ?? "")}`;
    if (!loaded.has(address)) loaded.set(address, fetch(address).then((answer) => answer.json()).then(({ terms }) => terms, () => []));
    return loaded.get(address);
  }

  async function complete({ target: input }) {
    if (!input.matches?.("[data-completes]")) return;
    const terms = await termsFor(input);
    const [, before, typed] = input.value.match(/^((?:(?:"(?:\\.|[^"\\])*"|[^"])*[\s(])?-?)(.*)$/s);
    const wanted = typed.toLowerCase();
    const starts = terms.filter((term) => term.toLowerCase().startsWith(wanted));
    const offered = [...new Set([...starts, ...terms.filter((term) => term.toLowerCase().includes(wanted))])];
    if (!input.list) {
      input.after(Object.assign(document.createElement("datalist"), { id: `${input.id}-terms` }));
      input.setAttribute("list", `${input.id}-terms`);
    }
    input.list.replaceChildren(...offered.slice(0, MOST).map((term) => new Option("", before + term)));
  }

  document.addEventListener("focusin", complete);
  document.addEventListener("input", complete);
})();
