import re
import stat
from email.header import decode_header, make_header

import dkim
import pytest
from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st

from mailward.adapters.mail.auth.signing import DkimSigner, generate_dkim_key
from mailward.adapters.mail.compose import Unsendable, compose, reply_headers
from mailward.adapters.providers.testing import SAMPLE
from mailward.domain.errors import Refusal
from mailward.domain.mail import Mailbox, OutlookThread
from tests.support.servers.provider_apis import read_mime

PIECES = ["\r\n", "\n", "\r", "Bcc: x@example.net", "=?utf-8?q?=0A?=", *'"\\<>,. é\x00\x85\ud800', "x" * 400]
ANY_TEXT = st.lists(st.sampled_from(PIECES) | st.text(max_size=5), max_size=12).map("".join)


@given(ANY_TEXT, ANY_TEXT, ANY_TEXT, ANY_TEXT)
def test_whatever_the_fields_hold_the_mail_is_well_formed(name, subject, reference, text):
    sender, references = Mailbox("support@example.com", name), (f"<{reference}>", SAMPLE.header_id)
    raw = compose(evolve(SAMPLE, sender=sender, subject=subject, references=references, text=text))
    message = read_mime(raw)
    assert raw.isascii()
    assert all(len(line) <= 998 and not re.search(b"[\r\n\x00]", line) for line in raw.split(b"\r\n"))
    assert message.keys() == read_mime(compose(SAMPLE)).keys()
    assert [author.addr_spec for author in message["From"].addresses] == ["support@example.com"]
    written = re.sub("\r\n?", "\n", re.sub("[\x00\ud800-\udfff]", "", text))
    assert message.get_content().replace("\r\n", "\n").rstrip("\n") == written.rstrip("\n")


@pytest.mark.parametrize(
    "subject", ["Re: =?utf-8?q?other?=", "Re: " + "訂單" * 200, "Re: " + "word " * 90 + "end"]
)
def test_a_subject_is_read_back_as_written(subject):
    raw = compose(evolve(SAMPLE, subject=subject))
    assert read_mime(raw)["Subject"] == subject
    assert max(map(len, raw.splitlines())) <= 78


@given(ANY_TEXT, ANY_TEXT)
def test_outlooks_headers_stay_single_ascii_lines(index, topic):
    mail = evolve(SAMPLE, outlook_thread=OutlookThread(index, topic))
    assert all(value.isascii() and value.isprintable() for value in reply_headers(mail).values())
    added = set(read_mime(compose(mail)).keys()) - set(read_mime(compose(SAMPLE)).keys())
    assert added <= {"Thread-Index", "Thread-Topic"}


def test_a_name_that_looks_encoded_stays_text():
    raw = compose(evolve(SAMPLE, sender=Mailbox("support@example.com", "=?utf-8?q?Bank?=")))
    value = raw.decode().partition("\r\nTo:")[0].removeprefix("From: ")
    assert str(make_header(decode_header(value))) == "=?utf-8?q?Bank?= <support@example.com>"


def test_references_are_folded_between_ids_and_never_inside_one():
    ids = tuple(f"<{n}{'x' * 90}@example.org>" for n in range(13))
    raw = compose(evolve(SAMPLE, references=ids))
    assert tuple(read_mime(raw)["References"].split()) == ids
    assert max(map(len, raw.splitlines())) < 130


def test_an_international_domain_needs_no_8_bit_header():
    assert b"\r\nTo: Kunde@xn--bcher-kva.example\r\n" in compose(
        evolve(SAMPLE, recipient="Kunde@bücher.example")
    )


def test_an_address_that_a_reader_might_decode_into_another_is_refused():
    with pytest.raises(Unsendable):
        compose(evolve(SAMPLE, recipient="=?utf-8?q?other=40example.net?=@example.org"))


def test_a_signature_verifies_with_the_published_record_until_a_header_is_added(tmp_path):
    generate_dkim_key(tmp_path / "key.pem")
    signer = DkimSigner(tmp_path / "key.pem", "Example.com", "mailward")
    records = {b"mailward._domainkey.example.com.": signer.record.encode()}
    signed = signer.sign(compose(evolve(SAMPLE, subject="Grüße", recipient="用户@example.org")))

    def verifies(raw):
        return dkim.verify(raw, dnsfunc=lambda name, timeout: records[name])

    assert verifies(signed)
    assert not verifies(b"Reply-To: other@example.net\r\n" + signed)
    assert not verifies(b"Subject: Other\r\n" + signed)


def test_a_new_key_is_private_and_never_replaces_a_file(tmp_path):
    path = tmp_path / "keys" / "key.pem"
    generate_dkim_key(path)
    first = path.read_bytes()
    with pytest.raises(Refusal, match="exists already"):
        generate_dkim_key(path)
    assert (path.read_bytes(), stat.S_IMODE(path.stat().st_mode)) == (first, 0o600)


def test_an_unusable_key_file_is_named(tmp_path):
    path = tmp_path / "key.pem"
    with pytest.raises(Refusal, match="cannot read"):
        DkimSigner(path, "example.com", "mailward")
    path.write_text("not a key")
    with pytest.raises(Refusal, match="not a PEM private key"):
        DkimSigner(path, "example.com", "mailward")
