"""Small facts that every process must share."""

from datetime import datetime

from attrs import frozen


@frozen
class Memo:
    """A source's checkpoint, a token's binding, or a rate limit's count."""

    key: str
    value: str
    expires_at: datetime | None = None


# Present from the restore of a backup until everything that was open in it has been put before a person.
RESTORE_PENDING = "restore:pending"
# When that last happened, in ISO form.
RESTORED_AT = "restore:at"
