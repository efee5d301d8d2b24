"""What the sources that a provider calls have in common."""

import hmac
import re
from collections.abc import Iterable
from datetime import timedelta

from mailward.adapters.providers.payloads import Json
from mailward.adapters.providers.urls import ProviderUrl
from mailward.domain.addresses.spelling import domain_of, normal_address
from mailward.domain.errors import Code, Refusal, TryLater, invalid
from mailward.domain.mail import DeliveryReport, Trouble
from mailward.domain.mail.bounces import checked_trouble
from mailward.domain.shared.text import one_line
from mailward.ports.sources import WebhookRequest

CLOCK_SKEW = timedelta(minutes=5)
_MAX_NOTICE_BYTES = 4 * 1024 * 1024
_MAX_RECIPIENTS = 200


class Webhook:
    def __init__(self, url: ProviderUrl, *options: str) -> None:
        url.allow(*options, "name")
        self.name = url.name(url.scheme)

    async def close(self) -> None:
        pass


def unproved(problem: str = "The signature is missing or wrong.") -> Refusal:
    return Refusal(Code.UNAUTHORIZED, problem)


def same_secret(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode())


def check_age(request: WebhookRequest, signed_at: float, window: timedelta) -> None:
    age = request.received_at.timestamp() - signed_at
    if not -CLOCK_SKEW.total_seconds() <= age <= window.total_seconds():
        raise unproved("The signature is too old, or a clock is wrong.")


def unix_time(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,11}", text):
        raise unproved()
    return int(text)


def notice(request: WebhookRequest) -> Json:
    """A small JSON body that must be read before it can be proved."""
    if len(request.body) > _MAX_NOTICE_BYTES:
        raise unproved("The body is too large to be a notification.")
    return Json.parse(request.body)


def no_raw_mail(remedy: str) -> TryLater:
    """Not a 400, so that the provider keeps the mail while the operator acts."""
    return TryLater(f"The webhook came without the raw mail. {remedy}")


def recipients(addresses: Iterable[str]) -> tuple[str, ...]:
    found = tuple(dict.fromkeys(filter(None, map(bare, addresses))))
    if not found:
        raise invalid("recipient", "is missing.")
    return found[:_MAX_RECIPIENTS]


def bare(address: str) -> str:
    address = address.strip()
    return address[:-1].rpartition("<")[2] if address.endswith(">") else address


def spf_domain(return_path: str | None, *, passed: bool) -> str | None:
    address = normal_address(return_path or "")
    return domain_of(address) if passed and address else None


def message_id(text: str) -> str:
    return f"<{text.strip().strip('<>')}>" if text.strip() else ""


def report(trouble: Trouble, ids: Iterable[str], detail: str, addresses: Iterable[str]) -> DeliveryReport:
    quoted = tuple(dict.fromkeys(filter(None, ids)))
    return DeliveryReport(
        checked_trouble(trouble, detail),
        quoted,
        one_line(detail, 500),
        tuple(filter(None, map(bare, addresses))),
    )
