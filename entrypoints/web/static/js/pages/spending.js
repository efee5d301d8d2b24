import { api } from "../lib/api.js";
import { boot } from "../lib/boot.js";
import { dialog } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { counted, dollars, fullTime, number, words } from "../lib/format.js";
import { field, form, input } from "../lib/forms.js";
import { pagedTable } from "../lib/tables.js";
import { button, loaded } from "../lib/widgets.js";
import { card, showPage, startShell } from "../shell/shell.js";
import { dailyChart, legend, meter, total } from "../spending/charts.js";

const KINDS = {
  email_inbound: "Mail received",
  email_reply: "Reply",
  agent_message: "Message to an agent",
  vanity_address_purchase: "Custom address",
};

async function budget() {
  const [{ day, month, runLimit }, days] = await Promise.all([
    api.get("/api/budget"),
    api.get("/api/budget/days"),
  ]);
  const about =
    "Estimated is a cautious charge for runs whose usage could not be proved. Reserved is held for runs under way.";
  const outside = h(
    "small",
    "An agent that runs elsewhere, by webhook or MCP, pays for its own model. That spending cannot be seen here.",
  );
  return [
    h(
      ".figures",
      period("Today (UTC)", day),
      period("Last 30 days", month),
      figure("Limit for one run", dollars(runLimit), h("small", "The most that one run may reserve")),
    ),
    card("Model spending by day", about, dailyChart(days.items, day), legend(month), outside),
  ];
}

function period(title, spent) {
  return figure(title, [dollars(total(spent)), h("small", ` of ${dollars(spent.limit)}`)], meter(spent));
}

function figure(title, value, foot) {
  return h(".card.figure", h("h2", title), h("p", value), foot);
}

async function points(reload) {
  const change = ({ paid, free }) =>
    h(
      paid + free > 0 ? "span.gain" : "span",
      (paid + free).toLocaleString(undefined, { signDisplay: "exceptZero" }),
    );
  const columns = [
    ["What", (entry) => [KINDS[entry.kind] ?? words(entry.kind), entry.note && h("small", entry.note)]],
    ["When", (entry) => fullTime(entry.createdAt), "muted"],
    ["Points", change, "end"],
  ];
  const [{ balance, paid, free, prices }, history] = await Promise.all([
    api.get("/api/points"),
    pagedTable("/api/points/history", columns, "No points have moved yet."),
  ]);
  const about = `A mail costs ${counted(prices.inboundPrice, "point")}, a reply ${number(prices.replyPrice)} and a message to an agent ${number(prices.messagePrice)}.`;
  const topUp = boot.me.isOperator
    ? button("Add points", () => addPoints().then(reload), { glyph: "plus" })
    : h("small", "The operator adds points.");
  const standing = h(
    ".figure",
    h("p", number(balance)),
    h("small", `${number(paid)} paid, ${number(free)} free`),
  );
  return card("Points", about, h(".split", standing, topUp), history);
}

function addPoints() {
  const grant = ({ paid }) => api.post(`/api/admin/owners/${boot.me.id}/points`, { paid: Number(paid) });
  const amount = field("Paid points", input("paid", { type: "number", min: 1, value: 1000, required: true }));
  return dialog("Add points", (close) => form("Add", (values) => grant(values).then(close), amount));
}

startShell("spending");
showPage("Spending", loaded(budget), loaded(points, h(".stack", { id: "points" })));
