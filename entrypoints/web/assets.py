"""Style sheets and modules, under a URL that changes when they do."""

import gzip
import posixpath
import re
from functools import cache
from hashlib import sha256
from pathlib import Path

from aiohttp import web

_FOLDER = Path(__file__).with_name("static")
_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_IMPORT = re.compile(r'^(?:import|}) .*"(\.[^"]+)";$', re.MULTILINE)


def url(name: str) -> str:
    return f"/static/{_version()}/{name}"


@cache
def modules(entry: str) -> tuple[str, ...]:
    """A module and all that it imports, so that a browser can ask for them at once."""
    found = [entry]
    for name in found:
        for relative in _IMPORT.findall(_files()[name].decode()):
            if (imported := posixpath.normpath(f"{posixpath.dirname(name)}/{relative}")) not in found:
                found.append(imported)
    return tuple(found)


async def serve(request: web.Request) -> web.Response:
    """Another version's URL is answered too, since processes are upgraded one by one, but is not kept."""
    name = request.match_info["name"]
    if name not in _files():
        raise web.HTTPNotFound
    headers = {"Vary": "Accept-Encoding"}
    if request.match_info["version"] == _version():
        headers["Cache-Control"] = "public, max-age=31536000, immutable"
    if compress := "gzip" in request.headers.get("Accept-Encoding", ""):
        headers["Content-Encoding"] = "gzip"
    body = _compressed(name) if compress else _files()[name]
    return web.Response(body=body, content_type=_TYPES[Path(name).suffix], charset="utf-8", headers=headers)


@cache
def _files() -> dict[str, bytes]:
    paths = sorted(path for path in _FOLDER.rglob("*") if path.suffix in _TYPES)
    return {path.relative_to(_FOLDER).as_posix(): path.read_bytes() for path in paths}


@cache
def _compressed(name: str) -> bytes:
    return gzip.compress(_files()[name])


@cache
def _version() -> str:
    return sha256(b"".join(_files().values())).hexdigest()[:12]
