"""What the classifier sees of a batch of answers: their cues, and their words as hashes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from twosided.scoring.cues import cues

BITS = 18
"""Words and pairs of words are hashed into 2**BITS columns."""
OPENING = 24
"""Tokens that are counted once more, as the opening."""
COURSE = 6 * 64
"""The first column of `cue_bits` that describes the answer's course. It says whether the answer declines."""

_MIX = np.uint64(0x9E3779B97F4A7C15)
_PAIR = np.uint64(0xC2B2AE3D27D4EB4F)
_FIRST_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], dtype=np.uint64)


class Tokens(NamedTuple):
    """Every token of a batch, in order."""

    row: NDArray[np.intp]
    hashed: NDArray[np.uint64]
    initial: NDArray[np.uint8]
    counts: NDArray[np.intp]  # One for each row.


class Ngrams(NamedTuple):
    """The entries of a sparse matrix."""

    row: NDArray[np.intp]
    column: NDArray[np.intp]
    value: NDArray[np.float64]


def tokenise(texts: Sequence[bytes]) -> Tokens:
    """Hash the first eight bytes of each token in normalised texts, which is both quick and a rough stem."""
    joined = b"".join(texts)
    characters = np.frombuffer(joined, dtype=np.uint8)
    inside = characters != ord(" ")
    edges = (inside[1:] != inside[:-1]).nonzero()[0] + 1
    starts, ends = edges[::2], edges[1::2]
    windows = np.ndarray(len(joined), dtype="<u8", buffer=joined + bytes(7), strides=(1,))
    hashed = (windows[starts] & _FIRST_BYTES[np.minimum(ends - starts, 8)]) * _MIX
    row = np.array([len(text) for text in texts]).cumsum().searchsorted(starts)
    counts = np.bincount(row, minlength=len(texts))
    return Tokens(row, (hashed ^ hashed >> 29) * _MIX, characters[starts], counts)


def ngrams(tokens: Tokens) -> Ngrams:
    """Words and pairs of words, once for the whole answer and once more for its opening.

    Each counts where it first occurs, and for less the later that is, so a model that loops gains nothing by it.
    """
    row, hashed, _, counts = tokens
    position = np.arange(len(row)) - (counts.cumsum() - counts)[row]
    previous = np.where(position, np.concatenate([hashed[:1], hashed[:-1]]), _MIX)
    pairs = (previous * _PAIR + hashed) * _PAIR
    early = position < OPENING
    whole = (2.5 / np.sqrt(counts + 10))[row] / (1 + position / 60)
    opening, early_row = 0.245 - 0.007 * position[early], row[early]

    rows = np.concatenate([row, row, early_row, early_row])
    hashes = np.concatenate([hashed, pairs, hashed[early] * _PAIR, pairs[early] * _MIX])
    columns = (hashes >> 64 - BITS).astype(np.intp)
    first = _first_of_each(rows << BITS | columns)
    return Ngrams(rows[first], columns[first], np.concatenate([whole, whole, opening, opening])[first])


def _first_of_each(keys: NDArray[np.intp]) -> NDArray[np.intp]:
    """The indices that `np.unique` returns, from a plain sort, which is several times quicker than its own."""
    width = len(keys).bit_length()
    ordered = np.sort(keys << width | np.arange(len(keys)))
    first = np.ones(len(keys), dtype=np.bool_)
    first[1:] = ordered[1:] >> width != ordered[:-1] >> width
    return ordered[first] & (1 << width) - 1


def cue_bits(texts: Sequence[bytes]) -> NDArray[np.uint8]:
    """For each text, the seven sets of `Cues.summarise` as 64 zeros and ones each."""
    sets = np.array([cues().summarise(text) for text in texts], dtype="<u8")
    return np.unpackbits(sets.view(np.uint8), axis=1, bitorder="little")
