const STATES = {
  pending_approval: ["Draft", "warn", "pen"],
  rejected: ["Rejected", "", "close"],
  limited: ["Stopped by a limit", "warn", "clock"],
  insufficient_credit: ["Not enough points", "warn", "alert"],
  sending: ["Sending", "info", "clock"],
  sent: ["Sent", "good", "check"],
  not_delivered: ["Not delivered", "warn", "alert"],
  transient_error: ["Delayed", "warn", "clock"],
  permanent_error: ["Delivery failed", "bad", "alert"],
};

export function replyState({ state, outcomeUnknown }) {
  const unknown = outcomeUnknown &&
    state !== "sending" && [state === "rejected" ? "Left unresolved" : "Outcome unknown", "warn", "alert"];
  const [label, tone, glyph] = unknown || STATES[state] || ["Reply", "", "reply"];
  return { label, tone, glyph };
}

/** The reply that a mail's reason is about, where that reply's own buttons are the remedy. */
export function replyBehind({ reason, replies }) {
  const stuck = reason === "delivery_delayed" || reason === "delivery_unknown";
  if (stuck) {
    const waits = reason === "delivery_delayed";
    return replies.findLast(
      (reply) => reply.state === "transient_error" && Boolean(reply.nextAttemptAt) === waits,
    );
  }
  return (
    ["pending_approval", "sending", "not_delivered"].includes(reason) &&
    replies.findLast((reply) => reply.state === reason)
  );
}
