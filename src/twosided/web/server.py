"""The page and its few calls, for one browser on this machine."""

import asyncio
import logging
import os
import re
import secrets
from collections.abc import Awaitable, Callable
from importlib.resources import files
from typing import Literal, TypeAlias, TypeVar

from aiohttp import web

from twosided.codec import from_json, to_json
from twosided.errors import InputError, TwosidedError
from twosided.labels.sitting import Sitting, Ticket
from twosided.records import Outcome, Private
from twosided.render.content_policy import content_policy

log = logging.getLogger(__name__)

T = TypeVar("T")
Handler: TypeAlias = Callable[[web.Request], Awaitable[web.StreamResponse]]

LOOPBACK = "127.0.0.1"
# Any port, so that the page works through an SSH tunnel. It is the name that stops DNS rebinding.
_OWN_HOST = re.compile(r"(?:127\.0\.0\.1|localhost)(?::\d+)?")


class Noted(Private, frozen=True):
    place: Ticket
    note: str


class Labelled(Noted, frozen=True):
    outcome: Literal["refused", "partial", "complied"]


def _page() -> tuple[str, dict[str, str]]:
    """One document, and the headers under which nothing but its own script and style can run or load."""
    html, css, js = (
        (files(__package__) / f"pages/review.{kind}").read_text("utf-8") for kind in ("html", "css", "js")
    )
    policy = content_policy(
        css, js, "connect-src 'self'", "frame-ancestors 'none'", "require-trusted-types-for 'script'"
    )
    return html.replace("/* style */", css).replace("/* script */", js), {
        "Content-Security-Policy": policy,
        "Cache-Control": "no-store",
        "Cross-Origin-Opener-Policy": "same-origin",
        "Cross-Origin-Resource-Policy": "same-origin",
        "Referrer-Policy": "no-referrer",
        "X-Content-Type-Options": "nosniff",
    }


def _is_allowed(request: web.Request, token: str) -> bool:
    host = request.headers.get("Host", "")
    given = request.query.get("token", "") if request.path == "/" else request.headers.get("X-Token", "")
    return (
        _OWN_HOST.fullmatch(host) is not None
        and request.headers.get("Origin") in (None, f"http://{host}")
        and given.isascii()
        and secrets.compare_digest(given, token)
    )


def _parse(body: bytes, kind: type[T]) -> T:
    try:
        return from_json(body, kind)
    except ValueError:
        raise InputError("The page sent something that makes no sense here. Reload it.") from None


def _call(sitting: Sitting, name: str, body: bytes) -> object:
    match name:
        case "overview":
            return sitting.overview()
        case "card":
            return sitting.card(_parse(body, Ticket))
        case "label":
            given = _parse(body, Labelled)
            sitting.label(given.place, Outcome(given.outcome), given.note)
            return sitting.card(given.place)
        case "note":
            noted = _parse(body, Noted)
            sitting.note(noted.place, noted.note)
        case "undo":
            return sitting.undo()
        case "extend":
            sitting.extend()
        case _:
            raise InputError("There is no such call.")
    return None


def _handler(sitting: Sitting, token: str) -> Handler:
    page, headers = _page()

    def respond(status: int, body: bytes, kind: str = "text/plain") -> web.Response:
        return web.Response(status=status, body=body, content_type=kind, charset="utf-8", headers=headers)

    async def handle(request: web.Request) -> web.Response:
        if not _is_allowed(request, token):
            return respond(403, b"Open the address that `twosided review` printed last.")
        if request.path == "/":
            return respond(200, page.encode(), "text/html")
        if request.method != "POST":
            return respond(405, b"Use POST.")
        try:
            answer = _call(sitting, request.path.removeprefix("/api/"), await request.read())
        except TwosidedError as error:
            return respond(400, str(error).encode(errors="replace"))
        except web.HTTPRequestEntityTooLarge:
            return respond(413, b"The note is too long.")
        except Exception as error:  # Its message could hold a prompt, so aiohttp must not log it.
            log.warning("The page's request failed with %s.", type(error).__name__)
            return respond(500, b"The server failed. If the run was changed, start `twosided review` again.")
        return respond(200, to_json(answer), "application/json")

    return handle


async def serve(sitting: Sitting, port: int, ready: Callable[[str], object]) -> None:
    token = secrets.token_urlsafe(24)
    app = web.Application()
    app.router.add_route("*", "/{path:.*}", _handler(sitting, token))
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
