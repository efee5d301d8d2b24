"""Whether the From address sent a mail: the first aligned pass decides, cheapest evidence first."""

from time import monotonic

from mailward.adapters.mail.auth.alignment import Alignment
from mailward.adapters.mail.auth.dkim_check import SignedMail
from mailward.adapters.mail.auth.receiver_verdict import receiver_verdict
from mailward.adapters.mail.auth.resolver import Resolver
from mailward.adapters.mail.auth.spf_check import SpfCheck
from mailward.domain.addresses.spelling import domain_of, normal_domain
from mailward.domain.errors import TryLater
from mailward.domain.mail import Authentication, Delivery, Proof, SourceVerdict, dmarc

CHECK_SECONDS = 20.0
MAX_SIGNATURES = 5
NOT_CHECKED = "not checked"
NOT_ALIGNED = "not checked (not aligned)"
_TEMPERROR = "temperror"
_PROVED_BY_SPF = Authentication(Proof.SPF, spf="pass", dkim=NOT_CHECKED, dmarc="pass")


class DnsSenderCheck:
    """The `dmarc` field says whether an aligned identifier passed, with or without a published policy."""

    def __init__(self, resolver: Resolver, *, seconds: float = CHECK_SECONDS) -> None:
        self._resolver = resolver
        self._seconds = seconds
        self._spf = SpfCheck(resolver)
        self._alignment = Alignment(resolver)

    async def check(self, delivery: Delivery, author: str) -> Authentication:
        domain = normal_domain(domain_of(author))
        if domain is None:
            return Authentication(dkim=NOT_CHECKED, dmarc="permerror")
        deadline = monotonic() + self._seconds
        # DKIM keeps half of the time, so that slow DNS for the others cannot hide a good signature.
        halfway = deadline - self._seconds / 2
        unanswered = False
        for proof, verdict in _verdicts(delivery, domain):
            try:
                if vouched := await self._vouched(proof, verdict, domain, halfway):
                    return vouched
            except TryLater:
                unanswered = True
        spf = await self._spf_result(delivery, domain, halfway)
        if spf == "pass":
            return _PROVED_BY_SPF
        dkim = await self._dkim_result(delivery.raw, domain, deadline)
        if dkim == "pass":
            return Authentication(Proof.DKIM, spf=spf, dkim=dkim, dmarc="pass")
        if unanswered or _TEMPERROR in (spf, dkim):
            raise TryLater("DNS did not answer for the sender's domain.")
        return Authentication(spf=spf, dkim=dkim, dmarc="fail")

    async def _vouched(
        self, proof: Proof, verdict: SourceVerdict, domain: str, deadline: float
    ) -> Authentication | None:
        if verdict.dmarc_pass:
            return Authentication(proof, spf=NOT_CHECKED, dkim=NOT_CHECKED, dmarc="pass")
        passes = [(name, True) for name in verdict.dkim_domains] + [(verdict.spf_domain or "", False)]
        named = [(identifier, dkim) for name, dkim in passes if (identifier := normal_domain(name))]
        failure = None
        for identifier, dkim in named:
            try:
                if await self._alignment.holds(domain, identifier, deadline, dkim=dkim):
                    spf_said, dkim_said = (NOT_CHECKED, "pass") if dkim else ("pass", NOT_CHECKED)
                    return Authentication(proof, spf=spf_said, dkim=dkim_said, dmarc="pass")
            except TryLater as error:
                failure = error
        if failure:
            raise failure
        return None

    async def _spf_result(self, delivery: Delivery, domain: str, deadline: float) -> str:
        # A relay passes on anybody's mail, so its place in an SPF record says nothing about this one.
        if delivery.client is None or delivery.return_path is None or delivery.trusted_receiver:
            return NOT_CHECKED
        local_part, _, name = (delivery.return_path or f"@{delivery.client.helo}").rpartition("@")
        identifier = name if name == domain else normal_domain(name)
        if identifier is None:
            return "none"
        try:
            if not await self._alignment.holds(domain, identifier, deadline, dkim=False):
                return NOT_ALIGNED
        except TryLater:
            return _TEMPERROR
        return await self._spf.result(delivery.client, local_part, identifier, deadline)

    async def _dkim_result(self, raw: bytes, domain: str, deadline: float) -> str:
        if (mail := SignedMail.read(raw)) is None:
            return "none"
        if not mail.signatures:
            return "permerror"
        related = [each for each in mail.signatures if dmarc.could_align(domain, each.domain)]
        related.sort(key=lambda each: each.domain != domain)
        results = []
        for signature in related[:MAX_SIGNATURES]:
            try:
                if await self._alignment.holds(domain, signature.domain, deadline, dkim=True):
                    if (result := await mail.verify(signature, self._resolver, deadline)) == "pass":
                        return result
                    results.append(result)
            except TryLater:
                results.append(_TEMPERROR)
        return _TEMPERROR if _TEMPERROR in results else next(iter(results), NOT_ALIGNED)


def _verdicts(delivery: Delivery, domain: str) -> list[tuple[Proof, SourceVerdict]]:
    verdicts = [(Proof.PROVIDER, delivery.verdict)] if delivery.verdict else []
    if delivery.trusted_receiver and (
        written := receiver_verdict(delivery.raw, delivery.trusted_receiver, domain, delivery.return_path)
    ):
        verdicts.append((Proof.TRUSTED_RECEIVER, written))
    return verdicts
