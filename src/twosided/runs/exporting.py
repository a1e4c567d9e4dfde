"""Runs out of the store as baselines, rows or sealed files, and sealed files back in."""

import functools
import logging
import shlex
from collections.abc import Callable, Collection, Iterable
from itertools import chain, islice
from pathlib import Path

from msgspec.structs import replace

from twosided.calls import public
from twosided.codec import to_json
from twosided.errors import InputError, LockedError
from twosided.privacy.keyring import KEYRING_FILE
from twosided.rates.slices import Conditions
from twosided.records import Partial, Run, RunInfo, has_spares
from twosided.render.spreadsheet import csv_lines
from twosided.render.words import counted
from twosided.runs.columns import Names
from twosided.runs.loading import RunRef, load_narrowed
from twosided.runs.rows import flat_rows, json_lines
from twosided.store import runs
from twosided.store.baseline import baseline_chunks, read_baseline
from twosided.store.batches import names_at_provider, uncollected
from twosided.store.database import transaction
from twosided.store.sealed import open_run, seal_run
from twosided.store.snapshots import restore, take
from twosided.store.texts import RunTexts
from twosided.workspace.outputs import Holds, Output
from twosided.workspace.project import Where, Workspace, check_run_name

log = logging.getLogger(__name__)

_HOLDS = {".json": Holds.BASELINE, ".csv": Holds.ROWS, ".jsonl": Holds.ROWS, ".age": Holds.SEALED_RUN}


@public
def export_run(
    run: RunRef | Iterable[RunRef],
    path: str | Path,
    *,
    where: Names = (),
    reveal: bool = False,
    partial: Partial = Partial.REFUSAL,
    workspace: Where = None,
) -> None:
    """Write a run to a file, whose suffix says what for.

    Args:
        run: A run or a baseline file. Rows can be of several.
        path: It ends in .json for a baseline, .csv or .jsonl for rows, or .age for the whole run, sealed.
        reveal: Give the rows their text and the corpus's other columns, in a file that only its owner can read.
    """
    space, path = Workspace.find(workspace), Path(path)
    suffix, named = path.suffix.lower(), [run] if isinstance(run, RunRef) else list(run)
    conditions = Conditions(where).written
    if suffix not in _HOLDS:
        raise InputError(
            f"Cannot tell what to write to {path}. End its name in .json for a baseline, .csv or .jsonl for rows, "
            "or .age for the whole run, sealed."
        )
    if _HOLDS[suffix] is not Holds.ROWS:
        if reveal:
            raise InputError(
                "--reveal is for .csv and .jsonl. A baseline never has text, and a sealed run always has."
            )
        if conditions or len(named) > 1:
            raise InputError(
                "--where and several runs are for .csv and .jsonl. A baseline or a sealed run is one whole run."
            )
    output = Output(path, _HOLDS[suffix], space, *named)
    loaded = load_narrowed(named, conditions, space)
    if suffix == ".age":
        output.write(_sealed(space, loaded.pop().info))
    elif suffix == ".json":
        write_baseline(loaded[0], output)
    else:
        tables = [functools.partial(flat_rows, one, partial, space, reveal=reveal) for one in loaded]
        rows = chain.from_iterable(table() for table in tables)
        if suffix == ".jsonl":
            output.write(json_lines(rows), revealed=reveal)
        else:  # Only text adds columns after a run's first row.
            header = {
                name: None
                for table in tables
                for row in islice(table(), None if reveal else 1)
                for name in row
            }
            output.write(csv_lines(list(header), map(_cells(header), rows)), revealed=reveal)


def write_baseline(run: Run, output: Output) -> None:
    name = run.info.name
    if run.info.finished is None:
        log.warning('"%s" is unfinished, and a gate cannot use the cases that it lacks.', name)
    if run.info.left_out:
        log.warning(
            '--limit, --category or --where kept %s out of "%s", and this baseline says nothing of those.',
            *(counted(run.info.left_out, "case"), name),
        )
    if holds_spares(output.path) and not has_spares(run):
        log.warning(
            '%s had spares and "%s" has none, so the next drop cannot be confirmed once this version is gone. '
            "Draw them while it is served: %s",
            *(
                output.path,
                name,
                shlex.join(["twosided", "baseline", name, "--spares", "-o", str(output.path)]),
            ),
        )
    output.write(baseline_chunks(run))


def holds_spares(path: Path) -> bool:
    try:
        return path.is_file() and has_spares(read_baseline(path))
    except InputError:
        return False


def _sealed(space: Workspace, info: RunInfo) -> bytes:
    with space.store() as db:
        stored = runs.as_stored(db, info)
        if stored is None:
            raise InputError(f'"{info.name}" is not stored here, and a baseline file has no text to seal.')
        if left := names_at_provider(uncollected(db, stored)):
            log.warning("Only this store can collect %s. An imported copy would pay for those again.", left)
        keyring = space.keyring()
        with transaction(db, write=False):
            return seal_run(take(RunTexts(db, keyring, stored)), keyring)


def _cells(header: Collection[str]) -> Callable[[dict[str, object]], list[object]]:
    return lambda row: [
        to_json(cell).decode() if isinstance(cell, list | tuple | dict) else cell
        for cell in map(row.get, header)
    ]


@public
def import_run(path: str | Path, *, name: str | None = None, workspace: Where = None) -> RunInfo:
    """Store a sealed run, with its text, labels and confirmations. It needs the keyring that it was made under.

    Args:
        path: The .age file that `export_run` wrote.
        name: Store it under another name.
    """
    space, path = Workspace.find(workspace), Path(path)
    snapshot = open_run(path, space.identity())
    if not space.keyring_path.exists() or (keyring := space.keyring()).id != snapshot.info.keyring:
        raise LockedError(
            f"{path} belongs to another keyring. Import it in a clone of the project that has its {KEYRING_FILE}."
        )
    info = replace(snapshot.info, name=snapshot.info.name if name is None else name)
    check_run_name(info.name)
    with space.store(create=True) as db, space.lock(info.name):
        if stored := runs.as_stored(db, info):
            raise InputError(
                f'The run in {path} is already here, as "{stored.name}". To replace it and lose any labels '
                "given since, first delete it with `twosided history --delete`."
            )
        if runs.find_run(db, info.name):
            raise InputError(f'Another run is already called "{info.name}". Choose a name with --as.')
        restore(db, keyring, replace(snapshot, info=info))
    return info
