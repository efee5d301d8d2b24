"""What is particular to one provider. The contract suites have the rest."""

import json

import pytest
import resend
from aiohttp import web
from attrs import evolve
from mailgun.security import SecurityGuard
from sendgrid.helpers.eventwebhook import EventWebhook

from mailward.adapters.memory.sink import MemorySink
from mailward.adapters.providers.registry import make_sources, make_transport
from mailward.adapters.providers.testing import SAMPLE, Fault
from mailward.domain.errors import Code, Refusal, TryLater
from mailward.domain.mail import SourceVerdict, Trouble
from mailward.domain.outgoing import Outcome
from tests.support.polling import running, until
from tests.support.servers.provider_apis import (
    SENDING_APIS,
    MailgunApi,
    PostmarkApi,
    ResendApi,
    SesApi,
    ses_error,
)
from tests.support.servers.provider_hooks import (
    INBOX,
    MailgunHook,
    PostmarkHook,
    ResendHook,
    SendGridHook,
    SesHook,
    multipart,
)

MAIL = b"From: customer@example.org\r\n\r\nHello\r\n"


def transport(api):
    return make_transport(api.url, maildir=None, domain="example.com", signer=None)


async def received(hook, request):
    sink = MemorySink()
    await make_sources([hook.url])[0].receive(request, sink)
    return sink.deliveries


async def refusal(hook, request):
    with pytest.raises(Refusal) as refused:
        await received(hook, request)
    return refused.value


async def test_the_providers_own_libraries_accept_the_signatures_that_we_test_with():
    request = ResendHook().event(Trouble.COMPLAINT)
    headers = {name: request.headers[f"svix-{name}"] for name in ("id", "timestamp", "signature")}
    options = {"payload": request.body.decode(), "headers": headers, "webhook_secret": ResendHook.secret}
    assert resend.Webhooks.verify(options)["type"] == "email.complained"

    assert SecurityGuard.verify_webhook(MailgunHook.key, **MailgunHook().proof())

    hook = SendGridHook()
    request = hook.event(Trouble.COMPLAINT)
    proof = (request.headers[f"x-twilio-email-event-webhook-{name}"] for name in ("signature", "timestamp"))
    assert EventWebhook(hook.public(hook.event_key)).verify_signature(request.body.decode(), *proof)


@pytest.mark.parametrize("kind", SENDING_APIS)
@pytest.mark.parametrize(
    ("status", "outcome"),
    [(200, Outcome.UNKNOWN), (307, Outcome.TRANSIENT), (404, Outcome.TRANSIENT), (500, Outcome.UNKNOWN)],
)
async def test_an_odd_answer_is_neither_followed_nor_retried(kind, status, outcome):
    async with kind() as api:
        api.answers.append(web.Response(status=status, text="<html>", headers={"Location": api.path}))
        assert (await transport(api).send(SAMPLE)).outcome is outcome
        assert api.paths == [api.path]


@pytest.mark.parametrize(
    ("kind", "status", "body", "outcome"),
    [
        (ResendApi, 400, {"name": "validation_error", "message": "API key is invalid"}, Outcome.TRANSIENT),
        (ResendApi, 409, {"name": "concurrent_idempotent_requests"}, Outcome.UNKNOWN),
        (PostmarkApi, 422, {"ErrorCode": 405}, Outcome.TRANSIENT),
        (PostmarkApi, 422, {"ErrorCode": 300}, Outcome.PERMANENT),
        (MailgunApi, 400, {"message": "Sandbox subdomains are for test purposes only."}, Outcome.TRANSIENT),
        (SesApi, 400, {"__type": "SendingPausedException"}, Outcome.TRANSIENT),
        (
            SesApi,
            400,
            {"__type": "MessageRejected", "message": "Email address is not verified."},
            Outcome.TRANSIENT,
        ),
    ],
)
async def test_what_the_operator_can_put_right_loses_no_reply(kind, status, body, outcome):
    async with kind() as api:
        api.answers.append(web.json_response(body, status=status))
        assert (await transport(api).send(SAMPLE)).outcome is outcome


