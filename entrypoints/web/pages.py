"""The owner's pages. Each is a shell, its first data, and one module that draws it."""

from collections.abc import Awaitable, Callable
from functools import partial
from uuid import UUID

import attrs
from aiohttp import web
from aiohttp.typedefs import Handler

from mailward.domain.accounts.people import Role
from mailward.domain.errors import Code, Refusal, not_found
from mailward.domain.shared.limits import Limits
from mailward.domain.shared.wire import camel
from mailward.domain.usecases.accounts.credentials import caller_of
from mailward.domain.usecases.accounts.sign_in import MIN_PASSWORD_LENGTH
from mailward.domain.usecases.conversations import chat
from mailward.domain.usecases.mailbox.mail_lists import MailLists
from mailward.domain.usecases.mailbox.reading import Reading
from mailward.domain.usecases.shared.core import Core
from mailward.domain.workflows.workflow import CONDITION_FIELDS, Comparison
from mailward.entrypoints.http.access import CORE, SESSION_COOKIE, Reviewer, csrf_token, owner_credential
from mailward.entrypoints.http.errors import STATUS
from mailward.entrypoints.injection import Parts, supplied
from mailward.entrypoints.views.refusals import mailbox_location
from mailward.entrypoints.views.team import ACCOUNT_PAGE
from mailward.entrypoints.web import assets, first_data, sessions
from mailward.entrypoints.web.first_data import Json
from mailward.entrypoints.web.rendering import redirect, render
from mailward.entrypoints.web.visitors import HOME, return_path

# Gives the data that the page adds, or a response in its place.
Prepare = Callable[[web.Request, Reviewer, Json], Awaitable[Json | web.Response]]

_INBOX_COOKIE = "mailward_inbox"


def add_pages(app: web.Application, parts: Parts) -> None:
    page = partial(_page, supplied(first_data.for_every_page, parts))
    app.add_routes(sessions.route.served(parts))
    app.add_routes(
        [
            web.get("/", _home),
            web.get("/static/{version}/{name:.+}", assets.serve),
            web.get(sessions.SIGN_IN, sessions.show_sign_in),
            web.post(sessions.SIGN_IN, supplied(sessions.submit_sign_in, parts)),
            web.get(HOME, page("mailbox", Role.REVIEWER, supplied(_mailbox, parts))),
            web.get(ACCOUNT_PAGE, page("profile", Role.REVIEWER, _password_rule)),
            web.get("/chat", page("chat", Role.ADMIN)),
            web.get("/chat/{conversation_id}", page("chat", Role.ADMIN, _chat)),
            web.get("/knowledge", page("knowledge", Role.ADMIN)),
            web.get("/settings", page("settings", Role.ADMIN, _settings)),
            web.get("/settings/{section}", page("settings", Role.ADMIN, _settings)),
            web.get("/alerts", page("alerts", Role.REVIEWER)),
            web.get("/report", page("report", Role.REVIEWER)),
            web.get("/spending", page("spending", Role.ADMIN)),
            web.get("/start", page("start", Role.ADMIN, _password_rule)),
        ]
    )


async def _home(_: web.Request) -> web.Response:
    return redirect(HOME)


def _page(
    common_data: Callable[..., Awaitable[Json]], name: str, role: Role, prepare: Prepare | None = None
) -> Handler:
    async def handle(request: web.Request) -> web.Response:
        try:
            credential = await owner_credential(request)
            caller = Reviewer(await caller_of(request.app[CORE], credential))
            if not caller.role.covers(role):
                return _problem(request, Refusal(Code.FORBIDDEN, "This page is for the owner and admins."))
            data = await common_data(caller=caller, choose=partial(_chosen_inbox, request))
            more = await prepare(request, caller, data) if prepare else {}
        except Refusal as refusal:
            if refusal.code in (Code.UNAUTHORIZED, Code.FORBIDDEN):
                return redirect(sessions.sign_in_path(return_path(request.raw_path)))
            return _problem(request, refusal)
        if isinstance(more, web.Response):
            return more
        session = {
            "csrf": csrf_token(request.cookies.get(SESSION_COOKIE, "")),
            "sessionId": str(credential.id),
        }
        return render(request, "app.html", page=name, data=data | more | session)

    return handle


def _problem(request: web.Request, refusal: Refusal) -> web.Response:
    if refusal.code in (Code.NOT_FOUND, Code.FORBIDDEN) and sessions.ARRIVAL_COOKIE in request.cookies:
        response = redirect(HOME)
        response.del_cookie(sessions.ARRIVAL_COOKIE)
        return response
    return render(request, "problem.html", STATUS[refusal.code], refusal=refusal)


def _chosen_inbox(request: web.Request, ids: list[str]) -> str | None:
    """The one in the URL, or else the one that this browser last showed."""
    if asked := request.query.get("inbox", "").strip().lower():
        if asked not in ids:
            raise not_found("inbox")
        return asked
    last = request.cookies.get(_INBOX_COOKIE)
    return last if last in ids else next(iter(ids), None)


async def _mailbox(
    request: web.Request, caller: Reviewer, data: Json, core: Core, lists: MailLists, reading: Reading
) -> Json | web.Response:
    for inbox in data["inboxes"]:
        if inbox["id"] == data["inboxId"]:
            agent_id = UUID(inbox["agentId"])
            return await first_data.for_mailbox(core, lists, reading, caller, agent_id, request.query)
    if caller.role.covers(Role.ADMIN):
        return redirect("/start")
    raise Refusal(Code.NOT_FOUND, "This account has no inbox yet. The owner or an admin can add one.")


async def _chat(request: web.Request, caller: Reviewer, _: Json) -> Json | web.Response:
    try:
        conversation_id = UUID(request.match_info["conversation_id"])
        await chat.get(request.app[CORE], caller.owner_id, conversation_id)
    except ValueError:
        raise not_found("conversation") from None
    except chat.InMailbox as found:
        return redirect(mailbox_location(found))
    return {"conversationId": str(conversation_id)}


async def _password_rule(*_: object) -> Json:
    return {"minPasswordLength": MIN_PASSWORD_LENGTH}


async def _settings(*_: object) -> Json:
    return {
        "limitMeanings": {camel(each.name): each.metadata["meaning"] for each in attrs.fields(Limits)},
        "conditions": {"fields": CONDITION_FIELDS, "operators": list(Comparison)},
        "minPasswordLength": MIN_PASSWORD_LENGTH,
    }
