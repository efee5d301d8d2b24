"""A member's ways in, and how they end."""

import pytest
from aiohttp import WSCloseCode, WSMsgType

from mailward.domain.accounts.identities import AuditEntry
from mailward.domain.usecases.accounts import sign_in
from mailward.domain.usecases.team import members
from tests.support.served_world import Caller, Served, connected
from tests.web import test_sign_in
from tests.web.browser import PASSWORD
from tests.web.test_sign_in import Browser

site = test_sign_in.site

COLLEAGUE = "colleague@shop.example"
THEIR_PASSWORD = "a password of their own"


async def invited(site, desk, role="reviewer", email=COLLEAGUE, by=None):
    by = by or await Served(site.world, site.client).caller(desk)
    return await by.ok("POST", "/api/members", {"email": email, "role": role})


async def follow(site, invitation):
    browser = Browser(site.client)
    await browser.ask("GET", "/signin" + invitation["url"].partition("/signin")[2])
    await browser.submit(method="link")
    return browser


async def who(browser):
    return await (await browser.ask("GET", "/api/me")).json()


async def joined(site, desk, role="reviewer", password=THEIR_PASSWORD):
    invitation = await invited(site, desk, role)
    browser = await follow(site, invitation)
    assert (await browser.post("/password", password=password)).status == 204
    return invitation["id"], browser


async def signs_in(site, email, password):
    browser = Browser(site.client)
    await browser.submit(email=email, password=password)
    return await who(browser) if await browser.signed_in() else None


async def test_an_invitation_signs_its_member_in_once(site):
    desk, _ = await site.account()
    invitation = await invited(site, desk, email=" A Colleague <Colleague@Shop.Example> ")

    first, second = await follow(site, invitation), await follow(site, invitation)

    me = await who(first)
    assert (me["email"], me["role"], me["personId"]) == (COLLEAGUE, "reviewer", invitation["id"])
    assert (me["isOperator"], me["hasPassword"], me["transport"]) == (False, False, None)
    assert not await second.signed_in()
    (member,) = await members.list_members(site.world.core, desk.owner.owner_id)
    assert member.joined_at is not None


async def test_an_invitation_expires_and_a_new_one_can_be_made(site):
    desk, _ = await site.account()
    owner, invitation = await Served(site.world, site.client).caller(desk), await invited(site, desk)

    site.world.advance(days=7)

    assert not await (await follow(site, invitation)).signed_in()
    again = await owner.ok("POST", f"/api/members/{invitation['id']}/reset")
    assert await (await follow(site, again)).signed_in()


async def test_each_person_has_their_own_password_and_browsers(site):
    desk, email = await site.account()
    owners_browser = await site.browser_of(email)

    _, browser = await joined(site, desk, "admin")

    assert await owners_browser.signed_in()
    assert (await signs_in(site, COLLEAGUE, THEIR_PASSWORD))["role"] == "admin"
    assert (await signs_in(site, email, PASSWORD))["role"] == "owner"
    assert not await signs_in(site, email, THEIR_PASSWORD) and not await signs_in(site, COLLEAGUE, PASSWORD)
    assert (await browser.post("/password", password=PASSWORD * 2, currentPassword=PASSWORD)).status == 400
    await sign_in.set_password(site.world.core, site.passwords, desk.owner, PASSWORD * 2)
    assert await browser.signed_in() and not await owners_browser.signed_in()


async def test_one_address_in_two_accounts_gets_the_one_whose_password_it_gives(site):
    (first, _), (second, _) = await site.account(), await site.account()
    await joined(site, first)
    await joined(site, second, password=PASSWORD)

    assert (await signs_in(site, COLLEAGUE, THEIR_PASSWORD))["id"] == str(first.owner.owner_id)
    assert (await signs_in(site, COLLEAGUE, PASSWORD))["id"] == str(second.owner.owner_id)


async def test_a_namesakes_sign_in_buys_no_more_guesses(site):
    (_, victim), (desk, _) = await site.account(), await site.account()
    namesake = await follow(site, await invited(site, desk, email=victim))
    await namesake.post("/password", password=THEIR_PASSWORD)

    for _ in range(sign_in.FAILURES_PER_ACCOUNT - 1):
        assert (await site.attempt(victim, "a guess")).status == 401
    assert await signs_in(site, victim, THEIR_PASSWORD)

    assert [(await site.attempt(victim, "a guess")).status for _ in range(2)] == [401, 429]


