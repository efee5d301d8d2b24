"""What a trusted receiver wrote in Authentication-Results (RFC 8601)."""

import re

import authres

from mailward.adapters.mail.auth.raw_headers import read_headers
from mailward.domain.addresses.spelling import domain_of, normal_domain
from mailward.domain.mail import SourceVerdict

# Microsoft 365 writes no authserv-id, so the operator names it with this word.
MICROSOFT = "microsoft"
MAX_HEADER_BYTES = 4 * 1024
# authres swallows a RecursionError, and would then read the rest of a deep comment as results.
MAX_COMMENTS = 50
# authres loses its place at these. A question mark is legal wherever they occur, and in no domain.
_UNREADABLE = re.compile(rb"[^ -~]")
# Microsoft may put the recipient's domain between two results.
_STRAY_DOMAIN = re.compile(r"; ?[\w.-]++(?=;)")


def receiver_verdict(raw: bytes, receiver: str, author_domain: str) -> SourceVerdict | None:
    """Only the topmost header is read: the sender may have written any below it."""
    headers = read_headers(raw, b"authentication-results")
    fields = headers.fields.get(b"authentication-results") if headers else None
    if not fields or len(fields[0][1]) > MAX_HEADER_BYTES or fields[0][1].count(b"(") > MAX_COMMENTS:
        return None
    value = _UNREADABLE.sub(b"?", b" ".join(fields[0][1].split())).decode().removesuffix(";")
    receiver = receiver.strip().lower()
    if receiver == MICROSOFT:
        value = f"{MICROSOFT}; {_STRAY_DOMAIN.sub('', value)}"
    try:
        header = authres.AuthenticationResultsHeader.parse_value(value)
    except authres.AuthResError:
        return None
    if header.authserv_id.lower() != receiver:
        return None

    def passed(method: str, *names: str) -> list[str]:
        domains = []
        for result in header.results:
            if (result.method, result.result) == (method, "pass"):
                said = {f"{each.type}.{each.name}": each.value for each in result.properties}
                domains.append(next((said[name] for name in names if said.get(name)), ""))
        return [domain for text in domains if (domain := normal_domain(domain_of(text)))]

    return SourceVerdict(
        spf_domain=next(iter(passed("spf", "smtp.mailfrom")), None),
        # Google names the signer in header.i alone.
        dkim_domains=tuple(passed("dkim", "header.d", "header.i")),
        dmarc_pass=author_domain in passed("dmarc", "header.from"),
    )
