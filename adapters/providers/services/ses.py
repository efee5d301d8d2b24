"""Amazon SES: raw MIME out; in, SNS messages that are posted to us or wait in an SQS queue."""

import asyncio
import logging
import re
from base64 import b64decode, b64encode
from datetime import datetime, timedelta
from time import monotonic
from urllib.parse import quote

import orjson

from mailward.adapters.mail.compose import compose
from mailward.adapters.providers import webhooks
from mailward.adapters.providers.api_transport import ApiTransport, post_json, sole_recipient
from mailward.adapters.providers.payloads import Json
from mailward.adapters.providers.polling import cause, keep_running
from mailward.adapters.providers.registry import Origin
from mailward.adapters.providers.services.aws import Aws
from mailward.adapters.providers.services.sns import Topics
from mailward.adapters.providers.urls import ProviderUrl
from mailward.adapters.providers.web import Answer, Call, exchange, fetch
from mailward.domain.errors import TryLater, invalid
from mailward.domain.mail import Delivery, DeliveryReport, SourceVerdict, Trouble
from mailward.domain.mail.automatic import feedback_trouble
from mailward.domain.outgoing import Outcome, OutgoingMail
from mailward.ports.sources import Sink, WebhookRequest

log = logging.getLogger(__name__)

_OPTIONS = ("topic", "events", "queue", "api")
# SNS signs once, and retries for an hour at most.
_WINDOW = timedelta(hours=2)
_VAGUE_SUBTYPES = ("", "General", "Undetermined")
_QUEUE_SECONDS = 60.0
# How long a message that we could not take stays out of sight.
_HIDDEN_SECONDS = 120


def _error_type(answer: Answer) -> str:
    named = answer.headers.get("x-amzn-ErrorType") or answer.json["__type"].text
    return named.partition(":")[0].rpartition("#")[2]


class SesTransport(ApiTransport):
    name = "ses"

    def __init__(self, url: ProviderUrl, origin: Origin) -> None:
        self._aws = aws = Aws(url, always_signs=True)
        super().__init__(url, api=aws.endpoint("email"), secret="", options=("configuration_set",))
        chosen = url.options.get("configuration_set")
        self._settings = {"ConfigurationSetName": chosen} if chosen else {}

    def request(self, mail: OutgoingMail) -> Call:
        payload = {
            "Destination": {"ToAddresses": [sole_recipient(mail)]},
            "Content": {"Raw": {"Data": b64encode(compose(mail)).decode()}},
            **self._settings,
        }
        return post_json(f"{self.api}/v2/email/outbound-emails", {}, payload)

    async def with_credentials(self, call: Call) -> Call:
        signed = await self._aws.sign(call, "ses")
        # The key itself never leaves, but AWS quotes a session's token when it refuses a signature.
        self.secret = signed.headers.get("X-Amz-Security-Token", "")
        return signed

    def provider_id(self, answer: Answer) -> str:
        return answer.json["MessageId"].text

    def delivered_ids(self, provider_id: str) -> tuple[str, ...]:
        return tuple(f"<{provider_id}@{host}.amazonses.com>" for host in ("email", self._aws.region))

    def refusal(self, answer: Answer) -> Outcome:
        about_mail = answer.status == 413 or _error_type(answer) in ("MessageRejected", "BadRequestException")
        unverified = b"not verified" in answer.body
        return Outcome.PERMANENT if about_mail and not unverified else Outcome.TRANSIENT

    def probe(self) -> Call:
        return Call("GET", f"{self.api}/v2/email/account")

    def finding(self, answer: Answer) -> str | None:
        if _error_type(answer) == "AccessDeniedException":
            return "knows the key. Allow it ses:GetAccount to have the account checked too."
        if not answer.ok or answer.json["SendingEnabled"].value is False:
            return None
        if answer.json["ProductionAccessEnabled"].value is False:
            return "takes the key. The account is in the sandbox, so it reaches only verified addresses."
        return super().finding(answer)


