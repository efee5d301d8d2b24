"""The operator's Slack, Teams, ntfy and the like. Their URLs hold secrets, so only the scheme is quoted."""

import asyncio
import logging
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING
from uuid import UUID

from mailward.domain.alerts.news import Alert
from mailward.domain.errors import misconfigured
from mailward.domain.inboxes.inbound import digest
from mailward.domain.outgoing import Outcome, SendResult
from mailward.ports.transport import SEND_TIMEOUT_SECONDS

if TYPE_CHECKING:
    from apprise import Apprise

_SCHEME = re.compile(r"(\w{1,20})://")
_STATUS = re.compile(r"error=([1-5]\d\d)\b")


class AppriseChannel:
    def __init__(self, url: str, place: int) -> None:
        self._url = url
        self.id: UUID = digest("alert channel", url)
        self.name = f"URL {place} ({scheme[1]})" if (scheme := _SCHEME.match(url)) else f"URL {place}"

    async def check(self) -> None:
        if not await asyncio.to_thread(self._open):
            raise misconfigured("MAILWARD_ALERT_URLS", f"{self.name} is not one that Apprise can use")

    async def send(self, alert: Alert) -> SendResult:
        return await asyncio.to_thread(self._send, alert)

    def _open(self) -> "Apprise":
        from apprise import Apprise

        logging.getLogger("apprise").propagate = False
        return Apprise(self._url)

    def _send(self, alert: Alert) -> SendResult:
        from apprise import AppriseResultStatus, NotifyFormat, NotifyType

        result = self._open().notify(
            alert.text, alert.subject, NotifyType.WARNING, NotifyFormat.TEXT, timeout=SEND_TIMEOUT_SECONDS
        )
        if result.status is AppriseResultStatus.SUCCESS:
            return SendResult(Outcome.ACCEPTED)
        if result.status is AppriseResultStatus.TIMEOUT:
            return SendResult(Outcome.UNKNOWN, "The service did not answer in time.")
        status = _STATUS.search(" ".join(entry.message for entry in result.logs()))
        said = f"answered with status {status[1]}" if status else "could not be reached, or took no alert"
        return SendResult(Outcome.TRANSIENT, f"The service {said}.")


def make_channels(urls: Sequence[str]) -> tuple[AppriseChannel, ...]:
    return tuple(AppriseChannel(url, place) for place, url in enumerate(dict.fromkeys(urls), start=1))
