"""Keeping, for every process to see, how the sources and the transport fare."""

import json
from collections.abc import Iterable
from contextlib import suppress

from cattrs.preconf.json import make_converter

from mailward.domain.errors import QuarantineFull, Refusal, TryLater
from mailward.domain.shared.channels import Channel, ChannelKind, after_failure, after_success
from mailward.domain.shared.memos import Memo
from mailward.domain.usecases.shared.core import Core
from mailward.ports.store import OneOf, StoreReader, by_key

_IN_USE = "channels:in_use"
_JSON = make_converter()


async def declare_channels(core: Core, transport: str, sources: Iterable[str]) -> None:
    """At a start. One that has left the settings is no longer shown."""
    in_use = [*((ChannelKind.SOURCE, name) for name in sources), (ChannelKind.TRANSPORT, transport)]
    async with core.store.transaction() as tx:
        tx.save(Memo(_IN_USE, json.dumps(in_use)))


async def current_channels(core: Core) -> list[Channel]:
    async with core.store.read() as reader:
        return await read_channels(reader)


async def read_channels(reader: StoreReader) -> list[Channel]:
    listed = await reader.get(Memo, _IN_USE)
    in_use = [Channel(ChannelKind(kind), name) for kind, name in json.loads(listed.value if listed else "[]")]
    memos = by_key(await reader.find(Memo, key=OneOf([_key(each) for each in in_use])))
    return [_stored(memos.get(_key(each)), each) for each in in_use]


async def note_attempt(
    core: Core, kind: ChannelKind, name: str, problem: str | None, *, proved: bool = True
) -> None:
    """No `problem` is a success. The mail itself never fails for want of this record."""
    fresh, now = Channel(kind, name), core.clock.now()

    async def news(reader: StoreReader) -> Channel | None:
        before = _stored(await reader.get(Memo, _key(fresh)), fresh)
        after = after_failure(before, problem, now, proved=proved) if problem else after_success(before, now)
        return None if after == before else after

    with suppress(TryLater):
        async with core.store.read() as reader:
            if await news(reader) is None:
                return
        async with core.store.transaction() as tx:
            await tx.lock_names([_key(fresh)])
            if channel := await news(tx):
                tx.save(Memo(_key(fresh), _JSON.dumps(channel)))


async def note_source_error(core: Core, name: str, error: Exception, *, proved: bool = True) -> None:
    """Only a refusal's words are safe to show. Any other error's may quote a mail or a secret."""
    if not isinstance(error, Refusal):
        problem = f"It raised {type(error).__name__}. The log says where."
        await note_attempt(core, ChannelKind.SOURCE, name, problem)
    elif not isinstance(error, QuarantineFull):
        await note_attempt(core, ChannelKind.SOURCE, name, error.message, proved=proved)


def _key(channel: Channel) -> str:
    return f"channel:{channel.kind}:{channel.name}"


def _stored(memo: Memo | None, fresh: Channel) -> Channel:
    return _JSON.loads(memo.value, Channel) if memo else fresh
