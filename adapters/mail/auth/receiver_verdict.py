"""What a trusted receiver wrote in Authentication-Results (RFC 8601).

A general parser takes text that a sender got echoed for results. This reader gives no verdict when in doubt.
"""

import re
from itertools import takewhile

from mailward.adapters.mail.auth.echoes import envelope_is_plain, quotes_are_plain, signatures_are_plain
from mailward.adapters.mail.auth.raw_headers import RawHeaders, read_headers
from mailward.domain.addresses.spelling import domain_of, normal_domain
from mailward.domain.mail import SourceVerdict

MAX_HEADER_BYTES = 4 * 1024
_HEADER = b"authentication-results"
_MAX_COMMENT_DEPTH = 4
# The names under which these services write. Microsoft 365 may write none.
_SERVICES = {
    "google": r"mx\.google\.com",
    "fastmail": r"[a-z0-9-]+\.messagingengine\.com",
    **dict.fromkeys(("microsoft", "mx.microsoft.com"), r"(mx\.microsoft\.com)?"),
}
_GOOGLES_SUBMISSION = re.compile(
    rb"(?i)\sby\s+(?:smtp(?:-relay)?\.(?:gmail|googlemail)\.com|gmailapi\.google\.com)\s"
)
_NAME = re.compile(r"([\w.-]++)(?: \d+)? ?(?:\([^();]*\) ?)?;")
_RESULT_START = re.compile(r"; ?(spf|dkim|dmarc) ?= ?(\w*)")
_COMMENT = re.compile(r"\([^()]*\)")
_PAIR = re.compile(r' ?([\w./-]++) ?= ?((?:"[^"]*"|[^ "()])++)')
_HELO = re.compile(r"[\w.-]*helo ?=")


def receiver_verdict(
    raw: bytes, receiver: str, author_domain: str, return_path: str | None
) -> SourceVerdict | None:
    headers = read_headers(raw, _HEADER)
    if headers is None or _HEADER not in headers.fields:
        return None
    if _is_a_submitters(headers):
        return None
    if not (envelope_is_plain(headers, return_path) and signatures_are_plain(headers)):
        return None
    results = _results_of(headers, receiver.strip().lower())
    return _verdict(results, author_domain, return_path) if results else None


def _is_a_submitters(headers: RawHeaders) -> bool:
    """Google adds no verdict to some mail within a domain. One below its sender's login is the sender's."""
    above = headers.names[: headers.names.index(_HEADER)].count(b"received")
    return any(_GOOGLES_SUBMISSION.search(value) for _, value in headers.fields.get(b"received", [])[:above])


def _results_of(headers: RawHeaders, receiver: str) -> str | None:
    """From the topmost header, since the sender may have written any below it.

    Fastmail spreads its findings over several headers in a row, so there the first with a verdict is read.
    """
    in_a_row = takewhile(_HEADER.__eq__, headers.names[headers.names.index(_HEADER) :])
    own = headers.fields[_HEADER][: len(list(in_a_row)) if receiver == "fastmail" else 1]
    for _, value in own:
        if len(value) > MAX_HEADER_BYTES:
            return None
        text = b" ".join(value.lower().split()).decode("latin-1")
        named = _NAME.match(text)
        if not re.fullmatch(_SERVICES.get(receiver, re.escape(receiver)), named[1] if named else ""):
            return None
        results = f";{text[named.end() if named else 0 :]}"
        if _RESULT_START.search(results):
            return results if quotes_are_plain(value) else None
    return None


def _verdict(text: str, author_domain: str, return_path: str | None) -> SourceVerdict | None:
    # A sender can add text, and hide the receiver's in a comment, but cannot take any away.
    stated = _RESULT_START.findall(text)
    dmarc = [result for method, result in stated if method == "dmarc"]
    if len(dmarc) > 1 or dmarc == ["fail"] or len(_RESULT_START.findall(_uncommented(text))) != len(stated):
        return None
    results = _uncommented(_before_unchecked_text(text, return_path)).split(";")
    passes = [pairs for result in results if (pairs := _pairs(result)) and _is_pass(pairs)]

    def passed(method: str, *names: str) -> list[str]:
        said = (next((each[name] for name in names if name in each), "") for each in passes if method in each)
        return [domain for value in said if (domain := normal_domain(domain_of(value.strip('"'))))]

    return SourceVerdict(
        spf_domain=next(iter(passed("spf", "smtp.mailfrom")), None),
        # Google names the signer in header.i alone.
        dkim_domains=tuple(passed("dkim", "header.d", "header.i")),
        dmarc_pass=author_domain in passed("dmarc", "header.from"),
    )


def _before_unchecked_text(text: str, return_path: str | None) -> str:
    """We never see the sender's HELO name by itself, so all that follows it may be a part of it.

    An SPF result repeats that name for a null sender, and may repeat an address that we were not told.
    """
    spf = next((found.start() for found in _RESULT_START.finditer(text) if found[1] == "spf"), len(text))
    repeats = "@" in text[spf:] or _HELO.search(text, spf)
    unchecked = return_path == "" or (return_path is None and repeats)
    return _HELO.split(text[:spf] if unchecked else text)[0]


def _uncommented(text: str) -> str:
    """A comment that is never closed runs to the end."""
    for _ in range(_MAX_COMMENT_DEPTH):
        text = _COMMENT.sub(" ", text)
    return " ".join(text.partition("(")[0].split())


def _pairs(result: str) -> dict[str, str]:
    """Empty unless the result is nothing but `name=value`, with each name once."""
    pairs = _PAIR.findall(result)
    return dict(pairs) if len(dict(pairs)) == len(pairs) and not _PAIR.sub("", result).strip() else {}


def _is_pass(pairs: dict[str, str]) -> bool:
    (_, result), *properties = pairs.items()
    return result == "pass" and not any(name in ("spf", "dkim", "dmarc") for name, _ in properties)
