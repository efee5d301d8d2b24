"""When something that is added meets what is there: whether it is the same, and what the owner is told."""

import re
from collections.abc import Collection, Sequence

from mailward.domain.knowledge.articles import Article

_NAMED = 3


def parts_of(name: str) -> list[str]:
    return re.split(r"[/\\]", name)


def is_whole_path(name: str) -> bool:
    return bool(re.match(r"/|\\|[A-Za-z]:\\", name))


def may_be_same_file(name: str, other: str) -> bool:
    """A browser gives only the end of a path, and the command line all of it."""
    ours, theirs = (reversed(parts_of(each)) for each in (name, other))
    return all(one == another for one, another in zip(ours, theirs, strict=False))


def missing_from(folder: str, present: Collection[str], sources: Collection[str]) -> list[str]:
    """The sources in a folder that are not `present`, whose names start with the folder's.

    A browser gives only the folder's own name. A file in common shows which whole path that stands for.
    """
    inside, names = folder.rstrip("/") + "/", set(present)
    starts = {""}
    for source in () if is_whole_path(folder) else sources:
        cuts = (slash.end() for slash in re.finditer("/", source))
        starts.update(source[:cut] for cut in cuts if source[cut:] in names)
    missing = []
    for source in sorted(sources):
        start = min((each for each in starts if source.startswith(each + inside)), default=None)
        if start is not None and source.removeprefix(start) not in names:
            missing.append(source)
    return missing


def named(articles: Sequence[Article]) -> str:
    names = ", ".join(f"“{each.title}” ({each.source or 'typed'})" for each in articles[:_NAMED])
    return names + (f" and {len(articles) - _NAMED:,} more" if articles[_NAMED:] else "")


def notes(
    *, replaced: Sequence[Article] = (), same_title: Sequence[Article] = (), same_name: Sequence[Article] = ()
) -> tuple[str, ...]:
    told = (
        (replaced, "Replaced: {}."),
        (same_title, "Also there with the same title: {}. Delete one, or the agent is given both."),
        (same_name, "Kept from another file of this name: {}. Delete what is outdated."),
    )
    return tuple(sentence.format(named(articles)) for articles, sentence in told if articles)
