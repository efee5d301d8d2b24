"""Starting and stopping `mailward serve`."""

import json
import re
import smtplib
import socket
import ssl
import subprocess
from pathlib import Path

import psutil
import pytest
import trustme

from mailward.domain.errors import Refusal
from mailward.entrypoints.settings.environment import load_settings
from tests.support.postgres import sql
from tests.support.product import MAILWARD, Api, Product, free_port, wait_for


def failed_start(product, **settings):
    done = product.cli("serve", **settings)
    assert (done.returncode, done.stdout) == (1, ""), done.stderr
    (line,) = done.stderr.splitlines()
    assert "hunter2" not in line
    return line


def processes_in(folder):
    return [each for each in psutil.process_iter(["cwd"]) if (each.info["cwd"] or "").startswith(str(folder))]


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("HTTP_PORT", "http", "whole number"),
        ("SMTP_PORT", "0", "from 1 to 65535"),
        ("DATABASE_ULR", "x", "did you mean MAILWARD_DATABASE_URL"),
        ("DOMAIN", "not a domain", "domain name"),
        ("OWNER_EMAIL", "nobody", "email address"),
        ("BUDGET_DAY", "ten", "dollars"),
        ("METRICS_TOKEN", "hunter2", "at least 16"),
        ("PUBLIC_URL", "https://user:hunter2@example.com", "no login"),
        ("PUBLIC_URL", "https://example.com:port", "Port"),
        ("DATABASE_URL", "postgresql://user:a@hunter2@127.0.0.1/db", "%40"),
        ("DATABASE_URL", "postgresql://user:hunter2/a@127.0.0.1/db", "%2F"),
    ],
)
def test_a_wrong_setting_is_named_without_its_secret(name, value, cause):
    with pytest.raises(Refusal, match=cause) as refused:
        load_settings({f"MAILWARD_{name}": value})
    assert refused.value.message.startswith(f"MAILWARD_{name}: ")
    assert "hunter2" not in refused.value.message


def test_settings_are_read_as_people_type_them():
    url = "postgresql://db.example:5432/mailward?user=a@b"
    typed = {"DOMAIN": " @Agents.Example. ", "LOG_LEVEL": "DEBUG\r", "HTTP_PORT": "", "DATABASE_URL": url}
    settings = load_settings(
        {f"MAILWARD_{name}": value for name, value in typed.items()} | {"MAILWARD_PORT": "x"}
    )
    assert (settings.domain, settings.log_level, settings.http_port) == ("agents.example", "debug", 8025)
    assert settings.database_url == url


def test_a_start_that_fails_says_why_in_one_line(tmp_path, database_url):
    product = Product(tmp_path / "data")
    assert "MAILWARD_TRANSPORT" in failed_start(product, transport="pigeon://user:hunter2@example.com")
    unreachable = failed_start(product, database_url=f"postgresql://user:hunter2@127.0.0.1:{free_port()}/db")
    assert "MAILWARD_DATABASE_URL" in unreachable and "Connection refused" in unreachable
    assert not product.data_dir.exists()
    (tmp_path / "cert.pem").write_text("hunter2")
    assert "not a PEM" in failed_start(product, database_url=database_url, tls_cert=tmp_path / "cert.pem")


def test_a_busy_port_leaves_no_database_running_and_loses_no_token(tmp_path):
    product = Product(tmp_path / "data")
    with socket.create_server(("127.0.0.1", product.settings["http_port"])):
        line = failed_start(product)
    assert "MAILWARD_HTTP_PORT" in line and "already in use" in line
    assert processes_in(product.data_dir) == []

    product.start()
    try:
        assert processes_in(product.data_dir)
        assert product.operator.ok("GET", "/api/me")["isOperator"]
    finally:
        assert product.stop() == 0
    assert processes_in(product.data_dir) == []


def test_with_the_images_setting_even_a_terminal_is_shown_no_token(tmp_path, new_database):
    image = dict(re.findall(r"MAILWARD_(\w+)=(\w+)", (Path(__file__).parents[2] / "Dockerfile").read_text()))
    url = new_database()
    product = Product(tmp_path / "data", database_url=url, first_token=image["FIRST_TOKEN"])
    product.start()
    assert product.stop() == 0
    assert "first start" in product.output and "mailward login" in product.output
    assert sql(url, "SELECT count(*) FROM credentials") == [(0,)]


def test_two_at_once_make_one_owner_whose_token_is_not_logged(tmp_path, new_database):
    url, authority = new_database(), trustme.CA()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "both.pem")
    products = [Product(tmp_path / name, database_url=url, tls_cert=tmp_path / "both.pem") for name in "ab"]
    for each in products:
        with each.log.open("w") as out:
            each.process = subprocess.Popen(
                [MAILWARD, "serve"], env=each.environment(), stdout=out, stderr=subprocess.PIPE, text=True
            )
    try:
        wait_for(lambda: all("is ready" in each.output for each in products), 60)
        (first,) = [each for each in products if "first start" in each.output]
        assert not any("mw_" in each.output or "token=" in each.output for each in products)
        assert all("mailward login" in each.output for each in products)
        assert sql(url, "SELECT count(*) FROM credentials") == [(0,)]
        token = first.cli("owner", "token").stdout.strip()
        assert sql(url, "SELECT count(*) FROM owners") == [(1,)]
        assert all(Api(each.url, token).ok("GET", "/api/me") for each in products)

        trusting = ssl.create_default_context()
        authority.configure_trust(trusting)
        with smtplib.SMTP("127.0.0.1", first.smtp_port, local_hostname="sender.example") as smtp:
            assert smtp.starttls(context=trusting)[0] == 220
            assert smtp.ehlo()[0] == 250
    finally:
        assert [each.stop() for each in products] == [0, 0]
    for each in products:
        logged = each.process.communicate()[1]
        assert [json.loads(line)["event"] for line in logged.splitlines()] == [
            "started",
            "stopping",
            "stopped",
        ]
        assert "mw_" not in logged
