"""The text of one DATA command, read in bulk (RFC 5321 4.1.1.4 and 4.5.2)."""

from io import BytesIO

_LINE_END = b"\r\n"
_LEADING_DOT = b"\r\n."
# Nothing else ends a mail: a server that also takes LF.LF lets one mail smuggle in another.
_END = b"\r\n.\r\n"
_PARTIAL_ENDS = tuple(_END[:length] for length in (4, 3, 2, 1))


class DataReader:
    __slots__ = ("_kept", "_tail", "size")

    def __init__(self) -> None:
        self._kept: BytesIO | None = BytesIO()
        # What may turn out to begin the end. At first, the line end of the DATA command itself.
        self._tail = _LINE_END
        self.size = -len(_LINE_END)

    def feed(self, chunk: bytes) -> bytes | None:
        """Once the mail has ended, the bytes that follow it; until then None."""
        window = self._tail + chunk
        dot = window.find(_LEADING_DOT)
        end = window.find(_END, dot) if dot >= 0 else -1
        if end >= 0:
            piece, rest = window[: end + len(_LINE_END)], window[end + len(_END) :]
        else:
            self._tail = next((part for part in _PARTIAL_ENDS if window.endswith(part)), b"")
            piece, rest = window[: len(window) - len(self._tail)], None
        if dot != end:
            piece = piece.replace(_LEADING_DOT, _LINE_END)
        if piece and self._kept is not None:
            self._kept.write(piece[len(_LINE_END) :] if self.size < 0 else piece)
        self.size += len(piece)
        return rest

    def discard(self) -> None:
        """Keep nothing, and only look for the end."""
        self._kept = None

    def mail(self) -> bytes:
        return self._kept.getvalue() if self._kept else b""
