"""Sign-in over plain HTTP. Cookies are carried by hand, so that each test says which ones it sends."""

import asyncio
import json
from contextlib import asynccontextmanager
from ipaddress import ip_network
from uuid import uuid4

import pytest
from aiohttp import DummyCookieJar
from aiohttp.test_utils import TestClient, TestServer
from attrs import evolve
from yarl import URL

from mailward.adapters.passwords import Argon2Passwords
from mailward.domain.accounts.identities import Credential, CredentialKind
from mailward.domain.errors import Refusal
from mailward.domain.usecases.accounts import credentials, owners, sign_in
from mailward.domain.usecases.accounts.sign_in import FAILURES_PER_ACCOUNT, FAILURES_PER_CLIENT
from mailward.domain.usecases.conversations import chat
from mailward.entrypoints.http.access import SESSION_COOKIE, csrf_token
from mailward.entrypoints.server.app import make_app
from mailward.entrypoints.web.visitors import client_address, return_path
from tests.support.world import World
from tests.web.browser import PASSWORD, form_token


class QuickPasswords:
    """Tests of the limits need hundreds of checks. Argon2 has a test of its own."""

    def __init__(self):
        self.checks = 0

    async def hash(self, password):
        return f"hashed:{password}"

    async def verify(self, stored, password):
        self.checks += 1
        await asyncio.sleep(0)
        return stored == await self.hash(password)


class Browser:
    def __init__(self, client, **headers):
        self.client, self.headers, self.cookies = client, headers, {}

    async def ask(self, method, path, headers=(), **more):
        sent = {"Cookie": "; ".join(map("=".join, self.cookies.items())), **self.headers, **dict(headers)}
        response = await self.client.request(method, path, headers=sent, allow_redirects=False, **more)
        response.html = await response.text()
        self.cookies |= {name: each.value for name, each in response.cookies.items()}
        self.cookies = {name: value for name, value in self.cookies.items() if value}
        return response

    async def submit(self, headers=(), **fields):
        csrf = form_token((await self.ask("GET", "/signin")).html)
        return await self.ask("POST", "/signin", headers, data={"csrf": csrf, **fields})

    async def post(self, path, **body):
        return await self.ask(
            "POST", path, {"X-CSRF-Token": csrf_token(self.cookies[SESSION_COOKIE])}, json=body
        )

    async def signed_in(self):
        return (await self.ask("GET", "/api/me")).status == 200


class Site:
    def __init__(self, world, client, passwords):
        self.world, self.client, self.passwords = world, client, passwords

    async def account(self, password=PASSWORD):
        desk = await self.world.desk()
        if password:
            await sign_in.set_password(self.world.core, self.passwords, desk.owner, password)
        return desk, (await owners.get_owner(self.world.core, desk.owner.owner_id)).email

    async def attempt(self, email, password=PASSWORD, forwarded_for=None):
        browser = Browser(self.client, **({"X-Forwarded-For": forwarded_for} if forwarded_for else {}))
        return await browser.submit(email=email, password=password)

    async def browser_of(self, email):
        browser = Browser(self.client)
        await browser.submit(email=email, password=PASSWORD)
        return browser

    async def link(self, desk):
        return f"/signin?token={await credentials.sign_in_token(self.world.core, desk.owner.owner_id)}"


@asynccontextmanager
async def site_of(world):
    passwords = QuickPasswords()
    app = make_app(evolve(world.services, passwords=passwords))
    async with TestClient(TestServer(app), cookie_jar=DummyCookieJar()) as client:
        yield Site(world, client, passwords)


@asynccontextmanager
async def site_with(**settings):
    async with World(None).open(**settings) as world, site_of(world) as site:
        yield site


@pytest.fixture
async def site():
    async with site_with() as opened:
        yield opened


def first_data(html):
    return json.loads(html.partition('id="first-data">')[2].partition("</script>")[0])


