"""The memory that mail takes while it is read and stored. No address can take all of it."""

from collections import Counter

from attrs import Factory, define

from mailward.entrypoints.smtp.limits import SmtpLimits
from mailward.entrypoints.telemetry.meters import Deferral


@define
class Room:
    # Bytes, by whether the mail is small, and by that and the client's network.
    _in_all: Counter[bool] = Factory(Counter)
    _by_address: Counter[tuple[bool, bytes]] = Factory(Counter)

    def take(self, network: bytes, size: int, limits: SmtpLimits) -> Deferral | None:
        """Or says why it cannot."""
        small = size <= limits.small_mail_bytes
        share = limits.small_buffered_bytes_per_address if small else limits.buffered_bytes_per_address
        if self._by_address[small, network] + size > share:
            return Deferral.ADDRESS_SHARE
        if self._in_all[small] + size > (limits.small_buffered_bytes if small else limits.buffered_bytes):
            return Deferral.MEMORY
        self._in_all[small] += size
        self._by_address[small, network] += size
        return None

    def give_back(self, network: bytes, size: int, limits: SmtpLimits) -> None:
        small = size <= limits.small_mail_bytes
        self._in_all[small] -= size
        self._by_address[small, network] -= size
        if not self._by_address[small, network]:
            del self._by_address[small, network]
