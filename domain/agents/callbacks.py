"""Signed requests to URLs that owners supply: agent wakeups, workflow steps and look-up tools."""

from datetime import timedelta

from attrs import frozen

TIMEOUT = timedelta(seconds=20)
# After this long with no result, whoever made the request has died.
ABANDONED_AFTER = TIMEOUT + timedelta(seconds=10)
MAX_ANSWER_BYTES = 16_000


_BACKOFF_SECONDS = (2, 10, 60, 300, 1_800, 7_200, 21_600, 43_200)
_GONE = 410


@frozen
class CallResult:
    status: int | None
    # The start of the answer's body, or why there was no answer.
    text: str
    truncated: bool = False

    @property
    def ok(self) -> bool:
        return self.status is not None and 200 <= self.status < 300

    @property
    def summary(self) -> str:
        return self.text if self.status is None else f"HTTP {self.status}"


def retry_delay(result: CallResult, attempts: int) -> timedelta | None:
    if result.status == _GONE or attempts > len(_BACKOFF_SECONDS):
        return None
    return timedelta(seconds=_BACKOFF_SECONDS[attempts - 1])
