// One banner for each thing that keeps many mails waiting: its count, when it will clear, and its remedy.
import { api, inboxPath } from "../lib/api.js";
import { boot } from "../lib/boot.js";
import { confirm } from "../lib/dialogs.js";
import { h, patch } from "../lib/dom.js";
import { counted, fullTime } from "../lib/format.js";
import { coalesced } from "../lib/timing.js";
import { button, linkButton, notice } from "../lib/widgets.js";
import { onMailbox } from "../shell/events.js";
import { changeInbox, concerns, inbox, mailChanged, settingsUrl, watchInbox } from "../shell/inboxes.js";
import { canManage, reachable } from "../team/role.js";
import { actInBulk } from "./bulk.js";
import { NO_FILTERS, urlOf } from "./place.js";

// A backlog can also change with time alone.
const LOOK_AGAIN_MS = 30_000;

export function backlogBanners() {
  const element = h(".list-alerts");
  let backlogs = [];

  function draw() {
    const banners = backlogs
      .filter(({ cause }) => cause !== "paused")
      .map((backlog, at) => [`${backlog.cause}-${at}`, backlog, () => banner(backlog)]);
    const held = backlogs.find(({ cause }) => cause === "paused")?.summary ?? "";
    patch(element, [inbox.paused && ["paused", held, () => paused(held)], ...banners]);
  }

  const refresh = coalesced(async () => {
    backlogs = (await api.get(`${inboxPath(inbox)}/backlogs`).catch(() => ({ items: backlogs }))).items;
    draw();
  });
  onMailbox((event) => concerns(event, inbox) && refresh());
  watchInbox(draw);
  setInterval(() => document.hidden || refresh(), LOOK_AGAIN_MS);
  draw();
  refresh();
  return element;
}

function paused(held) {
  return notice("warn", "pause", `This inbox is paused, so new mail is held. ${held}`, [
    canManage && button("Resume", () => changeInbox({ paused: false })),
  ]);
}

function banner(backlog) {
  const { summary, detail, clearsAt, nextTryAt, remedy, cause, needsPerson } = backlog;
  const when = clearsAt
    ? `It should clear by ${fullTime(clearsAt)}.`
    : nextTryAt && `Next try: ${fullTime(nextTryAt)}.`;
  const text = [h("strong", summary), " ", [detail, when, remedy].filter(Boolean).join(" ")];
  const place = cause === "quarantine_full" ? { tab: "quarantine" } : { tab: "all", reason: cause };
  const label = backlog.count === 1 ? "Show it" : "Show them";
  const show = backlog.count > 0 && linkButton(label, urlOf({ ...NO_FILTERS, email: "", ...place }), "quiet");
  return notice("warn", needsPerson ? "alert" : "clock", text, reachable([...remedies(backlog), show]));
}

function remedies({ cause, count, pause }) {
  const { isOperator } = boot.me;
  const settings = (label, section) => linkButton(label, settingsUrl(section));
  const limits = isOperator && settings("Change limits", "limits");
  const all = (label, action, verb, warning) =>
    button(label, async () => {
      if (warning && !(await confirm(`${label}: ${counted(count, "mail")}?`, warning, label, "primary"))) return;
      await actInBulk(action, { reason: cause }, verb);
    });
  const resumeModel = () => api.post("/api/admin/model/resume").then(() => mailChanged(inbox));
  switch (cause) {
    case "model_down":
      return [isOperator && pause && button(pause === "overrun" ? "Resume the model" : "Try now", resumeModel)];
    case "webhook_down":
      return [all("Try now", "retry", "tried again"), settings("Check the webhook", "agents")];
    case "delivery_delayed":
      return [all("Try now", "retry", "tried again")];
    case "source_failing":
    case "transport_failing":
      return [isOperator && settings("See mail in and out", "channels")];
    case "budget":
      return [limits || linkButton("See spending", "/spending")];
    case "insufficient_credit":
      return [linkButton(isOperator ? "Add points" : "See your points", "/spending#points")];
    case "sender_cap":
      return [settings("Allow senders", "senders"), limits];
    case "restored":
      return [all("Go on", "retry", "going on", "Anybody who was answered after the backup is answered again.")];
    case "sender_now_allowed":
      return [all(count === 1 ? "Release it" : "Release them", "release", "released")];
    case "awaiting_agent":
      return [settings("Connect the agent", "keys")];
    default:
      return [limits];
  }
}
