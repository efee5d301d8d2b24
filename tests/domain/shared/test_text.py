import pytest

from mailward.domain.shared.text import sentence, time_span


@pytest.mark.parametrize(
    ("seconds", "words"),
    [(1, "1 second"), (119, "119 seconds"), (121, "3 minutes"), (3_600, "60 minutes"), (7_201, "3 hours")],
)
def test_a_wait_is_never_understated(seconds, words):
    assert time_span(seconds) == words


@pytest.mark.parametrize(
    ("words", "ended"),
    [("550 No such user ", "550 No such user."), ("It said: “Why?”", "It said: “Why?”"), ("", "")],
)
def test_a_sentence_has_one_full_stop(words, ended):
    assert sentence(words) == ended
