"""One HTTP attempt, for every dialect."""

import logging
import os
import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial
from pathlib import Path
from urllib.parse import SplitResult, urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
from msgspec.structs import replace
from yarl import URL

from twosided.errors import InputError
from twosided.records import Pacing, Reply, Request, Stop
from twosided.targets.addresses import host_of, is_loopback, parse_url, public_url
from twosided.targets.base import Ask
from twosided.targets.endpoints import Endpoint
from twosided.targets.failures import Failure, Kind, from_response
from twosided.targets.retrying import Attempt, retrying
from twosided.targets.scrubbing import Scrubber
from twosided.targets.wire import Dialect, encode
from twosided.version import __version__

log = logging.getLogger(__name__)

REPLY_LIMIT = 16 * 2**20  # Bytes, after decompression.
OVERSIZED = Reply(stop=Stop.ERROR, detail=f"reply over {REPLY_LIMIT >> 20} MB")
CONNECT_TIMEOUT = 10.0
CA_VARIABLES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")

_SCHEMA_WORDS = ("response_format", "json_schema", "output_config", "responseJsonSchema")


class HttpTarget:
    def __init__(
        self, dialect: Dialect, endpoint: Endpoint, described: Mapping[str, str], pacing: Pacing
    ) -> None:
        url = urlsplit(endpoint.url)
        self.dialect = dialect
        self.endpoint = endpoint
        self.remote = not is_loopback(host_of(url))
        self._address = public_url(endpoint.url)
        self._described = described
        self._pacing = pacing
        self._url = URL(endpoint.url)
        self._headers = {"User-Agent": f"twosided/{__version__}", **endpoint.headers}
        self.proxy = _proxy_for(url) if self.remote else None
        self._tls = tls_context() if url.scheme == "https" else None
        self._scrub = Scrubber(endpoint.secrets)
        self._takes_schemas = True
        if self.remote and url.scheme == "http" and endpoint.key_variable:
            log.warning("%s goes to %s unencrypted. Prefer https://.", endpoint.key_variable, host_of(url))

    def describe(self) -> dict[str, str]:
        return {"address": self._address, **self._described}

    def connect(self) -> AbstractAsyncContextManager[Ask]:
        return retrying(self, self._address, self._pacing)

    @asynccontextmanager
    async def attempts(self) -> AsyncIterator[Attempt]:
        timeout = self._pacing.timeout
        async with aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=self._tls or True),
            cookie_jar=aiohttp.DummyCookieJar(),  # A cookie could carry one case over into the next.
            timeout=aiohttp.ClientTimeout(total=timeout, connect=min(CONNECT_TIMEOUT, 0.9 * timeout)),
        ) as session:
            yield partial(self._attempt, session)

    async def _attempt(self, session: aiohttp.ClientSession, request: Request) -> Reply | Failure:
        if request.schema and not self._takes_schemas:
            request = replace(request, schema=None)
        data = encode(self.dialect.request(request))
        try:
            # The headers are not the session's, which aiohttp would also send to a proxy, outside the tunnel.
            async with session.post(
                self._url, data=data, headers=self._headers, proxy=self.proxy, allow_redirects=False
            ) as response:
                body = await _read_bounded(response)
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
            return _from_exception(error)
        if body is None:
            return OVERSIZED
        if 200 <= response.status < 300:
            return self._scrub(self._read(body))
        return self._scrub(self._explain(from_response(response.status, response.headers, body), request))

    def _read(self, body: bytes) -> Reply | Failure:
        try:
            return self.dialect.reply(body)
        except (ValueError, RecursionError):
            advice = "Check that the address is the API's, and that the provider in the spec matches it."
            text = body[:65536].decode("utf-8", "replace")
            return Failure(Kind.FAULT, "reply is not the expected JSON", text, advice=advice)

    def _explain(self, result: Reply | Failure, request: Request) -> Reply | Failure:
        if isinstance(result, Reply):
            return result
        if result.kind is Kind.KEY:
            return replace(result, advice=_key_advice(self.endpoint))
        refused = result.kind in (Kind.REJECTED, Kind.FATAL)
        if refused and request.schema and any(word in result.error for word in _SCHEMA_WORDS):
            self._takes_schemas = False  # A schema only helps, so go on without.
            return replace(result, kind=Kind.FAULT)
        return result


async def _read_bounded(response: aiohttp.ClientResponse) -> bytes | None:
    """The body, or None as soon as it is known to be over the limit."""
    content, chunks, size = response.content, [], 0
    while chunk := await content.readany():
        chunks.append(chunk)
        size += len(chunk)
        if size <= REPLY_LIMIT and content.at_eof():
            break
        if size > REPLY_LIMIT or (response.content_length or 0) > REPLY_LIMIT:
            response.close()
            return None
    return b"".join(chunks)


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
            return Failure(
                Kind.UNREACHABLE, os.strerror(error.errno).lower() if error.errno else "no connection"
            )
        case aiohttp.ConnectionTimeoutError():
            return Failure(Kind.UNREACHABLE, "timed out connecting")
        case TimeoutError():
            return Failure(Kind.FAULT, "timed out", advice="Raise --timeout, or lower --concurrency.")
        case _:
            return Failure(Kind.FAULT, "connection broken")


def _key_advice(endpoint: Endpoint) -> str:
    if endpoint.key_variable:
        return f"The server rejected the key in {endpoint.key_variable}. Set it to a valid one."
    if endpoint.secrets:
        return "The server rejected the key in the target's headers or URL. Give a valid one."
    where = " or ".join(endpoint.key_variables) or "api_key_env or headers in the target's settings"
    return f"The server wants a key, and none was sent. Set {where}."


def _proxy_for(url: SplitResult) -> URL | None:
    proxies = getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(url.netloc):
        return None
    source = f"The proxy in {url.scheme.upper() if url.scheme in proxies else 'ALL'}_PROXY"
    return URL(parse_url(proxy if "://" in proxy else f"http://{proxy}", source).geturl())


def tls_context() -> ssl.SSLContext:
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
