// Asks how much mail to expect, and offers limits to match.
import { api } from "../lib/api.js";
import { boot } from "../lib/boot.js";
import { fill, h } from "../lib/dom.js";
import { counted, dollars, number } from "../lib/format.js";
import { saveEdit } from "../lib/edits.js";
import { field, form, input } from "../lib/forms.js";
import { table } from "../lib/tables.js";
import { button } from "../lib/widgets.js";

const PATH = "/api/admin/settings";
const LIMITS = {
  repliesPerInboxHour: ["Replies from an inbox in an hour", number],
  budgetDay: ["Model spending in a day", dollars],
  budgetMonth: ["Model spending in 30 days", dollars],
};

export function volume() {
  if (!boot.me.isOperator)
    return h("p.muted", "The operator sets the limits on replies and spending. Tell them how much mail you expect.");
  const offer = h(".stack", { role: "status" });

  async function check({ mailsPerDay }) {
    const { costPerAnswer, raises } = await api.get(`${PATH}/sizing`, { mailsPerDay: Number(mailsPerDay) });
    const accept = async () => {
      const values = (key) => Object.fromEntries(raises.map((row) => [row.name, row[key]]));
      const shown = (name, value) => [LIMITS[name][0], LIMITS[name][1](value)];
      await saveEdit(PATH, values("current"), values("suggested"), { shown });
      await check({ mailsPerDay });
    };
    const amount = (key) => (row) => LIMITS[row.name][1](row[key]);
    const columns = [
      ["Limit", ({ name }) => LIMITS[name][0]],
      ["Now", amount("current")],
      ["Suggested", amount("suggested")],
    ];
    const cost = `At your model's price, expect roughly ${dollars(30 * mailsPerDay * costPerAnswer)} in 30 days.`;
    fill(
      offer,
      costPerAnswer > 0 && h("p.muted", cost),
      raises.length === 0
        ? h("p", `The limits fit ${counted(Number(mailsPerDay), "mail")} a day.`)
        : [
            table(columns, raises),
            h("small", "They apply to every owner on this server. Past a limit, mail waits and is not lost."),
            h(".actions", button("Use these limits", accept, { kind: "primary" })),
          ],
    );
  }
  const mails = input("mailsPerDay", { type: "number", min: 1, max: 100_000, required: true });
  return [form("Check the limits", check, field("How many mails do you expect in a day?", mails)), offer];
}
