"""The labels that say why a mail is held, or has no answer. `mail_states` says what each one means."""

from enum import StrEnum


class Reason(StrEnum):
    UNREADABLE = "unreadable"
    POSTMASTER = "postmaster"
    OWN_MAIL = "own_mail"
    ALERT = "alert"
    AUTOMATIC = "automatic"
    UNAUTHENTICATED = "unauthenticated"
    NO_WRITER = "no_writer"
    NOT_ALLOWLISTED = "not_allowlisted"
    NOW_ALLOWED = "sender_now_allowed"
    PAUSED = "paused"
    INSUFFICIENT_CREDIT = "insufficient_credit"
    RATE_LIMITED = "rate_limited"
    UNVERIFIED_ANSWER = "unverified_answer"
    SURPLUS_ANSWER = "surplus_answer"
    UNMATCHED_ANSWER = "unmatched_answer"
    STRAY_COPY = "stray_copy"
    SECOND_COPY = "second_copy"

    QUEUED = "queued"
    RUNNING = "running"
    AWAITING_AGENT = "awaiting_agent"
    BUDGET = "budget"
    RUN_LIMIT = "budget_run_limit"
    SENDER_CAP = "sender_cap"
    MODEL_DOWN = "model_down"
    WEBHOOK_DOWN = "webhook_down"
    ESCALATED = "escalated"
    TAKEN_OVER = "taken_over"
    ANSWERED_BY_PERSON = "answered_by_person"
    RESOLVED = "resolved"
    AGENT_DECLINED = "agent_declined"
    AGENT_SILENT = "agent_silent"
    MESSAGE_UNANSWERED = "message_unanswered"
    NO_NEW_DRAFT = "no_new_draft"
    MODEL_FAILURE = "model_failure"
    WEBHOOK_FAILURE = "webhook_failure"
    CANCELLED = "cancelled"
    INTERRUPTED = "interrupted"
    RESTORED = "restored"
    ENCRYPTED = "encrypted"
    DISMISSED = "dismissed"
    IMPORTED = "imported"

    PENDING_APPROVAL = "pending_approval"
    REPLY_REJECTED = "reply_rejected"
    REPLY_LIMIT = "reply_limit"
    REPLY_OVERTAKEN = "reply_overtaken"
    SUPPRESSED = "suppressed"
    SENDING = "sending"
    DELIVERY_DELAYED = "delivery_delayed"
    DELIVERY_UNKNOWN = "delivery_unknown"
    DELIVERY_UNRESOLVED = "delivery_unresolved"
    DELIVERY_FAILED = "delivery_failed"
    NOT_DELIVERED = "not_delivered"

    WORKFLOW_RUNNING = "workflow_running"
    WORKFLOW_FINISHED = "workflow_finished"
    WORKFLOW_UNMATCHED = "workflow_unmatched"
    WORKFLOW_FAILED = "workflow_failed"
    WORKFLOW_INACTIVE = "workflow_inactive"
    WORKFLOW_MISSING = "workflow_missing"
    WORKFLOW_RATE_LIMITED = "workflow_rate_limited"


