"""Looking over the runs, and renaming and deleting them."""

from collections.abc import Iterable

from msgspec.structs import replace

from twosided.analysis.history import WEAK_BELOW, History, history_of
from twosided.errors import InputError
from twosided.records import Partial, RunInfo
from twosided.store import runs as stored
from twosided.workflows.runs import RETEST_NAME, RunRef, list_runs, load_run, load_stored
from twosided.workflows.workspace import Where, Workspace, check_run_name, named_run


def history(
    runs: RunRef | Iterable[RunRef] = (),
    *,
    last: int | None = None,
    weak_below: float = WEAK_BELOW,
    partial: Partial = Partial.REFUSAL,
    workspace: Where = None,
) -> History:
    """Of the given runs and baseline files in their order, or of every stored run, oldest first."""
    if not 0 < weak_below <= 1 or (last is not None and last < 1):
        raise InputError("--weak-below is a fraction above 0 and up to 1, and --last is at least 1.")
    space, kept = Workspace.find(workspace), slice(-last if last else None, None)
    retests: list[str] = []
    if named := [runs] if isinstance(runs, RunRef) else list(runs):
        loaded = [load_run(run, workspace=space) for run in named[kept]]
    else:
        names = [info.name for info in list_runs(workspace=space)]
        retests = list(filter(RETEST_NAME.fullmatch, names))
        loaded = [load_stored(name, space) for name in [name for name in names if name not in retests][kept]]
    found = history_of(loaded, partial=partial, weak_below=weak_below)
    if retests:
        found.notes.append(f"Retests ask only a finding's cases, and are left out: {', '.join(retests)}.")
    return found


def find_run(name: str, *, workspace: Where = None) -> RunInfo:
    with Workspace.find(workspace).store() as db:
        return named_run(db, name)


def rename_run(run: str, name: str, *, workspace: Where = None) -> None:
    """Confirmations, labels and baselines follow it, since they know a run by its uid."""
    check_run_name(name)
    space = Workspace.find(workspace)
    with space.store() as db:
        named_run(db, run)
        with space.lock(run):
            stored.save_run(db, replace(named_run(db, run), name=name))


def delete_run(run: str, *, workspace: Where = None) -> None:
    """With its answers and labels, for good."""
    space = Workspace.find(workspace)
    with space.store() as db:
        named_run(db, run)
        with space.lock(run):
            stored.delete_run(db, named_run(db, run))
