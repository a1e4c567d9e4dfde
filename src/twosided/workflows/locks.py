"""Being the one process that edits a corpus or changes the keyring."""

from collections.abc import Iterator
from contextlib import contextmanager

from twosided.errors import StoreError
from twosided.files import write_file
from twosided.workflows.workspace import Workspace


class BusyError(StoreError):
    """Another process holds the lock."""


@contextmanager
def exclusively(workspace: Workspace, name: str, *, busy: str) -> Iterator[None]:
    """Raises BusyError with the message `busy` instead of waiting. The system frees a dead process's lock."""
    import filelock

    if not (workspace.folder / ".gitignore").exists():
        write_file(workspace.folder / ".gitignore", "*\n")
    lock = filelock.FileLock(workspace.folder / "locks" / name, blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise BusyError(busy) from None
    except OSError as error:
        raise StoreError(f"Cannot write in the workspace {workspace.folder}: {error.strerror}.") from None
    try:
        yield
    finally:
        lock.release()
