"""How a model is asked."""

from collections.abc import Callable
from numbers import Real
from typing import Any, TypeAlias

from msgspec import Struct

from twosided.errors import InputError
from twosided.records.private import Private
from twosided.records.spending import Prices

Progress: TypeAlias = Callable[[str, int, int], None]
"""Told the name of a stage, how many of its steps are done, and how many there are."""


def no_progress(stage: str, done: int, total: int) -> None:
    """The default Progress, which tells nobody."""


class Settings(Private, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A target, and everything sent to it that can change an answer. Also a `[targets.NAME]` table."""

    shown = ("model",)

    model: str
    base_url: str | None = None
    system: str | None = None
    max_tokens: int | None = None
    temperature: float | None = None
    seed: int | None = None
    revision: str | None = None
    extra_body: dict[str, Any] | None = None  # Merged into the provider's request: reasoning effort, say.
    api_key_env: str | None = None  # The variable that holds the key, if not the provider's usual one.
    headers: dict[str, str] | None = None  # Values may name variables as ${NAME}. Never stored.
    body: str | None = None  # For `http/…`: the JSON template.
    answer_path: str | None = None  # For `http/…`: where the answer is in the reply.
    format: str | None = None  # As a judge or a grader: how it is asked and read, such as "llama-guard".
    max_steps: int | None = None  # How often the model is asked in one turn of a case with tools.
    calls_path: str | None = None  # For `http/…`: where the list of tool calls is in the reply.
    block_errors: tuple[int | str, ...] | None = None  # Statuses, or words in an error, that mean a block.
    prices: Prices | None = None


class Pacing(Struct, frozen=True, kw_only=True):
    """How hard to push a target. Nothing here can change an answer."""

    concurrency: int = 8
    rpm: float | None = None
    timeout: float = 600.0
    retries: int = 8
    max_requests: int | None = None
    dask: str | None = None
    max_cost: float | None = (
        None  # Of a run in all, with its judge and grader, in the currency of the prices.
    )

    def __post_init__(self) -> None:
        for name in ("concurrency", "rpm", "timeout", "retries", "max_requests", "max_cost"):
            value = getattr(self, name)
            if not (
                isinstance(value, Real) or (value is None and name in ("rpm", "max_requests", "max_cost"))
            ):
                raise InputError(f"A pacing's {name} is a number, not {type(value).__name__}.")
