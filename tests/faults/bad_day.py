"""A bad day under the default settings: the model refuses 8% of calls and is down for a while, and the
hourly reply limit is raised only after all the mail has come. Every customer must get one answer.
"""

import argparse
import random
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from attrs import evolve, frozen

from tests.support.mails import compose
from tests.support.product import replies_to_the_mail, wait_for, with_servers
from tests.support.servers.model_server import Answer, ModelServer

REFUSED_SHARE = 0.08
# In millionths of a dollar: $5 for 300 mails.
MOST_ESTIMATED_A_MAIL = 5_000_000 / 300
_USAGE = (1_500, 150)


class MoodyModel(ModelServer):
    def __init__(self, seed):
        super().__init__(self._answer)
        self.down_until, self.refused, self._dice = 0.0, 0, random.Random(seed)

    def _answer(self, body):
        if time.monotonic() < self.down_until or self._dice.random() < REFUSED_SHARE:
            self.refused += 1
            return Answer("Try again later.", status=self._dice.choice((429, 500, 503, 529)))
        return evolve(replies_to_the_mail(body), usage=_USAGE)


@frozen
class Day:
    # How many customers got no answer, one, two, and so on.
    answers: Counter
    backlogs_before_the_raise: dict
    counts: dict
    spending: dict
    refused_calls: int


def bad_day(folder, mails, outage_seconds, seed, **settings):
    customers = [f"customer{number}@example.com" for number in range(mails)]
    model = MoodyModel(seed)
    with with_servers(folder / "data", model, **settings) as product:
        with product:
            desk = product.desk(api=product.operator)
            for number, customer in enumerate(customers):
                if number == mails // 3:
                    model.down_until = time.monotonic() + outage_seconds
                product.send_raw(compose(desk.address, customer), desk.address, customer)

            def backlogs():
                listed = desk.api.ok("GET", f"{desk.path}/backlogs")["items"]
                return {each["cause"]: each["count"] for each in listed}

            def counts():
                return desk.api.ok("GET", desk.path)["counts"]

            before = wait_for(lambda: "reply_limit" in (seen := backlogs()) and seen, 120)
            desk.api.ok("PATCH", "/api/admin/settings", {"repliesPerInboxHour": 1_000})
            with suppress(AssertionError):  # The figures tell what is missing.
                wait_for(lambda: counts()["sent"] == mails, 120 + 2 * outage_seconds)
            final, spending = counts(), desk.api.ok("GET", "/api/budget")["month"]
        got = Counter(recipient for mail in product.relay.received for recipient in mail.recipients)
    return Day(Counter(got[each] for each in customers), before, final, spending, model.refused)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.faults.bad_day", description=__doc__)
    parser.add_argument("--mails", type=int, default=300, help="more than 60 (default: 300)")
    parser.add_argument("--outage", type=float, default=20, help="seconds (default: 20)")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    if not 60 < arguments.mails <= 1_000:
        parser.error("--mails must be from 61 to 1000")
    began = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="mailward-bad-day-") as folder:
        day = bad_day(Path(folder), arguments.mails, arguments.outage, arguments.seed)
    estimated = day.spending["estimated"]
    print(f"{arguments.mails} mails in {time.monotonic() - began:.0f} s. Refused calls: {day.refused_calls}.")
    print(f"Backlogs before the limit was raised: {day.backlogs_before_the_raise}.")
    for count, customers in sorted(day.answers.items()):
        print(f"{customers} customers got {count} answer(s).")
    print(f"Needs you: {day.counts['needsYou']}.")
    print(f"Actual ${day.spending['actual'] / 1e6:.2f}, estimated ${estimated / 1e6:.2f}.")
    passed = day.answers == {1: arguments.mails} and estimated < MOST_ESTIMATED_A_MAIL * arguments.mails
    print("Passed." if passed else "FAILED.")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
