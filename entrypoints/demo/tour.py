"""The whole product on a throw-away database, with sample mail sent through its real SMTP port."""

import asyncio
import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from decimal import Decimal
from email.message import EmailMessage
from email.utils import formatdate, make_msgid, parseaddr
from pathlib import Path
from tempfile import TemporaryDirectory

import aiosmtplib
from attrs import evolve

from mailward.adapters.mail.auth.sender_check import DnsSenderCheck
from mailward.adapters.memory.model import MemoryModel
from mailward.adapters.memory.resolver import MemoryResolver
from mailward.domain.accounts.identities import OwnerCaller, Runtime
from mailward.domain.agents.conversations import Message, Origin
from mailward.domain.agents.model import Rates
from mailward.domain.agents.run import LIVE, Run
from mailward.domain.errors import invalid
from mailward.domain.inboxes.inbound import InboundEmail
from mailward.domain.inboxes.inbox import Inbox
from mailward.domain.replies.reply import Reply
from mailward.domain.shared.reasons import Reason
from mailward.domain.shared.text import one_line
from mailward.domain.usecases.accounts import owners
from mailward.domain.usecases.inboxes import inbox_settings
from mailward.domain.usecases.shared.core import found
from mailward.entrypoints.demo import script
from mailward.entrypoints.demo.script import Sample
from mailward.entrypoints.server import process
from mailward.entrypoints.server.welcome import sign_in_link
from mailward.entrypoints.settings.environment import Settings, load_settings
from mailward.entrypoints.telemetry.logs import configure_logging
from mailward.entrypoints.views.mail import explanation
from mailward.entrypoints.wiring.container import open_services
from mailward.entrypoints.wiring.services import Services
from mailward.ports.store import OneOf, newest, oldest

_LOOPBACK = "127.0.0.1"


async def run_demo(say: Callable[[str], None], keep: Path | None, *, stay_open: bool) -> None:
    if keep and keep.exists() and any(keep.iterdir()):
        raise invalid("--keep", f"{keep} is not empty")
    configure_logging("warning")
    with ExitStack() as stack:
        folder = keep or Path(stack.enter_context(TemporaryDirectory(prefix="mailward-demo-")))
        settings = _demo_settings(load_settings(), folder.absolute())
        adapters: dict[str, object] = {"sender_check": DnsSenderCheck(MemoryResolver(script.DNS))}
        if settings.model is None:
            free = Rates(Decimal(0), Decimal(0))
            adapters["model"] = MemoryModel(script.respond, free, name=script.RESPONDER_NAME)
        stopping = process.stop_signal()
        async with open_services(settings, **adapters) as app, process.working(app), process.listening(app):
            inbox = await _set_up(app)
            say(f"Inbox    support@{settings.domain}, open to any authenticated sender")
            say(f"Agent    {found(app.model, 'model').name}")
            say(f"Replies  NOT DELIVERED; they are written to {settings.maildir}")
            for number, sample in enumerate(script.SAMPLES, 1):
                say(f"\n{number}. {sample.story}\n   {sample.sender}: {one_line(sample.text, 110)}")
                await _send(settings, sample)
                for line in await _outcome(app, inbox, stopping):
                    say(f"   -> {line}")
                if stopping.is_set():
                    return
            if stay_open:
                link = await sign_in_link(app, inbox.owner_id)
                say(f"\nExplore the mailbox (Ctrl-C ends the demo):\n  {link}")
                await stopping.wait()


def _demo_settings(own: Settings, folder: Path) -> Settings:
    """Of the user's own settings, only the model and the ports carry over."""
    model = {name: getattr(own, name) for name in dir(own) if name.startswith(("model", "budget"))}
    with ExitStack() as stack:
        http_port, smtp_port = (_free_port(stack, port) for port in (own.http_port, own.smtp_port))
    return evolve(
        Settings(data_dir=folder, domain=script.DOMAIN, http_port=http_port, smtp_port=smtp_port),
        **model,
    )


def _free_port(stack: ExitStack, preferred: int) -> int:
    probe = stack.enter_context(socket.socket())
    try:
        probe.bind((_LOOPBACK, preferred))
    except OSError:
        probe.bind((_LOOPBACK, 0))
    return int(probe.getsockname()[1])


async def _set_up(app: Services) -> Inbox:
    issued = await owners.add_owner(app.core, f"owner@{script.DOMAIN}", None)
    owner = OwnerCaller(issued.credential.owner_id, "demo")
    agent = await app.agents.create(owner, "Support", Runtime.MODEL, None)
    changes = inbox_settings.InboxChanges(allowlist=("*",), instructions=script.INSTRUCTIONS)
    inbox = await inbox_settings.create_inbox(app.core, owner, agent.id, changes)
    await app.addresses.add_alias(owner, agent.id, "support")
    return inbox


async def _send(settings: Settings, sample: Sample) -> None:
    message, sender = EmailMessage(), parseaddr(sample.sender)[1]
    headers = {
        "From": sample.sender,
        "To": f"support@{settings.domain}",
        "Subject": sample.subject,
        "Date": formatdate(),
        "Message-ID": make_msgid(domain=sender.partition("@")[2]),
    }
    for name, value in {**headers, **sample.headers}.items():
        message[name] = value
    message.set_content(sample.text)
    await aiosmtplib.send(message, hostname=_LOOPBACK, port=settings.smtp_port, local_hostname="demo.example")


async def _outcome(app: Services, inbox: Inbox, stopping: asyncio.Event) -> list[str]:
    """Of the newest mail, once nothing is working on it any more."""
    while not stopping.is_set():
        async with app.core.store.read() as reader:
            working = reader.count(Run, owner_id=inbox.owner_id, state=OneOf(LIVE))
            mail = found(await reader.first(InboundEmail, newest(1), inbox_id=inbox.id), "mail")
            if not await working and mail.reason is not Reason.QUEUED:
                runs = OneOf(await reader.ids(Run, "id", conversation_id=mail.thread_key, inbound_id=mail.id))
                entries = reader.find(Message, oldest(100), conversation_id=mail.thread_key, run_id=runs)
                earlier = reader.count(InboundEmail, thread_key=mail.thread_key)
                replies = await reader.find(Reply, inbound_id=mail.id)
                return list(_report(mail, await earlier > 1, await entries, replies))
        await asyncio.sleep(0.05)
    return []


def _report(mail: InboundEmail, joined: bool, entries: list[Message], replies: list[Reply]) -> Iterator[str]:
    if mail.dispatch_seq is None:
        yield f"{mail.status}: {explanation(mail.reason, mail.reason_detail)} The agent never sees it."
        return
    yield f"{mail.status}: the sender is authenticated{', and it joins their thread' if joined else ''}."
    for entry in entries:
        if entry.origin is Origin.ACTION:
            refusal = f", and is refused: {entry.detail}" if entry.detail else ""
            yield f"the agent calls {entry.text}{refusal}"
        else:
            yield f"the agent notes: {one_line(entry.text, 200)}"
    for reply in replies:
        yield f'reply to {reply.recipient} alone ({reply.state}): "{one_line(reply.text, 200)}"'
    if mail.reason and not replies:
        yield f"no reply: {explanation(mail.reason, mail.reason_detail)}"
