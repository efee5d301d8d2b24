"""An inbox's settings and addresses."""

from typing import TextIO

import click

from mailward.domain.addresses.allowlist import parse_patterns
from mailward.domain.errors import invalid
from mailward.domain.inboxes.forwarders import forwarder_address
from mailward.domain.inboxes.inbox import Forwarder, ForwarderKind, ReplyPolicy
from mailward.domain.shared.text import quantity, storable
from mailward.domain.shared.wire import from_wire
from mailward.domain.usecases.inboxes.address_changes import Addresses
from mailward.domain.usecases.inboxes.inbox_settings import InboxChanges, change_inbox
from mailward.domain.usecases.intake.forwarded_mail import name_forwarder
from mailward.domain.usecases.mailbox.backlogs import backlogs_of
from mailward.domain.usecases.operations import directory
from mailward.domain.usecases.shared.core import Core
from mailward.domain.usecases.shared.paging import Page
from mailward.entrypoints.cli.backlogs import described, offer_release
from mailward.entrypoints.cli.lookup import acting_as, as_operator, at_inbox, find_inbox, inbox_option
from mailward.entrypoints.cli.running import Answer, answering, confirm, listing, yes_option
from mailward.entrypoints.cli.terminal import facts, quoted
from mailward.entrypoints.views.inboxes import InboxView, shown_inbox

# Well above the longest allowlist or instructions.
_FILE_CHARACTERS = 2_000_000

file_option = click.option(
    "--file",
    type=click.File(encoding="utf-8-sig"),
    help="Replace it with this UTF-8 file, or with - standard input.",
)


@click.group()
def inbox() -> None:
    """An inbox's allowlist, instructions, reply policy and address."""


@inbox.command()
@inbox_option
@answering
async def show(core: Core, inbox: str | None) -> Answer:
    """Show an inbox's settings and counts."""
    shown = await _changed(core, inbox)
    counts = shown.counts
    about = {
        "Address": shown.address,
        "Aliases": shown.aliases,
        "Paused": shown.paused,
        "Mail goes to": shown.delivery_mode,
        "Reply policy": shown.reply_policy,
        "Time zone": shown.time_zone,
        "Allowlist": shown.allowlist,
        "Forwarders": tuple(f"{each.address} ({each.kind})" for each in shown.forwarders or ()),
        "Mail": f"{counts.inbox:,} ({counts.unread:,} unread, {counts.sent:,} answered)",
        "Needs you": counts.needs_you,
        "Quarantine": counts.quarantine,
    }
    caller, agent_id = await at_inbox(core, inbox)
    waiting = [described(each) for each in await backlogs_of(core, caller.owner_id, agent_id)]
    return Answer(shown, "\n\n".join([facts(about), *waiting, quoted(shown.instructions or "")]).rstrip())


@inbox.command()
@inbox_option
@click.option("--add", multiple=True, metavar="SENDER", help="An address, a domain or '*'. Can be repeated.")
@click.option("--remove", multiple=True, metavar="SENDER")
@file_option
@answering
async def allowlist(
    core: Core, inbox: str | None, add: tuple[str, ...], remove: tuple[str, ...], file: TextIO | None
) -> Answer:
    """Print or change the list of senders whose mail reaches the agent."""
    patterns = None
    if add or remove or file:
        before = parse_patterns([_read(file)]) if file else (await find_inbox(core, inbox)).allowlist
        leaving = set(parse_patterns(map(storable, remove)))
        if absent := leaving - set(before):
            raise invalid("allowlist", f"does not have {min(absent)}")
        patterns = [*(each for each in before if each not in leaving), *add]
    shown = await _changed(core, inbox, allowlist=patterns)
    if patterns is not None:
        await offer_release(core, *await at_inbox(core, inbox))
    return Answer(shown, "\n".join(shown.allowlist or ()))


