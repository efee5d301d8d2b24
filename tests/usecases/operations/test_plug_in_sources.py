"""Sources that other people wrote, with their slips."""

from types import SimpleNamespace

import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer

from mailward.domain.mail import Delivery
from mailward.domain.shared.channels import is_failing
from mailward.domain.usecases.shared.channel_health import current_channels, declare_channels
from mailward.entrypoints.http.inbound import Webhooks
from mailward.entrypoints.server.polled_sources import PolledSource
from mailward.entrypoints.telemetry.meters import MeteredSink
from tests.support.mails import CUSTOMER, compose


async def problem_of(world):
    await declare_channels(world.core, world.transport.name, ["pigeon"])
    channel, _ = await current_channels(world.core)
    return channel.problem if is_failing(channel, world.core.clock.now()) else None


async def broken(*_):
    raise OSError("password=hunter2")


async def test_a_polling_source_that_keeps_raising_fails_until_it_has_run_for_a_while(world):
    async def boastful(sink):
        await sink.note("pigeon")
        await broken()

    async def mended(sink):
        world.advance(seconds=30)
        await sink.note("pigeon")

    source = SimpleNamespace(name="pigeon", run=boastful)
    polled = PolledSource(world.core, world.services.intake, source)
    for _ in range(3):
        with pytest.raises(OSError, match="hunter2"):
            await polled.run()
    assert await problem_of(world) == "It raised OSError. The log says where."
    source.run = mended
    await polled.run()
    assert await problem_of(world) is None


async def test_a_webhook_source_that_keeps_raising_fails(world):
    source, app = SimpleNamespace(name="pigeon", receive=broken, close=broken), web.Application()
    app.router.add_post("/{name}", Webhooks([source], world.services.sink, world.core).receive)
    await world.services.sink.note("pigeon")
    async with TestClient(TestServer(app)) as client:
        assert [(await client.post("/pigeon")).status for _ in range(3)] == [500] * 3
    assert await problem_of(world) == "It raised OSError. The log says where."


async def test_recipients_are_read_as_people_write_them(world):
    desk = await world.desk("mcp")
    to, sink = desk.address, MeteredSink(world.core, world.services.intake)
    forms = ("Shop <{}>", "<{}>", '"Shop, Ltd" <{}>', "Shop: A, B <{}>", "a@example.org, {}", "{} (Shop)")
    for recipients in (to, *((form.format(to),) for form in forms)):
        assert len(await sink.deliver(Delivery("pigeon", compose(to), recipients, CUSTOMER))) == 1, recipients
    assert await sink.hosts(f"Shop <{to}>")


async def test_mail_for_no_inbox_is_logged_without_its_content(world, caplog):
    delivery = Delivery("pigeon", compose("x@example.org"), ("x@example.org",), provider_id="17")
    assert await MeteredSink(world.core, world.services.intake).deliver(delivery) == []
    [record] = [each for each in caplog.records if "not stored" in each.message]
    assert record.fields == {"source": "pigeon", "provider_id": "17", "recipients": 1}
