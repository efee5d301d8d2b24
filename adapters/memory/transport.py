from attrs import define, field

from mailward.domain.outgoing import Outcome, OutgoingMail, SendResult


@define
class MemoryTransport:
    """Answers with `results`, first to last, and accepts everything after that."""

    name: str = "memory"
    delivers: bool = True
    deduplicates: bool = False
    results: list[SendResult] = field(factory=list)
    # Every call, whatever came of it.
    attempts: list[OutgoingMail] = field(factory=list)
    # What reached a recipient. An unknown outcome counts, as the worse of its two meanings.
    sent: list[OutgoingMail] = field(factory=list)

    async def send(self, mail: OutgoingMail) -> SendResult:
        self.attempts.append(mail)
        accepted = SendResult(Outcome.ACCEPTED, provider_id=f"memory-{mail.idempotency_key}")
        result = self.results.pop(0) if self.results else accepted
        repeat = self.deduplicates and any(mail.idempotency_key == old.idempotency_key for old in self.sent)
        if result.outcome in (Outcome.ACCEPTED, Outcome.UNKNOWN) and not repeat:
            self.sent.append(mail)
        return result

    async def check(self) -> str:
        return "Replies are kept in memory."

    async def close(self) -> None:
        pass
