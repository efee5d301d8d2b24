"""Loopback stand-ins for the providers' receiving sides. Each makes the requests that its provider would.

`mail` and `event` take `at` (when it is signed) and `forged` (signed with another secret).
"""

import asyncio
import hmac
import json
from base64 import b64encode
from datetime import UTC, datetime, timedelta
from functools import cache
from urllib.parse import urlencode
from uuid import uuid4

import standardwebhooks
from aiohttp import web
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, padding, rsa

from mailward.adapters.providers.testing import CUSTOMER, INBOX, RETURN_PATH
from mailward.domain.mail import Trouble
from mailward.ports.sources import WebhookRequest
from tests.support.servers.provider_apis import (
    AWS_KEY_ID,
    AWS_SECRET,
    REGION,
    Loopback,
    signed_as_botocore_would,
)

SENT_ID = "sent-1"
URLENCODED = "application/x-www-form-urlencoded"


def posted(body, content_type="application/json", **headers):
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    return WebhookRequest({"content-type": content_type, **named}, body, datetime.now(UTC))


def multipart(fields, boundary="xYzZY"):
    """The body and its content type."""
    parts = (
        f'--{boundary}\r\nContent-Disposition: form-data; name="{name}"\r\n\r\n'.encode()
        + (value if isinstance(value, bytes) else value.encode())
        + b"\r\n"
        for name, value in fields.items()
    )
    return b"".join(parts) + f"--{boundary}--\r\n".encode(), f"multipart/form-data; boundary={boundary}"


def _seconds(at):
    return str(int((at or datetime.now(UTC)).timestamp()))


class Hook(Loopback):
    sent_id = SENT_ID
    return_path = RETURN_PATH
    passes_bytes = True
    dated = True

    async def handle(self, request):
        raise web.HTTPNotFound


class ResendHook(Hook):
    secret = "whsec_" + b64encode(b"\xfb\xff\xfe" * 7 + b"x").decode()  # holds + / and =
    return_path = None

    def __init__(self):
        self.stored = {}
        self.details = {}
        self.status = 200

    @property
    def url(self):
        return f"resend://re_key?secret={self.secret}&api={self.base}"

    async def handle(self, request):
        folder, _, email_id = request.path.rpartition("/")
        login = request.headers.get("Authorization")
        if folder == "/emails/receiving" and login == "Bearer re_key":
            link = {"download_url": f"{self.base}/raw/{email_id}?Signature=a%2Fb~"}
            return web.json_response({"id": email_id, "raw": link, **self.details}, status=self.status)
        if folder == "/raw" and login is None and request.raw_path.endswith("?Signature=a%2Fb~"):
            return web.Response(body=self.stored[email_id])
        raise web.HTTPForbidden

    def signed(self, payload, at=None, forged=False):
        body, at = json.dumps(payload).encode(), at or datetime.now(UTC)
        signature = standardwebhooks.Webhook(b"other" if forged else self.secret).sign("msg_1", at, body)
        return posted(
            body, svix_id="msg_1", svix_timestamp=_seconds(at), svix_signature=f"v1,b2xk {signature}"
        )

    def mail(self, raw, **proof):
        email_id = str(uuid4())
        self.stored[email_id] = raw
        data = {
            "email_id": email_id,
            "from": CUSTOMER,
            "to": [INBOX],
            "cc": [],
            "bcc": [],
            "received_for": [],
        }
        return self.signed({"type": "email.received", "data": data}, **proof)

    def event(self, trouble, **proof):
        kind, more = {
            Trouble.HARD_BOUNCE: (
                "email.bounced",
                {"bounce": {"type": "Permanent", "message": "No such user"}},
            ),
            Trouble.SOFT_BOUNCE: ("email.bounced", {"bounce": {"type": "Transient", "message": "Full"}}),
            Trouble.UNDELIVERED: ("email.failed", {"failed": {"reason": "reached_daily_quota"}}),
            Trouble.COMPLAINT: ("email.complained", {}),
            None: ("email.delivered", {}),
        }[trouble]
        return self.signed({"type": kind, "data": {"email_id": SENT_ID, "to": [CUSTOMER], **more}}, **proof)


