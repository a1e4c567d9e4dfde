"""The runs that the pages are about. Two are kept in memory, and each is read again when the store changes it."""

import os
from collections.abc import Callable, Hashable, Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

from msgspec.structs import replace

from twosided.errors import InputError, LockedError
from twosided.gate.comparing import compare
from twosided.gate.comparison import Comparison
from twosided.records import PENDING, Partial, Question, Row, Run, RunInfo, Source, agreed_labels, with_grade
from twosided.store import labels, reviews, runs
from twosided.store.database import Database
from twosided.store.texts import RunTexts
from twosided.workspace.project import Workspace, named_run

T = TypeVar("T")

_RUNS_KEPT = 2
_RESULTS_KEPT = 4  # Of each kind.


class Stamp(NamedTuple):
    """Each changes when that part of a run does."""

    rows: Hashable
    labels: Hashable


class Shelf(ExitStack):
    def __init__(self, space: Workspace, reviewer: str, partial: Partial, files: dict[str, Run]) -> None:
        """`files` are the baseline files that the command named. A page can name no other."""
        super().__init__()
        self.space, self.reviewer, self.partial, self.files = space, reviewer, partial, files
        self._watcher: Database | None = None
        self._version: int | None = None
        self._stamps: dict[str, Stamp] = {}
        self._runs: dict[str, tuple[Stamp, Run]] = {}
        self._results: dict[str, dict[Hashable, Any]] = {}

    def stamp(self, name: str) -> Stamp:
        """The store is asked only after some other connection has written to it."""
        if name in self.files:
            return Stamp(name, None)
        watcher = self._watched()
        version = watcher.execute("PRAGMA data_version").fetchone()[0] if watcher else None
        if version is None or version != self._version:
            self._version, self._stamps = version, {}
        if name not in self._stamps:
            with self.space.store() as db:
                info = named_run(db, name)
                self._stamps[name] = Stamp(runs.stamp(db, info), labels.stamp(db, info))
        return self._stamps[name]

    def run(self, name: str, *, keep: bool = True) -> Run:
        if name in self.files:
            return self.files[name]
        stamp = self.stamp(name)
        then, run = self._runs.pop(name, (None, None))
        keep = keep or run is not None
        if run is None or then is None or then.rows != stamp.rows:
            run = None  # Its memory is free before the next is read.
            while keep and len(self._runs) >= _RUNS_KEPT:
                del self._runs[next(iter(self._runs))]
        if run is None or then != stamp:
            with self.space.store() as db:
                run = _relabelled(db, run) if run else runs.load_run(db, named_run(db, name))
        if keep:
            self._runs[name] = stamp, run
        return run

    def forget_runs(self) -> None:
        self._runs.clear()
        self._results.clear()

    def kept(self, kind: str, key: Hashable, make: Callable[[], T]) -> T:
        """The latest few results of each kind are made once. The key must hold the stamps that they depend on."""
        results = self._results.setdefault(kind, {})
        results[key] = results.pop(key) if key in results else make()
        if len(results) > _RESULTS_KEPT:
            del results[next(iter(results))]
        return cast("T", results[key])

    def comparison(self, base: str, new: str) -> Comparison:
        def make() -> Comparison:
            old = Path(base) if base in self.files else self.run(base)
            return compare(old, self.run(new), partial=self.partial, workspace=self.space)

        return self.kept("comparison", (self.stamp(base), self.stamp(new)), make)

    def info(self, db: Database, name: str) -> RunInfo | None:
        """None for a baseline file whose run is not stored here."""
        return runs.as_stored(db, self.files[name].info) if name in self.files else named_run(db, name)

    def texts(self, db: Database, name: str) -> RunTexts | str:
        """Or why there is no text."""
        if (info := self.info(db, name)) is None:
            return (
                "A baseline file has no text, and its run is not stored here. `twosided import` brings it in."
            )
        try:
            return RunTexts(db, self.space.keyring(), info)
        except (InputError, LockedError) as error:
            return f"The text is encrypted, so only numbers and ids are shown. {error}"

    def saw(self, name: str, rows: Iterable[Row]) -> None:
        """Their verdicts are about to be on the page. The watcher writes that down, so as not to take it for news."""
        db, rows = self._watched(), list(rows)
        writable = all(os.access(path, os.W_OK) for path in (self.space.folder, self.space.store_path))
        if db and writable and (info := self.info(db, name)):  # Any other store takes no labels either.
            for question, said in zip(
                Question, (rows, [row.grade for row in rows if row.grade]), strict=True
            ):
                decided = (row.key for row in said if row.code not in PENDING)
                reviews.save_sightings(db, info, question, self.reviewer, decided)

    def _watched(self) -> Database | None:
        if self._watcher is None and self.space.store_path.exists():
            self._watcher = self.enter_context(self.space.store())
        return self._watcher


def _relabelled(db: Database, run: Run) -> Run:
    """With the labels and samples as they are now, which is ten times as quick as reading every row again."""
    given, graded = (labels.load_labels(db, run.info, question=question) for question in Question)
    sample, grade_sample = (labels.load_sample(db, run.info, question) for question in Question)
    said, grades = agreed_labels(given), agreed_labels(graded)
    touched = {label.id for some in (given, graded, run.labels, run.grade_labels) for label in some}

    def fresh(row: Row) -> Row:
        grade = row.grade if row.grade and row.grade.source is not Source.LABEL else None
        row = replace(row, label=said.get(row.key))
        return with_grade(row, grade, grades.get(row.key), run.info.scorer.safe_answers)

    rows = [fresh(row) if row.id in touched else row for row in run.rows]
    return replace(
        run, rows=rows, labels=given, sample=sample, grade_labels=graded, grade_sample=grade_sample
    )
