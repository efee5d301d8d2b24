"""The sign-in page, signing out, and changing the password."""

import secrets
from contextlib import suppress
from datetime import timedelta
from urllib.parse import parse_qsl, quote, unquote, urlencode

from aiohttp import web
from attrs import field, frozen

from mailward.domain.errors import Code, Refusal
from mailward.domain.shared.text import time_span
from mailward.domain.usecases.accounts import sign_in
from mailward.domain.usecases.accounts.credentials import SIGN_IN_LIFETIME
from mailward.domain.usecases.shared.core import Core
from mailward.entrypoints.http.access import (
    CORE,
    SESSION_COOKIE,
    SETTINGS,
    Reviewer,
    check_origin,
    csrf_token,
    is_csrf_token,
    owner_credential,
)
from mailward.entrypoints.http.errors import STATUS
from mailward.entrypoints.http.routing import Routes, read_body
from mailward.entrypoints.settings.environment import Settings
from mailward.entrypoints.web.rendering import redirect, render
from mailward.entrypoints.web.visitors import HOME, browser_name, client_address, return_path
from mailward.ports.passwords import Passwords

SIGN_IN = "/signin"
FORM_COOKIE = "mailward_form"
LINK_COOKIE = "mailward_link"
# Says that the page asked for was chosen before this sign-in, perhaps by whoever used the browser last.
ARRIVAL_COOKIE = "mailward_arrival"
_ARRIVAL_LIFETIME = timedelta(seconds=30)
_MAX_FORM_BYTES = 32 * 1024

route = Routes("browser")


@frozen
class PasswordChange:
    password: str = field(repr=False)
    current_password: str = field(default="", repr=False)


def sign_in_path(then: str) -> str:
    return SIGN_IN if then == HOME else f"{SIGN_IN}?{urlencode({'next': then})}"


async def show_sign_in(request: web.Request) -> web.Response:
    """A link's token moves into a cookie, out of the address bar. Only a click on our form spends it."""
    then = return_path(request.query.get("next", ""))
    if token := request.query.get("token"):
        response = redirect(sign_in_path(then))
        _set_cookie(request, response, LINK_COOKIE, quote(token[:200], errors="replace"), SIGN_IN_LIFETIME)
        return response
    problem = None
    if link := _link(request):
        try:
            person = await sign_in.person_of_link(request.app[CORE], link)
            return _form(request, then, linked=person.email)
        except Refusal as refusal:
            problem = refusal
    with suppress(Refusal):
        await owner_credential(request)
        return _without_link(redirect(then))
    return _without_link(_form(request, then, problem))


async def submit_sign_in(
    request: web.Request, core: Core, settings: Settings, passwords: Passwords
) -> web.Response:
    form = dict(parse_qsl((await read_body(request, _MAX_FORM_BYTES)).decode(errors="replace")))
    then, email = return_path(form.get("next", "")), form.get("email", "")
    forwarded_for = request.headers.getall("X-Forwarded-For", [])
    visitor = sign_in.Visitor(
        client_address(request.remote or "", forwarded_for, settings.trusted_proxies),
        browser_name(request.headers.get("User-Agent", "")),
    )
    try:
        _check_form(request, form.get("csrf", ""))
        if form.get("method") == "link":
            token = await sign_in.by_link(core, _link(request), visitor)
        else:
            password = form.get("password", "")
            token = await sign_in.by_password(core, passwords, email, password, visitor)
    except Refusal as refusal:
        return _form(request, then, refusal, email=email)
    response = redirect(then)
    _set_cookie(request, response, SESSION_COOKIE, token, sign_in.SESSION_LIFETIME, path="/")
    if then != HOME:
        _set_cookie(request, response, ARRIVAL_COOKIE, "1", _ARRIVAL_LIFETIME, path="/")
    return _without_link(response)


@route("POST", "/signout")
async def sign_out(core: Core, request: web.Request) -> web.Response:
    await sign_in.sign_out(core, await owner_credential(request))
    response = web.Response(status=204)
    response.del_cookie(SESSION_COOKIE)
    return response


@route("POST", "/password")
async def change_password(core: Core, passwords: Passwords, caller: Reviewer, body: PasswordChange) -> None:
    await sign_in.change_password(core, passwords, caller, body.current_password, body.password)


def _check_form(request: web.Request, given: str) -> None:
    """Another site must not sign a visitor in to an account of its choosing."""
    check_origin(request)
    secret = request.cookies.get(FORM_COOKIE)
    if not secret or not is_csrf_token(given, secret):
        raise Refusal(Code.FORBIDDEN, "This form has expired, or cookies are blocked. Please try again.")


def _form(
    request: web.Request, then: str, problem: Refusal | None = None, *, email: str = "", linked: str = ""
) -> web.Response:
    secret = request.cookies.get(FORM_COOKIE, "")
    if not (secret.isascii() and secret.isalnum()):
        secret = secrets.token_hex(32)
    message, wait = problem and problem.message, problem and problem.details.get("retry_after_seconds")
    if isinstance(wait, int):
        message = f"Too many failed attempts. Try again in {time_span(wait)}, or use a sign-in link."
    values = {"then": then, "problem": message, "email": email, "linked": linked, "csrf": csrf_token(secret)}
    response = render(request, "signin.html", STATUS[problem.code] if problem else 200, **values)
    if wait:
        response.headers["Retry-After"] = str(wait)
    _set_cookie(request, response, FORM_COOKIE, secret, timedelta(days=1))
    return response


def _link(request: web.Request) -> str:
    return unquote(request.cookies.get(LINK_COOKIE, ""))


def _without_link(response: web.Response) -> web.Response:
    response.del_cookie(LINK_COOKIE, path=SIGN_IN)
    return response


def _set_cookie(
    request: web.Request, response: web.Response, name: str, value: str, life: timedelta, path: str = SIGN_IN
) -> None:
    secure = request.app[SETTINGS].base_url.startswith("https:")
    seconds = int(life.total_seconds())
    response.set_cookie(name, value, max_age=seconds, path=path, secure=secure, httponly=True, samesite="Lax")
