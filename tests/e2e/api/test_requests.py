"""What only shows over HTTP: limits, error shapes, downloads and the life of a socket."""

import asyncio
import socket
from contextlib import suppress

import pytest
from aiohttp import WSCloseCode, WSMsgType, WSServerHandshakeError

from mailward.domain.agents.conversations import MAX_MESSAGE_LENGTH
from mailward.domain.agents.events import Event, EventType
from mailward.domain.mail.search import MAX_QUERY_LENGTH
from mailward.domain.usecases.accounts import owners
from mailward.entrypoints.http import events
from mailward.entrypoints.http.routing import MAX_BODY_BYTES
from tests.support.mails import compose
from tests.support.served_world import Caller, connected, heard_until, inbox_path, serving
from tests.support.world import DOMAIN, says


@pytest.fixture
async def site(postgres_world):
    async with serving(postgres_world) as served:
        yield served


@pytest.fixture
async def desk(site):
    return await site.world.desk()


@pytest.fixture
async def api(site, desk):
    return await site.caller(desk)


async def test_a_body_is_taken_up_to_its_limit_and_refused_past_it(api):
    def padded(size):
        return b'{"name": "laptop"}'.ljust(size)

    async def in_pieces():
        for _ in range(10):
            yield padded(MAX_BODY_BYTES)

    assert (await api.ask("POST", "/api/tokens", data=padded(MAX_BODY_BYTES))).status == 201
    for data in (padded(MAX_BODY_BYTES + 1), padded(MAX_BODY_BYTES * 10), in_pieces()):
        status, error = await api.refusal("POST", "/api/tokens", data=data)
        assert (status, error["code"]) == (413, "too_large")
    assert (await api.refusal("POST", "/api/tokens", data=padded(MAX_BODY_BYTES * 10), compress=True))[
        0
    ] == 413


@pytest.mark.parametrize(
    "data", [b"{", b"[]", b"null", b"\xff\xfe{}", b"[" * 500_000, b'{"name": "\\ud800"}'], ids=range(6)
)
async def test_a_body_that_is_no_json_object_is_refused_by_name(api, data):
    status, error = await api.refusal("POST", "/api/tokens", data=data)

    assert (status, error["details"]) == (400, {"field": "body"})


