"""The whole product on a throw-away database, with sample mail sent through its real SMTP port."""

import asyncio
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from email.message import EmailMessage
from email.utils import formatdate, make_msgid, parseaddr
from pathlib import Path
from tempfile import TemporaryDirectory

import aiosmtplib
from attrs import evolve

from mailward.domain.accounts.identities import OwnerCaller, Runtime
from mailward.domain.agents.conversations import EventOrigin, Message
from mailward.domain.agents.run import LIVE
from mailward.domain.errors import invalid
from mailward.domain.inboxes.inbound import InboundEmail
from mailward.domain.inboxes.inbox import Inbox
from mailward.domain.inboxes.mail_states import AWAITS_RUN
from mailward.domain.money.budget import dollars
from mailward.domain.replies.reply import Reply, body_of
from mailward.domain.shared.text import one_line
from mailward.domain.usecases.accounts import owners
from mailward.domain.usecases.accounts.agents import Agents
from mailward.domain.usecases.accounts.credentials import sign_in_token
from mailward.domain.usecases.conversations import discussion
from mailward.domain.usecases.inboxes import inbox_settings
from mailward.domain.usecases.inboxes.address_changes import Addresses
from mailward.domain.usecases.knowledge.editing import Articles
from mailward.domain.usecases.knowledge.indexing import Indexing
from mailward.domain.usecases.mailbox.mail_lists import MailLists, MailQuery, StatusFilter
from mailward.domain.usecases.mailbox.reading import Reading
from mailward.domain.usecases.runs.recovery import current_budget
from mailward.domain.usecases.shared.core import Core, found
from mailward.domain.usecases.shared.paging import PageRequest
from mailward.entrypoints.demo import responder, script
from mailward.entrypoints.demo.script import Sample
from mailward.entrypoints.server import process
from mailward.entrypoints.settings.environment import Settings, load_settings
from mailward.entrypoints.telemetry.logs import configure_logging
from mailward.entrypoints.views.accounts import sign_in_link
from mailward.entrypoints.views.mail import explanation
from mailward.entrypoints.wiring.container import open_services
from mailward.entrypoints.wiring.stand_ins import stand_ins

_LOOPBACK = "127.0.0.1"


async def run_demo(
    say: Callable[[str], None], keep: Path | None, *, stay_open: bool, own_model: bool
) -> None:
    if keep and keep.exists() and any(keep.iterdir()):
        raise invalid("--keep", f"{keep} is not empty")
    configure_logging("warning")
    with ExitStack() as stack:
        folder = keep or Path(stack.enter_context(TemporaryDirectory(prefix="mailward-demo-")))
        settings = _demo_settings(load_settings(), folder.absolute(), own_model=own_model)
        adapters = stand_ins(settings, script.DNS, responder.respond, responder.RATES, responder.NAME)
        stopping = process.stop_signal()
        async with open_services(settings, **adapters) as app, process.working(app), process.listening(app):
            inbox = await _set_up(app.core, app.addresses, app.agents, app.articles)
            await _indexed(app.indexing, inbox, stopping)
            say(f"Inbox    support@{settings.domain}, open to any authenticated sender")
            say(f"Agent    {found(app.model, 'model').name}")
            say(f"Articles {'; '.join(article.title for article in script.ARTICLES)}")
            say(f"Replies  none leaves this machine; those shown as sent are in {settings.maildir}")
            for number, sample in enumerate(script.SAMPLES, 1):
                say(f"\n{number}. {sample.story}\n   {sample.sender}: {one_line(sample.text, 110)}")
                await _send(settings, sample)
                for line in await _outcome(app.core, app.lists, app.reading, inbox, stopping):
                    say(f"   -> {line}")
                if stopping.is_set():
                    return
            spent = dollars((await current_budget(app.core, inbox.owner_id)).month.actual)
            say(f"\nThe runs cost {spent}{'' if own_model else ', at a made-up price that nobody pays'}.")
            if stay_open:
                link = sign_in_link(settings.base_url, await sign_in_token(app.core, inbox.owner_id))
                say(f"\nExplore the mailbox (Ctrl-C ends the demo):\n  {link}")
                await stopping.wait()


