"""What a folder or a Gmail label holds, by the names that mail programs give them."""

from collections.abc import Iterable
from unicodedata import normalize

_DRAFTS = frozenset({"draft", "drafts", "entwürfe", "brouillons", "borradores", "bozze", "concepten"})
_SENT = frozenset(
    (
        *("sent", "sent items", "sent mail", "sent messages"),
        *("gesendet", "gesendete elemente", "gesendete objekte"),
        *("envoyés", "éléments envoyés", "messages envoyés"),
        *("enviados", "elementos enviados", "inviati", "posta inviata", "verzonden", "verzonden items"),
    )
)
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


def names_sent(names: Iterable[str]) -> bool:
    return not _SENT.isdisjoint(map(_plain, names))


def names_junk(names: Iterable[str]) -> bool:
    """Spam or trash."""
    return not _JUNK.isdisjoint(map(_plain, names))


def _plain(name: str) -> str:
    return normalize("NFC", name).strip().lower()
