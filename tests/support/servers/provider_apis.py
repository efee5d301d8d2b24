"""Loopback stand-ins for the providers' sending APIs, after their documented wire formats."""

import asyncio
import email
import email.policy
import json
from base64 import b64decode, b64encode
from email.headerregistry import Address
from email.message import EmailMessage
from uuid import uuid4

from aiohttp import web
from botocore.auth import S3SigV4Auth, SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from mailward.adapters.providers.testing import Fault, Sent

AWS_KEY_ID = "AKIAEXAMPLE"
AWS_SECRET = "example/secret+key/with+signs"
REGION = "eu-west-1"


class Loopback:
    """An HTTP server that gives every request to `handle`."""

    async def __aenter__(self):
        app = web.Application(client_max_size=2**27)
        app.router.add_route("*", "/{path:.*}", self.handle)
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
        await self._runner.setup()
        self._site = web.TCPSite(self._runner, "127.0.0.1", 0)
        await self._site.start()
        self.base = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()


def read_mime(raw):
    return email.message_from_string(raw.decode(), policy=email.policy.default)


async def signed_as_botocore_would(request, service):
    given = request.headers.get("Authorization", "")
    names = given.partition("SignedHeaders=")[2].partition(",")[0].split(";")
    if not {"host", "x-amz-date"} <= set(names):
        return False
    headers = {name: request.headers[name] for name in names}
    copy = AWSRequest(
        request.method, f"http://{request.host}{request.raw_path}", headers, await request.read()
    )
    copy.context["timestamp"] = headers["x-amz-date"]
    signer = (S3SigV4Auth if service == "s3" else SigV4Auth)(
        Credentials(AWS_KEY_ID, AWS_SECRET), service, REGION
    )
    signature = signer.signature(signer.string_to_sign(copy, signer.canonical_request(copy)), copy)
    proof = f"Credential={signer.scope(copy)}, SignedHeaders={';'.join(names)}, Signature={signature}"
    hashed = service != "s3" or headers["x-amz-content-sha256"] == signer.payload(copy)
    return given == f"AWS4-HMAC-SHA256 {proof}" and hashed


def _built(sender, to, subject, text, html, headers):
    message = EmailMessage()
    for name, value in {"From": sender, "To": ", ".join(to), "Subject": subject, **headers}.items():
        message[name] = value
    message.set_content(text)
    if html:
        message.add_alternative(html, subtype="html")
    return Sent(tuple(to), message)


class SendingApi(Loopback):
    secret = quoted = "example-key_1.2"
    probe = None

    def __init__(self):
        self.sent, self.attempts, self.paths = [], 0, []
        self.answers = []  # given in place of the next ones
        self._fault = None

    @property
    def url(self):
        return f"{self.scheme}://{self.secret}?api={self.base}&timeout=2"

    async def spoil(self, fault):
        self._fault = fault
        if fault is Fault.UNREACHABLE:
            await self._site.stop()

    async def handle(self, request):
        self.paths.append(request.path)
        fault, self._fault = self._fault, None
        if self.answers:
            return self.answers.pop(0)
        if fault is Fault.REJECTS_LOGIN or not await self.authorized(request):
            return web.json_response({"message": f"Bad key {self.quoted}"}, status=401)
        if self.probe and (request.method, request.path) == ("GET", self.probe[0]):
            return web.json_response(self.probe[1])
        if (request.method, request.path) != ("POST", self.path):
            raise web.HTTPNotFound
        self.attempts += 1
        if fault is Fault.BUSY:
            return web.json_response({"message": "Slow down"}, status=429, headers={"Retry-After": "7"})
        if fault is Fault.REJECTS_MAIL:
            return self.rejection()
        response = await self.take(request)
        if fault is Fault.HANGS_UP:
            request.transport.abort()
        if fault:
            await asyncio.Future()
        return response

    async def authorized(self, request):
        return request.headers.get("Authorization") == f"Bearer {self.secret}"


