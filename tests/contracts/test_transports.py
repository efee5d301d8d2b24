"""The transport contract, on every transport."""

import shutil
from contextlib import ExitStack

import pytest
from attrs import evolve

from mailward.adapters.providers.testing import SAMPLE, Fault, Sent, TransportContract
from tests.support.servers.provider_apis import SENDING_APIS, read_mime
from tests.support.servers.relay import DROP, STALL, Relay


class OwnTransport(TransportContract):
    """A plug-in may know only the text. Ours carry both parts."""

    async def test_a_formatted_reply_has_a_plain_and_an_html_part(self, transport, provider):
        mail = evolve(SAMPLE, text="Grüße\n\n-- \nShop", html=f"<p><strong>Grüße</strong>{' long' * 400}</p>")
        await transport.send(mail)
        message = provider.sent[0].message
        assert message.get_content_type() == "multipart/alternative"
        assert [
            (part.get_content_type(), part.get_content().splitlines()) for part in message.iter_parts()
        ] == [
            ("text/plain", mail.text.splitlines()),
            ("text/html", [mail.html]),
        ]


class TestHttpApis(OwnTransport):
    @pytest.fixture(params=SENDING_APIS)
    async def provider(self, request):
        async with request.param() as api:
            yield api


class RelayProvider:
    secret = "relay-password"

    def __init__(self, stack):
        self._stack = stack
        self._relay = stack.enter_context(Relay(login=("user", self.secret)))
        self.url = f"{self._relay.url}?timeout=2"

    @property
    def attempts(self):
        return self._relay.attempts

    @property
    def sent(self):
        return [Sent(mail.recipients, mail.message) for mail in self._relay.received]

    async def spoil(self, fault):
        if fault is Fault.UNREACHABLE:
            self._stack.close()
        elif fault is Fault.REJECTS_LOGIN:
            self._relay.login = ("user", "changed")
        else:
            replies = {Fault.BUSY: "451 4.3.0 Busy", Fault.REJECTS_MAIL: "554 5.6.0 No", Fault.STALLS: STALL}
            self._relay.faults.append(replies.get(fault, DROP))


class TestSmtp(OwnTransport):
    @pytest.fixture
    def provider(self):
        with ExitStack() as stack:
            yield RelayProvider(stack)


class MaildirProvider:
    url = ""
    secret = "there is none"

    def __init__(self, folder):
        self._folder = folder

    @property
    def sent(self):
        messages = [read_mime(file.read_bytes()) for file in self._folder.glob("new/*")]
        return [Sent((message["To"],), message) for message in messages]

    async def spoil(self, fault):
        if fault is not Fault.UNREACHABLE:
            pytest.skip("A folder can only be out of reach.")
        shutil.rmtree(self._folder)
        self._folder.touch()


class TestMaildir(OwnTransport):
    @pytest.fixture
    def provider(self, tmp_path):
        return MaildirProvider(tmp_path)
