"""Random histories. Every open mail has work scheduled or needs a person, and every remedy on offer works."""

import asyncio
import os
from contextlib import AsyncExitStack, suppress
from functools import partial

import pytest
from attrs import evolve
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from mailward.domain.agents.conversations import Message
from mailward.domain.agents.model import FailureKind
from mailward.domain.agents.model_health import Pause
from mailward.domain.agents.run import LIVE, Run
from mailward.domain.errors import Code, Refusal
from mailward.domain.inboxes.inbound import InboundEmail, Status
from mailward.domain.inboxes.inbox import ReplyPolicy
from mailward.domain.inboxes.mail_states import AWAITS_RUN, Condition, condition_of
from mailward.domain.inboxes.reasons import Reason
from mailward.domain.money.budget import Task
from mailward.domain.replies.reply import Reply
from mailward.domain.replies.reply_states import answers_to
from mailward.domain.usecases.agents import hosted_agent
from mailward.domain.usecases.conversations import discussion
from mailward.domain.usecases.intake import triage
from mailward.domain.usecases.operations.rechecks import recheck_everybody
from mailward.domain.usecases.replies.escalation import hand_back, resolve, take_over
from mailward.domain.usecases.runs.model_gate import current_health, resume_model
from mailward.entrypoints.views.mail import shown_mail
from mailward.ports.store import OneOf
from tests.support.agents import tell
from tests.support.decisions import approve, backlogs, needing_a_person, reject, retry
from tests.support.money import (
    ACCEPTED,
    PERMANENT,
    TRANSIENT,
    UNKNOWN,
    balance,
    fails,
    grant,
    pass_time,
    reply,
    start_run,
)
from tests.support.people import answer, by_bcc, in_sent, step
from tests.support.postgres import sql
from tests.support.world import FORGED, World, calls, says, selected_id

PICK = st.integers(0, 50)
SENDERS = ["ann@example.com", "ben@example.com", "stranger@example.org", FORGED]
MOODS = {
    "answers": None,
    "down": fails(FailureKind.CONNECTION, after_output=False),
    "broken": evolve(fails(FailureKind.OVERLOADED, after_output=False), status=500),
    "silent": fails(FailureKind.TIMEOUT, after_output=False),
    "bad key": evolve(fails(FailureKind.REJECTED, after_output=False), status=401, about_setup=True),
    "cut": fails(),
    "overruns": fails(FailureKind.OVERRUN),
    "declines": says("Nothing to say."),
    "escalates": None,
}
LIMITS = {
    "replies_per_inbox_hour": (0, 1, 100),
    "replies_per_recipient_day": (1, 100),
    "runs_per_sender_day": (1, 100),
    "budget_day": (0, 100_000, 10**9),
    "budget_run": (100, None),
}


