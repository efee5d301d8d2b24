"""Postmark: a JSON API, and webhooks that carry a Basic login in place of a signature."""

import asyncio
import re
from base64 import b64encode

from mailward.adapters.mail.compose import body_html, body_text, reply_headers, sender_text, subject_text
from mailward.adapters.providers import webhooks
from mailward.adapters.providers.api_transport import ApiTransport, post_json, sole_recipient
from mailward.adapters.providers.payloads import Json
from mailward.adapters.providers.registry import Origin
from mailward.adapters.providers.urls import ProviderUrl
from mailward.adapters.providers.web import Answer, Call
from mailward.domain.mail import Delivery, Trouble
from mailward.domain.outgoing import Outcome, OutgoingMail
from mailward.ports.sources import Sink, WebhookRequest

# The token, the sender's signature, the account's credit or approval, the message stream.
_OPERATOR_CODES = (10, 400, 401, 405, 412, 413, 1235, 1236)
_SENDER = re.compile(r"(?i)'From'|sender signature")
_TROUBLES = {
    **dict.fromkeys(("HardBounce", "BadEmailAddress", "ManuallyDeactivated"), Trouble.HARD_BOUNCE),
    "SpamComplaint": Trouble.COMPLAINT,
    "Transient": Trouble.SOFT_BOUNCE,
    # A SpamNotification is a filter's doing, and no person's complaint.
    **dict.fromkeys(
        ("SoftBounce", "DnsError", "Blocked", "DMARCPolicy", "VirusNotification", "SpamNotification"),
        Trouble.UNDELIVERED,
    ),
}


class PostmarkTransport(ApiTransport):
    name = "postmark"

    def __init__(self, url: ProviderUrl, origin: Origin) -> None:
        token = url.key("a server API token")
        super().__init__(url, api="https://api.postmarkapp.com", secret=token, options=("stream",))
        self._login = {"X-Postmark-Server-Token": token, "Accept": "application/json"}
        self._stream = url.options.get("stream") or "outbound"

    def request(self, mail: OutgoingMail) -> Call:
        headers = reply_headers(mail) | {"X-PM-KeepID": "true"}
        payload = {
            "From": sender_text(mail),
            "To": sole_recipient(mail),
            "Subject": subject_text(mail),
            "TextBody": body_text(mail),
            **({"HtmlBody": body_html(mail)} if mail.html else {}),
            "Headers": [{"Name": name, "Value": value} for name, value in headers.items()],
            "MessageStream": self._stream,
            "TrackLinks": "None",
            "TrackOpens": False,
        }
        return post_json(f"{self.api}/email", self._login, payload)

    def provider_id(self, answer: Answer) -> str:
        return "" if answer.json["ErrorCode"].value else answer.json["MessageID"].text

    def refusal(self, answer: Answer) -> Outcome:
        # An unverified sender can also come as 300, the code for any invalid request.
        ours = answer.json["ErrorCode"].value in _OPERATOR_CODES or _SENDER.search(
            answer.json["Message"].text
        )
        return Outcome.TRANSIENT if ours else Outcome.PERMANENT

    def probe(self) -> Call:
        return Call("GET", f"{self.api}/server", self._login)


class PostmarkSource(webhooks.Webhook):
    def __init__(self, url: ProviderUrl) -> None:
        super().__init__(url)
        login = ":".join(url.pair("USER:PASSWORD, the login that you put into the webhook's address"))
        self._login = b64encode(login.encode()).decode()

    async def receive(self, request: WebhookRequest, sink: Sink) -> None:
        scheme, _, login = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "basic" or not webhooks.same_secret(login.strip(), self._login):
            raise webhooks.unproved("The login is missing or wrong.")
        event = await asyncio.to_thread(Json.demand, request.body)
        kind = event["RecordType"].text or "Inbound"
        if kind == "Inbound":
            await sink.deliver(await asyncio.to_thread(self._delivery, event))
        elif kind in ("Bounce", "SpamComplaint") and (trouble := _TROUBLES.get(event["Type"].text)):
            detail = event["Details"].text or event["Description"].text
            ids, addresses = [event["MessageID"].text], [event["Email"].text]
            await sink.report(webhooks.report(trouble, ids, detail, addresses))

    def _delivery(self, event: Json) -> Delivery:
        """With no verdict: Postmark's are headers, which a sender could have written."""
        recipients = webhooks.recipients([event["OriginalRecipient"].text])
        raw = event["RawEmail"].utf8
        if not raw:
            raise webhooks.no_raw_mail('Switch on "Include raw email content in JSON payload".')
        # Postmark puts the envelope sender first. A Return-Path further down is the sender's own.
        first = next(iter(event["Headers"].items), Json())
        stated = first["Name"].text.lower() == "return-path"
        return_path = webhooks.bare(first["Value"].text) if stated else None
        return Delivery(self.name, raw, recipients, return_path, provider_id=event["MessageID"].text or None)
