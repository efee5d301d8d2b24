"""Signed requests as providers make them, at a real server's door."""

import asyncio
import json
import random
from base64 import b64encode, encodebytes

import dkim
import httpx2
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support.mails import CUSTOMER, compose
from tests.support.postgres import sql
from tests.support.product import Product, wait_for
from tests.support.servers.dns import DnsServer
from tests.support.servers.outside import Endpoint
from tests.support.servers.provider_hooks import MailgunHook, SendGridHook

MAILGUN, SENDGRID = MailgunHook(), SendGridHook()
KEY = rsa.generate_private_key(65537, 2048)


def by_mailgun(raw, to, **proof):
    """Mailgun gives no verdict, so the sender is proved by a DKIM signature."""
    pem = KEY.private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.TraditionalOpenSSL,
        serialization.NoEncryption(),
    )
    raw = dkim.sign(raw, b"test", b"example.com", pem) + raw
    fields = {"recipient": to, "sender": CUSTOMER, "body-mime": raw, **MAILGUN.proof(**proof)}
    return "/inbound/mailgun/mime", MAILGUN.form(fields), raw


def by_sendgrid(raw, to, **proof):
    SENDGRID.fields = {"envelope": json.dumps({"to": [to], "from": CUSTOMER}), "SPF": "pass"}
    return "/inbound/sendgrid", SENDGRID.mail(raw, **proof), raw


each_provider = pytest.mark.parametrize("provider", [by_mailgun, by_sendgrid])


@pytest.fixture(scope="module")
def served(tmp_path_factory, new_database):
    public = KEY.public_key().public_bytes(
        serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
    )
    with DnsServer() as dns:
        dns.set("test._domainkey.example.com", "TXT", f"v=DKIM1; k=rsa; p={b64encode(public).decode()}")
        settings = {"dns_server": dns.address, "allowed_networks": "127.0.0.1"}
        settings |= {"database_url": new_database(), "sources": f"{MAILGUN.url},{SENDGRID.url}"}
        with Product(tmp_path_factory.mktemp("product"), **settings) as product:
            yield product


async def post(served, path, request, times=1):
    async with httpx2.AsyncClient(base_url=served.url, timeout=120, trust_env=False, verify=False) as http:
        posts = (http.post(path, content=request.body, headers=request.headers) for _ in range(times))
        return [response.status_code for response in await asyncio.gather(*posts)]


def stored_mails(served):
    return sql(served.settings["database_url"], "SELECT count(*) FROM inbound_emails")


@each_provider
async def test_a_delivery_replayed_twenty_times_at_once_makes_one_run_and_one_debit(served, provider):
    with Endpoint() as endpoint:
        api = served.owner(points=100)
        steps = [{"type": "webhook", "url": endpoint.url}]
        flow = api.ok("POST", "/api/workflows", {"name": "Tell", "steps": steps, "active": True})
        desk = served.desk("mcp", api=api, workflowId=flow["id"])
        path, request, _ = provider(compose(desk.address), desk.address)

        assert await post(served, path, request, times=20) == [200] * 20

        wait_for(lambda: desk.mails()[0]["reason"] == "workflow_finished")
    (mail,), (run,) = desk.mails(), api.ok("GET", f"/api/workflows/{flow['id']}/runs")["items"]
    assert (run["idempotencyKey"], run["actorType"], run["state"]) == (mail["id"], "email", "succeeded")
    assert [each["inboundEmailId"] for each in endpoint.verified(flow["secret"])] == [mail["id"]]
    assert api.ok("GET", "/api/points")["balance"] == 99


async def test_a_mail_through_two_providers_and_smtp_arrives_once(served):
    desk = served.desk("mcp")
    raw = compose(desk.address)
    for provider in (by_mailgun, by_sendgrid):
        path, request, _ = provider(raw, desk.address)
        assert await post(served, path, request) == [200]
    served.send_raw(raw, desk.address)

    assert [each["status"] for each in desk.mails()] == ["dispatched"]


async def test_a_failed_run_is_tried_again_over_http(served):
    with Endpoint() as endpoint:
        api, endpoint.status = served.owner(), 410
        steps = [{"type": "webhook", "url": endpoint.url}]
        flow = api.ok("POST", "/api/workflows", {"name": "Tell", "steps": steps, "active": True})
        desk, runs = served.desk("mcp", api=api, workflowId=flow["id"]), f"/api/workflows/{flow['id']}/runs"
        served.send(desk)
        wait_for(lambda: desk.mails()[0]["reason"] == "workflow_failed")

        endpoint.status = 200
        api.ok("POST", f"{runs}/{api.ok('GET', runs)['items'][0]['id']}/retry")

        wait_for(lambda: desk.mails()[0]["reason"] == "workflow_finished")
    assert len(endpoint.requests) == 2


@each_provider
async def test_a_bad_signature_is_refused_and_stores_nothing(served, provider):
    desk, before = served.desk("mcp"), stored_mails(served)
    path, request, _ = provider(compose(desk.address), desk.address, forged=True)
    assert await post(served, path, request) == [401]
    assert stored_mails(served) == before


async def test_a_source_that_is_not_configured_is_off(served):
    desk = served.desk("mcp")
    _, request, _ = by_sendgrid(compose(desk.address), desk.address)
    for name in ("resend", "postmark", "ses"):
        assert await post(served, f"/inbound/{name}", request) == [404]
    assert desk.mails() == []


def eight_bit(to):
    head = f"From: {CUSTOMER}\r\nTo: {to}\r\nContent-Type: text/plain; charset=iso-8859-1\r\n".encode()
    body = b"Caf\xe9\r\n.\r\n" + bytes(range(128, 256)) + b" \nbare line end\r\n\r\n"
    return head + b"Subject: caf\xc3\xa9\r\nContent-Transfer-Encoding: 8bit\r\n\r\n" + body


def thirty_megabytes(to):
    raw = compose(to, files=[("data.bin", "application/octet-stream", b"FILE01")])
    return raw.replace(b64encode(b"FILE01"), encodebytes(random.Random(0).randbytes(23_000_000)).strip())


@pytest.mark.parametrize(
    ("provider", "make"), [(by_mailgun, eight_bit), (by_sendgrid, eight_bit), (by_sendgrid, thirty_megabytes)]
)
async def test_the_raw_download_is_the_mail_byte_for_byte(served, provider, make):
    desk = served.desk("mcp")
    path, request, raw = provider(make(desk.address), desk.address)

    assert await post(served, path, request) == [200]

    (mail,) = desk.mails()
    same = desk.api.get(f"{desk.path}/emails/{mail['id']}/raw").content == raw  # too long to show a diff of
    assert same and mail["status"] == "dispatched"


async def test_stalled_bodies_do_not_hold_up_a_large_mail(served):
    desk = served.desk("mcp")
    path, request, _ = by_sendgrid(compose(desk.address) + (b"x" * 998 + b"\r\n") * 2_000, desk.address)
    stalled = [await asyncio.open_connection("127.0.0.1", served.settings["http_port"]) for _ in range(3)]
    try:
        for _, writer in stalled:
            writer.write(f"POST {path} HTTP/1.1\r\nHost: x\r\nContent-Length: 9000000\r\n\r\nx".encode())
            await writer.drain()
        assert await asyncio.wait_for(post(served, path, request), 20) == [200]
    finally:
        for _, writer in stalled:
            writer.close()
