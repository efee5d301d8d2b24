import os
from datetime import UTC, datetime
from uuid import uuid4

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mailward.adapters.mail import archives
from mailward.domain.archive.history import Archived, Mark, Skipped
from mailward.domain.inboxes.inbound import Status
from mailward.domain.mail import UnreadableMail

ONE = b"From: one@example.com\nSubject: One\n\nFirst.\n"
TWO = b"From: two@example.com\nSubject: Two\n\nSecond.\n"
SEPARATOR = b"From one@example.com Fri Mar  1 09:00:00 2024\n"
FILED = datetime(2024, 3, 1, 9, tzinfo=UTC)


def scanned(*paths):
    return [entry for path in archives.find_files(paths) for entry in archives.scan(path)]


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
@pytest.mark.parametrize(
    ("separator", "filed_at"),
    [
        (SEPARATOR, FILED),
        (b"From 1792345678901234567@xxx Fri Mar 01 10:00:00 +0100 2024\n", FILED),
        (b"From - Fri Mar 01 09:00:00 2024\n", FILED),
        (b"From  Fri Mar  1 09:00:00 2024\n", FILED),
        (b"From MAILER-DAEMON Fri, 1 Mar 2024 09:00:00 +0000\n", FILED),
        (b"From \n", None),
    ],
)
def test_an_mbox_splits_at_each_programs_separator(tmp_path, separator, filed_at, line_end):
    content = (separator + ONE + b"\n" + separator + TWO + b"\n").replace(b"\n", line_end)

    entries = scanned(write(tmp_path / "Inbox", content))

    assert [archives.load(each) for each in entries] == [raw.replace(b"\n", line_end) for raw in (ONE, TWO)]
    assert [each.filed_at for each in entries] == [filed_at] * 2


def test_quoting_is_undone_and_an_unquoted_from_stays_in_the_body(tmp_path):
    body = b"\nFrom my point of view\nNote: fine\n>From a\n>>From b\n"

    (entry,) = scanned(write(tmp_path / "a.mbox", b"\xef\xbb\xbf\n" + SEPARATOR + ONE + body))

    assert archives.load(entry) == ONE + b"\nFrom my point of view\nNote: fine\nFrom a\n>From b\n"


@pytest.mark.parametrize("block", range(1, 100, 7))
def test_a_separator_is_found_once_wherever_a_block_ends(tmp_path, monkeypatch, block):
    monkeypatch.setattr(archives, "_BLOCK", block)

    entries = scanned(write(tmp_path / "a.mbox", SEPARATOR + ONE + b"\n" + SEPARATOR + TWO + SEPARATOR + ONE))

    assert [archives.load(each) for each in entries] == [ONE, TWO, ONE]


LINES = st.sampled_from(
    [b"From ", b">From x", b">>From ", SEPARATOR.strip(), b"To: x", b"", b"\xff\x00", b"\r"]
)


@given(st.lists(st.lists(LINES, min_size=1).map(lambda lines: b"\n".join(lines) + b"\n"), min_size=1))
def test_what_we_write_reads_back_byte_for_byte(tmp_path_factory, raws):
    mark = Mark(uuid4(), uuid4(), Status.DISPATCHED)
    content = b"".join(archives.mbox_entry(mark, FILED, raw) for raw in raws)

    entries = scanned(write(tmp_path_factory.getbasetemp() / "round.mbox", content))

    assert [(archives.load(each), each.mark, each.filed_at) for each in entries] == [
        (raw, mark, FILED) for raw in raws
    ]


def test_a_maildir_is_read_with_its_subfolders_but_not_its_indexes(tmp_path):
    quoted = ONE + b">From here\n"
    for name in ("cur/1:2,S", "new/2", ".Sent/cur/3:2,S", ".Drafts/cur/4:2,S", "cur/5:2,DS", "tmp/6"):
        write(tmp_path / name, quoted)
    for name in ("dovecot-uidlist", ".Sent/maildirfolder", ".DS_Store"):
        write(tmp_path / name, b"3 V1 N9")

    entries = scanned(tmp_path)

    assert {each.path.rpartition("/")[2][0]: each.is_draft for each in entries} == {
        **dict.fromkeys("123", False),
        **dict.fromkeys("45", True),
    }
    assert {archives.load(each) for each in entries} == {quoted}


