from uuid import UUID

from mailward.domain.usecases.rehearsals import results
from mailward.domain.usecases.rehearsals.results import RehearsalResult
from mailward.domain.usecases.shared.core import Core
from mailward.entrypoints.views.projection import view


async def shown_rehearsal(core: Core, owner_id: UUID, agent_id: UUID, rehearsal_id: UUID) -> RehearsalResult:
    summary, items = await results.result(core, owner_id, agent_id, rehearsal_id)
    return view(RehearsalResult, summary, items=items)
