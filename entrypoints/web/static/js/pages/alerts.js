import { api } from "../lib/api.js";
import { boot } from "../lib/boot.js";
import { h } from "../lib/dom.js";
import { saveEdit } from "../lib/edits.js";
import { fullTime } from "../lib/format.js";
import { choices, form } from "../lib/forms.js";
import { askBeforeLeaving } from "../lib/leaving.js";
import { table } from "../lib/tables.js";
import { toast } from "../lib/toasts.js";
import { badge, loaded } from "../lib/widgets.js";
import { ADDRESS_USE, ownAddressForm } from "../settings/account.js";
import { card, showPage, startShell } from "../shell/shell.js";
import { canManage } from "../team/role.js";

const FREQUENCIES = {
  at_once: ["At once", "Within a minute, and then at most every 15 minutes while there is news."],
  daily: ["Daily", "At 8:00 in the inbox's time zone, if anything waits."],
  never: ["Never", "You look at Needs you yourself."],
};
const { me } = boot;

const trouble = ({ problem, nextTryAt }) =>
  nextTryAt ? `${problem} The next try is at ${fullTime(nextTryAt)}.` : problem;

function own(status, reload) {
  async function save({ frequency }) {
    const shown = (_, theirs) => ["How often", FREQUENCIES[theirs][0]];
    await saveEdit("/api/me/alerts", status, { frequency }, { shown });
    toast("Alerts saved");
    await reload();
  }
  const options = Object.entries(FREQUENCIES).map(([value, texts]) => [value, ...texts]);
  return card(
    "Your alerts",
    `${status.to} is told when mail needs a person, or piles up. An alert holds counts and links, and nothing that a sender wrote.`,
    status.problem && status.frequency !== "never" && h("p.form-error", { role: "status" }, trouble(status)),
    form("Save alerts", save, choices("How often", "frequency", options, status.frequency)),
  );
}

function state(status) {
  if (status.frequency === "never") return badge("Off");
  if (status.problem) return [badge("Not reached", "bad"), h("small", trouble(status))];
  return badge(FREQUENCIES[status.frequency][0], "good");
}

async function others(title, about, path, none) {
  const columns = [
    ["To", (each) => each.to],
    ["Alerts", state],
    ["Last alert", (each) => (each.toldAt ? fullTime(each.toldAt) : "None yet"), "muted.end"],
  ];
  return card(title, about, table(columns, (await api.get(path)).items, none));
}

async function draw(reload) {
  const channels =
    "Slack, Teams, ntfy and others, set in MAILWARD_ALERT_URLS. They work while the mail relay is down.";
  const [status, ...lists] = await Promise.all([
    api.get("/api/me/alerts"),
    canManage && others("Who is told", "Each person makes their own choice.", "/api/alerts"),
    me.isOperator && others("The operator's channels", channels, "/api/admin/alert-channels", "None are set."),
  ]);
  return [own(status, reload), me.role === "owner" && card("Your address", ADDRESS_USE, ownAddressForm(reload)), lists];
}

startShell("alerts");
askBeforeLeaving();
showPage("Alerts", loaded(draw));
