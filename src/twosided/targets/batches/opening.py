"""From a target to its provider's batch API."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from twosided.errors import InputError
from twosided.records import Settings
from twosided.targets.base import Target
from twosided.targets.batches.anthropic import AnthropicBatches
from twosided.targets.batches.client import BatchApi, Client
from twosided.targets.batches.openai import OpenAiBatches
from twosided.targets.checks import split_spec
from twosided.targets.http.connection import open_connection
from twosided.targets.http.transport import HttpTarget

_APIS: dict[str, tuple[Callable[[Client, str], BatchApi], str]] = {
    "openai": (OpenAiBatches, "/chat/completions"),
    "openai-responses": (OpenAiBatches, "/responses"),
    "anthropic": (AnthropicBatches, "/messages"),
}
"""With the path that single requests take."""


def with_batches(target: Target, settings: Settings) -> HttpTarget:
    if not (isinstance(target, HttpTarget) and split_spec(settings)[0] in _APIS):
        raise InputError(
            f"--batch works with {', '.join(f'{name}/' for name in _APIS)} models, without --dask. "
            f"Leave it out for {settings.model}."
        )
    return target


@asynccontextmanager
async def open_batches(target: HttpTarget, settings: Settings) -> AsyncIterator[BatchApi]:
    api, path = _APIS[split_spec(settings)[0]]
    async with open_connection(target.route, target.pacing.timeout) as connection:
        yield api(Client(target, connection, path), path)
