from base64 import b64decode, b64encode
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mailward.domain.mail.conventions import continued, outlook_thread, reply_subject


@pytest.mark.parametrize(
    ("subject", "expected"),
    [
        ("Order", "Re: Order"),
        ("RE: Order", "RE: Order"),
        ("", "Re:"),
        ("A\r\nB", "Re: A B"),
        ("AW: Re: AW: Bestellung", "Re: Bestellung"),
        ("RE : Re[2]: SV: Commande", "Re: Commande"),
        ("回复：答复: 订单", "Re: 订单"),
        ("Отв: Заказ", "Re: Заказ"),
        ("Fwd: Bill", "Re: Fwd: Bill"),
        ("Refund: when?", "Re: Refund: when?"),
    ],
)
def test_a_subject_gets_one_prefix_and_stays_one_line(subject, expected):
    assert reply_subject(subject) == expected


@given(st.binary(min_size=22, max_size=22), st.integers(0, 5), st.datetimes(timezones=st.just(UTC)))
def test_a_reply_adds_one_block_to_the_senders_index(first, replies, now):
    blocks = first + b"reply" * replies
    thread = continued(outlook_thread(b64encode(blocks).decode(), "", "AW: Lamp"), now, 7)
    assert (b64decode(thread.index)[:-5], thread.topic) == (blocks, "Lamp")


@pytest.mark.parametrize("index", ["AAAA", "not base64!", "é"])
def test_a_damaged_index_is_not_continued(index):
    thread = continued(outlook_thread(index, "Lamp", ""), datetime(2025, 1, 6, tzinfo=UTC), 7)
    assert (thread.index, thread.topic) == ("", "Lamp")
