"""Everything else that users call, on a small and on a large input."""

import asyncio
import base64
import re
import threading
import time
from itertools import islice
from urllib.parse import quote

import aiohttp
import uvloop

from mailward.adapters.mail.auth.signing import DkimSigner, generate_dkim_key
from tests.benchmarks import mailload
from tests.benchmarks.agents import Mcp
from tests.benchmarks.rig import Caller, caller_of, median_ms, seconds, send, send_spread, until_searchable
from tests.support.mails import CUSTOMER, compose

WEBHOOK_SOURCE = "postmark://bench:only-on-loopback-0123456789"
FILTERS = (
    "groupBy=message",
    "unread=true",
    "unread=false",
    "hasAttachment=true",
    "hasAttachment=false",
    "folder=quarantine",
    "folder=needs_you",
    "folder=sent",
    "assigned=mine",
    "assigned=unassigned",
    "status=all",
    "status=discarded",
    "from=2020-01-01&to=2020-12-31",
    f"q={mailload.COMMON_WORD}&hasAttachment=true",
    f"q={mailload.COMMON_WORD}&unread=false",
    f"q={mailload.COMMON_WORD}+{mailload.RARE_WORD}",
    f"q={mailload.VOCABULARY[5]}+{mailload.VOCABULARY[300]}",
    f"q={mailload.VOCABULARY[4_000]}",
    f"q={mailload.MID_WORD[:4]}*",
    f"q=from:company007+{mailload.COMMON_WORD}",
    "q=company007",
    "q=example",
    "q=nosuchword",
    "q=zq",
    f"q={quote('確認')}",
)


def _open_desk(product, api=None):
    return product.desk("mcp", api=api or product.owner(10**7), allowlist=["*"])


def _rate(count, spent):
    return f"{count / spent:,.0f} /s"


def _signed(mails, folder, dns):
    """From a domain whose SPF fails, so that only the signature can admit it."""
    generate_dkim_key(folder / "dkim.pem")
    signer = DkimSigner(folder / "dkim.pem", "spoofed.example", "bench")
    dns.set(signer.record_name, "TXT", signer.record)
    for mail in mails:
        raw = re.sub(rb"@company\d+\.example", b"@spoofed.example", mail.raw)
        yield mailload.Mail(mail.message_id, "customer@spoofed.example", signer.sign(raw))


async def _post_webhooks(product, desk, mails):
    login = base64.b64encode(WEBHOOK_SOURCE.partition("//")[2].encode()).decode()
    pending = iter(mails)

    async def connection(session):
        for mail in pending:
            body = {
                "MessageID": mail.message_id,
                "OriginalRecipient": desk.address,
                "RawEmail": mail.raw.decode(),
            }
            async with session.post(f"{product.url}/inbound/postmark", json=body) as response:
                assert response.status == 200, await response.text()

    async with aiohttp.ClientSession(headers={"Authorization": f"Basic {login}"}) as session:
        await asyncio.gather(*(connection(session) for _ in range(32)))


def other_intake(product, folder, dns, count):
    desk, other = _open_desk(product), _open_desk(product)
    signed = list(_signed(mailload.generate(count, desk.address, seed=11), folder, dns))
    by_smtp = send(signed, product.smtp_port, desk.address, 32) + until_searchable(product)
    by_webhook = seconds(lambda: uvloop.run(_post_webhooks(product, other, signed))) + until_searchable(
        product
    )
    for each in (desk, other):
        assert each.api.ok("GET", each.path)["counts"]["inbox"] == count

    owners = [product.owner(10**6) for _ in range(10)]
    addresses = [_open_desk(product, owners[at % 10]).address for at in range(1_000)]
    mails = mailload.generate(10_000, seed=12)
    spread = send_spread({to: list(islice(mails, 10)) for to in addresses}, product.smtp_port, 32)
    return [
        ["Intake of DKIM-signed mail", _rate(count, by_smtp)],
        ["Intake of signed mail by webhook (Postmark's format)", _rate(count, by_webhook)],
        ["Intake over 1,000 inboxes of 10 owners", _rate(10_000, spread + until_searchable(product))],
    ]


