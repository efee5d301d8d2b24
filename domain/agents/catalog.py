"""The actions that an agent has. One catalog serves every agent, runtime and protocol."""

import json
from collections.abc import Mapping
from datetime import datetime
from hashlib import sha256
from types import MappingProxyType
from uuid import UUID

from attrs import field, frozen

from mailward.domain.agents.lookup_tools import LookupTool
from mailward.domain.agents.model import Tool
from mailward.domain.agents.reference import KnowledgeResult
from mailward.domain.agents.run import WEBHOOK_LEASE
from mailward.domain.agents.shown_mail import InboundList, MailPage
from mailward.domain.agents.untrusted import NOTICE, most_that_fit, tool_result, visible
from mailward.domain.knowledge.matches import MAX_QUERY_LENGTH
from mailward.domain.replies.reply import MAX_REPLY_LENGTH
from mailward.domain.replies.reply_states import Hold, ReplyState
from mailward.domain.shared.cursors import MAX_CURSOR_LENGTH, MAX_PAGE_SIZE
from mailward.domain.shared.json_schema import schema_of
from mailward.domain.shared.wire import spec

MAX_WAIT_SECONDS = 55
MAX_LEASE_SECONDS = 3_600
TEXT_PAGE_LENGTH = 12_000
# Of any result, as JSON.
MAX_RESULT_LENGTH = 60_000
LOOKUP_PREFIX = "lookup_"


@frozen
class ListInbound:
    cursor: str | None = field(
        default=None, metadata=spec("nextCursor or pollCursor of an earlier call.", most=MAX_CURSOR_LENGTH)
    )
    limit: int = field(default=20, metadata=spec(least=1, most=MAX_PAGE_SIZE))
    unanswered: bool = field(default=False, metadata=spec("Only mail that still needs a reply."))
    newest_first: bool = False
    wait_seconds: int = field(
        default=0, metadata=spec("If there is nothing, wait for new mail.", least=0, most=MAX_WAIT_SECONDS)
    )


@frozen
class GetInbound:
    inbound_id: UUID
    attachment_id: str | None = field(
        default=None, metadata=spec("Read this attachment, or see it if it is a photo or a scan.", most=100)
    )
    with_quotes: bool = field(default=False, metadata=spec("Include quotes of earlier mail too."))
    offset: int = field(default=0, metadata=spec("nextOffset of an earlier call.", least=0, most=10**9))

    @property
    def is_start(self) -> bool:
        return not (self.attachment_id or self.offset)


@frozen
class WriteReply:
    inbound_id: UUID
    text: str = field(metadata=spec("Markdown, in the sender's language.", least=1, most=MAX_REPLY_LENGTH))
    follow_up: bool = field(
        default=False, metadata=spec("Needed to write again about a mail that is answered.")
    )


@frozen
class Escalate:
    inbound_id: UUID
    reason: str = field(metadata=spec("Shown to the owner only.", least=1, most=1_000))
    note: str = field(
        default="",
        metadata=spec("A short reply to the sender, saying that a person will answer.", most=1_000),
    )


@frozen
class NoReply:
    inbound_id: UUID
    reason: str = field(metadata=spec("Shown to the owner only.", least=1, most=1_000))


@frozen
class ClaimThread:
    wait_seconds: int = field(
        default=0, metadata=spec("If there is nothing, wait for new mail.", least=0, most=MAX_WAIT_SECONDS)
    )
    lease_seconds: int = field(
        default=int(WEBHOOK_LEASE.total_seconds()),
        metadata=spec(
            "After this long, the thread goes to the next caller.", least=1, most=MAX_LEASE_SECONDS
        ),
    )


@frozen
class SearchKnowledge:
    query: str = field(metadata=spec("A question, or a few words.", least=1, most=MAX_QUERY_LENGTH))


@frozen
class LookUp:
    inbound_id: UUID
    query: str = field(default="", metadata=spec("Narrows the result, as an order number does.", most=500))


@frozen
class ReplyReceipt:
    id: UUID
    state: ReplyState
    hold: Hold | None = field(metadata=spec("Why it waits for approval."))
    outcome_unknown: bool
    refunded: bool


@frozen
class Escalated:
    escalated: bool = True
    note: ReplyReceipt | None = None
    note_refused: str | None = None


@frozen
class Declined:
    closed: bool = field(metadata=spec("False if the mail still waits for something, such as a person."))


