"""Sending bytes to one server, within limits of time and size."""

import asyncio
import os
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias
from urllib.parse import SplitResult
from urllib.request import getproxies, proxy_bypass

import aiohttp
from yarl import URL

from twosided.errors import InputError
from twosided.records import Pacing, Reply, Stop
from twosided.targets.addresses import host_of, is_loopback, parse_url
from twosided.targets.failures import TIMED_OUT, Failure, Kind

REPLY_LIMIT = 16 * 2**20  # Bytes, after decompression.
LARGE_REPLY = 2**20  # Only two replies at a time are read past this, which bounds memory at any concurrency.
_LINE_END = 1024
CONNECT_TIMEOUT = 10.0
FIRST_SIGN_OF_LIFE = 10.0  # Seconds without any response until the server is checked.
SILENCE = 120.0  # The same, once it has responded.
CA_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")

OVERSIZED = Reply(stop=Stop.ERROR, detail=f"reply over {REPLY_LIMIT >> 20} MB")
_HUNG = Failure(
    Kind.FATAL,
    "connected, but it responds to nothing",
    advice="Restart it. If it is only slow, pass a longer --timeout, such as 900, to wait for it.",
)


Response: TypeAlias = tuple[int, Mapping[str, str], bytes]
"""The status, the headers and the body."""


class Destination(NamedTuple):
    url: URL
    proxy: URL | None
    tls: ssl.SSLContext | None


def route_to(url: SplitResult) -> Destination:
    """Reads the proxy and certificate variables once. A server on this machine is never proxied."""
    proxy = None if is_loopback(host_of(url)) else _proxy_for(url)
    try:
        address = URL(url.geturl())
    except ValueError:
        raise InputError("The base URL's host is not a valid name. Check it for stray characters.") from None
    return Destination(address, proxy, _tls_context() if url.scheme == "https" else None)


@asynccontextmanager
async def open_connection(route: Destination, seconds: float) -> AsyncIterator["Connection"]:
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, ssl=route.tls or True),
        cookie_jar=aiohttp.DummyCookieJar(),  # A cookie could carry one case over into the next.
        timeout=aiohttp.ClientTimeout(total=seconds, connect=min(CONNECT_TIMEOUT, 0.9 * seconds)),
    ) as session:
        connection = Connection(session, route)
        patient = SILENCE < seconds != Pacing().timeout  # The user has chosen to wait.
        watching = None if patient else asyncio.create_task(connection.watch())
        try:
            yield connection
        finally:
            if watching:
                watching.cancel()


class Connection:
    def __init__(self, session: aiohttp.ClientSession, route: Destination) -> None:
        self._session = session
        self._route = route
        self._large_replies = asyncio.Semaphore(2)
        self._heard = 0  # Responses so far.
        self._waiting = 0
        self._hung = False

    async def post(self, data: bytes, headers: Mapping[str, str]) -> Response | Reply | Failure:
        return await self.send("POST", self._route.url, data, headers)

    async def send(
        self, method: str, url: URL, data: Any, headers: Mapping[str, str]
    ) -> Response | Reply | Failure:
        """The response, or what to make of a call that has none. `url` is on the route's host."""
        if self._hung:
            return _HUNG
        self._waiting += 1
        try:
            # The headers are not the session's, which aiohttp would also send to a proxy, outside the tunnel.
            async with self._session.request(
                method, url, data=data, headers=headers, proxy=self._route.proxy, allow_redirects=False
            ) as response:
                self._heard += 1
                body = await self._read(response)
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
            return _HUNG if self._hung else _from_exception(error)
        finally:
            self._waiting -= 1
        return OVERSIZED if body is None else (response.status, response.headers, body)

    async def lines(
        self, url: URL, headers: Mapping[str, str], take: Callable[[bytes], Awaitable[None]]
    ) -> Response | Failure:
        """Hand over a body of any length a line at a time. Of a line past the limit on a reply, only its ends."""
        pause = aiohttp.ClientTimeout(connect=CONNECT_TIMEOUT, sock_read=self._session.timeout.total)
        try:
            async with self._session.get(
                url, headers=headers, proxy=self._route.proxy, allow_redirects=False, timeout=pause
            ) as response:
                if response.status != 200:
                    return response.status, response.headers, await self._read(response) or b""
                line = bytearray()
                async for chunk in response.content.iter_any():
                    for piece in chunk.splitlines(keepends=True):
                        line += piece
                        if len(line) > REPLY_LIMIT + 2 * _LINE_END:
                            del line[REPLY_LIMIT:-_LINE_END]
                        if piece.endswith(b"\n"):
                            if not line.isspace():
                                await take(_within_limit(line))
                            line.clear()
                if line.strip():
                    await take(_within_limit(line))
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
            return _from_exception(error)
        return response.status, response.headers, b""

    async def watch(self) -> None:
        """Tell a hung server from a slow model, which still turns down a GET at once."""
        seconds = FIRST_SIGN_OF_LIFE
        while not self._hung:
            heard = self._heard
            await asyncio.sleep(seconds)
            if self._waiting and heard == self._heard and await self._ignores_a_get(seconds):
                self._hung = heard == self._heard
            seconds = SILENCE
        await self._session.close()  # Which ends the calls that are waiting.

    async def _ignores_a_get(self, seconds: float) -> bool:
        limit = asyncio.timeout(seconds)
        with suppress(aiohttp.ClientError, OSError):
            async with (
                limit,
                self._session.get(self._route.url, proxy=self._route.proxy, allow_redirects=False),
            ):
                pass
        return limit.expired()

    async def _read(self, response: aiohttp.ClientResponse) -> bytes | None:
        body = bytearray()
        if await _read_up_to(LARGE_REPLY, response.content, body):
            return bytes(body)
        if (response.content_length or 0) <= REPLY_LIMIT:
            async with self._large_replies:
                if await _read_up_to(REPLY_LIMIT, response.content, body):
                    return bytes(body)
        response.close()
        return None


