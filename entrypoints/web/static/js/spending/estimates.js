import { api } from "../lib/api.js";
import { boot } from "../lib/boot.js";
import { dialog } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { dollars, fullTime, MICROS } from "../lib/format.js";
import { field, form, input } from "../lib/forms.js";
import { liveTable } from "../lib/tables.js";
import { button } from "../lib/widgets.js";
import { card } from "../shell/shell.js";

const REASONS = {
  usage_unknown: "A model call failed, or gave no token counts",
  cancelled: "It was stopped during a model call",
  lease_lost: "Its worker stopped",
  run_missing: "It was deleted before it ended",
};

export const reserving = (amount) =>
  `Before it starts, a run reserves the most that it could cost, about ${dollars(amount)}, and it gets back what it does not use.`;

/** The card that lists estimated charges, and a way to read them again. */
export async function estimates(onSettled) {
  const columns = [
    ["Run", (task) => [REASONS[task.budgetChargeReason], h("small", fullTime(task.admittedAt))]],
    ["Charge", (task) => dollars(task.budgetCharge), "end"],
    boot.me.isOperator && ["Actions", (task) => button("Enter the real cost", () => settle(task).then(onSettled)), "end"],
  ].filter(Boolean);
  const list = await liveTable("/api/budget/tasks", columns, "There are none.", { estimated: true });
  const about = `These runs are charged all that they reserved, which may be more than they cost. ${boot.me.isOperator ? "You" : "The operator"} can replace a charge with the cost on the provider's bill.`;
  return { ...list, element: card("Estimated charges", about, list.element) };
}

function settle({ id }) {
  const save = ({ cost }) => api.post(`/api/admin/tasks/${id}/settle`, { cost: Math.round(cost * MICROS) });
  const amount = input("cost", { type: "number", min: 0, step: "any", required: true });
  const fields = field("Cost on the bill, in dollars", amount, "It takes the estimate's place, and cannot be changed again.");
  return dialog("Enter the real cost", (close) => form("Save the cost", (values) => save(values).then(close), fields));
}
