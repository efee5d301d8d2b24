"""What trusted sealers saw of a mail's author before they passed it on (RFC 8617)."""

import re
from collections.abc import Collection
from itertools import takewhile
from time import monotonic

from mailward.adapters.mail.auth.alignment import Alignment
from mailward.adapters.mail.auth.arc_chain import SEAL, ArcSet, chain_holds, read_sets
from mailward.adapters.mail.auth.dkim_check import SignedMail
from mailward.adapters.mail.auth.raw_headers import read_headers
from mailward.adapters.mail.auth.receiver_verdict import receiver_verdict
from mailward.adapters.mail.auth.resolver import Resolver
from mailward.domain.addresses.spelling import domain_of
from mailward.domain.mail import SourceVerdict

CHECK_SECONDS = 10.0
_RESULT = re.compile(rb"(?i);\s*(?:spf|dkim|dmarc)\s*=")
_RECEIVER = re.compile(rb"\s*([\w.-]*)")
# It repeats only the domain of the envelope, in which a sender can hide no result.
_ECHOES_NO_LOCAL_PART = "microsoft.com"


class ArcCheck:
    def __init__(self, resolver: Resolver, sealers: Collection[str]) -> None:
        self._resolver = resolver
        self._sealers = frozenset(sealers)
        self._alignment = Alignment(resolver)

    async def vouch_for(self, raw: bytes, author: str, *, whole_address: bool) -> bool:
        if not self._sealers or (headers := read_headers(raw, SEAL)) is None:
            return False
        sets, deadline = read_sets(headers), monotonic() + CHECK_SECONDS
        # A hop that we do not trust could have changed anything, so nothing from before it counts.
        trusted = list(takewhile(self._is_trusted, reversed(sets)))
        # Later hops saw the forwarder's own proof, which may be for the same domain.
        first = next((each for each in reversed(trusted) if _RESULT.search(each.verdict)), None)
        if first is None or (whole_address and not _names_envelope(first.verdict, author)):
            return False
        domain = domain_of(author)
        verdict = _verdict(first, raw[: headers.body_start], domain)
        if verdict is None or not await self._aligns(verdict, domain, deadline):
            return False
        return await chain_holds(SignedMail(raw, headers), sets, self._resolver, deadline)

    def _is_trusted(self, each: ArcSet) -> bool:
        return each.seal.domain in self._sealers and each.signature.domain in self._sealers

    async def _aligns(self, verdict: SourceVerdict, domain: str, deadline: float) -> bool:
        if verdict.dmarc_pass:
            return True
        for signer in verdict.dkim_domains:
            if await self._alignment.holds(domain, signer, deadline, dkim=True):
                return True
        return False


def _verdict(sealed: ArcSet, head: bytes, domain: str) -> SourceVerdict | None:
    """It is read as warily as a receiver's, and we never see the envelope that the sealer got."""
    named = _RECEIVER.match(sealed.verdict)
    envelope = domain if sealed.seal.domain == _ECHOES_NO_LOCAL_PART else None
    as_received = b"Authentication-Results:" + sealed.verdict + head
    return receiver_verdict(as_received, named[1].decode() if named else "", domain, envelope)


def _names_envelope(verdict: bytes, author: str) -> bool:
    """A sender can add text to a verdict but take none away, so each of these must stand in it once."""
    text = verdict.decode("latin-1").lower()
    senders = re.findall(r"smtp\.(?:mailfrom|helo)\s*=\s*([^\s;]*)", text)
    return re.findall(r";\s*spf\s*=\s*(\w*)", text) == ["pass"] and senders == [author]
