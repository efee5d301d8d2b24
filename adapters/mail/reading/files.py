"""A mail's attachments, and the files inside those that hold others."""

import re
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from io import BytesIO
from itertools import islice
from zipfile import ZipFile, ZipInfo

from attrs import define, frozen

from mailward.adapters.mail.reading import body, headers, wrappers
from mailward.adapters.mail.reading.decoding import lenient_base64
from mailward.adapters.mail.reading.inline_pictures import content_name, pasted, pasted_name
from mailward.adapters.mail.reading.mime import Part
from mailward.adapters.mail.reading.wrappers import MAX_DEPTH, UNKNOWN_TYPE
from mailward.domain.mail import Attachment, UnreadableMail
from mailward.domain.shared.text import storable

MAX_INNER_FILES = 200
MAX_UNPACKED_BYTES = 100 * 1024**2

_ZIP_TYPES = ("application/zip", "application/x-zip-compressed", "application/x-zip")
_SHOWN_TYPES = ("image/png", "image/jpeg", "image/jpg", "image/gif", "image/webp", "image/bmp")
_MEDIA_TYPE = re.compile(r"[\w.+-]{1,100}/[\w.+-]{1,100}", re.ASCII)
_LOCKED, _UTF8_NAME = 0x1, 0x800
# What a desktop adds to a folder by itself.
_CLUTTER = re.compile(r"(?:^|/)(?:__MACOSX/|\.DS_Store$|Thumbs\.db$)|/$")


@frozen
class File:
    name: str
    type: str
    size: int
    content: Callable[[], bytes]
    # How many containers lie around it.
    depth: int
    part: Part | None = None
    # What the HTML calls it, where it shows it as a picture.
    cited_as: str = ""

    @property
    def is_zip(self) -> bool:
        """By name where there is one, since office documents are zips too."""
        return self.name.lower().endswith(".zip") or (self.type in _ZIP_TYPES and "." not in self.name)

    @property
    def is_container(self) -> bool:
        is_message = self.part is not None and self.part.node.is_message
        return is_message or self.is_zip or wrappers.wrapper_kind(self.type, self.name) is not None

    def message(self) -> Part | None:
        if self.part is not None:
            return wrappers.opened(self.part)
        kind = wrappers.wrapper_kind(self.type, self.name)
        return wrappers.unwrapped(kind, self.name, self.content(), self.depth) if kind else None

    def described(self, file_id: str, text: str) -> Attachment:
        """`text` is the mail's, which marks each picture that its HTML shows."""
        content_id = self.part.node.content_id if self.part else None
        return Attachment(
            id=file_id,
            name=self.name,
            content_type=self.type if _MEDIA_TYPE.fullmatch(self.type) else UNKNOWN_TYPE,
            size=self.size,
            content_id=storable(content_id or "")[: headers.MAX_ID_CHARS] or None,
            inline=bool(self.cited_as)
            and self.type in _SHOWN_TYPES
            and f"[Picture: attachment {file_id}]" in text,
        )


def attached_files(message: Part, depth: int = 0) -> list[File]:
    """Pasted pictures come last, and leave the ids of the others alone."""
    files = [
        File(body.file_name(part), part.type, part.size(), part.content, depth, part, content_name(part))
        for part in body.attached_parts(message)
    ]
    pages = [part for part in message.own_parts() if part.type == body.HTML and not part.is_attached]
    return files + list(_pasted_files(pages, depth)) if pages else files


def _pasted_files(pages: list[Part], depth: int) -> Iterator[File]:
    found = {pasted_name(data): (kind, data) for page in pages for kind, data in pasted(page)}
    for number, (cited_as, (kind, data)) in enumerate(islice(found.items(), MAX_INNER_FILES), 1):
        name = f"pasted-{number}.{kind.removeprefix('image/').partition('+')[0]}"
        content = partial(lenient_base64, data.encode())
        yield File(name, kind, len("".join(data.split())) * 3 // 4, content, depth, cited_as=cited_as)


@define
class Unpacker:
    """Opens containers, and counts what all of them unpack to."""

    _room: int = MAX_UNPACKED_BYTES

    def numbered(self, files: list[File]) -> Iterator[tuple[str, File]]:
        """The attachments come first. The second file inside the first one is "1.2"."""
        waiting = deque((str(number), file) for number, file in enumerate(files, 1))
        yield from tuple(waiting)
        room = MAX_INNER_FILES
        while waiting and room:
            outer_id, outer = waiting.popleft()
            with suppress(UnreadableMail):  # reading the container itself says why
                found = self.inside(outer)[:room] if outer.is_container else []
                inner = [(f"{outer_id}.{number}", file) for number, file in enumerate(found, 1)]
                room -= len(inner)
                waiting += inner
                yield from inner

    def inside(self, file: File) -> list[File]:
        if file.depth >= MAX_DEPTH:
            raise UnreadableMail(f"Files are packed more than {MAX_DEPTH} deep in it.")
        if not file.is_zip:
            if (message := file.message()) is None:
                raise UnreadableMail("It is encrypted or damaged.")
            return attached_files(message, file.depth + 1)
        content = file.content()
        try:
            archive = ZipFile(BytesIO(content))
        except Exception as error:
            raise UnreadableMail("The zip is damaged.") from error
        entries = [entry for entry in archive.infolist() if not _CLUTTER.search(entry.filename)]
        # One more than is listed shows that there are more.
        return [self._entry(archive, entry, file.depth + 1) for entry in entries[: MAX_INNER_FILES + 1]]

    def _entry(self, archive: ZipFile, entry: ZipInfo, depth: int) -> File:
        path = entry.filename
        if not entry.flag_bits & _UTF8_NAME:
            with suppress(UnicodeError):  # macOS writes UTF-8 and does not say so
                path = path.encode("cp437").decode()
        name = body.shown_name(path.replace("\\", "/").rpartition("/")[2])
        content = cache(partial(self._unpacked, archive, entry))
        return File(name, wrappers.type_by_name(name), min(entry.file_size, 2**53), content, depth)

    def _unpacked(self, archive: ZipFile, entry: ZipInfo) -> bytes:
        if entry.flag_bits & _LOCKED:
            raise UnreadableMail("The zip needs a password.")
        if entry.file_size > self._room:
            raise UnreadableMail(f"It unpacks to more than {MAX_UNPACKED_BYTES // 1024**2} MiB.")
        self._room -= entry.file_size
        try:
            with archive.open(entry) as packed:
                return packed.read(entry.file_size)
        except Exception as error:
            raise UnreadableMail("The zip is damaged, or packed by an unknown method.") from error