async def test_texts_are_taken_up_to_their_limits_and_refused_past_them(site, api, desk):
    mail = await site.world.receive(desk)
    emails, discussion = (
        f"{inbox_path(desk)}/emails",
        f"{inbox_path(desk)}/threads/{mail.thread_key}/agent-messages",
    )

    for q in ("𠮷" * MAX_QUERY_LENGTH, "a " * (MAX_QUERY_LENGTH // 2), "ﷺ" * MAX_QUERY_LENGTH, "\x00\x7f"):
        await api.ok("GET", emails, q=q)
    await api.ok("POST", discussion, {"text": "😀" * MAX_MESSAGE_LENGTH})
    for past in (lambda limit: limit + 1, lambda limit: limit * 10):
        for (status, error), name in [
            (await api.refusal("GET", emails, params={"q": "a" * past(MAX_QUERY_LENGTH)}), "q"),
            (await api.refusal("GET", emails, params={"limit": past(100)}), "limit"),
            (await api.refusal("GET", emails, params={"cursor": "a" * past(400)}), "cursor"),
            (await api.refusal("POST", discussion, {"text": "a" * past(MAX_MESSAGE_LENGTH)}), "text"),
        ]:
            assert (status, error["details"]) == (400, {"field": name})
    assert (await api.ask("GET", emails, params={"q": "a" * 100_000})).status == 400


async def test_filters_are_read_as_typed_and_a_bad_one_is_named(site, api, desk):
    mail, emails = await site.world.receive(desk), f"{inbox_path(desk)}/emails"

    typed = {"unread": " TRUE", "hasAttachment": "0", "groupBy": "Message", "folder": "", "limit": " 100 "}
    assert [each["id"] for each in (await api.ok("GET", emails, **typed))["items"]] == [str(mail.id)]
    for query in ("folder=x", "status=x", "unread=x", "groupBy=x", "from=x", "to=x", "limit=0", "q=a&q=b"):
        status, error = await api.refusal("GET", f"{emails}?{query}")
        assert (status, error["details"]) == (400, {"field": query.partition("=")[0]})


async def test_unknown_paths_methods_and_ids_fail_in_the_same_shape(api):
    assert (await api.refusal("GET", "/api/nothing"))[1]["code"] == "resource_not_found"
    assert (await api.refusal("GET", "/api/agents/not-an-id"))[0] == 404
    assert (await api.refusal("PUT", "/api/agents"))[0] == 405


async def test_downloads_are_exact_and_never_rendered(site, api, desk):
    name, content = '請求書 "1"; x.html', b"<script>\x00\xff</script>"
    raw = compose(
        desk.address, html="<p onclick='x()'>Hi</p>", files=[(name, "application/xhtml+xml", content)]
    )
    (mail,) = await site.world.deliver(raw, desk.address)
    path = f"{inbox_path(desk)}/emails/{mail.id}"
    (listed,) = (await api.ok("GET", path))["attachments"]

    original = await api.ask("GET", f"{path}/raw")
    file = await api.ask("GET", f"{path}/attachments/{listed['id']}")
    html = await api.ask("GET", f"{path}/html")

    assert (original.data, original.content_type) == (raw, "message/rfc822")
    assert (file.data, file.content_type) == (content, "application/octet-stream")
    assert (file.content_disposition.type, file.content_disposition.filename) == ("attachment", name)
    assert file.headers["X-Content-Type-Options"] == "nosniff"
    assert (b"Hi" in html.data, b"onclick" in html.data) == (True, False)
    assert "sandbox" in html.headers["Content-Security-Policy"]
    assert (await api.refusal("GET", f"{path}/attachments/2"))[0] == 404
    assert (await api.ok("GET", path))["unread"]


async def test_a_long_thread_pages_towards_its_older_mail(site, api, desk):
    mails = [await site.world.receive(desk)]
    mails += [await site.world.receive(desk, after=mails[0]) for _ in range(2)]
    path = f"{inbox_path(desk)}/threads/{mails[0].thread_key}"

    newer = await api.ok("GET", path, limit=2)
    older = await api.ok("GET", path, limit=2, cursor=newer["nextCursor"])

    assert [each["id"] for each in older["items"] + newer["items"]] == [str(mail.id) for mail in mails]
    assert (newer["hasSession"], older["nextCursor"]) == (True, None)


async def test_an_address_is_checked_refused_with_402_and_then_bought(site, api, desk):
    path, claim = f"{inbox_path(desk)}/address", {"slug": "lamp_shop"}

    offer = await api.ok("GET", "/api/email-inboxes/address-check", agentId=str(desk.agent.id), **claim)
    status, error = await api.refusal("POST", path, claim)
    await site.world.set_limits(desk, vanity_address_price=1_000)
    inbox = await api.ok("POST", path, claim)

    assert offer == {**claim, "available": True, "reason": None, "price": 2_000}
    assert (status, error["code"]) == (402, "PAID_POINTS_REQUIRED")
    assert error["details"] == {"balance": 1_000, "paidBalance": 1_000, "price": 2_000, "difference": 1_000}
    assert (inbox["address"], inbox["isCustom"]) == (f"lamp_shop@{DOMAIN}", True)
    assert [old["address"] for old in inbox["addressHistory"]] == [desk.address]
    rotated = await api.ok("POST", f"{inbox_path(desk)}/rotate", {"confirmCustomLoss": True})
    assert not rotated["isCustom"]


async def test_a_socket_needs_an_owners_token_and_our_own_origin(site, api, desk):
    ours, agent = str(site.client.make_url("").origin()), await site.caller(desk, agent=True)

    await (await site.client.ws_connect("/api/events", headers=api.headers, origin=ours)).close()
    for caller, origin, params, status in [
        (Caller(site.client), None, {}, 401),
        (agent, None, {}, 403),
        (api, "https://other.example", {}, 403),
        (api, "null", {}, 403),
        (api, None, {"since": "yesterday"}, 400),
    ]:
        with pytest.raises(WSServerHandshakeError) as refused:
            await site.client.ws_connect("/api/events", headers=caller.headers, origin=origin, params=params)
        assert refused.value.status == status


async def test_unread_counts_reach_their_owner_alone(site, api, desk):
    world = site.world
    sibling, stranger = await world.desk(owner=desk.owner), await world.desk()
    await world.receive(sibling)
    (mine, opening), (theirs, _) = await connected(api), await connected(await site.caller(stranger))

    async def next_count():
        event = (await heard_until(mine, "agent_email:unread-count"))[-1]
        while event["inboxId"] != str(desk.inbox.id):
            event = (await heard_until(mine, "agent_email:unread-count"))[-1]
        return event["count"], event["total"]

    assert [(each["count"], each["total"]) for each in opening[:-1]] == [(0, 1), (1, 1)]
    mail = await world.receive(desk)
    assert await next_count() == (1, 2)
    for read, counts in ((True, (0, 1)), (True, (0, 1)), (False, (1, 2))):
        await api.ok("POST", f"{inbox_path(desk)}/emails/{mail.id}/read", {"read": read})
        assert await next_count() == counts
    await api.ok("DELETE", inbox_path(desk))
    assert await next_count() == (0, 1)

    await world.receive(stranger)
    heard = await heard_until(theirs, "agent_email:unread-count")
    assert {event["inboxId"] for event in heard} == {str(stranger.inbox.id)}


async def test_a_client_that_comes_back_hears_what_it_missed_with_its_surface(site, api, desk):
    world = site.world
    mail = await world.receive(desk)
    await world.run_jobs()
    world.advance(minutes=1)
    world.model.respond = lambda prompt: says("Noted.")
    socket, heard = await connected(api)
    await socket.close()

    chat = await api.ok("POST", "/api/conversations", {"agentId": str(desk.agent.id)})
    await api.ok("POST", f"/api/conversations/{chat['id']}/messages", {"text": "Hi"})
    await api.ok("POST", f"{inbox_path(desk)}/threads/{mail.thread_key}/agent-messages", {"text": "Hi"})
    await world.run_jobs()
    world.advance(minutes=1)
    _, missed = await connected(api, since=heard[-1]["at"])

    told = [
        (each["conversationId"], each["surface"], each.get("eventOrigin") or each["state"])
        for each in missed
        if "surface" in each
    ]
    assert sorted(told) == sorted(
        (*conversation, what)
        for conversation in ((chat["id"], "chat"), (str(mail.thread_key), "email"))
        for what in ("owner", "agent", "completed")
    )


async def test_a_client_that_stops_reading_is_dropped_and_holds_up_nobody(site, api, desk):
    healthy, _ = await connected(api)
    slow = socket.socket()
    slow.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4_096)
    slow.connect((site.client.host, site.client.port))
    reader, writer = await asyncio.open_connection(sock=slow, limit=4_096)
    upgrade = {"Host": "test", "Upgrade": "websocket", "Connection": "Upgrade", "Sec-WebSocket-Version": 13}
    headers = {**upgrade, **api.headers, "Sec-WebSocket-Key": "A" * 22 + "=="}
    lines = ["GET /api/events HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items())]
    writer.write("\r\n".join([*lines, "", ""]).encode())
    await reader.readuntil(b'"ready"')
    piece = Event(desk.owner.owner_id, EventType.STREAM, {"text": "x" * 4_000})

    for _ in range(events.MAX_BACKLOG * 3 // 100):
        for _ in range(100):
            site.world.services.events.tell(piece)
        for _ in range(100):
            await heard_until(healthy, "stream")

    with suppress(ConnectionError):
        rest = await asyncio.wait_for(reader.read(), 5)
        assert len(rest) < events.MAX_BACKLOG * 2 * 4_000
    writer.close()


@pytest.mark.parametrize("how", ["revoked", "deleted"])
async def test_a_socket_closes_as_soon_as_its_token_is_gone(site, api, desk, how):
    socket, _ = await connected(api)

    if how == "revoked":
        other = await site.caller(desk)
        kept, _ = await connected(other)
        await other.ok("DELETE", f"/api/tokens/{api.key_id}")
        await site.world.receive(desk)
        assert (await kept.receive_json(timeout=5))["type"].startswith("agent_email:")
    else:
        await owners.delete_owner(site.world.core, await site.world.owner(), desk.owner.owner_id)

    while (message := await socket.receive(timeout=5)).type is WSMsgType.TEXT:
        assert message.json()["type"] == "agent_email:address"
    assert (message.type, message.data) == (WSMsgType.CLOSE, WSCloseCode.POLICY_VIOLATION)


async def test_an_owner_can_have_only_so_many_sockets(api, monkeypatch):
    monkeypatch.setattr(events, "MAX_SOCKETS_PER_PERSON", 1)
    await connected(api)

    with pytest.raises(WSServerHandshakeError, match="429"):
        await connected(api)