class _Notifications:
    """Turns proved SNS messages into mail and reports."""

    def __init__(self, url: ProviderUrl, name: str, aws: Aws) -> None:
        self._name, self._aws = name, aws
        arns = [url.required("topic", "the ARN of the SNS topic")]
        arns += filter(None, [url.options.get("events")])
        if not all(re.fullmatch(rf"arn:[a-z-]+:sns:{aws.region}:[0-9]{{12}}:[\w-]+", arn) for arn in arns):
            raise url.error("takes the ARN of an SNS topic in the same region for topic= and events=.")
        self.topics = Topics(aws.endpoint("sns"), arns)

    async def handle(self, message: Json, sink: Sink) -> None:
        if message["Type"].text == "SubscriptionConfirmation":
            await self.topics.confirm(message)
        if message["Type"].text != "Notification":
            return
        event = Json.parse(message["Message"].utf8)
        kind = event["notificationType"].text or event["eventType"].text
        if kind == "Received" and event["receipt"]["action"]["type"].text in ("S3", "SNS"):
            await sink.deliver(await self._delivery(event))
        elif report := _report(kind, event):
            await sink.report(report)

    async def _delivery(self, event: Json) -> Delivery:
        mail, receipt = event["mail"], event["receipt"]
        recipients = webhooks.recipients(receipt["recipients"].texts)
        return_path = None if mail["source"].value is None else webhooks.bare(mail["source"].text)
        # The DKIM verdict names no domain, so it is of no use.
        verdict = SourceVerdict(
            webhooks.spf_domain(return_path, passed=receipt["spfVerdict"]["status"].text == "PASS"),
            dmarc_pass=receipt["dmarcVerdict"]["status"].text == "PASS",
        )
        action = receipt["action"]
        raw = await self._stored(action) if action["type"].text == "S3" else _inline(event)
        sent_as = mail["messageId"].text or None
        return Delivery(self._name, raw, recipients, return_path, provider_id=sent_as, verdict=verdict)

    async def _stored(self, action: Json) -> bytes:
        path = quote(f"{action['bucketName'].text}/{action['objectKey'].text}")
        call = await self._aws.sign(Call("GET", f"{self._aws.endpoint('s3')}/{path}"), "s3")
        answer = await fetch(call, "the mail in S3")
        if "x-amz-meta-x-amz-key-v2" in answer.headers:
            raise webhooks.no_raw_mail("Switch off message encryption in the receipt rule.")
        return answer.body


def _inline(event: Json) -> bytes:
    content = event["content"].utf8
    if not content:
        raise webhooks.no_raw_mail("Give the receipt rule an S3 action.")
    if event["receipt"]["action"]["encoding"].text.upper() != "BASE64":
        return content
    try:
        return b64decode(content)
    except ValueError:
        raise invalid("content", "is not Base64.") from None


def _report(kind: str, event: Json) -> DeliveryReport | None:
    sent_as = [event["mail"]["messageId"].text]
    if kind == "Reject":  # SES took the mail, and then found a virus in it.
        return webhooks.report(Trouble.UNDELIVERED, sent_as, event["reject"]["reason"].text, ())
    if kind == "Bounce":
        trouble, people = _bounce_trouble(event["bounce"]), event["bounce"]["bouncedRecipients"].items
    elif kind == "Complaint" and feedback_trouble(event["complaint"]["complaintFeedbackType"].text):
        trouble, people = Trouble.COMPLAINT, event["complaint"]["complainedRecipients"].items
    else:
        return None
    detail = " ".join(f"{person['status'].text} {person['diagnosticCode'].text}" for person in people)
    return webhooks.report(trouble, sent_as, detail, (person["emailAddress"].text for person in people))


