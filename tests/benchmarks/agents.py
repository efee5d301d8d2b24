"""How soon an agent hears of a mail, and how many whole runs fit in a second."""

import smtplib
import statistics
import time
from concurrent.futures import ThreadPoolExecutor

from tests.benchmarks import mailload
from tests.benchmarks.rig import Caller, caller_of, seconds, send
from tests.support.mails import CUSTOMER, compose
from tests.support.product import wait_for

TRIES = 30
_IDLE_SECONDS = 0.3


class Mcp(Caller):
    def __init__(self, product, desk):
        accept = "application/json, text/event-stream"
        headers = {"Accept": accept, "MCP-Protocol-Version": "2025-11-25"}
        super().__init__(product.settings["http_port"], desk.key().token, **headers)

    def call(self, action, **arguments):
        params = {"name": f"arinova_email_{action}", "arguments": arguments}
        result = self.json("/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})[
            "result"
        ]
        assert not result.get("isError"), result
        return result["structuredContent"]


def _median_delay_ms(product, desk, listen):
    """`listen` starts waiting, and returns a function that gives the time at which the agent heard."""
    delays = []
    with smtplib.SMTP("127.0.0.1", product.smtp_port, local_hostname="sender.example") as smtp:
        for _ in range(TRIES):
            heard_at, raw = listen(), compose(desk.address)
            time.sleep(_IDLE_SECONDS)
            smtp.sendmail(CUSTOMER, desk.address, raw)
            accepted_at = time.perf_counter()
            delays.append(heard_at() - accepted_at)
    return statistics.median(delays) * 1e3


def to_model_ms(product, model):
    def listen():
        before = len(model.requests)
        return lambda: wait_for(lambda: model.requests[before:])[0].at

    return _median_delay_ms(product, product.desk(), listen)


def to_poller_ms(product):
    desk = product.desk("mcp")
    mcp, position = Mcp(product, desk), {}
    mcp.call("list_inbound")

    def poll():
        page = mcp.call("list_inbound", waitSeconds=20, **position)
        position["cursor"] = page["pollCursor"]
        return time.perf_counter()

    with ThreadPoolExecutor(1) as pool:
        return _median_delay_ms(product, desk, lambda: pool.submit(poll).result)


def lift_limits(product):
    """Only those that would stop a benchmark's own replies."""
    names = ("repliesPerInboxHour", "repliesPerRecipientDay", "runsPerSenderDay", "runsPerDomainDay")
    product.operator.ok("PATCH", "/api/admin/settings", dict.fromkeys(names, 10**6))


def answering_seconds(product, count, seed):
    """From the first mail until the last reply has been relayed and recorded."""
    desk = product.desk(api=product.owner(10**6), allowlist=["*"])
    mails = list(mailload.generate(count, desk.address, seed))

    caller = caller_of(product, desk.api)

    def answer_all():
        send(mails, product.smtp_port, desk.address, 8)
        wait_for(lambda: time.sleep(0.05) or caller.json(desk.path)["counts"]["sent"] == count, 600)

    return seconds(answer_all)
