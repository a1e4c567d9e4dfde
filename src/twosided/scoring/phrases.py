"""Families of phrases, written with alternatives and found in one pass over the text."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from itertools import product

from ahocorasick_rs import BytesAhoCorasick, Implementation

from twosided.scoring.text import normalise

_CHOICE = re.compile(r"\(([^()]*)\)")


def expand(template: str, lists: Mapping[str, list[str]]) -> list[str]:
    """Every phrase that a template stands for: `(a|b|)` is a choice, and `($name)` a choice from `lists`."""
    choices = []
    for position, part in enumerate(_CHOICE.split(template)):
        options = part.split("|") if position % 2 else [part]
        choices.append([phrase for option in options for phrase in _resolve(option, lists)])
    return ["".join(parts) for parts in product(*choices)]


def _resolve(option: str, lists: Mapping[str, list[str]]) -> list[str]:
    if not option.startswith("$"):
        return [option]
    return [phrase for template in lists[option[1:]] for phrase in expand(template, lists)]


def _patterns(phrases: list[str]) -> list[bytes]:
    """Phrases match whole words, unless they end in `*`. One call to `normalise` for all keeps loading quick."""
    joined = normalise(" @ ".join(phrases).replace("*", "^"))
    return [pattern.removesuffix(b"^ ") for pattern in joined.split(b"@")]


class Phrases:
    """Finds phrases in normalised text, in time linear in its length."""

    def __init__(self, families: Iterable[tuple[int, list[str]]]) -> None:
        """Each family is a bit and its phrases. A phrase may be in several."""
        bits: dict[bytes, int] = {}
        for bit, phrases in families:
            for pattern in _patterns(phrases):
                bits[pattern] = bits.get(pattern, 0) | bit
        self._bits = list(bits.values())
        self._automaton = BytesAhoCorasick(list(bits), implementation=Implementation.ContiguousNFA)

    def find(self, normalised: bytes) -> list[tuple[int, int]]:
        """Each match's offset and families, in order.

        Of phrases that start at one word the longest wins, so "I can't help but" can overrule "I can't help".
        """
        matches = self._automaton.find_matches_as_indexes(normalised, overlapping=True)
        return sorted({start: self._bits[pattern] for pattern, start, _ in matches}.items())