def test_takeout_labels_tell_a_draft(tmp_path):
    content = b"".join(
        SEPARATOR + b"X-Gmail-Labels: %s\n" % label + ONE for label in (b"Sent", b"Opened,Drafts")
    )

    assert [each.is_draft for each in scanned(write(tmp_path / "All mail.mbox", content))] == [False, True]


def test_mail_from_outside_is_not_sent_mail_whatever_its_label(tmp_path):
    labelled = SEPARATOR + b"X-Gmail-Labels: Sent\n"
    archive = write(tmp_path / "All.mbox", labelled + ONE + labelled + b"Received-SPF: pass\n" + TWO)

    assert [each.filed_as_sent for each in scanned(archive)] == [True, False]


def junk_in(*paths):
    return [each.is_junk for each in archives.FileArchives().scan(map(str, paths))]


@pytest.mark.parametrize(
    ("folder", "file"),
    [
        (".Junk", "cur/1:2,S"),
        (".INBOX.Spam", "new/1"),
        (".Gel&APY-schte Elemente", "cur/1:2,S"),
        ("Courrier inde\u0301sirable", "R&D/one.eml"),
        (".Trash.2023", "cur/1:2,ST"),
        ("Deleted Items", "Old/one.eml"),
        ("Papierkorb.sbd", "Old"),
        ("Junk E-mail.mbox", "mbox"),
        ("Spam.mbox", ""),
    ],
)
def test_a_spam_or_trash_folder_counts_as_such_unless_it_is_named_itself(tmp_path, folder, file):
    write(tmp_path / folder / file, SEPARATOR + b"X-Gmail-Labels: Spam\n" + ONE)
    assert junk_in(tmp_path / folder) == [False]

    write(tmp_path / folder / file, SEPARATOR + ONE)
    assert junk_in(tmp_path) == [True]


def test_labels_and_flags_tell_junk_and_other_names_do_not(tmp_path):
    labels = (b"Inbox,Spam reports", b"Unread,\n Spam", b"=?UTF-8?Q?Papierkorb,Ge=C3=B6ffnet?=")
    content = b"".join(SEPARATOR + b"X-Gmail-Labels: %s\n" % label + ONE for label in labels)
    takeout = write(tmp_path / "All mail Including Spam and Trash.mbox", content)
    for name in ("cur/1.spam.example:2,S", "cur/2:2,ST", "saved/spam.eml"):
        write(tmp_path / "Trash/Maildir" / name, ONE)

    assert junk_in(takeout) == [False, True, True]
    assert junk_in(tmp_path / "Trash/Maildir") == [False, True, False]


def test_what_is_no_mail_or_too_large_is_reported(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "MAX_MAIL_BYTES", len(ONE))
    write(tmp_path / "a.mbox", SEPARATOR + ONE + b"\n" + SEPARATOR + TWO)
    write(tmp_path / "b.zip", b"PK\x03\x04")
    os.mkfifo(tmp_path / "c")

    entries = scanned(tmp_path)

    assert [type(each) for each in entries] == [Archived, Skipped, Skipped, Skipped]
    assert [each.place.rpartition("/")[2] for each in entries[1:]] == ["a.mbox, mail 2", "b.zip", "c"]


@pytest.mark.parametrize(("name", "content"), [("a.eml", ONE), ("a.mbox", SEPARATOR + ONE)])
def test_lines_that_end_in_a_bare_cr_are_reported_rather_than_misread(tmp_path, name, content):
    (entry,) = scanned(write(tmp_path / name, content.replace(b"\n", b"\r")))

    assert "bare CR" in entry.cause


def test_a_file_that_shrank_is_not_read_as_a_shorter_mail(tmp_path):
    (entry,) = scanned(write(tmp_path / "a.eml", ONE))
    write(tmp_path / "a.eml", ONE[:-3])

    with pytest.raises(UnreadableMail, match="changed"):
        archives.load(entry)
