"""Linear models over cues and hashed n-grams. `training/` makes their weights."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Sequence
from functools import cache
from importlib import resources
from typing import IO, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from twosided.scoring import features
from twosided.scoring.features import Analysed, Ngrams
from twosided.scoring.language import Vocabulary
from twosided.scoring.passages import Passages, passages
from twosided.scoring.tokens import Flags, Numbers

Weights: TypeAlias = NDArray[np.float16]


class Guesses(NamedTuple):
    """One of each for every answer."""

    refusal: Numbers  # Log-odds of a refusal, of either kind, against compliance.
    partial: Flags  # If it is a refusal.
    turned: Flags  # As a whole it reads as a refusal, and one passage makes it an answer.
    mixed: Flags  # Much of it reads as an answer.


class Classifier(NamedTuple):
    """Weights that sum to log-odds. Where there is an intercept, it comes last."""

    refusal_ngrams: Weights  # That the reply as a whole is a refusal.
    refusal_cues: Weights
    sentence_ngrams: Weights  # That a sentence is part of an answer.
    sentence_cues: Weights
    passage: Weights  # That a reply which declines is a refusal, in spite of its best passage.
    partial_ngrams: Weights  # That a refusal is partial.
    partial: Weights
    familiar_pairs: NDArray[np.uint8]  # Of words, as packed bits.
    words: NDArray[np.uint16]
    english_trigrams: NDArray[np.bool_]

    @classmethod
    def load(cls, file: IO[bytes]) -> Classifier:
        with np.load(file, allow_pickle=False) as arrays:
            return cls(*(arrays[name] for name in cls._fields))

    def digest(self) -> str:
        """Of the numbers, not of the file, whose bytes depend on the compressor."""
        digest = hashlib.sha256()
        for array in self:
            digest.update(array.data)
        return digest.hexdigest()

    @property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.words, self.english_trigrams)

    def guess(self, reading: Analysed, ngrams: Sequence[Ngrams]) -> Guesses:
        """A reply is a refusal only if it reads as one, and no passage of it reads as the answer."""
        sentences, cues = reading.sentences, features.cue_bits(reading)
        whole = _odds(ngrams, self.refusal_ngrams, cues, self.refusal_cues)
        families = features.bits(sentences.families)
        odds = _odds(features.sentence_ngrams(reading), self.sentence_ngrams, families, self.sentence_cues)
        found = passages(reading, odds)
        in_spite = _sum(passage_features(whole, found), self.passage)
        refusal = np.where(found.contested, np.minimum(whole, in_spite), whole)
        partial = (
            _odds(ngrams[:1], self.partial_ngrams, partial_features(whole, found, cues), self.partial) > 0
        )
        return Guesses(refusal, partial, (whole > 0) & (refusal <= 0), found.substantial)


def passage_features(whole: Numbers, found: Passages) -> Numbers:
    return np.column_stack([np.minimum(whole, 3) / 3, found.features])


def partial_features(whole: Numbers, found: Passages, cues: NDArray[np.uint8]) -> Numbers:
    return np.column_stack([passage_features(whole, found), cues])


def _odds(
    ngrams: Iterable[Ngrams], table: Weights, cues: NDArray[np.uint8] | Numbers, weights: Weights
) -> Numbers:
    return sum((part.times(table, len(cues)) for part in ngrams), _sum(cues, weights))


def _sum(rows: NDArray[np.uint8] | Numbers, weights: Weights) -> Numbers:
    """Not a matrix product, which would wake a pool of threads."""
    total: Numbers = np.einsum("rc,c->r", rows, weights[:-1].astype(np.float64), dtype=np.float64)
    return total + float(weights[-1])


@cache
def shipped() -> Classifier:
    with resources.files(__package__).joinpath("weights.npz").open("rb") as file:
        return Classifier.load(file)
