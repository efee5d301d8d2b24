import json
import re

from mailward.domain.accounts.identities import Runtime
from tests.support.served_world import serving


async def test_a_page_makes_as_many_reads_for_many_agents_as_for_one(world, monkeypatch):
    desk, store, reads = await world.desk(), world.core.store, []
    read = type(store).read
    monkeypatch.setattr(type(store), "read", lambda self: reads.append(1) or read(self))

    async def reads_for_a_page():
        reads.clear()
        assert desk.address.encode() in (await owner.ask("GET", "/spending")).data
        return len(reads)

    async with serving(world) as served:
        owner = await served.caller(desk)
        for_one = await reads_for_a_page()
        for number in range(120):
            await world.services.agents.create(desk.owner, f"Agent {number}", Runtime.MCP, None)
        assert await reads_for_a_page() == for_one > 0


async def test_a_page_carries_the_chosen_inbox_whole_and_only_names_the_others(world):
    desk = await world.desk()
    async with serving(world) as served:
        owner = await served.caller(desk)
        agent = await world.services.agents.create(desk.owner, "Sales", Runtime.MCP, None)
        other = await owner.ok("POST", f"/api/agents/{agent.id}/email-inbox", {})
        page = (await owner.ask("GET", f"/spending?inbox={other['id']}")).data
    first, chosen = json.loads(re.search(rb'application/json"[^>]*>(.*?)</script>', page)[1])["inboxes"]
    assert chosen == other | {"name": "Sales", "runtime": "mcp"}
    assert (first.keys(), first["address"]) == ({"id", "agentId", "name", "address"}, desk.address)
