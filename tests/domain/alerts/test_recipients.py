from datetime import UTC, datetime, timedelta
from itertools import pairwise
from uuid import uuid4

from hypothesis import given
from hypothesis import strategies as st

from mailward.domain.alerts.recipients import (
    GAP,
    Frequency,
    Recipient,
    afresh,
    after_attempt,
    attempting,
    expecting,
)
from mailward.domain.outgoing import Outcome, SendResult


@given(st.lists(st.tuples(st.integers(0, 1_000), st.sampled_from(Outcome), st.booleans()), max_size=60))
def test_alerts_that_got_through_are_never_closer_than_the_gap(steps):
    recipient, now, told = Recipient(uuid4(), None), datetime(2030, 1, 1, tzinfo=UTC), []
    for seconds, outcome, chooses_again in steps:
        now += timedelta(seconds=seconds)
        if recipient.due_at and recipient.due_at <= now:
            recipient = after_attempt(attempting(recipient, now), SendResult(outcome), now, "UTC")
            told += [now] if outcome is Outcome.ACCEPTED else []
        if chooses_again:
            recipient = afresh(recipient, Frequency.AT_ONCE, now, "UTC")
        recipient = expecting(recipient, now, "UTC")

    assert all(later - earlier >= GAP for earlier, later in pairwise(told))


def test_the_daily_alert_keeps_its_hour_when_the_clocks_change():
    daily = Recipient(uuid4(), None, frequency=Frequency.DAILY)
    saturday_at_eight = datetime(2030, 3, 30, 7, tzinfo=UTC)
    assert expecting(daily, saturday_at_eight, "Europe/Berlin").due_at == datetime(2030, 3, 31, 6, tzinfo=UTC)
