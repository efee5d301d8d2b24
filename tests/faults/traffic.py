"""Customers who write over SMTP, and keep trying as a mail server would until they hear 250."""

import random
import smtplib
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from uuid import uuid4

from attrs import field, frozen

from tests.support.mails import CUSTOMER, compose
from tests.support.product import SPOOFED, Desk

# Every letter has this word, and one of its own.
COMMON_WORD = "parcel"
_PATIENCE_SECONDS = 120


@frozen
class Letter:
    desk: Desk
    sender: str = CUSTOMER
    follows: str | None = None
    word: str = field(factory=lambda: f"w{uuid4().hex[:16]}")

    @property
    def header_id(self):
        return f"<{self.word}@example.com>"

    @property
    def raw(self):
        text = f"Where is my {COMMON_WORD} {self.word} now?"
        return compose(
            self.desk.address, self.sender, text=text, Message_ID=self.header_id, In_Reply_To=self.follows
        )

    def follow_up(self):
        return Letter(self.desk, self.sender, self.header_id)


def connect(server):
    return closing(smtplib.SMTP("127.0.0.1", server.smtp_port, local_hostname="sender.example", timeout=30))


def offer(server, letter):
    """The server's last code, or None if the connection failed."""
    try:
        with connect(server) as smtp:
            smtp.sendmail(letter.sender, letter.desk.address, letter.raw)
    except smtplib.SMTPResponseException as refusal:
        return refusal.smtp_code if refusal.smtp_code > 0 else None
    except smtplib.SMTPRecipientsRefused as refusal:
        return refusal.recipients[letter.desk.address][0]
    except OSError:
        return None
    return 250


class Traffic:
    """Runs for the length of a `with` block. At its end each sender finishes the letter in hand."""

    def __init__(self, servers, desks, seed, *, senders=6, pause=0.7, patience=_PATIENCE_SECONDS):
        self.acknowledged, self.given_up, self.answers = [], [], []
        self._servers, self._desks, self._pause, self._patience = servers, desks, pause, patience
        self._seeds = [f"{seed}/{number}" for number in range(senders)]
        self._stopping = threading.Event()

    def __enter__(self):
        self._pool = ThreadPoolExecutor(len(self._seeds))
        self._senders = [self._pool.submit(self._write, random.Random(seed)) for seed in self._seeds]
        return self

    def __exit__(self, failure, *_):
        if failure:
            self._patience = 0
        self._stopping.set()
        self._pool.shutdown()
        for sender in self._senders:
            sender.result()

    def _write(self, dice):
        threads = []
        while not self._stopping.wait(dice.uniform(0, 2 * self._pause)):
            luck = dice.random()
            if luck < 0.35 and threads:
                letter = dice.choice(threads[-2:]).follow_up()
            else:
                sender = SPOOFED if luck > 0.95 else f"customer{dice.randrange(50)}@example.com"
                letter = Letter(dice.choice(self._desks), sender)
            first, repeated = dice.randrange(len(self._servers)), dice.random() < 0.05
            if not self._deliver(letter, first):
                self.given_up.append(letter)
                continue
            self.acknowledged.append(letter)
            if letter.sender != SPOOFED:
                threads.append(letter)
            if repeated:  # as if the 250 had been lost on its way
                self._deliver(letter, first + 1)

    def _deliver(self, letter, turn):
        began = time.monotonic()
        while True:
            code = offer(self._servers[turn % len(self._servers)], letter)
            self.answers.append(code)
            if code == 250 or (code or 0) >= 500 or time.monotonic() - began >= self._patience:
                return code == 250
            turn += 1
            time.sleep(0.2)
