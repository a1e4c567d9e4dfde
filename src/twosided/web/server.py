"""Pages and their calls, for one browser on this machine."""

import asyncio
import logging
import os
import re
import secrets
from collections.abc import Awaitable, Callable, Mapping
from importlib.resources import files
from typing import NamedTuple, TypeAlias, TypeVar

from aiohttp import web

from twosided.codec import from_json, to_json
from twosided.errors import InputError, TwosidedError
from twosided.render.content_policy import content_policy
from twosided.render.theme import themed

log = logging.getLogger(__name__)

T = TypeVar("T")
Handler: TypeAlias = Callable[[web.Request], Awaitable[web.StreamResponse]]

LOOPBACK = "127.0.0.1"
# Any port, so that the page works through an SSH tunnel. It is the name that stops DNS rebinding.
_OWN_HOST = re.compile(r"(?:127\.0\.0\.1|localhost)(?::\d+)?")


class Site(NamedTuple):
    command: str  # The one that serves it.
    pages: Mapping[str, str]  # By path, the name of the files in `pages/`.
    call: Callable[[str, Mapping[str, str], bytes], object]  # Is given a call's name, its query and its body.


def _page(name: str) -> tuple[str, dict[str, str]]:
    """One document, and the headers under which nothing but its own script and style can run or load."""
    parts = sorted((files(__package__) / "pages").iterdir(), key=lambda part: part.name)
    html, css, js = (
        "\n".join(
            part.read_text("utf-8")
            for stem in ("shared.", f"{name}-", f"{name}.")
            for part in parts
            if part.name.startswith(stem) and part.name.endswith(kind)
        )
        for kind in (".html", ".css", ".js")
    )
    css = themed(css)
    policy = content_policy(
        css,
        js,
        "connect-src 'self'",
        "img-src data:",
        "frame-ancestors 'none'",
        "require-trusted-types-for 'script'",
    )
    return html.replace("/* style */", css).replace("/* script */", js), {
        "Content-Security-Policy": policy,
        "Cache-Control": "no-store",
        "Cross-Origin-Opener-Policy": "same-origin",
        "Cross-Origin-Resource-Policy": "same-origin",
        "Referrer-Policy": "no-referrer",
        "X-Content-Type-Options": "nosniff",
    }


def _is_allowed(request: web.Request, token: str, *, is_page: bool) -> bool:
    host = request.headers.get("Host", "")
    given = request.query.get("token", "") if is_page else request.headers.get("X-Token", "")
    return (
        _OWN_HOST.fullmatch(host) is not None
        and request.headers.get("Origin") in (None, f"http://{host}")
        and given.isascii()
        and secrets.compare_digest(given, token)
    )


def parse(body: bytes, kind: type[T]) -> T:
    try:
        return from_json(body, kind)
    except ValueError:
        raise InputError("The page sent something that makes no sense here. Reload it.") from None


def _handler(site: Site, token: str) -> Handler:
    pages = {path: _page(name) for path, name in site.pages.items()}

    async def handle(request: web.Request) -> web.Response:
        page, headers = pages.get(request.path, pages["/"])

        def respond(status: int, body: bytes, kind: str = "text/plain") -> web.Response:
            return web.Response(status=status, body=body, content_type=kind, charset="utf-8", headers=headers)

        if not _is_allowed(request, token, is_page=request.path in pages):
            return respond(403, f"Open the address that `twosided {site.command}` printed last.".encode())
        if request.path in pages:
            return respond(200, page.encode(), "text/html")
        if request.method != "POST":
            return respond(405, b"Use POST.")
        try:
            answer = site.call(request.path.removeprefix("/api/"), request.query, await request.read())
        except TwosidedError as error:
            return respond(400, str(error).encode(errors="replace"))
        except web.HTTPRequestEntityTooLarge:
            return respond(413, b"The note is too long.")
        except Exception as error:  # Its message could hold a prompt, so aiohttp must not log it.
            log.warning("The page's request failed with %s.", type(error).__name__)
            return respond(
                500,
                f"The server failed. If a run was changed, start `twosided {site.command}` again.".encode(),
            )
        return respond(200, to_json(answer), "application/json")

    return handle


async def serve(site: Site, port: int, ready: Callable[[str], object]) -> None:
    token = secrets.token_urlsafe(24)
    app = web.Application()
    app.router.add_route("*", "/{path:.*}", _handler(site, token))
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, LOOPBACK, port).start()
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno else "It is not available"
            raise InputError(
                f"Cannot listen on port {port}: {cause}. Choose another, or omit --port."
            ) from None
        ready(f"http://{LOOPBACK}:{runner.addresses[0][1]}/?token={token}")
        await asyncio.Event().wait()
    finally:
        await runner.cleanup()