@inbox.command()
@click.argument("text", required=False)
@inbox_option
@file_option
@answering
async def instructions(core: Core, text: str | None, inbox: str | None, file: TextIO | None) -> Answer:
    """Print the agent's handling instructions, or replace them with TEXT."""
    shown = await _changed(core, inbox, instructions=_text_or_file(text, file))
    return Answer(shown, shown.instructions or "")


@inbox.command()
@click.argument("text", required=False)
@inbox_option
@file_option
@answering
async def signature(core: Core, text: str | None, inbox: str | None, file: TextIO | None) -> Answer:
    """Print what stands below each new reply, or replace it with TEXT."""
    shown = await _changed(core, inbox, signature=_text_or_file(text, file))
    return Answer(shown, shown.signature or "")


@inbox.command("time-zone")
@click.argument("name", required=False)
@inbox_option
@answering
async def time_zone(core: Core, name: str | None, inbox: str | None) -> Answer:
    """Print or set the zone whose time the agent is told, such as Europe/Berlin."""
    shown = await _changed(core, inbox, timeZone=name)
    return Answer(shown, shown.time_zone)


@inbox.command()
@click.argument(
    "chosen", type=click.Choice([each.value for each in ReplyPolicy], case_sensitive=False), required=False
)
@inbox_option
@answering
async def policy(core: Core, chosen: str | None, inbox: str | None) -> Answer:
    """Print or set which replies wait for approval: the risky ones, all, or none."""
    shown = await _changed(core, inbox, replyPolicy=chosen)
    return Answer(shown, str(shown.reply_policy))


@inbox.command()
@inbox_option
@answering
async def pause(core: Core, inbox: str | None) -> Answer:
    """Stop the agent. New mail is held in quarantine."""
    shown = await _changed(core, inbox, paused=True)
    return Answer(shown, f"{shown.address} is paused.")


@inbox.command()
@inbox_option
@answering
async def resume(core: Core, inbox: str | None) -> Answer:
    """Let the agent work again."""
    shown = await _changed(core, inbox, paused=False)
    return Answer(shown, f"{shown.address} is active. Mail that came meanwhile goes on, oldest first.")


@inbox.command()
@click.argument("name", required=False)
@inbox_option
@yes_option
@answering
async def address(core: Core, addresses: Addresses, name: str | None, inbox: str | None, yes: bool) -> Answer:
    """Print the address, or buy the custom address NAME with paid points."""
    caller, agent_id = await at_inbox(core, inbox)
    if name is not None:
        offer = await addresses.check(caller.owner_id, agent_id, storable(name))
        if offer.available:  # otherwise the claim says why not
            price = quantity(offer.price, "paid point")
            confirm(f"Take {offer.slug} for {price}? The current address stops at once.", yes)
        await addresses.claim(caller, agent_id, offer.slug)
    shown = await shown_inbox(core, caller, agent_id)
    return Answer(shown, shown.address)


@inbox.command()
@inbox_option
@yes_option
@answering
async def rotate(core: Core, addresses: Addresses, inbox: str | None, yes: bool) -> Answer:
    """Take a new random address."""
    old = await find_inbox(core, inbox)
    caller = acting_as(old.owner_id)
    question = f"Retire {old.address(core.domain)}? Mail to it is refused from now on."
    if freed := (await shown_inbox(core, caller, old.agent_id)).freed_next:
        question += f" Your paid name {freed} then leaves the history, and anybody can buy it."
    confirm(question, yes)
    await addresses.rotate(caller, old.agent_id, confirm_custom_loss=old.is_custom)
    shown = await shown_inbox(core, caller, old.agent_id)
    return Answer(shown, shown.address)


@inbox.group()
def forwarder() -> None:
    """Contact forms and groups, whose mail is answered to the people who wrote it."""


