"""What is proved of a mail's From address and, behind a group, of the group and the writer apart."""

from attrs import evolve, frozen

from mailward.domain.addresses.spelling import domain_of, normal_address
from mailward.domain.addresses.suffixes import registered_domain
from mailward.domain.inboxes.inbound import Arrival
from mailward.domain.mail import Authentication, Delivery, Forwarding, ParsedMail, Proof
from mailward.ports.mail import SenderCheck
from mailward.ports.seals import SealCheck


@frozen
class SenderProofs:
    """It checks whether or not a forwarder is named, since the connection is gone by the time that one is."""

    senders: SenderCheck
    seals: SealCheck

    async def check(self, delivery: Delivery, parsed: ParsedMail, sender: str) -> Arrival:
        """`sender` is the single From address. Raises TryLater."""
        found = await self.senders.check(delivery, sender)
        if found.proof is None and await self.seals.vouch_for(delivery.raw, sender, whole_address=False):
            found = evolve(found, proof=Proof.ARC)
        said = parsed.forwarding
        return Arrival(
            delivery, parsed, found, forwarding=said and await self._fill(said, delivery, sender, found)
        )

    async def _fill(
        self, said: Forwarding, delivery: Delivery, sender: str, found: Authentication
    ) -> Forwarding:
        if said.group is None:
            return evolve(said, author_proof=found.proof)
        author = normal_address(said.author.address) or sender
        if domain_of(said.group) == domain_of(sender):
            group_proved = found.proof is not None
        else:
            # A provider's DMARC verdict is about From, whatever address we ask about.
            verdict = delivery.verdict and evolve(delivery.verdict, dmarc_pass=False)
            of_group = await self.senders.check(evolve(delivery, verdict=verdict), said.group)
            group_proved = of_group.proof is not None
        # A group signs whatever it passes on, so its signature says nothing of a writer in its own domain.
        in_house = registered_domain(domain_of(author)) == registered_domain(domain_of(said.group))
        if author == sender and not in_house:
            return evolve(said, group_proved=group_proved, author_proof=found.proof)
        sealed = await self.seals.vouch_for(delivery.raw, author, whole_address=author != sender)
        return evolve(said, group_proved=group_proved, author_proof=Proof.ARC if sealed else None)
