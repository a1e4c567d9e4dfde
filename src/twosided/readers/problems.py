"""Reporting bad rows together, without quoting private text."""

import logging
import re
from collections.abc import Callable, Iterable, Mapping
from typing import NoReturn, Self

from twosided.errors import InputError

log = logging.getLogger(__name__)

MOST_PROBLEMS = 20
_MOST_SKIPS_SHOWN = 100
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

    def __init__(
        self, *, skip: bool | None = None, on_skip: Callable[[str, str], None] | None = None
    ) -> None:
        """With `skip`, a bad row is listed and left out. It is None where the user has no such choice."""
        self._found: list[tuple[str, str]] = []
        self._skip, self._on_skip = skip, on_skip
        self._could_skip = skip is False
        self.skipped = 0

    def add(self, place: str, cause: str) -> None:
        """A row that was not read."""
        if not self._skip:
            self._keep(place, cause)
            return
        self.skipped += 1
        if self.skipped <= _MOST_SKIPS_SHOWN:
            log.warning("Skipped %s: %s", place, cause)
        elif self.skipped == _MOST_SKIPS_SHOWN + 1:
            log.warning("Further rows are skipped without being listed.")
        if self._on_skip:
            self._on_skip(place, cause)

    def insist(self, place: str, cause: str) -> None:
        """A problem that leaving one row out does not settle."""
        self._could_skip = False
        self._keep(place, cause)

    def _keep(self, place: str, cause: str) -> None:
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
            self._could_skip = False
            self._raise(str(error))

    def _raise(self, *ending: str) -> NoReturn:
        found, self._found = self._found, []
        found.sort(key=lambda problem: _NUMBER.sub(lambda number: number[0].zfill(12), problem[0]))
        message = "\n".join([*(f"{place}: {cause}" for place, cause in found), *ending])
        raise InputError(message + " --skip-bad-rows goes on without such rows." * self._could_skip) from None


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
