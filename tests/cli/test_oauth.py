"""From the sign-in to a reply that leaves with XOAUTH2, against an OAuth server and a relay on loopback."""

import asyncio
import sys
from asyncio.subprocess import PIPE
from base64 import urlsafe_b64encode
from hashlib import sha256
from pathlib import Path
from urllib.parse import parse_qsl

import pytest
from aiohttp import web

from mailward.adapters.memory.sink import MemorySink
from mailward.adapters.providers.registry import make_sources, make_transport
from mailward.adapters.providers.testing import SAMPLE
from mailward.domain.outgoing import Outcome
from tests.support.servers.provider_apis import Loopback
from tests.support.servers.relay import Relay

ADDRESS = "support@example.com"


class Authority(Loopback):
    """Each refresh token works once."""

    asked, issued = None, 0

    @property
    def refresh(self):
        return f"1//0,a&b%{self.issued}"

    async def handle(self, request):
        form = await request.post()
        if form["grant_type"] == "authorization_code":
            challenge = urlsafe_b64encode(sha256(form["code_verifier"].encode()).digest()).decode()
            given = (form["code"], form["redirect_uri"], challenge.rstrip("="))
            good = given == ("4/code", self.asked["redirect_uri"], self.asked["code_challenge"])
        else:
            good = form["refresh_token"] == self.refresh
        if not good or form["client_id"] != "app":
            refusal = {"error": "invalid_grant", "error_description": "Token has been expired or revoked."}
            return web.json_response(refusal, status=400)
        self.issued += 1
        return web.json_response({"access_token": f"access-{self.issued}", "refresh_token": self.refresh})


async def signed_in(authority, service):
    """The settings that the command prints, and what it said on the way."""
    command = (Path(sys.executable).with_name("mailward"), "oauth", service, " Support@Example.com")
    process = await asyncio.create_subprocess_exec(
        *command, "--token-url", authority.base, stdin=PIPE, stdout=PIPE, stderr=PIPE, start_new_session=True
    )
    process.stdin.write(b" app \n" + (b"s3cret\n" if service == "google" else b""))
    await process.stderr.readuntil(b"\nhttps://")
    authority.asked = dict(parse_qsl((await process.stderr.readline()).decode().strip().partition("?")[2]))
    pasted = (
        "http://localhost/?error=access_denied",
        "http://localhost/?code=4%2Fcode&state=other",
        f" 'localhost/?state={authority.asked['state']}&code=4%2Fcode#' ",
    )
    printed, said = await process.communicate("\n".join((*pasted, "")).encode())
    assert process.returncode == 0, said
    lines = (line.strip().partition("=") for line in printed.decode().splitlines())
    return {name: value.strip("'") for name, _, value in lines if value}, said.decode()


@pytest.mark.parametrize(
    ("service", "server"),
    [("google", "smtps://{}@smtp.gmail.com"), ("microsoft", "smtp://{}@smtp.office365.com")],
)
async def test_the_printed_settings_send_and_outlive_a_restart_and_an_expired_token(service, server):
    async with Authority() as authority:
        settings, said = await signed_in(authority, service)
        assert "access_denied" in said and "another sign-in" in said
        assert make_sources([settings["MAILWARD_SOURCES"]])
        place, _, options = settings["MAILWARD_TRANSPORT"].partition("?")
        assert place == server.format(ADDRESS)

        with Relay(login=("unused", "unused")) as relay:
            relay.takes_token = lambda *given: given == (ADDRESS, f"access-{authority.issued}")
            url, sink = f"smtp://{ADDRESS}@127.0.0.1:{relay.port}?{options}", MemorySink()
            for issued in (2, 3):
                transport = make_transport(url, maildir=None, domain="example.com", signer=None)
                transport.remember_in(sink)
                results = await asyncio.gather(*(transport.send(SAMPLE) for _ in range(3)))
                assert ({each.outcome for each in results}, authority.issued) == ({Outcome.ACCEPTED}, issued)
                await transport.close()

            authority.issued += 1
            refused, revoked = await transport.send(SAMPLE), await transport.send(SAMPLE)
            assert (refused.outcome, revoked.outcome) == (Outcome.TRANSIENT, Outcome.TRANSIENT)
            assert "535" in refused.detail
            assert "expired or revoked" in revoked.detail and "mailward oauth" in revoked.detail
            assert len(relay.received) == 6
