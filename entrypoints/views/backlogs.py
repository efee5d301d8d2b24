"""An inbox's backlogs in words, for its banners, `doctor` and the log."""

from collections.abc import Mapping
from datetime import datetime

from attrs import evolve, field, frozen

from mailward.domain.accounts.people import Role
from mailward.domain.agents.model_health import Pause
from mailward.domain.inboxes.quarantine import Quota
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.shared.text import sentence
from mailward.domain.shared.wire import spec
from mailward.domain.usecases.mailbox.backlogs import SOURCE_FAILING, TRANSPORT_FAILING, Backlog
from mailward.entrypoints.views.projection import view

_WAITS_FOR: Mapping[str, tuple[str, str]] = {
    Reason.MODEL_DOWN: ("for the model, which is not answering", "It is tried again by itself."),
    Reason.WEBHOOK_DOWN: (
        "for the agent's webhook, which is not answering",
        "Check its URL, or try again now.",
    ),
    Reason.DELIVERY_DELAYED: (
        "for the mail relay to take the reply",
        "It is tried again by itself, or now if you ask.",
    ),
    Reason.BUDGET: ("for room in the model budget", "A higher budget starts the work at once."),
    Reason.INSUFFICIENT_CREDIT: ("for points", "A top-up starts the work at once."),
    Reason.REPLY_LIMIT: ("for a reply limit", "A higher limit sends the replies at once."),
    Reason.SENDER_CAP: ("for the cap on strangers' runs", "Allow a sender by name, or raise the cap."),
    Reason.PAUSED: ("for the inbox to be resumed", "Resuming it starts the work at once."),
    Reason.RESTORED: (
        "for you, since a backup was restored",
        "Some may have been answered after the backup was made. Dismiss those, and let the rest go on.",
    ),
    Reason.NOW_ALLOWED: (
        "in quarantine, from senders who are now allowed",
        "Release what should be answered.",
    ),
    Reason.AWAITING_AGENT: ("for your own agent", "Check that it is running and connected."),
}
_PAUSES = {
    Pause.SETUP: "Mail goes on once the operator has mended the key, the account or the model's name.",
    Pause.OVERRUN: "The operator has to make the server obey its output cap, and then resume the model.",
}
_FAILING = {
    SOURCE_FAILING: "A source of mail keeps failing, so new mail may not arrive.",
    TRANSPORT_FAILING: "The mail relay keeps failing, so replies do not leave.",
}
_QUOTAS = {
    Quota.UNPROVED: "unverified mail",
    Quota.STRANGERS: "verified mail from senders who are not allowed",
    Quota.TRUSTED: "mail from allowed senders",
}


@frozen
class BacklogView:
    cause: str = field(
        metadata=spec("The `reason` of its mail, `quarantine_full`, `source_failing` or `transport_failing`.")
    )
    count: int
    summary: str
    detail: str | None
    remedy: str
    clears_at: datetime | None = field(metadata=spec("When it is expected to clear, where that is known."))
    next_try_at: datetime | None
    needs_person: bool = field(metadata=spec("It does not end by itself."))
    pause: Pause | None = field(metadata=spec("Why the model is paused."))


def backlog_view(backlog: Backlog) -> BacklogView:
    if backlog.quota:
        summary = f"The quarantine is full of {_QUOTAS[backlog.quota]}, so more of it is put off."
        remedy = "Release or discard held mail, or raise the limit on the quarantine."
    elif backlog.cause in _FAILING:
        summary, remedy = _FAILING[backlog.cause], "Mail goes on by itself once the operator has mended it."
    else:
        waits_for, remedy = _WAITS_FOR[backlog.cause]
        waits_for = "for the model, which is paused" if backlog.pause in _PAUSES else waits_for
        summary = f"{backlog.count:,} {'mail waits' if backlog.count == 1 else 'mails wait'} {waits_for}."
    remedy = _PAUSES.get(backlog.pause, remedy) if backlog.pause else remedy
    detail = backlog.detail and sentence(backlog.detail)
    return view(BacklogView, backlog, summary=summary, detail=detail, remedy=remedy)


def backlog_for(role: Role, backlog: Backlog) -> BacklogView:
    """Details name budgets and servers. A channel's can name another owner's correspondent."""
    needed = Role.OWNER if backlog.cause in _FAILING else Role.ADMIN
    return backlog_view(backlog if role.covers(needed) else evolve(backlog, detail=None))


@frozen
class ModelStatus:
    pause: Pause | None
    paused_at: datetime | None
    next_probe_at: datetime | None
    detail: str
