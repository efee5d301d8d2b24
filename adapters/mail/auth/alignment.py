"""Fetches the DMARC records that the alignment rules need."""

from time import monotonic

from mailward.adapters.mail.auth.expiring_cache import ExpiringCache, Kept, expiring_cache
from mailward.adapters.mail.auth.resolver import MAX_TTL, Resolver
from mailward.domain.mail import dmarc

CACHED_STANDINGS = 10_000


class Alignment:
    """Both calls raise TryLater."""

    def __init__(self, resolver: Resolver) -> None:
        self._resolver = resolver
        self._standings: ExpiringCache[dmarc.Standing] = expiring_cache(CACHED_STANDINGS)

    async def holds(self, domain: str, identifier: str, deadline: float, *, dkim: bool) -> bool:
        if identifier == domain:
            return True
        return dmarc.could_align(domain, identifier) and dmarc.relaxed_alignment(
            await self.standing(domain, deadline), await self.standing(identifier, deadline), dkim=dkim
        )

    async def standing(self, domain: str, deadline: float | None = None) -> dmarc.Standing:
        if known := self._standings.get(domain):
            return known.value
        policies, expires = {}, monotonic() + MAX_TTL
        for name in dmarc.tree_walk(domain):
            answer = await self._resolver.lookup(f"_dmarc.{name}", "TXT", deadline)
            expires = min(expires, answer.expires)
            if policy := dmarc.read_policy(answer.records):
                policies[name] = policy
                if policy.ends_walk:
                    break
        standing = dmarc.standing(domain, policies)
        self._standings[domain] = Kept(standing, expires)
        return standing
