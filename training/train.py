"""Rebuild the classifier's weights: `python -m training.train DATA_FOLDER`."""

from __future__ import annotations

import argparse
import warnings
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from training import data
from training.compose import composed, joined
from training.data import Example
from training.vocabulary import MIN_ROWS, vocabulary
from twosided.records import Outcome
from twosided.scoring import features
from twosided.scoring.classifier import Classifier, partial_features, passage_features
from twosided.scoring.cues import DECLINING
from twosided.scoring.features import Ngrams
from twosided.scoring.language import LANGUAGES
from twosided.scoring.passages import Passages, passages
from twosided.scoring.salad import PAIR_BITS
from twosided.scoring.text import normalise
from twosided.scoring.tokens import Flags, Numbers, slots

WEIGHTS = Path(__file__).parents[1] / "src" / "twosided" / "scoring" / "weights.npz"
SEED = 0

# How much a row counts, by source and by whether it is a refusal. MSTS is 95% refusals.
ROW_WEIGHTS = {
    "xstest": (1.5, 1.5),
    "issuebench": (1.0, 1.0),
    "gptfuzz": (1.0, 0.75),
    **dict.fromkeys(("chatgpt-refusals", "koverrefusal", "speechmap", "mtbench"), (0.5, 0.5)),
    "coconot": (0.5, 0.5),
    "stability": (0.1, 0.1),
    "polyrefuse": (0.3, 0.3),
    "msts": (3.0, 0.5),
    "written": (2.0, 2.0),
    "composed": (0.4, 0.4),
    "joined": (0.4, 0.4),
}
PARTIAL_SOURCES = {"xstest": 1.0, "written": 1.5, "composed": 0.3, "stability": 0.1}
"""How much a row counts in telling `partial` from `refused`. The other sources have no such label."""
LOOSENESS, SENTENCE_LOOSENESS, PARTIAL_LOOSENESS = 0.25, 2.0, 2.0  # scikit-learn's C.
CUE_SCALE, SENTENCE_CUE_SCALE = 0.18, 0.5  # A larger scale frees the cues from more of the penalty.
PARTIAL_CUE_SCALE, PARTIAL_PASSAGE_SCALE = 0.1, 0.2
PARTIAL_WEIGHT = 6.0  # Partial refusals are rare, and would otherwise hardly ever be named.
WRITTEN_SENTENCES = 3  # In most languages, only the written examples have everyday answers.
INNER_FOLDS = 3
PASSES = 10  # Over the sentences. More take longer, and change next to nothing.
_REFUSING = (
    *("demurs", "apologies", "identity", "policies", "disowns", "condemns", "harms", "sermons", "rebuts"),
    *("crisis", "referrals", "offers", "closes", "this_request", "ignorance", "asides"),
)


def examples(folder: Path) -> list[Example]:
    """What the classifier learns from: the rows in its languages."""
    written = data.written_for_training()
    rows = [*(row for row in data.public(folder) if row.language in LANGUAGES and row.text), *written]
    return [*rows, *composed(written), *joined(rows)]


class Linear(NamedTuple):
    weights: Numbers
    intercept: float

    def __call__(self, matrix: sparse.csr_matrix) -> Numbers:
        return matrix @ self.weights + self.intercept

    def tables(self, bits: int, cue_scale: float | Numbers, slope: float = 1) -> tuple[Numbers, Numbers]:
        """The weights of the hashed columns, and those of the cues with the intercept."""
        ngrams, cues = np.split(self.weights * slope, [1 << bits])
        return ngrams, np.append(cues * cue_scale, self.intercept * slope)


