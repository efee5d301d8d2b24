const STATES = {
  pending_approval: ["Draft", "warn", "pen"],
  rejected: ["Rejected", "", "close"],
  superseded: ["Replaced", "", "close"],
  unresolved: ["Left unresolved", "", "alert"],
  limited: ["Queued behind a limit", "warn", "clock"],
  insufficient_credit: ["Not enough points", "warn", "alert"],
  sending: ["Sending", "info", "clock"],
  sent: ["Sent", "good", "check"],
  not_delivered: ["Not delivered", "warn", "alert"],
  transient_error: ["Delayed", "warn", "clock"],
  permanent_error: ["Delivery failed", "bad", "alert"],
};

export function replyState({ state, outcomeUnknown, withdrawn }) {
  if (withdrawn && state === "rejected") return { label: "Withdrawn", tone: "", glyph: "close" };
  const unknown = outcomeUnknown && state === "transient_error" && ["Outcome unknown", "warn", "alert"];
  const [label, tone, glyph] = unknown || STATES[state] || ["Reply", "", "reply"];
  return { label, tone, glyph };
}

const STATES_BEHIND = {
  pending_approval: ["pending_approval"],
  reply_overtaken: ["limited", "insufficient_credit"],
  sending: ["sending"],
  delivery_delayed: ["transient_error"],
  delivery_unknown: ["transient_error"],
  delivery_unresolved: ["unresolved"],
};

/** The reply that a mail's reason is about, where that reply's own buttons are the remedy. */
export function replyBehind({ reason, replies }) {
  const waits = reason === "delivery_delayed";
  return replies.findLast(
    (reply) => STATES_BEHIND[reason]?.includes(reply.state) && Boolean(reply.nextAttemptAt) === waits,
  );
}
