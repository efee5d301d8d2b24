"""The listener under uvloop, as it runs in production, spoken to over real sockets."""

import asyncio
import smtplib
import socket
import ssl
import threading
import time
import tracemalloc
from contextlib import ExitStack
from email.utils import parsedate_to_datetime
from ipaddress import ip_network
from itertools import pairwise

import pytest
import trustme
import uvloop
from hypothesis import given, settings
from hypothesis import strategies as st

from mailward.domain.errors import QuarantineFull, TryLater
from mailward.domain.mail import MAX_MAIL_BYTES, Client, Delivery
from mailward.entrypoints.smtp.data import DataReader
from mailward.entrypoints.smtp.limits import SmtpLimits
from mailward.entrypoints.smtp.listener import SmtpListener

AGENT, SENDER = "agent@example.org", "customer@example.com"
ENVELOPE = f"MAIL FROM:<{SENDER}>\r\nRCPT TO:<{AGENT}>\r\nDATA\r\n".encode()
MAIL = b"Subject: Order\r\n\r\nHello\r\n"
OK, GO_ON = "250 2.0.0", "354 End w"


class FakeIntake:
    def __init__(self):
        self.deliveries, self.failure, self.result = [], None, ["stored"]
        self.entered, self.commit = threading.Event(), threading.Event()
        self.commit.set()

    async def hosts(self, recipient):
        await asyncio.sleep(0)
        if recipient.startswith("down@"):
            raise TryLater("The database did not answer.")
        return recipient == "postmaster" or (recipient.endswith("@example.org") and "nobody" not in recipient)

    async def deliver(self, delivery):
        self.entered.set()
        while not self.commit.is_set():
            await asyncio.sleep(0.002)
        if self.failure:
            raise self.failure
        self.deliveries.append(delivery)
        return self.result


class Wire:
    """A client that sends exactly the bytes it is given."""

    def __init__(self, sock):
        self.sock, self.lines = sock, sock.makefile("rb")

    def ask(self, data=b"", count=1):
        """The start of each of the next answers; "" once the server has closed."""
        if data:
            self.sock.sendall(data)
        return [self._answer() for _ in range(count)]

    def _answer(self):
        while (line := self.lines.readline())[3:4] == b"-":
            pass
        return line[:9].decode()

    def begin(self):
        assert self.ask(ENVELOPE, 3) == [OK, OK, GO_ON]
        return self

    def send(self, raw=MAIL):
        return self.begin().ask(raw + b".\r\n")[0]

    def close(self):
        self.lines.close()
        self.sock.close()


class Server:
    def __init__(self, loop, cleanup, tls=None, relays=(), **limits):
        self.loop, self.cleanup, self.intake = loop, cleanup, FakeIntake()
        self.listener = SmtpListener(
            self.intake,
            hostname="mx.example.org",
            tls=tls,
            trusted_relays=relays,
            limits=SmtpLimits(**limits),
        )
        self.port = self.run(self.listener.start("127.0.0.1", 0)).result()
        cleanup.callback(lambda: self.run(self.listener.stop()).result())

    def run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop)

    def dial(self, source="127.0.0.1"):
        wire = Wire(socket.create_connection(("127.0.0.1", self.port), 10, (source, 0)))
        self.cleanup.callback(wire.close)
        return wire

    def greeted(self):
        wire = self.dial()
        assert [answer[:3] for answer in wire.ask() + wire.ask(b"EHLO mx.example.com\r\n")] == ["220", "250"]
        return wire

    def client(self):
        return smtplib.SMTP("127.0.0.1", self.port, local_hostname="mx.example.com", timeout=10)

    def received(self):
        return [delivery.raw for delivery in self.intake.deliveries]


@pytest.fixture(scope="module")
def loop():
    loop = uvloop.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    yield loop
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()


@pytest.fixture
def serve(loop):
    unhandled = []
    loop.set_exception_handler(lambda _, context: unhandled.append(context))
    with ExitStack() as cleanup:
        yield lambda **options: Server(loop, cleanup, **options)
    assert unhandled == []


@pytest.fixture(scope="module")
def contexts():
    authority = trustme.CA()
    server, client = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), ssl.create_default_context()
    authority.issue_cert("127.0.0.1").configure_cert(server)
    authority.configure_trust(client)
    return server, client


def eventually(condition):
    deadline = time.monotonic() + 10
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def of_size(size):
    return b"x" * (size - 2) + b"\r\n"