async def test_a_link_survives_previews_leaves_the_address_bar_and_works_once(site):
    desk, email = await site.account(None)
    link, previewer, owner = await site.link(desk), Browser(site.client), Browser(site.client)

    for browser in (previewer, owner):
        assert (await browser.ask("GET", link)).headers["Location"] == "/signin"
        page = await browser.ask("GET", "/signin")
        assert email in page.html and link.partition("=")[2] not in page.html
        assert not await browser.signed_in()

    done = await owner.submit(method="link")
    assert (done.status, done.headers["Location"]) == (303, "/email")
    assert await owner.signed_in()
    assert (await previewer.submit(method="link")).status == 401
    assert not await previewer.signed_in()


async def test_one_link_used_twice_at_once_opens_one_session(world):
    token = await credentials.sign_in_token(world.core, (await world.owner()).owner_id)
    uses = [sign_in.by_link(world.core, token, sign_in.Visitor("192.0.2.1")) for _ in range(4)]

    results = await asyncio.gather(*uses, return_exceptions=True)

    assert sorted(type(each).__name__ for each in results) == ["Refusal"] * 3 + ["str"]
    assert len(await world.all(Credential, kind=CredentialKind.BROWSER)) == 1


async def test_an_old_link_and_other_tokens_do_not_sign_in(site):
    desk, _ = await site.account(None)
    old = await site.link(desk)
    site.world.advance(hours=1)
    api_token = (await credentials.create_key(site.world.core, desk.owner, None, "")).token

    for link in (old, f"/signin?token={api_token}", "/signin?token=%00%0d%0a;%ff"):
        browser = Browser(site.client)
        await browser.ask("GET", link)
        assert "has expired or was already used" in (await browser.ask("GET", "/signin")).html
        assert (await browser.submit(method="link")).status == 401


@pytest.mark.parametrize(("public_url", "secure"), [(None, False), ("https://mail.example.com", True)])
async def test_the_session_cookie_is_hidden_from_scripts_and_other_sites(public_url, secure):
    async with site_with(public_url=public_url) as site:
        _, email = await site.account()
        cookie = (await site.attempt(email)).cookies[SESSION_COOKIE]

    assert (cookie["httponly"], cookie["samesite"], bool(cookie["secure"])) == (True, "Lax", secure)


async def test_email_and_password_are_read_as_people_type_them(site):
    _, email = await site.account("caf\u00e9 au lait 42\r\n")

    assert (await site.attempt(f" {email.upper()} ", "cafe\u0301 au lait 42")).status == 303
    assert (await site.attempt(email, "CAF\u00c9 AU LAIT 42")).status == 401


async def test_unknown_passwordless_and_wrong_accounts_are_refused_and_limited_alike(site):
    emails = [(await site.account())[1], (await site.account(None))[1], "nobody@example.com"]
    seen = []
    for email in emails:
        browser, before = Browser(site.client), site.passwords.checks
        answers = [await browser.submit(email=email, password="") for _ in range(FAILURES_PER_ACCOUNT + 1)]
        pages = [
            (each.status, each.html.replace(email, "").replace(form_token(each.html), "")) for each in answers
        ]
        seen.append((pages, site.passwords.checks - before))
        site.world.advance(minutes=15)

    assert seen[0] == seen[1] == seen[2]
    assert [status for status, _ in seen[0][0]] == [401] * FAILURES_PER_ACCOUNT + [429]


async def test_an_account_takes_failures_up_to_its_limit_and_then_waits(site):
    desk, email = await site.account()
    for failures, status in ((FAILURES_PER_ACCOUNT - 1, 303), (FAILURES_PER_ACCOUNT, 429)):
        for _ in range(failures):
            assert (await site.attempt(email, "wrong")).status == 401
        assert (answer := await site.attempt(email.upper())).status == status

    assert answer.headers["Retry-After"] == "900"
    by_link = Browser(site.client)
    await by_link.ask("GET", await site.link(desk))
    assert (await by_link.submit(method="link")).status == 303
    site.world.advance(minutes=15)
    assert (await site.attempt(email)).status == 303


async def test_guesses_made_at_once_do_not_pass_the_limit(world):
    async with site_of(world) as site:
        _, email = await site.account()
        await asyncio.gather(*(site.attempt(email, "wrong") for _ in range(FAILURES_PER_ACCOUNT * 2)))

    assert site.passwords.checks == FAILURES_PER_ACCOUNT


