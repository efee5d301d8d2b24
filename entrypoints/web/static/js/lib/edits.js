// Saving without overwriting a change that the page has not seen.
import { api } from "./api.js";
import { dialog } from "./dialogs.js";
import { h } from "./dom.js";
import { form, unsavedIf } from "./forms.js";
import { fieldName } from "./refusals.js";
import { button } from "./widgets.js";

const pick = (record, names) => Object.fromEntries(names.map((name) => [name, record[name]]));
const canonical = (value) =>
  JSON.stringify(value ?? "", (_, part) =>
    part?.constructor === Object
      ? Object.fromEntries(Object.entries(part).filter(([, each]) => each != null && each !== "").sort())
      : part,
  );
const same = (one, other) => canonical(one) === canonical(other);

/**
 * Sends those of `wanted` that differ from `seen`, the record as the form showed it. Resolves with the saved one.
 * If somebody else has changed the same field, it asks before that is replaced.
 *
 * `wanted` may be a function of the record, as for a list, and is then applied to the newer one without asking.
 * `also` is sent as it is, `compared` names fields that stand for the whole record, and `shown` words a field.
 */
export async function saveEdit(path, seen, wanted, { also = {}, compared, shown = inPlainWords } = {}) {
  const merges = typeof wanted === "function";
  const names = Object.keys(merges ? wanted(seen) : wanted).filter(
    (name) => merges || !same(wanted[name], seen[name]),
  );
  for (;;) {
    const changes = merges ? wanted(seen) : pick(wanted, names);
    try {
      return await api.patch(path, { ...changes, ...also, seen: pick(seen, compared ?? names) });
    } catch (error) {
      const { current } = error.details ?? {};
      if (!current) throw error;
      const clashes = (name) => !same(current[name], seen[name]) && !same(current[name], changes[name]);
      const lost = merges ? [] : names.filter(clashes);
      if (lost.length && !(await mayReplace(lost.map((name) => shown(name, current[name])))))
        throw new Error("Not saved. The other change stands, and what you wrote is still here.");
      seen = current;
    }
  }
}

export function inPlainWords(name, value) {
  const text = (part) =>
    part?.constructor === Object ? Object.values(part).filter(Boolean).join(" ") : String(part ?? "");
  return [fieldName(name), [value].flat().map(text).join("\n") || "Nothing"];
}

function mayReplace(theirs) {
  return dialog("This was changed while you were editing", (close) => [
    h("p.muted", "Somebody saved this, in another tab or as another person. Saving yours replaces it."),
    theirs.map(([label, text]) => h(".field", h("strong", label), h("p.theirs", { tabindex: 0, dir: "auto" }, text))),
    h(
      ".actions.end",
      button("Cancel", () => close(false)),
      button("Replace it with mine", () => close(true), { kind: "danger" }),
    ),
  ]);
}

/**
 * A form whose controls are named after a record's fields. `save` gets the record as it was shown, and the values.
 * `follow` takes the record anew: a control shows the new value unless something else was typed into it.
 */
export function recordForm(label, record, save, fields, asText = (_, value) => String(value ?? "")) {
  const seen = { ...record };
  async function submit(values) {
    const saved = await save({ ...seen }, values);
    for (const name of saved ? Object.keys(values) : [])
      if (element.elements[name].value === values[name]) show(name, saved[name]);
  }
  function show(name, value) {
    const [control, text] = [element.elements[name], asText(name, value)];
    if (control.options && ![...control.options].some((option) => option.value === text))
      control.append(h("option", text));
    if (control.value !== text) control.value = text;
    seen[name] = value;
  }
  function follow(fresh) {
    for (const [name, value] of new FormData(element))
      if ([seen[name], fresh[name]].some((known) => asText(name, known) === value)) show(name, fresh[name]);
  }
  const element = form(label, submit, fields);
  // A text area gives its lines back with plain line feeds, however they were stored.
  const differs = ([name, value]) => value !== asText(name, seen[name]).replace(/\r\n?/g, "\n");
  unsavedIf(element, () => [...new FormData(element)].some(differs));
  return { element, follow };
}
