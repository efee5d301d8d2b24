"""The points ledger. An entry's id is its idempotency key."""

from datetime import datetime
from enum import StrEnum
from uuid import UUID

from attrs import evolve, frozen

from mailward.domain.accounts.identities import Owner
from mailward.domain.errors import Code, Refusal, conflict
from mailward.domain.inboxes.inbound import digest
from mailward.domain.shared.limits import MAX_AMOUNT
from mailward.domain.shared.text import quantity


class EntryKind(StrEnum):
    GRANT = "grant"
    INBOUND = "email_inbound"
    REPLY = "email_reply"
    MESSAGE = "agent_message"
    VANITY_ADDRESS = "vanity_address_purchase"
    REFUND = "refund"
    REVERSAL = "reversal"


@frozen
class Entry:
    id: UUID
    owner_id: UUID
    created_at: datetime
    kind: EntryKind
    # Changes to each balance, so negative in a debit.
    paid: int
    free: int
    undoes: UUID | None = None
    note: str = ""


def balance(owner: Owner) -> int:
    return owner.paid_points + owner.free_points


def debit(owner: Owner, key: UUID, kind: EntryKind, price: int, now: datetime) -> Entry:
    """Free points go first, except for an address, which only paid points can buy."""
    paid_only = kind is EntryKind.VANITY_ADDRESS
    free = 0 if paid_only else min(price, owner.free_points)
    short = price - free - owner.paid_points
    if short > 0:
        code = Code.PAID_POINTS_REQUIRED if paid_only else Code.INSUFFICIENT_CREDIT
        figures = {"balance": balance(owner), "paid_balance": owner.paid_points, "price": price}
        cost = quantity(price, "paid point" if paid_only else "point")
        message = f"This costs {cost}, and the account has {price - short:,}. The operator can add more."
        raise Refusal(code, message, {**figures, "difference": short})
    return Entry(key, owner.id, now, kind, paid=free - price, free=-free)


def undoing(entry: Entry, kind: EntryKind, now: datetime, note: str = "") -> Entry:
    """A refund and a reversal of one entry share a key, so only one of them can happen."""
    key = digest("undo", entry.id.hex)
    return Entry(key, entry.owner_id, now, kind, -entry.paid, -entry.free, undoes=entry.id, note=note)


def posted(owner: Owner, entry: Entry) -> Owner:
    paid, free = owner.paid_points + entry.paid, owner.free_points + entry.free
    if paid < 0 or free < 0:
        raise conflict("Those points are already spent, so they cannot be taken back.")
    if entry.kind is EntryKind.GRANT and paid + free > MAX_AMOUNT:  # a refund must never fail
        raise conflict(f"A balance cannot pass {MAX_AMOUNT:,} points.")
    return evolve(owner, paid_points=paid, free_points=free)
