import json
import stat

import dns.zone
import pytest

from tests.support.cli import Cli
from tests.support.product import Product, free_port
from tests.support.servers.dns import DnsServer
from tests.support.servers.model_server import Answer, ModelServer
from tests.support.servers.relay import Relay
from tests.support.world import DOMAIN

CONFIRMS = Answer(tool_calls=[("confirm", {"word": "ok"})])


@pytest.fixture
def product(tmp_path, database_url):
    """Set up, and not running."""
    with DnsServer(fallback=False) as names, Relay() as relay, ModelServer(lambda body: CONFIRMS) as model:
        settings = {
            "model": "openai:test",
            "model_url": model.url,
            "model_price": "3,15",
            "transport": relay.url,
        }
        made = Product(tmp_path / "data", database_url=database_url, dns_server=names.address, **settings)
        made.dns, made.relay, made.model = names, relay, model
        yield made


def results(done):
    return {check["name"]: check["result"] for check in json.loads(done.stdout)["checks"]}


def test_publishing_what_it_prints_makes_it_pass(product):
    key = Cli(product).json("dkim")
    cli = Cli(product, dkim_key=key["file"], public_url="https://mail.example.com", smtp_host="0.0.0.0")
    before = cli("doctor")
    assert before.exit_code == 1
    assert f"{DOMAIN}. IN MX 10 mail.example.com." in before.stdout
    assert "no operator yet" in before.stdout

    lines = before.stdout.partition("of its kind:\n")[2]
    zone = dns.zone.from_text(f"$TTL 60\n{lines}", ".", relativize=False, check_origin=False)
    for name, _, record in zone.iterate_rdatas():
        value = b"".join(record.strings).decode() if record.rdtype.name == "TXT" else record.to_text()
        product.dns.set(str(name).rstrip("."), record.rdtype.name, value)
    product.dns.set("mail.example.com", "A", "192.0.2.1")
    cli.text("owner", "add", "owner@example.com", "--operator")

    after = cli("doctor", "--json")
    names = ("Database", "Postmaster", "Transport", "Receiving", "Model", "MX", "SPF", "DKIM", "DMARC")
    assert (after.exit_code, results(after)) == (0, dict.fromkeys(names, "ok"))
    assert b"".join(product.dns.records[key["name"], "TXT"][0].strings).decode() == key["value"]
    assert product.relay.received == []


def test_one_failure_hides_no_other_result_and_no_secret_is_shown(product, tmp_path):
    closed = f"127.0.0.1:{free_port()}"
    cli = Cli(
        product,
        database_url=f"postgresql://user:hunter2@{closed}/db",
        transport=f"smtp://user:hunter2@{closed}",
        tls_cert=tmp_path / "missing.pem",
    )
    product.dns.set(f"_dmarc.{DOMAIN}", "TXT", "v=DMARC1; p=reject")
    product.dns.failing.add(DOMAIN)

    done = cli("doctor", "--json")

    failed = dict.fromkeys(("Database", "Transport", "Receiving", "MX", "SPF"), "failed")
    assert (done.exit_code, results(done)) == (1, {**failed, "Model": "ok", "DKIM": "warning", "DMARC": "ok"})
    assert "hunter2" not in done.output


@pytest.mark.parametrize(
    ("answer", "result", "words"),
    [
        (CONFIRMS, "ok", "cost $0.0006 (100 tokens in, 20 out)"),
        (Answer("ok"), "warning", "did not call the tool"),
        (Answer(tool_calls=CONFIRMS.tool_calls, usage=None), "warning", "cost is unknown"),
        (Answer("Your credit balance is too low.", status=400), "failed", "It said: Your credit balance"),
    ],
    ids=["works", "no tools", "no counts", "no credit"],
)
def test_it_calls_the_model_once_with_a_tool_and_says_what_that_cost(product, answer, result, words):
    product.model.respond = lambda body: answer
    done = Cli(product, model="openai-responses:test", domain=None)("doctor", "--json")
    (check,) = [check for check in json.loads(done.stdout)["checks"] if check["name"] == "Model"]
    (request,) = product.model.requests
    assert (check["result"], len(request.body["tools"])) == (result, 1)
    assert words in check["found"]


def test_a_setting_that_cannot_be_used_fails_only_its_own_check(product):
    found = results(Cli(product, model="nonsense", transport="pigeon://x")("doctor", "--json"))
    assert (found["Database"], found["Model"], found["Transport"]) == ("ok", "failed", "failed")
    assert "MX" in found


def test_a_fresh_installation_gets_warnings_and_asks_no_dns(product):
    done = Cli(product, domain=None, model=None, transport=None)("doctor", "--json")
    assert done.exit_code == 0
    assert {name for name, result in results(done).items() if result != "warning"} == {"Database"}
    assert product.dns.queries == []


def test_the_dkim_key_is_private_and_never_replaced(product, tmp_path):
    cli, path = Cli(product), tmp_path / "keys" / "dkim.pem"
    assert f"MAILWARD_DKIM_KEY={path}" in cli.text("dkim", path)
    saved = path.read_bytes()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert cli.json("dkim", path)["name"] == f"mailward._domainkey.{DOMAIN}"
    assert path.read_bytes() == saved
    path.write_text("not a key")
    assert "not a PEM private key" in cli.refusal("dkim", path)


def test_nobody_whose_mail_comes_from_a_service_is_told_to_point_mx_here(product):
    said = Cli(product, sources="postmark://hook:a-long-enough-secret")("doctor").stdout

    assert ("IN MX" in said, "v=spf1 mx" in said, "v=DMARC1" in said) == (False, False, True)
