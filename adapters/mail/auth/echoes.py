"""Whether the sender's texts that a receiver repeats in its verdict are too plain to add anything to it.

Receivers copy these texts in without escaping them. What a sender adds that way can look exactly like the
receiver's own words, so the texts are judged where they stand alone.
"""

import re

from mailward.adapters.mail.auth.raw_headers import RawHeaders

_SIGNATURES = (b"dkim-signature", b"arc-message-signature", b"arc-seal")
_PLAIN_PATH = re.compile(r'[^\s;()"\\]*')
_PLAIN_QUOTE = re.compile(rb'"[^";()\\]*"')
_PLAIN_TAGS = {
    **dict.fromkeys((b"a", b"d", b"s"), re.compile(rb"[\w.-]*")),
    b"i": re.compile(rb"[\w.+-]*+@?[\w.-]*"),
    b"b": re.compile(rb"[\w+/=\s]*"),
}


def quotes_are_plain(text: bytes) -> bool:
    """False if a quoted string could end a comment or a result, for a writer that ignores the quotes."""
    rest = _PLAIN_QUOTE.sub(b"", text)
    return b'"' not in rest and b"\\" not in rest


def envelope_is_plain(headers: RawHeaders, return_path: str | None) -> bool:
    written = (value.decode("latin-1").strip() for _, value in headers.fields.get(b"return-path", ()))
    return all(_PLAIN_PATH.fullmatch(path) for path in (return_path or "", *written))


def signatures_are_plain(headers: RawHeaders) -> bool:
    earlier_results = headers.fields.get(b"arc-authentication-results", ())
    return all(quotes_are_plain(value) for _, value in earlier_results) and all(
        _tags_are_plain(value) for name in _SIGNATURES for _, value in headers.fields.get(name, ())
    )


def _tags_are_plain(signature: bytes) -> bool:
    pairs = [
        (name.strip(), value.strip()) for name, _, value in (t.partition(b"=") for t in signature.split(b";"))
    ]
    if not all(_PLAIN_TAGS[name].fullmatch(value) for name, value in pairs if name in _PLAIN_TAGS):
        return False
    # Some receivers name the signer by the i= tag, which must lie within the d= tag (RFC 6376 3.5).
    signers = {b"." + value.lower() for name, value in pairs if name == b"d"}
    named = {
        b"." + value.lower().rpartition(b"@")[2] for name, value in pairs if name == b"i" and b"@" in value
    }
    return len(signers) < 2 and all(identity.endswith(tuple(signers)) for identity in named)