def large_mail(product):
    """The longest that a trivial request waited while a 25 MB mail came in."""
    desk, rows = _open_desk(product), []
    line = " ".join(mailload.VOCABULARY[:10]) + "\n"
    kinds = {
        "attachment": {"files": [("scan.bin", "application/octet-stream", bytes(18_500_000))]},
        "text": {"text": line * (25_000_000 // len(line))},
    }
    for kind, parts in kinds.items():
        raw, probe, waits = compose(desk.address, **parts), Caller(product.settings["http_port"]), []
        mails = [mailload.Mail("", CUSTOMER, raw)]
        sender = threading.Thread(target=send, args=(mails, product.smtp_port, desk.address, 1))
        started = time.perf_counter()
        sender.start()
        while sender.is_alive():
            waits.append(seconds(lambda p=probe: p.fetch("/readyz")))
            time.sleep(0.002)
        took = time.perf_counter() - started
        rows.append(
            [
                f"25 MB of {kind}: accepted in; others waited at most",
                f"{took:.1f} s; {max(waits) * 1e3:.0f} ms",
            ]
        )
    assert desk.api.ok("GET", desk.path)["counts"]["inbox"] == len(kinds)
    return rows


def reads(product, desk):
    """Milliseconds, by name."""
    api, mcp = caller_of(product, desk.api), Mcp(product, desk)
    mail = max(api.json(f"{desk.path}/emails")["items"], key=lambda item: item["inboundCount"])
    page = f"/email?tab=inbox&inbox={desk.inbox_id}"
    thread, key = f"{desk.path}/threads/{mail['threadKey']}", caller_of(product, desk.key())

    def claim_over_http():
        claimed = key.json("/api/actions/arinova.email.claim", {"waitSeconds": 0})
        holder = Caller(product.settings["http_port"], claimed["token"])
        holder.fetch("/api/run")
        holder.fetch(
            "/api/actions/arinova.email.no_reply", {"inboundId": claimed["inboundId"], "reason": "Timed."}
        )

    def take_over_and_hand_back():
        for step in ("take-over", "hand-back"):
            api.fetch(f"{thread}/{step}", method="POST")

    def command(*words):
        done = product.cli(*words, "--inbox", desk.address)
        assert done.returncode == 0, done.stderr

    return {
        "Mailbox page": api.median_ms(page),
        "Mailbox page with a thread open": api.median_ms(f"{page}&email={mail['id']}&view=mail"),
        "One mail": api.median_ms(f"{desk.path}/emails/{mail['id']}"),
        "Folder counts": api.median_ms(desk.path),
        "Points history": api.median_ms("/api/points/history"),
        "Metrics": api.median_ms("/metrics"),
        "MCP list_inbound": median_ms(lambda: mcp.call("list_inbound", unanswered=True)),
        "MCP get_inbound": median_ms(lambda: mcp.call("get_inbound", inboundId=mail["id"])),
        **{f"List `{query}`": api.median_ms(f"{desk.path}/emails?{query}") for query in FILTERS},
        "The sender's other threads": api.median_ms(f"{thread}/related"),
        "Backlogs": api.median_ms(f"{desk.path}/backlogs"),
        "The report, with all mail from today": api.median_ms(f"{desk.path}/stats"),
        "`mailward stats`, with start-up": median_ms(lambda: command("stats")),
        "Take over, and hand back": median_ms(take_over_and_hand_back),
        "Claim, read the run, and close it": median_ms(claim_over_http),
    }


def long_thread(product):
    desk = _open_desk(product)
    text = "\n".join(" ".join(mailload.VOCABULARY[at : at + 10]) for at in range(0, 300, 10))
    raws = [compose(desk.address, text=text, References="<root@example.com>") for _ in range(500)]
    send([mailload.Mail("", CUSTOMER, raw) for raw in raws], product.smtp_port, desk.address, 8)
    api = caller_of(product, desk.api)
    (item,) = api.json(f"{desk.path}/emails")["items"]
    thread = f"{desk.path}/threads/{item['threadKey']}"
    return [
        ["Thread of 500: its row in the list", f"{api.median_ms(f'{desk.path}/emails'):.1f} ms"],
        ["Thread of 500: a page of 50 mails", f"{api.median_ms(thread):.1f} ms"],
        ["Thread of 500: a page of its discussion", f"{api.median_ms(f'{thread}/agent-messages'):.1f} ms"],
        ["Thread of 500: deletion", f"{seconds(lambda: api.fetch(thread, method='DELETE')) * 1e3:.0f} ms"],
    ]


def history(product, folder, count):
    """Seconds, by name. The commands' own start is included."""
    desk, mbox = _open_desk(product), folder / f"{count}.mbox"
    with mbox.open("wb") as file:
        for mail in mailload.generate(count, desk.address, seed=13):
            file.write(b"From - Mon Jan  1 00:00:00 2024\n" + mail.raw.replace(b"\r\n", b"\n") + b"\n")

    def command(*arguments):
        done = product.cli(*arguments, "--inbox", desk.address)
        assert done.returncode == 0, done.stderr

    times = {"Import": seconds(lambda: command("import", mbox))}
    assert desk.api.ok("GET", desk.path)["counts"]["inbox"] == count
    times["Export"] = seconds(lambda: command("export", mbox, "--force"))
    until_searchable(product)
    times["Deleting the inbox"] = seconds(lambda: desk.api.ok("DELETE", desk.path))
    return times
