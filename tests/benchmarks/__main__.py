"""Measures Mailward under its default settings, beside Mailpit when that is installed."""

import argparse
import signal
import subprocess
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.benchmarks import agents, first_release, knowledge, mailload, report, side_by_side, wide
from tests.benchmarks.rig import (
    Mailpit,
    PeakMemory,
    mailward,
    median_ms,
    note,
    print_table,
    seconds,
    send,
    until_searchable,
)
from tests.benchmarks.side_by_side import row
from tests.support.product import MAILWARD, replies_to_the_mail
from tests.support.servers.dns import DnsServer
from tests.support.servers.model_server import ModelServer
from tests.support.servers.relay import Relay

SMALL = 1_000


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
    parser.add_argument("--count", type=int, default=100_000, help="mails in the large inbox")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--alone", action="store_true", help="leave Mailpit out")
    parser.add_argument("--narrow", action="store_true", help="only the first two tables")
    parser.add_argument("--answers", action="store_true", help="only the first table")
    parser.add_argument("--knowledge", action="store_true", help="only the tables on knowledge")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped too
    if options.knowledge:
        return knowledge.report()
    if not (Mailpit.program or options.alone):
        note("Mailpit is not on PATH or in $MAILPIT, so there are no ratios")

    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="mailward-bench-")))
        dns, relay = stack.enter_context(DnsServer()), stack.enter_context(Relay())
        model = stack.enter_context(ModelServer(replies_to_the_mail))
        settings = {
            "dns_server": dns.address,
            "transport": relay.url,
            "sources": wide.WEBHOOK_SOURCE,
            "model": "openai:instant",
            "model_url": model.url,
            "model_price": "3,15",
        }
        note("whole answers")
        answers = first_release.answers_per_second(folder, settings)
        print_table(
            "Beside the first release",
            ["What", "Mailward", "Version 0.1.0", "Ratio"],
            [row("Whole answers, instant model", *answers, "/s", more_is_better=True)],
        )
        if options.answers:
            return None
        with mailward(folder / "mailward", **settings) as product:
            agents.lift_limits(product)
            desk = product.desk("mcp", api=product.operator, allowlist=["*"])
            with ExitStack() as peer, PeakMemory(product.process.pid) as memory:
                wanted = Mailpit.program and not options.alone
                mailpit = peer.enter_context(Mailpit().run(folder / "mailpit")) if wanted else None
                rows = side_by_side.intake(product, desk, mailpit, options.count, options.seed)
                rows += side_by_side.reads(product, desk, mailpit, options.count)
                peer.close()
                rows.append(
                    row("From the 250 to the model request", agents.to_model_ms(product, model), None, "ms")
                )
                rows.append(row("Memory under load", memory.megabytes, None, "MB"))
                rows.append(
                    row("From the 250 to a waiting MCP poll", agents.to_poller_ms(product), None, "ms")
                )
                rows.append(row("Memory with MCP in use as well", memory.megabytes, None, "MB"))
            tables = [] if options.narrow else _go_wide(product, desk, folder, dns, options.count)
        rows += _start_up(product)
    print_table(f"With {options.count:,} mails in one inbox", ["What", "Mailward", "Mailpit", "Ratio"], rows)
    for table in tables:
        print_table(*table)
    return None if options.narrow else knowledge.report()


def _start_up(product):
    starts = []
    for _ in range(3):
        starts.append(seconds(product.start))
        product.stop()
    help_ms = median_ms(lambda: subprocess.run([MAILWARD, "--help"], capture_output=True, check=True))
    return [
        row("Warm start to ready, database included", sorted(starts)[1] * 1e3, None, "ms"),
        row("`mailward --help`", help_ms, None, "ms"),
    ]


def _go_wide(product, large_desk, folder, dns, count):
    note("reads")
    small_desk = product.desk("mcp", api=product.operator, allowlist=["*"])
    send(
        list(mailload.generate(SMALL, small_desk.address, seed=5)), product.smtp_port, small_desk.address, 32
    )
    until_searchable(product)
    small, large = wide.reads(product, small_desk), wide.reads(product, large_desk)
    note("other ways in")
    others = (
        wide.other_intake(product, folder, dns, 3_000) + wide.large_mail(product) + wide.long_thread(product)
    )
    note("the report")
    others += report.report_times(product, count)
    note("import, export and deletion")
    few, many = wide.history(product, folder, SMALL), wide.history(product, folder, SMALL * 20)
    return [
        (
            "Requests, in milliseconds",
            ["What", f"{SMALL:,} mails", f"{count:,} mails"],
            [[name, f"{small[name]:.1f}", f"{large[name]:.1f}"] for name in small],
        ),
        ("Other work", ["What", "Result"], others),
        (
            "History, in seconds",
            ["What", f"{SMALL:,} mails", f"{SMALL * 20:,} mails"],
            [[name, f"{few[name]:.1f}", f"{many[name]:.1f}"] for name in few],
        ),
    ]


main()