def test_mail_arrives_byte_for_byte_with_its_envelope(serve):
    server = serve()
    raw = ".first\r\n\r\n.\r\n..\r\nGrüße\x00\r\n".encode() + of_size(100_000)
    recipients = ["büro@example.org", "postmaster", "büro@example.org"]
    with server.client() as client:
        client.sendmail("künde@example.com", recipients, raw, ["SMTPUTF8", "BODY=8BITMIME"])
        assert client.esmtp_features == {
            "size": str(MAX_MAIL_BYTES),
            **dict.fromkeys(["8bitmime", "smtputf8", "pipelining", "enhancedstatuscodes"], ""),
        }
    client = Client("127.0.0.1", "mx.example.com")
    assert server.intake.deliveries == [
        Delivery("smtp", raw, ("büro@example.org", "postmaster"), "künde@example.com", client)
    ]


def test_dots_after_a_bare_line_feed_are_kept_as_they_came(serve):
    server = serve()
    raw = b"Subject: Dots\n\nSee\n../manual\n...\nend\r\n"
    with server.client() as client:
        client.ehlo()
        client.mail(SENDER)
        client.rcpt(AGENT)
        client.docmd("DATA")
        client.send(raw + b".\r\n")
        assert client.getreply()[0] == 250
    assert server.received() == [raw]


@pytest.mark.parametrize(
    ("command", "return_path"),
    [
        ("MAIL FROM:<>", ""),
        ("mail from: <A@Example.com>  size=10 ", "A@Example.com"),
        ("MAIL FROM:a@example.com", "a@example.com"),
        ("MAIL FROM:<@relay.example,@b.example:a@example.com> AUTH=<>", "a@example.com"),
        ('MAIL FROM:<"a> b"@example.com>', '"a> b"@example.com'),
    ],
)
def test_a_return_path_is_read_as_clients_write_it(serve, command, return_path):
    server = serve()
    script = f"{command}\r\nRCPT TO:<{AGENT}>\nDATA\r\n.\r\n".encode()
    assert server.greeted().ask(script, 4) == [OK, OK, GO_ON, OK]
    assert [(d.return_path, d.raw) for d in server.intake.deliveries] == [(return_path, b"")]


@pytest.mark.parametrize(
    ("script", "answer"),
    [
        (b"RCPT TO:<agent@example.org>", "503"),
        (b"MAIL FROM:<>\r\nDATA", "503"),
        (b"MAIL FROM:<>\r\nMAIL FROM:<>", "503"),
        (b"MAIL FROM:<>\r\nRCPT TO:<agent@example.org>\r\nRSET\r\nDATA", "503"),
        (b"MAIL FROM:<>\r\nRCPT TO:<>", "501"),
        (b"MAIL FROM:<>\r\nRCPT TO:<agent@example.org> NOTIFY=NEVER", "555"),
        (b"MAIL FROM:<>\r\nRCPT TO:<down@example.org>", "451"),
        (b"MAIL FROM:", "501"),
        (b"MAIL TO:<a@example.com>", "501"),
        (b"MAIL FROM:<a@example.com", "501"),
        (b"MAIL FROM:<a\x00@example.com>", "501"),
        (b"MAIL FROM:<\xff@example.com>", "501"),
        (b"MAIL FROM:<> SIZE=big", "555"),
        (b"EHLO", "501"),
        (b"AUTH PLAIN AGEAYg==", "502"),
        (b"STARTTLS", "502"),
        (b"EXPN staff", "502"),
        (b"", "502"),
    ],
)
def test_a_wrong_command_is_refused_and_the_session_goes_on(serve, script, answer):
    wire = serve().greeted()
    assert wire.ask(script + b"\r\n", script.count(b"\n") + 1)[-1][:3] == answer
    assert wire.ask(b"RSET\r\n") == [OK]
    assert wire.send() == OK


def test_unknown_and_foreign_recipients_read_the_same_and_vrfy_reveals_nothing(serve):
    with serve().client() as client:
        client.ehlo()
        assert client.verify(AGENT) == client.verify("nobody@example.org")
        client.mail(SENDER)
        unknown, foreign = client.rcpt("nobody@example.org"), client.rcpt("agent@other.example")
        assert unknown == foreign == (550, b"5.1.1 No such mailbox")


def test_a_browsers_post_is_cut_off(serve):
    assert serve().greeted().ask(b"POST / HTTP/1.1\r\n\r\n" + ENVELOPE, 2) == ["421 4.7.0", ""]


