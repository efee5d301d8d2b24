"""What Mailward posts is what /openapi.json says that it posts."""

from jsonschema import FormatChecker, validate

from tests.support.agents import woken
from tests.support.served_world import inbox_path, serving
from tests.support.world import FORGED

HOOK = "https://hooks.example/in"


async def test_every_webhook_keeps_to_the_document(postgres_world):
    world = postgres_world
    async with serving(world) as served:
        desk = await world.desk("webhook")
        owner, path = await served.caller(desk), inbox_path(desk)
        await owner.ok("POST", f"{path}/tools", {"name": "orders", "description": "Orders", "url": HOOK})
        mail = await world.receive(desk)
        await world.services.actions.call(
            await woken(world, desk), "lookup_orders", {"inboundId": str(mail.id)}
        )
        flow = {"name": "Log", "steps": [{"type": "webhook", "url": HOOK}], "active": True}
        await owner.ok("POST", "/api/workflows", {**flow, "triggers": ["email.quarantined"]})
        receiver = await owner.ok("POST", "/api/workflows", flow)
        await owner.ok("PATCH", path, {"deliveryMode": "workflow", "workflowId": receiver["id"]})
        await world.receive(desk)
        await world.receive(desk, FORGED)
        await world.run_jobs()
        document = await owner.ok("GET", "/openapi.json")

    payloads = [payload for _, _, payload in world.callbacks.posted]
    assert {payload["type"] for payload in payloads} == set(document["webhooks"])
    assert {payload["data"].get("actorType") for payload in payloads} == {None, "email", "trigger"}
    for payload in payloads:
        body = document["webhooks"][payload["type"]]["post"]["requestBody"]
        schema = {**body["content"]["application/json"]["schema"], "components": document["components"]}
        validate(payload, schema, format_checker=FormatChecker())
        assert payload["version"] == 1
