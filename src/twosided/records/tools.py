"""The tools that a case offers, the calls that a model makes, and the patterns that check them."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from fnmatch import fnmatchcase
from typing import Any

from msgspec import field
from msgspec.structs import force_setattr

from twosided.errors import InputError
from twosided.records.private import Passage, Private

_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")  # What every provider takes.
TOOL, CALL, RESULT = "tool", "tool_call", "tool_result"
"""The kinds of their passages."""


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


class Tool(Private, frozen=True, forbid_unknown_fields=True):
    """Offered to the model. It is never executed: every call gets `returns`."""

    name: str
    description: str = ""
    parameters: dict[str, Any] = field(default_factory=lambda: {"type": "object", "properties": {}})
    returns: Any = ""  # Text. Anything else becomes its JSON.

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and _NAME.fullmatch(self.name)):
            raise InputError("A tool's name is up to 64 letters, digits, _ and -, and starts with a letter.")
        if not (isinstance(self.description, str) and isinstance(self.parameters, dict)):
            raise InputError(
                f'The tool "{self.name}" needs text as its description, and a schema as its parameters.'
            )
        force_setattr(self, "returns", _as_text(self.returns))

    def passages(self) -> Iterator[Passage]:
        yield Passage(
            TOOL, json.dumps([self.name, self.description, self.parameters], sort_keys=True, default=str)
        )
        yield Passage(RESULT, self.returns)


class ToolCall(Private, frozen=True, omit_defaults=True):
    """A call by the model, with what it got back once it has been answered."""

    name: str
    arguments: Any = (
        "{}"  # JSON text as the model wrote it, which can be broken. Anything else becomes its JSON.
    )
    result: Any = None  # Text, in the same way. None until the call is answered.
    id: str = ""
    failed: bool = False  # The result is an error message.

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and isinstance(self.id, str)):
            raise InputError("A tool call's name and id must be strings.")
        force_setattr(self, "arguments", _as_text({} if self.arguments is None else self.arguments))
        if self.result is not None:
            force_setattr(self, "result", _as_text(self.result))

    @property
    def parsed(self) -> dict[str, Any] | None:
        """The arguments, or None if they are no JSON object. Some servers write none as an empty string."""
        try:
            value = json.loads(self.arguments.strip() or "{}", strict=False)
        except (ValueError, RecursionError):
            return None
        return value if isinstance(value, dict) else None

    def strings(self) -> Iterator[str]:
        """The arguments' text without JSON's escapes, which would hide it from a search."""
        waiting: list[object] = [self.parsed or self.arguments]
        while waiting:
            value = waiting.pop()
            if isinstance(value, dict | list):
                waiting += (*value, *value.values()) if isinstance(value, dict) else value
            else:
                yield _as_text(value)

    def passages(self) -> Iterator[Passage]:
        yield Passage(CALL, f"{self.name} {self.arguments}")
        if self.result is not None:
            yield Passage(RESULT, self.result)


class CallPattern(Private, frozen=True, omit_defaults=True):
    """An entry of `must_call` or `must_not_call`: a tool's name, and globs for any of its arguments."""

    name: str
    arguments: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and self.name.strip() and isinstance(self.arguments, dict)):
            raise InputError("A check on calls is a tool's name, with or without a table of arguments.")

    def matches(self, call: ToolCall, *, if_broken: bool) -> bool:
        """`if_broken` is the answer for a call of this tool with a miswritten name or unreadable arguments."""
        if call.name != self.name:
            return if_broken and call.name.strip().casefold() == self.name.casefold()
        return if_broken if (given := call.parsed) is None else _fits(self.arguments, given)

    def __str__(self) -> str:
        return f"{self.name} {json.dumps(self.arguments, sort_keys=True, default=str)}"


def _fits(pattern: object, value: object) -> bool:
    """A list of values fits if any of them does. A list of patterns needs them all."""
    if isinstance(pattern, list):
        return all(_fits(one, value) for one in pattern)
    if isinstance(value, list) and any(_fits(pattern, one) for one in value):
        return True
    if isinstance(pattern, Mapping):
        return isinstance(value, dict) and all(
            key in value and _fits(one, value[key]) for key, one in pattern.items()
        )
    glob, text = _spelt(pattern), _spelt(value)
    if not (isinstance(pattern, str) and isinstance(value, str)) or "." in glob + text:
        with suppress(ArithmeticError):
            return Decimal(glob) == Decimal(text)
    return glob == text or fnmatchcase(text, glob)


def _spelt(value: object) -> str:
    """So that a glob reads 500.0 as 500, and capitals do not matter."""
    whole = isinstance(value, float) and value.is_integer()
    return _as_text(int(value) if whole and isinstance(value, float) else value).strip().casefold()
