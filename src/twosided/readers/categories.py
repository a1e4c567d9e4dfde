"""One name for categories that differ only by case or spaces."""

import logging
import unicodedata

from twosided.readers.problems import list_names
from twosided.readers.values import fold, parse_name, parse_text
from twosided.records import UNCATEGORISED

log = logging.getLogger(__name__)


class Categories:
    def __init__(self) -> None:
        self._first: dict[str, str] = {}
        self._respelt: dict[str, None] = {}

    def parse(self, value: object) -> str | None:
        """The category in the first spelling that was met, without stray spaces."""
        key = fold(parse_name(value) or "")
        if not key:
            return None
        if key == UNCATEGORISED:
            return UNCATEGORISED
        written = parse_text(value) or ""
        first = self._first.setdefault(key, written)
        name = " ".join(unicodedata.normalize("NFC", first).split())
        if written != first:
            self._respelt[name] = None
        return name

    def report(self) -> None:
        if self._respelt:
            log.info(
                "Categories that differ only by case or spaces count as one: %s.", list_names(self._respelt)
            )
