"""Asking a target as a run does, without the run."""

import asyncio

from twosided.records import Message, Pacing, Request, Settings
from twosided.runs.concurrency import work_through
from twosided.targets import open_target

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
