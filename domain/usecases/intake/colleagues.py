"""Mail that the account's own people write to a correspondent: by Bcc, or in the mailbox's Sent folder."""

from collections.abc import Collection, Sequence
from datetime import timedelta
from uuid import UUID

from attrs import frozen

from mailward.domain.accounts.people import Member
from mailward.domain.addresses.spelling import domain_of, without_tag
from mailward.domain.addresses.suffixes import registered_domain
from mailward.domain.errors import conflict
from mailward.domain.inboxes import mail_states
from mailward.domain.inboxes.forwarders import forwarded
from mailward.domain.inboxes.inbound import Arrival, InboundEmail, MailContent, Status, content_of, new_mail
from mailward.domain.inboxes.inbox import Alias, Inbox
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.inboxes.threads import link_ids
from mailward.domain.mail import ParsedMail
from mailward.domain.mail.conventions import is_reply_subject
from mailward.domain.replies.answers import (
    KEPT_FOR,
    MAX_RECIPIENTS,
    PersonAnswer,
    addresses,
    answers_in,
    tags_in,
    time_written,
)
from mailward.domain.replies.reply import is_own_id
from mailward.domain.usecases.replies import early_reports
from mailward.domain.usecases.replies.person_answers import Match, find_thread, match_in, record
from mailward.domain.usecases.shared.core import Work, found
from mailward.ports.store import Not, OneOf

# A mailbox gives its times in whole seconds.
_ROUNDING = timedelta(seconds=1)
_NEAREST_REFERENCES = 5
# Anybody can write to a thread's sender, so such mail gets only this much of an inbox's Needs you.
MAX_OUTSIDERS_COPIES = 5
# So does mail that only claims to be from one of our people.
MAX_UNPROVED_COPIES = 5


@frozen
class HeldCopy:
    reason: Reason
    cited_thread_key: UUID | None = None
    # Its writer is not one of the account's people, so the sender checks come first.
    by_outsider: bool = False
    # Nothing proves that one of them wrote it.
    unproved: bool = False


def names_others(parsed: ParsedMail, came_to: str) -> bool:
    """Most mail is addressed to the inbox alone, and so needs no look at who the account's people are."""
    return any(each.address.lower() != came_to for each in (*parsed.to, *parsed.cc))


def recipients_links(inbox_id: UUID, parsed: ParsedMail, came_to: str) -> tuple[UUID, ...]:
    """Those by which a blind copy may cite a thread of its recipient's. Intake reads them with its own."""
    named = addresses((*parsed.to, *parsed.cc)) if parsed.references else []
    if came_to in map(without_tag, named):
        return ()
    cited = (*parsed.references[:1], *parsed.references[-_NEAREST_REFERENCES:])
    return tuple(link for each in named[:MAX_RECIPIENTS] for link in link_ids(inbox_id, each, cited))