class PostmarkHook(Hook):
    url = "postmark://hook:long-pass+word"
    passes_bytes = False
    dated = False

    def signed(self, payload, at=None, forged=False):
        login = b64encode(b"hook:other" if forged else b"hook:long-pass+word").decode()
        return posted(payload, authorization=f"Basic {login}")

    def mail(self, raw, **proof):
        headers = [{"Name": "Return-Path", "Value": f"<{RETURN_PATH}>"}]
        payload = {"MessageID": str(uuid4()), "OriginalRecipient": INBOX, "Headers": headers}
        return self.signed(payload | {"RawEmail": raw.decode()}, **proof)

    def event(self, trouble, **proof):
        record, kind = {
            Trouble.HARD_BOUNCE: ("Bounce", "HardBounce"),
            Trouble.SOFT_BOUNCE: ("Bounce", "Transient"),
            Trouble.UNDELIVERED: ("Bounce", "SpamNotification"),
            Trouble.COMPLAINT: ("SpamComplaint", "SpamComplaint"),
            None: ("Delivery", None),
        }[trouble]
        payload = {"RecordType": record, "Type": kind, "MessageID": SENT_ID, "Email": CUSTOMER}
        return self.signed(payload, **proof)


class MailgunHook(Hook):
    key = "key-signing"
    url = f"mailgun://{key}"
    sent_id = "<mailward.reply@example.com>"

    def proof(self, at=None, forged=False):
        timestamp, token = _seconds(at), (uuid4().hex * 2)[:50]
        signature = hmac.digest(
            b"other" if forged else self.key.encode(), (timestamp + token).encode(), "sha256"
        )
        return {"timestamp": timestamp, "token": token, "signature": signature.hex()}

    def form(self, fields):
        return posted(*multipart(fields))

    def mail(self, raw, **proof):
        return self.form({"recipient": INBOX, "sender": RETURN_PATH, "body-mime": raw, **self.proof(**proof)})

    def event(self, trouble, **proof):
        if trouble is Trouble.SOFT_BOUNCE:
            return None
        event = {
            Trouble.HARD_BOUNCE: {"event": "failed", "severity": "permanent", "reason": "bounce"},
            Trouble.UNDELIVERED: {"event": "failed", "severity": "permanent", "reason": "old"},
            Trouble.COMPLAINT: {"event": "complained"},
            None: {"event": "failed", "severity": "temporary"},
        }[trouble]
        event |= {"recipient": CUSTOMER, "message": {"headers": {"message-id": self.sent_id.strip("<>")}}}
        return posted({"signature": self.proof(**proof), "event-data": event})


class MailgunUrlencodedHook(MailgunHook):
    def form(self, fields):
        return posted(urlencode(fields).encode(), URLENCODED)


