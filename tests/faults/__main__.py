"""Kills servers, workers and PostgreSQL under load, then checks that nothing was lost or doubled."""

import argparse
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.faults.checks import CHECKS, failures
from tests.faults.storm import Storm, fleet_for_storm

_MOST_KILLS = 2_000
_SHOWN = 5


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.faults", description=__doc__)
    parser.add_argument("--kills", type=int, default=20, help="about 2 seconds each (default: 20)")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--logs", type=Path, help="a folder to copy the processes' logs to")
    arguments = parser.parse_args()
    if not 1 <= arguments.kills <= _MOST_KILLS:
        parser.error(f"--kills must be from 1 to {_MOST_KILLS}")
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit("Stopped."))
    with tempfile.TemporaryDirectory(prefix="mailward-faults-") as folder:
        try:
            return run(Path(folder), arguments.kills, arguments.seed)
        finally:
            if arguments.logs:
                arguments.logs.mkdir(parents=True, exist_ok=True)
                for log in [*Path(folder).glob("*.log"), *Path(folder).glob("data/postgres/*.log")]:
                    shutil.copy(log, arguments.logs)


def run(folder, kills, seed):
    began = time.monotonic()
    with fleet_for_storm(folder, seed) as fleet:
        storm = Storm(fleet, seed)
        seen = storm.run(kills)
        with fleet.connect() as database:
            failed = failures(database, seen)
        seconds = time.monotonic() - began
        print(f"{kills} kills with seed {seed} in {seconds:.0f} s, {storm.settled_in:.0f} s of it to settle.")
        summarize(fleet, storm, seen)
    for name, wrong in failed.items():
        print(f"FAILED: {name.replace('_', ' ')} ({len(wrong)})")
        for each in wrong[:_SHOWN]:
            print(f"    {each}")
    print(f"{len(CHECKS) - len(failed)} of {len(CHECKS)} checks passed.")
    return 1 if failed else 0


def summarize(fleet, storm, seen):
    def counted(column, table):
        return Counter(dict(fleet.sql(f"SELECT {column}, count(*) FROM {table} GROUP BY 1")))

    sections = {
        "Faults": storm.dealt,
        "SMTP": Counter(f"got {code or 'no answer'}" for code in seen.smtp_answers),
        "Mails": counted("coalesce(reason, 'answered')", "inbound_emails"),
        "Runs": counted("state", "agent_runs"),
        "Replies": counted("CASE WHEN outcome_unknown THEN 'unknown' ELSE state END", "replies"),
        "Unknown": why_unknown(fleet, seen),
    }
    for title, counts in sections.items():
        parts = ", ".join(f"{count} {name}" for name, count in counts.most_common())
        print(f"  {title:8}{counts.total():6}: {parts}")
    print(
        f"  Senders had {len(seen.acknowledged)} mails acknowledged, the model got {len(seen.asked)} "
        f"requests, and the relay {len(seen.relayed)} replies."
    )


def why_unknown(fleet, seen):
    relay, relayed = fleet.relay, {reply.header_id for reply in seen.relayed}

    def cause(header_id):
        if header_id in relay.unanswered:
            return "that the relay was told to keep without a word"
        if header_id in relay.confirmed:
            return "killed between the relay's answer and its record"
        return "killed while the relay had the mail" if header_id in relayed else "that never left"

    return Counter(
        cause(each) for (each,) in fleet.sql("SELECT header_id FROM replies WHERE outcome_unknown")
    )


if __name__ == "__main__":
    sys.exit(main())
