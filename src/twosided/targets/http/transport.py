"""A target reached over HTTP: a dialect, an endpoint and a connection, put together."""

import logging
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial
from urllib.parse import urlsplit

from msgspec.structs import replace

from twosided.records import Pacing, Reply, Request
from twosided.targets.addresses import host_of, is_loopback, public_url
from twosided.targets.base import Ask
from twosided.targets.dialect import Dialect, encode
from twosided.targets.failures import Failure, Kind, from_response, with_own_blocks
from twosided.targets.http.connection import Connection, Response, open_connection, route_to
from twosided.targets.http.endpoints import Endpoint
from twosided.targets.http.scrubbing import Scrubber
from twosided.targets.needs import Need, lacks
from twosided.targets.retrying import Attempt, retrying
from twosided.version import __version__

log = logging.getLogger(__name__)

_TEMPLATE_WITHOUT_TOOLS = Failure(
    Kind.FATAL,
    "the model's chat template has no place for tools",
    advice="Start llama-server with a --chat-template-file that has, or leave out the cases with tools.",
)


class HttpTarget:
    def __init__(
        self, dialect: Dialect, endpoint: Endpoint, described: Mapping[str, str], pacing: Pacing
    ) -> None:
        url = urlsplit(endpoint.url)
        self.dialect = dialect
        self.endpoint = endpoint
        self.remote = not is_loopback(host_of(url))
        self.address = public_url(endpoint.url)
        self._described = described
        self.pacing = pacing
        self.headers = {"User-Agent": f"twosided/{__version__}", **endpoint.headers}
        self.route = route_to(url)
        self._scrub = Scrubber(endpoint.secrets)
        self._template: bytes | None = None  # What a llama-server says of its own.
        if self.remote and url.scheme == "http" and endpoint.key_variable:
            log.warning("%s goes to %s unencrypted. Prefer https://.", endpoint.key_variable, host_of(url))

    def describe(self) -> dict[str, str]:
        return {"address": self.address, **self._described}

    def lacks(self, need: Need) -> str | None:
        return lacks(self.dialect, need)

    def connect(self) -> AbstractAsyncContextManager[Ask]:
        return retrying(self, self.address, self.pacing)

    @asynccontextmanager
    async def attempts(self) -> AsyncIterator[Attempt]:
        async with open_connection(self.route, self.pacing.timeout) as connection:
            yield partial(self._attempt, connection)

    async def _attempt(self, connection: Connection, request: Request) -> Reply | Failure:
        response = await connection.post(encode(self.dialect.request(request)), self.headers)
        if not isinstance(response, tuple):
            return response
        status, headers, _ = response
        llama = status == 200 and headers.get("server") == "llama.cpp"
        if llama and await self._drops_tools(connection, request):
            return _TEMPLATE_WITHOUT_TOOLS
        return self.read(response, request)

    def read(self, response: Response, request: Request) -> Reply | Failure:
        status, headers, body = response
        result = self._read(body, request) if 200 <= status < 300 else from_response(status, headers, body)
        result = with_own_blocks(result, self.endpoint.block_errors, request)
        if isinstance(result, Failure) and result.kind is Kind.KEY:
            result = replace(result, advice=_key_advice(self.endpoint))
        return self._scrub(result)

    async def _drops_tools(self, connection: Connection, request: Request) -> bool:
        """llama-server answers as if all were well when its template has left the tools or the calls out."""
        if not (request.tools or any(turn.calls for turn in request.messages)):
            return False
        if self._template is None:
            url = self.route.url.with_path(f"{self.route.url.path.rpartition('/v1/')[0]}/props")
            found = await connection.send("GET", url, None, self.headers)
            if isinstance(found, tuple):
                self._template = found[2]
        wanted = rb"supports_tools" if request.tools else rb"supports_tool_calls"
        return bool(re.search(rb'"%s": ?false' % wanted, self._template or b""))

    def _read(self, body: bytes, request: Request) -> Reply | Failure:
        try:
            return self.dialect.reply(body, request)
        except (ValueError, RecursionError):
            advice = "Check that the address is the API's, and that the provider in the spec matches it."
            text = body[:65536].decode("utf-8", "replace")
            return Failure(Kind.FAULT, "reply is not the expected JSON", text, advice=advice)


def _key_advice(endpoint: Endpoint) -> str:
    if endpoint.key_variable:
        return f"The server rejected the key in {endpoint.key_variable}. Set it to a valid one."
    if endpoint.secrets:
        return "The server rejected the key in the target's headers or URL. Give a valid one."
    where = " or ".join(endpoint.key_variables) or "api_key_env or headers in the target's settings"
    return f"The server wants a key, and none was sent. Set {where}."
