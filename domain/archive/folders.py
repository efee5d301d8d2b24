"""The folders and Gmail labels whose mail is no history, by the names that mail programs give them."""

from collections.abc import Iterable

_DRAFTS = frozenset({"draft", "drafts", "entwürfe", "brouillons", "borradores", "bozze", "concepten"})
_SPAM = ("spam", "junk", "junk mail", "junk email", "junk e-mail", "junk-e-mail", "bulk mail")
_TRASH = ("trash", "bin", "deleted", "deleted items", "deleted messages")
_ELSEWHERE = (
    *("spamverdacht", "papierkorb", "gelöschte elemente"),
    *("courrier indésirable", "corbeille", "éléments supprimés"),
    *("correo no deseado", "papelera", "elementos eliminados"),
    *("posta indesiderata", "cestino", "posta eliminata"),
    *("ongewenste e-mail", "prullenbak", "verwijderde items"),
)
_JUNK = frozenset((*_SPAM, *_TRASH, *_ELSEWHERE))


def names_drafts(names: Iterable[str]) -> bool:
    return not _DRAFTS.isdisjoint(map(_plain, names))


def names_junk(names: Iterable[str]) -> bool:
    """Spam or trash."""
    return not _JUNK.isdisjoint(map(_plain, names))


def _plain(name: str) -> str:
    return name.strip().lower()
