"""A mailbox moves to another Dovecot, and its old mail is copied in bit by bit."""

from datetime import UTC, datetime, timedelta

import pytest
from attrs import evolve

from mailward.adapters.memory.sink import MemorySink
from mailward.adapters.providers.services.imap_checkpoint import Checkpoint
from tests.adapters.providers.test_imap import LAST_YEAR, first_start, mail, read_up_to, received, subjects
from tests.adapters.providers.test_imap_sent import sent_subjects
from tests.support.polling import running, until
from tests.support.servers.dovecot import Dovecot, Mailbox


@pytest.fixture(scope="module")
def servers():
    with Dovecot() as old, Dovecot() as new:
        yield old, new


def aged(subject, days):
    moment = datetime.now(UTC) - timedelta(days=days)
    return received(mail(subject, moment), moment)


async def read_for_a_month(mailbox):
    sink = MemorySink()
    await first_start(mailbox.url(), sink)
    (key,) = (key for key in sink.checkpoints if key.startswith("imap:"))
    checkpoint = Checkpoint.load(sink.checkpoints[key])
    sink.checkpoints[key] = evolve(checkpoint, started=checkpoint.started - 30 * 24 * 3600).dump()
    return sink


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
async def test_only_new_mail_is_read_however_late_the_old_is_copied(servers, host):
    old = servers[0].mailbox()
    new, sink = Mailbox(servers[1], old.user), await read_for_a_month(old)
    old.add(latest := aged("latest\r\nMessage-ID: <1@example.org>", 0))
    await read_up_to("latest", old.url(), sink)
    with new.client() as client:
        client.create_folder("Sent")
    new.add(aged("came to the new server", 1), arrived=datetime.now(UTC) - timedelta(days=1))
    new.add(aged("copied early", 10), aged("first", 0))
    url = new.url().replace("127.0.0.1", host)
    await read_up_to("first", url, sink)

    new.add(mail("old answer", LAST_YEAR), mail("new answer"), folder="Sent")
    wrong_clock = received(mail("wrong clock", LAST_YEAR), datetime.now(UTC))
    new.add(
        received(latest, datetime.now(UTC)),
        aged("copied late", 10),
        mail("unstamped", LAST_YEAR),
        wrong_clock,
    )
    await read_up_to("wrong clock", url, sink)

    assert subjects(sink) == ["latest", "came to the new server", "first", "wrong clock"]
    assert sent_subjects(sink) == ["new answer"]

    real = aged("real\r\nMessage-ID: <2@example.org>", 0)
    new.add(real + b"Forged.\r\n", real, aged("last", 0))
    await read_up_to("last", url, sink)
    assert subjects(sink)[4:] == ["real", "real", "last"]


async def test_under_another_login_all_earlier_mail_is_left_alone(servers):
    new, sink = servers[1].mailbox(), await read_for_a_month(old := servers[0].mailbox())
    old.add(aged("latest", 0))
    await read_up_to("latest", old.url(), sink)
    new.add(aged("somebody else's", 0))
    known = set(sink.checkpoints)
    async with running(new.url(), sink):
        await until(lambda: any(key.startswith("imap:") for key in sink.checkpoints.keys() - known))

    new.add(aged("copied late", 1), aged("new", 0))
    await read_up_to("new", new.url(), sink)

    assert subjects(sink) == ["latest", "new"]
