"""The sources and the transport as an operator sees them."""

from datetime import datetime

from attrs import field, frozen

from mailward.domain.shared.channels import Channel, ChannelKind, is_failing
from mailward.domain.shared.wire import spec
from mailward.entrypoints.views.projection import view


@frozen
class ChannelView:
    kind: ChannelKind
    name: str
    last_success_at: datetime | None
    last_failure_at: datetime | None = field(metadata=spec("Null again after a success."))
    problem: str | None
    failing: bool = field(metadata=spec("It keeps failing, and needs a person."))


def channel_view(channel: Channel, now: datetime) -> ChannelView:
    return view(ChannelView, channel, failing=is_failing(channel, now))