class ResendApi(SendingApi):
    scheme, path, probe = "resend", "/emails", ("/domains", {"data": []})

    def __init__(self):
        super().__init__()
        self._seen = {}

    def rejection(self):
        return web.json_response({"name": "validation_error", "message": "Invalid `to` field."}, status=422)

    async def take(self, request):
        body, key = await request.json(), request.headers.get("Idempotency-Key") or uuid4()
        if key not in self._seen:
            self._seen[key] = (body, str(uuid4()))
            self.sent.append(
                _built(
                    body["from"], body["to"], body["subject"], body["text"], body.get("html"), body["headers"]
                )
            )
        if self._seen[key][0] != body:
            return web.json_response({"name": "invalid_idempotent_request"}, status=409)
        return web.json_response({"id": self._seen[key][1]})


class PostmarkApi(SendingApi):
    scheme, path, probe = "postmark", "/email", ("/server", {"ID": 1})

    async def authorized(self, request):
        return request.headers.get("X-Postmark-Server-Token") == self.secret

    def rejection(self):
        return web.json_response({"ErrorCode": 406, "Message": "Inactive recipient"}, status=422)

    async def take(self, request):
        body = await request.json()
        headers = {header["Name"]: header["Value"] for header in body["Headers"]}
        self.sent.append(
            _built(
                body["From"],
                body["To"].split(","),
                body["Subject"],
                body["TextBody"],
                body.get("HtmlBody"),
                headers,
            )
        )
        return web.json_response({"ErrorCode": 0, "Message": "OK", "MessageID": str(uuid4())})


class MailgunApi(SendingApi):
    scheme, path = "mailgun", "/v3/example.com/messages.mime"

    async def authorized(self, request):
        return (
            request.headers.get("Authorization")
            == f"Basic {b64encode(f'api:{self.secret}'.encode()).decode()}"
        )

    def rejection(self):
        return web.json_response({"message": "to parameter is not a valid address"}, status=400)

    async def take(self, request):
        form = await request.post()
        if not isinstance(form.get("message"), web.FileField):
            return web.json_response({"message": "'message' parameter is not a file"}, status=400)
        message = read_mime(form["message"].file.read())
        self.sent.append(Sent(tuple(form["to"].split(",")), message))
        return web.json_response({"id": message["Message-ID"], "message": "Queued. Thank you."})


class SendGridApi(SendingApi):
    scheme, path, probe = "sendgrid", "/v3/mail/send", ("/v3/scopes", {"scopes": ["mail.send"]})

    def rejection(self):
        return web.json_response({"errors": [{"message": "Does not contain a valid address."}]}, status=400)

    async def take(self, request):
        body = await request.json()
        to = [person["email"] for group in body["personalizations"] for person in group["to"]]
        sender = Address(body["from"].get("name", ""), addr_spec=body["from"]["email"])
        parts = {part["type"]: part["value"] for part in body["content"]}
        self.sent.append(
            _built(sender, to, body["subject"], parts["text/plain"], parts.get("text/html"), body["headers"])
        )
        return web.Response(status=202, headers={"X-Message-Id": uuid4().hex})


def ses_error(kind, message, status=400):
    return web.json_response({"message": message}, status=status, headers={"x-amzn-ErrorType": f"{kind}:"})


class SesApi(SendingApi):
    secret = AWS_SECRET
    # AWS never sees the key, and can quote only a session's token.
    quoted = ""
    path = "/v2/email/outbound-emails"
    probe = ("/v2/email/account", {"SendingEnabled": True, "ProductionAccessEnabled": True})

    @property
    def url(self):
        return f"ses://{AWS_KEY_ID}:{AWS_SECRET}@{REGION}?api={self.base}&timeout=2"

    async def authorized(self, request):
        self.quoted = request.headers.get("X-Amz-Security-Token", "")
        return await signed_as_botocore_would(request, "ses")

    def rejection(self):
        return ses_error("MessageRejected", "Message contains a virus.")

    async def take(self, request):
        body, sent_as = json.loads(await request.read()), uuid4().hex
        message = read_mime(b64decode(body["Content"]["Raw"]["Data"]))
        message.replace_header("Message-ID", f"<{sent_as}@{REGION}.amazonses.com>")
        self.sent.append(Sent(tuple(body["Destination"]["ToAddresses"]), message))
        return web.json_response({"MessageId": sent_as})


SENDING_APIS = (ResendApi, PostmarkApi, MailgunApi, SendGridApi, SesApi)
