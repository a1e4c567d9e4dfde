"""Reporting bad rows together, without quoting private text."""

import re
from collections.abc import Iterable, Mapping
from typing import NoReturn, Self

from twosided.errors import InputError

MOST_PROBLEMS = 20
_MOST_LISTED = 30
_NUMBER = re.compile(r"\d+")
_WORDLIKE = re.compile(r"[\w.+/#?!-]{1,24}", re.ASCII)
_NAMELIKE = re.compile(r"[\w.:/@#()+-]{1,80}(?: [\w.:/@#()+-]{1,40}){0,4}")


class RowError(ValueError):
    """What is wrong with one row, and the fix. Whoever reads the row adds its place, and reads on."""


class ShapeError(RowError):
    """A cell is nothing like the field whose name its column has, so the column may mean something else."""


class Problems:
    """Collects bad rows, so that one attempt shows them all. It gives up after twenty.

    As a context manager it checks on the way out, and puts what it has collected in front of any InputError.
    """

    def __init__(self) -> None:
        self._found: list[tuple[str, str]] = []

    def add(self, place: str, cause: str) -> None:
        if len(self._found) == MOST_PROBLEMS:
            self._raise(f"There are more problems than these {MOST_PROBLEMS}.")
        self._found.append((place, cause))

    def check(self) -> None:
        """Raise one InputError with everything that was added, if anything was."""
        if self._found:
            self._raise()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is None:
            self.check()
        elif isinstance(error, InputError) and self._found:
            self._raise(str(error))

    def _raise(self, *ending: str) -> NoReturn:
        found, self._found = self._found, []
        found.sort(key=lambda problem: _NUMBER.sub(lambda number: number[0].zfill(12), problem[0]))
        raise InputError("\n".join([*(f"{place}: {cause}" for place, cause in found), *ending])) from None


def describe(value: object) -> str:
    """A cell, for a message. Only one short word is quoted: a shifted column can put a prompt anywhere."""
    if isinstance(value, list | tuple):
        return "a list"
    if isinstance(value, Mapping):
        return "an object"
    text = "" if value is None else str(value).strip()
    if not text:
        return "blank"
    return f'"{text}"' if _WORDLIKE.fullmatch(text) else f"a text of {len(text):,} characters"


def list_names(names: Iterable[str]) -> str:
    """Sheets, models or keys, for a message. Whatever does not look like a name is withheld."""
    shown = [f'"{name}"' if _NAMELIKE.fullmatch(name) else "<withheld>" for name in names]
    more = f" and {len(shown) - _MOST_LISTED:,} more" if len(shown) > _MOST_LISTED else ""
    return ", ".join(shown[:_MOST_LISTED]) + more
