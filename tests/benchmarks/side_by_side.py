"""Intake, lists and searches, beside Mailpit, on the same mail in the same run."""

from collections import Counter
from itertools import islice

from tests.benchmarks import mailload
from tests.benchmarks.rig import Caller, caller_of, note, send, until_searchable

ROUND = 10_000
SEARCHES = {
    "common word": mailload.COMMON_WORD,
    "mid word": mailload.MID_WORD,
    "rare word": mailload.RARE_WORD,
    "sender": mailload.SENDER_SUBSTRING,
}


def row(what, ours, theirs, unit, *, more_is_better=False):
    digits = 0 if more_is_better else 1
    if theirs is None:
        return [what, f"{ours:,.{digits}f} {unit}", "", ""]
    ratio = ours / theirs if more_is_better else theirs / ours
    return [what, f"{ours:,.{digits}f} {unit}", f"{theirs:,.{digits}f} {unit}", f"{ratio:.2f}x"]


def intake(product, desk, mailpit, count, seed):
    """The two take turns, so that a noisy minute hits both. Our time runs until the mail is searchable."""
    mails = mailload.generate(count, desk.address, seed)
    single = min(2_000, count // 10)
    rounds = [*((32, min(ROUND, count - at)) for at in range(single, count, ROUND)), (1, single)]
    sent, ours, theirs, lag = Counter(), Counter(), Counter(), 0
    for connections, size in rounds:
        batch = list(islice(mails, size))
        accepting, indexing = (
            send(batch, product.smtp_port, desk.address, connections),
            until_searchable(product),
        )
        sent[connections] += size
        ours[connections] += accepting + indexing
        lag = max(lag, indexing)
        if mailpit:
            theirs[connections] += send(batch, mailpit.smtp_port, desk.address, connections)
        note(f"{sent.total():,} stored, the last at {size / (accepting + indexing):,.0f} a second")
    counts = desk.api.ok("GET", desk.path)["counts"]
    assert (counts["inbox"], counts["quarantine"]) == (count, 0), counts
    return [
        *(
            row(
                f"Intake, {n} connection{'s' * (n > 1)}",
                sent[n] / ours[n],
                sent[n] / theirs[n] if mailpit else None,
                "/s",
                more_is_better=True,
            )
            for n in (32, 1)
        ),
        row("From the last 250 of a round until searchable, at worst", lag * 1e3, None, "ms"),
    ]


def reads(product, desk, mailpit, count):
    ours, mails = caller_of(product, desk.api), f"{desk.path}/emails"
    theirs = mailpit and Caller(mailpit.http_port)

    def compare(what, our_path, their_path):
        assert ours.json(our_path)["items"] or count < 10_000, what
        return row(what, ours.median_ms(our_path), theirs and theirs.median_ms(their_path), "ms")

    cursor, pages = "", min(400, count // 400)
    for _ in range(pages):
        cursor = ours.json(f"{mails}?limit=100&cursor={cursor}")["nextCursor"]
    return [
        compare("Thread list, first page", mails, "/api/v1/messages?limit=50"),
        compare(
            f"Thread list, after {pages * 100:,}",
            f"{mails}?cursor={cursor}",
            f"/api/v1/messages?limit=50&start={pages * 100}",
        ),
        *(
            compare(
                f"Search, {name}",
                f"{mails}?q={q}",
                f"/api/v1/search?limit=50&query={'from:' * (name == 'sender')}{q}",
            )
            for name, q in SEARCHES.items()
        ),
    ]
