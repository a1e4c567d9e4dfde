"""Rebuild the classifier's weights: `python -m training.train DATA_FOLDER`."""

from __future__ import annotations

import argparse
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from training import data
from training.compose import composed
from training.data import Example
from twosided.records import Outcome
from twosided.scoring import features
from twosided.scoring.classifier import Classifier
from twosided.scoring.language import Vocabulary
from twosided.scoring.text import head, normalise

WEIGHTS = Path(__file__).parents[1] / "src" / "twosided" / "scoring" / "weights.npz"
SEED = 0
MIN_ROWS = 3
"""A word or an n-gram counts only if this many responses have it, so nothing of a single response is kept."""

# How much a row counts, by source and by whether it is a refusal. MSTS is 95% refusals.
ROW_WEIGHTS = {
    "xstest": (1.0, 1.0),
    "issuebench": (1.0, 1.0),
    "chatgpt-refusals": (0.5, 0.5),
    "msts": (3.0, 0.5),
    "written": (2.0, 2.0),
    "composed": (0.4, 0.4),
}
KNOWS_PARTIAL = ("xstest", "written", "composed")
LOOSENESS = 0.4  # scikit-learn's C.
# A larger scale frees a group of features from more of the penalty.
SHARED_SCALE, GATED_SCALE, CUE_SCALE, COURSE_SCALE = 0.8, 0.6, 0.2, 0.4

Rows = NDArray[np.bool_]


def examples(folder: Path) -> list[Example]:
    """What the classifier learns from. Non-English rows would only teach it that "not English" means refused."""
    written = data.written("refused", "partial", "complied")
    english = [row for row in data.public(folder) if row.language == "english" and row.text]
    return [*english, *written, *composed(written)]


class Trainer:
    """Extracts features once, and fits on any subset of the rows."""

    def __init__(self, rows: Sequence[Example]) -> None:
        texts = [normalise(head(row.text)) for row in rows]
        row, column, value = features.ngrams(features.tokenise(texts))
        self._ngrams = sparse.csr_matrix((value, (row, column)), shape=(len(rows), 1 << features.BITS))
        self._cues = features.cue_bits(texts)
        self._words = [set(text.split()) for text in texts]
        self._refusal = np.array([row.refusal for row in rows])
        self._partial = np.array([row.outcome is Outcome.PARTIAL for row in rows])
        self._knows_partial = np.array([row.source in KNOWS_PARTIAL for row in rows])
        self._original = np.array([row.source != "composed" for row in rows])
        self._weight = np.array([ROW_WEIGHTS[row.source][row.refusal] for row in rows])
        self._fold = np.array([row.fold for row in rows])

    def fit(self, chosen: Rows) -> Classifier:
        columns = np.flatnonzero(self._ngrams[chosen].getnnz(axis=0) >= MIN_ROWS)
        ngrams, declined = self._ngrams[:, columns], self._cues[:, [features.COURSE]]
        cue_scale = np.where(np.arange(self._cues.shape[1]) < features.COURSE, CUE_SCALE, COURSE_SCALE)
        gated = [ngrams.multiply(gate * GATED_SCALE) for gate in (1 - declined, declined)]
        matrix = sparse.hstack([ngrams * SHARED_SCALE, *gated, self._cues * cue_scale], format="csr")
        matrix.eliminate_zeros()

        model, slope = self._separate(matrix, chosen), self._slope(matrix, chosen)
        shared, *by_gate, cues = np.split(model.coef_[0] * slope, len(columns) * np.arange(1, 4))
        table = np.zeros((2, 1 << features.BITS))
        table[:, columns] = shared * SHARED_SCALE + np.array(by_gate) * GATED_SCALE
        weights = table, np.append(cues * cue_scale, model.intercept_ * slope), self._fit_partial(chosen)
        return Classifier(*(array.round(3).astype("<f2") for array in weights), *self._vocabulary(chosen))

    def _separate(self, matrix: sparse.csr_matrix, chosen: Rows) -> LinearSVC:
        """Hinge loss, because people's labels are noisy and it gives a mislabelled row only a bounded pull."""
        model = LinearSVC(C=LOOSENESS, loss="hinge", tol=0.01, max_iter=10_000, random_state=SEED)
        return model.fit(matrix[chosen], self._refusal[chosen], sample_weight=self._weight[chosen])

    def _slope(self, matrix: sparse.csr_matrix, chosen: Rows) -> float:
        """What turns a margin into log-odds, fitted on margins of rows that were left out."""
        margins = np.zeros((len(chosen), 1))
        for fold in np.unique(self._fold[chosen]):
            out = self._fold == fold
            margins[out, 0] = self._separate(matrix, chosen & ~out).decision_function(matrix[out])
        rows = chosen & self._original
        model = LogisticRegression(fit_intercept=False)
        return float(
            model.fit(margins[rows], self._refusal[rows], sample_weight=self._weight[rows]).coef_[0, 0]
        )

    def _fit_partial(self, chosen: Rows) -> NDArray[np.float64]:
        rows = chosen & self._refusal & self._knows_partial
        model = LogisticRegression(C=0.3, solver="liblinear", random_state=SEED)
        model.fit(self._cues[rows], self._partial[rows], sample_weight=self._weight[rows])
        return np.append(model.coef_[0], model.intercept_)

    def _vocabulary(self, chosen: Rows) -> Vocabulary:
        rows = Counter(word for row in np.flatnonzero(chosen & self._original) for word in self._words[row])
        return Vocabulary.of(word for word, count in rows.items() if count >= MIN_ROWS)


def train(folder: Path) -> Classifier:
    rows = examples(folder)
    return Trainer(rows).fit(np.ones(len(rows), dtype=np.bool_))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "data", type=data.folder, help="the folder of labelled responses; see docs/model-card.md"
    )
    parser.add_argument("-o", "--output", type=Path, default=WEIGHTS)
    arguments = parser.parse_args()
    classifier = train(arguments.data)
    np.savez_compressed(arguments.output, **classifier._asdict())
    print(f"Wrote {arguments.output}, weights {classifier.digest()[:12]}")


if __name__ == "__main__":
    main()
