"""Looking over the runs."""

from collections.abc import Iterable

from twosided.calls import public
from twosided.errors import InputError
from twosided.gate.trends import WEAK_BELOW, History, history_of
from twosided.records import Partial
from twosided.runs.columns import Names, narrow
from twosided.runs.loading import RETEST_NAME, RunRef, list_runs, load_run, load_stored
from twosided.workspace.project import Where, Workspace
from twosided.workspace.settings import gate_settings


@public
def history(
    runs: RunRef | Iterable[RunRef] = (),
    *,
    last: int | None = None,
    weak_below: float = WEAK_BELOW,
    variants: bool = False,
    where: Names = (),
    partial: Partial | None = None,
    workspace: Where = None,
) -> History:
    """Every category's pass rate across versions, with the changes that matter marked.

    Args:
        runs: Runs and baseline files, in order. By default, every stored run, oldest first.
        last: Only the latest this many.
        weak_below: The pass rate under which a category is weak.
        variants: The runs are alternatives and no timeline. Those that no other beats on both sides are `unbeaten`.
    """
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
    partial = gate_settings(space, partial=partial).partial
    found = history_of(
        loaded and narrow(loaded, where, space), partial=partial, weak_below=weak_below, variants=variants
    )
    if retests:
        found.notes.append(f"Retests ask only a finding's cases, and are left out: {', '.join(retests)}.")
    return found
