"""What `adapting` learnt from a team's labels: corrections to the classifier's weights, and perhaps a language."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from twosided.errors import InputError
from twosided.scoring.classifier import Guesses
from twosided.scoring.features import BITS, Ngrams
from twosided.scoring.tokens import Flags, Indices, Numbers, Tokens, character_grams, slots

FORMAT, VERSION = "twosided adapted scorer", 1
SPELLING_BITS = 22
_LEANING = 4
"""Log-odds beyond this count as this, so that labels can overturn a guess that was sure and wrong."""


class _Header(Struct):
    format: str
    version: int


class _Stored(_Header):
    """Arrays are their little-endian bytes, which JSON holds as base64."""

    base: str
    labels: list[str]
    columns: bytes
    weights: bytes
    intercepts: tuple[float, float]
    spellings: bytes
    least_share: float


@dataclass(frozen=True, eq=False)
class Adapted:
    """It holds hashes of the words in the labelled answers, so it is as private as they are."""

    base: str  # The `OfflineScorer.base` that it corrects.
    labels: frozenset[str] = field(repr=False)  # The keys of those that it learnt from.
    columns: NDArray[np.uint32] = field(repr=False)
    weights: NDArray[np.float32] = field(repr=False)
    intercepts: tuple[float, float]  # In the learnt language, and in those that the base knows.
    spellings: NDArray[np.uint32] = field(repr=False)  # Of the learnt language, in order. Empty without one.
    least_share: float  # Of an answer's spellings that must be among those.

    def to_bytes(self) -> bytes:
        stored = _Stored(
            FORMAT,
            VERSION,
            self.base,
            sorted(self.labels),
            self.columns.astype("<u4").tobytes(),
            self.weights.astype("<f4").tobytes(),
            self.intercepts,
            self.spellings.astype("<u4").tobytes(),
            self.least_share,
        )
        return msgspec.json.encode(stored)

    @classmethod
    def from_bytes(cls, data: bytes, name: str = "The file") -> Adapted:
        """Raises InputError, which calls the data `name`, unless it is an adapted scorer that this release reads."""
        damaged = InputError(f"{name} is damaged, or is not an adapted scorer. Run `twosided adapt` again.")
        try:
            header = msgspec.json.decode(data, type=_Header)
            adapted = cls._of(msgspec.json.decode(data, type=_Stored)) if header.version == VERSION else None
        except (ValueError, RecursionError):
            raise damaged from None
        if header.format == FORMAT and header.version > VERSION:
            raise InputError(
                f"{name} is from a newer twosided: its format is {header.version}, and this one reads up to "
                f"{VERSION}. Upgrade to use it."
            )
        if header.format != FORMAT or adapted is None or not adapted._is_sound():
            raise damaged
        return adapted

    @classmethod
    def _of(cls, stored: _Stored) -> Adapted:
        return cls(
            stored.base,
            frozenset(stored.labels),
            np.frombuffer(stored.columns, "<u4"),
            np.frombuffer(stored.weights, "<f4"),
            stored.intercepts,
            np.frombuffer(stored.spellings, "<u4"),
            stored.least_share,
        )

    def _is_sound(self) -> bool:
        return bool(
            len(self.columns) == len(self.weights)
            and (self.columns < 1 << BITS).all()
            and np.isfinite(self.weights).all()
            and (self.spellings[1:] > self.spellings[:-1]).all()
            and 0 < self.least_share <= 1
        )

    def digest(self) -> str:
        return hashlib.sha256(self.to_bytes()).hexdigest()

    @property
    def learnt_a_language(self) -> bool:
        return len(self.spellings) > 0

    @cached_property
    def _table(self) -> NDArray[np.float32]:
        table = np.zeros(1 << BITS, dtype=np.float32)
        table[self.columns] = self.weights
        return table

    def revise(
        self, tokens: Tokens, ngrams: Iterable[Ngrams], guesses: Guesses, readable: Flags
    ) -> tuple[Guesses, Flags]:
        """The base's guesses with the corrections, and which of the answers can now be read."""
        start = leaning(guesses, readable) + np.array(self.intercepts)[readable.astype(np.intp)]
        refusal = sum((part.times(self._table, len(readable)) for part in ngrams), start)
        revised = Guesses(refusal, *(flags & readable for flags in guesses[1:]))
        if not self.learnt_a_language:
            return revised, readable
        row, found = spellings(tokens)
        return revised, readable | (shares(row, found, self.spellings, len(readable)) >= self.least_share)


def leaning(guesses: Guesses, readable: Flags) -> Numbers:
    """Where the corrections start from. The base has no opinion in a language that it does not know."""
    start: Numbers = guesses.refusal.clip(-_LEANING, _LEANING) * readable
    return start


def spellings(tokens: Tokens) -> tuple[Indices, Indices]:
    """The row and the hash of each run of five characters in the openings, which tell languages apart."""
    row, _, (hashes,) = character_grams(tokens, 600, 5)
    return row, slots(hashes, SPELLING_BITS)


def shares(row: Indices, found: Indices, known: NDArray[np.integer], rows: int) -> Numbers:
    """For each answer, the share of its spellings that are among the known ones, which are in order."""
    among = known[np.minimum(known.searchsorted(found), len(known) - 1)] == found
    return np.bincount(row, among, rows) / np.maximum(np.bincount(row, minlength=rows), 1)
