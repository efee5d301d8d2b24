import { api, inboxPath, queryOf } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { dollars, number } from "../lib/format.js";
import { field, form, input } from "../lib/forms.js";
import { table } from "../lib/tables.js";
import { button, empty, failure, skeleton } from "../lib/widgets.js";
import { reasonOf } from "../mail/reasons.js";
import { duration, mailChart, percent, sharesChart, timeChart, waitMeter } from "../report/charts.js";
import { inbox } from "../shell/inboxes.js";
import { card, showPage, startShell } from "../shell/shell.js";

const PRESETS = [7, 30, 90, 365];

const results = h(".stack", { id: "report" }, skeleton());
const [from, to] = ["from", "to"].map((name) => input(name, { type: "date", required: true }));
const zone = h("small");
let latest;

async function show(range) {
  const asked = (latest = api.get(`${inboxPath(inbox)}/stats`, range));
  const report = await asked;
  if (asked !== latest) return;
  history.replaceState(null, "", `/report${queryOf({ inbox: inbox.id, ...range })}`);
  [from.value, to.value] = [report.from, report.to];
  zone.textContent = `Days in ${report.timeZone}`;
  fill(results, report.received ? drawn(report) : empty("trend", "No mail on these days", "Choose other days."));
}

function figure(title, value, foot) {
  return h(".card.figure", h("h2", title), h("p", value ?? "–"), h("small", foot));
}

function costFigure({ cost, estimatedCost, costPerAnswer }) {
  const estimated = estimatedCost ? `, of which ${dollars(estimatedCost)} is estimated` : "";
  const foot = cost === null ? "Not known: no model was called here" : `${dollars(cost)} in all${estimated}`;
  return figure("Cost for each answer", costPerAnswer === null ? null : dollars(costPerAnswer), foot);
}

function drawn(report) {
  const { answered, draftsDecided: decided, draftsApprovedUnchanged: approved, reasonsForWaiting: waits } = report;
  const columns = [
    ["Reason", (each) => [reasonOf(each).label, h("small", each.explanation)]],
    ["Compared", (each) => waitMeter(each, waits[0].mails)],
    ["Mails", (each) => number(each.mails), "end"],
  ];
  return [
    h(
      ".figures",
      figure("Mail received", number(report.received), `${number(answered)} answered`),
      figure(
        "Median time to answer",
        answered ? duration(report.medianSecondsToAnswer) : null,
        answered ? `Nine in ten within ${duration(report.p90SecondsToAnswer)}` : "Nothing is answered yet",
      ),
      figure(
        "Drafts approved unchanged",
        decided ? percent(approved / decided) : null,
        decided ? `${number(approved)} of ${number(decided)} decided` : "No draft was decided",
      ),
      costFigure(report),
    ),
    report.shares &&
      card("Who answered", "Quarantined, discarded and automatic mail is set aside.", sharesChart(report)),
    card("Mail received", "By the day it arrived, and what has become of it since.", mailChart(report)),
    answered > 0 && card("Time to answer", "The median of each day's mail. A bar of several days shows its slowest.", timeChart(report)),
    card("Why mail waited", "A mail counts once for each reason.", table(columns, waits, "No mail had to wait.")),
  ];
}

function start(range) {
  return show(range).catch((error) => fill(results, failure(error, () => start({}))));
}

startShell("report");
const query = new URLSearchParams(location.search);
const presets = PRESETS.map((days) => button(`${days} days`, () => show({ days })));
const range = form("Show", show, [field("From", from), field("To", to)], presets, zone);
range.classList.add("range");
showPage("Report", range, results);
start(Object.fromEntries(["from", "to", "days"].map((name) => [name, query.get(name)])));
