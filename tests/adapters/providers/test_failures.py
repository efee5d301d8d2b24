"""Bounces and refusals in each provider's own shape: who is suppressed, and which reply is kept."""

import json

import botocore.session
import pytest
from aiohttp import web
from botocore.validate import validate_parameters

from mailward.adapters.memory.sink import MemorySink
from mailward.adapters.providers.registry import make_sources, make_transport
from mailward.adapters.providers.testing import SAMPLE
from mailward.domain.errors import TryLater
from mailward.domain.mail import Trouble
from mailward.domain.outgoing import Outcome
from tests.support.polling import running, until
from tests.support.servers.provider_apis import MailgunApi, PostmarkApi, ResendApi, SendGridApi, SesApi
from tests.support.servers.provider_hooks import CUSTOMER, MailgunHook, SendGridHook, SesHook, posted

DEAD, UNDELIVERED = Trouble.HARD_BOUNCE, Trouble.UNDELIVERED
GONE = "550 5.1.1 The email account that you tried to reach does not exist."
POLICY = "550 5.7.26 This mail has been blocked because the sender is unauthenticated."
FULL = "452 4.2.2 The recipient's inbox is out of storage space."


async def reports(hook, request):
    sink = MemorySink()
    await make_sources([hook.url])[0].receive(request, sink)
    return sink.reports


@pytest.mark.parametrize(
    ("reason", "status", "trouble"),
    [
        ("bounce", {"code": 550, "message": GONE, "enhanced-code": "5.1.1", "bounce-type": "hard"}, DEAD),
        (
            "suppress-bounce",
            {"code": 605, "description": "Not delivering to previously bounced address"},
            DEAD,
        ),
        ("generic", {"code": 452, "message": "Try again later", "attempt-no": 8}, UNDELIVERED),
        ("generic", {"code": 550, "message": "Refused", "bounce-type": "soft"}, UNDELIVERED),
        ("bounce", {"code": 550, "message": POLICY}, UNDELIVERED),
        ("bounce", {"code": 552, "message": "No room", "enhanced-code": "5.2.2"}, UNDELIVERED),
    ],
)
async def test_mailguns_permanent_failure_is_judged_by_its_code(reason, status, trouble):
    hook = MailgunHook()
    event = {"event": "failed", "severity": "permanent", "reason": reason, "delivery-status": status}
    [report] = await reports(hook, posted({"signature": hook.proof(), "event-data": event}))
    assert report.trouble is trouble


@pytest.mark.parametrize(
    ("event", "trouble"),
    [
        (
            {"type": "bounce", "status": "5.1.1", "reason": GONE, "bounce_classification": "Invalid Address"},
            DEAD,
        ),
        ({"type": "bounce", "status": "5.7.26", "reason": POLICY}, UNDELIVERED),
        (
            {"type": "bounce", "status": "5.0.0", "reason": "No", "bounce_classification": "Content"},
            UNDELIVERED,
        ),
        ({"type": "blocked", "status": "4.2.2", "reason": FULL}, UNDELIVERED),
        ({"event": "dropped", "status": "5.0.0", "reason": "Bounced Address"}, DEAD),
        ({"event": "dropped", "reason": "Unsubscribed Address"}, UNDELIVERED),
    ],
)
async def test_sendgrids_bounce_is_judged_by_its_status_and_found_by_its_smtp_id(event, trouble):
    hook = SendGridHook()
    body = json.dumps([{"event": "bounce", "email": CUSTOMER, "smtp-id": SAMPLE.header_id, **event}])
    [report] = await reports(hook, hook.signed(hook.event_key, f"{body}\r\n".encode(), "application/json"))
    assert (report.trouble, report.quoted_ids) == (trouble, (SAMPLE.header_id,))


def ses_bounce(kind, subtype, diagnosis=None):
    person = {"emailAddress": CUSTOMER}
    if diagnosis:
        person |= {"action": "failed", "status": diagnosis.split()[1], "diagnosticCode": f"smtp; {diagnosis}"}
    bounce = {"bounceType": kind, "bounceSubType": subtype, "bouncedRecipients": [person]}
    return {"notificationType": "Bounce", "bounce": bounce}


@pytest.mark.parametrize(
    ("event", "troubles"),
    [
        (ses_bounce("Permanent", "General", GONE), [DEAD]),
        (ses_bounce("Permanent", "General", POLICY), [UNDELIVERED]),
        (ses_bounce("Transient", "General", FULL), [UNDELIVERED]),
        (ses_bounce("Transient", "General"), [Trouble.SOFT_BOUNCE]),
        ({"eventType": "Reject", "reject": {"reason": "Bad content"}}, [UNDELIVERED]),
        ({"notificationType": "Complaint", "complaint": {"complaintFeedbackType": "auth-failure"}}, []),
    ],
)
async def test_the_events_of_ses_suppress_only_a_dead_address(event, troubles):
    async with SesHook() as hook:
        found = await reports(hook, hook.signed(event | {"mail": {"messageId": "0102-abc"}}))
    assert [report.trouble for report in found] == troubles


@pytest.mark.parametrize(
    ("kind", "status", "body"),
    [
        (
            PostmarkApi,
            422,
            {"ErrorCode": 300, "Message": "Invalid 'From' address: 'a@example.com' is not verified."},
        ),
        (ResendApi, 403, {"name": "validation_error", "message": "The example.com domain is not verified."}),
        (ResendApi, 422, {"name": "invalid_from_address", "message": "Invalid `from` field."}),
        (MailgunApi, 400, {"message": "from parameter is not a valid address. please check documentation"}),
        (SendGridApi, 403, {"errors": [{"field": "from", "message": "No verified Sender Identity."}]}),
        (SendGridApi, 400, {"errors": [{"field": "from.email", "message": "Not a valid address."}]}),
        (SesApi, 400, {"__type": "MailFromDomainNotVerifiedException"}),
    ],
)
async def test_a_refusal_of_our_sender_address_is_transient(kind, status, body):
    async with kind() as api:
        api.answers.append(web.json_response(body, status=status))
        transport = make_transport(api.url, maildir=None, domain="example.com", signer=None)
        assert (await transport.send(SAMPLE)).outcome is Outcome.TRANSIENT


def test_the_request_to_ses_fits_the_model_in_amazons_own_library():
    url = "ses://KEY:secret@eu-west-1?configuration_set=replies"
    call = make_transport(url, maildir=None, domain="example.com", signer=None).request(SAMPLE)
    operation = botocore.session.get_session().get_service_model("sesv2").operation_model("SendEmail")
    validate_parameters(json.loads(call.body), operation.input_shape)
    assert call.url == f"https://email.eu-west-1.amazonaws.com{operation.http['requestUri']}"


async def test_a_queue_says_what_is_wrong_with_its_key_or_its_subscription():
    async with SesHook() as hook:
        url, sink = f"{hook.url}&queue={hook.base}/123456789012/mail", MemorySink()
        hook.queue = {"raw": json.dumps({"notificationType": "Received"})}
        async with running(url, sink) as source:
            await until(lambda: "raw message delivery" in str(sink.notes))
            assert await source.check(sink)
        assert list(hook.queue) == ["raw"]
        with pytest.raises(TryLater, match="HTTP 403"):
            await make_sources([url.replace("secret", "other")])[0].check(sink)
