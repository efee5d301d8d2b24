"""The address guard is asked for its decision only. Requests go to this module's own server."""

import asyncio
import socket
from datetime import timedelta
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from hypothesis import given
from hypothesis import strategies as st
from standardwebhooks import Webhook, WebhookVerificationError

from mailward.adapters import callbacks
from mailward.adapters.callbacks import HttpCallbacks
from mailward.domain.agents.callbacks import MAX_ANSWER_BYTES
from mailward.domain.agents.network_guard import may_connect
from mailward.domain.usecases.shared.core import new_signing_secret

SECRET = new_signing_secret()
PRIVATE = (
    "0.0.0.0 127.0.0.1 127.9.9.9 10.1.2.3 172.16.0.1 192.168.1.1 169.254.7.7 100.64.0.1 192.0.0.77 224.0.0.1 "
    "255.255.255.255 :: ::1 fe80::1 fc00::1 fec0::1 ff02::1 ::ffff:10.1.2.3 ::10.1.2.3 64:ff9b::a01:203 "
    "64:ff9b:1::1 2002:a01:203:: 2001::1"
)


@pytest.mark.parametrize("address", PRIVATE.split())
def test_an_address_that_is_not_public_is_refused(address):
    assert not may_connect(ip_address(address), ())


@pytest.mark.parametrize("address", ["93.184.216.34", "2606:2800:220:1::1", "64:ff9b::5db8:d822"])
def test_a_public_address_is_allowed(address):
    assert may_connect(ip_address(address), ())


@given(st.ip_addresses(v=4) | st.ip_addresses(network="10.0.0.0/8"))
def test_an_ipv4_address_inside_an_ipv6_one_gets_the_same_decision(address):
    wrapped = (f"::ffff:{address}", f"64:ff9b::{address}", 0x2002 << 112 | int(address) << 80)
    assert {may_connect(IPv6Address(each), ()) for each in wrapped} == {may_connect(address, ())}


def test_the_operator_opens_one_network_and_no_other():
    opened = [ip_network("10.1.0.0/16")]
    assert may_connect(IPv4Address("10.1.2.3"), opened)
    assert not may_connect(IPv4Address("10.2.2.3"), opened)


@pytest.mark.parametrize(
    "host",
    "127.0.0.1 127.0.0.1. localhost LOCALHOST. app.localhost 2130706433 0x7f000001 0X7F.1 127.1 0177.0.0.1 0 "  # noqa: SIM905
    "１２７.０.０.１ 127。0。0。1 [::1] [0:0:0:0:0:0:0:1] [::ffff:7f00:1] [::ffff:127.0.0.1] [fe80::1%25lo] "
    "public.example@10.1.2.3".split(),
)
def test_no_spelling_of_a_private_host_can_be_saved(host):
    assert HttpCallbacks(()).objection(f"http://{host}:8080/hook")


@pytest.mark.parametrize("url", ["", "a.example/x", "ftp://a.example", "http://", "http://a.example:99999"])
def test_only_http_urls_can_be_saved(url):
    assert "http://" in HttpCallbacks(()).objection(url)


@pytest.mark.parametrize(
    "url", ["HTTPS://Hooks.Example/x?y=1", "https://1.example", "https://bücher.example"]
)
def test_a_host_name_can_be_saved(url):
    assert HttpCallbacks(()).objection(url) is None


def test_whatever_a_name_resolves_to_is_judged_before_a_socket_exists():
    with pytest.raises(PermissionError, match="MAILWARD_ALLOWED_NETWORKS"):
        HttpCallbacks(()).guarded_socket((socket.AF_INET, socket.SOCK_STREAM, 0, "", ("10.1.2.3", 443)))


@pytest.fixture
async def post():
    """Posts to a path of a loopback server, whose requests are kept in `post.seen`."""

    async def handle(request):
        post.seen.append((request.path, request.headers, await request.read()))
        if request.path == "/moved":
            raise web.HTTPTemporaryRedirect("/elsewhere")
        if request.path == "/slow":
            await asyncio.sleep(1)
        text = "x" * 100_000 if request.path == "/long" else "fine"
        return web.Response(text=text)

    async def post(path, allowed="127.0.0.1"):
        client = HttpCallbacks([ip_network(allowed)])
        try:
            return await client.post(str(server.make_url(path)), SECRET, "msg_1", {"word": "café"})
        finally:
            await client.close()

    app, post.seen = web.Application(), []
    app.router.add_post("/{path}", handle)
    async with TestServer(app) as server:
        yield post


async def test_the_standard_library_for_webhooks_accepts_the_signature(post):
    result = await post("/hook")

    ((_, headers, body),) = post.seen
    assert (result.ok, result.text, result.truncated, headers["webhook-id"]) == (True, "fine", False, "msg_1")
    assert Webhook(SECRET).verify(body, dict(headers)) == {"word": "café"}
    with pytest.raises(WebhookVerificationError):
        Webhook(new_signing_secret()).verify(body, dict(headers))


async def test_the_client_asks_the_guard(post):
    result = await post("/hook", allowed="10.0.0.0/8")
    assert "not a public address" in result.summary
    assert post.seen == []


async def test_a_redirect_is_not_followed(post):
    assert not (await post("/moved")).ok
    assert [path for path, _, _ in post.seen] == ["/moved"]


async def test_a_long_answer_is_cut_and_says_so(post):
    result = await post("/long")
    assert (len(result.text), result.truncated) == (MAX_ANSWER_BYTES, True)


async def test_a_slow_answer_is_given_up(post, monkeypatch):
    monkeypatch.setattr(callbacks, "TIMEOUT", timedelta(milliseconds=50))
    assert "no answer" in (await post("/slow")).summary
