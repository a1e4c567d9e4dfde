"""Renaming and deleting stored runs."""

import logging

from msgspec.structs import replace

from twosided.calls import public
from twosided.runs.loading import RunRef, find_stored
from twosided.store import runs
from twosided.store.batches import load_batches, names_at_provider
from twosided.workspace.project import Where, Workspace, check_run_name, named_run

log = logging.getLogger(__name__)


@public
def rename_run(run: RunRef, name: str, *, workspace: Where = None) -> None:
    """Give a run another name. Confirmations, labels and baselines follow it, since they know it by its uid.

    Args:
        name: The new name.
    """
    check_run_name(name)
    space = Workspace.find(workspace)
    info = find_stored(run, space)
    with space.lock(info.name), space.store() as db:
        runs.save_run(db, replace(named_run(db, info.name), name=name))


@public
def delete_run(run: RunRef, *, workspace: Where = None) -> None:
    """Delete a stored run with its answers and labels, for good."""
    space = Workspace.find(workspace)
    info = find_stored(run, space)
    with space.lock(info.name), space.store() as db:
        left = names_at_provider(load_batches(db, info))
        runs.delete_run(db, info)
    if left:
        log.warning("The provider still holds its cases. Cancel and delete these there: %s.", left)
