import { api } from "../lib/api.js";
import { boot } from "../lib/boot.js";
import { confirm } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { counted, dollars, MICROS } from "../lib/format.js";
import { recordForm, saveEdit } from "../lib/edits.js";
import { field, input } from "../lib/forms.js";
import { toast } from "../lib/toasts.js";
import { onSettings } from "../shell/events.js";
import { card } from "../shell/shell.js";
import { reserving } from "../spending/estimates.js";

const PATH = "/api/admin/settings";
const UNITS = { budgetRun: MICROS, budgetDay: MICROS, budgetMonth: MICROS, quarantineBytes: 1024 ** 2 };
const unit = (name) => UNITS[name] ?? 1;

const asText = (name, value) => String(value / unit(name));
const label = (name) =>
  boot.limitMeanings[name]
    .replace("Millionths of a dollar", "Dollars")
    .replace(/^Bytes/, "Megabytes")
    .replaceAll("`", "")
    .replace(/\.$/, "");
const shown = (name, value) => [label(name), asText(name, value)];

export async function limits() {
  const current = await api.get(PATH);
  const fields = Object.entries(current).map(([name, value]) => {
    const step = unit(name) === 1 ? 1 : "any";
    return field(label(name), input(name, { type: "number", min: 0, step, required: true, value: asText(name, value) }));
  });
  const { element, follow } = recordForm("Save limits", current, save, h(".limit-list", fields), asText);
  onSettings("limits", () => api.get(PATH).then(follow, () => {}));
  return card("Prices and limits", "They apply to every owner on this server, at once.", element);
}

async function maySetBudgets(seen, wanted) {
  const lowest = Math.min(...["budgetDay", "budgetMonth"].filter((name) => wanted[name] !== seen[name]).map((name) => wanted[name]));
  if (lowest === Infinity) return true;
  const { usualReservation } = await api.get("/api/budget/outlook");
  const text = `${reserving(usualReservation)} With a budget of ${dollars(lowest)}, most or all mail will wait unanswered.`;
  return lowest >= usualReservation || confirm("Save a budget that is too small for a run?", text, "Save anyway");
}

// Only what was changed is sent, so that the rest keeps following the server's own settings.
async function save(seen, values, confirmDeletion = false) {
  const typed = Object.fromEntries(Object.entries(values).map(([name, text]) => [name, Math.round(text * unit(name))]));
  if (!confirmDeletion && !(await maySetBudgets(seen, typed))) return undefined;
  try {
    const saved = await saveEdit(PATH, seen, typed, { shown, also: { confirmDeletion } });
    toast("Saved");
    return saved;
  } catch (error) {
    if (error.details?.field !== "confirmDeletion") throw error;
    const { days, mails } = error.details;
    const text = `Mail older than ${counted(days, "day")} is deleted from now on, for every owner and for good.`;
    const sure = await confirm(`Delete ${counted(mails, "mail")} now?`, text, "Save and delete");
    return sure ? save(seen, values, true) : undefined;
  }
}
