"""The action no_reply: an agent's own word that a mail needs no answer."""

from mailward.domain.accounts.identities import AgentCaller
from mailward.domain.agents.catalog import Declined, NoReply
from mailward.domain.errors import invalid
from mailward.domain.inboxes.inbound import InboundEmail
from mailward.domain.inboxes.mail_states import OPEN_TO_AGENT, Condition, condition_of
from mailward.domain.shared.text import tidy
from mailward.domain.usecases.runs.closing import close_declined
from mailward.domain.usecases.runs.progress import add_note
from mailward.domain.usecases.runs.scope import scope_of
from mailward.domain.usecases.runs.subjects import subjects_of
from mailward.domain.usecases.shared.core import Core, found
from mailward.ports.store import by_key


async def decline(core: Core, caller: AgentCaller, request: NoReply, *, repeated: bool) -> Declined:
    """A repeated call changes nothing, since the owner may have asked for another try."""
    if not (reason := tidy(request.reason)):
        raise invalid("reason", "must not be blank")
    async with core.locked(caller.owner_id) as work:
        scope = await scope_of(work.tx, caller, work.now)
        mail, run = await scope.answerable(work.tx, request.inbound_id), scope.run
        if repeated:
            pass
        elif run and run.message_id:  # this run is about the owner's message, and the mail stays as it is
            add_note(work, run, reason)
        else:
            subjects = [mail, *(await subjects_of(work, run) if run else ())]
            mails = [each for each in subjects if isinstance(each, InboundEmail)]
            still_open = [each for each in by_key(mails).values() if each.reason in OPEN_TO_AGENT]
            await close_declined(work, run, still_open, reason)
        mail = found(await work.tx.get(InboundEmail, mail.id), "mail")
        return Declined(condition_of(mail) is Condition.CLOSED)
