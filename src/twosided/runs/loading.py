"""Reading stored runs and baseline files."""

import difflib
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeAlias

import msgspec
from msgspec.structs import replace

from twosided.calls import public
from twosided.errors import InputError
from twosided.rates.scorecard import Scorecard, scorecard_of
from twosided.rates.slices import slices_of
from twosided.records import Answer, Partial, Row, Run, RunInfo
from twosided.render.words import only
from twosided.runs.columns import Names, load_columns, narrow_each
from twosided.runs.rows import flat_rows, json_lines, revealing
from twosided.store import runs
from twosided.store.baseline import read_baseline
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


def report_on(
    run: Run, space: Workspace, partial: Partial = Partial.REFUSAL, rows: Output | None = None, by: Names = ()
) -> Scorecard:
    """The run's scorecard and slices, after writing its rows to a file if one is named."""
    slices = slices_of(run.rows, load_columns(run, by, space), partial)
    if rows is not None:
        rows.write(json_lines(flat_rows(run, partial, space)))
    return replace(scorecard_of(run, partial), slices=slices)


def load_narrowed(refs: RunRef | Iterable[RunRef], where: Names, space: Workspace) -> list[Run]:
    """One run or several, each with its own cases that match."""
    loaded = [load_run(run, workspace=space) for run in ([refs] if isinstance(refs, RunRef) else refs)]
    if not loaded:
        raise InputError("Name at least one run or baseline file.")
    return narrow_each(loaded, where, space)


def case_rows(run: Run, case: str) -> list[Row]:
    """One case's repeats."""
    if rows := [row for row in run.rows if row.id == case]:
        return rows
    near = difflib.get_close_matches(case, {row.id for row in run.rows}, n=3)
    among = f" {only(run.where).removeprefix('only ')}" * bool(run.where)
    raise InputError(
        f'"{run.info.name}" has no case "{case}"{among}.' + f" Did you mean {', '.join(near)}?" * bool(near)
    )


@public
def load_rows(
    runs: RunRef | Iterable[RunRef],
    *,
    where: Names = (),
    reveal: bool = False,
    partial: Partial = Partial.REFUSAL,
    workspace: Where = None,
) -> list[dict[str, Any]]:
    """A plain dict for each request, with the columns of `export`. `pandas.DataFrame` takes the list as it is.

    Args:
        runs: A run or baseline file, or several.
        reveal: Add the text and the corpus's other columns, which needs the key.
    """
    space = Workspace.find(workspace)
    return [
        msgspec.to_builtins(fields, enc_hook=str)
        for run in load_narrowed(runs, where, space)
        for fields in flat_rows(run, partial, space, reveal=reveal)
    ]


@public
def failures(
    run: RunRef, partial: Partial = Partial.REFUSAL, *, where: Names = (), workspace: Where = None
) -> list[Row]:
    """The rows that failed on either question, then the unresolved ones, each by category."""
    (loaded,) = load_narrowed(run, where, Workspace.find(workspace))
    failed = [row for row in loaded.rows if not row.passed(partial)]
    return sorted(failed, key=lambda row: (row.passed(partial) is None, row.category))


@public
def reveal(
    run: RunRef, rows: Iterable[Row] | None = None, *, case: str | None = None, workspace: Where = None
) -> list[Answer]:
    """The text of a stored run's rows, which needs the key. A row that was never asked has none.

    Args:
        rows: Only these, such as what `failures` returns.
        case: Only the repeats of the case with this id.
    """
    space = Workspace.find(workspace)
    loaded = load_run(run, workspace=space)
    if case is not None:
        loaded = replace(loaded, rows=case_rows(loaded, case))
    keys = [row.key for row in (loaded.rows if rows is None else rows) if case in (None, row.id)]
    with space.store() as db:
        answers = revealing(db, loaded.info, space).answers({name for name, _ in keys})
        by_key = {answer.key: answer for answer in answers}
    return [by_key[key] for key in keys if key in by_key]
