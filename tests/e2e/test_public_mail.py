"""Public test mail, sent through SMTP and read back through the API."""

import re

import pytest

from tests.support import corpus
from tests.support.public_mail import needs_public_mail

pytestmark = needs_public_mail


@pytest.fixture(scope="module")
def readings(product):
    desk = product.desk("mcp", allowlist=["*"])

    def read(case):
        product.send_raw(re.sub(rb"\r?\n", b"\r\n", case.raw), desk.address)
        mail = desk.mail(desk.mails(limit=1)[0]["id"])
        # Some files differ only in what the hops added, and would be taken for repeats.
        desk.api.ok("DELETE", f"{desk.path}/threads/{mail['threadKey']}")
        names = tuple(attachment["name"] for attachment in mail["attachments"])
        return corpus.Reading(
            mail["from"]["address"], mail["subject"], mail["text"], names, mail["newText"], mail["automatic"]
        )

    return {
        folder: [(case, read(case)) for case in corpus.cases(folder)]
        for folder in ("mime", "replies", "automatic")
    }


@pytest.mark.parametrize(
    ("folders", "scored", "target"),
    [
        (["mime"], corpus.score_mime, corpus.MIME_TARGET),
        (["replies"], corpus.score_replies, corpus.REPLY_TARGET),
        (["automatic"], corpus.score_automatic, 1),
        (["mime", "replies"], corpus.score_ordinary, 1),
    ],
)
def test_public_mail_is_read_as_its_sources_expect(readings, folders, scored, target):
    score = scored([pair for folder in folders for pair in readings[folder]])
    print(score)
    assert score.share >= target, str(score)
