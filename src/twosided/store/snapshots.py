"""A whole run with its text, out of one store and into another."""

from msgspec.structs import replace

from twosided.privacy.keyring import Keyring
from twosided.records import Answer, Case, Label, Private, RunInfo, Sample, Settings
from twosided.store import labels
from twosided.store.database import Database, transaction
from twosided.store.runs import count_drawn, save_run
from twosided.store.texts import RunTexts


class Snapshot(Private, frozen=True):
    info: RunInfo
    settings: Settings | None
    cases: list[Case]
    answers: dict[str, list[Answer]]  # By scorer fingerprint, for the run's scorer and its earlier ones.
    labels: list[tuple[Label, str]]  # Each with its note.
    sample: Sample | None


def take(texts: RunTexts) -> Snapshot:
    db, keyring, info = texts.db, texts.keyring, texts.info
    with transaction(db, write=False):
        return Snapshot(
            info,
            texts.settings(),
            texts.cases(),
            {
                scorer.fingerprint: list(
                    RunTexts(db, keyring, replace(info, scorer=scorer)).answers(draw=None)
                )
                for scorer in (info.scorer, *info.earlier_scorers)
            },
            [(label, labels.load_note(db, keyring, info, label)) for label in labels.load_labels(db, info)],
            labels.load_sample(db, info),
        )


def restore(db: Database, keyring: Keyring, snapshot: Snapshot) -> None:
    """Store it as a new run, whole or not at all. Its uid must not be in this store yet."""
    info = snapshot.info
    with transaction(db):
        save_run(db, info)
        texts = RunTexts(db, keyring, info)
        if snapshot.settings:
            texts.save_settings(snapshot.settings)
        texts.save_cases(snapshot.cases)
        texts.save_answers(snapshot.answers[info.scorer.fingerprint])
        count_drawn(db, info)
        for scorer in info.earlier_scorers:
            RunTexts(db, keyring, replace(info, scorer=scorer)).save_verdicts(
                snapshot.answers[scorer.fingerprint]
            )
        labels.save_labels(db, info, (label for label, _ in snapshot.labels))
        for label, note in snapshot.labels:
            labels.save_note(db, keyring, info, label, note)
        if snapshot.sample:
            labels.save_sample(db, info, snapshot.sample)