def _within_limit(line: bytearray) -> bytes:
    """The ends say whose line it is, and the mark before them keeps it from being read as JSON."""
    return bytes(line) if len(line) <= REPLY_LIMIT else b"#" + line[:_LINE_END] + line[-_LINE_END:]


async def _read_up_to(limit: int, content: aiohttp.StreamReader, body: bytearray) -> bool:
    """Whether the body ended within the limit."""
    while len(body) <= limit and (chunk := await content.readany()):
        body += chunk
    return len(body) <= limit


def _from_exception(error: Exception) -> Failure:
    """Nothing of the exception's text is kept: it can quote the URL and the headers."""
    match error:
        case aiohttp.ClientConnectorCertificateError():
            advice = "Check the host's name, or set SSL_CERT_FILE to a bundle that holds its authority."
            return Failure(Kind.FATAL, "the TLS certificate is not trusted", advice=advice)
        case aiohttp.ClientSSLError():
            advice = "If the server speaks plain HTTP, use http://."
            return Failure(Kind.UNREACHABLE, "TLS handshake failed", advice=advice)
        case aiohttp.ClientProxyConnectionError() | aiohttp.ClientHttpProxyError():
            advice = "Check HTTPS_PROXY and HTTP_PROXY, or list the host in NO_PROXY."
            return Failure(Kind.UNREACHABLE, "the proxy made no connection", advice=advice)
        case aiohttp.ClientConnectorDNSError():
            return Failure(Kind.UNREACHABLE, "host not found")
        case aiohttp.ClientConnectorError():
            refused = isinstance(error.os_error, ConnectionRefusedError)
            return Failure(Kind.UNREACHABLE, "connection refused" if refused else "no connection")
        case aiohttp.ConnectionTimeoutError():
            return Failure(Kind.UNREACHABLE, "timed out connecting")
        case TimeoutError():
            return TIMED_OUT
        case _:
            return Failure(Kind.FAULT, "connection broken")


def _proxy_for(url: SplitResult) -> URL | None:
    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(url.netloc):
        return None
    source = f"The proxy in {url.scheme.upper() if url.scheme in proxies else 'ALL'}_PROXY"
    return URL(parse_url(proxy if "://" in proxy else f"http://{proxy}", source).geturl())


def _tls_context() -> ssl.SSLContext:
    variable = next((name for name in CA_VARIABLES if os.environ.get(name)), None)
    if variable is None:
        return ssl.create_default_context()
    bundle = os.environ[variable]
    try:
        if Path(bundle).is_dir():
            return ssl.create_default_context(capath=bundle)
        return ssl.create_default_context(cafile=bundle, capath=os.environ.get("SSL_CERT_DIR") or None)
    except OSError:
        raise InputError(
            f"{variable} names {bundle}, which is not a readable PEM bundle. Fix or unset it."
        ) from None