class SendGridHook(Hook):
    def __init__(self):
        self.parse_key, self.event_key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
        self.fields = {}

    @staticmethod
    def public(key):
        form = (serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
        return b64encode(key.public_key().public_bytes(*form)).decode()

    @property
    def url(self):
        return f"sendgrid://{self.public(self.parse_key)}?events={self.public(self.event_key)}"

    def signed(self, key, body, content_type, at=None, forged=False):
        key, timestamp = ec.generate_private_key(ec.SECP256R1()) if forged else key, _seconds(at)
        signature = key.sign(timestamp.encode() + body, ec.ECDSA(hashes.SHA256()))
        return posted(
            body,
            content_type,
            x_twilio_email_event_webhook_signature=b64encode(signature).decode(),
            x_twilio_email_event_webhook_timestamp=timestamp,
        )

    def mail(self, raw, **proof):
        envelope = json.dumps({"to": [INBOX], "from": RETURN_PATH})
        fields = {"dkim": "none", "email": raw, "envelope": envelope, "SPF": "none", **self.fields}
        return self.signed(self.parse_key, *multipart(fields), **proof)

    def event(self, trouble, **proof):
        if trouble is Trouble.SOFT_BOUNCE:
            return None
        event = {
            Trouble.HARD_BOUNCE: {"event": "bounce", "type": "bounce"},
            Trouble.UNDELIVERED: {"event": "bounce", "type": "blocked"},
            Trouble.COMPLAINT: {"event": "spamreport"},
            None: {"event": "deferred"},
        }[trouble]
        events = [
            {"event": "processed"},
            event | {"email": CUSTOMER, "sg_message_id": f"{SENT_ID}.filter01.0"},
        ]
        return self.signed(self.event_key, json.dumps(events).encode(), "application/json", **proof)


@cache
def _sns_identity(name):
    key, now = rsa.generate_private_key(65537, 2048), datetime.now(UTC)
    subject = x509.Name.from_rfc4514_string(f"CN={name}")
    builder = x509.CertificateBuilder(subject, subject, key.public_key(), 1, now, now + timedelta(days=1))
    return key, builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


class SesHook(Hook):
    """SNS, S3 and SQS at one address."""

    topic = f"arn:aws:sns:{REGION}:123456789012:mail"

    def __init__(self):
        self.objects, self.queue, self.confirmed, self.paths = {}, {}, [], []
        self.receipt, self.envelope, self.object_headers = {}, {}, {}

    @property
    def url(self):
        return f"ses://{AWS_KEY_ID}:{AWS_SECRET}@{REGION}?topic={self.topic}&api={self.base}"

    async def handle(self, request):
        self.paths.append(request.path)
        if request.path.endswith(".pem"):
            return web.Response(body=_sns_identity("sns")[1])
        if request.query.get("Action") == "ConfirmSubscription":
            self.confirmed.append((request.query["TopicArn"], request.query["Token"]))
            return web.Response()
        if not await signed_as_botocore_would(request, "sqs" if request.method == "POST" else "s3"):
            raise web.HTTPForbidden
        if request.method == "GET":
            return web.Response(body=self.objects[request.path], headers=self.object_headers)
        if request.headers["X-Amz-Target"] == "AmazonSQS.DeleteMessage":
            del self.queue[json.loads(await request.read())["ReceiptHandle"]]
            return web.json_response({})
        await asyncio.sleep(0.02)
        waiting = [{"ReceiptHandle": handle, "Body": body} for handle, body in self.queue.items()]
        return web.json_response({"Messages": waiting})

    def signed(self, payload, at=None, forged=False):
        message = {
            "Type": "Notification",
            "MessageId": str(uuid4()),
            "TopicArn": self.topic,
            "Message": json.dumps(payload),
            "Timestamp": f"{at or datetime.now(UTC):%Y-%m-%dT%H:%M:%S}.000Z",
            "SignatureVersion": "2",
            "SigningCertURL": f"{self.base}/SimpleNotificationService-0a1b.pem",
        } | self.envelope
        text = "".join(
            f"{name}\n{message[name]}\n" for name in sorted(message) if not name.startswith("Sign")
        )
        algorithm = hashes.SHA1() if message["SignatureVersion"] == "1" else hashes.SHA256()
        signature = _sns_identity("other" if forged else "sns")[0].sign(
            text.encode(), padding.PKCS1v15(), algorithm
        )
        return posted(message | {"Signature": b64encode(signature).decode()}, "text/plain; charset=UTF-8")

    def mail(self, raw, **proof):
        mail_id = uuid4().hex
        if len(raw) > 150_000:
            self.objects[f"/mail/in box/{mail_id}+ü"] = raw
            action, more = {"type": "S3", "bucketName": "mail", "objectKey": f"in box/{mail_id}+ü"}, {}
        else:
            action, more = {"type": "SNS", "encoding": "BASE64"}, {"content": b64encode(raw).decode()}
        mail = {"messageId": mail_id, "source": RETURN_PATH, "destination": ["other@example.net"]}
        receipt = {"recipients": [INBOX], "action": action, **self.receipt}
        return self.signed(
            {"notificationType": "Received", "mail": mail, "receipt": receipt, **more}, **proof
        )

    def event(self, trouble, **proof):
        people = [{"emailAddress": CUSTOMER}]
        bounce = {"bounceType": "Permanent" if trouble is Trouble.HARD_BOUNCE else "Transient"}
        bounce["bounceSubType"] = "MailboxFull" if trouble is Trouble.UNDELIVERED else "General"
        event = {
            Trouble.COMPLAINT: {"eventType": "Complaint", "complaint": {"complainedRecipients": people}},
            None: {"notificationType": "Delivery"},
        }.get(trouble, {"notificationType": "Bounce", "bounce": bounce | {"bouncedRecipients": people}})
        return self.signed(event | {"mail": {"messageId": SENT_ID}}, **proof)


HOOKS = (ResendHook, PostmarkHook, MailgunHook, MailgunUrlencodedHook, SendGridHook, SesHook)
