// A reply of the agent's. The owner lets it go or stops it, and can change neither text nor recipient.
import { sources } from "../knowledge/sources.js";
import { api, inboxPath } from "../lib/api.js";
import { boot } from "../lib/boot.js";
import { confirm, dialog } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";
import { fullTime, straight } from "../lib/format.js";
import { field, form } from "../lib/forms.js";
import { toast } from "../lib/toasts.js";
import { agentAvatar, avatar, badge, button, time } from "../lib/widgets.js";
import { mailChanged } from "../shell/inboxes.js";
import { replyBody } from "./reply-body.js";
import { replyState } from "./reply-states.js";

const HOLDS = {
  review: "This inbox holds every reply for review.",
  reply_to: "It would go to the From address, and whoever asked may not read mail there.",
  unauthenticated_sender: "The sender is not verified.",
  agent_wide_key: "Its writer may have read other threads.",
  private_notes: "This thread has your private notes.",
  overtaken: "The agent wrote this before the last mail came, and nothing after it.",
  imported_history: "This thread has imported history, which may hold private remarks.",
  redraft: "A person asked for this draft.",
};
const RISKS = {
  stale: ["Send an older draft?", "The thread has had newer mail or another reply since."],
  duplicate: ["Send it again?", "It may have gone out already, so the recipient could get it twice."],
};
const TROUBLES = {
  hard_bounce: "It bounced.",
  undelivered: "It did not arrive. The address is not suppressed, so it can be sent again.",
  soft_bounce: "The recipient's server reported a delay.",
  complaint: "The recipient reported it as spam.",
};

/**
 * `explanation` is the mail's reason, where this reply is what the reason is about.
 * `told` says that the mail's reason has this reply's detail in it already.
 */
export function replyCard(reply, inbox, explanation, told) {
  const { label, tone, glyph } = replyState(reply);
  const notes = [explanation, ...details(reply, explanation, told)].filter(Boolean).join(" ");
  const buttons = actions(reply, inbox);
  const { writtenBy } = reply;
  return h(
    `article.letter.reply.${reply.state}`,
    { "aria-label": `Reply: ${label}` },
    h(
      ".letter-head",
      writtenBy ? avatar(writtenBy, writtenBy) : agentAvatar(),
      h(
        ".letter-from",
        h("p", h("strong", writtenBy ? straight(writtenBy) : inbox.name), badge(label, tone, glyph)),
        h("p.address", `to ${straight(reply.recipient)}`),
      ),
      time(reply.sentAt ?? reply.createdAt),
    ),
    replyBody(reply.body),
    !writtenBy && sources(reply, inbox),
    (notes || buttons.length > 0) &&
      h(".reply-foot", notes && h("p", notes), buttons.length > 0 && h(".actions", buttons)),
  );
}

function details(reply, explanation, told) {
  const { state } = reply;
  return [
    !explanation && !told && reply.detail,
    reply.approvedBy && `Approved by ${reply.approvedBy}.`,
    reply.rejectedBy && `${state === "rejected" ? "Rejected" : "Left"} by ${reply.rejectedBy}.`,
    reply.writtenBy && "They sent this from their own mail program.",
    reply.writtenBy && state === "permanent_error" && !reply.withdrawn && "Answer again, or resolve the thread.",
    reply.withdrawn &&
      !reply.writtenBy &&
      (["sending", "sent", "unresolved"].includes(state)
        ? "It was already on its way when a person stepped in."
        : "It goes no further, since a person stepped in."),
    reply.handsOver && "The agent wrote this note as it handed the thread to you.",
    TROUBLES[reply.trouble],
    state === "pending_approval" && HOLDS[reply.hold],
    reply.risk === "stale" && reply.hold !== "overtaken" && "The thread has had newer mail or another reply since.",
    state === "permanent_error" &&
      !reply.writtenBy &&
      (reply.refunded ? "Its points were refunded." : "Its points were not refunded."),
    state === "insufficient_credit" && "It has not been charged.",
    reply.replaced && "A later reply took its place.",
    state === "not_delivered" && !(reply.replaced || reply.withdrawn) && "The operator must set MAILWARD_TRANSPORT and restart. Then try again.",
    reply.nextAttemptAt && (explanation || !told) && `Next try: ${fullTime(reply.nextAttemptAt)}.`,
  ];
}

function askForNote() {
  const box = h("textarea", { name: "note", rows: 3 });
  const hint = "Only the agent sees this. Its new draft waits for your approval.";
  return dialog("Ask for another draft", (close) => {
    queueMicrotask(() => box.focus());
    return form("Ask again", ({ note }) => close(note), field("What should change? (optional)", box, hint));
  });
}

function actions(reply, inbox) {
  const post = (verb, body) =>
    api.post(`${inboxPath(inbox)}/replies/${reply.id}/${verb}`, body).finally(() => mailChanged(inbox));
  const act = (label, verb, body, { ask, ...looks } = {}) =>
    button(
      label,
      async () => {
        if (ask && !(await confirm(...ask, label, "primary"))) return;
        const { approvedBy } = await post(verb, body);
        if (verb === "approve" && approvedBy && approvedBy !== boot.me.email) toast(`${approvedBy} had already approved it`);
      },
      looks,
    );

  const { risk } = reply;
  const ask = RISKS[risk];
  const buttons = {
    approve: () =>
      act("Approve and send", "approve", { confirmStale: Boolean(risk) }, { kind: "primary", glyph: "send", ask }),
    retry: () =>
      risk === "duplicate"
        ? act("Send again", "retry", { confirmDuplicate: true }, { ask })
        : act("Try again", "retry", {}, { glyph: "retry", ask }),
    redraft: () =>
      button(
        "Redraft",
        async () => {
          const note = await askForNote();
          if (note !== undefined) await post("reject", { redraft: true, note });
        },
        { glyph: "retry" },
      ),
    reject: () => act(reply.state === "pending_approval" ? "Reject" : "Withdraw", "reject", {}, { kind: "quiet" }),
    leave: () => act("Leave it", "reject", {}),
  };
  return reply.actions.map((action) => buttons[action]());
}
