"""Holding LiteLLM's HTTP calls to the rules that ours keep.

LiteLLM follows redirects, reads replies of any size, retries on its own and rewords errors, and each of its
providers builds a client in its own way. They all end in `httpx.AsyncClient.send`, so importing this module
wraps that method. Outside `intercept`, the wrapper changes nothing.
"""

from collections.abc import Iterator, Sequence
from contextlib import aclosing, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import httpx

from twosided.records import Reply
from twosided.targets.failures import TIMED_OUT, Failure, Kind, from_response
from twosided.targets.http.connection import CONNECT_TIMEOUT, OVERSIZED, REPLY_LIMIT


@dataclass(repr=False)
class Exchange:
    """The last response as the provider sent it, or what went wrong."""

    images: Sequence[bytes]  # In base 64. For some providers LiteLLM drops them without a word.
    body: bytes = b""
    failure: Reply | Failure | None = None


class _FailedError(Exception):
    """Of a kind that LiteLLM does not know, and so does not retry."""


_current: ContextVar[Exchange | None] = ContextVar("exchange", default=None)
_send = httpx.AsyncClient.send


@contextmanager
def intercept(images: Sequence[bytes]) -> Iterator[Exchange]:
    token = _current.set(exchange := Exchange(images))
    try:
        yield exchange
    finally:
        _current.reset(token)


async def _guarded_send(self: httpx.AsyncClient, request: httpx.Request, **options: Any) -> httpx.Response:
    exchange = _current.get()
    if exchange is None:
        return await _send(self, request, **options)
    is_json = "json" in request.headers.get("content-type", "")  # A request for a token is a form.
    if is_json and not all(image in request.content for image in exchange.images):
        advice = "Reach the model through openai/ or its own provider, or leave out the cases with images."
        exchange.failure = Failure(Kind.FATAL, "LiteLLM would not send a case's image", advice=advice)
        raise _FailedError
    request.extensions["timeout"] = {**request.extensions.get("timeout", {}), "connect": CONNECT_TIMEOUT}
    options.update(follow_redirects=False, stream=True)
    try:
        response = await _send(self, request, **options)
        body = await _read_bounded(response)
    except (httpx.ConnectError, httpx.ConnectTimeout):
        exchange.failure = Failure(Kind.UNREACHABLE, "no connection")
    except httpx.HTTPError as error:
        timed_out = isinstance(error, httpx.TimeoutException)
        exchange.failure = TIMED_OUT if timed_out else Failure(Kind.FAULT, "connection broken")
    else:
        if body is not None and response.is_success:
            exchange.body, exchange.failure = body, None
            headers = [
                (name, value) for name, value in response.headers.items() if name != "content-encoding"
            ]
            return httpx.Response(response.status_code, headers=headers, content=body, request=request)
        exchange.failure = (
            OVERSIZED if body is None else from_response(response.status_code, response.headers, body)
        )
    raise _FailedError


async def _read_bounded(response: httpx.Response) -> bytes | None:
    body = bytearray()
    async with aclosing(response):
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > REPLY_LIMIT:
                return None
    return bytes(body)


httpx.AsyncClient.send = _guarded_send  # type: ignore[method-assign]