@pytest.mark.parametrize(("proxies", "elsewhere"), [((), 429), ((ip_network("127.0.0.1"),), 303)])
async def test_a_client_is_limited_over_all_accounts_and_only_a_proxy_can_name_it(proxies, elsewhere):
    async with site_with(trusted_proxies=proxies) as site:
        _, email = await site.account()
        for number in range(FAILURES_PER_CLIENT):
            # Successes neither count nor wipe out the failures.
            assert (await site.attempt(email, PASSWORD, "192.0.2.1")).status == 303
            hops = f"198.51.100.{number}, 192.0.2.1"
            assert (await site.attempt(f"guess{number}@example.com", "wrong", hops)).status == 401

        assert (await site.attempt(email, PASSWORD, "192.0.2.1")).status == 429
        assert (await site.attempt(email, PASSWORD, "192.0.2.2")).status == elsewhere


@pytest.mark.parametrize(
    ("peer", "headers", "client"),
    [
        ("192.0.2.9", ["198.51.100.1"], "192.0.2.9"),
        ("10.0.0.1", ["198.51.100.1, 192.0.2.1", "10.0.0.2"], "192.0.2.1"),
        ("::ffff:10.0.0.1", ["192.0.2.1:4711"], "192.0.2.1"),
        ("10.0.0.1", ["[2001:db8::1:2]:4711"], "2001:db8::/64"),
        ("10.0.0.1", ["192.0.2.1, unknown"], "10.0.0.1"),
        ("10.0.0.1", [], "10.0.0.1"),
    ],
)
def test_the_client_is_the_nearest_hop_that_is_not_our_proxy(peer, headers, client):
    assert client_address(peer, headers, [ip_network("10.0.0.0/8")]) == client


async def test_another_site_cannot_post_the_sign_in_form(site):
    _, email = await site.account()
    fields, browser = {"email": email, "password": PASSWORD}, Browser(site.client)
    theirs = form_token((await Browser(site.client).ask("GET", "/signin")).html)

    refused = [
        await Browser(site.client).ask("POST", "/signin", data={**fields, "csrf": csrf_token("")}),
        await browser.submit(**fields, csrf=""),
        await browser.submit(**fields, csrf=theirs),
        await browser.submit({"Origin": "https://other.example"}, **fields),
        await browser.submit({"Origin": "null"}, **fields),
    ]

    assert [each.status for each in refused] == [403] * 5
    assert not await browser.signed_in()
    assert (await browser.submit({"Origin": str(site.client.make_url("").origin())}, **fields)).status == 303


@pytest.mark.parametrize("path", ["/signout", "/password", "/api/tokens"])
async def test_a_cookie_alone_changes_nothing(site, path):
    browser = await site.browser_of((await site.account())[1])

    for headers in ({}, {"X-CSRF-Token": csrf_token("another session")}):
        assert (await browser.ask("POST", path, headers)).status == 403
    assert await browser.signed_in()


async def test_a_session_ends_on_the_server_at_sign_out_or_after_thirty_days(site):
    _, email = await site.account()
    leaving, staying, copy = await site.browser_of(email), await site.browser_of(email), Browser(site.client)
    copy.cookies = dict(leaving.cookies)

    assert (await leaving.post("/signout")).status == 204

    assert SESSION_COOKIE not in leaving.cookies
    assert (await copy.signed_in(), await staying.signed_in()) == (False, True)
    site.world.advance(days=30)
    assert not await staying.signed_in()


async def test_a_new_password_needs_the_old_one_and_signs_other_browsers_out(site):
    _, email = await site.account()
    mine, other, new = await site.browser_of(email), await site.browser_of(email), "another long password"

    assert (await mine.post("/password", password=new, currentPassword="wrong")).status == 400
    assert (await mine.post("/password", password=new, currentPassword=PASSWORD)).status == 204

    assert (await mine.signed_in(), await other.signed_in()) == (True, False)
    assert [(await site.attempt(email, each)).status for each in (PASSWORD, new)] == [401, 303]


async def test_a_password_has_ten_to_a_thousand_characters(site):
    for length in (9, 1_001):
        with pytest.raises(Refusal, match="10 to 1000"):
            await site.account("x" * length)
    for length in (10, 1_000):
        assert (await site.attempt((await site.account("x" * length))[1], "x" * length)).status == 303


