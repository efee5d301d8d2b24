"""The source contract: what every source keeps, and what every webhook keeps besides."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest
from attrs import evolve

from mailward.adapters.memory.sink import MemorySink
from mailward.adapters.providers.registry import make_sources
from mailward.domain.errors import Code, Refusal, TryLater
from mailward.domain.mail import SourceVerdict, Trouble
from mailward.ports.sources import PollingSource, WebhookSource
from tests.support.polling import running, until
from tests.support.servers.dovecot import Dovecot
from tests.support.servers.provider_hooks import CUSTOMER, HOOKS, INBOX, RETURN_PATH, SesHook

HEAD = (
    f"Return-Path: <{RETURN_PATH}>\r\n"
    "Authentication-Results: mx.example.com; dmarc=pass header.from=example.org\r\n"
    "Received-SPF: pass\r\nX-Mailgun-Spf: Pass\r\nX-Spam-Tests: DKIM_VALID_AU\r\n"
    f"From: {CUSTOMER}\r\nTo: list@example.net\r\nSubject: Order\r\n\r\n"
).encode()
MAIL = HEAD + "Grüße + 100% & more=\r\n.\r\n--xYz\r\n".encode()


class Deferring(MemorySink):
    refusals = 0

    async def deliver(self, delivery):
        if self.refusals:
            self.refusals -= 1
            raise TryLater("Not now.")
        await super().deliver(delivery)


@pytest.fixture
def sink():
    return Deferring()


class SourceContract:
    """Needs `provider`, and `arrive`, which returns once the source has stored a mail."""

    async def test_mail_arrives_with_its_envelope(self, provider, arrive, sink):
        await arrive(MAIL)
        [delivery] = sink.deliveries
        assert (delivery.raw, delivery.recipients) == (MAIL, (INBOX,))
        assert delivery.return_path == provider.return_path

    async def test_headers_that_a_sender_could_write_prove_nothing(self, arrive, sink):
        await arrive(MAIL)
        [delivery] = sink.deliveries
        assert delivery.verdict in (None, SourceVerdict())
        assert (delivery.client, delivery.trusted_receiver) == (None, None)

    async def test_a_30_mb_8_bit_mail_arrives_byte_for_byte(self, provider, arrive, sink):
        line = (
            (bytes(range(0xF0, 0x100)) if provider.passes_bytes else "äöü€".encode()) + b"x" * 900 + b"\r\n"
        )
        raw = HEAD + line * (30 * 2**20 // len(line))
        await arrive(raw)
        unchanged = sink.deliveries[0].raw == raw
        assert unchanged

    async def test_mail_that_cannot_be_stored_now_comes_again(self, arrive, sink):
        sink.refusals = 2
        await arrive(MAIL)
        assert [delivery.raw for delivery in sink.deliveries] == [MAIL]

    async def test_different_mails_never_share_an_id(self, arrive, sink):
        await arrive(MAIL)
        await arrive(MAIL + b"More\r\n")
        first, second = (delivery.provider_id for delivery in sink.deliveries)
        assert first is None or first != second


async def stored(sink, action):
    count = len(sink.deliveries)
    await asyncio.to_thread(action)
    await until(lambda: len(sink.deliveries) > count)


class TestImap(SourceContract):
    @pytest.fixture(scope="class")
    @staticmethod
    def server():
        with Dovecot() as server:
            yield server

    @pytest.fixture
    def provider(self, server):
        mailbox = server.mailbox()
        mailbox.return_path, mailbox.passes_bytes = RETURN_PATH, True
        return mailbox

    @pytest.fixture
    async def arrive(self, provider, sink):
        async with running(provider.url("poll=0.05"), sink) as source:
            assert isinstance(source, PollingSource)
            await until(lambda: sink.checkpoints)
            yield lambda raw: stored(sink, lambda: provider.add(raw))


class TestSesQueue(SourceContract):
    @pytest.fixture
    async def provider(self):
        async with SesHook() as hook:
            yield hook

    @pytest.fixture
    async def arrive(self, provider, sink):
        async def arrive(raw):
            provider.queue["handle"] = provider.mail(raw).body.decode()
            await until(lambda: not provider.queue)

        async with running(f"{provider.url}&queue={provider.base}/123456789012/mail", sink):
            yield arrive


class TestWebhooks(SourceContract):
    @pytest.fixture(params=HOOKS)
    async def provider(self, request):
        async with request.param() as hook:
            yield hook

    @pytest.fixture
    async def source(self, provider):
        [source] = make_sources([provider.url])
        assert isinstance(source, WebhookSource)
        yield source
        await source.close()

    @pytest.fixture
    def arrive(self, provider, source, sink):
        async def arrive(raw):
            request = provider.mail(raw)
            for _ in range(sink.refusals):
                with pytest.raises(TryLater):
                    await source.receive(request, sink)
            await source.receive(request, sink)

        return arrive

    @staticmethod
    async def assert_unauthorized(source, request):
        sink = MemorySink()
        with pytest.raises(Refusal) as refused:
            await source.receive(request, sink)
        assert refused.value.code is Code.UNAUTHORIZED
        assert sink == MemorySink()

    async def test_a_repeat_is_the_same_delivery(self, provider, source, sink):
        request = provider.mail(MAIL)
        await source.receive(request, sink)
        await source.receive(request, sink)
        assert sink.deliveries[0] == sink.deliveries[1]

    async def test_another_secret_stores_nothing(self, provider, source):
        await self.assert_unauthorized(source, provider.mail(MAIL, forged=True))
        await self.assert_unauthorized(source, provider.event(Trouble.COMPLAINT, forged=True))

    @pytest.mark.parametrize("body", [b"", b"{}", b"[" * 100_000, b"\xff\x00"], ids=len)
    async def test_a_request_with_no_proof_stores_nothing(self, provider, source, body):
        request = provider.mail(MAIL)
        headers = {"content-type": request.headers["content-type"]}
        await self.assert_unauthorized(source, evolve(request, headers=headers, body=body))

    async def test_a_signature_from_another_time_stores_nothing(self, provider, source):
        if not provider.dated:
            pytest.skip("This provider sends no time.")
        for shift in (timedelta(days=-4), timedelta(hours=1)):
            await self.assert_unauthorized(source, provider.mail(MAIL, at=datetime.now(UTC) + shift))

    async def test_a_proof_does_not_fit_a_changed_body(self, provider, source, sink):
        if not provider.dated:
            pytest.skip("This provider sends a login, not a signature.")
        for request, word in (
            (provider.mail(MAIL), b"support"),
            (provider.event(Trouble.COMPLAINT), b"customer"),
        ):
            await source.receive(request, sink)
            with pytest.raises(Refusal) as refused:
                await source.receive(evolve(request, body=request.body.replace(word, b"other")), sink)
            assert refused.value.code is Code.UNAUTHORIZED
        assert (len(sink.deliveries), len(sink.reports)) == (1, 1)

    @pytest.mark.parametrize("trouble", Trouble)
    async def test_bounces_and_complaints_become_reports(self, provider, source, sink, trouble):
        if trouble is Trouble.SOFT_BOUNCE and not provider.reports_delays:
            pytest.skip("Only this provider's final failures become reports.")
        await source.receive(provider.event(trouble), sink)
        [report] = sink.reports
        assert (report.trouble, report.recipients) == (trouble, (CUSTOMER,))
        assert provider.sent_id in report.quoted_ids

    async def test_other_events_are_taken_and_ignored(self, provider, source, sink):
        await source.receive(provider.event(None), sink)
        assert (sink.deliveries, sink.reports) == ([], [])
