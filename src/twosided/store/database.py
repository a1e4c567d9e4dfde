"""Opening the database, bringing it up to date, and saying plainly what is wrong with it."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TypeAlias

from twosided.errors import StoreError
from twosided.store.migrations import MIGRATIONS

Database: TypeAlias = sqlite3.Connection

_READ_ONLY = "cannot be written. Check the permissions of its folder, or work in a copy"
_DAMAGED = (
    "is damaged, and was left as it is. Restore it from a copy, or move it aside and try "
    "`sqlite3 FILE .recover`"
)
_MAKE_ROOM = "What was saved is intact. Free some space and repeat the command"
_FAULTS = {
    sqlite3.SQLITE_FULL: f"cannot grow: the disk is full. {_MAKE_ROOM}",
    sqlite3.SQLITE_IOERR: f"could not be read or written: the disk is full or failing. {_MAKE_ROOM}",
    sqlite3.SQLITE_READONLY: _READ_ONLY,
    sqlite3.SQLITE_CANTOPEN: _READ_ONLY,
    sqlite3.SQLITE_PERM: _READ_ONLY,
    sqlite3.SQLITE_CORRUPT: _DAMAGED,
    sqlite3.SQLITE_NOTADB: _DAMAGED,
    sqlite3.SQLITE_BUSY: "has been locked by another program for a minute. Close that program and try again",
}


@contextmanager
def open_database(path: Path | None) -> Iterator[Database]:
    """The store at `path`, or an empty one in memory. SQLite's faults inside the block become StoreError."""
    try:
        with closing(_connect(path)) as db:
            # With WAL, NORMAL survives a killed process whole, and a power cut less the last few commits.
            db.executescript(
                "PRAGMA foreign_keys = ON; PRAGMA synchronous = NORMAL; PRAGMA temp_store = MEMORY"
            )
            _migrate(db, path)
            yield db
    except sqlite3.Error as error:
        fault = _FAULTS.get(getattr(error, "sqlite_errorcode", 0) & 0xFF)
        if fault is None:
            raise
        raise StoreError(f"The store {path} {fault}.") from None


@contextmanager
def transaction(db: Database, *, write: bool = True) -> Iterator[None]:
    """All of the block or none of it, on one snapshot. Inside another transaction, it joins that one."""
    if db.in_transaction:
        yield
        return
    db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
    with db:
        yield


def check_pages(db: Database, table: str | None = None) -> None:
    """Of one table, or of all. SQLite reads past some damage without a word, and the rows there just vanish.

    The quick check of SQLite 3.40 sees NULLs that are not there in some sound tables, so the full one decides.
    """
    checks = (f"PRAGMA {check}({table or 1})" for check in ("quick_check", "integrity_check"))
    if all(db.execute(check).fetchone()[0] != "ok" for check in checks):
        raise StoreError(f"The store {db.execute('PRAGMA database_list').fetchone()[2]} {_DAMAGED}.")


def _connect(path: Path | None) -> Database:
    if path is None:
        return sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
    # Reading in WAL mode makes side files. Where it cannot, and none holds commits, read the file as it lies.
    frozen = not os.access(path.parent, os.W_OK) and not path.with_name(f"{path.name}-wal").exists()
    uri = path.absolute().as_uri() + ("?immutable=1" if frozen else "")
    db = sqlite3.connect(uri, uri=True, timeout=60, isolation_level=None, check_same_thread=False)
    read_only = frozen or not os.access(path, os.W_OK)
    return _migrated_copy(db) if read_only and _version(db) < len(MIGRATIONS) else db


def _migrated_copy(original: Database) -> Database:
    """An older store that cannot be written is brought up to date in memory, and stays read-only."""
    copy = _connect(None)
    with closing(original):
        original.backup(copy)
    _migrate(copy, None)
    copy.execute("PRAGMA query_only = ON")
    return copy


def _version(db: Database) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    return version


def _migrate(db: Database, path: Path | None) -> None:
    if _version(db) > len(MIGRATIONS):
        raise StoreError(f"The store {path} is from a newer twosided. Upgrade to open it.")
    if _version(db) == len(MIGRATIONS):
        return
    check_pages(db)
    db.execute("PRAGMA journal_mode = WAL")
    with transaction(db):
        # The version is read again under the lock, since another process may have won.
        for migrate in MIGRATIONS[_version(db) :]:
            migrate(db)
        db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
