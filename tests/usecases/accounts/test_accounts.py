import asyncio

import pytest
from attrs import evolve

from mailward.adapters.tables import TABLES
from mailward.domain.accounts.identities import Agent, AuditEntry, Credential, CredentialKind, Owner
from mailward.domain.agents.conversations import Conversation, Message, ThreadSession
from mailward.domain.agents.run import Run
from mailward.domain.errors import Code, Refusal
from mailward.domain.inboxes.inbound import InboundEmail, MailContent
from mailward.domain.inboxes.inbox import Inbox
from mailward.domain.inboxes.threads import ThreadLink
from mailward.domain.money.budget import Attempt, SpendingHour, Task
from mailward.domain.money.ledger import Entry
from mailward.domain.replies.reply import Reply, ReplySlot, SentId
from mailward.domain.shared.memos import Memo
from mailward.domain.usecases.accounts import credentials, owners
from mailward.domain.usecases.conversations import chat, discussion
from mailward.domain.usecases.conversations.messages import Posting
from mailward.domain.usecases.inboxes import inbox_settings
from mailward.domain.usecases.inboxes.inbox_settings import InboxChanges
from mailward.domain.usecases.intake import triage
from mailward.domain.usecases.mailbox import deletion
from mailward.domain.usecases.shared.paging import PageRequest
from tests.support.world import FORGED

OF_A_THREAD = {
    InboundEmail,
    MailContent,
    ThreadLink,
    Conversation,
    ThreadSession,
    Message,
    Run,
    Reply,
    SentId,
}
# What outlives an agent.
OF_AN_OWNER = {Owner, Credential, AuditEntry, Entry, Task, Attempt, SpendingHour, ReplySlot}


async def lived_in(world, desk, sender="customer@example.com"):
    mail = await world.receive(desk, sender)
    await world.run_jobs()
    await discussion.post(world.core, desk.thread(mail), Posting("Note this."))
    return mail


async def everything(world):
    return {kind: await world.all(kind) for kind in TABLES if kind is not Memo}


async def kinds_beyond(world, before):
    """Checks that nothing of `before` has gone, and says what kinds of record there are besides."""
    now = await everything(world)
    assert all(record in now[kind] for kind in before for record in before[kind])
    return {kind for kind in now if len(now[kind]) > len(before[kind])}


async def test_deleting_a_thread_takes_all_of_it_and_leaves_the_ledgers(world):
    desk = await world.desk()
    await lived_in(world, desk)
    await world.run_jobs()
    before = {kind: records for kind, records in (await everything(world)).items() if kind in OF_A_THREAD}
    mail = await lived_in(world, desk)
    ledgers = [await world.all(kind) for kind in (Entry, Task, ReplySlot)]
    # The report no longer counts the cost of mail that is gone.
    ledgers[1] = [
        evolve(task, inbox_id=None, mail_received_at=None)
        if task.mail_received_at == mail.created_at
        else task
        for task in ledgers[1]
    ]

    await deletion.delete_thread(world.core, desk.owner, desk.agent.id, mail.thread_key)
    await world.run_jobs()

    assert {kind: await world.all(kind) for kind in OF_A_THREAD} == before
    assert all(before.values())
    assert [await world.all(kind) for kind in (Entry, Task, ReplySlot)] == ledgers
    async with world.core.store.read() as reader:
        assert await reader.raw_mail(mail.id) is None


@pytest.mark.parametrize(
    ("what", "left"),
    [("inbox", {*OF_AN_OWNER, Agent, Conversation}), ("agent", OF_AN_OWNER), ("owner", {AuditEntry})],
)
async def test_deleting_cascades_and_spares_other_owners(world, what, left):
    bystander = await world.desk()
    await lived_in(world, bystander)
    await world.run_jobs()
    before = await everything(world)
    desk = await world.desk()
    await world.services.addresses.add_alias(bystander.owner, desk.agent.id, "support")
    await credentials.create_key(world.core, desk.owner, desk.agent.id, "")
    await chat.create(world.core, desk.owner.owner_id, desk.agent.id, "Plain")
    await lived_in(world, desk)

    if what == "owner":
        await owners.delete_owner(world.core, bystander.owner, desk.owner.owner_id)
    else:
        delete = deletion.delete_inbox if what == "inbox" else deletion.delete_agent
        await delete(world.core, desk.owner, desk.agent.id)
    await world.run_jobs()

    assert await kinds_beyond(world, before) == left
    assert len(await world.all(Conversation)) - len(before[Conversation]) == (what == "inbox")
    async with asyncio.timeout(10):
        while await world.services.intake.hosts(desk.address):
            await asyncio.sleep(0.01)