EXPLANATIONS = {
    Reason.UNREADABLE: "This mail could not be read. What arrived of it is kept.",
    Reason.POSTMASTER: "This is for the postmaster, who is the operator, so it wakes no agent.",
    Reason.OWN_MAIL: "This mail came from the inbox itself.",
    Reason.ALERT: "This is one of Mailward's alerts, or an answer to one, so it wakes no agent.",
    Reason.AUTOMATIC: "This is automatic mail, which is never answered.",
    Reason.UNAUTHENTICATED: "Nothing proves that this mail comes from its From address.",
    Reason.NO_WRITER: "A forwarder sent this, and it names no one writer whom a reply could go to.",
    Reason.NOT_ALLOWLISTED: "The sender is not one of the allowed senders.",
    Reason.NOW_ALLOWED: "This came before its sender was allowed, and waits for you to release it.",
    Reason.PAUSED: "The inbox is paused.",
    Reason.INSUFFICIENT_CREDIT: "There are not enough points. It goes on after a top-up.",
    Reason.RATE_LIMITED: "This mail arrived over a rate limit.",
    Reason.STRAY_COPY: "This reads as a copy of an answer to somebody else. Others like it are in Needs you.",
    Reason.SECOND_COPY: (
        "A mail with this sender, id and date has come through another source. "
        "This one differs, as it would if a server had changed it on the way."
    ),
    Reason.UNVERIFIED_ANSWER: (
        "This reads as an answer from one of your people, but nothing proves that they sent it, "
        "so it has closed nothing."
    ),
    Reason.SURPLUS_ANSWER: (
        "This reads as an answer from one of your people, but nothing proves that they sent it. "
        "Others like it are in Needs you."
    ),
    Reason.UNMATCHED_ANSWER: (
        "This reads as a copy of mail to somebody else. It cites none of their threads, or its writer is not "
        "one of your people, so it has closed nothing. If it answers a thread, resolve that."
    ),
    Reason.QUEUED: "The agent is about to start on it.",
    Reason.RUNNING: "The agent is working on it.",
    Reason.AWAITING_AGENT: "Your own agent has not answered yet.",
    Reason.BUDGET: "The model budget has no room for a run. It is taken up again when there is.",
    Reason.RUN_LIMIT: "The next model call did not fit in the budget for one run.",
    Reason.SENDER_CAP: "This sender or their domain has had many runs in 24 hours, so this one waits.",
    Reason.MODEL_DOWN: "The model is not answering, or is paused. This is taken up again once it works.",
    Reason.WEBHOOK_DOWN: "The agent's webhook is not answering, and will be tried again.",
    Reason.ESCALATED: "The agent handed this thread to you.",
    Reason.TAKEN_OVER: "A person has taken this thread over, so the agent leaves it alone.",
    Reason.ANSWERED_BY_PERSON: "A person answered this from their own mail program.",
    Reason.RESOLVED: "This was marked as resolved.",
    Reason.AGENT_DECLINED: "The agent chose not to reply.",
    Reason.AGENT_SILENT: "The agent did not reply, escalate, or say that no reply is needed.",
    Reason.MESSAGE_UNANSWERED: "The agent did not deal with the last message to it in this thread.",
    Reason.NO_NEW_DRAFT: "A person asked for another draft, and the agent wrote none.",
    Reason.MODEL_FAILURE: "The model failed.",
    Reason.WEBHOOK_FAILURE: "The agent's webhook failed.",
    Reason.CANCELLED: "The run was cancelled.",
    Reason.INTERRUPTED: "The run was interrupted.",
    Reason.RESTORED: "A backup was restored, and this may have been answered since that was made.",
    Reason.ENCRYPTED: "This mail is encrypted, so the agent cannot read it. Open the original with its key.",
    Reason.DISMISSED: "A person closed this without an answer.",
    Reason.IMPORTED: "This is imported history, which wakes nobody.",
    Reason.PENDING_APPROVAL: "A draft waits for your approval.",
    Reason.REPLY_REJECTED: "The draft was rejected.",
    Reason.REPLY_LIMIT: "The reply waits for a reply limit.",
    Reason.REPLY_OVERTAKEN: "Newer mail arrived while the reply waited, so it goes only if you send it.",
    Reason.SUPPRESSED: "The sender is on the suppression list, after a bounce or a complaint.",
    Reason.SENDING: "The reply is being sent.",
    Reason.DELIVERY_DELAYED: "The reply could not be sent yet, and will be tried again.",
    Reason.DELIVERY_UNKNOWN: "The reply may or may not have gone out.",
    Reason.DELIVERY_UNRESOLVED: "The reply may or may not have gone out, and a person chose to leave it.",
    Reason.DELIVERY_FAILED: "The reply could not be delivered.",
    Reason.NOT_DELIVERED: "The reply was not delivered: MAILWARD_TRANSPORT was not set.",
    Reason.WORKFLOW_RUNNING: "The workflow is running.",
    Reason.WORKFLOW_FINISHED: "The workflow finished without a reply.",
    Reason.WORKFLOW_UNMATCHED: "The workflow stopped before the agent saw this, so nobody has answered it.",
    Reason.WORKFLOW_FAILED: "The workflow failed.",
    Reason.WORKFLOW_INACTIVE: "The workflow was skipped because it was not active.",
    Reason.WORKFLOW_MISSING: "The workflow was skipped because it no longer exists.",
    Reason.WORKFLOW_RATE_LIMITED: "The workflow was skipped because it was over its hourly limit.",
}