async def test_argon2_salts_and_checks_a_password():
    passwords = Argon2Passwords()
    first, second = await asyncio.gather(passwords.hash(PASSWORD), passwords.hash(PASSWORD))

    assert first.startswith("$argon2id$") and first != second
    checks = [(first, PASSWORD), (first, "wrong"), (None, PASSWORD)]
    assert await asyncio.gather(*(passwords.verify(*each) for each in checks)) == [True, False, False]


async def test_a_visitor_signs_in_and_returns_to_the_page_they_asked_for(site):
    _, email = await site.account()
    browser, page = Browser(site.client), "/email?tab=sent&q=a%20b"

    assert (await browser.ask("GET", "/")).headers["Location"] == "/email"
    form = await browser.ask("GET", (await browser.ask("GET", page)).headers["Location"])

    assert 'name="next" value="/email?tab=sent&amp;q=a' in form.html
    assert (await browser.submit(email=email, password=PASSWORD, next=page)).headers["Location"] == page
    assert (await browser.ask("GET", "/signin?next=//other.example")).headers["Location"] == "/email"


async def test_every_page_that_asks_for_a_sign_in_is_returned_to(site):
    paths = {route.resource.canonical for route in site.client.app.router.routes() if route.method == "GET"}
    returns_to = {}
    for path in sorted(each for each in paths if "{" not in each and not each.startswith("/api/")):
        location = (await Browser(site.client).ask("GET", path)).headers.get("Location", "")
        if location.startswith("/signin"):
            returns_to[path] = URL(location).query.get("next", "/email")

    assert {"/alerts", "/email", "/knowledge", "/report"} <= returns_to.keys()
    assert list(returns_to.values()) == list(returns_to)


@pytest.mark.parametrize(
    "asked",
    ["//other.example", "https://other.example/email", "/\\other.example", "/email?\r\nX: y", "/api/me"],
)
def test_sign_in_leads_only_to_our_pages(asked):
    assert return_path(asked) == "/email"


async def test_the_mailbox_carries_its_first_data_as_text_under_a_strict_policy(site):
    desk, email = await site.account()
    subject = "</script><!--<script>alert(1)</script>"
    mail = await site.world.receive(desk, subject=subject)

    page = await (await site.browser_of(email)).ask("GET", f"/email?inbox={desk.inbox.id}&email={mail.id}")

    data, policy = first_data(page.html), page.headers["Content-Security-Policy"]
    assert data["list"]["items"][0]["subject"] == data["thread"]["items"][0]["subject"] == subject
    assert [each["eventOrigin"] for each in data["talk"]["messages"]["items"]] == ["inbound_email"]
    assert page.html.count("<script") == 2
    assert "default-src 'none'; script-src 'self';" in policy and "unsafe" not in policy


async def test_another_owners_inbox_and_mail_are_not_shown(site):
    (theirs, _), (_, email) = await site.account(), await site.account()
    mail, browser = await site.world.receive(theirs, subject="Private"), await site.browser_of(email)

    assert (await browser.ask("GET", f"/email?inbox={theirs.inbox.id}")).status == 404
    for wanted in (mail.id, "not-an-id"):
        page = await browser.ask("GET", f"/email?email={wanted}")
        assert page.status == 200 and "Private" not in page.html


async def test_a_mail_conversation_opened_as_a_chat_leads_its_owner_to_the_mailbox(site):
    (desk, email), (_, other_email) = await site.account(), await site.account()
    mail = await site.world.receive(desk)
    plain = await chat.create(site.world.core, desk.owner.owner_id, desk.agent.id, "")
    owner, other = await site.browser_of(email), await site.browser_of(other_email)

    moved = await owner.ask("GET", f"/chat/{mail.thread_key}")

    assert moved.headers["Location"] == f"/email?tab=inbox&inbox={desk.inbox.id}&email={mail.id}&view=agent"
    assert (await owner.ask("GET", f"/chat/{plain.conversation.id}")).status == 200
    ids = (mail.thread_key, plain.conversation.id, uuid4(), "nonsense")
    refused = [await other.ask("GET", f"/chat/{each}") for each in ids]
    assert {(each.status, each.html) for each in refused} == {(404, refused[0].html)}
