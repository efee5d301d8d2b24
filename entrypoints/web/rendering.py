"""Templates into responses, under a policy that lets only our own files run."""

from functools import cache
from typing import TYPE_CHECKING

import orjson
from aiohttp import web

from mailward.entrypoints.web import assets

if TYPE_CHECKING:
    from jinja2 import Environment

THEME_COOKIE = "mailward_theme"

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "frame-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    # Under no-referrer, our own forms would be posted with `Origin: null`.
    "Referrer-Policy": "same-origin",
}


def render(request: web.Request, template: str, status: int = 200, **values: object) -> web.Response:
    theme = request.cookies.get(THEME_COOKIE)
    html = (
        _templates().get_template(template).render(values, theme=theme if theme in ("light", "dark") else "")
    )
    return web.Response(text=html, status=status, content_type="text/html", headers=_HEADERS)


def redirect(location: str) -> web.Response:
    return web.Response(status=303, headers={"Location": location})


def _data_block(data: object) -> str:
    """JSON that cannot end the element that holds it."""
    return orjson.dumps(data).replace(b"<", b"\\u003c").decode()


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    loader = PackageLoader("mailward.entrypoints.web")
    environment = Environment(loader=loader, autoescape=True, auto_reload=False, undefined=StrictUndefined)
    environment.globals.update(asset=assets.url, modules=assets.modules)
    environment.filters["data_block"] = _data_block
    return environment
