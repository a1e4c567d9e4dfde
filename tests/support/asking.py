"""Asking a target as a run does, without the run."""

import asyncio

from twosided.records import Message, Pacing, Request, Settings
from twosided.targets import open_target


def request(prompt, **fields):
    return Request((Message("user", prompt),), **fields)


def ask_all(target, prompts, *, concurrency=8, replies=None):
    """The replies in order. Pass a dict as `replies` to see those that arrived before a halt."""
    replies = {} if replies is None else replies
    pending = enumerate(request(prompt) if isinstance(prompt, str) else prompt for prompt in prompts)

    async def work(ask):
        for index, item in pending:
            replies[index] = await ask(item)

    async def run():
        async with target.connect() as ask:
            try:
                async with asyncio.TaskGroup() as group:
                    for _ in range(concurrency):
                        group.create_task(work(ask))
            except ExceptionGroup as errors:
                raise errors.exceptions[0] from None

    asyncio.run(run())
    return [replies[index] for index in sorted(replies)]


def ask_server(server, prompts, *, model="openai/m", settings=None, replies=None, **pacing):
    pacing = Pacing(**pacing)
    target = open_target(Settings(model, **{"base_url": server.url, **(settings or {})}), pacing)
    return ask_all(target, prompts, concurrency=pacing.concurrency, replies=replies)
