import { h } from "./dom.js";
import { number } from "./format.js";
import { inWords } from "./refusals.js";

let hints = 0;
const unsavedTests = new WeakMap();

export const isUnsaved = (element) => unsavedTests.get(element)?.() ?? false;

/** For a form that changes its own controls, and so knows best what in them was typed. */
export const unsavedIf = (element, test) => unsavedTests.set(element, test);

// A browser fills in passwords by itself.
function entered(element) {
  const controls = [...element.querySelectorAll("input:not([type=password], [hidden]), textarea, select")];
  return JSON.stringify(controls.map(({ value, checked }) => [value, checked]));
}

export function field(label, control, hint) {
  if (control.maxLength > 0) refuseLonger(control);
  const id = `hint-${++hints}`;
  if (hint) control.setAttribute("aria-describedby", id);
  return h(".field", h("label.field", h("span", label), control), hint && h("small", { id }, hint));
}

// Left to itself, a browser cuts off the end of a long paste without a word.
function refuseLonger(control) {
  const most = control.maxLength;
  control.removeAttribute("maxlength");
  control.addEventListener("input", () => {
    const { length } = [...control.value];
    const problem = `This has ${number(length)} characters, and at most ${number(most)} fit.`;
    control.setCustomValidity(length > most ? problem : "");
  });
}

export const input = (name, attributes = {}) => h("input", { name, autocomplete: "off", ...attributes });

/** Options are [value, label]. */
export function select(name, options, value, attributes = {}) {
  const items = options.map(([each, label]) => h("option", { value: each, selected: each === value }, label));
  return h("select", { name, ...attributes }, items);
}

export function tick(label, attributes) {
  return h("label.tick", h("input", { type: "checkbox", ...attributes }), label);
}

/** Options are [value, title, explanation, disabled]. */
export function choices(legend, name, options, value) {
  const cards = options.map(([each, title, text, disabled]) => {
    const radio = h("input", { type: "radio", name, value: each, checked: each === value, disabled });
    return h("label.choice", radio, h("span", h("strong", title), h("small", text)));
  });
  return h("fieldset.choices", h("legend", legend), cards);
}

/** `save` gets the named values. What it throws is shown in the form, which keeps what was typed. */
export function form(label, save, fields, ...otherButtons) {
  const problem = h("p.form-error", { role: "alert", hidden: true });
  const submit = h("button.button.primary", label);
  const element = h("form.stack", fields, problem, h(".actions", submit, otherButtons));
  let saved = entered(element);
  // Saving may itself lead to another page.
  unsavedIf(element, () => !submit.ariaBusy && entered(element) !== saved);
  element.addEventListener("reset", () => queueMicrotask(() => (saved = entered(element))));
  element.addEventListener("submit", async (event) => {
    event.preventDefault();
    if (submit.ariaBusy) return;
    submit.ariaBusy = "true";
    problem.hidden = true;
    try {
      await save(Object.fromEntries(new FormData(element)), element);
      saved = entered(element);
    } catch (error) {
      problem.textContent = pointOut(error, element);
      problem.hidden = false;
    }
    submit.ariaBusy = null;
  });
  return element;
}

/** Puts the cursor in the field at fault, and gives the refusal with that field's label in it. */
function pointOut(error, element) {
  const path = error.details?.field;
  if (!path) return error.message;
  const [, at = 0, name] = path.match(/(?:\[(\d+)\]\.)?(\w*)(?:\[\d+\])?$/) ?? [];
  const part = path.startsWith("steps[") ? element.querySelectorAll(".steps > li")[at] : element;
  const control = [...(part?.querySelectorAll("[name]") ?? [])].find((each) => each.name === name);
  control?.focus();
  return inWords(error.asSent, path, control?.closest("label.field")?.firstChild.textContent);
}
