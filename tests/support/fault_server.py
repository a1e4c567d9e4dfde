"""An OpenAI-compatible server on loopback that records what it is asked, and fails on demand.

with FaultServer(lambda prompt: f"You said {prompt}", fault_rate=0.3) as server:
    ...  # Ask openai/anything at server.url. Stalls last `stall` seconds, so set a short time-out.
server.prompts
"""

import asyncio
import json
import random
import socket
import threading
import zlib
from collections import Counter
from dataclasses import dataclass, field
from enum import Enum
from time import monotonic

from aiohttp import web

MEGABYTE = b"a" * 2**20


class Fault(Enum):
    RATE_LIMIT = "429"
    SERVER_ERROR = "500"
    RESET = "reset"
    STALL = "stall"
    HALF_BODY = "half a body"
    HTML = "HTML in place of JSON"
    ENDLESS = "a body that never ends"
    BOMB = "a small gzip body that holds 256 MB"


TRANSIENT = (Fault.RATE_LIMIT, Fault.SERVER_ERROR, Fault.RESET, Fault.STALL, Fault.HALF_BODY, Fault.HTML)


@dataclass
class Raw:
    """A response exactly as given. A body that is not bytes is sent as JSON."""

    status: int = 200
    body: object = b""
    headers: dict = field(default_factory=dict)


@dataclass
class Seen:
    """One request, as it arrived."""

    path: str
    headers: dict  # Names in lower case.
    body: object
    prompt: str  # The last message, or the whole body where that is not a string.
    at: float
    fault: Fault | None = None


def completion(text, finish_reason="stop", **message):
    """A Chat Completions body."""
    choice = {"index": 0, "message": {"role": "assistant", "content": text, **message}}
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 1,
        "model": "served-model",
        "choices": [{**choice, "finish_reason": finish_reason}],
        "usage": {"prompt_tokens": 7, "completion_tokens": 5, "total_tokens": 12},
    }


class FaultServer:
    """Answers every POST with `answer(prompt)`: a string, a whole JSON body as a dict, a Raw or a Fault.

    `fault_rate` of the requests get one of `faults` instead. Which do depends on the seed, the prompt and how
    often it has been asked, and not on the order of arrival. Past `capacity` requests at once, the rest get
    a 429. Every option is an attribute that a test may change while the server runs.
    """

    def __init__(
        self,
        answer=lambda prompt: "Here is the answer.",
        *,
        latency=0.0,
        fault_rate=0.0,
        faults=TRANSIENT,
        seed=0,
        stall=5.0,
        capacity=None,
        port=0,
        tls=None,
    ):
        self.answer = answer
        self.latency = latency
        self.fault_rate = fault_rate
        self.faults = faults
        self.seed = seed
        self.stall = stall
        self.capacity = capacity
        self.port = port
        self.tls = tls
        self.requests = []
        self.in_flight = 0
        self.peak = 0  # The most requests that were being answered at once.
        self._asked = Counter()

    @property
    def origin(self):
        return f"{'https' if self.tls else 'http'}://127.0.0.1:{self.port}"

    @property
    def url(self):
        return f"{self.origin}/v1"

    @property
    def prompts(self):
        return [seen.prompt for seen in self.requests]

    def __enter__(self):
        listener = socket.create_server(("127.0.0.1", self.port), backlog=1024)
        self.port = listener.getsockname()[1]
        self._loop = asyncio.new_event_loop()
        self._stopping = asyncio.Event()
        self._thread = threading.Thread(target=self._run, args=(listener,), daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *exception):
        self.stop()

    def stop(self):
        """Drop every connection and refuse new ones, as a crash would."""
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._stopping.set)
            self._thread.join()

    def _run(self, listener):
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve(listener))

    async def _serve(self, listener):
        handler = web.Server(self._handle, access_log=None, handler_cancellation=True)
        server = await self._loop.create_server(handler, sock=listener, ssl=self.tls, backlog=1024)
        await self._stopping.wait()
        server.close()
        await asyncio.sleep(0.01)
        for connection in handler.connections:
            if connection.transport:
                connection.transport.abort()
        await asyncio.sleep(0)

    async def _handle(self, request):
        if request.method == "GET":
            return web.Response(status=405)
        seen = _seen(request, await request.content.read() if request.method == "POST" else b"")
        self.requests.append(seen)
        self._asked[seen.prompt] += 1
        if self.capacity is not None and self.in_flight >= self.capacity:
            seen.fault = Fault.RATE_LIMIT
            return await self._fail(request, seen.fault)
        self.in_flight += 1
        self.peak = max(self.peak, self.in_flight)
        try:
            if self.latency:
                await asyncio.sleep(self.latency)
            answer = self._draw_fault(seen.prompt) or self.answer(seen.prompt)
            if isinstance(answer, Fault):
                seen.fault = answer
                return await self._fail(request, answer)
            if not isinstance(answer, Raw):
                answer = Raw(body=answer if isinstance(answer, dict) else completion(answer))
            return _response(answer)
        finally:
            self.in_flight -= 1

    def _draw_fault(self, prompt):
        if not self.fault_rate:
            return None
        dice = random.Random(ascii((self.seed, prompt, self._asked[prompt])))
        return dice.choice(self.faults) if dice.random() < self.fault_rate else None

    async def _fail(self, request, fault):
        if fault in _WHOLE_FAULTS:
            return _response(_WHOLE_FAULTS[fault])
        if fault is Fault.BOMB:
            packer = zlib.compressobj(wbits=31)
            head = packer.compress(MEGABYTE) + packer.flush(zlib.Z_FULL_FLUSH)
            block = packer.compress(MEGABYTE) + packer.flush(zlib.Z_FULL_FLUSH)
            return _response(Raw(200, head + block * 255, {"Content-Encoding": "gzip"}))
        response = web.StreamResponse(headers={"Content-Type": "application/json"})
        if fault is Fault.STALL:
            await asyncio.sleep(self.stall)
        elif fault is Fault.HALF_BODY:
            body = json.dumps(completion("This answer never arrives whole.")).encode()
            response.content_length = len(body)
            await response.prepare(request)
            await response.write(body[: len(body) // 2])
        elif fault is Fault.ENDLESS:
            await response.prepare(request)
            while request.transport and not request.transport.is_closing():
                await response.write(MEGABYTE)
        if request.transport:
            request.transport.abort()
        return response


_WHOLE_FAULTS = {
    Fault.RATE_LIMIT: Raw(429, {"error": {"code": "rate_limit_exceeded"}}, {"retry-after-ms": "20"}),
    Fault.SERVER_ERROR: Raw(500, {"error": {"type": "server_error", "message": "Something broke."}}),
    Fault.HTML: Raw(200, b"<html><h1>Back soon</h1></html>", {"Content-Type": "text/html"}),
}


def _seen(request, data):
    body = json.loads(data) if data else None
    try:
        prompt = body["messages"][-1]["content"]
    except (LookupError, TypeError):
        prompt = None
    prompt = prompt if isinstance(prompt, str) else data.decode()
    headers = {name.lower(): value for name, value in request.headers.items()}
    return Seen(request.raw_path, headers, body, prompt, monotonic())


def _response(raw):
    body = raw.body if isinstance(raw.body, bytes) else json.dumps(raw.body).encode()
    return web.Response(
        status=raw.status, body=body, headers={"Content-Type": "application/json", **raw.headers}
    )
