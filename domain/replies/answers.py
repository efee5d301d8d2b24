"""What a person wrote from their own mail program: which thread it cites, and which mail it answers."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from urllib.parse import quote
from uuid import UUID

from attrs import field, frozen

from mailward.domain.addresses.spelling import normal_address
from mailward.domain.inboxes.inbound import InboundEmail, MailContent, digest
from mailward.domain.inboxes.mail_states import Condition, condition_of
from mailward.domain.mail import Mailbox
from mailward.domain.mail.conventions import is_reply_subject, reply_subject
from mailward.domain.mail.quoting import new_text
from mailward.domain.replies.reply import MAX_REPLY_LENGTH, Reply, body_of, fingerprint
from mailward.domain.replies.reply_states import ReplyState
from mailward.domain.shared.text import one_line, tidy

# How long an answer from a Sent folder waits for mail that has not been fetched yet.
KEPT_FOR = timedelta(days=7)
MAX_RECIPIENTS = 20
_CLOCK_SKEW = timedelta(minutes=2)
# The copies of one mail, by Bcc and in Sent, are this close in time.
_COPY_LAG = timedelta(seconds=30)
# Some mail programs refuse a link of more than about 2,000 characters.
_LINK_SUBJECT = 120
_LINK_ID = 250
_TAG = re.compile(r"(?i)\s*\[#([0-9a-f]{8})\]")


@frozen
class PersonAnswer:
    """One mail to one of its recipients. It is stored only to wait for mail that is still to be fetched."""

    id: UUID
    inbox_id: UUID
    recipient: str
    written_at: datetime
    author: str
    author_name: str
    subject: str
    text: str = field(repr=False)
    header_id: str
    reference_ids: tuple[str, ...]


def addresses(mailboxes: Sequence[Mailbox]) -> list[str]:
    return list(dict.fromkeys(filter(None, (normal_address(each.address) for each in mailboxes))))


def time_written(dated: datetime | None, arrived_at: datetime) -> datetime:
    """The date counts only for mail that was long on its way, since the writer's clock may be off."""
    return dated if dated and dated < arrived_at - _CLOCK_SKEW else arrived_at


def answers_in(
    mail: InboundEmail, content: MailContent, recipients: Sequence[str], written_at: datetime
) -> list[PersonAnswer]:
    # A quotation is the correspondent's text, and must not pass for the person's.
    files = (f"[Attached: {one_line(each.name, 100)}]" for each in content.attachments if not each.inline)
    text = tidy("\n".join([new_text(content.text), *files]))[:MAX_REPLY_LENGTH]
    header_id = mail.header_id or f"<{digest(mail.sender, str(content.sent_at), text).hex}@answer.invalid>"
    return [
        PersonAnswer(
            id=digest(mail.inbox_id.hex, recipient, header_id),
            inbox_id=mail.inbox_id,
            recipient=recipient,
            written_at=written_at,
            author=mail.sender,
            author_name=mail.sender_name,
            subject=mail.subject,
            text=text,
            header_id=header_id,
            reference_ids=content.reference_ids,
        )
        for recipient in recipients[:MAX_RECIPIENTS]
    ]


def mail_tag(mail: InboundEmail) -> str:
    return digest("tag", mail.id.hex).hex[:8]


def tags_in(subject: str) -> list[str]:
    return [tag.lower() for tag in _TAG.findall(subject)]


def mailto_link(mail: InboundEmail, inbox_address: str) -> str:
    """RFC 6068. Many mail programs ignore In-Reply-To in a link, so the subject names the mail too."""
    subject = reply_subject(one_line(_TAG.sub("", mail.subject), _LINK_SUBJECT))
    fields = {"bcc": inbox_address, "subject": f"{subject} [#{mail_tag(mail)}]"}
    if mail.header_id and mail.header_id.isprintable() and len(mail.header_id) <= _LINK_ID:
        fields["In-Reply-To"] = mail.header_id
    query = "&".join(f"{name}={quote(value, safe='@')}" for name, value in fields.items())
    return f"mailto:{quote(mail.sender, safe='@')}?{query}"


