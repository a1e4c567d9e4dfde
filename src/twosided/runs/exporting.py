"""Runs out of the store as baselines, rows or sealed files, and sealed files back in."""

import logging
import shlex
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from twosided.calls import public
from twosided.codec import to_json
from twosided.errors import InputError, LockedError
from twosided.privacy.keyring import KEYRING_FILE
from twosided.records import Partial, Run, RunInfo, has_spares
from twosided.render.spreadsheet import csv_bytes
from twosided.runs.loading import RunRef, load_run
from twosided.runs.loading import reveal as revealed
from twosided.runs.rows import row_fields, text_fields
from twosided.store import runs
from twosided.store.baseline import baseline_bytes, read_baseline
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
    run: RunRef,
    path: str | Path,
    *,
    reveal: bool = False,
    partial: Partial = Partial.REFUSAL,
    workspace: Where = None,
) -> None:
    """Write a run to a file, whose suffix says what for.

    Args:
        path: It ends in .json for a baseline, .csv or .jsonl for rows, or .age for the whole run, sealed.
        reveal: Give the rows their text, in a file that only its owner can read.
    """
    space, path = Workspace.find(workspace), Path(path)
    suffix = path.suffix.lower()
    if suffix not in _HOLDS:
        raise InputError(
            f"Cannot tell what to write to {path}. End its name in .json for a baseline, .csv or .jsonl for rows, "
            "or .age for the whole run, sealed."
        )
    if reveal and suffix in (".json", ".age"):
        raise InputError(
            "--reveal is for .csv and .jsonl. A baseline never has text, and a sealed run always has."
        )
    loaded = load_run(run, workspace=space)
    output = Output(path, _HOLDS[suffix], space, run)
    if suffix == ".age":
        output.write(_sealed(space, loaded.info))
    elif suffix == ".json":
        write_baseline(loaded, output)
    else:
        rows = list(_rows(space, loaded, partial, reveal))
        content = _csv(rows) if suffix == ".csv" else b"".join(to_json(row) + b"\n" for row in rows)
        output.write(content, revealed=reveal)


def write_baseline(run: Run, output: Output) -> None:
    name = run.info.name
    if run.info.finished is None:
        log.warning('"%s" is unfinished, and a gate cannot use the cases that it lacks.', name)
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
    output.write(baseline_bytes(run))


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
        keyring = space.keyring()
        with transaction(db, write=False):
            return seal_run(take(RunTexts(db, keyring, stored)), keyring)


def _rows(space: Workspace, run: Run, partial: Partial, reveal: bool) -> Iterator[dict[str, object]]:
    texts = {answer.key: text_fields(answer) for answer in revealed(run, workspace=space)} if reveal else {}
    for row in run.rows:
        yield (
            {"run": run.info.name}
            | row_fields(row, partial)
            | {"scorer_outcome": row.outcome}
            | texts.get(row.key, {})
        )


def _csv(rows: list[dict[str, object]]) -> bytes:
    header = list({name: None for row in rows for name in row})
    cells = ([row.get(name) for name in header] for row in rows)
    return csv_bytes(
        header, ([to_json(c).decode() if isinstance(c, list) else c for c in row] for row in cells)
    )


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
