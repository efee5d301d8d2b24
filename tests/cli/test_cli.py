"""Daily work from the command line: alone on a database, and beside a running server."""

import json
import shlex
import subprocess
import sys
from pathlib import Path
from uuid import uuid4

import click
import pytest

from mailward.domain.replies.reply import suppression_id
from mailward.entrypoints.main import main
from tests.support.cli import Cli
from tests.support.mails import CUSTOMER
from tests.support.postgres import sql
from tests.support.product import SPOOFED, Api, Product, limits, wait_for
from tests.support.servers.model_server import Answer
from tests.support.world import DOMAIN

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture
def empty(tmp_path, database_url):
    return Cli(Product(tmp_path / "data", database_url=database_url))


@pytest.fixture
def alone(empty):
    """One owner with one MCP agent, and no server."""
    empty.text("owner", "add", "owner@example.com", "--points", 5_000)
    empty.added = empty.json("agent", "add", "Support Desk", "--runtime", "MCP", "--allow", "example.com")
    return empty


@pytest.fixture
def cli(product):
    return Cli(product)


def email_of(api):
    return api.ok("GET", "/api/me")["email"]


def test_help_loads_nothing_heavy():
    script = (
        "import sys; from mailward.entrypoints.main import main\n"
        "main(['--help'], standalone_mode=False)\n"
        "print({'aiohttp', 'psycopg', 'attrs', 'rich', 'asyncio'} & set(sys.modules))"
    )
    printed = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert "quarantine" in printed
    assert printed.endswith("set()\n")


