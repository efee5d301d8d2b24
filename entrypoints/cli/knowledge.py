"""What an agent knows about the business."""

import asyncio
import stat
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import UUID

import click

from mailward.domain.errors import Code, Refusal, TryLater
from mailward.domain.inboxes.inbox import Inbox
from mailward.domain.knowledge.articles import MAX_FILE_BYTES, Content
from mailward.domain.knowledge.clashes import is_whole_path
from mailward.domain.knowledge.sites import SiteState
from mailward.domain.shared.text import quantity, storable
from mailward.domain.usecases.knowledge.editing import Articles
from mailward.domain.usecases.knowledge.help_sites import Sites
from mailward.domain.usecases.knowledge.indexing import Indexing
from mailward.domain.usecases.knowledge.open_questions import Gaps
from mailward.domain.usecases.knowledge.retrieval import Retrieval
from mailward.domain.usecases.shared.core import Core, found
from mailward.domain.usecases.shared.paging import Page, PageRequest
from mailward.entrypoints.cli.history import progress_bars
from mailward.entrypoints.cli.lookup import at, at_inbox, find_inbox, inbox_option
from mailward.entrypoints.cli.running import Answer, answering, confirm, listing, page_options, yes_option
from mailward.entrypoints.cli.terminal import facts, quoted
from mailward.entrypoints.views.knowledge import SiteView, article_detail, article_item, gap_view, site_view
from mailward.entrypoints.views.projection import page_of, whole

if TYPE_CHECKING:
    from rich.progress import Progress

_PUBLIC = "Any sender may learn what these articles say."
_SPREADSHEETS = "Save a spreadsheet as CSV to add it."
_POLL_SECONDS = 0.2


@click.group()
def knowledge() -> None:
    """Articles that the agent answers from. Any sender may learn what they say."""


@knowledge.command()
@click.argument("places", metavar="PATH_OR_URL...", nargs=-1, required=True)
@inbox_option
@answering
async def add(
    core: Core,
    articles: Articles,
    sites: Sites,
    indexing: Indexing,
    places: tuple[str, ...],
    inbox: str | None,
) -> Answer:
    """Add files, folders and help sites. Adding one again updates it, and removes what it no longer has.

    Files are Markdown, text, HTML, PDF, docx, or a CSV of questions and answers. A URL is a help site's
    first page, or a sitemap. Any sender may learn what they say.
    """
    chosen = await find_inbox(core, inbox)
    caller, agent_id = at(chosen)
    paths = [Path(each).expanduser() for each in places if not _is_url(each)]
    files, ignored = _files(paths, articles)
    counts, problems, read = Counter(added=0, updated=0, unchanged=0, removed=0), {}, []
    skipped, notes = 0, list[str]()
    # First, so that a renamed file does not meet its own article.
    for folder in filter(Path.is_dir, paths):
        missing = await articles.files_in(caller.owner_id, agent_id, _name(folder), but=[*map(_name, files)])
        for name in filter(_is_gone, missing):
            counts["removed"] += await articles.delete_file(caller, agent_id, name)
            notes.append(f"Removed, since it has left its folder: {name}")
        # The page knows a folder only by its last name, which another may share.
        top = Path(_name(folder))
        inside = [f"{top.name}/{each.relative_to(folder)}" for each in files if each.is_relative_to(folder)]
        uploaded = await articles.files_in(caller.owner_id, agent_id, top.name, but=inside)
        notes += (
            f"Kept: {name} came from the page, and this folder has no such file. "
            "If it is out of date, `mailward knowledge list` gives its id for `delete`."
            for name in uploaded
            if not is_whole_path(name)
        )
    with progress_bars() as progress:
        for path in progress.track(files, description="Reading files"):
            try:
                with path.open("rb") as file:
                    data = file.read(MAX_FILE_BYTES + 1)
                done = await articles.add_file(caller, agent_id, _name(path), data)
                counts.update({name: getattr(done, name) for name in counts})
                skipped += done.skipped
                notes += (f"{_name(path)}: {note}" for note in done.notes)
            except TryLater:
                raise
            except (Refusal, OSError) as error:
                problems[_name(path)] = error.strerror if isinstance(error, OSError) else error.message
        for url in filter(_is_url, places):
            try:
                read.append(await _read_site(sites, chosen, url, progress))
            except Refusal as refusal:
                problems[url] = refusal.message
        words_only = await _index(indexing, chosen, progress)
    problems |= {each.url: each.detail for each in read if each.state is SiteState.FAILED}
    lines = [
        *(
            ["Articles from files: " + ", ".join(f"{n} {what}" for what, n in counts.items()) + "."]
            * bool(files)
        ),
        *([f"Rows with no answer, left out: {skipped}."] * bool(skipped)),
        *notes,
        *([f"Files of other kinds, left out: {ignored}. {_SPREADSHEETS}"] * bool(ignored)),
        *(
            f"Read {each.url}: {quantity(each.pages_read, 'page')}. {each.detail or ''}".strip()
            for each in read
            if each.state is SiteState.READ
        ),
        *(f"Not added: {place}: {cause}" for place, cause in problems.items()),
        *([f"Words alone are searched. {words_only}"] * bool(words_only)),
        _PUBLIC,
    ]
    told = {**counts, "ignored": ignored, "sites": read, "problems": problems, "wordsOnly": words_only}
    return Answer(told | {"skipped": skipped, "notes": notes}, "\n".join(lines), failed=bool(problems))


