"""The contracts that transports and sources keep, as tests to run on your own. Needs pytest-asyncio.

Subclass one in a test module, and give it a `provider` fixture: a `Provider` for `TransportContract`,
a `Caller` for `WebhookContract`, or a `Holder` for `PollingContract`.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from copy import deepcopy
from datetime import UTC, datetime, timedelta
from email.message import EmailMessage
from enum import StrEnum
from pathlib import Path
from typing import Protocol

import pytest
import pytest_asyncio
from attrs import evolve, frozen

from mailward.adapters.memory.sink import MemorySink
from mailward.adapters.providers.registry import make_sources, make_transport
from mailward.domain.errors import Code, Refusal, TryLater
from mailward.domain.mail import Mailbox, SourceVerdict, Trouble
from mailward.domain.outgoing import AUTOMATIC_REPLY_HEADERS, Outcome, OutgoingMail
from mailward.ports.sources import PollingSource, WebhookRequest, WebhookSource
from mailward.ports.transport import SEND_TIMEOUT_SECONDS, Transport

SAMPLE = OutgoingMail(
    idempotency_key="0b1c6f0e-5a57-4d0b-9d1e-3f1f6f6b7a01",
    sender=Mailbox("support@example.com", "Support"),
    recipient="customer@example.org",
    subject="Re: My order",
    text="It ships today.\n",
    date=datetime(2027, 1, 4, 9, 30, tzinfo=UTC),
    header_id="<mailward.reply@example.com>",
    in_reply_to="<question@example.org>",
    references=("<root@example.org>", "<mailward.reply@example.com>", "<question@example.org>"),
)


class Fault(StrEnum):
    BUSY = "busy"  # asks us to come back later
    REJECTS_MAIL = "rejects_mail"
    REJECTS_LOGIN = "rejects_login"
    UNREACHABLE = "unreachable"  # stops listening
    STALLS = "stalls"  # takes the mail and never answers
    HANGS_UP = "hangs_up"  # takes the mail and closes the connection


@frozen
class Sent:
    recipients: tuple[str, ...]  # of the envelope
    message: EmailMessage  # as its reader would see it


class Provider(Protocol):
    """A stand-in for the provider, on loopback."""

    @property
    def url(self) -> str:
        """The MAILWARD_TRANSPORT that reaches it. Make its timeout short."""

    @property
    def secret(self) -> str: ...

    @property
    def sent(self) -> Sequence[Sent]: ...

    @property
    def attempts(self) -> int:
        """How many times it was handed a whole mail."""

    async def spoil(self, fault: Fault) -> None:
        """Makes the next attempt fail. Call `pytest.skip` for a fault that cannot happen."""


@pytest.mark.asyncio
class TransportContract:
    @pytest_asyncio.fixture
    async def transport(self, provider: Provider, tmp_path: Path) -> AsyncIterator[Transport]:
        transport = make_transport(provider.url, maildir=tmp_path, domain="example.com", signer=None)
        yield transport
        await transport.close()

    async def test_a_reply_reaches_its_one_recipient_in_its_thread(
        self, transport: Transport, provider: Provider
    ) -> None:
        assert (await transport.send(SAMPLE)).outcome is Outcome.ACCEPTED
        [sent] = provider.sent
        assert sent.recipients == (SAMPLE.recipient,)
        assert sent.message["To"] == SAMPLE.recipient
        assert sent.message["From"] == "Support <support@example.com>"
        assert sent.message["In-Reply-To"] == SAMPLE.in_reply_to
        assert tuple(sent.message["References"].split()) == SAMPLE.references
        assert {name: sent.message[name] for name in AUTOMATIC_REPLY_HEADERS} == AUTOMATIC_REPLY_HEADERS

    async def test_text_in_any_script_arrives_as_written(
        self, transport: Transport, provider: Provider
    ) -> None:
        sender = Mailbox("support@example.com", 'Süd, "Support"')
        text = f"您好\n.\n..\nFrom here = there\n{'long ' * 400}end\n"
        mail = evolve(SAMPLE, sender=sender, subject="Re: Grüße 訂單 🙂", text=text)
        assert (await transport.send(mail)).outcome is Outcome.ACCEPTED
        message = provider.sent[0].message
        assert message["Subject"] == mail.subject
        assert [address.display_name for address in message["From"].addresses] == [sender.name]
        assert message.get_content().splitlines() == text.splitlines()

    @pytest.mark.parametrize(
        "text",
        ["x\r\nBcc: other@example.net", "=?utf-8?q?x=0D=0ABcc:_other@example.net?=", "x\x00\ud800\u2028y"],
    )
    async def test_no_field_adds_a_header_or_a_recipient(
        self, transport: Transport, provider: Provider, text: str
    ) -> None:
        sender = Mailbox("support@example.com", text)
        ids = (f"<{text}>", SAMPLE.header_id)
        mail = evolve(SAMPLE, sender=sender, subject=text, text=text, in_reply_to=ids[0], references=ids)
        assert (await transport.send(mail)).outcome is Outcome.ACCEPTED
        [sent] = provider.sent
        assert sent.recipients == (SAMPLE.recipient,)
        assert "Bcc" not in sent.message
        assert not any("\n" in value for value in sent.message.values())

    @pytest.mark.parametrize(
        "recipient", ["", "a@example.org, b@example.org", "a@example.org>\r\nRCPT TO:<b@example.org"]
    )
    async def test_anything_but_one_address_is_refused_for_good(
        self, transport: Transport, provider: Provider, recipient: str
    ) -> None:
        assert (await transport.send(evolve(SAMPLE, recipient=recipient))).outcome is Outcome.PERMANENT
        assert not provider.sent

    @pytest.mark.parametrize(
        ("fault", "outcome"),
        [
            (Fault.BUSY, Outcome.TRANSIENT),
            (Fault.REJECTS_LOGIN, Outcome.TRANSIENT),
            (Fault.UNREACHABLE, Outcome.TRANSIENT),
            (Fault.REJECTS_MAIL, Outcome.PERMANENT),
        ],
    )
    async def test_a_clear_failure_is_sorted_and_explained(
        self, transport: Transport, provider: Provider, fault: Fault, outcome: Outcome
    ) -> None:
        await provider.spoil(fault)
        result = await transport.send(SAMPLE)
        assert result.outcome is outcome
        assert result.detail
        assert provider.secret not in result.detail
        assert not provider.sent

    @pytest.mark.parametrize("fault", [Fault.STALLS, Fault.HANGS_UP])
    async def test_silence_after_the_mail_left_is_unknown_and_not_repeated(
        self, transport: Transport, provider: Provider, fault: Fault
    ) -> None:
        # A first send, so that a transport that keeps its connection has one to reuse.
        await transport.send(evolve(SAMPLE, idempotency_key="earlier"))
        await provider.spoil(fault)
        async with asyncio.timeout(SEND_TIMEOUT_SECONDS):
            assert (await transport.send(SAMPLE)).outcome is Outcome.UNKNOWN
        assert (provider.attempts, len(provider.sent)) == (2, 2)

    async def test_a_repeat_sends_nothing_if_the_transport_says_so(
        self, transport: Transport, provider: Provider
    ) -> None:
        outcomes = [(await transport.send(SAMPLE)).outcome for _ in range(2)]
        assert outcomes == [Outcome.ACCEPTED] * 2
        assert len(provider.sent) == (1 if transport.deduplicates else 2)

    async def test_replies_can_leave_side_by_side(self, transport: Transport, provider: Provider) -> None:
        mails = [evolve(SAMPLE, idempotency_key=f"key-{n}", recipient=f"c{n}@example.org") for n in range(4)]
        await asyncio.gather(*map(transport.send, mails))
        assert sorted(sent.recipients for sent in provider.sent) == [(mail.recipient,) for mail in mails]

    async def test_the_check_sends_nothing(self, transport: Transport, provider: Provider) -> None:
        finding = await transport.check()
        assert finding
        assert provider.secret not in finding
        assert not provider.sent

    @pytest.mark.parametrize("fault", [Fault.REJECTS_LOGIN, Fault.UNREACHABLE])
    async def test_the_check_notices_a_fault(
        self, transport: Transport, provider: Provider, fault: Fault
    ) -> None:
        await provider.spoil(fault)
        with pytest.raises(Refusal) as refused:
            await transport.check()
        assert provider.secret not in refused.value.message


INBOX = "support@example.com"
CUSTOMER = "customer@example.org"
RETURN_PATH = "bounces@mail.example.org"
# It names another recipient than the envelope does, and claims every pass.
_HEAD = (
    f"Return-Path: <{RETURN_PATH}>\r\n"
    "Authentication-Results: mx.example.com; dmarc=pass header.from=example.org\r\n"
    "Received-SPF: pass\r\nX-Mailgun-Spf: Pass\r\nX-Spam-Tests: DKIM_VALID_AU\r\n"
    f"From: {CUSTOMER}\r\nTo: list@example.net\r\nSubject: Order\r\n\r\n"
).encode()
MAIL = _HEAD + "Grüße + 100% & more=\r\n.\r\n--xYz\r\n".encode()

Arrive = Callable[[bytes], Awaitable[None]]


class Receiver(Protocol):
    """A stand-in for a provider that got mail for INBOX from RETURN_PATH, and proved nothing about it."""

    @property
    def url(self) -> str:
        """The entry of MAILWARD_SOURCES that fits it. Make any pause between looks short."""

    @property
    def return_path(self) -> str | None:
        """RETURN_PATH, or None if the provider does not pass the envelope's sender on."""

    @property
    def passes_bytes(self) -> bool:
        """False if the provider can pass on only UTF-8."""


