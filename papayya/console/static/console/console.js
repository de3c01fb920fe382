// Copy buttons, menus, dialogs, shortcuts, selection across pages, and regions that refresh themselves.
(() => {
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];

  async function copy(button) {
    const text = button.previousElementSibling;
    getSelection().selectAllChildren(text);
    // Plain HTTP has no clipboard object, except on localhost.
    const copied = await navigator.clipboard?.writeText(text.textContent).then(() => true, () => false);
    if (!copied && !document.execCommand("copy")) return;
    getSelection().removeAllRanges();
    button.firstElementChild.textContent = "check";
    setTimeout(() => (button.firstElementChild.textContent = "content_copy"), 1500);
  }

  function showSelection(form, across = false) {
    const toggle = form.querySelector("[data-toggle]");
    if (!toggle) return;
    const boxes = all("[name=_selected_action]", form);
    const count = boxes.filter((box) => box.checked).length;
    const offer = form.querySelector("[data-across]");
    toggle.checked = count > 0 && count === boxes.length;
    toggle.indeterminate = count > 0 && !toggle.checked;
    form.elements.select_across.value = across ? "1" : "0";
    if (offer) offer.hidden = across || !toggle.checked;
    const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
    const grouped = boxes.some((box) => box.dataset.items);
    const held = boxes.reduce((sum, box) => sum + box.checked * (box.dataset.items ?? 1), 0);
    const items = across ? `${form.dataset.items ?? offer.dataset.across} items` : counted(held, "item");
    const chosen = across ? `All ${offer.dataset.across}` : count;
    const label = grouped ? `${chosen} group${count === 1 && !across ? "" : "s"} selected: ${items}` : `${chosen} selected`;
    form.querySelector("[data-selected]").textContent = count ? label : "Select";
    all("[data-selected-items]", form).forEach((place) => (place.textContent = items));
    all("[data-needs-selection]", form).forEach((button) => (button.disabled = !count));
  }

  async function refresh() {
    if (!document.querySelector("[data-live]")) return;
    const inUse = "dialog[open], [name=_selected_action]:checked, .pp-menu[open], :active, :is(input, textarea, select):focus:not([type=checkbox])";
    const typed = () => all(".pp :is(input:not([type=checkbox], [type=radio]), textarea)").some((field) => field.value !== field.defaultValue);
    const busy = () => document.hidden || typed() || !getSelection().isCollapsed || document.querySelector(`.pp :is(${inUse})`);
    const answer = busy() ? null : await fetch(location.href).catch(() => null);
    if (answer?.ok && !answer.redirected) {
      const fresh = new DOMParser().parseFromString(await answer.text(), "text/html").querySelector(".pp");
      const shown = document.querySelector(".pp");
      if (fresh && fresh.textContent !== shown.textContent && !busy()) {
        shown.replaceWith(fresh);
        all("[data-selection]").forEach((form) => showSelection(form));
      }
    }
    setTimeout(refresh, 2000);
  }

  document.addEventListener("click", ({ target }) => {
    all(".pp-menu[open]").forEach((menu) => menu.contains(target) || menu.removeAttribute("open"));
    const button = target.closest("button");
    if (button?.matches("[data-copy]")) copy(button);
    if (button?.matches("[data-across]")) showSelection(button.form, true);
    if (button?.matches("[data-opens]")) document.getElementById(button.dataset.opens).showModal();
    if (button?.matches("[data-unfolds]")) {
      const folds = all(button.dataset.unfolds);
      const opening = folds.some((fold) => !fold.open);
      folds.forEach((fold) => (fold.open = opening));
      button.textContent = opening ? "Close all" : "Open all";
    }
    if (button?.matches("[data-closes]")) button.closest("dialog").close();
  });

  document.addEventListener("change", ({ target }) => {
    if (target.matches("[data-toggle]")) all("[name=_selected_action]", target.form).forEach((box) => (box.checked = target.checked));
    if (target.matches("[data-toggle], [name=_selected_action]")) showSelection(target.form);
    if (target.matches("[data-submits]")) target.form.requestSubmit();
  });

  document.addEventListener("submit", (event) => {
    const question = event.submitter?.dataset.confirm;
    if (question && !confirm(question)) event.preventDefault();
    // The answer to such a form is shown only once, and a second click would replace it.
    if (event.target.matches("[data-once]")) setTimeout(() => (event.submitter.disabled = true));
  });

  document.addEventListener("keydown", (event) => {
    const modified = event.ctrlKey || event.metaKey || event.altKey;
    if (modified || event.repeat || event.target.closest("input, textarea, select, dialog")) return;
    all("[aria-keyshortcuts]").find((each) => each.ariaKeyShortcuts === event.key.toUpperCase())?.click();
  });

  addEventListener("pageshow", () => {
    all("[data-selection]").forEach((form) => showSelection(form));
    all("[data-once] button").forEach((button) => (button.disabled = false));
  });
  addEventListener("DOMContentLoaded", () => {
    setTimeout(refresh, 1000);
    if (!location.hash && !document.querySelector(".pp-messages")) document.querySelector(":is(.pp-turn, .pp-step) mark")?.scrollIntoView({ block: "nearest" });
  });
})();
