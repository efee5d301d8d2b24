"""The HTTP API over a World, on loopback. Its callbacks, model and transport are in memory."""

from contextlib import asynccontextmanager
from uuid import uuid4

from aiohttp.test_utils import TestClient, TestServer
from attrs import frozen

from mailward.domain.accounts.people import MemberRole
from mailward.domain.usecases.accounts import credentials
from mailward.domain.usecases.team import members
from mailward.entrypoints.server.app import make_app


@frozen
class Caller:
    client: TestClient
    token: str | None = None
    key_id: object = None
    member_id: object = None
    email: str | None = None

    @property
    def headers(self):
        return {"Authorization": f"Bearer {self.token}"} if self.token else {}

    async def ask(self, method, path, body=None, **more):
        response = await self.client.request(method, path, json=body, headers=self.headers, **more)
        response.data = await response.read()
        return response

    async def ok(self, method, path, body=None, **params):
        response = await self.ask(method, path, body, params=params)
        assert response.ok, f"{method} {path}: {response.status} {response.data}"
        return await response.json() if response.data else None

    async def refusal(self, method, path, body=None, **more):
        """The status, and the error that came with it."""
        response = await self.ask(method, path, body, **more)
        return response.status, (await response.json())["error"]


@frozen
class Served:
    world: object
    client: TestClient

    async def caller(self, desk, *, agent=False):
        issued = await credentials.create_key(
            self.world.core, desk.owner, desk.agent.id if agent else None, ""
        )
        return Caller(self.client, issued.token, issued.credential.id)

    async def member(self, owner, role, email=None):
        email = email or f"{role}-{uuid4().hex[:8]}@shop.example"
        invited = await members.invite(self.world.core, owner, email, MemberRole(role), by_operator=True)
        return Caller(self.client, invited.token, member_id=invited.member.id, email=email)


@asynccontextmanager
async def serving(world):
    async with TestClient(TestServer(make_app(world.services))) as client:
        yield Served(world, client)


def inbox_path(desk):
    return f"/api/agents/{desk.agent.id}/email-inbox"


async def heard_until(socket, kind):
    heard = [await socket.receive_json(timeout=10)]
    while heard[-1]["type"] != kind:
        heard.append(await socket.receive_json(timeout=10))
    return heard


async def connected(caller, **params):
    socket = await caller.client.ws_connect("/api/events", headers=caller.headers, params=params)
    return socket, await heard_until(socket, "ready")
