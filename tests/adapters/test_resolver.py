import asyncio
from time import monotonic

import pytest

from mailward.adapters.mail.auth.resolver import Resolver, host_and_port
from mailward.domain.errors import Refusal, TryLater
from tests.support.servers.dns import DnsServer


async def records(resolver, name, kind="TXT"):
    return (await resolver.lookup(name, kind)).records


async def test_records_come_as_plain_text_and_mail_hosts_best_first(zone):
    zone.set("example.com", "TXT", "x" * 600)
    zone.set("example.com", "MX", "20 a.example.com", "5 z.example.com")
    zone.set("alias.example.com", "CNAME", "example.com")
    resolver = Resolver(zone.address)
    assert await records(resolver, "alias.example.com") == ("x" * 600,)
    assert await records(resolver, "example.com", "MX") == ("z.example.com", "a.example.com")


async def test_answers_and_missing_names_are_asked_for_once(zone):
    zone.set("example.com", "TXT", "hello")
    resolver = Resolver(zone.address)
    for name in ("example.com", "EXAMPLE.com."):
        assert await asyncio.gather(*(records(resolver, name) for _ in range(20))) == [("hello",)] * 20
        assert await records(resolver, name, "MX") == ()
        assert await records(resolver, f"missing.{name}") == ()
    assert len(zone.queries) == 3


async def test_an_answer_is_not_kept_past_its_ttl(zone):
    zone.ttl = 0
    resolver = Resolver(zone.address)
    for text in ("old", "new"):
        zone.set("example.com", "TXT", text)
        assert await records(resolver, "example.com") == (text,)


async def test_a_full_cache_drops_its_oldest_answers(zone):
    resolver = Resolver(zone.address, cache_bytes=2_000)
    for number in (*range(30), 29, 0):
        await records(resolver, f"n{number}.example.com")
    assert [name for name, _ in zone.queries[29:]] == ["n29.example.com", "n0.example.com"]


async def test_a_failure_means_try_later_and_is_not_remembered(zone):
    zone.failing.add("*")
    resolver = Resolver(zone.address)
    with pytest.raises(TryLater):
        await records(resolver, "example.com")
    zone.set("example.com", "TXT", "back")
    assert await records(resolver, "example.com") == ("back",)


async def test_a_caller_that_gives_up_does_not_fail_the_others(zone):
    zone.set("example.com", "TXT", "hello")
    resolver = Resolver(zone.address)
    impatient, patient = (asyncio.create_task(records(resolver, "example.com")) for _ in range(2))
    await asyncio.sleep(0)
    impatient.cancel()
    assert await patient == ("hello",)


async def test_silence_ends_at_the_deadline(zone):
    zone.silent.add("*")
    with pytest.raises(TryLater):
        await asyncio.wait_for(Resolver(zone.address).lookup("example.com", "TXT", monotonic() + 0.05), 3)


@pytest.mark.parametrize("name", ["", "a..b", "x" * 64 + ".com", "a." * 200 + "com", "\ud800.com"])
async def test_an_impossible_name_has_no_records(zone, name):
    assert await records(Resolver(zone.address), name) == ()
    assert zone.queries == []


async def test_the_test_server_falls_back_to_the_benchmark_answers():
    with DnsServer() as server:
        assert await records(Resolver(server.address), "spoofed.example") == ("v=spf1 -all",)


@pytest.mark.parametrize(
    ("typed", "read"),
    [
        ("127.0.0.1:5353", ("127.0.0.1", 5353)),
        ("127.0.0.1", ("127.0.0.1", 53)),
        ("LOCALHOST:54", ("127.0.0.1", 54)),
        ("[::1]:5353", ("::1", 5353)),
        ("::1", ("::1", 53)),
    ],
)
def test_a_server_is_read_as_people_type_it(typed, read):
    assert host_and_port(typed) == read


@pytest.mark.parametrize("typed", ["dns.example.com:53", "127.0.0.1:port", "127.0.0.1:70000", "[::1"])
def test_a_wrong_server_names_the_setting(typed):
    with pytest.raises(Refusal, match="MAILWARD_DNS_SERVER"):
        Resolver(typed)