async def take_copy(
    work: Work,
    inbox: Inbox,
    arrival: Arrival,
    came_to: str,
    members: Collection[Member],
    in_batch: Collection[HeldCopy],
    *,
    joins: bool,
) -> InboundEmail | HeldCopy | None:
    """Gives the mail that it has answered, or why to hold it, or None if it is no colleague's copy.

    It `joins` if it cites a thread in which its own sender is the correspondent.
    """
    parsed = arrival.parsed
    people = {work.owner.email, came_to, *(each.email for each in members if each.owner_id == work.owner.id)}
    authors = addresses([*parsed.authors, *([arrival.forwarding.author] if arrival.forwarding else [])])
    if not any(_is_among(each, people) for each in authors):
        return None
    mail, content = _as_stored(work, inbox, arrival, came_to)
    if not _is_among(mail.sender, people) or not _is_by_hand(work, mail):
        return None
    ours, named = await _own_addresses(work, inbox), addresses((*parsed.to, *parsed.cc))
    others = [each for each in named if without_tag(each) not in ours]
    if len(others) < len(named):  # a customer may copy themselves, and only a Bcc answers oneself
        others = [each for each in others if each != mail.sender]
    written_at = time_written(parsed.sent_at, arrival.delivery.arrived_at or work.now)
    if matches := await _matches(work, answers_in(mail, content, others, written_at)):
        if mail.authenticated:
            for match in matches:
                await _record(work, match)
        elif not all(each.recorded and each.recorded.text == each.answer.text for each in matches):
            has_room = await _has_room_for_unproved(work, inbox, in_batch)
            reason = Reason.UNVERIFIED_ANSWER if has_room else Reason.SURPLUS_ANSWER
            return HeldCopy(reason, matches[0].lead.thread_key, unproved=True)
        return matches[0].lead
    if joins or mail.sender in ours or not await _is_for_others(work, mail, content, ours):
        return None
    has_room = mail.authenticated or await _has_room_for_unproved(work, inbox, in_batch)
    reason = Reason.UNMATCHED_ANSWER if has_room else Reason.STRAY_COPY
    return HeldCopy(reason, unproved=not mail.authenticated)


async def _has_room_for_unproved(work: Work, inbox: Inbox, in_batch: Collection[HeldCopy]) -> bool:
    stored = await work.tx.count(
        InboundEmail,
        inbox_id=inbox.id,
        status=Status.QUARANTINED,
        reason=OneOf((Reason.UNVERIFIED_ANSWER, Reason.UNMATCHED_ANSWER)),
        authenticated=False,
    )
    return stored + sum(each.unproved for each in in_batch) < MAX_UNPROVED_COPIES


def _is_among(address: str, people: Collection[str]) -> bool:
    return address in people or without_tag(address) in people


async def outsiders_copy(
    work: Work,
    inbox: Inbox,
    arrival: Arrival,
    came_to: str,
    in_batch: Collection[HeldCopy],
    *,
    is_linked: bool,
) -> HeldCopy | None:
    """For a blind copy of an answer from an address that is none of our people's, such as a private one.

    It `is_linked` if one of its `recipients_links` exists. Mail that shows no sign of it costs no read.
    """
    parsed = arrival.parsed
    by_subject = tags_in(parsed.subject) or (is_reply_subject(parsed.subject) and not parsed.references)
    if not (is_linked or by_subject):
        return None
    named = addresses((*parsed.to, *parsed.cc))
    if any(_is_among(each, {came_to, *(each.address for each in inbox.forwarders)}) for each in named):
        return None
    mail, content = _as_stored(work, inbox, arrival, came_to)
    ours = await _own_addresses(work, inbox)
    if any(_is_among(each, ours) for each in named) or not _is_by_hand(work, mail):
        return None
    others = [each for each in named if each != mail.sender]
    if not (matches := await _matches(work, answers_in(mail, content, others, work.now))):
        return None
    thread_key = matches[0].lead.thread_key
    has_room = await _has_room_for(work, inbox, thread_key, in_batch)
    return HeldCopy(Reason.UNMATCHED_ANSWER if has_room else Reason.STRAY_COPY, thread_key, by_outsider=True)


async def _has_room_for(work: Work, inbox: Inbox, thread_key: UUID, in_batch: Collection[HeldCopy]) -> bool:
    stored = await work.tx.ids(
        InboundEmail,
        "cited_thread_key",
        inbox_id=inbox.id,
        status=Status.QUARANTINED,
        reason=Reason.UNMATCHED_ANSWER,
        cited_thread_key=Not(None),
    )
    cited = {*stored, *(each.cited_thread_key for each in in_batch if each.by_outsider)}
    return thread_key not in cited and len(cited) < MAX_OUTSIDERS_COPIES