class Holder(Receiver, Protocol):
    """One that keeps mail until the source fetches it."""

    async def hold(self, raw: bytes) -> None: ...


class Caller(Receiver, Protocol):
    """One that calls a webhook. A `forged` request has another secret, and `at` is when it is signed."""

    @property
    def dated(self) -> bool:
        """True for a signature with a time in it, and False for a login."""

    @property
    def sent_id(self) -> str:
        """What its events call the reply that they are about."""

    def mail(self, raw: bytes, *, at: datetime | None = None, forged: bool = False) -> WebhookRequest: ...

    def event(self, trouble: Trouble | None, *, forged: bool = False) -> WebhookRequest | None:
        """About a reply to CUSTOMER, or None if it has no such event. No trouble means harmless news."""


@asynccontextmanager
async def running(url: str, sink: MemorySink) -> AsyncIterator[PollingSource]:
    [source] = make_sources([url])
    assert isinstance(source, PollingSource)
    task = asyncio.create_task(source.run(sink))
    try:
        yield source
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


async def until(condition: Callable[[], object], seconds: float = 20) -> None:
    async with asyncio.timeout(seconds):
        while not condition():
            await asyncio.sleep(0.01)


@pytest.mark.asyncio
class _SourceContract:
    """The fixture `arrive` returns once the source has stored a mail."""

    @pytest.fixture
    def sink(self) -> MemorySink:
        return MemorySink()

    async def test_mail_arrives_with_its_envelope(
        self, provider: Receiver, arrive: Arrive, sink: MemorySink
    ) -> None:
        await arrive(MAIL)
        [delivery] = sink.deliveries
        assert (delivery.raw, delivery.recipients) == (MAIL, (INBOX,))
        assert delivery.return_path == provider.return_path

    async def test_headers_that_a_sender_could_write_prove_nothing(
        self, arrive: Arrive, sink: MemorySink
    ) -> None:
        await arrive(MAIL)
        [delivery] = sink.deliveries
        assert delivery.verdict in (None, SourceVerdict())
        assert (delivery.client, delivery.trusted_receiver) == (None, None)

    async def test_a_30_mb_8_bit_mail_arrives_byte_for_byte(
        self, provider: Receiver, arrive: Arrive, sink: MemorySink
    ) -> None:
        start = bytes(range(0xF0, 0x100)) if provider.passes_bytes else "äöü€".encode()
        line = start + b"x" * 900 + b"\r\n"
        raw = _HEAD + line * (30 * 2**20 // len(line))
        await arrive(raw)
        unchanged = sink.deliveries[0].raw == raw
        assert unchanged

    async def test_mail_that_cannot_be_stored_now_comes_again(self, arrive: Arrive, sink: MemorySink) -> None:
        sink.refusals = 2
        await arrive(MAIL)
        assert [delivery.raw for delivery in sink.deliveries] == [MAIL]

    async def test_different_mails_never_share_an_id(self, arrive: Arrive, sink: MemorySink) -> None:
        await arrive(MAIL)
        await arrive(MAIL + b"More\r\n")
        first, second = (delivery.provider_id for delivery in sink.deliveries)
        assert first is None or first != second


class PollingContract(_SourceContract):
    @pytest_asyncio.fixture
    async def arrive(self, provider: Holder, sink: MemorySink) -> AsyncIterator[Arrive]:
        async def arrive(raw: bytes) -> None:
            count = len(sink.deliveries)
            await provider.hold(raw)
            await until(lambda: len(sink.deliveries) > count)

        async with running(provider.url, sink) as source:
            # A source may leave alone what was there before its first look, which it notes.
            await until(lambda: source.name in sink.notes)
            assert sink.notes[source.name] is None
            yield arrive

    async def test_mail_that_came_while_it_was_stopped_is_fetched(
        self, provider: Holder, sink: MemorySink
    ) -> None:
        async with running(provider.url, sink):
            await until(lambda: sink.notes)
        await provider.hold(MAIL)
        async with running(provider.url, sink):
            await until(lambda: sink.deliveries)
        assert sink.deliveries[0].raw == MAIL


class WebhookContract(_SourceContract):
    @pytest_asyncio.fixture
    async def source(self, provider: Caller) -> AsyncIterator[WebhookSource]:
        [source] = make_sources([provider.url])
        assert isinstance(source, WebhookSource)
        yield source
        await source.close()

    @pytest.fixture
    def arrive(self, provider: Caller, source: WebhookSource, sink: MemorySink) -> Arrive:
        async def arrive(raw: bytes) -> None:
            request = provider.mail(raw)
            for _ in range(sink.refusals):
                with pytest.raises(TryLater):
                    await source.receive(request, sink)
            await source.receive(request, sink)

        return arrive

    async def test_a_repeat_is_the_same_delivery(
        self, provider: Caller, source: WebhookSource, sink: MemorySink
    ) -> None:
        request = provider.mail(MAIL)
        await source.receive(request, sink)
        await source.receive(request, sink)
        assert sink.deliveries[0] == sink.deliveries[1]

    async def test_another_secret_stores_nothing(self, provider: Caller, source: WebhookSource) -> None:
        await _assert_unauthorized(source, provider.mail(MAIL, forged=True), MemorySink())
        if event := provider.event(Trouble.COMPLAINT, forged=True):
            await _assert_unauthorized(source, event, MemorySink())

    @pytest.mark.parametrize("body", [b"", b"{}", b"[" * 100_000, b"\xff\x00"], ids=len)
    async def test_a_request_with_no_proof_stores_nothing(
        self, provider: Caller, source: WebhookSource, sink: MemorySink, body: bytes
    ) -> None:
        request = provider.mail(MAIL)
        headers = {name: value for name, value in request.headers.items() if name == "content-type"}
        await _assert_unauthorized(source, evolve(request, headers=headers, body=body), sink)

    @pytest.mark.parametrize("hours", [-96, 1])
    async def test_a_signature_from_another_time_stores_nothing(
        self, provider: Caller, source: WebhookSource, sink: MemorySink, hours: int
    ) -> None:
        if not provider.dated:
            pytest.skip("This provider sends no time.")
        request = provider.mail(MAIL, at=datetime.now(UTC) + timedelta(hours=hours))
        await _assert_unauthorized(source, request, sink)

    async def test_a_proof_does_not_fit_a_changed_body(
        self, provider: Caller, source: WebhookSource, sink: MemorySink
    ) -> None:
        if not provider.dated:
            pytest.skip("This provider sends a login, not a signature.")
        requests = {b"support": provider.mail(MAIL), b"customer": provider.event(Trouble.COMPLAINT)}
        for word, request in requests.items():
            if request is not None:
                await source.receive(request, sink)
                changed = request.body.replace(word, b"other") if word in request.body else request.body[:-1]
                await _assert_unauthorized(source, evolve(request, body=changed), sink)

    @pytest.mark.parametrize("trouble", Trouble)
    async def test_bounces_and_complaints_become_reports(
        self, provider: Caller, source: WebhookSource, sink: MemorySink, trouble: Trouble
    ) -> None:
        await source.receive(_event(provider, trouble), sink)
        [report] = sink.reports
        assert (report.trouble, report.recipients) == (trouble, (CUSTOMER,))
        assert provider.sent_id in report.quoted_ids

    async def test_other_events_are_taken_and_ignored(
        self, provider: Caller, source: WebhookSource, sink: MemorySink
    ) -> None:
        await source.receive(_event(provider, None), sink)
        assert (sink.deliveries, sink.reports) == ([], [])


def _event(provider: Caller, trouble: Trouble | None) -> WebhookRequest:
    return provider.event(trouble) or pytest.skip("This provider has no such event.")


async def _assert_unauthorized(source: WebhookSource, request: WebhookRequest, sink: MemorySink) -> None:
    before = deepcopy(sink)
    with pytest.raises(Refusal) as refused:
        await source.receive(request, sink)
    assert refused.value.code is Code.UNAUTHORIZED
    assert sink == before