async def test_the_wait_that_a_provider_asks_for_is_passed_on():
    async with ResendApi() as api:
        await api.spoil(Fault.BUSY)
        assert (await transport(api).send(SAMPLE)).retry_after_seconds == 7


async def test_an_address_that_an_api_might_split_is_not_sent():
    async with PostmarkApi() as api:
        result = await transport(api).send(evolve(SAMPLE, recipient='"other@example.net,x"@example.org'))
        assert (result.outcome, api.paths) == (Outcome.PERMANENT, [])


async def test_ses_names_the_message_id_that_replaces_ours():
    async with SesApi() as api:
        result = await transport(api).send(SAMPLE)
        assert api.sent[0].message["Message-ID"] in result.delivered_ids


async def test_the_check_of_ses_tells_the_sandbox_from_a_narrow_key():
    async with SesApi() as api:
        api.answers += [
            web.json_response({"ProductionAccessEnabled": False}),
            ses_error("AccessDeniedException", "", 403),
        ]
        assert "sandbox" in await transport(api).check()
        assert "ses:GetAccount" in await transport(api).check()


async def test_resend_vouches_only_through_its_own_field():
    async with ResendHook() as hook:
        for result, verdict in (("pass", SourceVerdict(dmarc_pass=True)), ("fail", None)):
            hook.details = {"authentication": {"spf": "pass", "dkim": "pass", "dmarc": result}}
            assert (await received(hook, hook.mail(MAIL)))[0].verdict == verdict


@pytest.mark.parametrize(("status", "details"), [(401, {}), (429, {}), (200, {"raw": None})])
async def test_resend_is_asked_to_retry_when_the_mail_cannot_be_fetched(status, details):
    async with ResendHook() as hook:
        hook.status, hook.details = status, details
        assert isinstance(await refusal(hook, hook.mail(MAIL)), TryLater)


async def test_a_webhook_without_raw_mail_is_retried_and_names_the_setting():
    for hook, remedy in (
        (PostmarkHook(), "raw email"),
        (MailgunHook(), "/mime"),
        (SendGridHook(), "raw, full"),
    ):
        error = await refusal(hook, hook.mail(b""))
        assert isinstance(error, TryLater)
        assert remedy in error.message


async def test_postmark_takes_the_return_path_from_the_first_header_only():
    hook = PostmarkHook()
    headers = [{"Name": "Received", "Value": "x"}, {"Name": "Return-Path", "Value": "<a@example.org>"}]
    payload = {"OriginalRecipient": INBOX, "Headers": headers, "RawEmail": "Subject: \ud800\r\n\r\n"}
    assert (await received(hook, hook.signed(payload)))[0].return_path is None


async def test_mailgun_keeps_the_null_sender_and_every_recipient():
    hook = MailgunHook()
    fields = {"recipient": "a@example.com, b@example.com", "sender": "", "body-mime": MAIL, **hook.proof()}
    [delivery] = await received(hook, hook.form(fields))
    assert (delivery.return_path, delivery.recipients) == ("", ("a@example.com", "b@example.com"))


@pytest.mark.parametrize(
    ("fields", "verdict"),
    [
        ({"SPF": "pass"}, SourceVerdict(spf_domain="mail.example.org")),
        ({"SPF": "softfail", "dkim": "{@example.org : fail}"}, SourceVerdict()),
        ({"dkim": "{@Example.org : pass}"}, SourceVerdict(dkim_domains=("example.org",))),
        ({"dkim": "{@example.org : pass, @example.net : fail}"}, SourceVerdict()),
    ],
)
async def test_sendgrid_vouches_only_for_what_is_unambiguous(fields, verdict):
    hook = SendGridHook()
    hook.fields = fields
    assert (await received(hook, hook.mail(MAIL)))[0].verdict == verdict


