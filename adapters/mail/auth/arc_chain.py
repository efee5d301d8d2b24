"""A mail's ARC sets, and whether their chain holds (RFC 8617 5.2)."""

import re

from attrs import frozen

from mailward.adapters.mail.auth.dkim_check import Signature, SignedMail, read_signature, seal_holds
from mailward.adapters.mail.auth.raw_headers import Field, RawHeaders
from mailward.adapters.mail.auth.resolver import Resolver

SEAL = b"arc-seal"
# The RFC allows 50. Real mail has a few, and each costs a look-up at a name that its sender chose.
MAX_SETS = 10
_NAMES = (b"arc-authentication-results", b"arc-message-signature", SEAL)
_RESULTS_START = re.compile(rb"\s*i\s*=\s*(\d{1,2})\s*;")


@frozen
class ArcSet:
    results: Field
    signature: Signature
    seal: Signature

    @property
    def verdict(self) -> bytes:
        """As it would stand in Authentication-Results."""
        return self.results[1].partition(b";")[2]


def read_sets(headers: RawHeaders) -> list[ArcSet]:
    """Oldest first. Empty unless they are complete and numbered in turn, and none reports a broken chain."""
    results, signatures, seals = (headers.fields.get(name, []) for name in _NAMES)
    if not (headers.well_formed and len(results) == len(signatures) == len(seals) <= MAX_SETS):
        return []
    results_of = {found[1]: each for each in results if (found := _RESULTS_START.match(each[1]))}
    signature_of, seal_of = _by_instance(signatures), _by_instance(seals)
    numbers = [b"%d" % number for number in range(1, len(seals) + 1)]
    if not {*numbers} == results_of.keys() == signature_of.keys() == seal_of.keys():
        return []
    sets = [ArcSet(results_of[number], signature_of[number], seal_of[number]) for number in numbers]
    in_order = all(
        each.seal.tags.get(b"cv", b"").lower() == (b"pass" if at else b"none") and b"h" not in each.seal.tags
        for at, each in enumerate(sets)
    )
    return sets if in_order else []


async def chain_holds(mail: SignedMail, sets: list[ArcSet], resolver: Resolver, deadline: float) -> bool:
    """The newest signature must fit the mail as it is now, and each seal all before it. Raises TryLater."""
    if await mail.verify(sets[-1].signature, resolver, deadline, arc=True) != "pass":
        return False
    fields = [field for each in sets for field in (each.results, each.signature.field, each.seal.field)]
    for at in reversed(range(len(sets))):
        if not await seal_holds(sets[at].seal, fields[: at * 3 + 2], resolver, deadline):
            return False
    return True


def _by_instance(fields: list[Field]) -> dict[bytes, Signature]:
    return {each.tags.get(b"i", b""): each for field in fields if (each := read_signature(field))}
