"""Mailgun: raw MIME both ways, and a signature that does not cover the body."""

import asyncio
import hmac
import re
from base64 import b64encode
from datetime import timedelta
from hashlib import sha256

from aiohttp import FormData

from mailward.adapters.mail.compose import compose, wire_address
from mailward.adapters.providers import webhooks
from mailward.adapters.providers.api_transport import ApiTransport, sole_recipient
from mailward.adapters.providers.forms import Form, parse_form
from mailward.adapters.providers.payloads import Json
from mailward.adapters.providers.registry import Origin
from mailward.adapters.providers.urls import ProviderUrl
from mailward.adapters.providers.web import Answer, Call
from mailward.domain.addresses.spelling import domain_of, normal_domain
from mailward.domain.errors import Refusal
from mailward.domain.mail import Delivery, DeliveryReport, Trouble
from mailward.domain.outgoing import Outcome, OutgoingMail
from mailward.ports.sources import Sink, WebhookRequest

_APIS = {"us": "https://api.mailgun.net", "eu": "https://api.eu.mailgun.net"}
# Mailgun retries for 8 hours, and does not promise to sign each try afresh.
_WINDOW = timedelta(hours=9)
_OPERATOR_FAULT = re.compile(
    r"sandbox|unverified|not verified|not allowed to send|activate|\bfrom'? parameter", re.IGNORECASE
)
# The reasons for a permanent failure that do not show the address to be dead.
_REASONS = {
    "suppress-complaint": Trouble.COMPLAINT,
    **dict.fromkeys(
        ("old", "espblock", "blacklisted", "greylisted", "suppress-unsubscribe"), Trouble.UNDELIVERED
    ),
}


class MailgunTransport(ApiTransport):
    name = "mailgun"

    def __init__(self, url: ProviderUrl, origin: Origin) -> None:
        api = _APIS[url.choice("region", *_APIS)]
        super().__init__(url, api=api, secret=url.key("an API key"), options=("region", "domain"))
        self._login = {"Authorization": f"Basic {b64encode(f'api:{self.secret}'.encode()).decode()}"}
        self._domain = normal_domain(url.options.get("domain", ""))
        if "domain" in url.options and self._domain is None:
            raise url.error("takes a domain name for domain=.")
        self._own_domain = normal_domain(origin.domain) or ""

    def _post(self, domain: str, form: FormData) -> Call:
        return Call("POST", f"{self.api}/v3/{self._domain or domain}/messages.mime", self._login, form)

    def request(self, mail: OutgoingMail) -> Call:
        form = FormData({"to": sole_recipient(mail), "o:tracking": "no"})
        form.add_field("message", compose(mail), filename="reply.eml", content_type="message/rfc822")
        return self._post(domain_of(wire_address(mail.sender.address)), form)

    def provider_id(self, answer: Answer) -> str:
        return webhooks.message_id(answer.json["id"].text)

    def delivered_ids(self, provider_id: str) -> tuple[str, ...]:
        return (provider_id,)

    def refusal(self, answer: Answer) -> Outcome:
        return Outcome.TRANSIENT if _OPERATOR_FAULT.search(answer.json["message"].text) else Outcome.PERMANENT

    def probe(self) -> Call:
        """A sending key may call nothing else, so this is a send with neither mail nor recipient."""
        return self._post(self._own_domain, FormData({"o:testmode": "yes"}, default_to_multipart=True))

    def finding(self, answer: Answer) -> str | None:
        only_incomplete = answer.status == 400 and self.refusal(answer) is Outcome.PERMANENT
        return "takes the key for this domain." if only_incomplete else None


class MailgunSource(webhooks.Webhook):
    def __init__(self, url: ProviderUrl) -> None:
        super().__init__(url)
        self._key = url.key("the HTTP webhook signing key").encode()

    async def receive(self, request: WebhookRequest, sink: Sink) -> None:
        content_type = request.headers.get("content-type", "")
        if content_type.lower().startswith("application/json"):
            await self._receive_event(request, sink)
            return
        try:
            form = await asyncio.to_thread(parse_form, content_type, request.body)
            proof = [form.text(name) or "" for name in ("timestamp", "token", "signature")]
        except Refusal as error:
            raise webhooks.unproved(f"No signature can be read: {error.message}") from None
        signature = self._prove(request, *proof)
        delivery, digest = await asyncio.to_thread(self._delivery, form)
        await self._bind(request, sink, signature, digest)
        await sink.deliver(delivery)

    async def _receive_event(self, request: WebhookRequest, sink: Sink) -> None:
        event = webhooks.notice(request)
        proof = (event["signature"][name].text for name in ("timestamp", "token", "signature"))
        signature = self._prove(request, *proof)
        report = _report(event["event-data"])
        await self._bind(request, sink, signature, sha256(ascii(report).encode()).hexdigest())
        if report:
            await sink.report(report)

    def _prove(self, request: WebhookRequest, timestamp: str, token: str, signature: str) -> str:
        expected = hmac.new(self._key, (timestamp + token).encode(), sha256).hexdigest()
        if not webhooks.same_secret(signature, expected):
            raise webhooks.unproved()
        webhooks.check_age(request, webhooks.unix_time(timestamp), _WINDOW)
        return signature

    async def _bind(self, request: WebhookRequest, sink: Sink, signature: str, digest: str) -> None:
        """A signature would fit any body, so it is good only for the first that came with it."""
        until = request.received_at + _WINDOW + 2 * webhooks.CLOCK_SKEW
        if not await sink.bind(f"mailgun:{signature}", digest, until):
            raise webhooks.unproved("The signature was used for another request.")

    def _delivery(self, form: Form) -> tuple[Delivery, str]:
        """With no verdict: Mailgun's are headers, which a sender could have written."""
        recipients = webhooks.recipients((form.text("recipient") or "").split(","))
        raw, sender = form.raw("body-mime"), form.text("sender")
        if not raw:
            raise webhooks.no_raw_mail(f"The route must forward to /inbound/{self.name}/mime.")
        return_path = None if sender is None else webhooks.bare(sender)
        digest = sha256(ascii((recipients, return_path)).encode())
        digest.update(raw)
        return Delivery(self.name, raw, recipients, return_path), digest.hexdigest()


def _report(event: Json) -> DeliveryReport | None:
    if event["event"].text == "complained":
        trouble = Trouble.COMPLAINT
    elif event["event"].text == "failed" and event["severity"].text == "permanent":
        trouble = _REASONS.get(event["reason"].text, Trouble.HARD_BOUNCE)
    else:
        return None
    status = event["delivery-status"]
    # Mailgun also calls it permanent when it gives up after soft bounces.
    soft = status["bounce-type"].text == "soft" or str(status["code"].value).startswith("4")
    if soft and trouble is Trouble.HARD_BOUNCE:
        trouble = Trouble.UNDELIVERED
    detail = f"{status['enhanced-code'].text} {status['message'].text or status['description'].text}"
    sent_as = webhooks.message_id(event["message"]["headers"]["message-id"].text)
    return webhooks.report(trouble, [sent_as], detail, [event["recipient"].text])
