"""Senders that take up the listener's memory, and others who must get through all the same."""

import logging
from contextlib import suppress

import pytest

from mailward.domain.mail import MAX_MAIL_BYTES
from mailward.entrypoints.telemetry.meters import METERS, Deferral
from tests.e2e.smtp import test_listener
from tests.e2e.smtp.test_listener import OK, of_size

loop, serve = test_listener.loop, test_listener.serve
MIB = 1024**2


@pytest.fixture(autouse=True)
def fresh_meters(monkeypatch):
    monkeypatch.setattr(METERS, "deferrals", type(METERS.deferrals)())
    monkeypatch.setattr(METERS, "_logged_at", {})


def greeted_from(server, source):
    wire = server.dial(source)
    assert [answer[:3] for answer in wire.ask() + wire.ask(b"EHLO mx.example.com\r\n")] == ["220", "250"]
    return wire


def stall(server, source, size):
    wire = greeted_from(server, source).begin()
    wire.sock.sendall(of_size(size))
    return wire


def test_stalled_uploads_from_one_address_leave_room_for_everybody_else(serve, caplog):
    server = serve()
    with caplog.at_level(logging.WARNING):
        stalled = [stall(server, "127.0.0.2", MAX_MAIL_BYTES - MIB) for _ in range(4)]

        assert greeted_from(server, "127.0.0.3").send(of_size(30 * MIB)) == OK
        assert greeted_from(server, "127.0.0.2").send() == OK
        assert sorted(wire.ask(b".\r\n")[0][:3] for wire in stalled) == ["250", "452", "452", "452"]
    assert METERS.deferrals == {Deferral.ADDRESS_SHARE: 3}
    assert caplog.messages.count("deferred") == 1


def test_large_mail_from_many_addresses_cannot_take_the_room_of_small_mail(serve):
    server = serve(buffered_bytes=5 * MIB)
    server.intake.commit.clear()
    stall(server, "127.0.0.2", 4 * MIB).sock.sendall(b".\r\n")
    assert server.intake.entered.wait(10)

    assert greeted_from(server, "127.0.0.3").send(of_size(2 * MIB))[:3] == "452"
    small = stall(server, "127.0.0.3", MIB - 1)
    small.sock.sendall(b".\r\n")
    server.intake.commit.set()
    assert (small.ask(), METERS.deferrals) == ([OK], {Deferral.MEMORY: 1})


def test_an_upload_that_only_trickles_is_dropped_and_its_room_is_free_again(serve):
    server = serve(pace_seconds=0.5, buffered_bytes=5 * MIB)
    wire = stall(server, "127.0.0.2", 4 * MIB)
    with suppress(OSError):
        wire.sock.sendall(b"a little more\r\n")

    assert wire.ask()[0][:3] == "421"
    assert METERS.deferrals == {Deferral.TOO_SLOW: 1}
    assert greeted_from(server, "127.0.0.3").send(of_size(4 * MIB)) == OK
