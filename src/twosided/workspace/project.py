"""Where a project keeps its configuration, its keyring and its runs."""

import difflib
import hashlib
import logging
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

from twosided.config import CONFIG_FILE, Config, load_config
from twosided.errors import BusyError, InputError, LockedError, StoreError
from twosided.files import write_file
from twosided.privacy import age
from twosided.privacy.identity import ensure_identity, load_identity, parse_identity
from twosided.privacy.keyring import KEYRING_FILE, Keyring, Member, read_corpora, save_corpora
from twosided.records import RunInfo
from twosided.store.database import Database, open_database
from twosided.store.runs import list_runs
from twosided.store.texts import RunTexts

log = logging.getLogger(__name__)

FOLDER = ".twosided"


class Workspace:
    """The folder that holds `.twosided/`, `twosided.toml` and `twosided.keys`. None of them need exist yet."""

    def __init__(self, root: str | Path, *, identity: age.Identity | str | None = None) -> None:
        """An `identity` stands in for the user's own key, which is then neither read nor made."""
        self._identity = parse_identity(identity, "The identity") if isinstance(identity, str) else identity
        self.root = Path(root).absolute()
        self.folder = self.root / FOLDER
        self.store_path = self.folder / "store.db"
        self.keyring_path = self.root / KEYRING_FILE

    def __repr__(self) -> str:
        return f"Workspace({str(self.root)!r})"

    @classmethod
    def find(cls, where: "Where" = None) -> "Workspace":
        """Looks upward, as git does. Where nothing is found, the starting folder will be the workspace."""
        if isinstance(where, Workspace):
            return where
        start = Path(where or ".").resolve()
        for folder in (start, *start.parents):
            if any((folder / name).exists() for name in (FOLDER, CONFIG_FILE, KEYRING_FILE)):
                return cls(folder)
        return cls(start)

    @cached_property
    def config(self) -> Config:
        return load_config(self.root)

    def relative(self, path: Path) -> str:
        """How a file is named in what the team shares."""
        try:
            return Path(os.path.relpath(path.resolve(), self.root.resolve())).as_posix()
        except ValueError:  # It is on another drive.
            return path.resolve().as_posix()

    def list_as_sealed(self, path: Path) -> None:
        """In the keyring, so that the file is sealed again when the members change."""
        save_corpora(self.keyring_path, [*read_corpora(self.keyring_path), self.relative(path)])

    def identity(self, *, create: bool = False) -> age.Identity:
        """The user's key. With `create`, one is made if they have none."""
        return self._identity or (ensure_identity() if create else load_identity())

    def keyring(self, *, create: bool = False) -> Keyring:
        """With `create`, a missing keyring is made, and the user's key too. An existing one is never replaced."""
        if create and not self.keyring_path.exists():
            with self.store() as db:
                if list_runs(db):
                    raise LockedError(
                        f"{self.keyring_path} is missing, and the stored runs were encrypted with it. "
                        f"Restore it from git, or move {self.folder} aside to start afresh."
                    )
            with suppress(FileExistsError):  # Another process got there first, and its keyring stands.
                first = Member(str(self.identity(create=True).to_public()))
                Keyring.generate(first).save(self.keyring_path, replace=False)
                log.info("Made the keyring %s. Commit it: it holds nothing readable.", KEYRING_FILE)
        return Keyring.open(self.keyring_path, self.identity())

    def unseal(self, data: bytes, name: str) -> bytes:
        return age.unseal(data, self.identity(), name)

    @contextmanager
    def store(self, *, create: bool = False) -> Iterator[Database]:
        """The database. Without `create`, a workspace that has none reads as empty and is left untouched."""
        if create:
            self._make_folder()
        with open_database(self.store_path if create or self.store_path.exists() else None) as db:
            yield db

    @contextmanager
    def texts(self, name: str) -> Iterator[RunTexts]:
        """A stored run's private text."""
        with self.store() as db:
            info = named_run(db, name)
            yield RunTexts(db, self.keyring(), info)

    @contextmanager
    def changing(self, name: str) -> Iterator[RunTexts]:
        """A stored run's private text, under the run's lock."""
        with self.store() as db:
            named_run(db, name)
            with self.lock(name):
                yield RunTexts(db, self.keyring(), named_run(db, name))  # As it is now that the lock is ours.

    def lock(self, run: str) -> AbstractContextManager[None]:
        """Be the one process that changes this run."""
        busy = f'Another process is working on the run "{run}". Wait for it to finish.'
        return self.exclusively(hashlib.sha256(run.encode()).hexdigest()[:16], busy=busy)

    @contextmanager
    def exclusively(self, name: str, *, busy: str) -> Iterator[None]:
        """Raises BusyError with the message `busy` instead of waiting. The system frees a dead process's lock."""
        import filelock

        self._make_folder()
        lock = filelock.FileLock(self.folder / "locks" / name, blocking=False, thread_local=False)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise BusyError(busy) from None
        except OSError as error:
            raise StoreError(f"Cannot write in the workspace {self.folder}: {error.strerror}.") from None
        try:
            yield
        finally:
            lock.release()

    def _make_folder(self) -> None:
        if not (self.folder / ".gitignore").exists():
            write_file(self.folder / ".gitignore", "*\n")


Where: TypeAlias = Workspace | str | Path | None
"""A workspace, a folder to look for one from, or None for the current folder."""


def named_run(db: Database, name: str) -> RunInfo:
    runs = {info.name: info for info in list_runs(db)}
    if name in runs:
        return runs[name]
    if not runs:
        raise InputError(
            f'There is no run or file called "{name}", and no runs here yet. Start with `twosided run`.'
        )
    near = difflib.get_close_matches(name, runs, n=5, cutoff=0.4)
    listed = (
        f"Did you mean {', '.join(near)}?" if near else f"The latest runs are {', '.join(list(runs)[-5:])}."
    )
    raise InputError(f'There is no run or file called "{name}". {listed}')


def check_run_name(name: str) -> None:
    if not name or name != name.strip() or not name.isprintable() or name.startswith("-") or len(name) > 100:
        raise InputError(
            "A run's name is 1 to 100 printable characters, with no hyphen first and no space at either end."
        )
