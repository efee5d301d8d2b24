"""Mail that the account's own people write to a correspondent: by Bcc, or in the mailbox's Sent folder."""

from collections.abc import Collection, Sequence
from datetime import timedelta

from mailward.domain.accounts.people import Member
from mailward.domain.addresses.spelling import domain_of, without_tag
from mailward.domain.addresses.suffixes import registered_domain
from mailward.domain.errors import conflict
from mailward.domain.inboxes import mail_states
from mailward.domain.inboxes.forwarders import forwarded
from mailward.domain.inboxes.inbound import Arrival, InboundEmail, MailContent, content_of, new_mail
from mailward.domain.inboxes.inbox import Alias, Inbox
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.inboxes.threads import chain
from mailward.domain.mail import ParsedMail
from mailward.domain.replies.answers import (
    KEPT_FOR,
    PersonAnswer,
    addresses,
    answers_in,
    came_before,
    time_written,
)
from mailward.domain.replies.reply import is_own_id
from mailward.domain.usecases.replies.person_answers import Match, find_thread, match_in, record
from mailward.domain.usecases.shared.core import Work, found
from mailward.ports.store import OneOf

# A mailbox gives its times in whole seconds.
_ROUNDING = timedelta(seconds=1)


def names_others(parsed: ParsedMail, came_to: str) -> bool:
    """Most mail is addressed to the inbox alone, and so needs no look at who the account's people are."""
    return any(each.address.lower() != came_to for each in (*parsed.to, *parsed.cc))


async def take_copy(
    work: Work, inbox: Inbox, arrival: Arrival, came_to: str, members: Collection[Member], *, joins: bool
) -> InboundEmail | Reason | None:
    """Gives the mail that it has answered, or a reason to hold it, or None if it is ordinary mail.

    It `joins` if it cites a thread in which its own sender is the correspondent.
    """
    parsed = arrival.parsed
    people = {work.owner.email, came_to, *(each.email for each in members if each.owner_id == work.owner.id)}
    if people.isdisjoint(
        addresses([*parsed.authors, *([arrival.forwarding.author] if arrival.forwarding else [])])
    ):
        return None
    mail, content = _as_stored(work, inbox, arrival, came_to)
    if mail.sender not in people or not _is_by_hand(work, mail):
        return None
    ours, named = await _own_addresses(work, inbox), addresses((*parsed.to, *parsed.cc))
    others = [each for each in named if without_tag(each) not in ours]
    if len(others) < len(named):  # a customer may copy themselves, and only a Bcc answers oneself
        others = [each for each in others if each != mail.sender]
    written_at = time_written(parsed.sent_at, arrival.delivery.arrived_at or work.now)
    if matches := await _matches(work, answers_in(mail, content, others, written_at)):
        if mail.authenticated:
            for match in matches:
                await record(work, match)
        elif not all(each.recorded and each.recorded.text == each.answer.text for each in matches):
            return Reason.UNVERIFIED_ANSWER
        return matches[0].lead
    is_stray = not joins and mail.sender not in ours and await _is_for_others(work, mail, content, ours)
    return Reason.UNMATCHED_ANSWER if is_stray else None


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
        await record(work, match)
    is_the_agents = any(each.recorded and not each.recorded.written_by for each in matches)
    if parsed.references and filed_at > work.now - KEPT_FOR and not is_the_agents:
        work.tx.save(*answers)


async def apply_earlier_answer(work: Work, mail: InboundEmail, arrival: Arrival) -> InboundEmail:
    """For mail that was fetched after the answer to it. Its wakeup then finds nothing to do."""
    arrived_at, cited = arrival.delivery.arrived_at or work.now, chain(arrival.parsed)
    answers = await work.tx.find(PersonAnswer, inbox_id=mail.inbox_id, recipient=mail.sender)
    for answer in sorted(answers, key=lambda each: each.written_at):
        if came_before(answer, cited, mail.header_id, arrived_at):
            await record(work, found(await match_in(work, answer, mail.thread_key, mail), "thread"))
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
        await record(work, match)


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
