// For each reason that a mail has no answer: its short label, its tone, and what the owner can do about it.
// The explanation itself comes from the server. With no remedy here, the buttons are on the reply.

export const REASON_GROUPS = {
  "In Quarantine": {
    unreadable: ["Unreadable", "bad", "original", "discard"],
    postmaster: ["For the postmaster", "", "discard", "release"],
    own_mail: ["Own mail", "", "discard", "release"],
    alert: ["About an alert", "", "discard", "release"],
    automatic: ["Automatic", "", "discard", "release"],
    unauthenticated: ["Unverified", "bad", "discard", "release"],
    no_writer: ["No writer", "warn", "discard", "release"],
    not_allowlisted: ["Not allowed", "warn", "allow", "release", "discard"],
    sender_now_allowed: ["Now allowed", "warn", "release", "discard"],
    paused: ["Paused", "warn", "resume", "release", "discard"],
    insufficient_credit: ["Needs points", "warn", "points", "release", "discard"],
    rate_limited: ["Rate limited", "warn", "release", "discard"],
    unverified_answer: ["Unverified answer", "warn", "discard", "recordAnswer"],
    surplus_answer: ["Surplus answer", "", "discard", "recordAnswer"],
    second_copy: ["Second copy", "", "discard", "release"],
    stray_copy: ["Stray copy", "", "discard", "release"],
    unmatched_answer: ["Unmatched answer", "warn", "discard", "release"],
  },
  "Waiting for the agent": {
    queued: ["Queued", "info", "discuss"],
    running: ["Working", "info", "stop"],
    awaiting_agent: ["Awaiting agent", "info", "connect"],
    budget: ["Over budget", "warn", "limits"],
    sender_cap: ["Sender capped", "warn", "senders", "limits"],
    model_down: ["Model down", "warn", "discuss"],
    webhook_down: ["Webhook down", "warn", "retry", "agents"],
  },
  "The agent gave no answer": {
    budget_run_limit: ["Over run limit", "warn", "limits", "retry"],
    agent_declined: ["No reply", "", "discuss", "retry"],
    agent_silent: ["Agent silent", "bad", "retry", "discuss"],
    message_unanswered: ["Message unanswered", "bad", "retry", "discuss"],
    no_new_draft: ["No new draft", "warn", "retry", "discuss"],
    model_failure: ["Model failed", "bad", "retry"],
    webhook_failure: ["Webhook failed", "bad", "retry", "agents"],
    interrupted: ["Interrupted", "bad", "retry"],
  },
  "Left to a person, or closed": {
    escalated: ["Escalated", "warn", "discuss", "handBack"],
    taken_over: ["Taken over", "warn", "handBack"],
    answered_by_person: ["Answered by a person", "", "discuss"],
    resolved: ["Resolved", "", "retry", "discuss"],
    cancelled: ["Cancelled", "", "retry"],
    restored: ["Restored", "warn", "goOn", "discard"],
    encrypted: ["Encrypted", "warn", "original", "retry"],
    dismissed: ["Dismissed", "", "retry", "discuss"],
    imported: ["Imported", "", "discuss"],
  },
  Replies: {
    pending_approval: ["Draft ready", "warn"],
    reply_rejected: ["Rejected", "", "retry", "discuss"],
    reply_limit: ["Reply limit", "warn", "limits"],
    reply_overtaken: ["Reply overtaken", "warn", "discuss"],
    suppressed: ["Suppressed", "bad", "suppressions", "retry"],
    sending: ["Sending", "info"],
    delivery_delayed: ["Delayed", "warn"],
    delivery_unknown: ["Outcome unknown", "warn"],
    delivery_unresolved: ["Left unresolved", "", "discuss"],
    delivery_failed: ["Delivery failed", "bad", "discuss", "suppressions"],
    not_delivered: ["Not delivered", "warn"],
  },
  Workflows: {
    workflow_running: ["In workflow", "info", "workflows"],
    workflow_finished: ["Workflow done", "", "workflows", "discuss"],
    workflow_unmatched: ["Condition not met", "warn", "toAgent", "workflows"],
    workflow_failed: ["Workflow failed", "bad", "retry", "workflows"],
    workflow_inactive: ["Workflow off", "warn", "workflows", "retry"],
    workflow_missing: ["Workflow gone", "warn", "retry", "behaviour"],
    workflow_rate_limited: ["Workflow limit", "warn", "retry", "limits"],
  },
};
export const REASONS = Object.assign({}, ...Object.values(REASON_GROUPS));

export function reasonOf({ reason, status }) {
  const [label, tone, ...remedies] = REASONS[reason] ?? ["No reply", "", "retry", "discuss"];
  if (status === "discarded")
    return { label: "Discarded", tone: "", remedies: ["restore", ...remedies.filter((name) => name === "release")] };
  return { label, tone, remedies: [...remedies, "dismiss"] };
}
