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
