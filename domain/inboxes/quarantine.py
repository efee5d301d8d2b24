"""The quarantine's three quotas. Each kind of held mail fills only its own, so spam shuts nobody else out."""

from enum import StrEnum

from attrs import evolve

from mailward.domain.inboxes.inbound import InboundEmail
from mailward.domain.inboxes.inbox import Tally
from mailward.domain.inboxes.mail_states import TRUSTED_BUT_HELD
from mailward.domain.shared.limits import Limits


class Quota(StrEnum):
    UNPROVED = "unauthenticated"
    STRANGERS = "authenticated"
    TRUSTED = "trusted"


def quota_of(mail: InboundEmail) -> Quota:
    if not mail.authenticated:
        return Quota.UNPROVED
    return Quota.TRUSTED if mail.reason in TRUSTED_BUT_HELD else Quota.STRANGERS


def used(tally: Tally, quota: Quota) -> tuple[int, int]:
    """Mails and bytes."""
    match quota:
        case Quota.UNPROVED:
            return tally.unproved, tally.unproved_bytes
        case Quota.TRUSTED:
            return tally.trusted, tally.trusted_bytes
    return (
        tally.held - tally.unproved - tally.trusted,
        tally.held_bytes - tally.unproved_bytes - tally.trusted_bytes,
    )


def has_room(tally: Tally, quota: Quota, size: int, limits: Limits) -> bool:
    """Nothing is evicted to make room, which would let a flood destroy accepted mail."""
    mails, held_bytes = used(tally, quota)
    return mails < limits.quarantine_mails and held_bytes + size <= limits.quarantine_bytes


def holding(tally: Tally, mail: InboundEmail, limits: Limits) -> Tally | None:
    """The tally with one more held mail, or None if it does not fit."""
    quota = quota_of(mail)
    if not has_room(tally, quota, mail.size, limits):
        return None
    more = evolve(tally, held=tally.held + 1, held_bytes=tally.held_bytes + mail.size)
    if quota is Quota.UNPROVED:
        return evolve(more, unproved=tally.unproved + 1, unproved_bytes=tally.unproved_bytes + mail.size)
    if quota is Quota.TRUSTED:
        return evolve(more, trusted=tally.trusted + 1, trusted_bytes=tally.trusted_bytes + mail.size)
    return more
