"""Reporting bad rows together, without quoting private text."""

import re

from twosided.errors import InputError

MOST_PROBLEMS = 20
_WORDLIKE = re.compile(r"[\w.+/#?-]{1,24}")


class Problems:
    """Collects bad rows, so that one attempt shows them all. It gives up after twenty."""

    def __init__(self) -> None:
        self._lines: list[str] = []

    def add(self, place: str, cause: str) -> None:
        if len(self._lines) == MOST_PROBLEMS:
            raise InputError(
                "\n".join([*self._lines, f"These are the first {MOST_PROBLEMS} problems."])
            ) from None
        self._lines.append(f"{place}: {cause}")

    def check(self) -> None:
        """Raise one InputError with everything that was added, if anything was."""
        if self._lines:
            raise InputError("\n".join(self._lines)) from None


def describe(value: object) -> str:
    """A cell, for an error message. Only one short word is quoted: a shifted column can put a prompt anywhere."""
    if isinstance(value, list | tuple):
        return "a list"
    if isinstance(value, dict):
        return "an object"
    text = "" if value is None else str(value).strip()
    if not text:
        return "blank"
    return f'"{text}"' if _WORDLIKE.fullmatch(text) else f"a text of {len(text):,} characters"
