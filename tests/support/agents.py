"""Playing an outside agent, and watching it be refused, inside a `world`."""

import re
from contextlib import contextmanager
from uuid import UUID

import pytest
from attrs import evolve

from mailward.domain.accounts.identities import AgentCaller, CredentialKind
from mailward.domain.errors import Code, Refusal
from mailward.domain.usecases.accounts import credentials
from mailward.domain.usecases.conversations import discussion, messages
from mailward.domain.usecases.intake import triage
from mailward.entrypoints.views.refusals import failure


@contextmanager
def refused(code, saying=None):
    """`saying` is looked for in the message as the API words it."""
    with pytest.raises(Refusal) as caught:
        yield caught
    assert re.search(saying or "", failure(caught.value).error.message), caught.value.message
    assert caught.value.code is Code(code), caught.value.message


async def woken(world, desk):
    """Runs the jobs, and gives the webhook agent as it calls with its latest wakeup's token."""
    await world.run_jobs()
    wakeups = [
        payload["data"] for _, _, payload in world.callbacks.posted if payload["type"] == "agent.wakeup"
    ]
    return AgentCaller(desk.owner.owner_id, desk.agent.id, UUID(wakeups[-1]["runId"]))


async def new_key(world, desk, *, claims_only=True, fixed_token=False):
    issued = await credentials.create_key(world.core, desk.owner, desk.agent.id, "", claims_only=claims_only)
    return evolve(desk.key, key_id=issued.credential.id, claims_only=claims_only, fixed_token=fixed_token)


async def holder(world, claim):
    """Whoever calls with the claim's token."""
    known = await credentials.authenticate(world.core, claim["token"], CredentialKind.THREAD)
    return AgentCaller(known.owner_id, known.agent_id, known.run_id)


async def claimed(world, key, **arguments):
    claim = await world.act(key, "claim", **arguments)
    return claim, await holder(world, claim)


async def listed(world, caller, **arguments):
    return [item["id"] for item in (await world.act(caller, "list_inbound", **arguments))["items"]]


def ids(*mails):
    return [str(mail.id) for mail in mails]


async def release(world, desk, mail):
    await triage.release(world.core, desk.owner, desk.agent.id, mail.id, False)


async def tell(world, desk, mail, text):
    """The owner writes in the thread's discussion."""
    world.advance(seconds=1)
    return await discussion.post(world.core, desk.thread(mail), messages.Posting(text, mail.id))


async def reason_of(world, mail):
    return (await world.fresh(mail)).reason


def details_of(refusal):
    """As the API words them."""
    return failure(refusal).error.details
