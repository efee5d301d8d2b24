"""One spelling for each address on the web."""

from contextlib import suppress
from urllib.parse import urljoin

from yarl import URL


def link_to(href: str, base: str) -> str | None:
    with suppress(ValueError):
        url = URL(urljoin(base, href.strip())).with_fragment(None)
        if url.scheme in ("http", "https") and url.host and not url.user:
            return str(url.with_path(url.raw_path, encoded=True, keep_query=True))
    return None
