import pytest
from attrs import evolve

from mailward.adapters.postgres.migrate import migrate
from mailward.domain.agents.conversations import Conversation
from mailward.domain.agents.run import Run
from mailward.domain.errors import Refusal
from mailward.domain.inboxes.forwarders import suggestion
from mailward.domain.inboxes.inbound import InboundEmail, Status
from mailward.domain.inboxes.inbox import Forwarder, ForwarderKind, ReplyPolicy
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.mail import SourceVerdict
from mailward.domain.money.ledger import Entry, EntryKind
from mailward.domain.replies.reply import Reply
from mailward.domain.replies.reply_states import Hold, ReplyState
from mailward.domain.usecases.intake import triage
from mailward.domain.usecases.intake.forwarded_mail import TakenUp, name_forwarder
from mailward.domain.usecases.operations.bulk import BulkAction, BulkRequest
from tests.support.forwarded import FORM, GROUP, from_form, from_group
from tests.support.mails import CUSTOMER
from tests.support.postgres import sql
from tests.support.world import FORGED, World, answers_the_mail

AS_FORM, AS_GROUP = Forwarder(FORM, ForwarderKind.FORM), Forwarder(GROUP, ForwarderKind.GROUP)
OTHER = "other@example.net"


async def arrive(world, desk, raw, **more):
    world.advance(seconds=1)
    (mail,) = await world.deliver(raw, desk.address, **more)
    return mail


def name(world, desk, forwarder, release=False):
    return name_forwarder(world.core, desk.owner, desk.agent.id, forwarder, release=release)


def approve_all(world, desk):
    request = BulkRequest(BulkAction.APPROVE, reason=Reason.PENDING_APPROVAL)
    return world.services.bulk.apply(desk.owner, desk.agent.id, request)


def recipients(world):
    return sorted(mail.recipient for mail in world.transport.sent)


async def test_twelve_visitors_are_answered_once_the_form_is_named_and_the_form_never_is(world):
    desk, visitors = await world.desk(allowlist=("*",)), [f"v{n:02}@home{n}.example" for n in range(12)]
    for visitor in visitors:
        mail = await arrive(world, desk, from_form(desk.address, visitor))
        await world.run_jobs()
    assert {each.reason for each in await world.all(InboundEmail)} == {
        Reason.PENDING_APPROVAL,
        Reason.SENDER_CAP,
    }
    assert (await approve_all(world, desk)).done == 0
    assert (suggestion(mail).address, suggestion(mail).kind) == (FORM, ForwarderKind.FORM)

    assert [await name(world, desk, AS_FORM) for _ in range(2)] == [TakenUp(going_on=12)] * 2
    await world.run_jobs()
    assert recipients(world) == []
    assert {each.hold for each in await world.all(Reply, replaced=False)} == {Hold.UNAUTHENTICATED}
    await approve_all(world, desk)
    await world.run_jobs()

    assert recipients(world) == visitors
    assert len(await world.all(Entry, kind=EntryKind.INBOUND)) == 12
    assert suggestion(await world.fresh(mail)) is None


@pytest.mark.parametrize(
    ("sender", "reply_to", "hold"),
    [
        (CUSTOMER, CUSTOMER.upper(), None),
        (CUSTOMER, "team@example.com", None),
        (CUSTOMER, OTHER, Hold.REPLY_TO),
        (CUSTOMER, f"a@example.com, b@example.com, c@example.com, {OTHER}", Hold.REPLY_TO),
        ("wordpress@example.com", "visitor@example.com", Hold.REPLY_TO),
        ("contact-form@example.com", None, Hold.REPLY_TO),
        ("forman@example.com", None, None),
    ],
)
async def test_a_reply_waits_where_it_may_miss_whoever_asked(world, sender, reply_to, hold):
    await world.receive(await world.desk(), sender, Reply_To=reply_to)
    await world.run_jobs()
    (reply,) = await world.all(Reply)
    assert (reply.hold, reply.recipient, recipients(world)) == (hold, sender, [] if hold else [sender])


@pytest.mark.parametrize(
    ("visitor", "more", "reason"),
    [
        (CUSTOMER, {"Auto_Submitted": "auto-generated", "Precedence": "bulk"}, Reason.QUEUED),
        (f"staff@shop.example, {CUSTOMER}", {}, Reason.QUEUED),
        (CUSTOMER, {"Auto_Submitted": "auto-replied"}, Reason.AUTOMATIC),
        (OTHER, {}, Reason.NOT_ALLOWLISTED),
        (None, {}, Reason.NO_WRITER),
        (GROUP, {}, Reason.NO_WRITER),
        (f"{CUSTOMER}, {OTHER}", {}, Reason.NO_WRITER),
        ("ITSELF", {}, Reason.OWN_MAIL),
    ],
)
async def test_the_checks_apply_to_a_forms_visitor(world, visitor, more, reason):
    desk = await world.desk(forwarders=(AS_FORM, AS_GROUP))
    raw = from_form(desk.address, desk.address if visitor == "ITSELF" else visitor, **more)
    mail = await arrive(world, desk, raw)
    assert mail.reason is reason
    assert reason is not Reason.QUEUED or (mail.sender, mail.authenticated) == (CUSTOMER, False)


