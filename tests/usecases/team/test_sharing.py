import asyncio

import pytest

from mailward.domain.accounts.identities import AuditEntry, OwnerCaller
from mailward.domain.accounts.people import MemberRole
from mailward.domain.agents.conversations import Message
from mailward.domain.agents.run import Run
from mailward.domain.errors import Refusal
from mailward.domain.inboxes.inbox import ReplyPolicy
from mailward.domain.replies.reply import Reply
from mailward.domain.team.assignments import Assigned, Assignment
from mailward.domain.usecases.conversations import discussion
from mailward.domain.usecases.conversations.messages import Posting
from mailward.domain.usecases.mailbox import deletion
from mailward.domain.usecases.mailbox.mail_lists import Folder, MailQuery
from mailward.domain.usecases.team import members, sharing


async def colleague(world, desk, name):
    invited = await members.invite(world.core, desk.owner, f"{name}@shop.example", MemberRole.REVIEWER)
    return OwnerCaller(desk.owner.owner_id, "test", invited.member.person)


async def assign(world, desk, mail, person):
    person_id = person and person.person_id
    return await sharing.assign(world.core, desk.owner, desk.agent.id, mail.thread_key, person_id)


async def listed(world, desk, caller, assigned, folder=Folder.NEEDS_YOU, **filters):
    """Every page, one thread at a time."""
    keys, cursor = [], None
    while True:
        query = MailQuery(cursor, 1, folder=folder, assigned=assigned, **filters)
        page = await world.services.lists.page(caller.owner_id, desk.agent.id, query, caller.person_id)
        keys += [each.listed.mail.thread_key for each in page.items]
        if not (cursor := page.next_cursor):
            return keys


async def waiting(world, count):
    desk = await world.desk(reply_policy=ReplyPolicy.REVIEW)
    mails = [await world.receive(desk, f"customer{at}@example.com", subject="Lantern") for at in range(count)]
    await world.run_jobs()
    return desk, mails


@pytest.mark.parametrize("q", ["", "lantern"])
async def test_needs_you_splits_into_mine_and_unassigned(world, q):
    desk, (first, second, owners, nobodys) = await waiting(world, 4)
    day, night = await colleague(world, desk, "day"), await colleague(world, desk, "night")
    for mail, person in (
        (first, night),
        (first, day),
        (second, day),
        (owners, desk.owner),
        (nobodys, day),
        (nobodys, None),
    ):
        await assign(world, desk, mail, person)
    await world.receive(desk, first.sender, after=first, subject="Lantern")
    await world.run_jobs()
    await world.services.mail_index.index()

    assert sorted(await listed(world, desk, day, Assigned.MINE, q=q)) == sorted(
        [first.thread_key, second.thread_key]
    )
    assert await listed(world, desk, night, Assigned.MINE, q=q) == []
    assert await listed(world, desk, desk.owner, Assigned.MINE, q=q) == [owners.thread_key]
    assert await listed(world, desk, night, Assigned.UNASSIGNED, q=q) == [nobodys.thread_key]
    assert len(await listed(world, desk, night, None, q=q)) == 4


@pytest.mark.parametrize("folder", [Folder.INBOX, Folder.SENT])
async def test_the_other_folders_split_too(world, folder):
    desk = await world.desk()
    mine, nobodys = await world.receive(desk), await world.receive(desk)
    await world.run_jobs()

    await assign(world, desk, mine, desk.owner)

    assert await listed(world, desk, desk.owner, Assigned.MINE, folder) == [mine.thread_key]
    assert await listed(world, desk, desk.owner, Assigned.UNASSIGNED, folder) == [nobodys.thread_key]


async def test_an_assignment_ends_with_its_member_or_its_thread(world):
    desk, (first, second) = await waiting(world, 2)
    leaving = await colleague(world, desk, "leaving")
    await assign(world, desk, first, leaving)
    await assign(world, desk, second, desk.owner)

    await members.remove(world.core, desk.owner, leaving.person_id)
    await deletion.delete_thread(world.core, desk.owner, desk.agent.id, second.thread_key)

    assert await listed(world, desk, desk.owner, Assigned.UNASSIGNED) == [first.thread_key]
    assert await world.all(Assignment) == []


async def test_a_thread_goes_only_to_the_accounts_own_people_and_once(world):
    desk, (mail,) = await waiting(world, 1)
    other = await world.desk()

    for outsider in (other.owner, await colleague(world, other, "outsider")):
        with pytest.raises(Refusal, match="not the owner or a member"):
            await assign(world, desk, mail, outsider)
    for _ in range(2):
        await assign(world, desk, mail, desk.owner)

    assert len(await world.all(AuditEntry, action="thread.assigned")) == 1


async def test_the_senders_other_threads_are_shown_to_people_and_not_to_the_agent(world):
    desk = await world.desk()
    sibling = await world.desk(owner=desk.owner)
    earlier = await world.receive(desk, subject="Quince")
    latest = await world.receive(desk, after=earlier, subject="Quince")
    await world.receive(desk, "somebody@example.com")
    await world.receive(sibling)
    await world.run_jobs()
    mail = await world.receive(desk)
    await world.run_jobs()

    found = await sharing.related(
        world.core, world.services.mail_index, desk.owner.owner_id, desk.agent.id, mail.thread_key
    )

    assert [each.mail.id for each in found] == [latest.id]
    (run,) = await world.all(Run, conversation_id=mail.thread_key)
    assert "Quince" not in run.context


async def test_decisions_and_notes_name_the_person_even_after_they_have_gone(world):
    desk, (first, second) = await waiting(world, 2)
    day, night = await colleague(world, desk, "day"), await colleague(world, desk, "night")
    (approved,), (rejected,) = [await world.all(Reply, inbound_id=mail.id) for mail in (first, second)]
    replies, thread = (
        world.services.replies,
        discussion.ThreadRef(day.owner_id, desk.agent.id, second.thread_key),
    )

    await asyncio.gather(*(replies.approve(each, desk.agent.id, approved.id, False) for each in (day, night)))
    await replies.reject(night, desk.agent.id, rejected.id, redraft=False)
    note = await discussion.post(world.core, thread, Posting("Offer a refund.", by=day))
    for each in (day, night):
        await members.remove(world.core, desk.owner, each.person_id)

    (entry,) = await world.all(AuditEntry, action="reply.approved")
    assert entry.person in ("day@shop.example", "night@shop.example")
    assert [each.approved_by for each in await world.all(Reply, id=approved.id)] == [entry.person]
    assert [each.rejected_by for each in await world.all(Reply, id=rejected.id)] == ["night@shop.example"]
    assert [each.author for each in await world.all(Message, id=note.id)] == ["day@shop.example"]
    assert len(world.transport.sent) == 1


async def test_an_admin_who_was_just_removed_cannot_invite_anybody(world):
    desk = await world.desk()
    admin = (await members.invite(world.core, desk.owner, "admin@shop.example", MemberRole.ADMIN)).member
    under_way = OwnerCaller(admin.owner_id, "test", admin.person)

    await members.remove(world.core, desk.owner, admin.id)

    with pytest.raises(Refusal, match="Only the owner or an admin"):
        await members.invite(world.core, under_way, admin.email, MemberRole.ADMIN)
