"""Every source passes the contract that we publish."""

import asyncio
from functools import partial
from types import SimpleNamespace
from uuid import uuid4

import pytest

from mailward.adapters.providers.testing import RETURN_PATH, PollingContract, WebhookContract
from tests.support.servers.dovecot import Dovecot
from tests.support.servers.provider_hooks import HOOKS, SesHook


def holder(url, hold):
    return SimpleNamespace(url=url, hold=hold, return_path=RETURN_PATH, passes_bytes=True)


class TestImap(PollingContract):
    @pytest.fixture(scope="class")
    @staticmethod
    def server():
        with Dovecot() as server:
            yield server

    @pytest.fixture
    def provider(self, server):
        mailbox = server.mailbox()
        return holder(mailbox.url("poll=0.05"), partial(asyncio.to_thread, mailbox.add))


class TestSesQueue(PollingContract):
    @pytest.fixture
    async def provider(self):
        async def hold(raw):
            hook.queue[uuid4().hex] = hook.mail(raw).body.decode()

        async with SesHook() as hook:
            yield holder(f"{hook.url}&queue={hook.base}/123456789012/mail", hold)


class TestWebhooks(WebhookContract):
    @pytest.fixture(params=HOOKS)
    async def provider(self, request):
        async with request.param() as hook:
            yield hook