async def test_an_operator_cannot_delete_themselves(world):
    owner = await world.owner()
    with pytest.raises(Refusal, match="own account"):
        await owners.delete_owner(world.core, owner, owner.owner_id)


async def test_erasing_a_correspondent_reaches_each_inbox_of_that_owner_only(world):
    desk, stranger = await world.desk(), await world.desk()
    sibling = await world.desk(owner=desk.owner)
    kept = [await lived_in(world, stranger), await lived_in(world, desk, "other@example.com")]
    await lived_in(world, desk), await lived_in(world, sibling)

    assert await deletion.erase_correspondent(world.core, desk.owner, " Customer@Example.com ") == 2
    assert [mail.id for mail in await world.all(InboundEmail)] == [mail.id for mail in kept]


async def test_a_key_works_for_its_kind_until_it_is_revoked(world):
    desk = await world.desk("mcp")
    issued = await credentials.create_key(world.core, desk.owner, desk.agent.id, " laptop ")
    (key,) = await credentials.list_keys(world.core, desk.owner.owner_id, desk.agent.id)

    assert (key.name, issued.token in str(key.token_hash)) == ("laptop", False)
    assert await credentials.authenticate(world.core, issued.token, CredentialKind.AGENT) == key
    with pytest.raises(Refusal) as wrong_kind:
        await credentials.authenticate(world.core, issued.token, CredentialKind.OWNER)
    await credentials.revoke_key(world.core, desk.owner, desk.agent.id, key.id)
    with pytest.raises(Refusal) as revoked:
        await credentials.authenticate(world.core, issued.token, CredentialKind.AGENT)
    assert (wrong_kind.value.code, revoked.value.code) == (Code.FORBIDDEN, Code.UNAUTHORIZED)


async def test_keys_and_inboxes_have_their_limits(world, monkeypatch):
    monkeypatch.setattr(credentials, "MAX_KEYS", 1)
    desk = await world.desk("mcp")
    await credentials.create_key(world.core, desk.owner, desk.agent.id, "")

    with pytest.raises(Refusal, match="Revoke one first"):
        await credentials.create_key(world.core, desk.owner, desk.agent.id, "")
    with pytest.raises(Refusal, match="already has an inbox"):
        await inbox_settings.create_inbox(world.core, desk.owner, desk.agent.id, InboxChanges())
    assert await world.all(Inbox) == [desk.inbox]


async def test_the_audit_trail_says_who_released_approved_or_changed_what(world):
    desk, stranger = await world.desk(), await world.owner()
    mail = await world.receive(desk, FORGED)
    await triage.release(world.core, desk.owner, desk.agent.id, mail.id, False)
    await world.run_jobs()
    (draft,) = await world.all(Reply)
    await world.services.replies.approve(desk.owner, desk.agent.id, draft.id, False)
    await world.change(desk, instructions="private-words", paused=True)

    trail = (await owners.audit_trail(world.core, desk.owner.owner_id, PageRequest())).items

    assert [(each.actor, each.action, each.subject_id) for each in trail] == [
        ("test", "inbox.changed", desk.inbox.id),
        ("test", "reply.approved", draft.id),
        ("test", "mail.released", mail.id),
        ("test", "agent.created", desk.agent.id),
        ("setup", "operator.added", desk.owner.owner_id),
    ]
    assert trail[0].detail == "instructions, paused"
    (only,) = (await owners.audit_trail(world.core, stranger.owner_id, PageRequest())).items
    assert (only.action, only.subject_id) == ("owner.added", stranger.owner_id)


async def test_erasing_a_correspondent_takes_their_plus_tags_and_no_neighbour(world):
    desk = await world.desk("mcp", allowlist=["example.com", "bob+vip@example.com"])
    others = ["jimbob+shop@example.com", "bob+shop@other.example", "bobby@example.com"]
    for sender in ("bob@example.com", "Bob+Shop@example.com", *others):
        await world.receive(desk, sender)

    assert await deletion.erase_correspondent(world.core, desk.owner, "bob@example.com") == 2

    assert [mail.sender for mail in await world.all(InboundEmail)] == others
    assert (await world.fresh(desk.inbox)).allowlist == ("*@example.com",)
