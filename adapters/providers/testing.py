"""The contract that every transport keeps, as tests to run on your own. Needs pytest and pytest-asyncio.

Subclass `TransportContract` in a test module, and give it a `provider` fixture: a `Provider`.
"""

import asyncio
from collections.abc import AsyncIterator, Sequence
from datetime import UTC, datetime
from email.message import EmailMessage
from enum import StrEnum
from pathlib import Path
from typing import Protocol

import pytest
import pytest_asyncio
from attrs import evolve, frozen

from mailward.adapters.providers.registry import make_transport
from mailward.domain.errors import Refusal
from mailward.domain.mail import Mailbox
from mailward.domain.outgoing import AUTOMATIC_REPLY_HEADERS, Outcome, OutgoingMail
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
