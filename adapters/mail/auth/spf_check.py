"""SPF (RFC 7208) by pyspf, fed from our resolver."""

import asyncio
import re
from contextlib import suppress
from time import monotonic
from typing import Any

import spf

from mailward.adapters.mail.auth.expiring_cache import ExpiringCache, Kept, expiring_cache
from mailward.adapters.mail.auth.resolver import MAX_TTL, Answer, Kind, Resolver
from mailward.domain.errors import TryLater
from mailward.domain.mail import Client

CACHE_BYTES, _ENTRY_BYTES = 4 * 1024 * 1024, 400
# pyspf's patterns are quadratic in the length of a term, and it runs on the event loop.
MAX_POLICY_CHARS, MAX_TERM_CHARS = 16_384, 300
_PERSONAL_MACRO = re.compile(r"%\{[slh]", re.IGNORECASE)

# None stands for a look-up that failed.
_Answers = dict[tuple[str, Kind], Answer | None]


class _Unasked(Exception):
    def __init__(self, name: str, kind: Kind) -> None:
        self.name, self.kind = name, kind


class _Evaluation(spf.query):  # type: ignore[misc]
    """pyspf can only block on DNS. This stops at the first answer that it lacks, to be run again."""

    def __init__(self, client: Client, sender: str, answers: _Answers) -> None:
        super().__init__(i=client.ip, s=sender, h=client.helo)
        self.answers = answers
        self.policy_chars = 0
        self.personal = False

    def dns(self, name: str, qtype: Kind, cnames: object = None, ignore_void: bool = False) -> list[Any]:
        if (name, qtype) not in self.answers:
            raise _Unasked(name, qtype)
        if (answer := self.answers[name, qtype]) is None:
            raise spf.TempError("DNS did not answer")
        if not answer.records and not ignore_void:
            self.void_lookups += 1
            if self.void_lookups > spf.MAX_VOID_LOOKUPS:
                raise spf.PermError("Too many void look-ups")
        if qtype == "TXT":
            return [(text.encode("latin-1"),) for text in answer.records]
        return list(enumerate(answer.records) if qtype == "MX" else answer.records)

    def dns_spf(self, domain: str) -> str | None:
        record: str | None = super().dns_spf(domain)
        if record:
            self.policy_chars += len(record)
            if self.policy_chars > MAX_POLICY_CHARS or max(map(len, record.split())) > MAX_TERM_CHARS:
                raise spf.PermError("The policy is too long")
            self.personal = self.personal or _PERSONAL_MACRO.search(record) is not None
        return record

    def validated_ptrs(self) -> list[str]:
        """A DNS error here is no match, and no error of the check (RFC 7208 5.5)."""
        names = []
        with suppress(spf.TempError):
            for name in self.dns_ptr(self.i)[: spf.MAX_PTR]:
                with suppress(spf.TempError):
                    if self.cidrmatch(self.dns(name, self.A, ignore_void=True), self.cidrmax):
                        names.append(name)
        return names

    def get_explanation(self, spec: str) -> None:
        """Nobody is shown the explanation, so it is not fetched."""


class SpfCheck:
    def __init__(self, resolver: Resolver) -> None:
        self._resolver = resolver
        self._results: ExpiringCache[str] = expiring_cache(CACHE_BYTES)

    async def result(self, client: Client, local_part: str, domain: str, deadline: float) -> str:
        """One of the results of RFC 7208 2.6."""
        general, personal = (client.ip, domain), (client.ip, domain, local_part, client.helo)
        if known := self._results.get(general) or self._results.get(personal):
            return known.value
        answers: _Answers = {}
        while True:
            try:
                evaluation = _Evaluation(client, f"{local_part or 'postmaster'}@{domain}", answers)
                result: str = evaluation.check()[0]
                break
            except _Unasked as question:
                await self._ask(question.name, question.kind, evaluation.A, answers, deadline)
            except (spf.PermError, ValueError, LookupError, AssertionError, TypeError):
                # pyspf lets these out for a bad client address and for some malformed records.
                return "permerror"
        if None not in answers.values():
            expires = min((a.expires for a in answers.values() if a), default=monotonic() + MAX_TTL)
            key = personal if evaluation.personal else general
            self._results[key] = Kept(result, expires, _ENTRY_BYTES + sum(map(len, key)))
        return result

    async def _ask(self, name: str, kind: Kind, family: Kind, answers: _Answers, deadline: float) -> None:
        try:
            answer = answers[name, kind] = await self._resolver.lookup(name, kind, deadline)
        except TryLater:
            answers[name, kind] = None
            return
        if kind in ("MX", "PTR"):
            # Their addresses are wanted next; together they cost one more run, not ten.
            hosts = answer.records[: spf.MAX_MX]
            await asyncio.gather(*(self._ask(host, family, family, answers, deadline) for host in hosts))
        await asyncio.sleep(0)