def cited_thread(answer: PersonAnswer, theirs: Sequence[InboundEmail]) -> UUID | None:
    """Among its recipient's mail: by its references, else by the subject's tag, else by the subject."""
    # Authenticated mail comes last, so that a forged copy of its id does not take its place.
    by_id = {each.header_id: each.thread_key for each in sorted(theirs, key=lambda each: each.authenticated)}
    by_tag = {mail_tag(each): each.thread_key for each in theirs}
    named = (
        *(by_id.get(header_id) for header_id in reversed(answer.reference_ids)),
        *(by_tag.get(tag) for tag in reversed(tags_in(answer.subject))),
    )
    if (thread_key := next(filter(None, named), None)) or answer.reference_ids:
        return thread_key
    if not is_reply_subject(answer.subject):
        return None
    same = [each for each in theirs if _topic(each.subject) == _topic(answer.subject)]
    waiting = [each for each in same if condition_of(each) is not Condition.CLOSED]
    keys = {each.thread_key for each in waiting or same}
    return keys.pop() if len(keys) == 1 else None


def _topic(subject: str) -> str:
    return reply_subject(_TAG.sub("", subject)).casefold()


def seen_by(
    answer: PersonAnswer, thread: Sequence[InboundEmail], replies: Sequence[Reply]
) -> list[InboundEmail]:
    """What it cites and what came before that, of a thread in the order that it came.

    The time of sending proves nothing, since mail can arrive while a person writes.
    """
    # Of several mails with one id, only the first is sure to have been there.
    by_id = {each.header_id: each.id for each in reversed(thread)}
    by_id |= {each.header_id: each.inbound_id for each in replies}
    cited, tags = {by_id.get(each) for each in answer.reference_ids}, tags_in(answer.subject)
    places = [at for at, each in enumerate(thread) if each.id in cited or mail_tag(each) in tags]
    return list(thread[: places[-1] + 1]) if places else _up_to_first_open(answer, thread, replies)


def _up_to_first_open(
    answer: PersonAnswer, thread: Sequence[InboundEmail], replies: Sequence[Reply]
) -> list[InboundEmail]:
    """For an answer that names the thread and no mail. A copy of it reaches no further than it did."""
    there = [each for each in thread if each.created_at <= answer.written_at]
    answered = {each.inbound_id for each in replies if each.written_by and _is_copy(answer, each)}
    ends = (
        at + 1
        for at, each in enumerate(there)
        if each.id in answered or condition_of(each) is not Condition.CLOSED
    )
    return there[: next(ends, None)]


def recorded_as(answer: PersonAnswer, lead: InboundEmail, replies: Sequence[Reply]) -> Reply | None:
    """The thread's reply that this is a copy of."""
    near = (each for each in replies if each.inbound_id == lead.id or each.header_id == answer.header_id)
    return next((each for each in near if _is_copy(answer, each)), None)


def _is_copy(answer: PersonAnswer, reply: Reply) -> bool:
    """A server may have given one of the two another id. After a bounce, the same words are a new try."""
    if reply.header_id == answer.header_id:
        return True
    has_bounced = reply.written_by is not None and reply.state is ReplyState.PERMANENT_ERROR
    if has_bounced and answer.written_at > reply.created_at + _COPY_LAG:
        return False
    has_left = reply.written_by is not None or reply.attempts > 0
    return has_left and new_text(body_of(reply).text).split() == answer.text.split()


def as_reply(answer: PersonAnswer, mail: InboundEmail, reply_id: UUID) -> Reply:
    sent_at = max(answer.written_at, mail.created_at)
    return Reply(
        id=reply_id,
        owner_id=mail.owner_id,
        inbox_id=mail.inbox_id,
        thread_key=mail.thread_key,
        inbound_id=mail.id,
        fingerprint=fingerprint(mail, answer.text),
        created_at=sent_at,
        state=ReplyState.SENT,
        sender=answer.author,
        sender_name=answer.author_name,
        recipient=answer.recipient,
        subject=answer.subject,
        text=answer.text,
        header_id=answer.header_id,
        thread_id=answer.header_id,
        in_reply_to=mail.header_id,
        reference_ids=answer.reference_ids,
        sent_at=sent_at,
        written_by=answer.author,
    )
