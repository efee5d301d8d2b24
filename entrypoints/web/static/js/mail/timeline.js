// The Mail timeline of one thread: what came in, and what the agent wrote back. It keeps itself up to date.
import { api, inboxPath, readPages } from "../lib/api.js";
import { boot } from "../lib/boot.js";
import { h, patch } from "../lib/dom.js";
import { coalesced } from "../lib/timing.js";
import { button, failure, skeleton } from "../lib/widgets.js";
import { onMailbox } from "../shell/events.js";
import { concerns } from "../shell/inboxes.js";
import { forwarderNotice, isNamed } from "./forwarder-notice.js";
import { mailCard } from "./mail-card.js";
import { reasonNotice, workflowNotice } from "./remedies.js";
import { replyCard } from "./reply-card.js";
import { replyBehind } from "./reply-states.js";
import { heldAnswers, steppingIn } from "./stepping-in.js";

export function timeline({ inbox, mailId, threadKey, first, discuss, onThread = () => {} }) {
  const element = h(".timeline");
  let thread = first;
  let wanted = 0;
  let stopped = false;

  const refresh = coalesced(async () => {
    if (stopped) return;
    try {
      threadKey ??= (await api.get(`${inboxPath(inbox)}/emails/${encodeURIComponent(mailId)}`)).threadKey;
      const wantsMore = (mails) => mails.length < wanted || !mails.some((mail) => mail.id === mailId);
      thread = await readPages(
        `${inboxPath(inbox)}/threads/${threadKey}`,
        { limit: boot.threadPage },
        wantsMore,
      );
      thread.items.sort((a, b) => new Date(a.createdAt) - new Date(b.createdAt));
      if (!stopped) draw();
    } catch (error) {
      // What is on screen stays while the server is away.
      if (stopped || (thread && error.code !== "resource_not_found")) return;
      stopped = error.code === "resource_not_found";
      patch(element, [["failure", error.message, () => failure(error, refresh)]]);
      onThread((thread = null));
    }
  });

  function earlier() {
    wanted = thread.items.length + boot.threadPage;
    return refresh();
  }

  function entries(mail) {
    const explained = replyBehind(mail);
    const replies = mail.replies.map((reply) => {
      const explanation = reply === explained && mail.explanation;
      const told = Boolean(reply.detail && mail.explanation?.includes(reply.detail));
      return [reply.id, [reply, explanation, told], () => replyCard(reply, inbox, explanation, told)];
    });
    const state = [mail.status, mail.explanation, mail.actions, mail.dueAt, inbox.paused];
    // A later mail's reply answers this one too, and that mail shows the reason.
    const shared = thread.items.some(
      (other) => other.reason === mail.reason && other.replies.some(({ id }) => id === mail.answeredWith),
    );
    // The thread's foot, or the person's answer itself, says these.
    const plain = mail.reason === "taken_over" ? thread.takenOver : mail.reason === "answered_by_person" && byPerson(mail);
    const why = mail.reason &&
      !plain &&
      !explained &&
      !shared && [`why-${mail.id}`, state, () => reasonNotice(mail, { inbox, discuss })];
    const card = [mail.id, [mail.status, mail.forwarder], () => mailCard(mail, inbox)];
    const looks = mail.suggestedForwarder &&
      mail.status !== "discarded" && [
        `forwarder-${mail.id}`,
        [mail.suggestedForwarder, mail.answered, isNamed(mail, inbox)],
        () => forwarderNotice(mail, inbox),
      ];
    const problems = mail.workflowProblems.map((text) => [`${mail.id} ${text}`, 0, () => workflowNotice(text, inbox)]);
    return [looks, ...(mail.status === "dispatched" ? [card, ...replies, why] : [why, card]), ...problems];
  }

  const byPerson = (mail) => mail.replies.some((reply) => reply.writtenBy);

  // An escalation outlasts its mail's own reason, which a waiting draft can take over.
  function escalation() {
    const isShown = thread.takenOver || thread.items.some((mail) => mail.reason === "escalated");
    if (thread.escalationReason == null || isShown) return null;
    const explanation = `The agent handed this thread to you. ${thread.escalationReason}`;
    const mail = { threadKey, status: "dispatched", reason: "escalated", explanation, actions: thread.actions };
    return ["escalation", explanation, () => reasonNotice(mail, { inbox, discuss })];
  }

  function draw() {
    const more = thread.nextCursor && ["earlier", 0, () => button("Show earlier mail", earlier)];
    patch(element, [more, ...thread.items.flatMap(entries), escalation(), ...heldAnswers(thread), steppingIn(thread, inbox)]);
    onThread(thread);
  }

  const unsubscribe = onMailbox((event) => {
    const mine = concerns(event, inbox) && (!event.threadKey || event.threadKey === threadKey);
    if (mine && event.type !== "agent_email:unread-count") refresh();
  });
  if (first) queueMicrotask(draw);
  else {
    patch(element, [["wait", 0, () => skeleton(2)]]);
    refresh();
  }
  return {
    element,
    refresh,
    stop() {
      stopped = true;
      unsubscribe();
    },
  };
}
