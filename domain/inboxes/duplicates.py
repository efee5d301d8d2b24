"""When two deliveries to an inbox are one mail, whichever sources brought them."""

from datetime import datetime, timedelta
from uuid import UUID

from attrs import evolve, frozen

from mailward.domain.inboxes import mail_states
from mailward.domain.inboxes.inbound import Arrival, InboundEmail, Status, digest
from mailward.domain.mail import Delivery

# A server that missed our answer to a mail sends it again within this time.
RETRY_HOURS = timedelta(hours=6)
_PROVED = "proved"
_REPLACED = "The same mail came again with proof of its sender, and that copy took its place."


@frozen
class Keys:
    """Never the Message-ID alone: the sender chooses it, and may repeat it or leave it out."""

    # To store it under.
    own: UUID
    # Mail under any of these stands for it, as far as `is_repeat` agrees.
    same: tuple[UUID, ...]
    provider: UUID | None
    # For proved mail, the key of a copy without proof. That may be forged, so it does not stand for this one.
    unproved: UUID | None = None

    @property
    def all(self) -> tuple[UUID, ...]:
        return (*self.same, self.unproved) if self.unproved else self.same


def keys_of(inbox_id: UUID, arrival: Arrival) -> Keys:
    delivery, parsed, inbox = arrival.delivery, arrival.parsed, inbox_id.hex
    provider = digest(inbox, delivery.source, delivery.provider_id) if delivery.provider_id else None
    if provider and delivery.left_behind:  # there is no body to compare
        return Keys(provider, (provider,), provider)
    content, proof = parsed.content_digest.hex(), _PROVED if arrival.authentication.proof else ""
    proved, unproved = digest(inbox, _PROVED, content), digest(inbox, "", content)
    first_schema = digest(inbox, delivery.return_path or "", proof, parsed.first_schema_digest.hex())
    same = (proved, first_schema, provider) if provider else (proved, first_schema)
    if proof:
        return Keys(proved, same, provider, unproved)
    # Anybody can run a group, so its proof counts only among its own copies.
    if (said := arrival.forwarding) and said.group and said.group_proved:
        by_group = digest(inbox, said.group, content)
        return Keys(by_group, (by_group, *same), provider, unproved)
    return Keys(unproved, (unproved, *same), provider)


def is_repeat(arrival: Arrival, earlier: InboundEmail, now: datetime) -> bool:
    """Of mail with the same content. With no id and no date, only time tells a retry from a new mail."""
    parsed = arrival.parsed
    # Anybody who has a signed mail can add a header that keeps it from being answered.
    if earlier.automatic and not parsed.automatic:
        return False
    return bool(parsed.header_id or parsed.sent_at) or now - earlier.created_at < RETRY_HOURS


def without_its_key(mail: InboundEmail) -> InboundEmail:
    """Frees the delivery key for a later mail that reads the same."""
    return evolve(mail, delivery_key=digest("asked again", mail.id.hex))


def is_vouched_for(unproved: InboundEmail, proved: InboundEmail) -> bool:
    """A person has released or answered the copy without proof, so the other would get a second answer."""
    return (unproved.status is Status.DISPATCHED or unproved.answered) and unproved.sender == proved.sender


def replaced(unproved: InboundEmail, now: datetime) -> InboundEmail:
    """Left in the quarantine, it would be released and answered too."""
    assert unproved.reason is not None
    return mail_states.discard(mail_states.hold(unproved, unproved.reason, _REPLACED), now)


@frozen
class Imprint:
    """What stays of a mail when a server encodes it anew, or adds a tag or a footer."""

    inbox_id: UUID
    sender: str
    header_id: str
    sent_at: datetime


def imprint_of(mail: InboundEmail, sent_at: datetime | None) -> Imprint | None:
    """None unless it is proved and can be answered, so that nothing else stands for a real mail."""
    if mail.authenticated and not (mail.automatic or mail.imported) and mail.header_id and sent_at:
        return Imprint(mail.inbox_id, mail.sender, mail.header_id, sent_at)
    return None


def may_be_copy(delivery: Delivery, earlier_source: str) -> bool:
    """Of a mail with the same imprint. A mailbox can be filled from another, so it is never one source."""
    return delivery.source != earlier_source or delivery.arrived_at is not None
