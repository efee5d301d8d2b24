from attrs import Factory, define

from mailward.domain.addresses.spelling import domain_of
from mailward.domain.errors import TryLater
from mailward.domain.mail import Authentication, Delivery, Proof


@define
class MemorySenderCheck:
    """Authenticates every author, except at the domains and in the raw mails named here."""

    forged: set[str] = Factory(set)
    unproved: set[bytes] = Factory(set)
    unreachable: set[str] = Factory(set)

    async def check(self, delivery: Delivery, author: str) -> Authentication:
        domain = domain_of(author).lower()
        if domain in self.unreachable:
            raise TryLater("DNS did not answer.")
        if domain in self.forged or delivery.raw in self.unproved:
            return Authentication(spf="fail", dmarc="fail")
        return Authentication(Proof.SPF, spf="pass", dmarc="pass")


class MemorySealCheck:
    """Trusts no sealer."""

    async def vouch_for(self, raw: bytes, author: str, *, whole_address: bool) -> bool:
        return False
