"""botocore's own chain of credentials, with loopback stand-ins for all that it may ask."""

import asyncio
import json
import os
import sys
from datetime import UTC, datetime, timedelta

import pytest
from aiohttp import web

from mailward.adapters.memory.sink import MemorySink
from mailward.adapters.providers.registry import make_sources, make_transport
from mailward.adapters.providers.testing import SAMPLE, Fault
from mailward.domain.errors import Refusal, TryLater
from mailward.domain.outgoing import Outcome
from tests.support.servers.provider_apis import AWS_KEY_ID, AWS_SECRET, REGION, Loopback, SesApi
from tests.support.servers.provider_hooks import SesHook

LARGE_MAIL = b"From: customer@example.org\r\n\r\n" + b"Too large for SNS.\r\n" * 10_000


@pytest.fixture(autouse=True)
def home(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / name))
    return tmp_path


class Metadata(Loopback):
    """An instance's role. It runs on the test's loop, so a lookup that blocked the loop would get nothing."""

    def __init__(self):
        self.issued, self.lifetime, self.open = 0, timedelta(hours=6), asyncio.Event()
        self.open.set()

    async def handle(self, request):
        await self.open.wait()
        if not request.path.endswith("/role"):
            return web.Response(text="role")
        self.issued += 1
        keys = {"AccessKeyId": AWS_KEY_ID, "SecretAccessKey": AWS_SECRET, "Token": f"session-{self.issued}"}
        ends = f"{datetime.now(UTC) + self.lifetime:%Y-%m-%dT%H:%M:%SZ}"
        return web.Response(text=json.dumps(keys | {"Expiration": ends}))


@pytest.fixture
async def role(monkeypatch):
    async with Metadata() as metadata:
        monkeypatch.setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", metadata.base)
        monkeypatch.setenv("AWS_METADATA_SERVICE_TIMEOUT", "20")
        monkeypatch.delenv("AWS_EC2_METADATA_DISABLED")
        yield metadata


@pytest.fixture
async def api():
    async with SesApi() as api:
        yield api


def transport(url):
    return make_transport(url, maildir=None, domain="example.com", signer=None)


def keyless(api, timeout=20):
    return transport(f"ses://{REGION}?api={api.base}&timeout={timeout}")


async def test_the_usual_variables_sign_and_a_key_in_the_url_comes_first(api, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", AWS_KEY_ID)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", AWS_SECRET)
    assert (await keyless(api).send(SAMPLE)).outcome is Outcome.ACCEPTED
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "another")
    assert (await keyless(api).send(SAMPLE)).outcome is Outcome.TRANSIENT
    assert (await transport(api.url).send(SAMPLE)).outcome is Outcome.ACCEPTED


async def test_a_reply_waits_until_there_are_credentials(api, home):
    ses = keyless(api)
    result = await ses.send(SAMPLE)
    assert (result.outcome, api.paths) == (Outcome.TRANSIENT, [])
    assert "No AWS credentials" in result.detail
    with pytest.raises(Refusal, match="No AWS credentials"):
        await ses.check()

    keys = home / "AWS_SHARED_CREDENTIALS_FILE"
    keys.write_text(AWS_SECRET)
    result = await ses.send(SAMPLE)
    assert (result.outcome, AWS_SECRET in result.detail) == (Outcome.TRANSIENT, False)

    keys.write_text(f"[default]\naws_access_key_id={AWS_KEY_ID}\naws_secret_access_key={AWS_SECRET}\n")
    assert (await ses.send(SAMPLE)).outcome is Outcome.ACCEPTED


async def test_a_role_is_asked_once_and_its_token_is_never_shown(api, role):
    ses = keyless(api)
    results = await asyncio.gather(*(ses.send(SAMPLE) for _ in range(8)))
    assert {result.outcome for result in results} == {Outcome.ACCEPTED}
    assert (role.issued, api.quoted) == (1, "session-1")
    await api.spoil(Fault.REJECTS_LOGIN)
    assert "Bad key [secret]" in (await ses.send(SAMPLE)).detail


async def test_credentials_that_are_about_to_end_are_renewed(api, role):
    role.lifetime, ses = timedelta(minutes=1), keyless(api)
    await ses.send(SAMPLE)
    first = api.quoted
    assert (await ses.send(SAMPLE)).outcome is Outcome.ACCEPTED
    assert api.quoted != first


async def test_slow_credentials_are_no_unknown_outcome(api, role):
    role.open.clear()
    result = await keyless(api, timeout=0.2).send(SAMPLE)
    role.open.set()
    assert (result.outcome, api.paths) == (Outcome.TRANSIENT, [])
    await asyncio.get_running_loop().shutdown_default_executor()


async def test_a_role_reads_the_bucket_and_the_queue(role):
    async with SesHook() as hook:
        url, sink = f"ses://{REGION}?topic={hook.topic}&api={hook.base}", MemorySink()
        webhook, queue = make_sources([url, f"{url}&name=queue&queue={hook.base}/123456789012/mail"])
        await webhook.receive(hook.mail(LARGE_MAIL), sink)
        assert [delivery.raw for delivery in sink.deliveries] == [LARGE_MAIL]
        assert await queue.check(sink)


async def test_without_botocore_the_extra_is_named_and_what_signs_nothing_works(monkeypatch):
    monkeypatch.setitem(sys.modules, "botocore.session", None)
    for url in (f"ses://{AWS_KEY_ID}:{AWS_SECRET}@{REGION}", f"ses://{REGION}"):
        with pytest.raises(Refusal, match=r"MAILWARD_TRANSPORT.*mailward\[ses\]"):
            transport(url)
    async with SesHook() as hook:
        with pytest.raises(Refusal, match=r"MAILWARD_SOURCES.*mailward\[ses\]"):
            make_sources([hook.url])
        [source], sink = make_sources([f"ses://{REGION}?topic={hook.topic}&api={hook.base}"]), MemorySink()
        await source.receive(hook.mail(LARGE_MAIL[:100]), sink)
        with pytest.raises(TryLater, match=r"mailward\[ses\]"):
            await source.receive(hook.mail(LARGE_MAIL), sink)
        assert len(sink.deliveries) == 1
