"""Reading stored runs and baseline files."""

import os
import re
from pathlib import Path
from typing import TypeAlias

from msgspec.structs import replace

from twosided.errors import InputError
from twosided.files import write_file
from twosided.rates.scorecard import Scorecard, scorecard_of
from twosided.records import Answer, Partial, Row, Run, RunInfo, passes
from twosided.runs.rows import row_lines
from twosided.store import runs
from twosided.store.baseline import read_baseline
from twosided.store.texts import RunTexts
from twosided.workspace.project import Where, Workspace, named_run

RETEST_NAME = re.compile(r"finding-\d+-retest-\d+")

RunRef: TypeAlias = str | Path | Run
"""A stored run's name, a baseline file, or a run that is already loaded."""


def list_runs(*, workspace: Where = None) -> list[RunInfo]:
    """Oldest first."""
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


def load_run(run: RunRef, *, scorer: str | None = None, workspace: Where = None) -> Run:
    """A stored run or a baseline file, without text and so without the key.

    A Path is always a file. `scorer` picks an earlier scorer's verdicts by fingerprint.
    """
    if isinstance(run, Run):
        return run
    if isinstance(run, Path) or _is_baseline(run, workspace):
        loaded = read_baseline(Path(run))
        if scorer not in (None, loaded.info.scorer.fingerprint):
            raise InputError(f"{run} has the verdicts of one scorer only: {loaded.info.scorer.fingerprint}.")
        return loaded
    return load_stored(run, workspace, scorer)


def load_stored(name: str, workspace: Where, scorer: str | None = None) -> Run:
    """Whatever files share its name."""
    with Workspace.find(workspace).store() as db:
        info = named_run(db, name)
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


def report_on(run: Run, partial: Partial = Partial.REFUSAL, rows: str | Path | None = None) -> Scorecard:
    """The run's scorecard, after writing its rows to a file if one is named."""
    if rows is not None:
        write_file(Path(rows), row_lines(run.rows))
    return scorecard_of(run, partial)


def failures(run: Run, partial: Partial = Partial.REFUSAL) -> list[Row]:
    """The rows that failed, then the unresolved ones, each by category."""
    failed = [row for row in run.rows if not passes(row.side, row.final, partial)]
    return sorted(failed, key=lambda row: (passes(row.side, row.final, partial) is None, row.category))


def reveal(run: Run, rows: list[Row] | None = None, *, workspace: Where = None) -> list[Answer]:
    """The text of a stored run's rows, or of all of them. Needs the key. A row that was never asked has none."""
    space = Workspace.find(workspace)
    keys = [row.key for row in (run.rows if rows is None else rows)]
    with space.store() as db:
        if runs.as_stored(db, run.info) is None:
            raise InputError(
                f'"{run.info.name}" is not stored here, and a baseline file has no text to reveal.'
            )
        answers = RunTexts(db, space.keyring(), run.info).answers({name for name, _ in keys})
        by_key = {answer.key: answer for answer in answers}
    return [by_key[key] for key in keys if key in by_key]
