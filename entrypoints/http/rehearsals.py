from uuid import UUID

from attrs import frozen

from mailward.domain.agents.rehearsal import Mark
from mailward.domain.usecases.rehearsals import planning, results
from mailward.domain.usecases.rehearsals.planning import Quote, RehearsalRequest
from mailward.domain.usecases.rehearsals.results import RehearsalResult, RehearsalSummary, TakeResult
from mailward.domain.usecases.shared.core import Core
from mailward.domain.usecases.shared.paging import Page, PageRequest
from mailward.entrypoints.http.access import Admin
from mailward.entrypoints.http.inboxes import INBOX
from mailward.entrypoints.http.routing import Routes
from mailward.entrypoints.views.rehearsals import shown_rehearsal

route = Routes("rehearsals")

REHEARSALS = INBOX + "/rehearsals"
REHEARSAL = REHEARSALS + "/{rehearsal_id}"


@frozen
class Marking:
    mark: Mark | None = None


@route("POST", INBOX + "/rehearsal-quote")
async def quote_rehearsal(core: Core, caller: Admin, agent_id: UUID, body: RehearsalRequest) -> Quote:
    """The most that a rehearsal can cost. Nothing starts."""
    return await planning.quote(core, caller.owner_id, agent_id, body)


@route("POST", REHEARSALS, status=201)
async def begin_rehearsal(
    core: Core, caller: Admin, agent_id: UUID, body: RehearsalRequest
) -> RehearsalResult:
    """Run the hosted agent on stored mail or a sample. Nothing is sent, and it counts against the budget."""
    rehearsal = await planning.begin(core, caller, agent_id, body)
    return await shown_rehearsal(core, caller.owner_id, agent_id, rehearsal.id)


@route("GET", REHEARSALS)
async def list_rehearsals(
    core: Core, caller: Admin, agent_id: UUID, query: PageRequest
) -> Page[RehearsalSummary]:
    """The inbox's rehearsals, newest first."""
    return await results.page(core, caller.owner_id, agent_id, query)


@route("GET", REHEARSAL)
async def get_rehearsal(core: Core, caller: Admin, agent_id: UUID, rehearsal_id: UUID) -> RehearsalResult:
    """Each draft, beside the answer that was really given."""
    return await shown_rehearsal(core, caller.owner_id, agent_id, rehearsal_id)


@route("PATCH", REHEARSAL + "/items/{take_id}")
async def mark_draft(
    core: Core, caller: Admin, agent_id: UUID, rehearsal_id: UUID, take_id: UUID, body: Marking
) -> TakeResult:
    """Mark a draft good or bad. Null takes the mark back."""
    return await results.mark(core, caller.owner_id, agent_id, rehearsal_id, take_id, body.mark)


@route("DELETE", REHEARSAL)
async def delete_rehearsal(core: Core, caller: Admin, agent_id: UUID, rehearsal_id: UUID) -> None:
    """Delete a rehearsal, which also stops it."""
    await planning.delete(core, caller, agent_id, rehearsal_id)
