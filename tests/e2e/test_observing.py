"""Health, metrics and logs."""

import json
import logging
import smtplib
import socket
import warnings
from contextlib import contextmanager

import psycopg
import pytest
from prometheus_client.parser import text_string_to_metric_families
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from mailward.entrypoints.telemetry.logs import configure_logging
from tests.support.mails import compose
from tests.support.postgres import sql
from tests.support.product import SPOOFED, Api, wait_for, with_servers
from tests.support.servers.model_server import Answer

# In everything that must stay out of the log.
MARK = "zebra"
TOKEN = f"{MARK}-metrics-token"


@pytest.fixture(scope="module")
def product(tmp_path_factory, new_database):
    settings = {
        "database_url": new_database(),
        "sources": f"postmark://hook:{MARK}-secret",
        "model_key": f"{MARK}-key",
        "metrics_token": TOKEN,
        "log_level": "debug",
    }
    with with_servers(tmp_path_factory.mktemp("observed"), **settings) as served, served:
        yield served


def scrape(product):
    response = Api(product.url, TOKEN).get("/metrics")
    assert response.status_code == 200, response.text
    samples = (each for family in text_string_to_metric_families(response.text) for each in family.samples)
    return {
        " ".join([each.name, *filter(None, map(each.labels.get, sorted(each.labels)))]): each.value
        for each in samples
    }


def logged(product):
    return [json.loads(line) for line in product.output.splitlines() if line.startswith("{")]


def by_webhook(product, desk, password=f"{MARK}-secret"):
    body = {"OriginalRecipient": desk.address, "RawEmail": compose(desk.address, text=MARK).decode()}
    return Api(product.url).post("/inbound/postmark", json=body, auth=("hook", password)).status_code


@contextmanager
def database_away(product):
    url = product.settings["database_url"]
    name, other = conninfo_to_dict(url)["dbname"], make_conninfo(url, dbname="postgres")
    sql(other, f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
    try:
        sql(other, "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = %s", name)
        yield
    finally:
        sql(other, f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")


def test_metrics_are_for_operators_and_the_metrics_token(product):
    callers = (Api(product.url), Api(product.url, TOKEN + "x"), product.owner(), product.operator)
    assert [each.get("/metrics").status_code for each in callers] == [401, 401, 403, 200]
    assert Api(product.url, TOKEN).get("/api/me").status_code == 401


def test_metrics_follow_mail_runs_spending_and_replies(product):
    before, desk = scrape(product), product.desk()
    product.send(desk)
    product.send(desk, SPOOFED)
    assert by_webhook(product, desk) == 200
    expected = {
        "intake_total stored smtp": 2,
        "intake_total stored postmark": 1,
        "intake_seconds_count smtp": 2,
        "verdicts_total dispatched": 1,
        "verdicts_total unauthenticated quarantined": 2,
        "runs_total completed": 1,
        "replies sent": 1,
        "mails answered": 1,
        "mails held": 2,
        "spending_today_dollars actual": 0.0006,
        "spending_today_dollars reserved": 0,
    }

    def grown():
        now = scrape(product)
        return {
            name: round(now.get(f"mailward_{name}", 0) - before.get(f"mailward_{name}", 0), 6)
            for name in expected
        }

    wait_for(lambda: grown()["runs_total completed"])
    assert grown() == expected
    assert scrape(product)["mailward_queue_oldest_seconds"] < 20


def test_the_log_names_runs_and_replies_by_id_and_nothing_else(product, monkeypatch):
    desk, sender = product.desk(instructions=MARK), f"{MARK}@example.com"
    parts = {"subject": MARK, "text": MARK, "files": [(f"{MARK}.pdf", "application/pdf", MARK.encode())]}
    mail = product.send(desk, sender, **parts)
    (reply,) = wait_for(lambda: desk.mail(mail["id"])["replies"])
    wait_for(lambda: any(e.get("reply") == reply["id"] and e["state"] == "sent" for e in logged(product)))

    monkeypatch.setattr(product.model, "respond", lambda body: Answer(MARK, status=400))
    failed = product.send(desk, sender, **parts)
    product.send_raw(f"{MARK}\xff\r\n".encode("latin-1"), desk.address)
    with pytest.raises(smtplib.SMTPRecipientsRefused):
        product.send_raw(MARK.encode(), f"{MARK}@agents.example")
    assert by_webhook(product, desk, password=MARK) == 401
    key = desk.key()
    key.post("/mcp", json={"jsonrpc": "2.0", "id": 1, "method": MARK}, headers={"Accept": "*/*"})
    desk.api.get(f"/{MARK}?q={MARK}")
    with socket.create_connection(("127.0.0.1", product.settings["http_port"]), 10) as plain:
        plain.sendall(f"GET / HTTP/1.1\r\n{MARK} broken\r\n\r\n".encode())
        assert b"400" in plain.recv(100)

    def states():
        return [(e["state"], e["level"]) for e in logged(product) if e.get("thread") == failed["threadKey"]]

    wait_for(lambda: ("failed", "warning") in states())
    text = json.dumps(logged(product))
    assert mail["id"] in text and "refused a webhook" in text
    for secret in (MARK, "@", "mw_", "ships today"):
        assert secret not in text
    assert MARK not in product.output


def test_libraries_exceptions_and_passed_on_words_cannot_put_content_in_the_log(capsys, monkeypatch):
    root, ours = logging.getLogger(), logging.getLogger("mailward")
    for logger in (root, ours, logging.getLogger("psycopg")):
        monkeypatch.setattr(logger, "level", logger.level)
    monkeypatch.setattr(root, "handlers", [])
    monkeypatch.setattr(logging, "raiseExceptions", True)
    configure_logging("info")
    try:
        logging.getLogger("asyncio").error("Task failed with %s", MARK)
        warnings.showwarning(MARK, UserWarning, "library.py", 1)
        ours.warning("The server said: <%s@example.com> mw_agent_%s is unknown", MARK, MARK)
        try:
            raise KeyError(MARK)
        except KeyError:
            ours.exception("it failed")
    finally:
        logging.captureWarnings(False)

    printed = capsys.readouterr().err
    library, warning, passed_on, exception = map(json.loads, printed.splitlines())
    assert MARK not in printed
    assert (library["logger"], warning["logger"]) == ("asyncio", "py.warnings")
    assert passed_on["event"] == "The server said: [hidden] [hidden] is unknown"
    assert exception["exception"].endswith("KeyError")


def test_readiness_does_not_wait_for_a_database_that_hangs(product):
    api = Api(product.url)
    with psycopg.connect(product.settings["database_url"]) as blocker:
        blocker.execute("LOCK TABLE settings")
        assert api.get("/readyz", timeout=8).status_code == 503
    wait_for(lambda: api.get("/readyz").status_code == 200)


def test_without_its_database_the_process_is_healthy_but_not_ready(product):
    api = Api(product.url)
    with database_away(product):
        refused = api.get("/readyz", timeout=8)
        assert (refused.status_code, refused.json()["error"]["code"]) == (503, "unavailable")
        assert api.get("/healthz").status_code == 200
        assert scrape(product)["mailward_database_up"] == 0
    wait_for(lambda: api.get("/readyz").status_code == 200)
    assert scrape(product)["mailward_database_up"] == 1