@knowledge.command()
@click.argument("title")
@click.argument("text", default="-")
@inbox_option
@answering
async def write(core: Core, articles: Articles, title: str, text: str, inbox: str | None) -> Answer:
    """Add a typed article, or replace the one with this title. Without TEXT, standard input is read."""
    content = Content(title, _stdin() if text == "-" else text)
    written = await articles.add_text(*await at_inbox(core, inbox), content)
    lines = [f"Saved {written.article.id}. Any sender may learn what it says.", *written.notes]
    return Answer(article_detail(written.article), "\n".join(lines))


@knowledge.command()
@click.argument("article_id", metavar="ID", type=click.UUID)
@click.option("--title")
@click.option("--text", help="Or - for standard input.")
@inbox_option
@answering
async def edit(
    core: Core, articles: Articles, article_id: UUID, title: str | None, text: str | None, inbox: str | None
) -> Answer:
    """Change an article's title or text."""
    if title is None and text is None:
        raise click.UsageError("Give --title, --text or both.")
    text = _stdin() if text == "-" else text
    article = await articles.edit(*await at_inbox(core, inbox), article_id, title, text)
    return Answer(article_detail(article), "Saved.")


@knowledge.command("list")
@inbox_option
@page_options
@answering
async def list_articles(
    core: Core, articles: Articles, inbox: str | None, limit: int, cursor: str | None
) -> Answer:
    """The articles, newest first."""
    caller, agent_id = await at_inbox(core, inbox)
    page = page_of(await articles.page(caller.owner_id, agent_id, PageRequest(cursor, limit)), article_item)
    return listing(
        page, ("id", "state", "title", "source"), lambda each: (each.id, each.state, each.title, each.source)
    )


@knowledge.command()
@click.argument("article_id", metavar="ID", type=click.UUID)
@inbox_option
@answering
async def show(core: Core, articles: Articles, article_id: UUID, inbox: str | None) -> Answer:
    """An article with its text."""
    caller, agent_id = await at_inbox(core, inbox)
    article = await articles.get(caller.owner_id, agent_id, article_id)
    about = facts({"Title": article.title, "Source": article.source, "Changed": article.updated_at})
    return Answer(article_detail(article), f"{about}\n\n{quoted(article.text)}")


@knowledge.command()
@click.argument("what", metavar="ID_PATH_OR_URL")
@inbox_option
@yes_option
@answering
async def delete(
    core: Core, articles: Articles, sites: Sites, what: str, inbox: str | None, yes: bool
) -> Answer:
    """Delete an article, or all that came from a file, a folder or a site."""
    caller, agent_id = await at_inbox(core, inbox)
    confirm(f"Delete {what} from the agent's knowledge?", yes)
    if _is_url(what):
        known = {each.url.rstrip("/"): each.id for each in await sites.all(caller.owner_id, agent_id)}
        if (site_id := known.get(sites.web.checked(what).rstrip("/"))) is None:
            raise Refusal(Code.NOT_FOUND, "No such site. `mailward knowledge sites` lists them.")
        await sites.delete(caller, agent_id, site_id)
    elif articles.documents.is_known(what):
        await articles.delete_file(caller, agent_id, _name(Path(what)))
    elif in_folder := await articles.files_in(caller.owner_id, agent_id, _name(Path(what))):
        for name in in_folder:
            await articles.delete_file(caller, agent_id, name)
    else:
        await articles.delete(caller, agent_id, click.UUID(what))
    return Answer({"deleted": what}, "Deleted.")


