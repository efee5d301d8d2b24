"""What a page carries with it, in the API's own shapes, so that it paints without another request."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import Any
from uuid import UUID

from mailward.domain.errors import Refusal
from mailward.domain.shared.wire import from_wire, to_wire
from mailward.domain.usecases.inboxes import inbox_settings
from mailward.domain.usecases.mailbox.mail_lists import MailLists, MailQuery
from mailward.domain.usecases.mailbox.reading import Reading
from mailward.domain.usecases.shared.core import Core
from mailward.domain.usecases.shared.paging import Page, PageRequest
from mailward.entrypoints.http import account, discussion, mail, team
from mailward.entrypoints.http.access import Reviewer
from mailward.entrypoints.views.inboxes import inbox_view
from mailward.ports.model import Model
from mailward.ports.transport import Transport

Json = dict[str, Any]

THREAD_PAGE = 20
# The list's filters for each value of `tab`. Held mail is judged one by one, so it is not grouped.
TABS = {
    "inbox": {"folder": "inbox"},
    "needs_you": {"folder": "needs_you"},
    "quarantine": {"folder": "quarantine", "groupBy": "message"},
    "sent": {"folder": "sent"},
    "all": {"status": "all"},
}


async def for_every_page(
    core: Core,
    model: Model | None,
    transport: Transport,
    caller: Reviewer,
    choose: Callable[[list[str]], str | None],
) -> Json:
    """The chosen inbox comes whole. Of the others there is only what names them."""
    now, me = core.clock.now(), await account.get_me(core, model, transport, caller)
    pairs = {str(pair[0].id): pair for pair in await inbox_settings.with_agents(core, caller.owner_id)}
    named: dict[str, Json] = {
        key: {"id": key, "agentId": str(agent.id), "name": agent.name, "address": inbox.address(core.domain)}
        for key, (inbox, agent) in pairs.items()
    }
    if chosen := choose(list(named)):
        inbox, agent = pairs[chosen]
        shown = inbox_view(await inbox_settings.overview_of(core, inbox), core.domain, caller.role)
        named[chosen] |= {**to_wire(shown), "runtime": agent.runtime}
    return {
        "now": now,
        "me": to_wire(me),
        "inboxes": list(named.values()),
        "inboxId": chosen,
        "tabs": TABS,
        "threadPage": THREAD_PAGE,
    }


async def for_mailbox(
    core: Core,
    lists: MailLists,
    reading: Reading,
    caller: Reviewer,
    agent_id: UUID,
    place: Mapping[str, str],
) -> Json:
    """A part that is refused is left out. The page then asks for it, and shows the refusal in its place."""
    people, listed, opened = await asyncio.gather(
        team.list_people(core, caller),
        _unless_refused(_list(lists, caller, agent_id, place)),
        _unless_refused(_opened(core, reading, caller, agent_id, place.get("email"))),
    )
    return {"people": _page(people)["items"], "list": listed, **(opened or {})}


async def _list(lists: MailLists, caller: Reviewer, agent_id: UUID, place: Mapping[str, str]) -> Json | None:
    if place.get("from") or place.get("to"):
        return None  # only the browser knows when its days begin
    filters: Json = {**TABS.get(place.get("tab", ""), TABS["inbox"]), "q": place.get("q", "")}
    filters |= {name: place[name] for name in ("reason", "assigned") if place.get(name)}
    filters |= {name: True for name in ("unread", "hasAttachment") if place.get(name)}
    listed: Json = to_wire(await mail.list_mail(lists, caller, agent_id, from_wire(MailQuery, filters)))
    return listed


async def _opened(
    core: Core, reading: Reading, caller: Reviewer, agent_id: UUID, mail_id: str | None
) -> Json | None:
    if not mail_id:
        return None
    key = await reading.thread_key_of(caller.owner_id, agent_id, from_wire(UUID, mail_id))
    thread = await mail.get_thread(reading, caller, agent_id, key, PageRequest(limit=THREAD_PAGE))
    if not thread.has_session:
        return {"thread": to_wire(thread)}
    said = await discussion.list_thread_messages(core, caller, agent_id, key, PageRequest())
    session = await discussion.get_session(core, caller, agent_id, key)
    return {"thread": to_wire(thread), "talk": {"messages": _page(said), "state": to_wire(session)}}


def _page(page: Page[Any]) -> Json:
    return {"items": [to_wire(item) for item in page.items], "nextCursor": page.next_cursor}


async def _unless_refused(loading: Awaitable[Json | None]) -> Json | None:
    try:
        return await loading
    except Refusal:
        return None
