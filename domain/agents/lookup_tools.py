"""An owner's own HTTP endpoints, which the agent may call to learn about a sender."""

from datetime import datetime
from uuid import UUID

from attrs import field, frozen

MAX_LOOKUP_TOOLS = 20


@frozen
class LookupTool:
    id: UUID
    inbox_id: UUID
    created_at: datetime
    name: str
    description: str
    url: str
    secret: str = field(repr=False)