@knowledge.command()
@click.argument("words", nargs=-1, required=True)
@inbox_option
@answering
async def search(core: Core, retrieval: Retrieval, words: tuple[str, ...], inbox: str | None) -> Answer:
    """What the agent would find for a question."""
    caller, agent_id = await at_inbox(core, inbox)
    items = (await retrieval.for_query(caller.owner_id, agent_id, storable(" ".join(words)))).passages
    shown = "\n\n".join(f"{each.title} ({each.article_id})\n{quoted(each.passage)}" for each in items)
    return Answer({"items": list(items), "nextCursor": None}, shown or "Nothing was found.")


@knowledge.command("sites")
@inbox_option
@answering
async def list_sites(core: Core, sites: Sites, inbox: str | None) -> Answer:
    """The help sites, and how their last reading went."""
    caller, agent_id = await at_inbox(core, inbox)
    page = whole(await sites.all(caller.owner_id, agent_id), site_view)
    headings = ("url", "state", "pages", "read", "note")
    return listing(
        page, headings, lambda each: (each.url, each.state, each.pages_read, each.read_at, each.detail)
    )


@knowledge.command("gaps")
@inbox_option
@answering
async def list_gaps(core: Core, gaps: Gaps, inbox: str | None) -> Answer:
    """Questions that found no good article, the most asked first."""
    caller, agent_id = await at_inbox(core, inbox)
    page = Page(tuple(map(gap_view, await gaps.groups(caller.owner_id, agent_id))))
    return listing(page, ("asked", "question"), lambda each: (each.count, each.question))


def _stdin() -> str:
    return sys.stdin.buffer.read().decode("utf-8-sig", "replace")


def _is_url(place: str) -> bool:
    return place.strip().lower().startswith(("http://", "https://"))


def _name(path: Path) -> str:
    """The whole path, so that two folders can each have an index.md."""
    return click.format_filename(path.expanduser().resolve())


def _is_gone(name: str) -> bool:
    """A file that cannot be reached may still be there, and a hidden one may have been added by itself."""
    try:
        return not stat.S_ISREG(Path(name).lstat().st_mode)
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)


def _files(paths: Sequence[Path], articles: Articles) -> tuple[list[Path], int]:
    """With how many of other kinds the folders hold."""
    files: list[Path] = []
    ignored = 0
    for path in paths:
        if not path.exists():
            raise click.ClickException(
                f"There is no {click.format_filename(path)}. A URL starts with https://."
            )
        inside = list(_walk(path)) if path.is_dir() else [path]
        readable = [each for each in inside if each == path or articles.documents.is_known(each.name)]
        if not readable:
            # It may only be unmounted, so its articles stay.
            raise click.ClickException(
                f"{click.format_filename(path)} has no file of a kind that can be added, so nothing was "
                f"changed. {_SPREADSHEETS} To remove a folder's articles, use `mailward knowledge delete`."
            )
        files, ignored = files + readable, ignored + len(inside) - len(readable)
    return files, ignored


def _walk(folder: Path) -> Iterator[Path]:
    """Hidden files, Word's lock files and links are not what the owner meant to publish."""
    for path in sorted(folder.rglob("*")):
        hidden = any(part.startswith((".", "~$", "__MACOSX")) for part in path.relative_to(folder).parts)
        if path.is_file() and not path.is_symlink() and not hidden:
            yield path


async def _read_site(sites: Sites, inbox: Inbox, url: str, progress: "Progress") -> SiteView:
    """A running server may take the work, and then this only watches."""
    site, bar = await sites.add(*at(inbox), url), progress.add_task("Reading pages", total=None)
    reading = None
    while site.state in (SiteState.WAITING, SiteState.READING):
        if reading is None or reading.done():
            reading = asyncio.create_task(sites.read(site.owner_id, site.id))
        if (await asyncio.wait([reading], timeout=_POLL_SECONDS))[0]:
            await reading
            await asyncio.sleep(_POLL_SECONDS)
        now = {each.id: each for each in await sites.all(inbox.owner_id, inbox.agent_id)}
        site = found(now.get(site.id), "site")
        progress.update(bar, total=site.pages_found or None, completed=site.pages_read)
    return site_view(site)


async def _index(indexing: Indexing, inbox: Inbox, progress: "Progress") -> str | None:
    """Until everything is searchable. Gives the reason if that is by words alone."""
    bar = progress.add_task("Indexing", total=None)
    while (state := await indexing.progress(inbox.owner_id, inbox.agent_id)).indexing:
        progress.update(bar, total=state.articles, completed=state.articles - state.indexing)
        if not await indexing.step(inbox.owner_id, inbox.id):
            await asyncio.sleep(_POLL_SECONDS)
    return state.words_only
