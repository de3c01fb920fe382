// What was typed into a form stays in this tab until the next page. If that page brings a refusal, the form gets it back.
(() => {
  const KEY = "papayya-draft";
  const forms = () => [...document.querySelectorAll("#content form[method=post]:not(#login-form)")];
  const fields = (form) => [...form.elements].filter((field) => field.name && field.matches("select, textarea, input:not([type=hidden], [type=password], [type=file])"));
  const ticked = (field) => field.matches("[type=checkbox], [type=radio]");
  const choices = (field) => (field.matches("select") ? [...field.options].filter((option) => option.selected).map((option) => option.value) : [field.value]);
  const target = (form) => new URL(form.getAttribute("action") ?? "", location).pathname;
  // A field's name, with its value if it is one of several boxes.
  const id = (field) => (ticked(field) ? `${field.name}=${field.value}` : field.name);

  function keep(form, always) {
    const values = fields(form).map((field) => [id(field), ticked(field) ? field.checked : choices(field)]);
    const draft = { page: location.pathname, target: target(form), values, always };
    try {
      sessionStorage.setItem(KEY, JSON.stringify(draft));
    } catch {
      sessionStorage.removeItem(KEY); // past the browser's quota, the form is still sent
    }
  }

  function fill(field, value) {
    const before = JSON.stringify(ticked(field) ? field.checked : choices(field));
    if (ticked(field)) field.checked = value;
    else if (field.matches("select")) [...field.options].forEach((option) => (option.selected = value.includes(option.value)));
    else [field.value] = value;
    return before !== JSON.stringify(value);
  }

  function restore() {
    if (!document.querySelector(".pp-crumbs")) return; // the login page, on the way back
    const draft = JSON.parse(sessionStorage.getItem(KEY));
    const refusal = document.querySelector("[data-refusal]");
    sessionStorage.removeItem(KEY);
    const reloaded = performance.getEntriesByType("navigation")[0].type === "reload";
    if (draft?.page !== location.pathname || !(draft.used ? reloaded : refusal || draft.always)) return;
    const values = new Map(draft.values);
    const form = forms().find((each) => target(each) === draft.target && fields(each).some((field) => values.has(id(field))));
    // It is kept for a reload, and for a choice that brings back a form which this one took away.
    sessionStorage.setItem(KEY, JSON.stringify({ ...draft, used: Boolean(form) }));
    if (!form) return;
    const filled = fields(form).filter((field) => values.has(id(field)) && fill(field, values.get(id(field))));
    filled.forEach((field) => field.closest("details")?.setAttribute("open", ""));
    const last = filled.at(-1);
    if (!refusal || !last || last.name === "_selected_action") return;
    last.closest("dialog")?.showModal();
    refusal.classList.add("pp-wide");
    (last.closest(".pp-form:not(details *)") ?? form).prepend(refusal);
    refusal.scrollIntoView({ block: "center" });
  }

  document.addEventListener("submit", ({ target: form, defaultPrevented }) => {
    if (defaultPrevented) return;
    if (forms().includes(form)) return keep(form, false);
    // A choice that draws the page again must not empty the form beside it.
    const beside = forms().find((each) => each.parentElement === form.parentElement && fields(each).length);
    if (beside && form.querySelector("[data-submits]") && !form.matches("[role=search]")) keep(beside, true);
  });
  addEventListener("DOMContentLoaded", restore);
})();
