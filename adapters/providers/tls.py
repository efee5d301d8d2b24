"""How a connection to a mail server is protected."""

import ssl
from functools import cached_property

from mailward.adapters.providers.urls import ProviderUrl, Server
from mailward.domain.addresses.spelling import is_loopback
from mailward.domain.errors import TryLater


class Tls:
    """From the first byte for a scheme that ends in s. Otherwise STARTTLS, which loopback may skip."""

    OPTIONS = ("starttls", "ca")

    def __init__(self, url: ProviderUrl, server: Server) -> None:
        self.implicit = url.scheme.endswith("s")
        mode = url.choice("starttls", "auto", "required", "off")
        local = is_loopback(server.host)
        if self.implicit and mode != "auto":
            raise url.error("always uses TLS, and takes no starttls=.")
        if mode == "off" and server.user and not local:
            raise url.error("sends a login only over TLS. Remove starttls=off.")
        self._required = mode == "required" or (mode == "auto" and not local)
        # A server on this machine seldom has a valid certificate, but may want TLS before a login.
        self._welcome = mode == "auto" and bool(server.user)
        self._url = url

    def upgrades(self, *, offered: bool) -> bool:
        """Whether to send STARTTLS. Raises TryLater if the connection must not go on without."""
        if self.implicit:
            return False
        if self._required and not offered:
            raise TryLater("The server offers no STARTTLS, so nothing was sent to it.")
        return offered and (self._required or self._welcome)

    @cached_property
    def context(self) -> ssl.SSLContext:
        try:
            return ssl.create_default_context(cafile=self._url.options.get("ca"))
        except OSError:
            raise self._url.error("cannot read certificates from the file in ca=.") from None
