"""What tests run on in place of the database and the outside world."""

from attrs import field, frozen

from mailward.adapters.memory.clock import MovableClock
from mailward.adapters.memory.events import MemoryEvents
from mailward.adapters.memory.jobs import MemoryJobs
from mailward.adapters.memory.mail_index import MemoryMailIndex
from mailward.adapters.memory.report_facts import MemoryReportFacts
from mailward.adapters.memory.sender_check import MemorySealCheck, MemorySenderCheck
from mailward.adapters.memory.store import MemoryStore
from mailward.adapters.memory.transport import MemoryTransport


def memory_storage(jobs: MemoryJobs) -> dict[str, object]:
    """All that PostgreSQL would do, as adapters by their names in the container."""
    events = MemoryEvents()
    store = MemoryStore(jobs, events)
    return {
        "store": store,
        "jobs": jobs,
        "events": events,
        "mail_index": MemoryMailIndex(store),
        "report_facts": MemoryReportFacts(store),
    }


@frozen
class InMemory:
    """The adapters that the test kit steers."""

    clock: MovableClock = field(factory=MovableClock)
    transport: MemoryTransport = field(factory=MemoryTransport)
    sender_check: MemorySenderCheck = field(factory=MemorySenderCheck)
    jobs: MemoryJobs = field()

    @jobs.default
    def _jobs(self) -> MemoryJobs:
        return MemoryJobs(self.clock)

    def adapters(self) -> dict[str, object]:
        return memory_storage(self.jobs) | {
            "clock": self.clock,
            "transport": self.transport,
            "sender_check": self.sender_check,
            "seals": MemorySealCheck(),
        }
