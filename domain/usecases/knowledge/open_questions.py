"""Noting the questions that found no good article, and showing them to the owner in groups."""

from collections.abc import Sequence
from uuid import UUID

from attrs import evolve, frozen

from mailward.domain.accounts.identities import OwnerCaller
from mailward.domain.inboxes.inbound import InboundEmail, MailContent
from mailward.domain.knowledge import gaps
from mailward.domain.knowledge.articles import Article, Library
from mailward.domain.knowledge.gaps import MAX_GAPS_SHOWN, SAME_QUESTION, Gap
from mailward.domain.knowledge.matches import Question
from mailward.domain.usecases.knowledge.retrieval import Findings, Retrieval, sentences_of
from mailward.domain.usecases.shared.core import Core, Work, found, inbox_of
from mailward.ports.store import OneOf, after, newest, place_in_time, where


async def note_gap(work: Work, mail: InboundEmail, findings: Findings) -> None:
    """Once for a mail, so that a gap which the owner dismissed stays away."""
    question = gaps.unanswered(findings.questions) if mail.automatic is None else None
    if question and not await work.tx.count(Gap, id=mail.id):
        work.tx.add(
            Gap(mail.id, mail.inbox_id, mail.created_at, question.text, question.vector, findings.revision)
        )


async def note_escalation(work: Work, mail: InboundEmail) -> None:
    """The agent could not answer it, however well an article seemed to fit."""
    wanted = work.tx.get(MailContent, mail.id)
    gap, content = await work.tx.get(Gap, mail.id), await wanted
    if gap:
        work.tx.save(evolve(gap, escalated_at=work.now, covered=False))
    elif content and mail.automatic is None:
        asked = [Question(each, None, None) for each in sentences_of(mail.subject, content.text)]
        if question := gaps.main_question(asked):
            work.tx.add(
                Gap(mail.id, mail.inbox_id, mail.created_at, question.text, None, 0, escalated_at=work.now)
            )


@frozen
class Gaps:
    core: Core
    retrieval: Retrieval

    async def groups(self, owner_id: UUID, agent_id: UUID) -> list[list[Gap]]:
        """The largest first, each led by its most typical question."""
        async with self.core.store.read() as reader:
            inbox = await inbox_of(reader, owner_id, agent_id)
            kept = where(Gap, inbox_id=inbox.id, dismissed=False)
            # Apart, so that covered ones never crowd out the open ones.
            shown = reader.find(kept, newest(MAX_GAPS_SHOWN), covered=False)
            hidden = reader.find(kept, newest(MAX_GAPS_SHOWN), covered=True)
            library, listed = await reader.get(Library, inbox.id), [*await shown, *await hidden]
        if library and library.articles:
            listed = await self._still_open(library, listed)
        listed = sorted(listed, key=place_in_time, reverse=True)[:MAX_GAPS_SHOWN]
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
        """A gap is hidden for as long as an article answers it."""
        stale = {each.id: each for each in listed if each.revision != library.revision}
        checked = {key: await self._looked_up(library, each) for key, each in stale.items()}
        if checked:
            async with self.core.locked(library.owner_id) as work:
                # One that was dismissed or escalated meanwhile stays as it is now.
                there = await work.tx.find(Gap, id=OneOf(list(checked)))
                work.tx.save(*(checked[each.id] for each in there if each == stale[each.id]))
        now = (checked.get(each.id, each) for each in listed)
        return [each for each in now if not (each.covered or each.dismissed)]

    async def _looked_up(self, library: Library, gap: Gap) -> Gap:
        if gap.revision:
            question = next(iter((await self.retrieval.matches(library, [gap.question])).questions), None)
        else:  # it was chosen without the model, which knows more courtesies
            asked = (await self.retrieval.for_mails(gap.inbox_id, [gap.id])).questions
            question = gaps.main_question(asked)
        if question is None:
            return evolve(gap, vector=None, revision=library.revision, covered=True)
        covered = gaps.is_answered(question)
        if covered and question.best and gap.escalated_at:
            # An article that the agent already had did not answer it.
            async with self.core.store.read() as reader:
                since = after(gap.escalated_at)
                covered = bool(await reader.count(Article, id=question.best.article_id, updated_at=since))
        return evolve(
            gap, question=question.text, vector=question.vector, revision=library.revision, covered=covered
        )
