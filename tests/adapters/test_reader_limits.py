"""Each mail here is read by a new interpreter under caps, so that a crash or a hang fails just its test."""

import json
import subprocess
import sys

import psutil
import pytest

from mailward.adapters.mail.html.text import MAX_HTML_NESTING
from mailward.adapters.mail.reading import headers, parsing
from mailward.adapters.mail.reading.mime import MAX_NESTING, MAX_PARTS
from mailward.adapters.mail.reading.parsing import MAX_TEXT_CHARS, TEXT_CUT
from mailward.adapters.mail.reading.reader import MimeReader
from mailward.adapters.mail.reading.workers import MAX_MEMORY_BYTES, Workers
from mailward.domain.mail import MAX_MAIL_BYTES, UnreadableMail
from tests.support.raw_mail import FROM, attached, headed, html, multipart, part, plain

CAPPED_READER = """
import asyncio, json, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2 * 1024**3,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
from mailward.adapters.mail.reading.reader import MimeReader
from mailward.domain.mail import UnreadableMail

async def outcome(reader, path):
    try:
        return (await reader.parse(open(path, "rb").read(), None)).text[:5]
    except UnreadableMail as refusal:
        return str(refusal)

async def outcomes(reader):
    return [await outcome(reader, path) for path in sys.argv[1:]]

print(json.dumps(asyncio.run(outcomes(MimeReader({})))))
"""


@pytest.fixture
def outcomes(tmp_path):
    def read(*mails):
        paths = [tmp_path / str(number) for number in range(len(mails))]
        for path, raw in zip(paths, mails, strict=True):
            path.write_bytes(raw)
        done = subprocess.run(
            [sys.executable, "-c", CAPPED_READER, *paths], capture_output=True, timeout=60, check=True
        )
        return json.loads(done.stdout)

    return read


def nested(depth):
    level = b"Content-Type: multipart/mixed; boundary=%dx\r\n\r\n--%dx\r\n"
    ends = b"".join(b"\r\n--%dx--" % number for number in reversed(range(depth)))
    return b"".join(level % (number, number) for number in range(depth)) + plain("Hello") + ends


@pytest.mark.parametrize(
    ("limit", "mail_of", "cause"),
    [
        (MAX_PARTS, lambda count: FROM + multipart("mixed", *[plain("Hello")] * (count - 1)), "1000 parts"),
        (MAX_NESTING, lambda depth: FROM + nested(depth), "nested more than 50"),
        (headers.MAX_HEADER_BYTES, lambda size: headed("X: ".ljust(size - 2, "x")), "256 KiB"),
        (MAX_HTML_NESTING, lambda depth: FROM + html("<div>" * depth + "Hello"), "nested more than 2000"),
    ],
    ids=["parts", "nesting", "headers", "html"],
)
def test_a_limit_admits_its_edge_and_names_itself_past_it(outcomes, limit, mail_of, cause):
    at_edge, just_past, far_past = outcomes(mail_of(limit), mail_of(limit + 1), mail_of(limit * 10))
    assert at_edge == "Hello"
    assert cause in just_past
    assert cause in far_past


def test_the_largest_mail_is_read_and_no_larger(outcomes):
    largest = (FROM + plain("Hello")).ljust(MAX_MAIL_BYTES, b"x")
    assert outcomes(largest, largest + b"x") == ["Hello", "The mail is larger than 40 MiB."]


def test_mail_that_would_crash_or_stall_a_parser_is_refused_and_the_next_is_read(outcomes):
    crashing, stalling, following = outcomes(
        FROM + nested(50_000),
        FROM + multipart("mixed", part("text/plain", "x", "X:" + " =?a?=x" * 20_000)),
        FROM + html("Hello"),
    )
    assert "nested" in crashing
    assert "processor time" in stalling
    assert following == "Hello"


@pytest.mark.parametrize(
    "body",
    [
        nested(2_000),
        multipart("mixed", attached("message/rfc822", "a", nested(1_000))),
        multipart("mixed", part("text/plain", "x", "X:" + " =?a?=x" * 100)),
        part("multipart/mixed; boundary=" + "-" * 5_000, "x" + "-" * 100_000),
        part("text/plain; format=flowed", "\n" * 100_000),
        html("Hello"),
        plain("x" * 200_000),
    ],
    ids=["nesting", "encoded nesting", "encoded words", "boundary", "flowed", "html", "size"],
)
def test_risky_mail_is_never_read_in_the_servers_process(body):
    assert parsing.parse_if_light(FROM + body, None) is None


def test_everyday_mail_needs_no_child_process():
    words = multipart("alternative", plain("Hello"), html("Hello"))
    raw = FROM + multipart("mixed", words, attached("application/pdf", "a.pdf", bytes(100_000)))
    assert parsing.parse_if_light(raw, None).text == "Hello"


@pytest.mark.parametrize("times", [1, 10])
def test_long_header_values_are_kept_up_to_their_limits(times):
    addresses = ",".join(f"a{number}@example.com" for number in range(headers.MAX_ADDRESSES * times))
    ids = [f"<{number}@example.com>" for number in range(headers.MAX_REFERENCES * times)]
    long_id = "<" + "x" * (headers.MAX_ID_CHARS * times - 2) + ">"
    subject = "x" * headers.MAX_SUBJECT_CHARS * times
    fields = f"From: {addresses}", f"To: {addresses}", f"References: {' '.join(ids)}", f"Subject: {subject}"
    mail = parsing.parse(headed(*fields, f"Message-ID: {long_id}"), None)
    assert len(mail.authors) == len(mail.to) == headers.MAX_ADDRESSES
    assert mail.references == (ids[0], *ids[-30:])
    assert len(mail.subject) == headers.MAX_SUBJECT_CHARS
    assert mail.header_id == (long_id if times == 1 else None)


def test_a_child_cannot_take_more_than_its_memory():
    workers = Workers(1, {})
    assert workers.submit(5, bytes.ljust, b"", 3).result() == b"   "
    with pytest.raises(UnreadableMail, match="memory"):
        workers.submit(5, bytes.ljust, b"", MAX_MEMORY_BYTES).result()


async def test_a_child_that_ended_while_idle_is_replaced():
    reader, before = MimeReader({}), set(psutil.Process().children())
    await reader.parse(FROM + html("Hello"), None)
    (child,) = set(psutil.Process().children()) - before
    child.kill()
    assert (await reader.parse(FROM + html("Again"), None)).text == "Again"


@pytest.mark.parametrize("extra", [0, 1, MAX_TEXT_CHARS * 6])
async def test_text_is_whole_up_to_its_limit_and_then_cut_with_a_mark(extra):
    mail = await MimeReader({}).parse(FROM + plain("x" * (MAX_TEXT_CHARS + extra)), None)

    assert mail.text == "x" * MAX_TEXT_CHARS + (TEXT_CUT if extra else "")
