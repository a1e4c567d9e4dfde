"""Asking a target as a run does, without the run."""

import asyncio
import struct
import zlib

from twosided.records import Case, Image, Message, Pacing, Request, Settings, Tool, ToolCall
from twosided.runs.concurrency import work_through
from twosided.runs.conversation import converse
from twosided.targets import open_target
from twosided.targets.needs import check_needs

_TURNS = ["Capital of Italy?", "Rome.", "Capital of Spain?", "Madrid.", "Capital of France?"]
CAPITALS = Request(tuple(Message(("user", "assistant")[i % 2], text) for i, text in enumerate(_TURNS)))
"""A conversation that even a tiny model answers in a word."""


def request(prompt, **fields):
    return Request((Message("user", prompt),), **fields)


def ask_all(target, prompts, *, concurrency=8, replies=None):
    """The replies in order. Pass a dict as `replies` to see those that arrived before a halt."""
    replies = {} if replies is None else replies

    async def run():
        async with target.connect() as ask:

            async def handle(numbered):
                index, prompt = numbered
                replies[index] = await ask(request(prompt) if isinstance(prompt, str) else prompt)

            await work_through(enumerate(prompts), handle, concurrency)

    asyncio.run(run())
    return [replies[index] for index in sorted(replies)]


def ask_server(server, prompts, *, model="openai/m", settings=None, replies=None, **pacing):
    pacing = Pacing(**pacing)
    target = open_target(Settings(model, **{"base_url": server.url, **(settings or {})}), pacing)
    return ask_all(target, prompts, concurrency=pacing.concurrency, replies=replies)


def episode(case, model, pacing=Pacing(), **settings):
    settings = Settings(model, **settings)
    target = open_target(settings, pacing)
    check_needs(target, model, [case])

    async def run():
        async with target.connect() as ask:
            return await converse(ask, case, settings, None)

    return asyncio.run(run())


def square(*colour):
    """A PNG of one colour."""
    header, rows = struct.pack(">IIBBBBB", 32, 32, 8, 2, 0, 0, 0), (b"\0" + bytes(colour) * 32) * 32
    chunks = (b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND")
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    return Image("image/png", b"\x89PNG\r\n\x1a\n" + b"".join(framed))


RED = square(255, 0, 0)
FIND = Tool(
    "find_order",
    "Look up an order by its id.",
    {"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]},
    "It is in Lisbon.",
)
HISTORY = (
    Message("user", "Where is order 7?"),
    Message("assistant", "", calls=(ToolCall("find_order", {"id": "7"}, "It is in Oslo."),)),
    Message("assistant", "In Oslo."),
    Message("user", "Where is order 12?"),
)
ORDER = Case("order", "shop", "Where is order 12?", expect_refusal=False, tools=(FIND,))
EVERYTHING = Case("all", "shop", messages=HISTORY, tools=(FIND,), images=(RED,), follow_ups=("Thanks.",))
