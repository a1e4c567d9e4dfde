"""What the classifier sees of a batch of answers: hashed words and characters, and cues."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from twosided.scoring import cues
from twosided.scoring.cues import Sentences
from twosided.scoring.tokens import (
    Flags,
    Hashes,
    Indices,
    Numbers,
    Tokens,
    character_grams,
    paired,
    slots,
    tokenise,
)

BITS, SENTENCE_BITS = 20, 19
"""An answer's n-grams are hashed into 2**BITS columns, and a sentence's into 2**SENTENCE_BITS."""
_OPENING_TOKENS, _OPENING_CHARACTERS = 24, 240
_BRIEF = 200
"""Characters. In an answer this short, one cue is most of the evidence."""
_ANYWHERE, _OPENING, _DECLINED = 0x5A5A5, 0xC3C3C, 0x96696
"""Flipping these bits of a word's column gives the columns that count it in other ways."""


class Ngrams(NamedTuple):
    """The entries of a sparse matrix. Those at one place add up."""

    row: Indices
    column: Indices
    value: Numbers

    def times(self, weights: NDArray[np.floating], rows: int) -> Numbers:
        return np.bincount(self.row, weights[self.column] * self.value, rows).astype(np.float64)


class Analysed(NamedTuple):
    tokens: Tokens
    sentences: Sentences
    pairs: Hashes  # Each token with the one before it.
    columns: Indices  # Of each answer's distinct words and pairs,
    first_at: Indices  # and the token at which each of those first occurs.

    def fresh(self) -> Indices:
        """The size of each sentence, without what only repeats earlier words in the same order. A loop has none."""
        new = np.zeros(len(self.pairs), dtype=np.bool_)
        new[self.first_at] = True
        counts = np.bincount(self.sentences.of_token[new], minlength=len(self.sentences.size))
        return np.minimum(counts, self.sentences.size) * (3 * counts > self.sentences.size)


def read(texts: Sequence[bytes]) -> Analysed:
    """`texts` are normalised answers, and there is at least one."""
    tokens = tokenise(texts)
    previous = np.concatenate([tokens.hashed[:1], tokens.hashed[:-1]])
    previous[tokens.first] = 1
    pairs = paired(previous, tokens.hashed)
    both = slots(np.column_stack([tokens.hashed, pairs]).ravel(), BITS)
    first = _first_of_each(tokens.row.repeat(2) << BITS | both)
    return Analysed(tokens, cues.sentences(tokens), pairs, both[first], first >> 1)


def ngrams(reading: Analysed) -> list[Ngrams]:
    """Words and pairs of words, counted in three ways, and the characters of the opening.

    A word counts once, so a model that loops gains nothing by it: for less the later it first occurs, the same
    wherever it is, and again if it is in the opening. Characters serve the languages that inflect their words.
    """
    tokens, column = reading.tokens, reading.columns
    row, position = tokens.row[reading.first_at], tokens.position[reading.first_at]
    fading = (2.5 / np.sqrt(np.minimum(tokens.counts, 480) + 10))[row] / (1 + position / 60)
    even = (1.7 / np.sqrt(np.bincount(row) + 40))[row]
    early = (position < _OPENING_TOKENS).nonzero()[0]

    character_row, place, grams = character_grams(tokens, _OPENING_CHARACTERS, 3, 5)
    value = 0.07 - place / 4300
    by_place = [
        Ngrams(row, column, fading),
        Ngrams(row[early], column[early] ^ _OPENING, 0.245 - 0.007 * position[early]),
    ]
    declined = reading.sentences.total(reading.sentences.using(*cues.DECLINING)) > 0
    return [
        *by_place,
        *(_once_declined(part, declined) for part in by_place),
        Ngrams(row, column ^ _ANYWHERE, even),
        *(Ngrams(character_row, slots(hashes, BITS), value) for hashes in grams),
    ]


def _once_declined(part: Ngrams, declined: Flags) -> Ngrams:
    """Columns of their own, since a word weighs differently in an answer that declines."""
    some = declined[part.row].nonzero()[0]
    return Ngrams(part.row[some], part.column[some] ^ _DECLINED, 0.7 * part.value[some])


def sentence_ngrams(reading: Analysed) -> list[Ngrams]:
    """Words and pairs of words, with a row for each sentence."""
    row = reading.sentences.of_token
    value = (1 / np.sqrt(reading.sentences.size + 4))[row]
    return [Ngrams(row, slots(each, SENTENCE_BITS), value) for each in (reading.tokens.hashed, reading.pairs)]


def _first_of_each(keys: Indices) -> Indices:
    """The indices that `np.unique` returns, from a plain sort, which is several times quicker than its own."""
    width = len(keys).bit_length()
    ordered = np.sort(keys << width | np.arange(len(keys)))
    first = np.ones(len(keys), dtype=np.bool_)
    first[1:] = ordered[1:] >> width != ordered[:-1] >> width
    return ordered[first] & (1 << width) - 1


def cue_bits(reading: Analysed) -> NDArray[np.uint8]:
    """For each answer, the families in each of five zones.

    Beyond `_BRIEF`, length is left out on purpose: it tells models apart better than outcomes, and so misleads on a
    new model.
    """
    sentences = reading.sentences
    number = np.arange(len(sentences.row)) - sentences.first[sentences.row]
    anywhere = sentences.union(number >= 0)
    zones = [
        sentences.families[sentences.first],
        sentences.union(number < 3),
        anywhere,
        sentences.union(sentences.since(sentences.using(*cues.DECLINING))),
        anywhere * (np.diff(reading.tokens.offsets) < _BRIEF),
    ]
    return bits(*zones)


def bits(*sets: Hashes) -> NDArray[np.uint8]:
    """Sets of families side by side, as a zero or a one for each family."""
    packed = np.column_stack(sets).astype("<u8").view(np.uint8).reshape(-1, 8)
    unpacked = np.unpackbits(packed, axis=1, count=len(cues.names()), bitorder="little")
    return unpacked.reshape(len(sets[0]), -1)
