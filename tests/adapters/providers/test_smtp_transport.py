import asyncio
import ssl
from contextlib import asynccontextmanager

import dkim
import pytest
import trustme
from attrs import evolve

from mailward.adapters.mail.auth.signing import DkimSigner, generate_dkim_key
from mailward.adapters.providers import tls
from mailward.adapters.providers.registry import make_transport
from mailward.adapters.providers.services import smtp_connections
from mailward.adapters.providers.testing import SAMPLE
from mailward.domain.outgoing import Outcome
from tests.support.polling import until
from tests.support.servers.relay import DROP, STALL, Relay

LOGIN = ("me@example.com", "pass/word+")


async def send(url, mail=SAMPLE, signer=None):
    async with transport_to(url, signer) as transport:
        return await transport.send(mail)


@asynccontextmanager
async def transport_to(url, signer=None):
    transport = make_transport(url, maildir=None, domain="example.com", signer=signer)
    try:
        yield transport
    finally:
        await transport.close()


@pytest.fixture
def certificate(tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    return context


@pytest.mark.parametrize("implicit", [True, False])
async def test_a_login_goes_only_to_a_relay_with_a_valid_certificate(certificate, tmp_path, implicit):
    with Relay(login=LOGIN, tls=certificate, implicit_tls=implicit) as relay:
        refused = await send(relay.url)
        assert (refused.outcome, relay.logins) == (Outcome.TRANSIENT, [])
        assert "CERTIFICATE_VERIFY_FAILED" in refused.detail
        assert (await send(f"{relay.url}?ca={tmp_path}/ca.pem")).outcome is Outcome.ACCEPTED
        assert relay.received[0].secured


@pytest.mark.parametrize("login", [LOGIN, None])
async def test_a_relay_elsewhere_gets_nothing_without_tls(monkeypatch, login):
    monkeypatch.setattr(tls, "is_loopback", lambda host: False)
    with Relay(login=login) as relay:
        result = await send(relay.url)
        assert (result.outcome, relay.logins, relay.received) == (Outcome.TRANSIENT, [], [])
        assert "STARTTLS" in result.detail


async def test_a_local_relay_with_a_certificate_of_its_own_making_works(certificate):
    with Relay(tls=certificate) as relay:
        assert (await send(relay.url)).outcome is Outcome.ACCEPTED


@pytest.mark.parametrize(
    ("step", "fault", "outcome"),
    [
        ("sender_faults", "553 5.7.1 Not your address", Outcome.TRANSIENT),
        ("recipient_faults", "550 5.1.1 No such user", Outcome.PERMANENT),
        ("recipient_faults", "450 4.2.0 Greylisted", Outcome.TRANSIENT),
        ("recipient_faults", "554 5.7.1 <customer@example.org>: Relay access denied", Outcome.TRANSIENT),
        ("recipient_faults", DROP, Outcome.TRANSIENT),
        ("data_faults", "554 5.5.1 No", Outcome.PERMANENT),
        ("data_faults", DROP, Outcome.TRANSIENT),
        ("data_faults", STALL, Outcome.TRANSIENT),
        ("faults", "421 4.3.2 Shutting down", Outcome.TRANSIENT),
        ("faults", "550 5.4.5 Daily user sending limit exceeded", Outcome.TRANSIENT),
        ("recipient_faults", "551 5.7.1 Not authorised to send from this header address", Outcome.TRANSIENT),
        ("faults", "551 5.7.1 Not authorised to send from this header address", Outcome.TRANSIENT),
        ("faults", "554 5.2.252 SendAsDenied; me@example.com not allowed to send as x", Outcome.TRANSIENT),
        ("faults", "550 The from address does not match a verified Sender Identity.", Outcome.TRANSIENT),
        ("recipient_faults", "553 5.1.8 Domain of sender address does not exist", Outcome.TRANSIENT),
        ("faults", "550 5.7.1 Message rejected as spam", Outcome.PERMANENT),
        ("faults", "gibberish", Outcome.UNKNOWN),
    ],
)
async def test_only_what_follows_the_final_dot_can_be_unknown(step, fault, outcome):
    with Relay() as relay:
        getattr(relay, step).append(fault)
        assert (await send(f"{relay.url}?timeout=2")).outcome is outcome
        assert relay.attempts == (step == "faults")


async def test_an_international_address_needs_smtputf8():
    mail = evolve(SAMPLE, recipient="用户@example.org")
    with Relay() as modern, Relay(smtputf8=False) as old:
        assert (await send(modern.url, mail)).outcome is Outcome.ACCEPTED
        assert modern.received[0].recipients == (mail.recipient,)
        assert (await send(old.url, mail)).outcome is Outcome.PERMANENT


async def test_the_signature_survives_the_wire(tmp_path):
    generate_dkim_key(tmp_path / "key.pem")
    signer = DkimSigner(tmp_path / "key.pem", "example.com", "mailward")
    with Relay() as relay:
        await send(relay.url, evolve(SAMPLE, text="One\r.\rTwo\n.\n..three"), signer)
    [relayed] = relay.received
    assert relayed.raw.endswith(b"\r\n\r\nOne\r\n.\r\nTwo\r\n.\r\n..three\r\n")
    assert dkim.verify(relayed.raw, dnsfunc=lambda name, timeout: signer.record.encode())


async def test_microsofts_refusal_of_a_password_keeps_the_reply_and_names_the_remedy():
    with Relay(login=LOGIN) as relay:
        relay.login_refusal = "550 5.7.30 Basic authentication is not supported for Client Submission."
        result = await send(relay.url)
    assert result.outcome is Outcome.TRANSIENT
    assert "5.7.30" in result.detail and "mailward oauth" in result.detail


async def test_a_reply_asks_exchange_for_no_automatic_answer_but_a_bounce():
    with Relay() as relay:
        await send(relay.url)
    assert relay.received[0].message["X-Auto-Response-Suppress"] == "DR, RN, NRN, OOF, AutoReply"


async def test_a_burst_shares_logins_and_each_mail_has_its_own_recipient_alone():
    recipients = [f"customer{n}@example.org" for n in range(45)]
    with Relay(login=LOGIN) as relay:
        async with transport_to(relay.url) as transport:
            for recipient in recipients[:41]:
                await transport.send(evolve(SAMPLE, recipient=recipient))
            assert len(relay.logins) == 3
            await asyncio.gather(
                *(transport.send(evolve(SAMPLE, recipient=each)) for each in recipients[41:])
            )
        assert sorted(each.recipients for each in relay.received) == sorted((each,) for each in recipients)


@pytest.mark.parametrize(
    "fault", [DROP, "421 4.7.0 Too many messages", "452 4.5.3 No more on this connection"]
)
async def test_a_kept_connection_that_the_relay_has_given_up_costs_no_attempt(fault):
    with Relay(login=LOGIN) as relay:
        async with transport_to(relay.url) as transport:
            await transport.send(SAMPLE)
            relay.sender_faults.append(fault)
            assert (await transport.send(SAMPLE)).outcome is Outcome.ACCEPTED
        assert (len(relay.logins), len(relay.received)) == (2, 2)


async def test_a_mail_that_was_stopped_does_not_leave_with_the_next_one():
    async def no():
        return False

    with Relay() as relay:
        async with transport_to(relay.url) as transport:
            await transport.send(SAMPLE)
            stopped = await transport.send_staged(evolve(SAMPLE, text="Withdrawn"), no)
            await transport.send(SAMPLE)
        assert stopped.outcome is Outcome.TRANSIENT
        assert [each.raw for each in relay.received] == [relay.received[0].raw] * 2


async def test_an_idle_connection_is_closed(monkeypatch):
    monkeypatch.setattr(smtp_connections, "_IDLE_SECONDS", 0.01)
    with Relay() as relay:
        async with transport_to(relay.url) as transport:
            await transport.send(SAMPLE)
            await until(lambda: relay.goodbyes)
