"""Renaming and deleting stored runs."""

from msgspec.structs import replace

from twosided.records import RunInfo
from twosided.store import runs as stored
from twosided.workspace.project import Where, Workspace, check_run_name, named_run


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
