"""Office documents as a person sees them: without what is hidden, and with notes and pictures."""

import posixpath
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BytesIO
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from zipfile import BadZipFile, ZipFile

import anydoc

from mailward.adapters.mail.reading.files import MAX_UNPACKED_BYTES
from mailward.domain.mail import UnreadableMail
from mailward.domain.mail.alternatives import HIDDEN_MARK

_WORD_PARTS = re.compile(r"word/(document|footnotes|endnotes|header|footer|comments)\d*\.xml")
# An escaped sign, which is passed over, or hidden text up to where its group or its property ends.
_RTF_HIDDEN = re.compile(rb"(\\[\\{}])|\\v1?(?![a-z0-9])(?:[^\\{}]++|\\(?!v0|plain)[\s\S])*+")
_OFF = ("0", "false", "off")
_UNREADABLE_HALF_POINTS = ("1", "2", "3", "4")
_TOO_LARGE = "The document is too large."


def office_text(content: bytes, kind: anydoc.Format) -> str:
    """The conversion is local. Text recognition, which the library would do elsewhere, stays off."""
    with _refusals():
        shown = _RTF_HIDDEN.sub(rb"\1", content) if kind == "rtf" else content
        package = _Package(shown, kind)
        text = anydoc.to_markdown_bytes(package.shown(), kind, ocr="reject").strip()
        notes = _NOTES[kind](package) if package.names and kind in _NOTES else ()
        mark = HIDDEN_MARK if package.changed or shown != content else ""
        return "\n".join((text, "", *dict.fromkeys(notes), mark)).strip()


def office_pictures(content: bytes) -> list[bytes]:
    kind = anydoc.format_from_bytes(content)
    if kind in (None, "pdf", "xlsx", "xls", "ods", "csv"):
        return []
    with _refusals():
        assets = anydoc.to_document(_Package(content, kind).shown(), kind).assets
        return [asset.data for asset in assets if asset.media_type.startswith("image/")]


@contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except anydoc.EncryptedError as error:
        raise UnreadableMail("The document needs a password.") from error
    except anydoc.ResourceLimitError as error:
        raise UnreadableMail(_TOO_LARGE) from error
    except (anydoc.ConvertError, BadZipFile, ElementTree.ParseError) as error:
        raise UnreadableMail("The document is damaged.") from error


class _Package:
    """The XML parts of a document that is a zip, with what is hidden taken out."""

    def __init__(self, content: bytes, kind: str | None) -> None:
        self._content = content
        self._zip = ZipFile(BytesIO(content)) if content.startswith(b"PK") else None
        self.names = dict.fromkeys(self._zip.namelist() if self._zip else ())
        self.changed: dict[str, Element] = {}
        if self._zip and sum(entry.file_size for entry in self._zip.infolist()) > MAX_UNPACKED_BYTES:
            raise UnreadableMail(_TOO_LARGE)
        if kind in _HIDERS:
            _HIDERS[kind](self)

    def _bytes(self, name: str) -> bytes:
        if self._zip is None or name not in self.names:
            return b"<absent/>"
        with self._zip.open(name) as packed:
            return packed.read(self._zip.getinfo(name).file_size)

    def part(self, name: str) -> Element:
        # The parser fetches nothing, and bounds the growth of entities.
        return self.changed[name] if name in self.changed else ElementTree.XML(self._bytes(name))

    def links(self, name: str) -> dict[str, str]:
        """The parts that one refers to, by id."""
        folder, file = posixpath.split(name)
        return {
            link.get("Id", ""): posixpath.normpath(posixpath.join("/", folder, link.get("Target", "")))[1:]
            for link in self.part(f"{folder}/_rels/{file}.rels")
        }

    def remove(self, name: str, root: Element, hidden: Callable[[Element], bool]) -> None:
        for parent in list(root.iter()):
            kept: list[Element] = []
            for child in parent:
                if not hidden(child):
                    kept.append(child)
                    continue
                self.changed[name] = root
                if kept:
                    kept[-1].tail = (kept[-1].tail or "") + (child.tail or "")
                else:
                    parent.text = (parent.text or "") + (child.tail or "")
            parent[:] = kept

    def shown(self) -> bytes:
        if not self.changed:
            return self._content
        with ZipFile(file := BytesIO(), "w") as copy:
            for name in self.names:
                root = self.changed.get(name)
                copy.writestr(
                    name, self._bytes(name) if root is None else ElementTree.tostring(root, "utf-8")
                )
        return file.getvalue()


def _get(element: Element | None, name: str) -> str:
    """Whatever its namespace, since each format has more than one."""
    pairs = () if element is None else element.items()
    return next((value for key, value in pairs if key.rpartition("}")[2] == name), "")


def _link_id(element: Element) -> str:
    return next((value for key, value in element.items() if key.endswith("}id")), "")


def _words(element: Element) -> str:
    pieces = (
        each.text or "" if each.tag.endswith("}t") else " " * each.tag.endswith(("}p", "}tab", "}br"))
        for each in element.iter()
    )
    return " ".join("".join(pieces).split())


