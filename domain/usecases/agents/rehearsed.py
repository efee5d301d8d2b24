"""What dealing with a mail comes to in a rehearsal: a note on its take, and nothing else."""

from attrs import evolve

from mailward.domain.accounts.identities import AgentCaller
from mailward.domain.agents.catalog import Escalate, NoReply, WriteReply
from mailward.domain.agents.rehearsal import Take
from mailward.domain.errors import conflict
from mailward.domain.shared.text import tidy
from mailward.domain.usecases.runs.progress import add_note
from mailward.domain.usecases.runs.scope import scope_of
from mailward.domain.usecases.shared.core import Core, found


async def note_down(
    core: Core, caller: AgentCaller, action: WriteReply | Escalate | NoReply
) -> dict[str, object]:
    """The real action comes first. It has refused blank words before it hands over to this."""
    async with core.locked(caller.owner_id) as work:
        scope = await scope_of(work.tx, caller, work.now)
        take = found(await work.tx.first(Take, id=caller.run_id), "mail")
        if not (take.sample and action.inbound_id == take.id):
            await scope.readable(work.tx, action.inbound_id)
        if isinstance(action, NoReply):
            add_note(work, found(scope.run, "run"), tidy(action.reason))
            return {"closed": True}
        if isinstance(action, Escalate):
            work.tx.save(
                evolve(take, escalation=tidy(action.reason), draft=take.draft or tidy(action.note) or None)
            )
            return {"escalated": True}
        text = tidy(action.text)
        if take.draft not in (None, text):
            raise conflict("This run has written its one reply already.")
        work.tx.save(evolve(take, draft=text))
        return {"state": "rehearsed"}