async def test_a_typed_address_joins_no_authenticated_thread_and_starts_none_that_others_join(world):
    desk = await world.desk("mcp", forwarders=(AS_FORM,))
    real = await world.receive(desk)
    typed = await arrive(world, desk, from_form(desk.address, CUSTOMER, In_Reply_To=real.header_id))
    later = await world.receive(desk, after=typed)
    assert typed.sender == CUSTOMER and len({real.thread_key, typed.thread_key, later.thread_key}) == 3


async def test_a_forwarder_without_proof_admits_nothing_until_its_mail_is_released(world):
    world.sender_check.forged.add("shop.example")
    desk = await world.desk(allowlist=("*",), reply_policy=ReplyPolicy.AUTO)
    mails = [
        await arrive(world, desk, from_form(desk.address, CUSTOMER)),
        await arrive(world, desk, from_group(OTHER, rewritten=True)),
        # The provider's verdict is about From, and says nothing of the group.
        await arrive(
            world, desk, from_group(FORGED, rewritten=False), verdict=SourceVerdict(dmarc_pass=True)
        ),
    ]
    assert await name(world, desk, AS_FORM) == TakenUp(held=1)
    assert await name(world, desk, AS_GROUP) == TakenUp(held=2)
    held = [await world.fresh(mail) for mail in mails]
    assert [(each.sender, each.reason) for each in held] == [
        (sender, Reason.UNAUTHENTICATED) for sender in (FORM, GROUP, FORGED)
    ]

    await triage.release(world.core, desk.owner, desk.agent.id, mails[0].id, allow_sender=False)
    assert await name(world, desk, AS_GROUP, release=True) == TakenUp(going_on=2)
    await world.run_jobs()
    assert recipients(world) == [CUSTOMER, FORGED, OTHER]
    assert not any(each.authenticated for each in await world.all(InboundEmail))


@pytest.mark.parametrize(
    ("writer", "rewritten", "proved"),
    [
        (CUSTOMER, False, True),
        (CUSTOMER, True, False),
        (FORGED, False, False),
        ("boss@shop.example", False, False),
    ],
)
async def test_a_groups_writer_is_authenticated_only_by_a_proof_of_their_own(
    world, writer, rewritten, proved
):
    desk = await world.desk(allowlist=("*",), forwarders=(AS_GROUP,))
    mail = await arrive(world, desk, from_group(writer, rewritten=rewritten))
    await world.run_jobs()
    assert (mail.sender, mail.automatic, mail.authenticated) == (writer, None, proved)
    (reply,) = await world.all(Reply)
    assert (reply.recipient, reply.state is ReplyState.SENT) == (writer, proved)

    await approve_all(world, desk)
    again = await arrive(world, desk, from_group(writer, rewritten=rewritten, In_Reply_To=reply.header_id))
    assert again.thread_key == mail.thread_key


@pytest.mark.parametrize("submitted", ["auto-replied", "auto-generated"])
async def test_automatic_mail_stays_automatic_behind_a_group(world, submitted):
    desk = await world.desk(forwarders=(AS_GROUP,))
    mail = await arrive(world, desk, from_group(CUSTOMER, rewritten=True, Auto_Submitted=submitted))
    assert mail.reason is Reason.AUTOMATIC


async def test_a_form_behind_a_group_is_named_in_a_second_step(world):
    desk = await world.desk(allowlist=("*",), reply_policy=ReplyPolicy.REVIEW)
    mail = await arrive(world, desk, from_group(FORM, rewritten=True, Reply_To=CUSTOMER))
    for forwarder in (AS_GROUP, AS_FORM):
        assert suggestion(await world.fresh(mail)).address == forwarder.address
        await name(world, desk, forwarder)
        await world.run_jobs()
        await approve_all(world, desk)
    await world.run_jobs()
    assert recipients(world) == [CUSTOMER]


async def test_writers_who_shared_the_groups_thread_get_one_each_and_see_nothing_of_the_other(world):
    desk, prompts = await world.desk(allowlist=("*", GROUP), reply_policy=ReplyPolicy.AUTO), []
    first = await arrive(world, desk, from_group(CUSTOMER, rewritten=True, text="first-secret"))
    raw = from_group(OTHER, rewritten=True, text="second-secret", In_Reply_To=first.header_id)
    second = await arrive(world, desk, raw)
    await world.run_jobs()
    assert (second.thread_key, second.status, recipients(world)) == (first.thread_key, Status.DISPATCHED, [])

    world.model.respond = lambda prompt: prompts.append(prompt.turns[0].text) or answers_the_mail(prompt)
    assert await name(world, desk, AS_GROUP) == TakenUp(going_on=2)
    await world.run_jobs()

    assert recipients(world) == [CUSTOMER, OTHER]
    assert {("first-secret" in each, "second-secret" in each) for each in prompts} == {
        (True, False),
        (False, True),
    }
    assert len(await world.all(Conversation)) == 2


