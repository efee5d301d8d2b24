from uuid import UUID

from mailward.domain.reports.figures import Report
from mailward.domain.usecases.reports.reporting import ReportRequest, Reports
from mailward.entrypoints.http.access import Reviewer
from mailward.entrypoints.http.inboxes import INBOX
from mailward.entrypoints.http.routing import Routes

route = Routes("report")


@route("GET", INBOX + "/stats")
async def get_stats(reports: Reports, caller: Reviewer, agent_id: UUID, query: ReportRequest) -> Report:
    """What became of the mail of a range of days: who answered it, how fast, and at what cost."""
    return await reports.of_inbox(caller.owner_id, agent_id, query)
