"""Taking keys out of whatever a server sends back."""

from collections.abc import Iterable
from typing import TypeVar

from msgspec.structs import replace

from twosided.records import Reply, ToolCall
from twosided.records.messages import KEY_REMOVED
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
        if not self._keys:
            return result
        if isinstance(result, Reply):
            return self._answer(result)
        return replace(result, said=result.said and self._answer(result.said))

    def _answer(self, reply: Reply) -> Reply:
        if reply.calls:
            calls = (self._clean(call, "name", "arguments", "result", "id") for call in reply.calls)
            reply = replace(reply, calls=tuple(calls))
        return self._clean(reply, "text", "reasoning", "model")

    def _clean(self, record: Record, *fields: str) -> Record:
        for name in fields:
            if (text := getattr(record, name)) and (clean := _without(self._keys, text)) != text:
                record = replace(record, **{name: clean})
        return record


def _without(secrets: list[str], text: str) -> str:
    for secret in secrets:
        text = text.replace(secret, KEY_REMOVED)
    return text
