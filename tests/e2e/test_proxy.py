"""deploy/nginx.conf, run by a real nginx with only its ports and paths changed."""

import os
import shutil
import ssl
import subprocess
import tempfile
from pathlib import Path

import aiohttp
import httpx2
import pytest
import trustme
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.support.mails import compose
from tests.support.product import Product, free_port, wait_for
from tests.support.servers.dns import DnsServer

DEPLOY = Path(__file__).parents[2] / "deploy"
NGINX = shutil.which("nginx", path=f"{os.environ.get('PATH', '')}:/usr/sbin")
_TEMPORARY = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")

pytestmark = pytest.mark.skipif(NGINX is None and not os.environ.get("CI"), reason="nginx is not installed")


def configuration(folder, port, upstream_port):
    site = (DEPLOY / "nginx.conf").read_text()
    for old, new in {
        "listen 443": f"listen 127.0.0.1:{port}",
        "127.0.0.1:8025": f"127.0.0.1:{upstream_port}",
        "/etc/letsencrypt/live/mailward.example.com": str(folder),
        "/var/log/nginx": str(folder),
    }.items():
        assert old in site
        site = site.replace(old, new)
    temporary = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in _TEMPORARY)
    return f"daemon off; pid {folder}/pid; events {{}} http {{ access_log off; {temporary}\n{site}}}"


@pytest.fixture(scope="module")
def proxied(tmp_path_factory, new_database):
    assert NGINX, "nginx is not installed"
    port, authority = free_port(), trustme.CA()
    with DnsServer() as dns, tempfile.TemporaryDirectory() as name:
        folder, issued = Path(name), authority.issue_cert("127.0.0.1")
        folder.chmod(0o711)  # started by root, nginx works as nobody
        issued.private_key_pem.write_to_path(folder / "privkey.pem")
        issued.cert_chain_pems[0].write_to_path(folder / "fullchain.pem")
        product = Product(
            tmp_path_factory.mktemp("proxied"),
            database_url=new_database(),
            dns_server=dns.address,
            public_url=f"https://127.0.0.1:{port}",
            trusted_proxies="127.0.0.1",
            sources="postmark://hook:a-long-secret",
        )
        (folder / "nginx.conf").write_text(configuration(folder, port, product.settings["http_port"]))
        product.url, product.access_log = product.settings["public_url"], folder / "mailward.log"
        product.tls = ssl.create_default_context()
        authority.configure_trust(product.tls)
        with subprocess.Popen([NGINX, "-p", name, "-e", "stderr", "-c", "nginx.conf"]) as nginx:
            try:
                wait_for(lambda: (folder / "pid").exists() or nginx.poll() is not None)
                assert nginx.poll() is None
                with product:
                    yield product
            finally:
                nginx.terminate()


def test_the_api_and_the_sign_in_link_work_and_the_proxy_logs_no_token(proxied):
    api = proxied.owner()
    assert api.get("/api/me").headers["Strict-Transport-Security"]
    assert api.post("/api/agents", content=b" " * 1_500_000).json()["error"]["code"] == "too_large"
    assert proxied.operator.get("/metrics").status_code == 404
    link = next(word for word in proxied.output.split() if "/signin?" in word)
    assert link.startswith(proxied.url)
    assert "Secure" in api.get(link).headers["Set-Cookie"]
    wait_for(lambda: "/signin" in proxied.access_log.read_text())
    assert "mw_" not in proxied.access_log.read_text()


async def test_events_arrive_over_the_websocket(proxied):
    desk = proxied.desk("mcp")
    headers = {"Authorization": f"Bearer {desk.api.token}", "Origin": proxied.url}
    async with (
        aiohttp.ClientSession() as session,
        session.ws_connect(f"{proxied.url}/api/events", headers=headers, ssl=proxied.tls) as socket,
    ):
        proxied.send(desk)
        while desk.inbox_id not in await socket.receive_str(timeout=20):
            pass


async def test_the_official_mcp_client_reads_mail_at_the_printed_url(proxied):
    desk = proxied.desk("mcp")
    mail, key = proxied.send(desk), desk.api.ok("POST", f"/api/agents/{desk.agent_id}/keys")
    assert key["mcpUrl"] == f"{proxied.url}/mcp"
    headers = {"Authorization": f"Bearer {key['token']}"}
    async with (
        httpx2.AsyncClient(headers=headers, verify=proxied.tls, trust_env=False, timeout=60) as http,
        Client(streamable_http_client(key["mcpUrl"], http_client=http)) as client,
    ):
        result = await client.call_tool("arinova_email_get_inbound", {"inboundId": mail["id"]})
    assert "Where is it?" in result.content[0].text


def test_a_webhook_with_a_30_mb_mail_passes(proxied):
    desk = proxied.desk("mcp")
    raw = compose(desk.address) + (b"x" * 998 + b"\r\n") * 30_000
    body = {"OriginalRecipient": desk.address, "RawEmail": raw.decode()}

    answer = desk.api.post("/inbound/postmark", json=body, auth=("hook", "a-long-secret"))

    assert answer.status_code == 200
    (mail,) = desk.mails()
    assert desk.api.get(f"{desk.path}/emails/{mail['id']}/raw").content == raw
