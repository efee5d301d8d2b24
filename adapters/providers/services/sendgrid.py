"""SendGrid: a JSON API, and webhooks signed with ECDSA."""

import asyncio
import re
from base64 import b64decode
from contextlib import suppress
from datetime import timedelta
from hashlib import sha256

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, utils

from mailward.adapters.mail.auth.echoes import signatures_are_plain
from mailward.adapters.mail.auth.raw_headers import read_headers
from mailward.adapters.mail.compose import (
    body_html,
    body_text,
    reply_headers,
    sender_name,
    subject_text,
    wire_address,
)
from mailward.adapters.providers import webhooks
from mailward.adapters.providers.api_transport import ApiTransport, post_json, sole_recipient
from mailward.adapters.providers.forms import Form, parse_form
from mailward.adapters.providers.payloads import Json
from mailward.adapters.providers.registry import Origin
from mailward.adapters.providers.urls import ProviderUrl
from mailward.adapters.providers.web import Answer, Call
from mailward.domain.mail import Delivery, DeliveryReport, SourceVerdict, Trouble
from mailward.domain.outgoing import Outcome, OutgoingMail
from mailward.ports.sources import Sink, WebhookRequest

_APIS = {"us": "https://api.sendgrid.com", "eu": "https://api.eu.sendgrid.com"}
_OUR_ID = "mailward_id"
# SendGrid retries for 3 days, and does not promise to sign each try afresh.
_WINDOW = timedelta(days=3, hours=1)
# The field repeats the sender's text unescaped, so a list of results could be the sender's making.
_SOLE_DKIM_PASS = re.compile(r"\{@([a-z0-9._-]{1,253}) : pass\}")
_NOT_DEAD = ("Technical", "Content", "Reputation", "Frequency/Volume")
_DROPS = {
    "Bounced Address": Trouble.HARD_BOUNCE,
    "Invalid": Trouble.HARD_BOUNCE,
    "Spam Reporting Address": Trouble.COMPLAINT,
}


class SendGridTransport(ApiTransport):
    name = "sendgrid"

    def __init__(self, url: ProviderUrl, origin: Origin) -> None:
        api = _APIS[url.choice("region", *_APIS)]
        super().__init__(url, api=api, secret=url.key("an API key"), options=("region",))
        self._login = {"Authorization": f"Bearer {self.secret}"}

    def request(self, mail: OutgoingMail) -> Call:
        name = sender_name(mail)
        parts = {"text/plain": body_text(mail), "text/html": body_html(mail)}
        trackers = ("click_tracking", "open_tracking", "subscription_tracking")
        payload = {
            "personalizations": [{"to": [{"email": sole_recipient(mail)}]}],
            "from": {"email": wire_address(mail.sender.address), **({"name": name} if name else {})},
            "subject": subject_text(mail),
            "content": [{"type": kind, "value": value} for kind, value in parts.items() if value is not None],
            "headers": reply_headers(mail),
            "custom_args": {_OUR_ID: mail.header_id},
            "tracking_settings": {tracker: {"enable": False} for tracker in trackers},
        }
        return post_json(f"{self.api}/v3/mail/send", self._login, payload)

    def provider_id(self, answer: Answer) -> str:
        return answer.headers.get("X-Message-Id", "")

    def refusal(self, answer: Answer) -> Outcome:
        fields = {error["field"].text.partition(".")[0] for error in answer.json["errors"].items}
        return Outcome.TRANSIENT if "from" in fields else Outcome.PERMANENT

    def probe(self) -> Call:
        return Call("GET", f"{self.api}/v3/scopes", self._login)

    def finding(self, answer: Answer) -> str | None:
        return super().finding(answer) if "mail.send" in answer.json["scopes"].texts else None


