"""A whole thread as its owner sees it."""

from uuid import UUID

from attrs import field, frozen

from mailward.domain.accounts.identities import OwnerCaller
from mailward.domain.agents.conversations import ThreadSession, is_with_person
from mailward.domain.inboxes.inbound import Status
from mailward.domain.inboxes.mail_states import Condition, MailAction, condition_of
from mailward.domain.mail.repeats import before_history
from mailward.domain.replies.answers import mailto_link
from mailward.domain.shared.wire import spec
from mailward.domain.usecases.mailbox.reading import Reading, WholeMail
from mailward.domain.usecases.shared.paging import PageRequest
from mailward.entrypoints.views.mail import MailDetail, mail_detail

# This bounds the work. A quote of a mail further up stays unfolded.
_QUOTED_MAILS = 5


@frozen
class HeldAnswer:
    id: UUID
    sender: str


@frozen
class ThreadView:
    thread_key: UUID
    has_session: bool
    has_private_notes: bool
    escalation_reason: str | None
    taken_over: bool = field(metadata=spec("The agent is kept out."))
    taken_over_by: str | None = field(metadata=spec("Its assignee, while it is taken over."))
    held_answers: tuple[HeldAnswer, ...] = field(metadata=spec("Held mail that may answer it, newest first."))
    answer_url: str | None = field(metadata=spec("A mailto: link for an answer, with the inbox in Bcc."))
    actions: tuple[MailAction, ...] = field(metadata=spec("What the owner can do with the whole thread."))
    items: tuple[MailDetail, ...] = field(metadata=spec("The newest mails, in the order they came."))
    next_cursor: str | None = field(metadata=spec("Leads to older mails."))


async def shown_thread(
    reading: Reading, caller: OwnerCaller, agent_id: UUID, thread_key: UUID, request: PageRequest
) -> ThreadView:
    thread = await reading.thread(caller.owner_id, agent_id, thread_key, request)
    session, page, holder = thread.session, thread.page, thread.holder
    answerable = [
        each
        for each in page.items
        if each.mail.sender and each.mail.automatic is None and each.mail.status is Status.DISPATCHED
    ]
    is_mine = holder is not None and holder.id == caller.person_id
    return ThreadView(
        thread_key,
        has_session=session is not None,
        has_private_notes=session is not None and session.has_private_notes,
        escalation_reason=session.escalation_reason if session else None,
        taken_over=session is not None and session.taken_over,
        taken_over_by=holder.email if holder else None,
        held_answers=tuple(HeldAnswer(each.id, each.sender) for each in thread.held_answers),
        answer_url=mailto_link(answerable[-1].mail, answerable[-1].inbox_address) if answerable else None,
        actions=_actions(session, page.items, is_mine) if session else (),
        items=_with_history_folded(page.items),
        next_cursor=page.next_cursor,
    )


def _with_history_folded(mails: tuple[WholeMail, ...]) -> tuple[MailDetail, ...]:
    details: list[MailDetail] = []
    for whole in mails:
        above = details[-_QUOTED_MAILS:]
        earlier = [each.text for each in above] + [
            reply.body.text for each in above for reply in each.replies
        ]
        details.append(mail_detail(whole, before_history(whole.content.text, earlier) if earlier else None))
    return tuple(details)


def _actions(session: ThreadSession, mails: tuple[WholeMail, ...], is_mine: bool) -> tuple[MailAction, ...]:
    dispatched = (each.mail for each in mails if each.mail.status is Status.DISPATCHED)
    is_open = any(condition_of(mail) is not Condition.CLOSED for mail in dispatched)
    allowed = {
        MailAction.TAKE_OVER: not is_mine,
        MailAction.HAND_BACK: is_with_person(session),
        MailAction.RESOLVE: is_with_person(session) or is_open,
    }
    return tuple(action for action, is_allowed in allowed.items() if is_allowed)
