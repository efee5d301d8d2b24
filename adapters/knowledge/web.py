"""Fetches the pages of help sites, through the guard on owners' URLs."""

from collections.abc import Sequence
from pathlib import PurePosixPath

from attrs import frozen
from yarl import URL

from mailward.adapters.callbacks import HttpCallbacks
from mailward.adapters.knowledge.documents import FileDocuments
from mailward.adapters.knowledge.links import link_to
from mailward.adapters.network_errors import why_unanswered
from mailward.domain.agents.callbacks import TIMEOUT
from mailward.domain.agents.network_guard import Network
from mailward.domain.errors import Refusal, invalid
from mailward.domain.knowledge.articles import MAX_FILE_BYTES
from mailward.domain.knowledge.sites import MAX_REDIRECTS, Moved, PageGone, PageUnavailable, WebPage
from mailward.domain.mail import UnreadableMail

_AGENT = "Mailward"
_MOST_ROBOTS_BYTES = 512 * 1024
_LONGEST_DELAY_SECONDS = 60
_REDIRECTS = (301, 302, 303, 307, 308)
_GONE = (404, 410)
_SUFFIXES = {"application/pdf": ".pdf", "text/markdown": ".md", "text/plain": ".txt"}


@frozen
class _Answer:
    status: int
    content_type: str
    charset: str | None
    body: bytes


class RobotsFile:
    def __init__(self, text: str) -> None:
        from protego import Protego

        self._rules = Protego.parse(text)
        self.sitemaps = tuple(filter(None, (link_to(each, "") for each in self._rules.sitemaps)))
        self.delay_seconds = min(self._rules.crawl_delay(_AGENT) or 0, _LONGEST_DELAY_SECONDS)

    def allows(self, url: str) -> bool:
        return self._rules.can_fetch(url, _AGENT)


class HttpWeb:
    def __init__(self, allowed_networks: Sequence[Network], documents: FileDocuments) -> None:
        self._guard = HttpCallbacks(allowed_networks)
        self._documents = documents

    def checked(self, typed: str) -> str:
        typed = typed.strip()
        url = link_to(typed if "://" in typed else f"https://{typed}", "")
        if url is None or any(map(str.isspace, URL(url).raw_host or "")):
            raise invalid("url", "must be an http:// or https:// URL with no password")
        if objection := self._guard.objection(url):
            raise invalid("url", objection)
        return url

    async def robots(self, origin: str) -> RobotsFile:
        """As RFC 9309 says: a missing file allows everything, and a failing server nothing."""
        url = f"{origin}/robots.txt"
        for _ in range(MAX_REDIRECTS + 1):
            if not isinstance(answer := await self._get(url), Moved):
                if answer.status >= 500 or answer.status == 429:
                    raise PageUnavailable(f"Its robots.txt answered HTTP {answer.status}.")
                rules = answer.body[:_MOST_ROBOTS_BYTES].decode("utf-8-sig", "replace")
                return RobotsFile(rules)
            url = answer.url
        return RobotsFile("")

    async def page(self, url: str) -> WebPage | Moved:
        if isinstance(answer := await self._get(url), Moved):
            return answer
        if answer.status != 200:
            raise (PageGone if answer.status in _GONE else PageUnavailable)(
                f"It answered HTTP {answer.status}."
            )
        try:
            return await self._read(url, answer)
        except (UnreadableMail, Refusal) as error:
            raise PageUnavailable(str(error)) from error

    async def _read(self, url: str, answer: _Answer) -> WebPage:
        name, page = PurePosixPath(URL(url).name or "page"), WebPage(None)
        if answer.content_type in ("text/html", "application/xhtml+xml"):
            page = await self._documents.parse("web_page", answer.body, url, answer.charset)
        elif answer.content_type.endswith("/xml") or name.suffix in (".xml", ".gz"):
            page = await self._documents.parse("sitemap", answer.body, url)
        elif name.suffix in (".md", ".docx", ".pdf") or answer.content_type in _SUFFIXES:
            known = self._documents.is_known(name.name) and name.suffix not in (".csv", ".tsv")
            suffix = name.suffix if known else _SUFFIXES[answer.content_type]
            page = WebPage((await self._documents.read(name.stem + suffix, answer.body))[0])
        return page

    async def _get(self, url: str) -> _Answer | Moved:
        import aiohttp

        if objection := self._guard.objection(url):
            raise PageUnavailable(f"Its address {objection}.")
        try:
            async with (
                aiohttp.ClientSession(
                    connector=aiohttp.TCPConnector(socket_factory=self._guard.guarded_socket),
                    timeout=aiohttp.ClientTimeout(total=TIMEOUT.total_seconds()),
                    headers={"User-Agent": _AGENT},
                ) as session,
                session.get(url, allow_redirects=False) as response,
            ):
                if response.status in _REDIRECTS and (
                    to := link_to(response.headers.get("Location", ""), url)
                ):
                    return Moved(to)
                body = bytearray()
                while response.status == 200 and (chunk := await response.content.readany()):
                    body += chunk
                    if len(body) > MAX_FILE_BYTES:
                        raise PageUnavailable(f"It is larger than {MAX_FILE_BYTES // 1024**2} MiB.")
                return _Answer(response.status, response.content_type, response.charset, bytes(body))
        except TimeoutError:
            raise PageUnavailable(f"It gave no answer within {TIMEOUT.seconds} seconds.") from None
        except (aiohttp.ClientError, ValueError) as error:
            raise PageUnavailable(f"It could not be reached: {why_unanswered(error)}.") from error