async def test_an_admin_can_neither_become_the_owner_nor_shut_them_out(site):
    desk, email = await site.account()
    served, owners_browser = Served(site.world, site.client), await site.browser_of(email)
    owner, admin = await served.caller(desk), await served.member(desk.owner, "admin")
    at_owner = f"/api/members/{desk.owner.owner_id}"

    made = await admin.ok("POST", "/api/tokens")
    assert (await Caller(site.client, made["token"]).ok("GET", "/api/me"))["role"] == "admin"
    assert {each["kind"] for each in (await admin.ok("GET", "/api/tokens"))["items"]} == {"member"}
    for key in (await owner.ok("GET", "/api/tokens"))["items"]:
        assert (await admin.refusal("DELETE", f"/api/tokens/{key['id']}"))[0] == 404
    for status, *request in (
        (403, "DELETE", at_owner),
        (403, "POST", f"{at_owner}/reset"),
        (403, "PATCH", at_owner, {"role": "reviewer"}),
        (400, "PATCH", f"/api/members/{admin.member_id}", {"role": "owner"}),
        (409, "POST", f"/api/members/{admin.member_id}/reset"),
        (400, "POST", "/api/members", {"email": COLLEAGUE, "role": "owner"}),
        (409, "POST", "/api/members", {"email": email.upper(), "role": "admin"}),
        (409, "POST", "/api/members", {"email": admin.email, "role": "admin"}),
        (400, "POST", "/api/members", {"email": "nobody", "role": "admin"}),
    ):
        assert (await admin.refusal(*request))[0] == status, request
    await admin.ok("POST", "/password", {"password": THEIR_PASSWORD})
    assert await owners_browser.signed_in() and await signs_in(site, email, PASSWORD)


@pytest.mark.parametrize(("method", "path"), [("DELETE", ""), ("POST", "/reset")])
async def test_removal_and_reset_end_every_way_in(site, method, path):
    desk, _ = await site.account()
    owner = await Served(site.world, site.client).caller(desk)
    member_id, browser = await joined(site, desk, "admin")
    admin = Caller(site.client, (await (await browser.post("/api/tokens")).json())["token"])
    spare = await invited(site, desk, "admin", "spare@shop.example", by=admin)
    socket, _ = await connected(admin)

    await owner.ok(method, f"/api/members/{member_id}{path}")

    assert (await socket.receive(timeout=5))[:2] == (WSMsgType.CLOSE, WSCloseCode.POLICY_VIOLATION)
    assert (await admin.refusal("GET", "/api/me"))[0] == 401
    assert not await browser.signed_in() and not await signs_in(site, COLLEAGUE, THEIR_PASSWORD)
    assert not await (await follow(site, spare)).signed_in()


async def test_a_new_role_holds_at_once(site):
    desk, _ = await site.account()
    served = Served(site.world, site.client)
    owner, member = await served.caller(desk), await served.member(desk.owner, "admin")
    socket, _ = await connected(member)

    await owner.ok("PATCH", f"/api/members/{member.member_id}", {"role": "reviewer"})

    assert (await socket.receive(timeout=5)).type is WSMsgType.CLOSE
    assert (await member.refusal("GET", "/api/budget"))[0] == 403
    assert (await member.ok("GET", "/api/me"))["role"] == "reviewer"


async def test_additions_are_audited_and_name_who_made_them(site):
    desk, email = await site.account(None)
    served = Served(site.world, site.client)
    operator, admin = await served.caller(desk), await served.member(desk.owner, "admin", COLLEAGUE)

    await operator.ok("POST", "/api/admin/owners", {"email": "second@example.com"})
    await operator.ok("POST", "/api/admin/owners", {"email": "third@example.com", "isOperator": True})
    await invited(site, desk, email="new@shop.example", by=admin)
    seen_by_admin = await admin.ok("GET", "/api/audit")
    await operator.ok("DELETE", f"/api/members/{admin.member_id}")

    trail = (await operator.ok("GET", "/api/audit"))["items"]
    assert [(each["person"], each["action"], each["detail"]) for each in trail[:5]] == [
        (email, "member.removed", COLLEAGUE),
        (COLLEAGUE, "member.added", "new@shop.example as reviewer"),
        (email, "operator.added", "third@example.com"),
        (email, "owner.added", "second@example.com"),
        (email, "member.added", f"{COLLEAGUE} as admin"),
    ]
    assert "second@" not in str(seen_by_admin) and "third@" not in str(seen_by_admin)
    assert len(await site.world.all(AuditEntry, action="owner.added")) == 2
