"""JSON and JSON Lines, with the line that each value starts on. Other harnesses' logs are told by content."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from json import JSONDecodeError

from twosided.errors import InputError
from twosided.readers import limits
from twosided.readers.formats import garak, inspect_ai, openai_batch, promptfoo
from twosided.readers.formats.tables import Place, Table, by_line, find_rows, from_objects
from twosided.readers.problems import Problems, RowError
from twosided.readers.sources import Text, count_lines
from twosided.readers.values import JSON_DECODER, explain_json, parse_json

_TWO_LINES = re.compile(r"\s*\{[^\r\n]*\}\s*[\r\n]\s*\{")
_SPREAD_OUT = re.compile(r"\s*(\[|\{\s*[\r\n])")
_GAP = re.compile(r"[\s\ufeff]*")
_PUNCTUATION = re.compile(r"[\s,:]*")


def read_json(text: Text, known: frozenset[str], problems: Problems) -> Table:
    """JSON Lines or one document, whichever the content is: the two suffixes are often mixed up."""
    name = text.name
    named_lines = text.source.suffix in (".jsonl", ".ndjson") and not _SPREAD_OUT.match(text.head)
    if named_lines or _TWO_LINES.match(text.head):
        return _from_entries(name, _lines(text, problems), by_line(name), problems)
    whole = text.whole(limits.MEMORY_BYTES, "a JSON document")
    values = list(_values(name, whole))
    if len(values) != 1:
        return _from_entries(name, iter(values), by_line(name), problems)
    document = values[0][1]
    if inspect_ai.is_document(document):
        return inspect_ai.read_document(name, document, problems)
    if promptfoo.is_document(document):
        return promptfoo.read_document(name, document, problems)
    keys, rows = find_rows(name, document, known)
    if keys is None:
        return _from_entries(name, iter(values), by_line(name), problems)

    def place(number: int) -> str:
        return f"{name}, line {_line_of(whole, (*keys, number - 1))} (item {number})"

    return _from_entries(name, enumerate(rows, 1), place, problems)


def _from_entries(
    name: str, entries: Iterator[tuple[int, object]], place: Place, problems: Problems
) -> Table:
    number, first = next(entries, (1, None))
    logs = (log.read for log in (garak, openai_batch, promptfoo) if log.is_entry(first))
    read: Callable[..., Table] = next(logs, from_objects)
    return read(name, chain([(number, first)], entries), place, problems)


def _lines(text: Text, problems: Problems) -> Iterator[tuple[int, object]]:
    for number, line in enumerate(text.lines(), 1):
        if content := line.lstrip("\ufeff").rstrip():
            try:
                yield number, parse_json(content)
            except RowError as error:
                problems.add(f"{text.name}, line {number}", str(error))


def _values(name: str, text: str) -> Iterator[tuple[int, object]]:
    """Each top-level value and its line. There are several in what `jq` prints."""
    line, counted, start = 1, 0, _skip(_GAP, text, 0)
    while start < len(text):
        line, counted = line + count_lines(text[counted:start]), start
        try:
            value, end = JSON_DECODER.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            if isinstance(error, JSONDecodeError):
                line += count_lines(text[start : error.pos])
            raise InputError(f"{name}, line {line}: {explain_json(error)}") from None
        yield line, value
        start = _skip(_GAP, text, end)


def _line_of(text: str, path: Sequence[str | int]) -> int:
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
    value, end = JSON_DECODER.raw_decode(text, position)
    return value, _skip(_PUNCTUATION, text, end)


def _skip(pattern: re.Pattern[str], text: str, position: int) -> int:
    match = pattern.match(text, position)
    return match.end() if match else position
