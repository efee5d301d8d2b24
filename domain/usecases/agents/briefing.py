"""Gives an agent its knowledge: at the start of a run, with a mail that it reads, and when it searches."""

from uuid import UUID

from attrs import frozen

from mailward.domain.accounts.identities import AgentCaller
from mailward.domain.agents import reference
from mailward.domain.agents.reference import KnowledgeResult
from mailward.domain.inboxes.inbound import InboundEmail
from mailward.domain.knowledge.articles import Library
from mailward.domain.usecases.knowledge.citations import cite
from mailward.domain.usecases.knowledge.open_questions import note_escalation, note_gap
from mailward.domain.usecases.knowledge.retrieval import Findings, Retrieval
from mailward.domain.usecases.runs.scope import scope_of
from mailward.domain.usecases.shared.core import Core, Work
from mailward.ports.store import Not


@frozen
class Topic:
    """What a run is about."""

    inbox_id: UUID
    # Oldest first.
    mail_ids: tuple[UUID, ...]
    # The owner's message, where that starts the run.
    note: str = ""


@frozen
class Brief:
    topic: Topic
    findings: Findings


class Unbriefed(Exception):
    """Rolls back the start of a run, since its passages must be found outside the owner's lock."""

    def __init__(self, topic: Topic) -> None:
        self.topic = topic


def briefed(context: str, library: Library | None, topic: Topic, brief: Brief | None) -> str:
    """Raises Unbriefed. Mail that came during the search is left to search_knowledge."""
    if library is None or not library.articles:
        return context
    if brief is None:
        raise Unbriefed(topic)
    return reference.block(brief.findings.passages) + context


async def record(work: Work, mail_id: UUID | None, run_id: UUID | None, brief: Brief | None) -> None:
    """What was given, for the reply's sources, and what was lacking."""
    if brief and mail_id and (mail := await work.tx.get(InboundEmail, mail_id)):
        await cite(work, mail.id, run_id, brief.findings.passages)
        if not brief.topic.note:
            await note_gap(work, mail, brief.findings)


@frozen
class Briefing:
    core: Core
    retrieval: Retrieval

    async def brief(self, topic: Topic) -> Brief:
        return Brief(topic, await self.retrieval.for_mails(topic.inbox_id, topic.mail_ids, topic.note))

    async def with_mail(self, caller: AgentCaller, mail_id: UUID) -> KnowledgeResult | None:
        """For an agent that works with its key, and so has no run to start with its passages."""
        async with self.core.store.read() as reader:
            scope = await scope_of(reader, caller, self.core.clock.now())
            if not await reader.count(Library, inbox_id=scope.inbox.id, articles=Not(0)):
                return None
            mail = await scope.readable(reader, mail_id)
        brief = await self.brief(Topic(mail.inbox_id, (mail.id,)))
        async with self.core.locked(caller.owner_id) as work:
            await record(work, mail.id, None, brief)
        return KnowledgeResult(brief.findings.passages)

    async def escalated(self, caller: AgentCaller, mail_id: UUID) -> None:
        async with self.core.locked(caller.owner_id) as work:
            if mail := await work.tx.get(InboundEmail, mail_id):
                await note_escalation(work, mail)

    async def search(self, caller: AgentCaller, query: str) -> KnowledgeResult:
        async with self.core.store.read() as reader:
            run = (await scope_of(reader, caller, self.core.clock.now())).run
        passages = (await self.retrieval.for_query(caller.owner_id, caller.agent_id, query)).passages
        if run and run.inbound_id and passages:
            async with self.core.locked(caller.owner_id) as work:
                if await work.tx.count(InboundEmail, id=run.inbound_id):
                    await cite(work, run.inbound_id, run.id, passages)
        return KnowledgeResult(passages)
