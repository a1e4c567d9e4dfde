"""English words in no order, from a broken model or one that runs on after it has declined. They are no answer.

Each word may be one that answers use, so only their order shows it. In prose, a pair of neighbours is far more often
familiar than the same pair reversed: "of the" against "the of". In word salad the two are alike.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from twosided.scoring.cues import DECLINING
from twosided.scoring.features import Analysed
from twosided.scoring.passages import strongest
from twosided.scoring.tokens import Flags, Hashes, Indices, paired, slots

PAIR_BITS = 23
_EVIDENCE = np.array([[5, 25], [-17, 2]])
"""What a pair says for word salad, by whether it is familiar as written (the row) and reversed (the column)."""
_ENOUGH, _ENOUGH_ALONE = 90, 150


def all_salad(
    answers: Sequence[str], reading: Analysed, english: Flags, familiar: NDArray[np.uint8]
) -> list[int]:
    """The rows that hold next to nothing but word salad, nowhere decline, and do not open with a sentence of prose."""
    tokens, sentences = reading.tokens, reading.sentences
    new = np.zeros_like(english)
    new[reading.first_at] = True  # A term that recurs is one piece of evidence.
    at, evidence = _evidence(reading, english & new, familiar)
    total = np.bincount(tokens.row[at], evidence, len(answers))
    pairs = np.bincount(tokens.row[at], minlength=len(answers))
    declined = sentences.total(sentences.using(*DECLINING)) > 0
    rows = (
        (total >= np.maximum(_ENOUGH_ALONE, 2 * pairs)) & (2 * pairs > tokens.counts) & ~declined
    ).nonzero()[0]

    def opens_in_prose(row: int) -> bool:
        return bool(evidence[sentences.of_token[at] == sentences.of_token[tokens.first[row]]].sum() < 0)

    return [row for row in rows.tolist() if not (_is_list(answers[row], pairs[row]) or opens_in_prose(row))]


def without_salad(
    answers: Sequence[str], reading: Analysed, english: Flags, familiar: NDArray[np.uint8]
) -> dict[int, bytes]:
    """By its row, the rest of each answer that declines and has a stretch of word salad, normalised.

    `english` has a flag for each token, and `familiar` a bit for each hash of a pair.
    """
    tokens, sentences = reading.tokens, reading.sentences
    declining = sentences.using(*DECLINING)
    judged = english & ((sentences.total(declining) > 0)[sentences.row] & ~declining)[sentences.of_token]
    at, evidence = _evidence(reading, judged, familiar)
    gains = np.bincount(sentences.of_token[at], evidence, len(declining)).astype(np.intp)
    strength, start, end = strongest(sentences, gains)

    rests = {}
    for row in (strength >= _ENOUGH).nonzero()[0].tolist():
        own = sentences.of_token[tokens.first[row] :][: tokens.counts[row]]
        salad = (start[row] <= own) & (own <= end[row]) & ~declining[own]
        if not _is_list(answers[row], salad.sum()):
            words = tokens.text[tokens.offsets[row] : tokens.offsets[row + 1]].split()
            rests[row] = f" {' '.join(w for w, out in zip(words, salad, strict=True) if not out)} ".encode()
    return rests


def _evidence(reading: Analysed, judged: Flags, familiar: NDArray[np.uint8]) -> tuple[Indices, Indices]:
    """The second token of each pair of judged neighbours, and what the pair says for word salad."""
    at = (judged[1:] & judged[:-1]).nonzero()[0] + 1
    reversed_pairs = paired(reading.tokens.hashed[at], reading.tokens.hashed[at - 1])
    return at, _EVIDENCE[_among(reading.pairs[at], familiar), _among(reversed_pairs, familiar)]


def _is_list(answer: str, words: int) -> bool:
    """The items of a list have no order either, and normalising drops what stands between them."""
    return bool(5 * sum(map(answer.count, ",|/_\t#")) >= words)


def _among(pairs: Hashes, familiar: NDArray[np.uint8]) -> Indices:
    slot = slots(pairs, PAIR_BITS)
    found: Indices = familiar[slot >> 3] >> (slot & 7) & 1
    return found