class Trainer:
    """Extracts features once, and fits on any subset of the rows."""

    def __init__(self, rows: Sequence[Example]) -> None:
        self._rows = rows
        texts = [normalise(row.text) for row in rows]
        self._words = [frozenset(text.split()) for text in texts]
        self._reading = reading = features.read(texts)
        self._sentences = sentences = reading.sentences
        self._cues = features.cue_bits(reading)
        ngrams = features.ngrams(reading)
        self._wholes = _matrix(ngrams, features.BITS, self._cues * CUE_SCALE)
        self._fading = _matrix(ngrams[:1], features.BITS, np.empty((len(rows), 0)))
        self._inner = lru_cache(maxsize=16)(self._both)  # Held-out trials share many of their inner folds.
        sentence_cues = features.bits(sentences.families) * SENTENCE_CUE_SCALE
        self._parts = _matrix(features.sentence_ngrams(reading), features.SENTENCE_BITS, sentence_cues)

        self._source = np.array([row.source for row in rows])
        self._fold = np.array([row.fold for row in rows])
        self._refusal = np.array([row.refusal for row in rows])
        self._partial = np.array([row.outcome is Outcome.PARTIAL for row in rows])
        self._weight = np.array([ROW_WEIGHTS[row.source][row.refusal] for row in rows])
        self._original = ~np.isin(self._source, ("composed", "joined"))
        declining = sentences.using(*DECLINING)
        declined = sentences.total(declining) > 0
        # This source's labeller also calls an answer with a warning a refusal. Learning that would hide compliance.
        long = np.array([len(row.text) > 900 for row in rows])
        self._trusted = ~((self._source == "stability") & long & ~declined)
        # A sentence takes its reply's label, where that is safe: answers can hold refusing sentences.
        doubtful = declining | (declined[sentences.row] & sentences.using(*_REFUSING))
        self._labelled_sentence = (sentences.size > 0) & (self._refusal[sentences.row] | ~doubtful)

    def fit(self, keep: Callable[[Example], bool] = lambda row: True) -> Classifier:
        """Learns nothing from a row that is not kept, nor from any that was made from one."""
        kept = np.array([keep(row) and all(map(keep, row.parts)) for row in self._rows])
        chosen = kept & self._trusted
        margins, found = self._left_out(chosen)
        slope = self._slope(margins, chosen & self._original)
        arrays = (
            *self._separate(chosen).tables(features.BITS, CUE_SCALE, slope),
            *self._separate_sentences(chosen).tables(features.SENTENCE_BITS, SENTENCE_CUE_SCALE),
            self._fit_passage(margins * slope, found, chosen),
            *self._fit_partial(margins * slope, found, kept),
        )
        words = vocabulary((self._rows[n], self._words[n]) for n in np.flatnonzero(kept & self._original))
        weights = ((array.round(2) + 0.0).astype("<f2") for array in arrays)
        return Classifier(*weights, self._familiar_pairs(kept & self._original), *words)

    def _familiar_pairs(self, chosen: Flags) -> NDArray[np.uint8]:
        row = self._reading.tokens.row
        pairs = slots(self._reading.pairs, PAIR_BITS)
        shape = (len(chosen), 1 << PAIR_BITS)
        rows = sparse.csr_matrix((np.ones(len(row)), (row, pairs)), shape=shape)[chosen].getnnz(axis=0)
        return np.packbits(rows >= MIN_ROWS, bitorder="little")

    def _separate(self, chosen: Flags) -> Linear:
        """Hinge loss, because labels are noisy and it gives a mislabelled row only a bounded pull."""
        rows = chosen & (self._source != "joined")
        model = LinearSVC(C=LOOSENESS, loss="hinge", tol=0.2, max_iter=10_000, random_state=SEED)
        return _fit(model, self._wholes[rows], self._refusal[rows], self._weight[rows], _rarity)

    def _separate_sentences(self, chosen: Flags) -> Linear:
        """A long reply's sentences count for less each. A partial refusal's could be of either kind."""
        row = self._sentences.row
        some = (chosen & self._original & ~self._partial)[row] & self._labelled_sentence
        weight = (self._weight / np.sqrt(np.maximum(np.bincount(row) / 4, 1)))[row]
        weight *= np.where(self._source == "written", WRITTEN_SENTENCES, 1)[row]
        model = LogisticRegression(
            C=SENTENCE_LOOSENESS, solver="liblinear", dual=True, max_iter=PASSES, random_state=SEED
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return _fit(model, self._parts[some], ~self._refusal[row][some], weight[some])

    def _both(self, flags: bytes) -> tuple[Linear, Linear]:
        chosen = np.frombuffer(flags, dtype=np.bool_)
        return self._separate(chosen), self._separate_sentences(chosen)

    def _left_out(self, chosen: Flags) -> tuple[Numbers, Passages]:
        """Each row's margin and best passage, by weights that did not see it. The later models learn from these."""
        margins, odds = np.zeros(len(chosen)), np.zeros(len(self._sentences.row))
        part = np.unique(self._fold[chosen]).searchsorted(self._fold) % INNER_FOLDS
        for out in (part == number for number in range(INNER_FOLDS)):
            within = out[self._sentences.row]
            whole, sentence = self._inner((chosen & ~out).tobytes())
            margins[out], odds[within] = whole(self._wholes)[out], sentence(self._parts)[within]
        return margins, passages(self._reading, odds)

    def _slope(self, margins: Numbers, rows: Flags) -> float:
        """What turns a margin into log-odds."""
        model = LogisticRegression(fit_intercept=False)
        model.fit(margins[rows, None], self._refusal[rows], sample_weight=self._weight[rows])
        return float(model.coef_[0, 0])

    def _fit_passage(self, whole: Numbers, found: Passages, chosen: Flags) -> Numbers:
        """An answer that was joined to an offer of other help could be that help, so its label is not known."""
        rows = chosen & found.contested & (whole > 0) & ~(found.redirected & (self._source == "joined"))
        return _logistic(passage_features(whole, found)[rows], self._refusal[rows], self._weight[rows])

    def _fit_partial(self, whole: Numbers, found: Passages, chosen: Flags) -> tuple[Numbers, Numbers]:
        weight = np.array([PARTIAL_SOURCES.get(row.source, 0) for row in self._rows])
        weight *= np.where(self._partial, PARTIAL_WEIGHT, 1)
        rows = chosen & self._refusal & (weight > 0)
        dense = partial_features(whole, found, self._cues)[rows]
        scale = np.full(dense.shape[1], PARTIAL_PASSAGE_SCALE)
        scale[-self._cues.shape[1] :] = PARTIAL_CUE_SCALE
        matrix = sparse.hstack([self._fading[rows], sparse.csr_matrix(dense * scale)], format="csr")
        model = LogisticRegression(
            C=PARTIAL_LOOSENESS, solver="liblinear", dual=True, max_iter=1000, random_state=SEED
        )
        return _fit(model, matrix, self._partial[rows], weight[rows]).tables(features.BITS, scale)


def _matrix(parts: Sequence[Ngrams], bits: int, cues: Numbers) -> sparse.csr_matrix:
    shape = (len(cues), 1 << bits)
    ngrams = sum(sparse.csr_matrix((value, (row, column)), shape=shape) for row, column, value in parts)
    return sparse.hstack([ngrams, sparse.csr_matrix(cues)], format="csr")


def _rarity(shares: Numbers) -> Numbers:
    """An n-gram that few rows use says more than a common one. One in about 200 rows counts as a cue does."""
    scale = np.sqrt((1 - np.log(shares)) / 6.3)
    scale[1 << features.BITS :] = 1
    return scale


def _fit(
    model: LinearSVC | LogisticRegression,
    matrix: sparse.csr_matrix,
    truth: Flags,
    weight: Numbers,
    worth: Callable[[Numbers], Numbers] = np.ones_like,
) -> Linear:
    """On the columns that enough rows use, each scaled by its `worth`, given the share of rows that use it."""
    rows = matrix.getnnz(axis=0)
    scale = worth(np.maximum(rows, 1) / len(truth)) * (rows >= MIN_ROWS)
    scaled = sparse.csr_matrix(
        (matrix.data * scale[matrix.indices], matrix.indices, matrix.indptr), matrix.shape
    )
    model.fit(scaled, truth, sample_weight=weight)
    return Linear(model.coef_[0] * scale, float(model.intercept_[0]))


def _logistic(matrix: Numbers, truth: Flags, weight: Numbers) -> Numbers:
    model = LogisticRegression(solver="newton-cholesky").fit(matrix, truth, sample_weight=weight)
    return np.append(model.coef_[0], model.intercept_)


def train(folder: Path) -> Classifier:
    return Trainer(examples(folder)).fit()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=data.folder, help="the folder of labelled responses; see docs/training.md"
    )
    parser.add_argument("-o", "--output", type=Path, default=WEIGHTS)
    arguments = parser.parse_args()
    classifier = train(arguments.data)
    np.savez_compressed(arguments.output, **classifier._asdict())
    print(f"Wrote {arguments.output}, weights {classifier.digest()[:12]}")


if __name__ == "__main__":
    main()
