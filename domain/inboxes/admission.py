"""Whether a mail reaches the agent: the first check that fails gives the reason."""

from collections.abc import Callable

from attrs import frozen

from mailward.domain.inboxes.reasons import Reason


@frozen
class Facts:
    readable: bool
    from_itself: bool
    automatic: bool
    # Of a forwarder's mail: whether it provably comes from the forwarder.
    authenticated: bool
    sender: str
    matched_pattern: str | None
    paused: bool
    affordable: bool
    # It was there before a backup was restored, so the lost data may have held its answer.
    before_restore: bool = False
    # Its correspondent is a named forwarder, for want of a writer.
    forwarder_alone: bool = False
    # It is here only because no inbox has the postmaster's address.
    for_postmaster: bool = False
    # It is one of our alerts, or answers one.
    about_alert: bool = False


CHECKS: tuple[tuple[Reason, Callable[[Facts], bool]], ...] = (
    (Reason.UNREADABLE, lambda mail: mail.readable),
    (Reason.POSTMASTER, lambda mail: not mail.for_postmaster),
    (Reason.ALERT, lambda mail: not mail.about_alert),
    (Reason.OWN_MAIL, lambda mail: not mail.from_itself),
    (Reason.AUTOMATIC, lambda mail: not mail.automatic or mail.matched_pattern == mail.sender),
    (Reason.UNAUTHENTICATED, lambda mail: mail.authenticated),
    (Reason.NO_WRITER, lambda mail: not mail.forwarder_alone),
    (Reason.NOT_ALLOWLISTED, lambda mail: mail.matched_pattern is not None),
    (Reason.RESTORED, lambda mail: not mail.before_restore),
    (Reason.PAUSED, lambda mail: not mail.paused),
    (Reason.INSUFFICIENT_CREDIT, lambda mail: mail.affordable),
)


def reason_to_hold(facts: Facts) -> Reason | None:
    for reason, passes in CHECKS:
        if not passes(facts):
            return reason
    return None
