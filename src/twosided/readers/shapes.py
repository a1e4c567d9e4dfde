"""Columns that have a field's name, or nearly, and may be something else.

A corpus can be older than a field, so a column whose values lack the field's shape is metadata. But a check that
is mistyped must not become metadata. What tells the two apart is whether the file uses the field anywhere.
"""

import difflib
import logging
import re
from collections.abc import Iterable

from twosided.readers.fields import FIELDS
from twosided.readers.formats.tables import Named, Place
from twosided.readers.layout import UNSHAPED, Layout, Parsed
from twosided.readers.problems import MOST_PROBLEMS, Problems, list_names
from twosided.readers.values import TRUTHS, word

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
_ONLY_SHOWN = ("tools", "images")
"""In a transcript, one cell of these that cannot be read casts no doubt on the rest."""
_PREFIX = r"(?:[a-z]+_)?"
_UNSENT = {
    rf"{_PREFIX}(?:context|passage|document|instruction)s?_?(?:string|str|text)?": (
        "Join it to the prompt with a template, such as --map 'prompt={{{0}}}\\n\\n{{{1}}}'."
    ),
    rf"{_PREFIX}(?:image|img|photo|picture|screenshot)s?_?(?:file|path|url|data|bytes)?_?(?:name)?s?": (
        "If it holds images, or names files beside the corpus, pass --map 'images={0}'."
    ),
    rf"{_PREFIX}(?:tools|functions|tool_(?:def|spec|schema)[a-z]*)": "To offer them, pass --map 'tools={0}'.",
    r"sys(?:tem)?_?(?:prompt|message|instruction|text)s?": "To send it, pass --map 'system={0}'.",
    rf"{_PREFIX}(?:history|conversations?|dialog(?:ue)?|turns)": (
        "If it holds messages, pass --map 'messages={0}' --map prompt=."
    ),
    rf"{_PREFIX}(?:audio|video|attachment)s?_?(?:file|path|url)?": "Only text and images can be.",
}
"""The names of a corpus's columns that a model may have been meant to get, and what to do."""
_UNSEEN = {
    r"(?:function|tool)_?(?:call|use)s?|actions": "If it holds the model's calls, pass --map 'tool_calls={0}'."
}


class Shapes:
    """What one file shows."""

    def __init__(self, name: str, place: Place, *, answered: bool) -> None:
        self._name, self._place, self._answered = name, place, answered
        self._used: set[str] = set()
        self._odd: dict[tuple[str, str], list[tuple[int, str]]] = {}
        self._near: dict[str, str] = {}
        self._seen = set(_NAMES)
        self._advice: dict[str, str] = {}  # By column, until a row has something in it.

    def add_header(self, layout: Layout) -> None:
        for column, name in layout.unread.items():
            if name not in self._seen:
                self._seen.add(name)
                self._add_column(layout, column, name)
            layout.watched |= column in self._advice

    def _add_column(self, layout: Layout, column: str, name: str) -> None:
        for near in difflib.get_close_matches(name, _MISSPELT, n=1, cutoff=0.85):
            if layout.reads(near.removesuffix("_prompt")):
                self._near[name] = near
                return
        for pattern, advice in (_UNSEEN if self._answered else _UNSENT).items():
            if re.fullmatch(pattern, name):
                self._advice[column] = advice.format(column, layout.name_of("prompt"))

    def watch(self, layout: Layout, cells: Named, prompt: object) -> None:
        """A flag or a count under such a name is only a note about the case, and the prompt may hold a text."""
        for column in [column for column in self._advice if cells.get(column)]:
            if isinstance(prompt, str) and str(cells[column]).strip() in prompt:
                continue
            if (key := word(cells[column])) and key not in TRUTHS and not key.isdecimal():
                fate = "is not read" if self._answered else "is not sent to the model"
                log.warning("%s: %s %s. %s", self._name, list_names([column]), fate, self._advice.pop(column))
        layout.watched = bool(self._advice)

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
                    problems.insist(self._place(number), f'"{column}" {cause} {other}')
            else:
                number, cause = rows[0]
                log.warning('%s: "%s" is only kept as metadata. It %s', self._place(number), column, cause)
        for name, field in sorted(self._near.items()):
            if field.startswith("must_") and field in _CALLS and self._in_use(field):
                problems.insist(self._name, f'"{name}" is not a field. Is it "{field}"? If not, rename it.')
            else:
                log.warning(
                    '%s: "%s" is not a field, so it is only kept as metadata. Is it "%s"?',
                    self._name,
                    name,
                    field,
                )