def _demo_settings(own: Settings, folder: Path, *, own_model: bool) -> Settings:
    """Of the user's own settings, only the ports carry over, and the model where they ask for it."""
    if own_model and own.model is None:
        raise invalid("--own-model", "needs MAILWARD_MODEL to be set")
    model = {
        name: getattr(own, name) for name in dir(own) if own_model and name.startswith(("model", "budget"))
    }
    with ExitStack() as stack:
        http_port, smtp_port = (_free_port(stack, port) for port in (own.http_port, own.smtp_port))
    return evolve(
        Settings(data_dir=folder, domain=script.DOMAIN, http_port=http_port, smtp_port=smtp_port),
        environment=own.environment,
        embedding_model="off",  # it would have to be downloaded
        **model,
    )


def _free_port(stack: ExitStack, preferred: int) -> int:
    probe = stack.enter_context(socket.socket())
    try:
        probe.bind((_LOOPBACK, preferred))
    except OSError:
        probe.bind((_LOOPBACK, 0))
    return int(probe.getsockname()[1])


async def _set_up(core: Core, addresses: Addresses, agents: Agents, articles: Articles) -> Inbox:
    issued = await owners.add_owner(core, f"owner@{script.DOMAIN}", None)
    owner = OwnerCaller(issued.credential.owner_id, "demo")
    agent = await agents.create(owner, "Support", Runtime.MODEL, None)
    changes = inbox_settings.InboxChanges(
        allowlist=("*",), instructions=script.INSTRUCTIONS, signature=script.SIGNATURE
    )
    inbox = await inbox_settings.create_inbox(core, owner, agent.id, changes)
    await addresses.add_alias(owner, agent.id, "support")
    for article in script.ARTICLES:
        await articles.add_text(owner, agent.id, article)
    return inbox


async def _indexed(indexing: Indexing, inbox: Inbox, stopping: asyncio.Event) -> None:
    while (await indexing.progress(inbox.owner_id, inbox.agent_id)).indexing and not stopping.is_set():
        await asyncio.sleep(0.05)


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


async def _outcome(
    core: Core, lists: MailLists, reading: Reading, inbox: Inbox, stopping: asyncio.Event
) -> list[str]:
    """Of the newest mail, once nothing is working on it any more."""
    while not stopping.is_set():
        query = MailQuery(limit=1, status=StatusFilter.ALL)
        (newest,) = (await lists.page(inbox.owner_id, inbox.agent_id, query)).items
        whole = await reading.mail(inbox.owner_id, inbox.agent_id, newest.listed.mail.id)
        mail = whole.mail
        if mail.dispatch_seq is None:
            return [f"{mail.status}: {explanation(mail.reason, mail.reason_detail)} The agent never sees it."]
        thread = discussion.ThreadRef(inbox.owner_id, inbox.agent_id, mail.thread_key)
        _, runs = await discussion.get_session(core, thread)
        ours = [run for run in runs if run.inbound_id == mail.id]
        if not any(run.state in LIVE for run in ours) and mail.reason not in AWAITS_RUN:
            said = await discussion.timeline(core, thread, PageRequest())
            entries = [entry for entry, _ in said.items[::-1] if entry.run_id in {run.id for run in ours}]
            return list(_report(mail, newest.listed.inbound_count > 1, entries, whole.replies))
        await asyncio.sleep(0.05)
    return []


def _report(
    mail: InboundEmail, joined: bool, entries: list[Message], replies: Sequence[Reply]
) -> Iterator[str]:
    yield f"{mail.status}: the sender is authenticated{', and it joins their thread' if joined else ''}."
    for entry in entries:
        if entry.origin is EventOrigin.ACTION:
            refusal = f", and is refused: {entry.detail}" if entry.detail else ""
            yield f"the agent calls {entry.text}{refusal}"
        else:
            yield f"the agent notes: {one_line(entry.text, 200)}"
    for reply in replies:
        yield f'reply to {reply.recipient} alone ({reply.state}): "{one_line(body_of(reply).text, 200)}"'
    if mail.reason:
        yield f"{mail.reason}: {explanation(mail.reason, mail.reason_detail)}"