def _public_key(url: ProviderUrl, text: str | None) -> ec.EllipticCurvePublicKey:
    what = "the webhook's verification key (MFkw...)"
    with suppress(ValueError, UnsupportedAlgorithm):
        key = serialization.load_der_public_key(b64decode(url.key(what, text) + "=="))
        if isinstance(key, ec.EllipticCurvePublicKey):
            return key
    raise url.error(f"needs {what}, not an API key.")


class SendGridSource(webhooks.Webhook):
    def __init__(self, url: ProviderUrl) -> None:
        super().__init__(url, "events")
        self._keys = [_public_key(url, None)]
        if "events" in url.options:
            self._keys.append(_public_key(url, url.options["events"]))

    def _prove(self, request: WebhookRequest) -> None:
        timestamp = request.headers.get("x-twilio-email-event-webhook-timestamp", "")
        webhooks.check_age(request, webhooks.unix_time(timestamp), _WINDOW)
        digest = sha256(timestamp.encode())
        digest.update(request.body)
        for key in self._keys:
            with suppress(ValueError, InvalidSignature):
                signature = b64decode(request.headers.get("x-twilio-email-event-webhook-signature", ""))
                key.verify(signature, digest.digest(), ec.ECDSA(utils.Prehashed(hashes.SHA256())))
                return
        raise webhooks.unproved()

    async def receive(self, request: WebhookRequest, sink: Sink) -> None:
        await asyncio.to_thread(self._prove, request)
        # The content type is not signed, so the body says which kind this is.
        if request.body[:64].lstrip().startswith(b"["):
            for report in filter(None, map(_report, Json.demand(request.body).items)):
                await sink.report(report)
        else:
            await sink.deliver(await asyncio.to_thread(self._delivery, request))

    def _delivery(self, request: WebhookRequest) -> Delivery:
        # From the signed body too: with another boundary, a form inside the mail could pass for SendGrid's.
        boundary = request.body[:256].lstrip().partition(b"\r\n")[0].removeprefix(b"--").decode("latin-1")
        form = parse_form(f'multipart/form-data; boundary="{boundary}"', request.body)
        envelope = Json.demand(form.text("envelope") or "", "envelope")
        raw = form.raw("email")
        if not raw:
            raise webhooks.no_raw_mail('Switch on "POST the raw, full MIME message".')
        return_path = None if envelope["from"].value is None else webhooks.bare(envelope["from"].text)
        # SendGrid's boundary is always the same, so a mail that holds it could add fields or end the form.
        untouched = request.body.count(f"\n--{boundary}".encode("latin-1")) == form.size
        verdict = _verdict(form, raw, return_path) if untouched else SourceVerdict()
        return Delivery(
            self.name, raw, webhooks.recipients(envelope["to"].texts), return_path, verdict=verdict
        )


def _verdict(form: Form, raw: bytes, return_path: str | None) -> SourceVerdict:
    signed = _SOLE_DKIM_PASS.fullmatch((form.text("dkim") or "").strip().lower())
    headers = read_headers(raw, b":") if signed else None
    return SourceVerdict(
        spf_domain=webhooks.spf_domain(return_path, passed=form.text("SPF") == "pass"),
        dkim_domains=(signed[1],) if signed and headers and signatures_are_plain(headers) else (),
    )


def _report(event: Json) -> DeliveryReport | None:
    reason = event["reason"].text
    dead = event["type"].text in ("", "bounce") and event["bounce_classification"].text not in _NOT_DEAD
    trouble = {
        "bounce": Trouble.HARD_BOUNCE if dead else Trouble.UNDELIVERED,
        "dropped": _DROPS.get(reason, Trouble.UNDELIVERED),
        "spamreport": Trouble.COMPLAINT,
    }.get(event["event"].text)
    # A bounce that comes after the delivery may have only the smtp-id.
    ids = (event[_OUR_ID].text, event["sg_message_id"].text.partition(".")[0], event["smtp-id"].text)
    return (
        webhooks.report(trouble, ids, f"{event['status'].text} {reason}", [event["email"].text])
        if trouble
        else None
    )
