from mailward.adapters.listeners import Listeners
from mailward.domain.agents.events import Event


class MemoryEvents(Listeners):
    async def publish(self, event: Event) -> None:
        self.tell(event)