async def _is_for_others(work: Work, mail: InboundEmail, content: MailContent, ours: set[str]) -> bool:
    """As against a person who writes to their own inbox, perhaps through an address that forwards to it."""
    to = addresses(content.to)
    others = {each for each in to if without_tag(each) not in ours and each != mail.sender}
    if await work.tx.first(InboundEmail, inbox_id=mail.inbox_id, sender=OneOf(others)):
        return True
    our_domains = {registered_domain(domain_of(each)) for each in ours}
    is_elsewhere = our_domains.isdisjoint(registered_domain(domain_of(each)) for each in to)
    return mail.authenticated and bool(others) and is_elsewhere


async def take_sent(work: Work, inbox: Inbox, arrival: Arrival, came_to: str) -> None:
    """Only somebody who can sign in to the mailbox can put mail in its Sent folder, which is the proof."""
    parsed = arrival.parsed
    mail, content = _as_stored(work, inbox, arrival, came_to)
    if not (mail.sender and _is_by_hand(work, mail)):
        return
    filed_at = min((arrival.delivery.arrived_at or work.now) + _ROUNDING, work.now)
    answers = answers_in(mail, content, addresses((*parsed.to, *parsed.cc)), filed_at)
    matches = await _matches(work, answers)
    for match in matches:
        await _record(work, match)
    is_the_agents = any(each.recorded and not each.recorded.written_by for each in matches)
    if parsed.references and filed_at > work.now - KEPT_FOR and not is_the_agents:
        work.tx.save(*answers)


async def apply_earlier_answer(work: Work, mail: InboundEmail) -> InboundEmail:
    """For mail that was fetched after the answer to it. Its wakeup then finds nothing to do."""
    answers = await work.tx.find(PersonAnswer, inbox_id=mail.inbox_id, recipient=mail.sender)
    for answer in sorted(answers, key=lambda each: each.written_at):
        if mail.header_id in answer.reference_ids:
            await _record(work, found(await match_in(work, answer, mail.thread_key), "thread"))
    return found(await work.tx.get(InboundEmail, mail.id), "mail") if answers else mail


async def accept_unverified(work: Work, mail: InboundEmail) -> None:
    """A person vouches for a held answer. It is recorded, and the held copy is discarded."""
    content = found(await work.tx.get(MailContent, mail.id), "mail")
    written_at = time_written(content.sent_at, mail.created_at)
    recipients = addresses((*content.to, *content.cc))
    if not (matches := await _matches(work, answers_in(mail, content, recipients, written_at))):
        raise conflict("The thread that this answered is gone, so it can only be discarded.")
    work.save_mail(mail_states.discard(mail, work.now))
    for match in matches:
        await _record(work, match)


async def _record(work: Work, match: Match) -> None:
    await record(work, match)
    await early_reports.apply_to(work, match.answer)


def _is_by_hand(work: Work, mail: InboundEmail) -> bool:
    """Our own replies and alerts, and a mailbox's absence notes, are nobody's answer."""
    return mail.automatic is None and not is_own_id(mail.header_id, work.core.domain)


async def _matches(work: Work, answers: Sequence[PersonAnswer]) -> list[Match]:
    return [match for each in answers if (match := await find_thread(work, each))]


async def _own_addresses(work: Work, inbox: Inbox) -> set[str]:
    aliases = await work.tx.find(Alias, inbox_id=inbox.id)
    named = (*(each.address for each in aliases), *(each.address for each in inbox.forwarders))
    return {inbox.address(work.core.domain), *named}


def _as_stored(work: Work, inbox: Inbox, arrival: Arrival, came_to: str) -> tuple[InboundEmail, MailContent]:
    """So that an answer reads the same whether it is recorded at once, or was held first."""
    key = work.new_id()
    mail = new_mail(
        arrival,
        mail_id=key,
        owner_id=inbox.owner_id,
        inbox_id=inbox.id,
        thread_key=key,
        key=key,
        recipient=came_to,
        now=work.now,
    )
    return forwarded(mail, inbox.forwarders), content_of(arrival, key, came_to)
