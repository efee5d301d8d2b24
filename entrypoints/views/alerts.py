"""Alerts in words, and how each recipient's have fared."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

from attrs import field, frozen

from mailward.domain.alerts.marks import SUBJECT_MARK
from mailward.domain.alerts.news import Alert, Need, Section, causes_in
from mailward.domain.alerts.recipients import Frequency, Recipient
from mailward.domain.inboxes.reasons import EXPLANATIONS, Reason
from mailward.domain.shared.wire import spec
from mailward.domain.usecases.alerts.choices import Standing
from mailward.domain.usecases.alerts.reach import Obstacle
from mailward.domain.usecases.mailbox.backlogs import (
    QUARANTINE_FULL,
    SOURCE_FAILING,
    TRANSPORT_FAILING,
    Backlog,
)
from mailward.entrypoints.views.backlogs import backlog_view
from mailward.entrypoints.views.projection import view

TRIAL = Alert(f"{SUBJECT_MARK} This is a test", "Alerts reach this channel. Nothing needs you.")

_OBSTACLES = {
    Obstacle.PLACEHOLDER: "This address is a placeholder, so it gets no alerts. Change it to a real one.",
    Obstacle.OWN_INBOX: "This address belongs to an inbox here, so it gets no alerts. Use a personal one.",
    Obstacle.NOT_SIGNED_IN: "This member gets no alerts until they have signed in.",
    Obstacle.NO_TRANSPORT: "No alert can be mailed until the operator sets MAILWARD_TRANSPORT.",
}
# In the order that a subject names them.
_HELD_UP_BY: Mapping[str, str] = {
    TRANSPORT_FAILING: "the mail relay",
    Reason.DELIVERY_DELAYED: "the mail relay",
    SOURCE_FAILING: "a failing source",
    Reason.MODEL_DOWN: "the model",
    Reason.WEBHOOK_DOWN: "the agent's webhook",
    QUARANTINE_FULL: "a full quarantine",
    Reason.BUDGET: "the model budget",
    Reason.INSUFFICIENT_CREDIT: "a lack of points",
    Reason.REPLY_LIMIT: "a reply limit",
    Reason.SENDER_CAP: "the cap on strangers' runs",
}


@frozen
class AlertStatus:
    to: str = field(metadata=spec("A person's address, or the name of one of the operator's channels."))
    frequency: Frequency
    told_at: datetime | None = field(metadata=spec("When the last alert went."))
    problem: str | None = field(metadata=spec("Why alerts cannot go, or why the last one failed."))
    next_try_at: datetime | None = field(metadata=spec("Of an alert that failed."))


def alert_status(standing: Standing) -> AlertStatus:
    recipient, obstacle = standing.recipient, standing.obstacle
    failure = recipient.problem and f"The last alert failed. {recipient.problem}"
    return view(
        AlertStatus,
        standing,
        recipient,
        problem=_OBSTACLES[obstacle] if obstacle else failure,
        next_try_at=recipient.due_at if failure and not obstacle else None,
    )


@frozen
class Wording:
    base_url: str

    def __call__(self, sections: Sequence[Section], recipient: Recipient) -> Alert:
        blocks = ["\n".join(self._lines(section)) for section in sections]
        if recipient.owner_id:
            blocks.append(f"Choose how often you get these alerts: {self.base_url}/alerts")
        return Alert(f"{SUBJECT_MARK} {_headline(sections)}", "\n\n".join(blocks) + "\n")

    def _lines(self, section: Section) -> Iterator[str]:
        yield section.address or "In other owners' inboxes"
        for each in section.backlogs:
            shown = backlog_view(Backlog(each.cause, each.count, pause=each.pause, quota=each.quota))
            yield f"- {shown.summary} {shown.remedy}"
        yield from map(_need, section.needs)
        if section.inbox_id:
            yield f"{self.base_url}/email?{'tab=needs_you&' if section.needs else ''}inbox={section.inbox_id}"


def _need(need: Need) -> str:
    new = f" ({need.new:,} new)" if 0 < need.new < need.count else ""
    return f"- {need.count:,} {'mail' if need.count == 1 else 'mails'}{new}: {EXPLANATIONS[need.reason]}"


def _headline(sections: Sequence[Section]) -> str:
    count = sum(need.count for section in sections for need in section.needs)
    causes = causes_in(sections)
    names = " and ".join(dict.fromkeys(name for cause, name in _HELD_UP_BY.items() if cause in causes))
    if not count:
        return f"Mail is held up by {names}"
    needs = "1 mail needs a person" if count == 1 else f"{count:,} mails need a person"
    return f"{needs}, and mail is held up by {names}" if causes else needs
