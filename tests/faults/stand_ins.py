"""A model and a relay that take a moment, as real ones do, so that a kill finds work in flight."""

import asyncio
import random
import threading
import time
from collections import deque
from contextlib import contextmanager
from email import message_from_bytes
from uuid import uuid4

from tests.support.servers.model_server import Answer, ModelServer
from tests.support.servers.relay import DROP, STALL, Relay
from tests.support.world import selected_id


def mail_asked_about(body):
    return selected_id(next(turn["content"] for turn in body["messages"] if turn["role"] == "user"))


class ReplyingModel(ModelServer):
    """No two of its replies read alike, so a second run for a mail would send a second reply.

    Each entry of `faults` is the answer to one request.
    """

    def __init__(self, seed=0, slowest=0.0):
        super().__init__(self._answer)
        self.faults = deque()
        self._free = threading.Event()
        self.waiting = []
        self._free.set()
        self._dice, self._slowest = random.Random(seed), slowest

    @property
    def asked(self):
        """The mail of each request, in order."""
        return [mail_asked_about(request.body) for request in list(self.requests)]

    @contextmanager
    def held(self):
        """Requests arrive, and are answered only after the block."""
        self._free.clear()
        try:
            yield
        finally:
            self._free.set()

    def _answer(self, body):
        mail_id = mail_asked_about(body)
        try:
            return self.faults.popleft()
        except IndexError:
            self.waiting.append(mail_id)
            self._free.wait()
            self.waiting.remove(mail_id)
        time.sleep(self._dice.uniform(0, self._slowest))
        if self._slowest and body["messages"][-1]["role"] == "user" and self._dice.random() < 0.2:
            return Answer("Looking.", [("arinova_email_get_inbound", {"inboundId": mail_id})])
        reply = {"inboundId": mail_id, "text": f"Your reference is {uuid4().hex}."}
        return Answer(tool_calls=[("arinova_email_reply", reply)])


class SlowRelay(Relay):
    """It has the mail some time before it says so."""

    def __init__(self, seed=0, slowest=0.0):
        super().__init__()
        self._dice, self._slowest = random.Random(seed), slowest
        # By Message-ID: the mail that a fault made it keep without a word, and the mail that it confirmed.
        self.unanswered, self.confirmed = set(), set()

    async def handle_DATA(self, server, session, envelope):
        header_id = message_from_bytes(envelope.original_content)["Message-ID"].strip()
        if self.faults and self.faults[0] in (STALL, DROP):
            self.unanswered.add(header_id)
        answer = await super().handle_DATA(server, session, envelope)
        await asyncio.sleep(self._dice.uniform(0, self._slowest))
        self.confirmed.add(header_id)
        return answer
