// The foot of a thread, where a person takes it over, answers it, resolves it or hands it back.
import { api, inboxPath } from "../lib/api.js";
import { confirm } from "../lib/dialogs.js";
import { h, icon } from "../lib/dom.js";
import { straight } from "../lib/format.js";
import { toast, toastError } from "../lib/toasts.js";
import { button, facts, linkButton, notice } from "../lib/widgets.js";
import { mailChanged } from "../shell/inboxes.js";
import { urlOf } from "./place.js";

/** A timeline entry, or nothing for a thread that the agent has never had. */
export function steppingIn(thread, inbox) {
  const { actions, answerUrl, takenOver, takenOverBy, escalationReason, items } = thread;
  const shown = [actions, answerUrl, takenOver, takenOverBy, escalationReason, items.at(-1).id];
  return actions.length > 0 && ["stepping-in", shown, () => foot(thread, inbox)];
}

/** Timeline entries for held mail that reads as an answer to this thread. */
export function heldAnswers(thread) {
  return thread.heldAnswers.map(({ id, sender }) => {
    const text = `A held mail from ${straight(sender)} may answer this thread. Look at it before you answer.`;
    const open = () => linkButton("Open the held mail", urlOf({ email: id, view: "mail" }));
    return [`held-${id}`, 0, () => notice("warn", "shield", text, [open()])];
  });
}

/** The server says whether a colleague has the thread, since the page may be behind. False if called off. */
export async function stepIn(path, label, body = {}) {
  try {
    return await api.post(path, body);
  } catch (error) {
    if (error.details?.field !== "confirmColleague") throw error;
    const sure = await confirm("A colleague has this thread", error.message, label);
    return sure ? api.post(path, { ...body, confirmColleague: true }) : false;
  }
}

function foot({ threadKey, actions, answerUrl, takenOver, takenOverBy, escalationReason, items }, inbox) {
  const post = (verb, label, body) =>
    stepIn(`${inboxPath(inbox)}/threads/${threadKey}/${verb}`, label, body).finally(() => mailChanged(inbox));
  const act = (action, label, done, title, body) =>
    actions.includes(action) &&
    button(
      label,
      async () => {
        const after = await post(action.replace("_", "-"), label, body);
        if (after === false) return;
        toast(action === "resolve" && after.actions.includes("resolve") ? "Newer mail has come, and stays open" : done);
      },
      { title },
    );
  const isMine = takenOver && !actions.includes("take_over");
  // The browser follows the link itself, since it opens a mail program only straight after a click.
  // That leaves no time to ask, so a colleague's thread has to be taken over first.
  const answer =
    answerUrl &&
    (isMine || !takenOverBy) &&
    h(
      takenOver ? "a.button.primary" : "a.button",
      { href: answerUrl, target: "_blank", rel: "noopener", onclick: () => post("take-over", "Take over").catch(toastError) },
      icon("pen"),
      "Answer it yourself",
    );
  const buttons = [
    answer,
    act("take_over", "Take over", "Taken over", "Stop the agent in this thread"),
    act("resolve", "Resolve", "Resolved", "Close all that waits here", { upTo: items.at(-1).id }),
    takenOver && act("hand_back", "Hand back to the agent", "Handed back"),
  ];
  if (!takenOver) return h(".actions.stepping-in", buttons);
  const other = takenOverBy ? `${straight(takenOverBy)} has this thread.` : "This thread was taken over, and nobody has it now.";
  const text = [
    `${isMine ? "You have taken this thread over." : other} The agent leaves it alone until it is resolved or handed back.`,
    escalationReason && ` It had asked for a person: ${escalationReason}`,
  ];
  return h(".stepping-in", notice("info", "flag", text, buttons), isMine && answerUrl && byHand(answerUrl));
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
