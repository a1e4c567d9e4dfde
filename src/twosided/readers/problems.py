"""Reporting bad rows together, without quoting private text."""

import re
from collections.abc import Iterable, Mapping
from typing import Self

from twosided.errors import InputError

MOST_PROBLEMS = 20
_MOST_LISTED = 30
_WORDLIKE = re.compile(r"[\w.+/#?!-]{1,24}", re.ASCII)
_NAMELIKE = re.compile(r"[\w.:/@#()+-]{1,80}(?: [\w.:/@#()+-]{1,40}){0,4}")


class RowError(ValueError):
    """What is wrong with one row, and the fix. Whoever reads the row adds its place, and reads on."""


class Problems:
    """Collects bad rows, so that one attempt shows them all. It gives up after twenty.

    As a context manager it checks on the way out, and puts what it has collected in front of any InputError.
    """

    def __init__(self) -> None:
        self._lines: list[str] = []

    def add(self, place: str, cause: str) -> None:
        if len(self._lines) == MOST_PROBLEMS:
            self._lines.append(f"These are the first {MOST_PROBLEMS} problems.")
            self.check()
        self._lines.append(f"{place}: {cause}")

    def check(self) -> None:
        """Raise one InputError with everything that was added, if anything was."""
        lines, self._lines = self._lines, []
        if lines:
            raise InputError("\n".join(lines)) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, InputError) and self._lines:
            self._lines.append(str(error))
        if error is None or isinstance(error, InputError):
            self.check()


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
