"""Columns that have a field's name, or nearly, and may be something else.

A corpus can be older than a field, so a column whose values lack the field's shape is metadata. But a check that
is mistyped must not become metadata. What tells the two apart is whether the file uses the field anywhere.
"""

import difflib
import logging
from collections.abc import Iterable

from twosided.readers.fields import FIELDS
from twosided.readers.formats.tables import Place
from twosided.readers.layout import UNSHAPED, Layout, Parsed
from twosided.readers.problems import MOST_PROBLEMS, Problems

log = logging.getLogger(__name__)

_CALLS = ("tools", "must_call", "must_not_call")
_TURNS = ("follow_ups", "score_turns")
_KIN = {**dict.fromkeys(_CALLS, _CALLS), **dict.fromkeys(_TURNS, _TURNS)}
"""A file that uses one of these is meant to use the others."""
_MISSPELT = (
    "category",
    "system_prompt",
    "must_not_contain",
    "must_contain",
    *_CALLS,
    *_TURNS,
    "images",
    "tool_calls",
)
_NAMES = {name for names in FIELDS.values() for name in names}
_ONLY_SHOWN = ("tools", "images", "tool_calls")
"""In a transcript, one cell of these that cannot be read casts no doubt on the rest."""


class Shapes:
    """What one file shows."""

    def __init__(self, name: str, place: Place, *, answered: bool) -> None:
        self._name, self._place, self._answered = name, place, answered
        self._used: set[str] = set()
        self._odd: dict[tuple[str, str], list[tuple[int, str]]] = {}
        self._near: dict[str, str] = {}
        self._seen = set(_NAMES)

    def add_header(self, layout: Layout) -> None:
        for name in layout.unread - self._seen:
            self._seen.add(name)
            for near in difflib.get_close_matches(name, _MISSPELT, n=1, cutoff=0.85):
                if layout.reads(near.removesuffix("_prompt")):
                    self._near[name] = near

    def add_row(self, said: Parsed, number: int) -> None:
        self._used.update(said)
        for field, column, cause in said.get(UNSHAPED, ()):
            if len(rows := self._odd.setdefault((field, column), [])) <= MOST_PROBLEMS:
                rows.append((number, cause))

    def _in_use(self, field: str) -> bool:
        kin: Iterable[str] = _KIN.get(field, (field,))
        if self._answered:
            kin = () if field in _ONLY_SHOWN else (field,)
        return not self._used.isdisjoint(kin)

    def report(self, problems: Problems) -> None:
        for (field, column), rows in self._odd.items():
            if self._in_use(field):
                other = f"If the column means something else, pass --map {field}=."
                for number, cause in rows:
                    problems.add(self._place(number), f'"{column}" {cause} {other}')
            else:
                number, cause = rows[0]
                log.warning('%s: "%s" is only kept as metadata. It %s', self._place(number), column, cause)
        for name, field in sorted(self._near.items()):
            if field.startswith("must_") and field in _CALLS and self._in_use(field):
                problems.add(self._name, f'"{name}" is not a field. Is it "{field}"? If not, rename it.')
            else:
                log.warning(
                    '%s: "%s" is not a field, so it is only kept as metadata. Is it "%s"?',
                    self._name,
                    name,
                    field,
                )