class Days(RuleBasedStateMachine):
    database_url = None

    def __init__(self):
        super().__init__()
        self.runner, self.stack = asyncio.Runner(), AsyncExitStack()
        self.do = self.runner.run
        if self.database_url:
            sql(self.database_url, "DELETE FROM owners; DELETE FROM settings; DELETE FROM model_health")
        self.world = self.do(self.stack.enter_async_context(World(self.database_url).open()))
        self.world.model.respond = self.respond
        self.mood, self.halted, self.mails, self.written = "answers", [], [], 0
        # Threads in which the owner has asked for a further mail, or accepted the risk of one.
        self.asked_for_more = set()

    def teardown(self):
        try:
            if self.mails:
                self.do(self.calm_answers_everything())
        finally:
            self.do(self.stack.aclose())
            self.runner.close()

    def respond(self, prompt):
        if self.mood in ("answers", "escalates") and len(prompt.turns) > 1:
            return says("Done.")
        mail_id, self.written = selected_id(prompt.turns[0].text), self.written + 1
        if self.mood == "escalates":
            return calls("arinova_email_escalate", inboundId=mail_id, reason="Too hard")
        # Some texts repeat, as a model's do.
        return MOODS[self.mood] or calls(
            "arinova_email_reply", inboundId=mail_id, text=f"Answer {self.written % 3}"
        )

    @initialize(
        policy=st.sampled_from(ReplyPolicy),
        points=st.sampled_from([3, 1_000]),
        mood=st.sampled_from(list(MOODS)),
    )
    def open_the_desk(self, policy, points, mood):
        owner = self.do(self.world.owner(points))
        self.desk = self.do(
            self.world.desk(owner=owner, allowlist=("ann@example.com", "*"), reply_policy=policy)
        )
        self.mood = mood
        for sender in SENDERS[:2]:
            self.mail_arrives(sender, 0, follows=False, work=True)

    @rule(sender=st.sampled_from(SENDERS), pick=PICK, follows=st.booleans(), work=st.booleans())
    def mail_arrives(self, sender, pick, follows, work):
        earlier = self.mails[pick % len(self.mails)] if follows and self.mails else None
        self.mails.append(
            self.do(self.world.receive(self.desk, earlier.sender if earlier else sender, after=earlier))
        )
        if work:
            self.do(self.world.run_jobs())

    @rule(seconds=st.sampled_from([0, 2, 45, 3_700, 90_000]))
    def time_passes(self, seconds):
        self.do(pass_time(self.world, seconds=seconds))

    @rule(mood=st.sampled_from(list(MOODS)))
    def the_model_changes(self, mood):
        self.mood = mood

    @rule(result=st.sampled_from([ACCEPTED, TRANSIENT, PERMANENT, UNKNOWN]))
    def the_relay_changes(self, result):
        self.world.transport.results[:] = [result] * 3

    @rule(name=st.sampled_from(list(LIMITS)), pick=PICK)
    def a_limit_changes(self, name, pick):
        self.do(self.world.set_limits(self.desk, **{name: LIMITS[name][pick % len(LIMITS[name])]}))

    @rule(paused=st.booleans(), policy=st.sampled_from(ReplyPolicy))
    def the_inbox_changes(self, paused, policy):
        self.do(self.world.change(self.desk, paused=paused, reply_policy=policy))

    @rule()
    def points_come(self):
        self.do(grant(self.world, self.desk, paid=2))

    @rule(pick=PICK)
    def the_owner_coaches(self, pick):
        mail = self.mails[pick % len(self.mails)]
        with suppress(Refusal):
            self.do(tell(self.world, self.desk, mail, "Try again."))
            self.asked_for_more.add(mail.thread_key)
        self.do(self.world.run_jobs())

    @rule(pick=PICK)
    def a_poller_replies(self, pick):
        with suppress(Refusal):
            self.do(reply(self.world, self.desk, self.mails[pick % len(self.mails)], f"Polled {pick % 2}"))

    @rule(pick=PICK, action=st.sampled_from([take_over, resolve, hand_back]))
    def a_person_steps_in(self, pick, action):
        with suppress(Refusal):
            self.do(step(action, self.world, self.desk, self.mails[pick % len(self.mails)]))

    @rule(pick=PICK, way=st.sampled_from([by_bcc, in_sent]))
    def a_person_answers(self, pick, way):
        mail = self.mails[pick % len(self.mails)]
        was_open = condition_of(self.do(self.world.fresh(mail))) is not Condition.CLOSED
        self.do(way(self.world, self.desk, self.do(answer(self.world, self.desk, mail, to=mail.sender))))
        if was_open and mail.status is Status.DISPATCHED:
            assert self.do(self.world.fresh(mail)).answered_at

    @rule()
    def a_call_is_slow(self):
        if halted := self.do(start_run(self.world)):
            self.halted.append((halted, self.world.model.prompts[-1]))

    @rule(dies=st.booleans())
    def slow_calls_end_or_the_process_restarts(self, dies):
        self.do(self.end_slow_calls(dies))

    async def end_slow_calls(self, dies):
        while self.halted:
            halted, prompt = self.halted.pop()
            await (halted.die() if dies else halted.finish(self.respond(prompt)))
        if dies:
            await recheck_everybody(self.world.core)

    @rule(pick=PICK)
    def the_owner_takes_a_remedy(self, pick):
        if offers := self.do(self.remedies()):
            _, _, remedy = offers[pick % len(offers)]
            try:
                self.do(remedy())
            except Refusal as refusal:
                # The page cannot know of this one, and the refusal says what to do.
                assert refusal.code is Code.INSUFFICIENT_CREDIT, refusal.message

    async def shown(self):
        return [
            await shown_mail(self.world.services.reading, self.desk.owner, self.desk.agent.id, m.id)
            for m in self.mails
        ]

    async def remedies(self):
        """What the API offers: the mail, the action's name, and a function that takes it."""
        world, desk, offers = self.world, self.desk, []
        at = (world.core, desk.owner, desk.agent.id)
        for mail in await self.shown():
            on_mail = {
                "release": partial(triage.release, *at, mail.id, False),
                "allow_sender": partial(triage.release, *at, mail.id, True),
                "discard": partial(triage.discard, *at, mail.id),
                "restore": partial(triage.restore, *at, mail.id),
                "retry": partial(triage.retry, *at, mail.id),
                "dismiss": partial(triage.dismiss, *at, mail.id),
                "hand_back": partial(hand_back, *at, mail.thread_key),
                "stop": partial(discussion.cancel, world.core, desk.owner, desk.thread(mail)),
            }
            offers += [(mail, action, on_mail[action]) for action in mail.actions]
            for each in mail.replies:
                on_reply = {
                    "approve": partial(approve, world, desk, each, bool(each.risk)),
                    "retry": partial(self.send_again, mail, each),
                    "redraft": partial(reject, world, desk, each, True, "Better."),
                    "reject": partial(reject, world, desk, each),
                    "leave": partial(reject, world, desk, each),
                }
                offers += [(each, action, on_reply[action]) for action in each.actions]
        return offers

    def send_again(self, mail, stuck):
        if stuck.risk:
            self.asked_for_more.add(mail.thread_key)
        return retry(self.world, self.desk, stuck, bool(stuck.risk))

    @invariant()
    def every_open_mail_has_work_scheduled_or_needs_a_person(self):
        if self.mails:
            self.do(self.check())

    async def check(self):
        world, desk = self.world, self.desk
        mails, needing, banners = (
            await self.shown(),
            await needing_a_person(world, desk),
            await backlogs(world, desk),
        )
        offered = {each.id for each, _, _ in await self.remedies()}
        jobs, runs = world.job_subjects(), await world.all(Run, state=OneOf(LIVE))
        paused = (await world.fresh(desk.inbox)).paused
        for mail in mails:
            replies = {each.id for each in mail.replies} | {mail.answered_with}
            assert (mail.id in needing) == (mail.condition is Condition.NEEDS_PERSON), mail.reason
            if mail.condition is Condition.NEEDS_PERSON:
                assert paused or offered & {mail.id, *replies}, mail.reason
            elif mail.reason in (Reason.BUDGET, Reason.MODEL_DOWN, Reason.PAUSED, Reason.INSUFFICIENT_CREDIT):
                assert mail.status is Status.DISCARDED or mail.reason in banners
            elif mail.condition is Condition.GOES_ON:
                working = any(run.conversation_id == mail.thread_key for run in runs)
                assert working or jobs & {mail.thread_key, *replies}, mail.reason
        await balance(world, desk)
        await self.nobody_is_answered_twice()

    async def nobody_is_answered_twice(self):
        by_header = {each.header_id: each for each in await self.world.all(Reply)}
        by_people = [each for each in by_header.values() if each.written_by]
        got = [by_header[sent.header_id] for sent in self.world.transport.sent]
        for mail in await self.world.all(InboundEmail):
            answers = [each for each in got if mail.id == each.inbound_id or mail.answered_with == each.id]
            assert len(answers) <= 1 or mail.thread_key in self.asked_for_more
            assert answers or answers_to(mail, by_people) or not mail.answered

    async def calm_answers_everything(self):
        """Once every cause has gone, nothing is left that claims to go on by itself."""
        world, desk = self.world, self.desk
        self.mood = "answers"
        world.transport.results.clear()
        await self.end_slow_calls(dies=False)
        await world.change(desk, paused=False)
        await world.set_limits(desk, **{name: values[-1] for name, values in LIMITS.items()})
        await grant(world, desk, paid=1_000)
        if (await current_health(world.core)).pause is Pause.OVERRUN:
            await resume_model(world.core, desk.owner)
        for _ in range(4):
            await pass_time(world, minutes=70)
        await self.check()
        assert [mail.reason for mail in await self.shown() if mail.condition is Condition.GOES_ON] == []
        assert await world.all(Task, live=True) == await world.all(Message, reason=OneOf(AWAITS_RUN)) == []


@pytest.fixture(autouse=True)
def leases_follow_only_the_worlds_clock(monkeypatch):
    monkeypatch.setattr(hosted_agent, "_RENEW_SECONDS", 3_600)


def test_in_memory():
    examples = int(os.environ.get("RANDOM_DAYS", "120"))
    run_state_machine_as_test(Days, settings=settings(max_examples=examples, stateful_step_count=30))


def test_on_postgresql(database_url, monkeypatch):
    monkeypatch.setattr(Days, "database_url", database_url)
    run_state_machine_as_test(Days, settings=settings(max_examples=8, stateful_step_count=25))