@frozen
class Claimed:
    """Every field is null when no thread waits."""

    inbound_id: UUID | None = None
    token: str | None = field(default=None, repr=False, metadata=spec("Reaches this thread and no other."))
    run_id: UUID | None = None
    message_id: UUID | None = field(default=None, metadata=spec("Set if the owner's message is the task."))
    expires_at: datetime | None = None
    system: str | None = field(default=None, repr=False, metadata=spec("With the owner's instructions."))
    context: str | None = field(default=None, repr=False, metadata=spec("The knowledge and the thread."))


@frozen
class LookupAnswer:
    text: str


@frozen
class LookupResult:
    untrusted: LookupAnswer
    truncated: bool
    notice: str = NOTICE


@frozen
class Action:
    name: str
    description: str
    arguments: type[
        ListInbound | GetInbound | WriteReply | Escalate | NoReply | SearchKnowledge | ClaimThread
    ]
    result: type

    @property
    def tool(self) -> Tool:
        """Model APIs refuse dots in a name."""
        return Tool(self.name.replace(".", "_"), self.description, schema_of(self.arguments))


@frozen
class ActionCall:
    """Enough to answer a repeated call: ids only, so the answer is authorized and rendered again."""

    id: UUID
    agent_id: UUID
    created_at: datetime
    arguments_digest: UUID
    # The mail that it listed or dealt with, or the run that it claimed. None until it has succeeded.
    listed_ids: tuple[UUID, ...] | None = None


ACTIONS = (
    Action("arinova.email.list_inbound", "List received mail in order of arrival.", ListInbound, InboundList),
    Action(
        "arinova.email.get_inbound",
        "Read one received mail, or one of its attachments.",
        GetInbound,
        MailPage,
    ),
    Action(
        "arinova.email.reply",
        "Answer a mail. It goes to that mail's sender and nobody else.",
        WriteReply,
        ReplyReceipt,
    ),
    Action(
        "arinova.email.escalate",
        "Hand the thread to the owner when you cannot handle it.",
        Escalate,
        Escalated,
    ),
    Action(
        "arinova.email.search_knowledge", "Search the owner's articles.", SearchKnowledge, KnowledgeResult
    ),
    Action(
        "arinova.email.no_reply",
        "Close a mail that needs no answer, such as thanks or spam.",
        NoReply,
        Declined,
    ),
    Action(
        "arinova.email.claim",
        "Take the oldest waiting thread, with the owner's instructions and knowledge for it. "
        "Then call reply, escalate or no_reply.",
        ClaimThread,
        Claimed,
    ),
)
TOOLS = tuple(action.tool for action in ACTIONS)
# A run has its thread already.
RUN_TOOLS = tuple(action.tool for action in ACTIONS if action.arguments is not ClaimThread)
BY_NAME: Mapping[str, Action] = MappingProxyType(
    {name: action for action in ACTIONS for name in (action.name, action.tool.name)}
)
MANIFEST_VERSION = sha256(
    json.dumps([[t.name, t.description, t.parameters] for t in TOOLS]).encode()
).hexdigest()[:12]
PROMPT_XML = "<actions>" + "".join(f'<action name="{tool.name}"/>' for tool in RUN_TOOLS) + "</actions>"


def settles_mail(name: str) -> bool:
    """Whether a mail is dealt with once this action has succeeded."""
    return name in BY_NAME and BY_NAME[name].arguments in (WriteReply, Escalate, NoReply)


def text_page(text: str, start: int, most: int = TEXT_PAGE_LENGTH) -> tuple[str, int | None]:
    """A stretch of outside text that leaves room for the rest of a result, and where the next starts."""
    part = text[start : start + most]
    keep = most_that_fit(len(part), MAX_RESULT_LENGTH // 2, lambda end: tool_result(visible(part[:end])))
    return visible(part[:keep]), start + keep if start + keep < len(text) else None


def result_of(name: str) -> type:
    return BY_NAME[name].result if name in BY_NAME else LookupResult


def lookup_tool(tool: LookupTool, *, needs_claim: bool = False) -> Tool:
    description = f"{tool.description} It always concerns the sender of the given mail."
    if needs_claim:
        description += " It works only for a mail that you hold through claim."
    return Tool(LOOKUP_PREFIX + tool.name, description, schema_of(LookUp))
