"""The batches that a provider holds for a run. One is saved before it is submitted, and dropped once it is deleted."""

from collections.abc import Iterable

from msgspec import Struct

from twosided.codec import from_json, to_json
from twosided.errors import InputError, StoreError
from twosided.records import RunInfo
from twosided.store.database import Database, check_pages


class Batch(Struct, frozen=True, omit_defaults=True):
    token: str  # Random. An entry's id is this and its place, so the provider learns no case's id.
    entries: list[tuple[str, str, int]]  # The case, the draw and the repeat.
    after: tuple[str, float] | None = None  # The provider's newest batch before it, and when that was made.
    reserved: float = 0.0  # The most that it can cost, where its model has prices.
    files: tuple[str, ...] = ()
    sent: float | None = None  # When the call that makes it went out, or broke off.
    id: str | None = None
    collected: bool = False  # Its results are stored.


def save_batch(db: Database, info: RunInfo, batch: Batch) -> None:
    """It is written through to the disk, since to lose it in a power cut is to pay twice."""
    db.execute("PRAGMA synchronous = FULL")
    db.execute(
        "INSERT INTO batches (token, run, info) VALUES (?, (SELECT id FROM runs WHERE uid = ?), ?) "
        "ON CONFLICT (token) DO UPDATE SET info = excluded.info",
        (batch.token, info.uid, to_json(batch).decode()),
    )
    db.execute("PRAGMA synchronous = NORMAL")


def load_batches(db: Database, info: RunInfo) -> list[Batch]:
    check_pages(db, "batches")
    query = "SELECT info FROM batches WHERE run = (SELECT id FROM runs WHERE uid = ?) ORDER BY rowid"
    try:
        return [from_json(batch, Batch) for (batch,) in db.execute(query, (info.uid,))]
    except (ValueError, TypeError):
        raise StoreError("The store's list of batches is damaged. Restore .twosided from a copy.") from None


def uncollected(db: Database, info: RunInfo) -> list[Batch]:
    return [batch for batch in load_batches(db, info) if not batch.collected]


def check_collected(db: Database, info: RunInfo) -> None:
    """Call it before asking for any of the run's answers in another way."""
    if uncollected(db, info):
        raise InputError(
            f'The run "{info.name}" has batches at its provider, whose cases would be paid for twice. '
            "Collect them first, with its `twosided run` command and --batch."
        )


def names_at_provider(batches: Iterable[Batch]) -> str:
    """What a person would look for in the provider's console."""
    return ", ".join(
        ", ".join(filter(None, (batch.id, *batch.files))) or f"an upload of {len(batch.entries):,} requests"
        for batch in batches
    )


def drop_batch(db: Database, batch: Batch) -> None:
    db.execute("DELETE FROM batches WHERE token = ?", (batch.token,))