async def test_naming_ends_a_run_that_would_answer_the_form_and_a_poller_sees_the_mail_again(world):
    hooked, polling = await world.desk("webhook", allowlist=("*",)), await world.desk("mcp", allowlist=("*",))
    mail = await arrive(world, hooked, from_form(hooked.address, CUSTOMER))
    await arrive(world, polling, from_form(polling.address, CUSTOMER))
    await world.run_jobs()
    cursor = (await world.act(polling.key, "list_inbound"))["pollCursor"]
    (run,) = await world.all(Run)

    for desk in (hooked, polling):
        await name(world, desk, AS_FORM)
    with pytest.raises(Refusal, match="has ended"):
        await world.act(evolve(hooked.key, run_id=run.id), "reply", inboundId=mail.id, text="Hi")
    await world.run_jobs()
    assert len(await world.all(Run)) == 2
    (again,) = (await world.act(polling.key, "list_inbound", cursor=cursor))["items"]
    assert again["untrusted"]["from"] == CUSTOMER


async def test_answered_mail_and_other_inboxes_are_left_alone(world):
    desk = await world.desk(allowlist=("*",), reply_policy=ReplyPolicy.AUTO)
    other = await world.desk(allowlist=("*",))
    mails = [await arrive(world, each, from_form(each.address, CUSTOMER)) for each in (desk, other)]
    await world.run_jobs()
    before = [await world.fresh(mail) for mail in mails]
    assert await name(world, desk, AS_FORM) == TakenUp()
    assert [await world.fresh(mail) for mail in mails] == before


async def test_an_address_is_taken_as_people_paste_it(world):
    desk = await world.desk()
    typed = (Forwarder(each, ForwarderKind.FORM) for each in (f" Shop <{FORM.upper()}> ", f"mailto:{FORM}"))
    assert (await world.change(desk, forwarders=tuple(typed))).forwarders == (AS_FORM,)
    for wrong in ("", "shop.example", "*", f"{FORM}, {GROUP}"):
        with pytest.raises(Refusal, match="is not one email address"):
            await name(world, desk, Forwarder(wrong, ForwarderKind.FORM))


async def test_a_form_that_sends_as_noreply_is_held_until_it_is_named_and_a_pause_only_delays_it(world):
    desk, form = await world.desk(reply_policy=ReplyPolicy.AUTO), "noreply@shop.example"
    mail = await arrive(world, desk, from_form(desk.address, CUSTOMER, form))
    assert (mail.status, suggestion(mail).address) == (Status.QUARANTINED, form)
    await world.change(desk, paused=True)
    await name(world, desk, Forwarder(form, ForwarderKind.FORM))
    assert (await world.fresh(mail)).reason is Reason.PAUSED
    await world.change(desk, paused=False)
    await world.run_jobs()
    assert recipients(world) == [CUSTOMER]


async def test_a_released_mail_with_no_writer_is_not_answered_to_the_form_unasked(world):
    desk = await world.desk(forwarders=(AS_FORM,))
    mail = await arrive(world, desk, from_form(desk.address, None))
    await triage.release(world.core, desk.owner, desk.agent.id, mail.id, allow_sender=False)
    await world.run_jobs()
    assert ([each.hold for each in await world.all(Reply)], recipients(world)) == ([Hold.REPLY_TO], [])


@pytest.fixture
async def world_apart(new_database):
    """For a test that changes the schema, which the other tests share."""
    async with World(new_database()).open() as opened:
        yield opened


async def test_waiting_mail_from_before_forwarders_existed_reaches_its_writers(world_apart):
    world = world_apart
    desk = await world.desk(allowlist=("*",), reply_policy=ReplyPolicy.AUTO)
    for raw in (from_form(desk.address, CUSTOMER), from_group(OTHER, rewritten=True)):
        await arrive(world, desk, raw)
    plain = await world.receive(desk, "plain@example.com", Reply_To="Plain@example.com")
    sql(
        world.database_url,
        """DROP FUNCTION index_again CASCADE;
        ALTER TABLE inbound_emails DROP forwarding; ALTER TABLE agent_email_inboxes DROP forwarders;
        DELETE FROM schema_migrations WHERE name = '0005_forwarders.sql'""",
    )
    migrate(world.database_url)

    *seen, nothing = map(suggestion, await world.all(InboundEmail))
    assert [Forwarder(each.address, each.kind) for each in seen] == [AS_FORM, AS_GROUP] and nothing is None
    for forwarder in (AS_FORM, AS_GROUP):
        await name(world, desk, forwarder)
    await world.run_jobs()
    assert recipients(world) == [CUSTOMER, OTHER, plain.sender]
