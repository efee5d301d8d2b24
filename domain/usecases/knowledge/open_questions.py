"""Noting the questions that found no good article, and showing them to the owner in groups."""

from collections.abc import Sequence
from uuid import UUID

from attrs import evolve, frozen

from mailward.domain.accounts.identities import OwnerCaller
from mailward.domain.inboxes.inbound import InboundEmail
from mailward.domain.knowledge import gaps
from mailward.domain.knowledge.articles import Library
from mailward.domain.knowledge.gaps import MAX_GAPS_SHOWN, SAME_QUESTION, Gap
from mailward.domain.usecases.knowledge.retrieval import Findings, Retrieval
from mailward.domain.usecases.shared.core import Core, Work, found, inbox_of
from mailward.ports.store import OneOf, newest


async def note_gap(work: Work, mail: InboundEmail, findings: Findings) -> None:
    """Once for a mail, so that a gap which the owner dismissed stays away."""
    question = gaps.unanswered(findings.questions) if mail.automatic is None else None
    if question and not await work.tx.count(Gap, id=mail.id):
        work.tx.add(
            Gap(mail.id, mail.inbox_id, mail.created_at, question.text, question.vector, findings.revision)
        )


@frozen
class Gaps:
    core: Core
    retrieval: Retrieval

    async def groups(self, owner_id: UUID, agent_id: UUID) -> list[list[Gap]]:
        """The largest first, each led by its most typical question."""
        async with self.core.store.read() as reader:
            inbox = await inbox_of(reader, owner_id, agent_id)
            asked = reader.find(Gap, newest(MAX_GAPS_SHOWN), inbox_id=inbox.id, dismissed=False)
            library, listed = await reader.get(Library, inbox.id), await asked
        if library and library.articles:
            listed = await self._still_open(library, listed)
        # Vectors can be compared only if one model made them, which one revision proves.
        latest = max((each.revision for each in listed), default=0)
        comparable = [each for each in listed if each.vector and each.revision == latest]
        vectors = [each.vector or "" for each in comparable]
        places = await self.retrieval.index.alike(vectors, SAME_QUESTION) if vectors else []
        by_words: dict[str, list[Gap]] = {}
        for gap in listed:
            if gap not in comparable:
                by_words.setdefault(gap.question.casefold(), []).append(gap)
        groups = [*([comparable[at] for at in group] for group in places), *by_words.values()]
        return sorted(groups, key=len, reverse=True)

    async def dismiss(self, caller: OwnerCaller, agent_id: UUID, mail_ids: Sequence[UUID]) -> None:
        async with self.core.locked(caller.owner_id) as work:
            inbox = await work.inbox(agent_id)
            found(await work.tx.first(InboundEmail, inbox_id=inbox.id, id=OneOf(mail_ids)), "mail")
            listed = await work.tx.find(Gap, inbox_id=inbox.id, id=OneOf(mail_ids))
            work.tx.save(*(evolve(each, dismissed=True) for each in listed))

    async def _still_open(self, library: Library, listed: Sequence[Gap]) -> list[Gap]:
        """A gap closes by itself once an article answers it."""
        checked: dict[UUID, Gap | None] = {}
        for gap in listed:
            if gap.revision != library.revision:
                asked = (await self.retrieval.matches(library, [gap.question])).questions
                is_open = asked and not gaps.is_answered(asked[0])
                checked[gap.id] = (
                    evolve(gap, vector=asked[0].vector, revision=library.revision) if is_open else None
                )
        if checked:
            async with self.core.locked(library.owner_id) as work:
                there = await work.tx.ids(Gap, "id", id=OneOf(list(checked)), dismissed=False)
                await work.tx.delete(Gap, id=OneOf([key for key in there if checked[key] is None]))
                work.tx.save(*filter(None, (checked[key] for key in there)))
        return list(filter(None, (checked.get(each.id, each) for each in listed)))
