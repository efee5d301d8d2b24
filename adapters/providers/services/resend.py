"""Resend: a JSON API that deduplicates, and a signed notice after which we fetch the mail."""

import re
from datetime import UTC, datetime
from urllib.parse import quote

import standardwebhooks
from standardwebhooks.webhooks import EmptyWebhookSecretError

from mailward.adapters.mail.compose import body_html, body_text, reply_headers, sender_text, subject_text
from mailward.adapters.providers import webhooks
from mailward.adapters.providers.api_transport import ApiTransport, post_json, sole_recipient
from mailward.adapters.providers.payloads import Json
from mailward.adapters.providers.registry import Origin
from mailward.adapters.providers.urls import ProviderUrl, is_private_channel
from mailward.adapters.providers.web import Answer, Call, fetch
from mailward.domain.errors import TryLater, invalid
from mailward.domain.mail import Delivery, SourceVerdict, Trouble
from mailward.domain.outgoing import Outcome, OutgoingMail
from mailward.ports.sources import Sink, WebhookRequest

_API = "https://api.resend.com"
_OPERATOR_FAULT = re.compile(r"(?i)api key|not verified|`from`")
_TROUBLES = {
    "email.bounced": Trouble.SOFT_BOUNCE,
    "email.failed": Trouble.UNDELIVERED,
    "email.suppressed": Trouble.HARD_BOUNCE,
    "email.complained": Trouble.COMPLAINT,
}


class ResendTransport(ApiTransport):
    name = "resend"
    deduplicates = True

    def __init__(self, url: ProviderUrl, origin: Origin) -> None:
        super().__init__(url, api=_API, secret=url.key("an API key"))
        self._login = {"Authorization": f"Bearer {self.secret}"}

    def request(self, mail: OutgoingMail) -> Call:
        payload = {
            "from": sender_text(mail),
            "to": [sole_recipient(mail)],
            "subject": subject_text(mail),
            "text": body_text(mail),
            **({"html": body_html(mail)} if mail.html else {}),
            "headers": reply_headers(mail),
        }
        headers = self._login | {"Idempotency-Key": quote(mail.idempotency_key)}
        return post_json(f"{self.api}/emails", headers, payload)

    def provider_id(self, answer: Answer) -> str:
        return answer.json["id"].text

    def refusal(self, answer: Answer) -> Outcome:
        if answer.json["name"].text == "concurrent_idempotent_requests":
            return Outcome.UNKNOWN  # An earlier attempt is still under way.
        return Outcome.TRANSIENT if _OPERATOR_FAULT.search(answer.json["message"].text) else Outcome.PERMANENT

    def probe(self) -> Call:
        return Call("GET", f"{self.api}/domains", self._login)

    def finding(self, answer: Answer) -> str | None:
        if answer.json["name"].text == "restricted_api_key":
            return "takes the key, which can only send."
        return super().finding(answer)


class ResendSource(webhooks.Webhook):
    def __init__(self, url: ProviderUrl) -> None:
        super().__init__(url, "secret", "api")
        self._api = url.endpoint("api", _API)
        self._login = {"Authorization": f"Bearer {url.key('a full-access API key')}"}
        what = "the webhook's signing secret (whsec_...)"
        secret = url.key(what, url.required("secret", what))
        try:
            self._signer = standardwebhooks.Webhook(secret)
        except (ValueError, EmptyWebhookSecretError):
            raise url.error(f"needs all of {what} in secret=.") from None

    def _prove(self, request: WebhookRequest) -> None:
        signed_at = webhooks.unix_time(request.headers.get("svix-timestamp", ""))
        webhooks.check_age(request, signed_at, webhooks.CLOCK_SKEW)
        event_id = request.headers.get("svix-id", "")
        if not event_id.isascii():
            raise webhooks.unproved()
        expected = self._signer.sign(event_id, datetime.fromtimestamp(signed_at, UTC), request.body)
        given = request.headers.get("svix-signature", "").split()
        if not any(webhooks.same_secret(signature, expected) for signature in given):
            raise webhooks.unproved()

    async def receive(self, request: WebhookRequest, sink: Sink) -> None:
        event = webhooks.notice(request)
        self._prove(request)
        kind, data = event["type"].text, event["data"]
        if not kind:
            raise invalid("type", "is missing.")
        if kind == "email.received":
            await sink.deliver(await self._delivery(data))
        elif trouble := _TROUBLES.get(kind):
            if data["bounce"]["type"].text == "Permanent":
                trouble = Trouble.HARD_BOUNCE
            ids = (data["email_id"].text, webhooks.message_id(data["message_id"].text))
            diagnosis = " ".join(data["bounce"]["diagnosticCode"].texts)
            detail = diagnosis or data["bounce"]["message"].text or data["failed"]["reason"].text
            await sink.report(webhooks.report(trouble, ids, detail, data["to"].texts))

    async def _delivery(self, data: Json) -> Delivery:
        email_id = data["email_id"].text
        if not email_id:
            raise invalid("email_id", "is missing.")
        # Resend gives no envelope. A sender can add to these, but could as well have written to any of them.
        named = (address for field in ("received_for", "to", "cc", "bcc") for address in data[field].texts)
        recipients = webhooks.recipients(named)
        call = Call("GET", f"{self._api}/emails/receiving/{quote(email_id, safe='')}", self._login)
        mail = (await fetch(call, "the received mail")).json
        link = mail["raw"]["download_url"].text
        if not is_private_channel(link):
            raise TryLater("Resend gave no https link to the raw mail.")
        raw = (await fetch(Call("GET", link), "the raw mail")).body
        passed = mail["authentication"]["dmarc"].text == "pass"
        verdict = SourceVerdict(dmarc_pass=True) if passed else None
        return Delivery(self.name, raw, recipients, provider_id=email_id, verdict=verdict)
