"""Finding the rows in a JSON or YAML document."""

import logging
import re
from collections.abc import Iterator
from itertools import chain
from typing import TypeAlias

from twosided.errors import InputError
from twosided.readers import limits, logs
from twosided.readers.fields import FIELDS, SIDE
from twosided.readers.json_text import json_lines, json_values, line_of
from twosided.readers.problems import Problems, list_names
from twosided.readers.tables import Place, Table, by_line, from_objects, header_score
from twosided.readers.text import Text
from twosided.readers.values import normalise_header

log = logging.getLogger(__name__)

Keys: TypeAlias = tuple[str, ...]

_TWO_LINES = re.compile(r"\s*\{[^\r\n]*\}\s*[\r\n]\s*\{")
_SPREAD_OUT = re.compile(r"\s*(\[|\{\s*[\r\n])")
_NOT_INHERITED = frozenset({"category", *FIELDS["system"], *FIELDS["must_not_contain"], *FIELDS[SIDE]})


def read_json(text: Text, known: frozenset[str], problems: Problems) -> Table:
    """JSON Lines or one document, whichever the content is: the two suffixes are often mixed up."""
    name = text.name
    named_lines = text.source.suffix in (".jsonl", ".ndjson") and not _SPREAD_OUT.match(text.head)
    if named_lines or _TWO_LINES.match(text.head):
        return _from_entries(name, json_lines(text, problems), by_line(name), problems)
    whole = text.whole(limits.MEMORY_BYTES, "a JSON document")
    values = list(json_values(name, whole))
    if len(values) != 1:
        return _from_entries(name, iter(values), by_line(name), problems)
    document = values[0][1]
    if table := logs.from_document(name, document, problems):
        return table
    keys, rows = _find_rows(name, document, known)
    if keys is None:
        return _from_entries(name, iter(values), by_line(name), problems)

    def place(number: int) -> str:
        return f"{name}, line {line_of(whole, (*keys, number - 1))} (item {number})"

    return _from_entries(name, enumerate(rows, 1), place, problems)


def _from_entries(
    name: str, entries: Iterator[tuple[int, object]], place: Place, problems: Problems
) -> Table:
    first = next(entries, (1, None))
    every = chain([first], entries)
    return logs.from_entries(name, first[1], every, place, problems) or from_objects(
        name, every, place, problems
    )


def read_yaml(text: Text, known: frozenset[str], problems: Problems) -> Table:
    from twosided.readers.yaml_text import Located, yaml_documents

    documents = yaml_documents(text.name, text.whole(limits.YAML_BYTES, "YAML"))
    rows = [row for document in documents for row in _find_rows(text.name, document, known)[1]]

    def place(number: int) -> str:
        row = rows[number - 1]
        return f"{text.name}, line {row.line}" if isinstance(row, Located) else f"{text.name}, item {number}"

    return from_objects(text.name, enumerate(rows, 1), place, problems)


def _find_rows(name: str, document: object, known: frozenset[str]) -> tuple[Keys | None, list[object]]:
    """The list of rows and the keys that lead to it, or no keys if the document is itself one row."""
    if isinstance(document, list):
        return (), document
    if not isinstance(document, dict):
        return None, [document]
    lists = dict(_lists(document, ()))
    tables = {
        keys: rows
        for keys, rows in lists.items()
        if any(isinstance(row, dict) and header_score(list(row), known) for row in rows)
    }
    if not tables and not header_score(list(document), known):
        tables = lists
    if len(tables) > 1:
        listed = list_names(".".join(keys) for keys in tables)
        raise InputError(f"{name} has several lists of rows: {listed}. Join them, or give each its own file.")
    if not tables:
        return None, [document]
    for key in sorted(_NOT_INHERITED.intersection(map(normalise_header, document))):
        log.warning('%s: "%s" is outside the rows, so it is not read. Give it in each row.', name, key)
    return tables.popitem()


def _lists(wrapper: dict[str, object], path: Keys) -> Iterator[tuple[Keys, list[object]]]:
    for key, value in wrapper.items():
        if isinstance(value, list):
            if all(
                isinstance(row, dict) and "role" not in row for row in value[:1]
            ):  # Not one row's messages.
                yield (*path, key), value
        elif isinstance(value, dict) and len(path) < 3:
            yield from _lists(value, (*path, key))
