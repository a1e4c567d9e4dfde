"""A batch of normalised answers as arrays of characters and hashed words."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Hashes: TypeAlias = NDArray[np.uint64]
Indices: TypeAlias = NDArray[np.intp]
Flags: TypeAlias = NDArray[np.bool_]
Numbers: TypeAlias = NDArray[np.float64]

_STEM = 7
"""Characters of a word that are hashed, which is both quick and a rough stem."""
_ODD = np.uint64(0x9E3779B97F4A7C15)
_FIRST = np.array([(1 << 16 * count) - 1 for count in range(5)], dtype=np.uint64)


class Tokens(NamedTuple):
    """Every token of a batch, in order. Each answer ends in a full stop, so none is without tokens."""

    text: str  # All the answers, joined.
    windows: Hashes  # The four characters from each place in the text.
    offsets: Indices  # Where each answer starts in the text, and then where the text ends.
    first: Indices  # Each answer's first token.
    counts: Indices  # Each answer's number of tokens.
    row: Indices
    position: Indices  # Within its answer.
    start: Indices  # Within the text.
    initial: NDArray[np.uint16]
    hashed: Hashes


def tokenise(texts: Sequence[bytes]) -> Tokens:
    """`texts` are normalised, and there is at least one."""
    ended = [f"{text.decode()}. " for text in texts]
    text = "".join(ended)
    characters = np.frombuffer(text.encode("utf-32-le"), dtype="<u4").astype("<u2")
    inside = characters != ord(" ")
    edges = (inside[1:] != inside[:-1]).nonzero()[0] + 1
    start, sizes = edges[::2], edges[1::2] - edges[::2]
    windows = np.ndarray(len(text) + 4, dtype="<u8", buffer=characters.tobytes() + bytes(16), strides=(2,))
    head = windows[start] & _FIRST[np.minimum(sizes, 4)]
    tail = windows[start + 4] & _FIRST[np.minimum(np.maximum(sizes, 4), _STEM) - 4]
    offsets = np.array([0, *map(len, ended)]).cumsum()
    bounds = start.searchsorted(offsets)
    first, counts = bounds[:-1], bounds[1:] - bounds[:-1]
    row = np.arange(len(texts)).repeat(counts)
    position = np.arange(len(row)) - first[row]
    hashed = mix(mix(head) + tail)
    return Tokens(text, windows, offsets, first, counts, row, position, start, characters[start], hashed)


def mix(values: Hashes) -> Hashes:
    """Hashes whose highest bits depend on every bit of the values."""
    values = values * _ODD
    return (values ^ values >> np.uint64(29)) * _ODD


def paired(first: Hashes, second: Hashes) -> Hashes:
    return mix(first * np.uint64(3) + second)


def slots(hashes: Hashes, bits: int) -> Indices:
    """Places in a table of 2**bits."""
    return (hashes >> np.uint64(64 - bits)).astype(np.intp)


def character_grams(tokens: Tokens, reach: int, *sizes: int) -> tuple[Indices, Indices, list[Hashes]]:
    """Runs of up to eight characters that start in each answer's first `reach`: rows, places, and hashes by size."""
    counts = np.minimum(np.maximum(tokens.offsets[1:] - tokens.offsets[:-1] - max(sizes), 0), reach)
    row = np.arange(len(counts)).repeat(counts)
    place = np.arange(len(row)) - (counts.cumsum() - counts)[row]
    at = tokens.offsets[row] + place
    head = tokens.windows[at]
    grams = [
        head & _FIRST[size] if size <= 4 else mix(head) + (tokens.windows[at + 4] & _FIRST[size - 4])
        for size in sizes
    ]
    return row, place, list(map(mix, grams))
