from datetime import UTC, date, datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mailward.domain.errors import BadArgument
from mailward.domain.reports.days import day_starts, read_range

BERLIN = ZoneInfo("Europe/Berlin")
# It is already February in Berlin.
NOW = datetime(2030, 1, 31, 23, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    "typed",
    [
        *("2030-01-31", " 2030-1-31\n", "2030/01/31", "20300131", "２０３０－０１－３１", "2030–01–31"),
        *("31.01.2030", "31. 1. 2030", "31/1/2030", "1/31/2030", "31-Jan-2030", "31 JAN 2030"),
        *("January 31st, 2030", "Jan. 31, 2030", "Yesterday", "2030-01-30T23:00:00Z", "2030-01-31 09:00"),
    ],
)
def test_a_day_is_read_as_people_type_it(typed):
    assert read_range(typed, None, None, NOW, BERLIN) == (date(2030, 1, 31), date(2030, 2, 1))


@pytest.mark.parametrize(
    ("typed", "problem"),
    [
        ("01/02/2030", "could mean 2030-01-02 or 2030-02-01"),
        ("2030-02-30", "must be a day"),
        ("0001-01-01T00:00+14:00", "must be a day"),
        ("soon", "must be a day"),
        ("2030-02-02", "after the last day, 2030-02-01"),
    ],
)
def test_a_day_that_is_in_doubt_is_refused(typed, problem):
    with pytest.raises(BadArgument, match=problem):
        read_range(typed, None, None, NOW, BERLIN)


def test_a_number_of_days_includes_the_last():
    assert read_range(None, "7.1.2030", 7, NOW, BERLIN) == (date(2030, 1, 1), date(2030, 1, 7))


@given(
    st.dates(date(2015, 1, 1), date(2035, 1, 1)),
    st.sampled_from(["Europe/Berlin", "America/Santiago", "America/Havana", "Australia/Lord_Howe"]),
)
def test_each_day_runs_from_its_first_moment_to_its_last(first, name):
    zone = ZoneInfo(name)
    starts = day_starts(first, date.fromordinal(first.toordinal() + 200), zone)
    for at, (start, end) in enumerate(pairwise(starts)):
        days = {moment.astimezone(zone).toordinal() for moment in (start, end - datetime.resolution)}
        assert days == {first.toordinal() + at}
