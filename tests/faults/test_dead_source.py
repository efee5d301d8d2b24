"""A source that brings no mail, as the served product shows it."""

import json

from tests.support.cli import Cli
from tests.support.product import Product, free_port, wait_for
from tests.support.servers.dovecot import Dovecot


def banners(desk):
    return [each for each in desk.api.ok("GET", f"{desk.path}/backlogs")["items"] if each["needsPerson"]]


def receiving(product):
    checks = json.loads(Cli(product)("doctor", "--json").stdout)["checks"]
    return {each["name"]: (each["result"], each["found"]) for each in checks}


def test_a_closed_port_and_a_wrong_inbox_are_loud_until_they_are_mended(tmp_path, database_url):
    closed = f"imap://me:hunter2@127.0.0.1:{free_port()}?inbox=help@example.com&name=closed"
    with Dovecot() as server:
        working = server.mailbox().url("name=open&poll=0.1")
        address = working.partition("inbox=")[2].partition("&")[0]
        settings = {"database_url": database_url, "domain": None}
        with Product(tmp_path / "data", sources=f"{closed} {working}", **settings) as product:
            operator = product.operator
            own, other = product.desk("mcp", api=operator), product.desk("mcp")
            wait_for(lambda: all(text in str(banners(own)) for text in ("Cannot connect", "No inbox has")))
            assert [(each["cause"], each["detail"]) for each in banners(other)] == [("source_failing", None)]
            assert other.api.get("/api/admin/channels").status_code in (403, 404)
            metrics = operator.get("/metrics").text
            assert 'mailward_channel_failing{kind="source",name="closed"} 1.0' in metrics
            assert 'mailward_channel_last_success_timestamp_seconds{kind="source",name="open"} 0.0' in metrics
            found = receiving(product)
            assert {found[name][0] for name in ("Receiving", "Source closed", "Source open")} == {"failed"}
            assert "hunter2" not in f"{found}{banners(own)}{product.output}"

            operator.ok("POST", "/api/admin/aliases", {"agentId": own.agent_id, "address": address})
            wait_for(lambda: "No inbox has" not in str(banners(own)))

        with Product(tmp_path / "data", sources=working, **settings) as product:
            operator.base_url = product.url
            wait_for(lambda: not banners(own))
            source, transport = operator.ok("GET", "/api/admin/channels")["items"]
            assert (source["name"], source["failing"], transport["lastSuccessAt"]) == ("open", False, None)
            assert source["lastSuccessAt"]
            found = receiving(product)
            assert (found["Receiving"][0], found["Source open"][0]) == ("ok", "ok")
