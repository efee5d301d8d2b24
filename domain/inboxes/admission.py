"""Whether a mail reaches the agent: the first check that fails gives the reason."""

from collections.abc import Callable

from attrs import evolve, frozen

from mailward.domain.inboxes.inbox import Tally
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.shared.limits import Limits


@frozen
class Facts:
    readable: bool
    from_itself: bool
    automatic: bool
    authenticated: bool
    sender: str
    matched_pattern: str | None
    paused: bool
    affordable: bool


CHECKS: tuple[tuple[Reason, Callable[[Facts], bool]], ...] = (
    (Reason.UNREADABLE, lambda mail: mail.readable),
    (Reason.OWN_MAIL, lambda mail: not mail.from_itself),
    (Reason.AUTOMATIC, lambda mail: not mail.automatic or mail.matched_pattern == mail.sender),
    (Reason.UNAUTHENTICATED, lambda mail: mail.authenticated),
    (Reason.NOT_ALLOWLISTED, lambda mail: mail.matched_pattern is not None),
    (Reason.PAUSED, lambda mail: not mail.paused),
    (Reason.INSUFFICIENT_CREDIT, lambda mail: mail.affordable),
)


def reason_to_hold(facts: Facts) -> Reason | None:
    for reason, passes in CHECKS:
        if not passes(facts):
            return reason
    return None


def holding(tally: Tally, size: int, limits: Limits) -> Tally | None:
    """The tally with one more held mail, or None if it does not fit.

    Nothing is evicted to make room, which would let a flood destroy accepted mail.
    """
    more = evolve(tally, held=tally.held + 1, held_bytes=tally.held_bytes + size)
    return (
        more if more.held <= limits.quarantine_mails and more.held_bytes <= limits.quarantine_bytes else None
    )
