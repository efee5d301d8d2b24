// Why a mail is unanswered, with the buttons that fix it.
import { api, inboxPath } from "../lib/api.js";
import { boot } from "../lib/boot.js";
import { confirm } from "../lib/dialogs.js";
import { fullTime } from "../lib/format.js";
import { toast } from "../lib/toasts.js";
import { button, linkButton, notice } from "../lib/widgets.js";
import { mailChanged, settingsUrl } from "../shell/inboxes.js";
import { canManage, reachable } from "../team/role.js";
import { reasonOf } from "./reasons.js";
import { stepIn } from "./stepping-in.js";

const GLYPHS = { bad: "alert", warn: "alert", info: "clock", "": "info" };

export function reasonNotice(mail, { inbox, discuss }) {
  const { tone, remedies } = reasonOf(mail);
  const available = offers(mail, inbox, discuss);
  const offered = remedies.map((name) => available[name]?.()).filter(Boolean);
  const buttons = reachable(offered);
  if (tone === "warn" || tone === "bad") buttons[0]?.classList.add("primary");
  const forOperator =
    remedies.includes("limits") && !boot.me.isOperator && " The operator can raise the limit.";
  const text = [
    mail.status === "discarded" && "This mail was discarded. ",
    mail.explanation,
    mail.dueAt && ` Next try: ${fullTime(mail.dueAt)}.`,
    inbox.paused && mail.reason !== "paused" && " Nothing can go on while the inbox is paused.",
    forOperator || (buttons.length < offered.length && " The owner or an admin can change the settings behind this."),
  ];
  return notice(tone, mail.status === "quarantined" ? "shield" : GLYPHS[tone], text, buttons);
}

export function workflowNotice(problem, inbox) {
  return notice("warn", "alert", problem, reachable([linkButton("Open workflows", settingsUrl("workflows", inbox))]));
}

export function confirmUnverified(count) {
  const text =
    "The From address may be forged. The agent will read the mail, and its reply would go to that address.";
  return confirm(
    count === 1 ? "Release unverified mail?" : `Release ${count} unverified mails?`,
    text,
    "Release",
  );
}

function offers(mail, inbox, discuss) {
  const base = inboxPath(inbox);
  const [mailPath, threadPath] = [`${base}/emails/${mail.id}`, `${base}/threads/${mail.threadKey}`];
  const can = (action) => mail.actions.includes(action);
  const act = (label, done, request, undo) =>
    button(label, async () => {
      if ((await request()) === false) return;
      toast(done, { undo: undo && (() => undo().finally(() => mailChanged(inbox))) });
      mailChanged(inbox);
    });
  const release = async (allowSender) =>
    Boolean(mail.authenticated || (await confirmUnverified(1))) &&
    api.post(`${mailPath}/release`, { allowSender });
  const restore = () => api.post(`${mailPath}/restore`);
  const settings = (label, section) => () => linkButton(label, settingsUrl(section, inbox));
  return {
    allow: () =>
      canManage && can("allow_sender") && act("Allow sender and release", "Sender allowed", () => release(true)),
    release: () => can("release") && act("Release", "Released", () => release(false)),
    recordAnswer: () =>
      can("release") &&
      act("Record as the answer", "Recorded", async () => {
        const text = `Only if you know that ${mail.from.address} sent it. It closes the mail that it answers.`;
        return (await confirm("Record this answer?", text, "Record")) && api.post(`${mailPath}/release`);
      }),
    discard: () => can("discard") && act("Discard", "Discarded", () => api.post(`${mailPath}/discard`), restore),
    restore: () => can("restore") && act("Restore", "Restored", restore),
    retry: () => can("retry") && act("Try again", "Trying again", () => api.post(`${mailPath}/retry`)),
    toAgent: () => can("retry") && act("Give it to the agent", "Given to the agent", () => api.post(`${mailPath}/retry`)),
    goOn: () => can("retry") && act("Go on", "Going on", () => api.post(`${mailPath}/retry`)),
    dismiss: () => can("dismiss") && act("Dismiss", "Dismissed", () => api.post(`${mailPath}/dismiss`)),
    resume: () =>
      canManage && inbox.paused && act("Resume the inbox", "Resumed", () => api.patch(base, { paused: false })),
    stop: () => can("stop") && act("Stop", "Stopped", () => api.post(`${threadPath}/agent-cancel`)),
    handBack: () =>
      can("hand_back") && act("Hand back to the agent", "Handed back", () => stepIn(`${threadPath}/hand-back`, "Hand back")),
    discuss: () => discuss && mail.status === "dispatched" && button("Tell the agent", discuss),
    original: () => linkButton("Download the original", `${mailPath}/raw`),
    points: () => linkButton(boot.me.isOperator ? "Add points" : "See your points", "/spending#points"),
    limits: () =>
      boot.me.isOperator
        ? settings("Change limits", "limits")()
        : mail.reason.startsWith("budget") && linkButton("See spending", "/spending"),
    connect: settings("Connect the agent", inbox.runtime === "webhook" ? "agents" : "keys"),
    senders: settings("Allow this sender by name", "senders"),
    agents: settings("Check the webhook", "agents"),
    suppressions: settings("See suppressions", "suppressions"),
    workflows: settings("Open workflows", "workflows"),
    behaviour: settings("Choose delivery", "behaviour"),
  };
}
