from datetime import UTC, datetime
from uuid import UUID

import pytest
from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st

from mailward.domain.inboxes import mail_states
from mailward.domain.inboxes.inbound import Status, new_mail, unreadable
from mailward.domain.inboxes.mail_states import (
    TRANSITIONS,
    TRUSTED_BUT_HELD,
    Condition,
    IllegalTransition,
    MailAction,
    MailState,
    condition_of,
    set_state,
)
from mailward.domain.inboxes.reasons import EXPLANATIONS, Reason
from mailward.domain.mail import Delivery

NOW, ID = datetime(2030, 1, 15, tzinfo=UTC), UUID(int=1)
NEW = new_mail(
    unreadable(Delivery("smtp", b"", ()), ""),
    **dict.fromkeys(("mail_id", "owner_id", "inbox_id", "thread_key", "key"), ID),
    recipient="support@example.com",
    now=NOW,
)
ONLY_HELD = list(Reason)[: list(Reason).index(Reason.QUEUED)]
OF_DISPATCHED_MAIL = [None, Reason.AUTOMATIC, *TRUSTED_BUT_HELD, *(set(Reason) - set(ONLY_HELD))]


def dispatched(reason):
    return evolve(NEW, status=Status.DISPATCHED, reason=reason)


@pytest.mark.parametrize("reason", sorted(set(OF_DISPATCHED_MAIL), key=str))
def test_every_reason_has_an_explanation_a_state_and_one_condition(reason):
    mail = dispatched(reason)

    assert reason is None or EXPLANATIONS[reason]
    assert (condition_of(mail) is Condition.CLOSED) == (mail_states.state_of(mail) is MailState.CLOSED)
    if mail_states.state_of(mail) is MailState.STOPPED:
        assert condition_of(mail) is Condition.NEEDS_PERSON
        assert {MailAction.RETRY, MailAction.DISMISS} <= set(mail_states.actions_for(mail, paused=False))


@given(*[st.sampled_from(sorted(set(OF_DISPATCHED_MAIL), key=str))] * 2)
def test_a_move_is_made_only_if_the_table_has_it(before, after):
    old, new = (mail_states.state_of(dispatched(reason)) for reason in (before, after))

    if new is old or new in TRANSITIONS[old]:
        assert set_state(dispatched(before), after).reason is after
    else:
        with pytest.raises(IllegalTransition):
            set_state(dispatched(before), after)


def test_dispatched_mail_never_returns_to_quarantine_and_held_mail_gets_no_run():
    for move in (
        lambda: mail_states.hold(dispatched(Reason.QUEUED), Reason.PAUSED),
        lambda: mail_states.discard(dispatched(None), NOW),
        lambda: set_state(mail_states.hold(NEW, Reason.PAUSED), Reason.QUEUED),
        lambda: mail_states.dispatch(mail_states.hold(NEW, Reason.UNREADABLE), Reason.QUEUED),
    ):
        with pytest.raises(IllegalTransition):
            move()
