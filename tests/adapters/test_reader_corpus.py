import pytest

from mailward.adapters.mail.reader import MimeReader
from mailward.domain.quoting import new_text
from tests.support import corpus
from tests.support.public_mail import needs_public_mail

pytestmark = needs_public_mail
reader = MimeReader()


async def read(folder):
    pairs = []
    for case in corpus.cases(folder):
        mail = await reader.parse(case.raw, None)
        reading = corpus.Reading(
            from_address=mail.authors[0].address if mail.authors else None,
            subject=mail.subject,
            text=mail.text,
            attachment_names=tuple(attachment.name for attachment in mail.attachments),
            new_text=new_text(mail.text),
            automatic=mail.automatic,
        )
        pairs.append((case, reading))
    return pairs


@pytest.mark.parametrize(
    ("folder", "scored", "target"),
    [
        ("mime", corpus.score_mime, corpus.MIME_TARGET),
        ("replies", corpus.score_replies, corpus.REPLY_TARGET),
        ("automatic", corpus.score_automatic, 1),
    ],
)
async def test_public_mail_is_read_as_its_sources_expect(folder, scored, target):
    score = scored(await read(folder))
    print(score)
    assert score.share >= target, str(score)


async def test_no_ordinary_public_mail_is_marked_automatic():
    assert corpus.score_ordinary(await read("mime") + await read("replies")).misses == []