@pytest.mark.parametrize(
    ("failure", "answer"),
    [
        (TryLater("The database did not answer."), "451 4.3.0"),
        (QuarantineFull(), "452 4.2.2"),
        (RuntimeError("a fault"), "451 4.3.0"),
        (None, "550 5.1.1"),
    ],
)
def test_mail_that_was_not_stored_is_never_acknowledged(serve, caplog, failure, answer):
    server = serve()
    server.intake.failure, server.intake.result = failure, []
    wire = server.greeted()
    assert wire.send() == answer
    assert ("a fault" in caplog.text) == isinstance(failure, RuntimeError)
    server.intake.failure, server.intake.result = None, ["stored"]
    assert wire.send() == OK


def test_the_250_waits_for_the_commit(serve):
    server = serve()
    server.intake.commit.clear()
    wire = server.greeted().begin()
    wire.sock.sendall(MAIL + b".\r\nNOOP\r\n")
    assert server.intake.entered.wait(10)
    wire.sock.settimeout(0.05)
    with pytest.raises(TimeoutError):
        wire.sock.recv(1)
    wire.sock.settimeout(10)
    server.intake.commit.set()
    assert wire.ask(count=2) == [OK, OK]


def test_pipelined_mails_are_answered_in_order_after_the_client_stops_sending(serve):
    server = serve()
    wire, mails = server.greeted(), [of_size(size) for size in range(10_000, 10_050)]
    stranger = ENVELOPE.replace(b"DATA", b"RCPT TO:<nobody@example.org>\r\nDATA")
    wire.sock.sendall(b"".join(stranger + raw + b".\r\n" for raw in mails) + b"QUIT\r\n")
    wire.sock.shutdown(socket.SHUT_WR)
    assert wire.ask(count=252) == [OK, OK, "550 5.1.1", GO_ON, OK] * 50 + ["221 2.0.0", ""]
    assert server.received() == mails


@pytest.mark.parametrize(
    "false_end", [b"\n.\n", b"\n.\r\n", b"\r\n.\n", b"\r.\r", b"\r\n.\r", b"\r\n\x00.\r\n"]
)
def test_no_other_ending_smuggles_a_second_mail(serve, false_end):
    server = serve()
    assert server.greeted().send(b"Hello" + false_end + ENVELOPE + MAIL) == OK
    (raw,) = server.received()
    assert raw.startswith(b"Hello") and raw.endswith(ENVELOPE + MAIL)


@pytest.mark.parametrize(("network", "receiver"), [("127.0.0.0/8", "relay.example"), ("192.0.2.0/24", None)])
def test_only_a_peer_in_a_relays_network_names_a_trusted_receiver(serve, network, receiver):
    server = serve(relays=[(ip_network("::/0"), "six.example"), (ip_network(network), "relay.example")])
    server.greeted().send()
    assert server.intake.deliveries[0].trusted_receiver == receiver


def test_mail_arrives_under_starttls(serve, contexts):
    server = serve(tls=contexts[0])
    with server.client() as client:
        client.starttls(context=contexts[1])
        client.sendmail(SENDER, [AGENT], of_size(1_000_000))
        assert not client.has_extn("starttls")
    assert server.received() == [of_size(1_000_000)]


def test_nothing_said_in_the_clear_counts_after_starttls(serve, contexts):
    plain = serve(tls=contexts[0]).greeted()
    assert plain.ask(b"MAIL FROM:<>\r\nSTARTTLS\r\nEHLO injected.example\r\n", 2) == [OK, "220 2.0.0"]
    secure = Wire(contexts[1].wrap_socket(plain.sock, server_hostname="127.0.0.1"))
    assert secure.ask(ENVELOPE + b"STARTTLS\r\n", 4) == ["503 5.5.1"] * 3 + ["502 5.5.1"]
    secure.close()


@pytest.mark.parametrize("instead", [b"NOOP\r\n" * 5, b"", None], ids=["plain text", "silence", "hang-up"])
def test_a_failed_handshake_frees_its_connection(serve, contexts, instead):
    server = serve(tls=contexts[0], connections=1, idle_seconds=0.3)
    wire = server.greeted()
    assert wire.ask(b"STARTTLS\r\n") == ["220 2.0.0"]
    wire.close() if instead is None else wire.sock.sendall(instead)
    eventually(lambda: server.dial().ask()[0].startswith("220"))


