"""Reading stored runs and baseline files."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TypeAlias

from msgspec.structs import replace

from twosided.calls import public
from twosided.errors import InputError
from twosided.rates.scorecard import Scorecard, scorecard_of
from twosided.records import Answer, Partial, Row, Run, RunInfo
from twosided.runs.rows import row_lines
from twosided.store import runs
from twosided.store.baseline import read_baseline
from twosided.store.texts import RunTexts
from twosided.workspace.outputs import Output
from twosided.workspace.project import Where, Workspace, named_run

RETEST_NAME = re.compile(r"finding-\d+-retest-\d+")

RunRef: TypeAlias = str | Path | Run | RunInfo | Scorecard
"""A stored run's name, a baseline file, a run that is already loaded, or a stored run's record or scorecard."""


@public
def list_runs(*, workspace: Where = None) -> list[RunInfo]:
    """The stored runs, oldest first."""
    with Workspace.find(workspace).store() as db:
        return runs.list_runs(db)


def is_stored(source: str | Path, *, workspace: Where = None) -> bool:
    """Whether a FILE|RUN argument names a stored run. It is an error for it to name neither, or both."""
    name, path = str(source), Path(source)
    if name == "-" or (path.is_file() and name != path.name):
        return False
    with Workspace.find(workspace).store() as db:
        if not path.exists():
            return bool(named_run(db, name))
        stored = runs.find_run(db, name) is not None
    if stored and path.is_file():
        raise InputError(f'"{name}" is both a run and a file. Write ./{name} for the file, or rename it.')
    return stored


@public
def load_run(run: RunRef, *, scorer: str | None = None, workspace: Where = None) -> Run:
    """A stored run or a baseline file, without text and so without the key. A Path is always a file.

    Args:
        scorer: The fingerprint of an earlier scorer, to get its verdicts from before a rescore.
    """
    if isinstance(run, Path) or (isinstance(run, str) and _is_baseline(run, workspace)):
        loaded = read_baseline(Path(run))
        if scorer not in (None, loaded.info.scorer.fingerprint):
            raise InputError(f"{run} has the verdicts of one scorer only: {loaded.info.scorer.fingerprint}.")
        return loaded
    if isinstance(run, Run) and scorer in (None, run.info.scorer.fingerprint):
        return run
    return load_stored(run, workspace, scorer)


def find_stored(run: RunRef, workspace: Where = None) -> RunInfo:
    """The stored run that is meant, as it is now. A stored run's name comes before a file's."""
    with Workspace.find(workspace).store() as db:
        if isinstance(run, str) and (runs.find_run(db, run) or not os.path.isfile(run)):  # noqa: PTH113
            return named_run(db, run)
        if isinstance(run, str | Path) and Path(run).suffix.lower() in (".csv", ".tsv", ".jsonl", ".xlsx"):
            raise InputError(f"This needs a stored run. Make one with `twosided score {run} --as NAME`.")
        named = read_baseline(Path(run)) if isinstance(run, str | Path) else run
        info = named if isinstance(named, RunInfo) else named.info
        if info is None:
            raise InputError("This scorecard is of no stored run. Give `score_file` a name to store one.")
        if stored := runs.as_stored(db, info):
            return stored
    raise InputError(
        f'"{info.name}" is not stored here, and a baseline file has no text. Use the workspace that has the run, '
        "or `twosided import` it."
    )


def load_stored(run: RunRef, workspace: Where, scorer: str | None = None) -> Run:
    info = find_stored(run, workspace)
    with Workspace.find(workspace).store() as db:
        return runs.load_run(db, info if scorer is None else _as_scored_by(info, scorer))


def _is_baseline(name: str, workspace: Where) -> bool:
    """A folder that happens to share a run's name is no baseline, and a missing .json is a missing one."""
    if os.path.exists(name) and not os.path.isdir(name):  # noqa: PTH110, PTH112 (Path raises on a long name.)
        return not is_stored(name, workspace=workspace)
    return name.lower().endswith(".json") and all(i.name != name for i in list_runs(workspace=workspace))


def _as_scored_by(info: RunInfo, fingerprint: str) -> RunInfo:
    scorers = {scorer.fingerprint: scorer for scorer in (*info.earlier_scorers, info.scorer)}
    if fingerprint not in scorers:
        raise InputError(f'The run "{info.name}" has verdicts from these scorers only: {", ".join(scorers)}.')
    chosen = scorers.pop(fingerprint)
    return replace(info, scorer=chosen, earlier_scorers=tuple(scorers.values()))


def report_on(run: Run, partial: Partial = Partial.REFUSAL, rows: Output | None = None) -> Scorecard:
    """The run's scorecard, after writing its rows to a file if one is named."""
    if rows is not None:
        rows.write(row_lines(run.rows, partial))
    return scorecard_of(run, partial)


@public
def failures(run: RunRef, partial: Partial = Partial.REFUSAL, *, workspace: Where = None) -> list[Row]:
    """The rows that failed on either question, then the unresolved ones, each by category."""
    failed = [row for row in load_run(run, workspace=workspace).rows if not row.passed(partial)]
    return sorted(failed, key=lambda row: (row.passed(partial) is None, row.category))


@public
def reveal(run: RunRef, rows: Iterable[Row] | None = None, *, workspace: Where = None) -> list[Answer]:
    """The text of a stored run's rows, which needs the key. A row that was never asked has none.

    Args:
        rows: Only these, such as what `failures` returns.
    """
    space = Workspace.find(workspace)
    loaded = load_run(run, workspace=space)
    keys = [row.key for row in (loaded.rows if rows is None else rows)]
    with space.store() as db:
        if runs.as_stored(db, loaded.info) is None:
            raise InputError(
                f'"{loaded.info.name}" is not stored here, and a baseline file has no text to reveal.'
            )
        answers = RunTexts(db, space.keyring(), loaded.info).answers({name for name, _ in keys})
        by_key = {answer.key: answer for answer in answers}
    return [by_key[key] for key in keys if key in by_key]
