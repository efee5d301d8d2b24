// The foot of a thread, where a person takes it over, answers it, resolves it or hands it back.
import { api, inboxPath } from "../lib/api.js";
import { boot } from "../lib/boot.js";
import { h, icon } from "../lib/dom.js";
import { straight } from "../lib/format.js";
import { toast, toastError } from "../lib/toasts.js";
import { button, facts, notice } from "../lib/widgets.js";
import { mailChanged } from "../shell/inboxes.js";

/** A timeline entry, or nothing for a thread that the agent has never had. */
export function steppingIn(thread, inbox) {
  const { actions, answerUrl, takenOverBy, escalationReason } = thread;
  const shown = [actions, answerUrl, takenOverBy, escalationReason];
  return actions.length > 0 && ["stepping-in", shown, () => foot(thread, inbox)];
}

function foot({ threadKey, actions, answerUrl, takenOverBy, escalationReason }, inbox) {
  const post = (verb) =>
    api.post(`${inboxPath(inbox)}/threads/${threadKey}/${verb}`).finally(() => mailChanged(inbox));
  const act = (action, label, done, title) =>
    actions.includes(action) &&
    button(label, () => post(action.replace("_", "-")).then(() => toast(done)), { title });
  // The browser follows the link itself, since it opens a mail program only straight after a click.
  const answer =
    answerUrl &&
    h(
      takenOverBy ? "a.button.primary" : "a.button",
      { href: answerUrl, target: "_blank", rel: "noopener", onclick: () => post("take-over").catch(toastError) },
      icon("pen"),
      "Answer it yourself",
    );
  const buttons = [
    answer,
    act("take_over", "Take over", "Taken over", "Stop the agent in this thread"),
    act("resolve", "Resolve", "Resolved", "Close all that waits here"),
    takenOverBy && act("hand_back", "Hand back to the agent", "Handed back"),
  ];
  if (!takenOverBy) return h(".actions.stepping-in", buttons);
  const who = takenOverBy === boot.me.email ? "You have" : `${straight(takenOverBy)} has`;
  const text = [
    `${who} taken this thread over. The agent leaves it alone until it is resolved or handed back.`,
    escalationReason && ` It had asked for a person: ${escalationReason}`,
  ];
  return h(".stepping-in", notice("info", "flag", text, buttons), answerUrl && byHand(answerUrl));
}

function byHand(answerUrl) {
  const { pathname, searchParams } = new URL(answerUrl);
  return h(
    "details",
    h("summary", "No mail program opened?"),
    h("p", "Write from the address that you sign in with, and copy these."),
    facts([
      ["To", decodeURIComponent(pathname)],
      ["Bcc", searchParams.get("bcc")],
      ["Subject", searchParams.get("subject")],
    ]),
  );
}