def _hide_in_word(package: _Package) -> None:
    styles = {_get(style, "styleId"): style for style in package.part("word/styles.xml")}
    for name in filter(_WORD_PARTS.fullmatch, package.names):
        root = package.part(name)
        # Elsewhere, as in a table or a text box, a colour may lie behind white text.
        on_white = set(root.findall("{*}body/{*}p") if root.find("{*}background") is None else ())
        hidden = set()
        for paragraph in root.iterfind(".//{*}p"):
            around = _lineage(paragraph.find("{*}pPr/{*}pStyle"), styles)
            white = paragraph in on_white and all(
                each.find(".//{*}shd") is None and each.find(".//{*}anchor") is None
                for each in (paragraph, *around)
            )
            for run in _runs(paragraph):
                layers = [run, *_lineage(run.find("{*}rPr/{*}rStyle"), styles), *around]
                if _is_hidden_run(layers, on_white=white) and _words(run):
                    hidden.add(run)
        if hidden:
            package.remove(name, root, hidden.__contains__)


def _runs(parent: Element) -> Iterator[Element]:
    for child in parent:
        yield from (child,) if child.tag.endswith("}r") else _runs(child)


def _lineage(use: Element | None, styles: dict[str, Element]) -> list[Element]:
    found: list[Element] = []
    while use is not None and (style := styles.get(_get(use, "val"))) is not None and style not in found:
        found.append(style)
        use = style.find("{*}basedOn")
    return found


def _is_hidden_run(layers: list[Element], *, on_white: bool) -> bool:
    """The nearest layer that sets a property decides it."""
    look = {
        each.tag.rpartition("}")[2]: _get(each, "val").lower()
        for layer in reversed(layers)
        for each in layer.iterfind("{*}rPr/*")
    }
    white = on_white and look.get("color") == "ffffff" and not look.keys() & {"highlight", "shd"}
    return white or look.get("vanish", "off") not in _OFF or look.get("sz") in _UNREADABLE_HALF_POINTS


def _hide_in_slides(package: _Package) -> None:
    deck = "ppt/presentation.xml"
    skipped = set()
    for link, name in package.links(deck).items():
        if name.startswith("ppt/slides/"):
            slide = package.part(name)
            if slide.get("show") in _OFF:
                skipped.add(link)
            package.remove(
                name, slide, lambda shape: _get(shape.find("*/{*}cNvPr"), "hidden") in ("1", "true")
            )
    package.remove(deck, package.part(deck), lambda each: _link_id(each) in skipped)


def _hide_in_open_document(package: _Package) -> None:
    root = package.part("content.xml")
    hiding = {
        _get(style, "name")
        for part in (root, package.part("styles.xml"))
        for style in part.iterfind("*/{*}style")
        if any(_get(each, "display") == "none" or _get(each, "visibility") == "hidden" for each in style)
    }
    package.remove(
        "content.xml",
        root,
        lambda each: (
            _get(each, "style-name") in hiding
            or (each.tag.endswith("}section") and _get(each, "display") == "none")
        ),
    )


def _word_margins(package: _Package) -> Iterator[str]:
    """The library leaves out headers, footers and comments, and a letterhead often has the order number."""
    for place in filter(None, map(_WORD_PARTS.fullmatch, package.names)):
        if place[1] in ("header", "footer", "comments") and (words := _words(package.part(place[0]))):
            yield f"[{place[1].capitalize()}] {words}"


def _cell_notes(package: _Package) -> Iterator[str]:
    book = "xl/workbook.xml"
    places = package.links(book)
    for sheet in package.part(book).iterfind("{*}sheets/{*}sheet"):
        place = places.get(_link_id(sheet), "")
        if sheet.get("state", "visible") != "visible":
            continue
        for name in package.links(place).values():
            if not re.search(r"/(?:comments?|drawing)\d*\.xml$", name):
                continue
            part = package.part(name)
            if count := len(part.findall(".//{*}pic")):
                yield f"[Sheet {sheet.get('name')} holds pictures that cannot be shown: {count}.]"
            notes = part.findall("{*}commentList/{*}comment")
            is_hidden = _hidden_cells(package.part(place)) if notes else bool
            for note in notes:
                if not is_hidden(note.get("ref", "")):
                    yield f"[Note on {sheet.get('name')}!{note.get('ref')}] {_words(note)}"


def _hidden_cells(sheet: Element) -> Callable[[str], bool]:
    def hidden(path: str) -> list[Element]:
        return [each for each in sheet.iterfind(path) if each.get("hidden", "0") not in _OFF]

    rows = {row.get("r") for row in hidden("{*}sheetData/{*}row")}
    columns = [(int(each.get("min", 0)), int(each.get("max", 0))) for each in hidden("{*}cols/{*}col")]

    def is_hidden(cell: str) -> bool:
        letters = cell.rstrip("0123456789")
        column = sum((ord(letter) - ord("@")) * 26**at for at, letter in enumerate(letters[:3][::-1]))
        return cell[len(letters) :] in rows or any(first <= column <= last for first, last in columns)

    return is_hidden


_HIDERS: dict[str | None, Callable[[_Package], None]] = {
    "docx": _hide_in_word,
    "pptx": _hide_in_slides,
    "odt": _hide_in_open_document,
    "odp": _hide_in_open_document,
}
_NOTES = {"docx": _word_margins, "xlsx": _cell_notes}
