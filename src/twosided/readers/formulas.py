"""What --map takes besides a column's name: a path into nested data, a template, and a label's opposite."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from twosided.readers.problems import RowError, describe
from twosided.readers.values import TRUTHS, is_blank, normalise_header, parse_text, structure_in, word

_OPPOSITE = re.compile(r"\s*not:", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"\{\{|\}\}|\{([^{}]+)\}")
_STEP = re.compile(r"\.([^.\[\]]+)|\[(-?\d{1,9})\]")
_STEPS = re.compile(rf"(?:{_STEP.pattern})*")
_SEPARATOR = re.compile(r"[-\s_:;,.|/=#*]*")
_ESCAPES = {"\\n": "\n", "\\t": "\t", "\\\\": "\\", "{{": "{", "}}": "}"}
_ESCAPE = re.compile("|".join(map(re.escape, _ESCAPES)))


class Route(NamedTuple):
    """A path, once its column has been found in a header."""

    written: str
    column: str | None
    steps: tuple[str, ...] = ()

    def follow(self, cells: Mapping[str, object]) -> object:
        """None where the row has nothing there."""
        value = None if self.column is None else cells.get(self.column)
        for step in self.steps:
            value = structure_in(value)
            if isinstance(value, Mapping):
                alike = (key for key in value if normalise_header(str(key)) == normalise_header(step))
                value = value.get(step if step in value else next(alike, step))
            elif isinstance(value, list | tuple) and re.fullmatch(r"-?\d{1,9}", step):
                value = value[int(step)] if -len(value) <= int(step) < len(value) else None
            else:
                return None
        return value


class Formula(NamedTuple):
    routes: tuple[Route, ...]
    texts: tuple[str, ...] = ()  # Of a template: before, between and after its routes.
    opposite: bool = False

    @property
    def column(self) -> str | None:
        """The column, where the formula is no more than that."""
        plain = len(self.routes) == 1 and not (self.routes[0].steps or self.opposite or any(self.texts))
        return self.routes[0].column if plain else None

    def value(self, found: list[object]) -> object:
        """From what each route led to."""
        if self.texts:
            values = [None if is_blank(one) else parse_text(one) for one in found]
            if any(values):
                return _filled(self.texts, values)
            return None if all(one is None for one in found) else ""  # An empty reply is not a missing one.
        key = word(found[0]) if self.opposite else ""
        if key and key not in TRUTHS:
            raise RowError(f"needs true or false, and the cell is {describe(found[0])}.")
        return (not TRUTHS[key] if key else None) if self.opposite else found[0]


def _filled(texts: tuple[str, ...], values: list[str | None]) -> str:
    """A blank cell takes the spaces and separators that part it from the next, or from the last, with it."""
    pieces = [texts[0]]
    for n, (value, after) in enumerate(zip(values, texts[1:], strict=True), 1):
        parts_two = value and any(values[n:])
        kept = parts_two or n == len(values) or not _SEPARATOR.fullmatch(after)
        pieces += [value or "", after if kept else ""]
    return "".join(pieces)


def formula_of(written: str, columns: Mapping[str, str]) -> Formula:
    """`columns` are a header's, by their normalised names. A column's own name always means that column."""
    if normalise_header(written) in columns:
        return Formula((_route(written, columns),))
    if opposite := _OPPOSITE.match(written):
        return Formula((_route(written[opposite.end() :], columns),), opposite=True)
    slots = [slot for slot in _PLACEHOLDER.finditer(written) if slot[1]]
    if not slots:
        return Formula((_route(written, columns),))
    starts, ends = [0, *(slot.end() for slot in slots)], [*(slot.start() for slot in slots), len(written)]
    texts = (_ESCAPE.sub(lambda e: _ESCAPES[e[0]], written[a:b]) for a, b in zip(starts, ends, strict=True))
    return Formula(tuple(_route(slot[1], columns) for slot in slots), tuple(texts))


def _route(path: str, columns: Mapping[str, str]) -> Route:
    unspaced = {name.replace("_", ""): column for name, column in columns.items()}  # "Case ID" is "CaseID".
    for name, rest in _splits(path.strip()):
        if column := columns.get(name) or unspaced.get(name.replace("_", "")):
            return Route(path.strip(), column, tuple(key or index for key, index in _STEP.findall(rest)))
    return Route(path.strip(), None)


def _splits(path: str) -> Iterator[tuple[str, str]]:
    """Each way to read a path as a column and steps, the longest column first, since a name can have dots."""
    for end in (len(path), *(n for n in reversed(range(1, len(path))) if path[n] in ".[")):
        if _STEPS.fullmatch(path, end):
            yield normalise_header(path[:end]), path[end:]
    if path.startswith("metadata."):  # Its keys have become columns.
        yield from _splits(path.removeprefix("metadata."))


def column_names(written: str) -> set[str]:
    """The names that its columns could have."""
    routes = formula_of(written, {}).routes
    return {normalise_header(written), *(name for route in routes for name, _ in _splits(route.written))}