@pytest.mark.parametrize(("size", "answer"), [(1_000, OK), (1_001, "552 5.3.4"), (10_000, "552 5.3.4")])
def test_the_size_limit_holds_at_mail_and_after_data(serve, size, answer):
    server = serve(mail_bytes=1_000)
    wire = server.greeted()
    assert wire.ask(b"MAIL FROM:<> SIZE=%d\r\nRSET\r\n" % size, 2) == [answer, OK]
    assert wire.send(b".." + of_size(size - 1)) == answer
    assert wire.send() == OK
    assert len(server.received()) == 1 + (answer == OK)


def test_the_largest_mail_is_accepted_and_ten_times_that_is_not_buffered(serve):
    server, megabyte = serve(), of_size(2**20)
    wire = server.greeted()
    tracemalloc.start()
    try:
        for times, answer in [(10, "552 5.3.4"), (1, OK)]:
            wire.begin()
            for _ in range(times * MAX_MAIL_BYTES // 2**20):
                wire.sock.sendall(megabyte)
            assert wire.ask(b".\r\n") == [answer]
        assert tracemalloc.get_traced_memory()[1] < 1.3 * MAX_MAIL_BYTES
    finally:
        tracemalloc.stop()
    assert [len(raw) for raw in server.received()] == [MAX_MAIL_BYTES]


@pytest.mark.parametrize(("size", "answer"), [(400, OK), (401, "452 4.3.1"), (10_000, "452 4.3.1")])
def test_mail_counts_against_the_shared_buffer_until_it_is_stored(serve, size, answer):
    server = serve(buffered_bytes=1_000, small_mail_bytes=0)
    server.intake.commit.clear()
    first, second = server.greeted().begin(), server.greeted().begin()
    first.sock.sendall(of_size(600) + b".\r\n")
    assert server.intake.entered.wait(10)
    server.intake.entered.clear()
    second.sock.sendall(of_size(size) + b".\r\n")
    assert server.intake.entered.wait(10) if answer == OK else second.ask() == [answer]
    server.intake.commit.set()
    assert first.ask() == [OK]
    assert answer != OK or second.ask() == [OK]
    assert second.send(of_size(1_000)) == OK


def test_a_client_that_hangs_up_in_mid_mail_leaves_nothing_behind(serve):
    server = serve(buffered_bytes=1_000, small_mail_bytes=0)
    quitter, wire = server.greeted().begin(), server.greeted()
    quitter.sock.sendall(of_size(900))
    quitter.close()
    eventually(lambda: wire.send(of_size(1_000)) == OK)
    assert server.received() == [of_size(1_000)]


def test_recipients_past_the_limit_are_deferred_and_the_others_get_the_mail(serve):
    server = serve()
    recipients = [f"agent{number}@example.org" for number in range(1_000)]
    with server.client() as client:
        refused = client.sendmail(SENDER, recipients, MAIL)
    assert refused == dict.fromkeys(recipients[100:], (452, b"4.5.3 Too many recipients"))
    assert server.intake.deliveries[0].recipients == tuple(recipients[:100])


@pytest.mark.parametrize(("limit", "other"), [("connections", "421"), ("connections_per_address", "220")])
def test_connections_past_a_limit_are_turned_away_until_one_ends(serve, limit, other):
    server = serve(**{limit: 3})
    admitted = [server.greeted() for _ in range(3)]
    assert [server.dial().ask(count=2) for _ in range(27)] == [["421 4.7.0", ""]] * 27
    assert server.dial(source="127.0.0.2").ask()[0][:3] == other
    admitted[0].close()
    eventually(lambda: server.dial().ask()[0].startswith("220"))


@pytest.mark.parametrize(("length", "answer"), [(2_048, OK), (2_049, "500 5.5.2"), (20_480, "500 5.5.2")])
def test_the_length_of_a_command_is_limited(serve, length, answer):
    assert serve().greeted().ask(b"NOOP " + of_size(length - 5)) == [answer]


@pytest.mark.parametrize("count", [5, 6, 50])
def test_a_session_ends_past_its_errors(serve, count):
    wire = serve(errors=5).greeted()
    ending = ["221 2.0.0"] if count == 5 else ["502 5.5.1", "421 4.7.0"]
    expected = ["502 5.5.1"] * 5 + [*ending, ""]
    assert wire.ask(b"WHAT\r\n" * count + b"QUIT\r\n", len(expected)) == expected


def test_a_session_ends_past_its_commands_without_a_mail(serve):
    wire = serve(commands=5).greeted()
    assert [wire.send() for _ in range(4)] == [OK] * 4
    assert wire.ask(b"NOOP\r\n" * 50, 7) == [OK] * 5 + ["421 4.7.0", ""]


def test_a_silent_client_is_dropped_but_not_one_that_talks_or_waits_for_us(serve):
    server = serve(idle_seconds=0.4)
    server.intake.commit.clear()
    silent, stalled, waiting = server.greeted(), server.greeted().begin(), server.greeted().begin()
    waiting.sock.sendall(b".\r\n")
    talking = server.greeted()
    for _ in range(12):
        time.sleep(0.05)
        assert talking.ask(b"NOOP\r\n") == [OK]
    assert silent.ask(count=2) == stalled.ask(count=2) == ["421 4.4.2", ""]
    server.intake.commit.set()
    assert waiting.ask() == [OK]


def test_a_trickle_cannot_keep_data_open(serve):
    server = serve(data_seconds=0.3)
    wire = server.greeted().begin()
    with pytest.raises(ConnectionError):
        for _ in range(500):
            wire.sock.sendall(b"x")
            time.sleep(0.02)
    assert server.received() == []


def test_stop_lets_mail_in_flight_finish_and_turns_the_rest_away(serve):
    server = serve()
    idle, sending = server.greeted(), server.greeted().begin()
    stopping = server.run(server.listener.stop())
    assert idle.ask(count=2) == ["421 4.3.2", ""]
    with pytest.raises(ConnectionRefusedError):
        server.dial()
    assert sending.ask(MAIL + b".\r\n", 3) == [OK, "421 4.3.2", ""]
    stopping.result(5)
    assert server.received() == [MAIL]


def test_stop_gives_up_on_mail_that_takes_too_long(serve):
    server = serve(stop_seconds=0.05)
    server.intake.commit.clear()
    stalled, waiting = server.greeted().begin(), server.greeted().begin()
    waiting.sock.sendall(b".\r\n")
    assert server.intake.entered.wait(10)
    server.run(server.listener.stop()).result(5)
    assert stalled.ask(count=2) == waiting.ask(count=2) == ["421 4.3.2", ""]


def test_a_busy_port_raises(serve):
    server = serve()
    second = SmtpListener(FakeIntake(), hostname="mx.example.org", tls=None, trusted_relays=[])
    with pytest.raises(OSError, match="in use"):
        server.run(second.start("127.0.0.1", server.port)).result()


def read_line_by_line(stream):
    """The mail and what follows it, as RFC 5321 4.5.2 words it; None if it does not end."""
    *lines, last = stream.split(b"\r\n")
    if b"." not in lines:
        return None
    end = lines.index(b".")
    mail = b"".join(line.removeprefix(b".") + b"\r\n" for line in lines[:end])
    return mail, b"\r\n".join([*lines[end + 1 :], last])


def read_in_chunks(stream, cuts):
    reader = DataReader()
    for start, end in pairwise([0, *sorted(cuts), len(stream)]):
        if (rest := reader.feed(stream[start:end])) is not None:
            assert reader.size == len(reader.mail())
            return reader.mail(), rest + stream[end:]
    return None


@settings(max_examples=500)
@given(st.lists(st.sampled_from([b"\r\n", b"\r", b"\n", b".", b"a", b"\r\n.", b".\r\n"])), st.data())
def test_data_reads_the_same_however_it_is_cut(pieces, data):
    stream = b"".join(pieces)
    cuts = data.draw(st.lists(st.integers(0, len(stream))))
    assert read_in_chunks(stream, cuts) == read_line_by_line(stream)
    assert read_in_chunks(stream, range(len(stream))) == read_line_by_line(stream)


@pytest.mark.parametrize("line_end", [b"\r\n", b"\n"])
def test_the_received_header_names_the_client_and_takes_no_structure_from_it(serve, line_end):
    server = serve()
    with smtplib.SMTP("127.0.0.1", server.port, local_hostname="mx(a);b.example") as client:
        client.sendmail(SENDER, [AGENT], MAIL.replace(b"\r\n", line_end))
        client.sendmail(SENDER, [AGENT], b" No header\r\n")
    traced, headless = server.intake.deliveries
    origin, receiver, moment, rest = traced.trace.split(line_end)
    assert (origin, rest, headless.trace) == (b"Received: from mx?a??b.example ([127.0.0.1])", b"", b"")
    assert receiver.endswith(b"(Mailward) with ESMTP;")
    assert parsedate_to_datetime(moment.decode()).tzinfo
