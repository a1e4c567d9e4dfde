"""JSON and JSON Lines, with the line that each value starts on."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence

from twosided.errors import InputError
from twosided.readers.problems import Problems, RowError, describe
from twosided.readers.text import Text, count_lines
from twosided.readers.values import TOO_DEEP

_GAP = re.compile(r"[\s\ufeff]*")
_PUNCTUATION = re.compile(r"[\s,:]*")


def _without_repeated_keys(pairs: list[tuple[str, object]]) -> dict[str, object]:
    found = dict(pairs)
    if len(found) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise RowError(f"an object has the same key twice ({describe(key)}). Remove one.")
    return found


_DECODER = json.JSONDecoder(object_pairs_hook=_without_repeated_keys, strict=False)


def _explain(error: ValueError | RecursionError) -> str:
    """The parser's reason, which never quotes the text."""
    if isinstance(error, json.JSONDecodeError):
        reason = error.msg.removesuffix(" at").removesuffix(" starting")
        return (
            f"this is not valid JSON ({reason[0].lower()}{reason[1:]}, column {error.colno}). "
            "JSON needs double quotes, and has no comments or trailing commas."
        )
    if isinstance(error, RowError):
        return str(error)
    return TOO_DEEP if isinstance(error, RecursionError) else "a number is too long. Put it in quotes."


def parse_json(text: str) -> object:
    """One value. This parser takes NaN and lone surrogates, which Python programs write into their logs."""
    try:
        return _DECODER.decode(text)
    except (ValueError, RecursionError) as error:
        raise RowError(_explain(error)) from None


def json_lines(text: Text, problems: Problems) -> Iterator[tuple[int, object]]:
    for number, line in enumerate(text.lines(), 1):
        if content := line.lstrip("\ufeff").rstrip():
            try:
                yield number, parse_json(content)
            except RowError as error:
                problems.add(f"{text.name}, line {number}", str(error))


def json_values(name: str, text: str) -> Iterator[tuple[int, object]]:
    """Each top-level value and its line. There are several in what `jq` prints."""
    line, counted, start = 1, 0, _skip(_GAP, text, 0)
    while start < len(text):
        line, counted = line + count_lines(text[counted:start]), start
        try:
            value, end = _DECODER.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            if isinstance(error, json.JSONDecodeError):
                line += count_lines(text[start : error.pos])
            raise InputError(f"{name}, line {line}: {_explain(error)}") from None
        yield line, value
        start = _skip(_GAP, text, end)


def line_of(text: str, path: Sequence[str | int]) -> int:
    """The line on which the value at a path of keys and indexes starts. The path must exist."""
    position = _skip(_GAP, text, 0)
    for step in path:
        position = _skip(_PUNCTUATION, text, position + 1)
        if isinstance(step, int):
            for _ in range(step):
                _, position = _take(text, position)
        else:
            key, position = _take(text, position)
            while key != step:
                _, position = _take(text, position)
                key, position = _take(text, position)
    return count_lines(text[:position]) + 1


def _take(text: str, position: int) -> tuple[object, int]:
    value, end = _DECODER.raw_decode(text, position)
    return value, _skip(_PUNCTUATION, text, end)


def _skip(pattern: re.Pattern[str], text: str, position: int) -> int:
    match = pattern.match(text, position)
    return match.end() if match else position