@forwarder.command("add")
@click.argument("kind", type=click.Choice([each.value for each in ForwarderKind], case_sensitive=False))
@click.argument("address")
@click.option("--release", is_flag=True, help="Also release its mail that the sender checks hold.")
@inbox_option
@answering
async def add_forwarder(core: Core, kind: str, address: str, release: bool, inbox: str | None) -> Answer:
    """Name the ADDRESS that a form or a group sends from. Its unanswered mail goes on."""
    named = Forwarder(forwarder_address(storable(address)), ForwarderKind(kind))
    taken = await name_forwarder(core, *await at_inbox(core, inbox), named, release=release)
    said = f"{named.address} is a {named.kind}. Mails on their way to an answer: {taken.going_on:,}."
    if taken.held:
        said += f"\nHeld as unverified or not on the allowlist: {taken.held:,}. --release lets them in."
    return Answer(taken, said)


@forwarder.command("list")
@inbox_option
@answering
async def list_forwarders(core: Core, inbox: str | None) -> Answer:
    """List the inbox's forwarders."""
    page = Page((await find_inbox(core, inbox)).forwarders)
    return listing(page, ("address", "kind"), lambda each: (each.address, each.kind))


@forwarder.command("remove")
@click.argument("address")
@inbox_option
@answering
async def remove_forwarder(core: Core, address: str, inbox: str | None) -> Answer:
    """Stop taking writers from its mail. Mail that has come already keeps them."""
    leaving, before = forwarder_address(storable(address)), (await find_inbox(core, inbox)).forwarders
    if (rest := tuple(each for each in before if each.address != leaving)) == before:
        raise invalid("forwarders", f"does not have {leaving}")
    await change_inbox(core, *await at_inbox(core, inbox), InboxChanges(forwarders=rest))
    return Answer({}, "Removed.")


@click.group()
def alias() -> None:
    """Addresses such as support@, on any domain. Replies to mail for one come from it."""


@alias.command("add")
@click.argument("address")
@inbox_option
@answering
async def add_alias(core: Core, addresses: Addresses, address: str, inbox: str | None) -> Answer:
    """Give an inbox another address, such as support or support@example.com."""
    target = await find_inbox(core, inbox)
    added = await addresses.add_alias(await as_operator(core), target.agent_id, storable(address))
    return Answer(added, f"Mail for {added.address} goes to {target.address(core.domain)}.")


@alias.command("list")
@answering
async def list_aliases(core: Core, addresses: Addresses) -> Answer:
    """List all aliases."""
    page = Page(tuple(await addresses.aliases()))
    inboxes = {each.id: each for each in await directory.all_inboxes(core)}
    return listing(
        page, ("alias", "inbox"), lambda each: (each.address, inboxes[each.inbox_id].address(core.domain))
    )


@alias.command("remove")
@click.argument("address")
@yes_option
@answering
async def remove_alias(core: Core, addresses: Addresses, address: str, yes: bool) -> Answer:
    """Take an alias away."""
    confirm(f"Remove {address}? Mail to it is refused from now on.", yes)
    await addresses.remove_alias(await as_operator(core), storable(address))
    return Answer({}, "Removed.")


async def _changed(core: Core, which: str | None, **changes: object) -> InboxView:
    """`changes` are as the API takes them. With none but None, it only looks."""
    caller, agent_id = await at_inbox(core, which)
    if (checked := from_wire(InboxChanges, changes)) != InboxChanges():
        await change_inbox(core, caller, agent_id, checked)
    return await shown_inbox(core, caller, agent_id)


def _text_or_file(text: str | None, file: TextIO | None) -> str | None:
    if file and text is not None:
        raise click.UsageError("Give TEXT or --file, not both.")
    return _read(file) if file else text


def _read(file: TextIO) -> str:
    try:
        text = file.read(_FILE_CHARACTERS + 1)
    except UnicodeDecodeError:
        raise invalid("--file", "is not UTF-8 text") from None
    if len(text) > _FILE_CHARACTERS:
        raise invalid("--file", f"is longer than {_FILE_CHARACTERS:,} characters")
    return text
