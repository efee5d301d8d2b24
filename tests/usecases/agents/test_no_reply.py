from mailward.domain.inboxes.reasons import Reason
from mailward.domain.usecases.intake import triage
from tests.support.agents import listed, reason_of, refused, woken
from tests.support.decisions import needing_a_person
from tests.support.world import answers_the_mail, calls, says, selected_id
from tests.usecases.agents.test_rehearsals import rehearsed
from tests.usecases.workflows.test_workflows import AGENT, delivering, hook, only_run


def declines(prompt):
    return calls("arinova_email_no_reply", inboundId=selected_id(prompt.turns[0].text), reason="Only thanks.")


async def test_an_answer_in_plain_text_goes_before_a_person_who_can_try_again(world):
    desk = await world.desk()
    world.model.respond = lambda _: says("Dear customer, it ships today.")
    mail = await world.receive(desk)
    await world.run_jobs()
    assert await needing_a_person(world, desk) == {mail.id}
    assert "nothing was sent" in (await world.fresh(mail)).reason_detail

    world.model.respond = answers_the_mail
    await triage.retry(world.core, desk.owner, desk.agent.id, mail.id)
    await world.run_jobs()
    assert (await world.fresh(mail)).answered


async def test_no_reply_closes_all_of_the_turn_in_one_model_call(world):
    desk = await world.desk()
    world.model.respond = declines
    first = await world.receive(desk)
    second = await world.receive(desk, after=first)
    await world.run_jobs()
    assert {await reason_of(world, mail) for mail in (first, second)} == {Reason.AGENT_DECLINED}
    (prompt,) = world.model.prompts
    assert "no_reply action" in prompt.system and not world.transport.sent


async def test_giving_up_after_a_refused_reply_still_needs_a_person(world):
    desk = await world.desk("webhook")
    mail = await world.receive(desk)
    agent = await woken(world, desk)
    with refused("invalid_request"):
        await world.act(agent, "reply", inboundId=mail.id, text="x" * 20_001)
    assert await world.act(agent, "no_reply", inboundId=mail.id, reason="It failed.") == {"closed": False}
    assert await needing_a_person(world, desk) == {mail.id}


async def test_a_key_closes_one_mail_and_a_repeat_does_not_undo_the_owners_retry(world):
    desk = await world.desk("mcp")
    mail = await world.receive(desk)
    await world.act(desk.key, "no_reply", key="once", inboundId=mail.id, reason="Spam.")
    assert await listed(world, desk.key, unanswered=True) == []
    await triage.retry(world.core, desk.owner, desk.agent.id, mail.id)
    again = await world.act(desk.key, "no_reply", key="once", inboundId=mail.id, reason="Spam.")
    assert again == {"closed": False}


async def test_a_rehearsal_tells_plain_text_from_a_choice_not_to_reply(world):
    desk = await world.desk()
    mail = await world.receive(desk)
    await world.run_jobs()
    world.model.respond = declines
    (take,) = (await rehearsed(world, desk, inbound_ids=(mail.id,))).items
    assert (take.state, take.note) == ("declined", "Only thanks.")
    world.model.respond = lambda _: says("It ships today.")
    (take,) = (await rehearsed(world, desk, inbound_ids=(mail.id,))).items
    assert take.state == "failed" and "nothing was sent" in take.problem


async def test_a_workflow_goes_on_after_plain_text_and_its_mail_needs_a_person(world):
    desk, _ = await delivering(world, AGENT, hook("after"))
    world.model.respond = lambda _: says("It is about a refund.")
    mail = await world.receive(desk)
    await world.run_jobs()
    assert (await only_run(world)).state == "succeeded"
    assert await reason_of(world, mail) is Reason.AGENT_SILENT
