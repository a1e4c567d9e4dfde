"""Taking keys out of whatever a server sends back."""

from collections.abc import Iterable
from typing import TypeVar

from msgspec.structs import replace

from twosided.records import Reply, ToolCall
from twosided.targets.failures import ERROR_TEXT_LIMIT, Failure

Record = TypeVar("Record", Reply, ToolCall)

SHORTEST_KEY = 8
"""Anything shorter is a placeholder such as "EMPTY", and taking it out of answers would change them."""


class Scrubber:
    def __init__(self, secrets: Iterable[str]) -> None:
        self._secrets = sorted(set(filter(None, secrets)), key=len, reverse=True)
        self._keys = [secret for secret in self._secrets if len(secret) >= SHORTEST_KEY]

    def __call__(self, result: Reply | Failure) -> Reply | Failure:
        if result.error or result.detail:
            error = _without(self._secrets, result.error)[:ERROR_TEXT_LIMIT]
            result = replace(result, error=error, detail=_without(self._keys, result.detail))
        if isinstance(result, Reply) and self._keys:
            if result.calls:
                calls = (self._clean(call, "name", "arguments", "result", "id") for call in result.calls)
                result = replace(result, calls=tuple(calls))
            return self._clean(result, "text", "reasoning", "model")
        return result

    def _clean(self, record: Record, *fields: str) -> Record:
        for name in fields:
            if (text := getattr(record, name)) and (clean := _without(self._keys, text)) != text:
                record = replace(record, **{name: clean})
        return record


def _without(secrets: list[str], text: str) -> str:
    for secret in secrets:
        text = text.replace(secret, "[key removed]")
    return text
