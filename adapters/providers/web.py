"""HTTP requests to a provider. Nothing is redirected, and no POST is ever repeated."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from attrs import field, frozen
from yarl import URL

from mailward.adapters.network_errors import why_unanswered
from mailward.adapters.providers.payloads import Json
from mailward.domain.errors import TryLater, invalid
from mailward.domain.mail import MAX_MAIL_BYTES

if TYPE_CHECKING:
    import aiohttp

# Room for a mail of the largest size and the headers that a provider puts on top.
_MAX_ANSWER_BYTES = MAX_MAIL_BYTES + 1024 * 1024
_FETCH_SECONDS = 60.0


@frozen
class Call:
    method: str
    url: str = field(repr=False)  # percent-encoded already
    headers: Mapping[str, str] = field(factory=dict, repr=False)
    body: "bytes | aiohttp.FormData | None" = field(default=None, repr=False)


@frozen
class Answer:
    status: int
    headers: Mapping[str, str]
    body: bytes = field(repr=False)

    @cached_property
    def json(self) -> Json:
        return Json.parse(self.body)

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300


class NoAnswer(TryLater):
    def __init__(self, message: str, *, may_have_arrived: bool) -> None:
        super().__init__(message)
        self.may_have_arrived = may_have_arrived


async def exchange(call: Call, seconds: float) -> Answer:
    """Raises NoAnswer, or Refusal for an answer that is too large."""
    import aiohttp

    url = URL(call.url, encoded=True)
    # Connecting gives up first, so that a timeout of the whole means that the request left.
    timeout = aiohttp.ClientTimeout(total=seconds, connect=seconds / 2, ceil_threshold=seconds + 1)
    try:
        # A connection of its own: on a kept one that went stale, we could not tell if the request arrived.
        async with (
            aiohttp.ClientSession(timeout=timeout, headers={"User-Agent": "Mailward"}) as session,
            session.request(
                call.method, url, headers=call.headers, data=call.body, allow_redirects=False
            ) as response,
        ):
            body = bytearray()
            async for chunk in response.content.iter_any():
                body += chunk
                if len(body) > _MAX_ANSWER_BYTES:
                    raise invalid("mail", f"is larger than {MAX_MAIL_BYTES // 1024**2} MiB.")
            return Answer(response.status, response.headers, bytes(body))
    except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.InvalidURL) as error:
        problem = f"Cannot connect to {url.host}: {why_unanswered(error)}."
        raise NoAnswer(problem, may_have_arrived=False) from None
    except (aiohttp.ClientError, OSError) as error:
        problem = f"No answer from {url.host}: {why_unanswered(error)}."
        raise NoAnswer(problem, may_have_arrived=True) from None


async def fetch(call: Call, what: str) -> Answer:
    """A successful answer, or TryLater: even a refused key can be put right before the next try."""
    answer = await exchange(call, _FETCH_SECONDS)
    if not answer.ok:
        raise TryLater(f"The request for {what} was answered with HTTP {answer.status}.")
    return answer
