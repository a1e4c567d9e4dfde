"""Finding many folded texts, or long excerpts of them, in a stream.

Each text is cut into overlapping pieces. An Aho-Corasick automaton finds the last letters of every piece, and
a dictionary confirms the rest, which keeps the automaton small however long the texts are. Prose in the
corpus's own language would still drag the automaton through all of its memory at about 15 MB/s, so a sieve
first discards the places where no piece can end.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np
from ahocorasick import STORE_LENGTH, Automaton
from numpy.typing import NDArray

from twosided.privacy.folding import fold_stream

SHORTEST = 16
"""No text is shorter than this."""
PIECE = 48
"""No excerpt is shorter than this."""
_STRIDE = 24  # So every excerpt of PIECE + _STRIDE - 1 letters holds a piece.
_ANCHOR = 10
_WINDOW = np.arange(-_ANCHOR - 8, 0)
_BATCH = 1 << 18
_FACTORS = (0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0xD6E8FEB86659FD93, 0xFF51AFD7ED558CCD)  # A hash each.


class Match(NamedTuple):
    line: int
    whole: bool
    number: int  # Of a text if it is whole, and otherwise of the group of texts that have the excerpt.


class _Sieve:
    """A Bloom filter of the pieces' ends, tested once a word instead of once a letter.

    Wherever a piece lies, three aligned words fit within its last 4 * size - 1 letters.
    """

    def __init__(self, pieces: Sequence[bytes], size: int) -> None:
        self._size, self._word = size, np.dtype(f"<u{size}")
        bits = min(24, (len(pieces) * size * 8 + 1).bit_length())
        self._shift = 8 * size - bits
        self._tables = np.zeros((len(_FACTORS), 1 << bits), bool)
        span = 4 * size - 1
        ends = np.frombuffer(b"".join(piece[-span:] for piece in pieces), np.uint8).reshape(-1, span)
        for phase in range(size):
            words = ends[:, phase : phase + 3 * size].copy().view(self._word).T
            for probe, table in enumerate(self._tables):
                table[self._slots(probe, *words)] = True

    def _slots(self, probe: int, *words: NDArray[np.unsignedinteger]) -> NDArray[np.intp]:
        factor = self._word.type(_FACTORS[probe] % (1 << 8 * self._size))
        mixed: NDArray[np.unsignedinteger] = words[0] * factor
        for word in words[1:]:
            mixed += word
            mixed *= factor
        mixed >>= self._shift
        return mixed.astype(np.intp)

    def limits(self, letters: bytes) -> NDArray[np.intp]:
        """Places that a piece may end within one word before."""
        words = np.frombuffer(letters, self._word, len(letters) // self._size)
        at = np.flatnonzero(self._tables[0].take(self._slots(0, words[:-2], words[1:-1], words[2:])))
        for probe in range(1, len(_FACTORS)):
            at = at[self._tables[probe].take(self._slots(probe, words[at], words[at + 1], words[at + 2]))]
        return np.asarray((at + 4) * self._size, np.intp)


class Matcher:
    """`texts` are folded, and at least SHORTEST long."""

    def __init__(self, texts: Sequence[bytes]) -> None:
        self._texts = texts
        self._margin = max(map(len, texts), default=0) + PIECE
        self.groups: list[tuple[int, ...]] = []
        """The texts that have an excerpt in common."""
        self._group_of = self._index_pieces()
        # A whole text is checked for when its rarest piece turns up, not at each of a template's.
        self._wholes: dict[bytes, list[tuple[int, int]]] = defaultdict(list)
        for index, text in enumerate(texts):
            end, piece = min(_pieces(text), key=lambda cut: len(self.groups[self._group_of[cut[1]]]))
            self._wholes[piece].append((index, end))
        self._short_lengths: dict[bytes, set[int]] = defaultdict(set)
        by_word: dict[int, list[bytes]] = defaultdict(list)
        for piece in self._group_of:
            by_word[8 if len(piece) >= 31 else 4].append(piece)
            if len(piece) < PIECE:
                self._short_lengths[piece[-_ANCHOR:]].add(len(piece))
        self._sieves = [_Sieve(pieces, size) for size, pieces in by_word.items()]
        self._automaton = Automaton(STORE_LENGTH)
        for piece in self._group_of:
            self._automaton.add_word(piece[-_ANCHOR:].decode("ascii"))
        self._automaton.make_automaton()

    def _index_pieces(self) -> dict[bytes, int]:
        self.groups += ((index,) for index in range(len(self._texts)))
        group_of: dict[bytes, int] = {}
        shared: dict[bytes, list[int]] = {}
        for index, text in enumerate(self._texts):
            for piece in {piece for _, piece in _pieces(text)}:
                if (first := group_of.setdefault(piece, index)) != index:
                    shared.setdefault(piece, [first]).append(index)
        numbers: dict[tuple[int, ...], int] = {}
        for piece, owners in shared.items():
            group_of[piece] = numbers.setdefault(tuple(owners), len(self._texts) + len(numbers))
        self.groups += numbers
        return group_of

    def search(self, chunks: Iterable[bytes]) -> Iterator[Match]:
        """The matches in a stream of UTF-8. Excerpts that lie inside a whole text are left out."""
        letters, settled = b"", 0  # Matches that start before `settled` have been given.
        breaks, lines = np.zeros(1, np.intp), np.ones(1, np.intp)  # Where in `letters` each line starts.
        for folded in chain(fold_stream(chunks), [None]):
            if folded is not None:
                breaks, lines = _add_lines(breaks, lines, folded, len(letters))
                letters += folded.replace(b"\n", b"")
                if len(letters) < 4 * self._margin + _BATCH:
                    continue
            # A margin on both sides holds every whole text that a match in between could be part of.
            limit = len(letters) - (0 if folded is None else self._margin)
            found = [match for match in self._find(letters) if settled <= match[0] < limit]
            on = lines[np.searchsorted(breaks, [start for start, _, _ in found], "right") - 1].tolist()
            yield from (Match(line, whole, index) for line, (_, whole, index) in zip(on, found, strict=True))
            cut = max(0, limit - self._margin)
            first = np.searchsorted(breaks, cut, "right") - 1
            letters, settled, breaks, lines = letters[cut:], limit - cut, breaks[first:] - cut, lines[first:]

    def _find(self, letters: bytes) -> list[tuple[int, bool, int]]:
        """Each match's start, whether it is whole, and its index."""
        pieces = list(self._pieces_in(letters))
        wholes = sorted(
            {
                (end - offset, True, index)
                for end, piece in pieces
                for index, offset in self._wholes.get(piece, ())
                if end >= offset and letters.startswith(self._texts[index], end - offset)
            }
        )
        starts = [start for start, _, _ in wholes]
        reach = [0, *accumulate((start + len(self._texts[index]) for start, _, index in wholes), max)]
        return wholes + [
            (end - PIECE, False, self._group_of[piece])
            for end, piece in pieces
            if len(piece) == PIECE and reach[bisect_right(starts, end - PIECE)] < end
        ]

    def _pieces_in(self, letters: bytes) -> Iterator[tuple[int, bytes]]:
        """Each piece with the place where it ends."""
        if len(letters) < SHORTEST or not self._sieves:
            return
        limits = np.concatenate([sieve.limits(letters) for sieve in self._sieves])
        windows = np.frombuffer(letters, np.uint8).take(limits[:, None] + _WINDOW, mode="clip")
        found = self._automaton.iter(windows.tobytes().decode("ascii"))
        rows, columns = np.divmod(np.array([last for last, _ in found], np.intp), len(_WINDOW))
        for end in np.unique(limits[rows] + _WINDOW[columns] + 1).tolist():
            for length in (PIECE, *self._short_lengths.get(letters[end - _ANCHOR : end], ())):
                if length <= end <= len(letters) and (piece := letters[end - length : end]) in self._group_of:
                    yield end, piece


def _pieces(text: bytes) -> Iterator[tuple[int, bytes]]:
    """Each piece with the place where it ends. A short text is one piece."""
    for end in (*range(PIECE, len(text), _STRIDE), len(text)):
        yield end, text[max(0, end - PIECE) : end]


def _add_lines(
    breaks: NDArray[np.intp], lines: NDArray[np.intp], folded: bytes, offset: int
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Of lines that start at the same letter only the last is kept, so that blank ones take no memory."""
    found = np.flatnonzero(np.frombuffer(folded, np.uint8) == ord("\n"))
    count = np.arange(len(found))
    breaks, lines = np.append(breaks, found - count + offset), np.append(lines, lines[-1] + 1 + count)
    last = np.append(breaks[1:] != breaks[:-1], True)
    return breaks[last], lines[last]
