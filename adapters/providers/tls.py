"""How a connection to a mail server is protected."""

import ssl
from functools import cached_property

from mailward.adapters.providers.urls import ProviderUrl, Server, is_loopback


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
        self.must_upgrade = not self.implicit and (mode == "required" or (mode == "auto" and not local))
        self.may_upgrade = not self.implicit and mode != "off"
        self._url = url

    @cached_property
    def context(self) -> ssl.SSLContext:
        try:
            return ssl.create_default_context(cafile=self._url.options.get("ca"))
        except OSError:
            raise self._url.error("cannot read certificates from the file in ca=.") from None
