"""Small facts that every process must share."""

from datetime import datetime

from attrs import frozen


@frozen
class Memo:
    """A source's checkpoint, a token's binding, or a rate limit's count."""

    key: str
    value: str
    expires_at: datetime | None = None
