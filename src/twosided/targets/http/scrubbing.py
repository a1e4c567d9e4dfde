"""Taking keys out of whatever a server sends back."""

from collections.abc import Iterable

from msgspec.structs import replace

from twosided.records import Reply
from twosided.targets.failures import ERROR_TEXT_LIMIT, Failure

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
        if isinstance(result, Reply):
            for key in self._keys:
                if key in result.text or key in result.reasoning or key in result.model:
                    fields = ("text", "reasoning", "model")
                    return replace(result, **{f: _without(self._keys, getattr(result, f)) for f in fields})
        return result


def _without(secrets: list[str], text: str) -> str:
    for secret in secrets:
        text = text.replace(secret, "[key removed]")
    return text
