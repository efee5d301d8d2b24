"""Writing a file that must never be seen half done."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO


@contextmanager
def whole_file(path: Path) -> Iterator[IO[bytes]]:
    """Written aside with the mode 0600, and given its name only once it is all on disk. Raises OSError."""
    with tempfile.TemporaryDirectory(prefix=".mailward-partial-", dir=path.parent) as aside:
        with tempfile.NamedTemporaryFile(dir=aside, delete=False) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        Path(file.name).replace(path)
    sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    """A new name is durable only once its folder is."""
    handle = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)