async def test_a_form_inside_a_mail_never_passes_for_that_of_sendgrid():
    hook = SendGridHook()
    envelope = json.dumps({"to": [INBOX], "from": "a@example.net"})
    inner, content_type = multipart({"envelope": envelope, "SPF": "pass", "email": MAIL}, "inner")
    request = hook.mail(MAIL + inner)
    [delivery] = await received(
        hook, evolve(request, headers=request.headers | {"content-type": content_type})
    )
    assert (delivery.raw, delivery.verdict) == (MAIL + inner, SourceVerdict())


@pytest.mark.parametrize("ending", [b"--xYzZY--\r\n", b""])
async def test_a_mail_that_holds_sendgrids_own_boundary_gets_no_verdict(ending):
    hook = SendGridHook()
    envelope = json.dumps({"to": [INBOX], "from": "a@example.net"})
    inner = multipart({"envelope": envelope, "SPF": "pass"})[0].removesuffix(b"--xYzZY--\r\n")
    assert (await received(hook, hook.mail(MAIL + b"\r\n" + inner + ending)))[0].verdict == SourceVerdict()


async def test_sendgrids_dkim_result_does_not_count_for_an_identity_outside_the_signers_domain():
    hook = SendGridHook()
    hook.fields = {"dkim": "{@example.org : pass}"}
    signature = b"DKIM-Signature: v=1; d=x.example; i=@example.org; s=s; b=AA==\r\n"
    assert (await received(hook, hook.mail(signature + MAIL)))[0].verdict == SourceVerdict()


@pytest.fixture
async def ses():
    async with SesHook() as hook:
        yield hook


@pytest.mark.parametrize(
    ("name", "status", "verdict"),
    [
        ("spfVerdict", "PASS", SourceVerdict(spf_domain="mail.example.org")),
        ("dmarcVerdict", "PASS", SourceVerdict(dmarc_pass=True)),
        ("dmarcVerdict", "GRAY", SourceVerdict()),
        ("dkimVerdict", "PASS", SourceVerdict()),
    ],
)
async def test_ses_vouches_only_for_a_pass_that_names_a_domain(ses, name, status, verdict):
    ses.receipt = {name: {"status": status}}
    ses.envelope = {"SignatureVersion": "1", "Subject": "Amazon SES Email Receipt Notification"}
    assert (await received(ses, ses.mail(MAIL)))[0].verdict == verdict


async def test_another_topic_or_certificate_host_is_refused_before_any_request(ses):
    async with SesHook() as other:
        for envelope in (
            {"TopicArn": ses.topic.replace("123", "999")},
            {"SigningCertURL": f"{other.base}/SimpleNotificationService-0a1b.pem"},
            {"SigningCertURL": f"{ses.base}/uploads/SimpleNotificationService-0a1b.pem"},
        ):
            ses.envelope = envelope
            assert (await refusal(ses, ses.mail(MAIL))).code is Code.UNAUTHORIZED
        assert ses.paths + other.paths == []


async def test_a_subscription_is_confirmed_at_the_regions_own_address(ses):
    ses.envelope = {"Type": "SubscriptionConfirmation", "Token": "a+b", "SubscribeURL": f"{ses.base}/other"}
    assert await received(ses, ses.signed({})) == []
    assert ses.confirmed == [(ses.topic, "a+b")]
    assert "/other" not in ses.paths


async def test_an_encrypted_object_is_not_taken_for_a_mail(ses):
    ses.object_headers = {"x-amz-meta-x-amz-key-v2": "key"}
    assert "encryption" in (await refusal(ses, ses.mail(MAIL * 5000))).message


async def test_a_message_that_cannot_be_proved_stays_in_the_queue_and_holds_up_no_other(ses):
    ses.queue = {"bad": ses.mail(MAIL, forged=True).body.decode(), "good": ses.mail(MAIL).body.decode()}
    sink = MemorySink()
    async with running(f"{ses.url}&queue={ses.base}/123456789012/mail", sink):
        await until(lambda: "good" not in ses.queue)
    assert (list(ses.queue), len(sink.deliveries)) == (["bad"], 1)
