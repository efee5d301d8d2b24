import { api } from "../lib/api.js";
import { boot } from "../lib/boot.js";
import { confirm } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { counted, MICROS } from "../lib/format.js";
import { field, form, input } from "../lib/forms.js";
import { toast } from "../lib/toasts.js";
import { card } from "../shell/shell.js";

const PATH = "/api/admin/settings";
const UNITS = { budgetRun: MICROS, budgetDay: MICROS, budgetMonth: MICROS, quarantineBytes: 1024 ** 2 };
const unit = (name) => UNITS[name] ?? 1;

export async function limits(reload) {
  const current = await api.get(PATH);
  const fields = Object.entries(current).map(([name, value]) => {
    const label = boot.limitMeanings[name]
      .replace("Millionths of a dollar", "Dollars")
      .replace(/^Bytes/, "Megabytes")
      .replaceAll("`", "")
      .replace(/\.$/, "");
    return field(
      label,
      input(name, {
        type: "number",
        min: 0,
        step: unit(name) === 1 ? 1 : "any",
        required: true,
        value: value / unit(name),
      }),
    );
  });

  // Only what was changed, so that the rest keeps following the server's own settings.
  async function save(values) {
    const typed = Object.entries(values).map(([name, text]) => [name, Math.round(text * unit(name))]);
    const changes = Object.fromEntries(typed.filter(([name, value]) => value !== current[name]));
    try {
      await api.patch(PATH, changes);
    } catch (error) {
      if (error.details?.field !== "confirmDeletion") throw error;
      const { days, mails } = error.details;
      const text = `Mail older than ${counted(days, "day")} is deleted from now on, for every owner and for good.`;
      if (!(await confirm(`Delete ${counted(mails, "mail")} now?`, text, "Save and delete"))) return;
      await api.patch(PATH, { ...changes, confirmDeletion: true });
    }
    toast("Saved");
    await reload();
  }
  return card(
    "Prices and limits",
    "They apply to every owner on this server, at once.",
    form("Save limits", save, h(".limit-list", fields)),
  );
}