def test_a_command_loads_no_library_that_only_the_server_needs(product):
    script = (
        "import sys; from mailward.entrypoints.main import main\n"
        "main(['owner', 'list'], standalone_mode=False)\n"
        "print({'aiohttp', 'jinja2', 'mcp', 'numpy', 'openai', 'procrastinate'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], env=product.environment(), text=True)
    assert f"owner@{DOMAIN}" in printed
    assert printed.endswith("set()\n")


def test_every_command_has_help_and_is_in_the_manual():
    manual, context = (DOCS / "cli.md").read_text(), click.Context(main)
    for name in main.list_commands(context):
        command = main.get_command(context, name)
        for below, each in getattr(command, "commands", {"": command}).items():
            words = f"{name} {below}".strip()
            assert each.help, words
            assert f"`{words}" in manual


def test_the_settings_page_is_current(empty):
    advice = "Run: mailward settings reference > docs/settings.md"
    assert empty.text("settings", "reference") == (DOCS / "settings.md").read_text(), advice


def test_owner_add_prints_only_the_id_and_the_token(empty):
    assert "no owner yet" in empty.refusal("login")
    added = empty.json("owner", "add", " Owner@Example.com ", "--points", 7)
    assert list(added) == ["ownerId", "token"]
    (listed,) = empty.json("owners", "list")["items"]
    assert (listed["id"], listed["email"], listed["paidPoints"]) == (added["ownerId"], "owner@example.com", 7)
    assert "already exists" in empty.refusal("owner", "add", "owner@example.com")
    assert empty("owner", "add").exit_code == 2


def test_an_inbox_is_found_however_it_is_named(alone):
    inbox = alone.added["inbox"]
    alone.text("alias", "add", "Help@Example.org")
    alone.text("alias", "add", "support")
    assert alone.json("inbox", "show")["id"] == inbox["id"]
    alone.text("agent", "add", "Sales", "--runtime", "mcp")
    slug = inbox["address"].partition("@")[0]
    names = (inbox["id"].upper(), inbox["agentId"], f" {inbox['address'].upper()}\r\n", slug, "support  DESK")
    for name in (*names, "Help <help+tag@example.org>", "mailto:help@example.org", "support@", "Support"):
        assert alone.json("inbox", "show", "--inbox", name)["id"] == inbox["id"], name

    assert f"{inbox['address']} (Support Desk)" in alone.refusal("inbox", "show")
    assert "no inbox called 'nobody'" in alone.refusal("inbox", "show", "--inbox", "nobody")
    assert "already have an agent called Sales" in alone.refusal("agent", "add", "sales", "--runtime", "mcp")
    alone.text("owner", "add", "other@example.com")
    other = ("--runtime", "mcp", "--owner", "other@example.com")
    alone.text("agent", "add", "sales", *other)
    assert "more than one inbox called" in alone.refusal("inbox", "show", "--inbox", "Sales")
    alone.text("agent", "add", inbox["address"], *other)
    assert alone.json("inbox", "show", "--inbox", inbox["address"])["id"] == inbox["id"]


def test_agent_add_can_make_a_key_that_only_claims(alone):
    assert "--runtime mcp" in alone("agent", "add", "Sales", "--claims-only").output
    assert alone.json("agent", "add", "Sales", "--runtime", "mcp", "--claims-only")["key"]["kind"] == "claim"


def test_a_mistake_in_agent_add_leaves_nothing_behind(alone):
    add = ("agent", "add", "Other")
    assert "allowlist" in alone.refusal(*add, "--runtime", "mcp", "--allow", "not an address")
    assert "instructions" in alone.refusal(*add, "--runtime", "mcp", "--instructions", "x" * 9_000)
    assert "MAILWARD_MODEL" in alone.refusal(*add)
    long_url = ("--runtime", "webhook", "--webhook-url", "x" * 9_000)
    assert "--webhook-url: must have at most 2,000 characters" in alone.refusal(*add, *long_url)
    assert alone(*add, "--runtime", "webhook").exit_code == 2
    assert [each["name"] for each in alone.json("agent", "list")["items"]] == ["Support Desk"]


def test_an_inbox_is_set_up_and_the_audit_trail_names_the_command_line(alone, tmp_path, database_url):
    assert alone.text(
        "inbox", "allowlist", "--add", "A@b.example, c.example", "--remove", "@Example.com"
    ) == ("a@b.example\n*@c.example\n")
    assert "does not have" in alone.refusal("inbox", "allowlist", "--remove", "d.example")
    saved = tmp_path / "saved.txt"
    saved.write_bytes("\ufeffOne.example \r\n\r\ntwo@one.example\r\n".encode())
    alone.text("inbox", "allowlist", "--file", saved)
    alone.text("inbox", "instructions", "--file", "-", stdin="Be brief.\r\nBe kind.\r\n")
    alone.text("inbox", "policy", "Review")
    alone.text("inbox", "pause")
    saved.write_bytes("é".encode("utf-16"))
    assert "not UTF-8" in alone.refusal("inbox", "instructions", "--file", saved)

    shown = alone.json("inbox", "show")
    assert shown["allowlist"] == ["*@one.example", "two@one.example"]
    assert (shown["instructions"], shown["replyPolicy"]) == ("Be brief.\nBe kind.", "review")
    assert shown["paused"] and not alone.json("inbox", "resume")["paused"]
    assert alone.json("agent", "change", "support desk", "--name", "Help")["name"] == "Help"
    assert sql(database_url, "SELECT DISTINCT actor FROM audit_entries WHERE action <> 'operator.added'") == [
        ("cli",)
    ]


def test_addresses_are_bought_rotated_and_aliased(alone):
    assert alone.text("inbox", "address", "Orders2030", "--yes") == f"orders2030@{DOMAIN}\n"
    assert alone.json("points", "balance")["paid"] == 3_000
    assert "reserved" in alone.refusal("inbox", "address", "postmaster")
    assert alone.text("inbox", "rotate", "--yes").startswith("agent-")
    alone.text("alias", "add", "support")
    assert f"support@{DOMAIN}" in alone.text("aliases", "list")
    alone.text("alias", "remove", "SUPPORT", "--yes")
    assert alone.json("alias", "list") == {"items": [], "nextCursor": None}


def test_nothing_is_destroyed_without_a_yes(alone, database_url):
    alone.text("owner", "add", "second@example.com")
    alone.text("alias", "add", "support")
    alone.text("mail", "test")
    changes = sql(database_url, "SELECT count(*) FROM audit_entries")
    for command in (
        "agent delete 'Support Desk'",
        "owner delete second@example.com",
        "inbox rotate",
        "inbox address orders2030",
        "alias remove support",
        f"key revoke {alone.added['key']['id']}",
        "erase owner@example.com",
        "settings set retentionDays 1",
    ):
        for answer in ("n\n", ""):
            done = alone(*shlex.split(command), stdin=answer)
            assert (done.exit_code, "[y/N]" in done.stderr) == (1, True), command
    assert sql(database_url, "SELECT count(*) FROM audit_entries") == changes

    assert alone.json("erase", "Owner@Example.com", "-y") == {"mails": 1}
    alone.text("agent", "delete", "Support Desk", stdin="y\n")
    alone.text("owner", "delete", "second@example.com", "--yes")
    assert "only operator" in alone.refusal("owner", "delete", "owner@example.com", "--yes")
    assert alone.text("agent", "list") == "There are none.\n"
    assert len(alone.json("owner", "list")["items"]) == 1


def test_points_are_granted_once_for_a_key_and_can_be_reversed(alone):
    grant = ("points", "grant", "1,000", "--free", "--key", "invoice-1")
    entry = alone.json(*grant)
    assert alone.json(*grant) == entry
    assert alone.text("points", "balance").split() == ["Balance", "6,000", "Paid", "5,000", "Free", "1,000"]
    assert alone.json("points", "reverse", entry["id"])["free"] == -1_000
    first = alone.json("points", "history", "--limit", 2)
    rest = alone.json("points", "history", f"--cursor={first['nextCursor']}")
    assert [each["kind"] for each in first["items"] + rest["items"]] == ["reversal", "grant", "grant"]
    assert alone("points", "grant", "1.5").exit_code == 2
    alone.text("owner", "add", "second@example.com")
    assert "--owner" in alone.refusal("points", "grant", 5)


def test_settings_take_money_as_people_type_it(alone):
    for typed, millionths in {"2.5": 2_500_000, " $1,200.50": 1_200_500_000, "0,75 USD": 750_000}.items():
        assert alone.json("settings", "set", "Budget-Day", typed)["budgetDay"] == millionths
    assert "$0.75" in alone.text("budget", "show")
    for wrong in ("-1", "lots", "nan", "1e999999999", "0.0000001", "1,2,3"):
        assert "budgetDay: must be an amount of dollars" in alone.refusal(
            "settings", "set", "budgetDay", wrong
        )
    assert "no such setting" in alone.refusal("settings", "set", "budgetYear", 1)
    assert alone.json("settings", "reset", "budget_day")["budgetDay"] == 10_000_000
    assert "$10.00" in alone.text("settings", "list")


def test_a_suppression_is_listed_and_cleared(alone, database_url):
    ((owner_id,),) = sql(database_url, "SELECT id FROM owners")
    row = (suppression_id(owner_id, CUSTOMER), owner_id, CUSTOMER)
    sql(database_url, "INSERT INTO suppressions VALUES (%s, %s, %s, 'complaint', '', now())", *row)
    assert CUSTOMER in alone.text("suppressions", "list")
    alone.text("suppressions", "clear", CUSTOMER.upper())
    assert alone.json("suppressions", "list")["items"] == []
    assert "No such suppression" in alone.refusal("suppressions", "clear", CUSTOMER)


def test_one_command_makes_an_inbox_that_answers(product, cli):
    owner = email_of(product.owner())
    added = cli.json(
        "agent", "add", "Shop", "--allow", "*", "--instructions", "Mention Tuesday.", "--owner", owner
    )

    shown = cli.json("mail", "test", "--inbox", added["id"], "--wait")

    assert [(reply["state"], reply["recipient"]) for reply in shown["replies"]] == [("sent", owner)]
    assert "Mention Tuesday." in product.model.requests[-1].body["messages"][0]["content"]
    assert "| It ships today." in cli.text("mail", "show", shown["id"])


def test_a_test_mail_with_no_answer_fails_and_its_estimate_can_be_settled(product, cli, monkeypatch):
    desk = product.desk()
    owner = ("--owner", email_of(desk.api))
    with monkeypatch.context() as patch:
        patch.setattr(product.model, "respond", lambda body: Answer("No.", usage=None))
        done = cli("mail", "test", "--inbox", desk.address, "--wait", "--json")
    shown = json.loads(done.stdout)
    assert (done.exit_code, shown["reason"]) == (1, "agent_silent")

    (task,) = cli.json("budget", "tasks", *owner)["items"]
    assert "usage_unknown" in cli.text("budget", "tasks", *owner)
    assert cli.json("budget", "settle", task["id"], "$0.02", "--yes")["actualCost"] == 20_000
    assert cli.json("budget", "show", *owner) == desk.api.ok("GET", "/api/budget")
    cli.text("mail", "retry", shown["id"])
    wait_for(lambda: desk.mail(shown["id"])["answered"])


def test_keys_tokens_links_and_passwords_work_on_the_server(product, cli):
    desk = product.desk("mcp")
    owner = ("--owner", email_of(desk.api))
    printed = cli.text("key", "add", "--inbox", desk.address, "--name", "laptop")
    agent = Api(product.url, next(word for word in printed.split() if word.startswith("mw_agent_")))
    assert f'{product.url}/mcp --header "Authorization: Bearer {agent.token}"' in printed
    agent.ok("POST", "/api/actions/arinova_email_list_inbound")
    (key,) = cli.json("keys", "list", "--agent", desk.agent_id)["items"]
    cli.text("key", "revoke", key["id"], "--yes")
    assert agent.post("/api/actions/arinova_email_list_inbound").status_code == 401

    assert email_of(Api(product.url, cli.text("owner", "token", *owner).strip())) == owner[1]
    link = cli.text("login", *owner).strip()
    assert link.startswith(f"{product.url}/signin?token=mw_signin_")
    assert owner[1] in Api(product.url).get(link, follow_redirects=True).text
    assert "password" in cli.refusal("owner", "password", *owner, stdin="short\n")
    cli.text("owner", "password", *owner, stdin="a long enough phrase\r\n")
    assert desk.api.ok("GET", "/api/me")["hasPassword"]


def test_held_mail_is_released_or_discarded(product, cli):
    desk = product.desk("mcp")
    stranger, forged = product.send(desk, "visitor@example.org"), product.send(desk, SPOOFED)
    held = cli.json("quarantine", "list", "--inbox", desk.address)["items"]
    assert held == desk.mails(folder="quarantine") == [forged, stranger]

    assert "No such mail" in cli.refusal("quarantine", "release", stranger["id"], uuid4())
    assert desk.mail(stranger["id"])["status"] == "quarantined"
    cli.text("quarantine", "release", stranger["id"], "--allow-sender")
    cli.text("quarantine", "discard", forged["id"], "--yes")

    listed = cli.json("mail", "list", "--inbox", desk.address)["items"]
    assert [each["status"] for each in listed] == ["discarded", "dispatched"]
    assert "visitor@example.org" in cli.text("inbox", "allowlist", "--inbox", desk.address)
    assert cli.json("mail", "list", "--inbox", desk.address, "--until", "2001-01-01")["items"] == []


def test_drafts_are_approved_or_rejected_and_a_stale_one_needs_a_flag(product, cli):
    desk = product.desk(replyPolicy="review")

    def drafts(count):
        listed = cli.json("approvals", "list", "--inbox", desk.address)["items"]
        return len(listed) == count and listed

    first = product.send(desk)
    wait_for(lambda: drafts(1))
    product.send(desk)
    wait_for(lambda: drafts(2))
    with limits(product, budgetDay=0):  # so that no new draft replaces the first
        product.send(desk, In_Reply_To=first["messageId"])
        wait_for(lambda: desk.mails(reason="budget"))
        newer, stale = drafts(2)

        assert "| It ships today." in cli.text("approvals", "show", stale["id"])
        assert "--even-if-stale" in cli.refusal("approvals", "approve", stale["id"])
        assert cli.json("approvals", "reject", stale["id"], "--yes")["state"] == "rejected"
    without_transport = Cli(product, transport=None)("approvals", "approve", newer["id"])
    assert (without_transport.exit_code, "not_delivered" in without_transport.stdout) == (1, True)
    assert cli.json("approvals", "retry", newer["id"])["state"] == "sent"
    assert [mail.recipients for mail in product.relay.received if mail.sender == desk.address] == [
        (CUSTOMER,)
    ]
    assert newer["id"] not in cli.text("approvals", "list")


def test_mail_cannot_steer_the_terminal(product, cli):
    desk = product.desk("mcp")
    tricks = "\x1b[2J\x1b]0;title\x07\x9b31m\u202e\x08[bold red]kept[/]"
    subject = "=?utf-8?q?" + "".join(f"={byte:02X}" for byte in tricks.encode()) + "?="
    head = f"From: {subject} <{CUSTOMER}>\r\nSubject: {subject}\r\nContent-Type: text/plain; charset=utf-8"
    product.send_raw(f"{head}\r\n\r\n{tricks}\r\nStatus  forged\r\n".encode(), desk.address)
    (mail,) = desk.mails()

    shown = cli.text("mail", "show", mail["id"])

    assert "[bold red]kept[/]" in shown and "\n| Status  forged" in shown
    as_json = cli.text("mail", "show", mail["id"], "--json")
    error = cli.refusal("inbox", "allowlist", "--inbox", desk.address, "--add", tricks)
    for printed in (shown, cli.text("mail", "list", "--inbox", desk.address), as_json, error):
        assert printed.replace("\n", "").isprintable()
