"""What the transports that call an HTTP API have in common."""

import asyncio
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from time import monotonic

import orjson

from mailward.adapters.mail.compose import Unsendable, wire_address
from mailward.adapters.providers.deadline import send_timeout
from mailward.adapters.providers.urls import ProviderUrl
from mailward.adapters.providers.web import Answer, Call, NoAnswer, exchange
from mailward.domain.errors import Refusal
from mailward.domain.outgoing import Outcome, OutgoingMail, SendResult
from mailward.domain.shared.text import one_line, storable

# The rest of 3xx and 4xx is about the key, the account, the address of the API or the pace.
_ABOUT_THE_MAIL = (400, 409, 413, 422)


def post_json(url: str, headers: Mapping[str, str], payload: Mapping[str, object]) -> Call:
    json_headers = {"Content-Type": "application/json", "Accept": "application/json"}
    return Call("POST", url, {**headers, **json_headers}, orjson.dumps(payload))


def sole_recipient(mail: OutgoingMail) -> str:
    """An API may split its recipient field at a separator, even inside quotes."""
    address = wire_address(mail.recipient)
    if "," in address or ";" in address or address.count("@") > 1:
        raise Unsendable("The provider could read the recipient's address as several.")
    return address


class ApiTransport(ABC):
    name: str
    delivers = True
    deduplicates = False

    def __init__(self, url: ProviderUrl, *, api: str, secret: str, options: tuple[str, ...] = ()) -> None:
        url.allow(*options, "api", "timeout")
        self.api = url.endpoint("api", api)
        self.secret = secret
        self._url = url
        self._timeout = send_timeout(url)

    @abstractmethod
    def request(self, mail: OutgoingMail) -> Call:
        """May raise Unsendable."""

    @abstractmethod
    def provider_id(self, answer: Answer) -> str:
        """From a successful answer. Without one, the answer may not be the provider's."""

    @abstractmethod
    def probe(self) -> Call:
        """A request that needs the credentials and sends nothing."""

    async def with_credentials(self, call: Call) -> Call:
        """For credentials that take time to get. A NoAnswer says that there are none for now."""
        return call

    def delivered_ids(self, provider_id: str) -> tuple[str, ...]:
        return ()

    def refusal(self, answer: Answer) -> Outcome:
        """What a 400, 409, 413 or 422 means. One that the operator can put right is transient."""
        return Outcome.PERMANENT

    def finding(self, answer: Answer) -> str | None:
        """What the answer to the probe shows, or None if the credentials cannot send."""
        return "takes the key." if answer.ok else None

    async def send(self, mail: OutgoingMail) -> SendResult:
        try:
            answer = await self._exchange(self.request(mail))
        except Unsendable as error:
            return SendResult(Outcome.PERMANENT, str(error))
        except Refusal as error:
            unsent = isinstance(error, NoAnswer) and not error.may_have_arrived
            return SendResult(Outcome.TRANSIENT if unsent else Outcome.UNKNOWN, error.message)
        if answer.ok and (sent := self.provider_id(answer)):
            return SendResult(Outcome.ACCEPTED, provider_id=sent, delivered_ids=self.delivered_ids(sent))
        wait = re.fullmatch(r"[0-9]{1,9}", answer.headers.get("Retry-After", ""))
        seconds = float(wait[0]) if wait else None
        return SendResult(self._failure(answer), self._describe(answer), retry_after_seconds=seconds)

    async def _exchange(self, call: Call) -> Answer:
        deadline = monotonic() + self._timeout
        try:
            async with asyncio.timeout(self._timeout / 2):
                call = await self.with_credentials(call)
        except TimeoutError:
            raise NoAnswer("The credentials did not come in time.", may_have_arrived=False) from None
        return await exchange(call, deadline - monotonic())

    def _failure(self, answer: Answer) -> Outcome:
        if not 300 <= answer.status < 500:
            return Outcome.UNKNOWN
        return self.refusal(answer) if answer.status in _ABOUT_THE_MAIL else Outcome.TRANSIENT

    def _describe(self, answer: Answer) -> str:
        said = storable(answer.body.decode(errors="replace"))
        said = said.replace(self.secret, "[secret]") if self.secret else said
        return one_line(f"{self.name} answered HTTP {answer.status}: {said}", 400)

    async def check(self) -> str:
        answer = await self._exchange(self.probe())
        finding = self.finding(answer)
        if finding is None:
            raise self._url.error(f"cannot send. {self._describe(answer)}")
        return f"{self.name} {finding}"

    async def close(self) -> None:  # noqa: B027 (no connection is kept)
        pass
