"""A whole run with its text, out of one store and into another, a few cases at a time."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from twosided.privacy.keyring import Keyring
from twosided.records import Answer, Case, Label, Private, Question, RunInfo, Sample, Settings
from twosided.store import labels
from twosided.store.database import Database, transaction
from twosided.store.runs import case_index, count_drawn, save_run
from twosided.store.texts import RunTexts

_CASES = 100


class Chunk(Private, frozen=True):
    cases: list[Case]
    answers: dict[str, list[Answer]]  # By scorer fingerprint, for the run's scorer and its earlier ones.


class Snapshot(Private, frozen=True):
    info: RunInfo
    settings: Settings | None
    chunks: Iterable[Chunk]  # They can be read once.
    labels: list[tuple[Label, str]]  # Each with its note.
    samples: dict[Question, Sample]


def take(texts: RunTexts) -> Snapshot:
    """The caller holds a transaction until it has read the chunks."""
    db, keyring, info = texts.db, texts.keyring, texts.info
    given = [label for question in Question for label in labels.load_labels(db, info, question=question)]
    samples = {
        question: sample for question in Question if (sample := labels.load_sample(db, info, question))
    }
    noted = [(label, labels.load_note(db, keyring, info, label)) for label in given]
    return Snapshot(info, texts.settings(), _chunks(texts), noted, samples)


def _chunks(texts: RunTexts) -> Iterator[Chunk]:
    names, scorers = sorted(name for name, *_ in case_index(texts.db, texts.info)), _by_scorer(texts)
    for start in range(0, len(names), _CASES):
        ids = names[start : start + _CASES]
        answers = {name: list(scored.answers(ids, draw=None)) for name, scored in scorers.items()}
        yield Chunk(texts.cases(ids), answers)


def _by_scorer(texts: RunTexts) -> dict[str, RunTexts]:
    """The run's own scorer comes first."""
    earlier = (
        RunTexts(texts.db, texts.keyring, replace(texts.info, scorer=s)) for s in texts.info.earlier_scorers
    )
    return {one.info.scorer.fingerprint: one for one in (texts, *earlier)}


def restore(db: Database, keyring: Keyring, snapshot: Snapshot) -> None:
    """Store it as a new run, whole or not at all. Its uid must not be in this store yet."""
    info = snapshot.info
    with transaction(db):
        save_run(db, info)
        texts = RunTexts(db, keyring, info)
        if snapshot.settings:
            texts.save_settings(snapshot.settings)
        scorers = _by_scorer(texts)
        for chunk in snapshot.chunks:
            texts.save_cases(chunk.cases)
            for name, scored in scorers.items():
                save = scored.save_answers if scored is texts else scored.save_verdicts
                save(chunk.answers.get(name, []))
        count_drawn(db, info)
        labels.save_labels(db, info, (label for label, _ in snapshot.labels))
        for label, note in snapshot.labels:
            labels.save_note(db, keyring, info, label, note)
        for question, sample in snapshot.samples.items():
            labels.save_sample(db, info, sample, question)
