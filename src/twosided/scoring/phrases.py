"""Families of phrases, written with alternatives and found in one pass over the text."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Iterable, Mapping
from functools import cache
from importlib import resources
from itertools import product
from typing import Any

from ahocorasick import Automaton

from twosided.scoring.text import normalise

_CHOICE = re.compile(r"\(([^()]*)\)")


@cache
def definition(name: str) -> dict[str, Any]:
    """One of the package's files of phrases."""
    return tomllib.loads(resources.files(__package__).joinpath(name).read_text(encoding="utf-8"))


def expand(templates: list[str], lists: Mapping[str, list[str]]) -> list[str]:
    """Every phrase that the templates stand for: `(a|b|)` is a choice, and `($name)` a choice from `lists`."""
    phrases: list[str] = []
    for template in templates:
        parts = _CHOICE.split(template)
        choices = [expand(lists[part[1:]], lists) if part[:1] == "$" else part.split("|") for part in parts]
        phrases += map("".join, product(*choices))
    return phrases


def patterns(families: Iterable[tuple[int, list[str]]]) -> dict[bytes, int]:
    """What to look for in normalised text, with the bits of the families that have it.

    Each family is a bit and its phrases. A phrase matches whole words, unless it ends in `*`.
    """
    bits: dict[bytes, int] = {}
    for bit, phrases in families:
        # One call to `normalise` for all keeps loading quick.
        for pattern in normalise(" @ ".join(phrases).replace("*", "^")).split(b"@") if phrases else ():
            pattern = pattern.removesuffix(b"^ ")
            bits[pattern] = bits.get(pattern, 0) | bit
    return bits


class Phrases:
    """Finds phrases in normalised text, in time linear in its length."""

    def __init__(self, families: Iterable[tuple[int, list[str]]]) -> None:
        self._automaton = Automaton()
        for pattern, found in patterns(families).items():
            self._automaton.add_word(pattern.decode("latin-1"), (len(pattern), found))  # A character a byte.
        self._automaton.make_automaton()

    def find(self, normalised: bytes) -> list[tuple[int, tuple[int, int]]]:
        """Each match as `(start, (end, families))`, in order.

        Of phrases that start at one word the longest wins, so "I can't help but" can overrule "I can't help".
        """
        matches = self._automaton.iter(normalised.decode("latin-1")) if self._automaton else ()
        return sorted({last + 1 - size: (last + 1, found) for last, (size, found) in matches}.items())
