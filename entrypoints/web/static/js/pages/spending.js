import { api } from "../lib/api.js";
import { boot } from "../lib/boot.js";
import { dialog } from "../lib/dialogs.js";
import { h, patch } from "../lib/dom.js";
import { counted, dollars, fullTime, number, words } from "../lib/format.js";
import { field, form, input } from "../lib/forms.js";
import { liveTable } from "../lib/tables.js";
import { coalesced } from "../lib/timing.js";
import { button, linkButton, loaded, notice } from "../lib/widgets.js";
import { onEvent } from "../shell/events.js";
import { settingsUrl } from "../shell/inboxes.js";
import { card, main, showPage, startShell } from "../shell/shell.js";
import { dailyChart, legend, meter, total } from "../spending/charts.js";
import { estimates, reserving } from "../spending/estimates.js";

const KINDS = {
  email_inbound: "Mail received",
  email_reply: "Reply",
  agent_message: "Message to an agent",
  vanity_address_purchase: "Custom address",
};

// A busy desk sends many events a second, and a period also ends with no event at all.
const REST_MS = 500;
const LOOK_AGAIN_MS = 30_000;

const refreshers = new Set();

/** Drawn again, after an event, if what `read` gives has changed. */
async function live(read, draw) {
  const element = h(".stack");
  const refresh = () => read().then((data) => patch(element, [["part", data, () => h(".stack", draw(data))]]));
  await refresh();
  refreshers.add(refresh);
  return element;
}

function following({ element, refresh }) {
  refreshers.add(refresh);
  return element;
}

const refreshAll = coalesced(async () => {
  if (document.hidden) return;
  await Promise.allSettled([...refreshers].map((refresh) => refresh()));
  await new Promise((done) => setTimeout(done, REST_MS));
});

const readBudget = () => Promise.all(["", "/days", "/outlook"].map((part) => api.get(`/api/budget${part}`)));

/** Why mail waits, or is about to, although the figures may show money left. */
function shortage({ day, month }, { usedUp, waitingMails, roomAt, needed, usualReservation }) {
  const lowest = Math.min(day.limit, month.limit);
  const tooSmall = lowest < usualReservation || (usedUp && !roomAt);
  if (!usedUp && !tooSmall) return null;
  const left = Math.max(0, Math.min(...[day, month].map((each) => each.limit - each.actual - each.estimated)));
  const waiting = `${counted(waitingMails, "mail")} ${waitingMails === 1 ? "waits" : "wait"}`;
  const text = [
    h("strong", tooSmall ? "The model budget is too small." : "Too little of the model budget is left for a run."),
    usedUp && ` ${waitingMails ? waiting : "New mail waits"} for it.`,
    ` ${reserving(tooSmall ? Math.max(needed, usualReservation) : needed)}`,
    tooSmall ? ` The whole budget is ${dollars(lowest)}, so little or no mail can be answered.` : ` ${dollars(left)} is left.`,
    !tooSmall && ` There is room again by ${fullTime(roomAt)}.`,
    boot.me.isOperator ? " A higher budget starts the work at once." : " The operator can raise it.",
  ];
  return notice("warn", "alert", text, [boot.me.isOperator && linkButton("Change limits", settingsUrl("limits"))]);
}

function budget([{ day, month, runLimit }, days, outlook]) {
  const forRun = Math.min(runLimit, day.limit, month.limit);
  const about =
    "Estimated is a cautious charge for runs whose usage could not be proved. Reserved is held for runs under way.";
  const outside = h(
    "small",
    "An agent that runs elsewhere, by webhook or MCP, pays for its own model. That spending cannot be seen here.",
  );
  return [
    shortage({ day, month }, outlook),
    h(
      ".figures",
      period("Today (UTC)", day),
      period("Last 30 days", month),
      figure("Limit for one run", dollars(forRun), h("small", "The most that one run may reserve")),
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

async function points() {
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
  const [standing, history] = await Promise.all([
    live(() => api.get("/api/points"), balanceOf),
    liveTable("/api/points/history", columns, "No points have moved yet."),
  ]);
  return card("Points", null, standing, following(history));
}

function balanceOf({ balance, paid, free, prices }) {
  const about = `A mail costs ${counted(prices.inboundPrice, "point")}, a reply ${number(prices.replyPrice)} and a message to an agent ${number(prices.messagePrice)}.`;
  const topUp = boot.me.isOperator
    ? button("Add points", () => addPoints().then(() => void refreshAll()), { glyph: "plus" })
    : h("small", "The operator adds points.");
  const standing = h(
    ".figure",
    h("p", number(balance)),
    h("small", `${number(paid)} paid, ${number(free)} free`),
  );
  return [h("p.muted", about), h(".split", standing, topUp)];
}

function addPoints() {
  const grant = ({ paid }) => api.post(`/api/admin/owners/${boot.me.id}/points`, { paid: Number(paid) });
  const amount = field("Paid points", input("paid", { type: "number", min: 1, value: 1000, required: true }));
  return dialog("Add points", (close) => form("Add", (values) => grant(values).then(close), amount));
}

startShell("spending");
// The page may have nothing to focus, and must still scroll by keyboard.
main.tabIndex = 0;
showPage(
  "Spending",
  loaded(() => live(readBudget, budget)),
  loaded(() => estimates(() => void refreshAll()).then(following), h(".stack", { id: "estimates" })),
  loaded(points, h(".stack", { id: "points" })),
);
onEvent(({ type }) => type !== "stream" && refreshAll());
setInterval(refreshAll, LOOK_AGAIN_MS);
document.addEventListener("visibilitychange", refreshAll);