def _bounce_trouble(bounce: Json) -> Trouble:
    subtype = bounce["bounceSubType"].text
    if bounce["bounceType"].text == "Permanent":
        return Trouble.UNDELIVERED if subtype == "UnsubscribedRecipient" else Trouble.HARD_BOUNCE
    # SES tries no more after a transient bounce either. But it also reports an absence notice as one.
    failed = any(person["action"].text == "failed" for person in bounce["bouncedRecipients"].items)
    return Trouble.UNDELIVERED if failed or subtype not in _VAGUE_SUBTYPES else Trouble.SOFT_BOUNCE


class SesWebhook(webhooks.Webhook):
    def __init__(self, url: ProviderUrl) -> None:
        super().__init__(url, *_OPTIONS)
        self._notifications = _Notifications(url, self.name, Aws(url, always_signs=False))

    async def receive(self, request: WebhookRequest, sink: Sink) -> None:
        message = webhooks.notice(request)
        try:
            signed_at = datetime.fromisoformat(message["Timestamp"].text).timestamp()
        except (ValueError, OverflowError):
            raise webhooks.unproved() from None
        webhooks.check_age(request, signed_at, _WINDOW)
        await self._notifications.topics.prove(message)
        await self._notifications.handle(message, sink)


class SesQueue:
    """A message leaves the queue only once it is stored, so downtime loses nothing."""

    def __init__(self, url: ProviderUrl) -> None:
        url.allow(*_OPTIONS, "name")
        self.name = url.name(url.scheme)
        self._aws = Aws(url, always_signs=True)
        self._queue = url.endpoint("queue", "")
        self._stuck_until = 0.0
        self._notifications = _Notifications(url, self.name, self._aws)

    async def run(self, sink: Sink) -> None:
        await keep_running(self.name, sink, lambda: self._drain(sink))

    async def check(self, sink: Sink | None) -> str:
        """A message that this sees stays visible to the server."""
        await self._ask("ReceiveMessage", MaxNumberOfMessages=1, WaitTimeSeconds=1, VisibilityTimeout=0)
        return "SQS takes the key for this queue."

    async def _ask(self, action: str, **arguments: object) -> Json:
        headers = {"Content-Type": "application/x-amz-json-1.0", "X-Amz-Target": f"AmazonSQS.{action}"}
        body = orjson.dumps({"QueueUrl": self._queue, **arguments})
        call = await self._aws.sign(Call("POST", f"{self._aws.endpoint('sqs')}/", headers, body), "sqs")
        answer = await exchange(call, _QUEUE_SECONDS)
        if not answer.ok:
            raise TryLater(f"SQS answered {action} with HTTP {answer.status} {_error_type(answer)[:100]}.")
        return answer.json

    async def _drain(self, sink: Sink) -> None:
        while True:
            batch = await self._ask(
                "ReceiveMessage",
                MaxNumberOfMessages=10,
                WaitTimeSeconds=20,
                VisibilityTimeout=_HIDDEN_SECONDS,
            )
            for item in batch["Messages"].items:
                await self._take(item, sink)
            # An empty queue is no recovery while a message that failed is only hidden.
            if monotonic() > self._stuck_until:
                await sink.note(self.name)
            if not batch["Messages"].items:
                await asyncio.sleep(0.1)

    async def _take(self, item: Json, sink: Sink) -> None:
        message = Json.parse(item["Body"].utf8)
        try:
            if message["TopicArn"].value is None:
                raise TryLater(
                    "It has no SNS envelope. Switch off raw message delivery for the subscription."
                )
            await self._notifications.topics.prove(message)
            await self._notifications.handle(message, sink)
        except Exception as error:
            log.warning("Source %s left a message in its queue: %s", self.name, cause(error))
            self._stuck_until = monotonic() + _HIDDEN_SECONDS + _QUEUE_SECONDS
            await sink.note(self.name, f"A message stays in the queue. {cause(error)}")
        else:
            await self._ask("DeleteMessage", ReceiptHandle=item["ReceiptHandle"].text)


def ses_source(url: ProviderUrl) -> SesWebhook | SesQueue:
    return SesQueue(url) if "queue" in url.options else SesWebhook(url)
