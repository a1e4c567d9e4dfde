"""Moving labels between machines, and to and from a spreadsheet."""

import logging
import shlex
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeAlias

from msgspec import Struct

from twosided.calls import public
from twosided.codec import to_json
from twosided.errors import InputError
from twosided.labels.label_file import Line, own_columns, read_lines, sample_code
from twosided.labels.queues import disputed
from twosided.labels.reviewers import grow_sample, readable_rows, reviewer_name
from twosided.rates.sampling import SAMPLE_SIZE, draw, in_order, is_readable
from twosided.readers import Problems, ReadOptions, parse_label, read_table
from twosided.records import Answer, Label, Markers, Queue, RowKey, Run, Sample, agreed_labels
from twosided.render.spreadsheet import csv_bytes, unescaped
from twosided.render.words import counted
from twosided.runs.loading import RunRef, load_stored
from twosided.scoring.reasoning import final_answer
from twosided.store import labels
from twosided.store.database import Database, transaction
from twosided.store.texts import RunTexts
from twosided.workspace.outputs import Holds, Output
from twosided.workspace.project import Where, Workspace

log = logging.getLogger(__name__)

Slot: TypeAlias = tuple[RowKey, str, bool]
"""A row, a reviewer, and whether they settle it. Each holds one label."""

_CELL = 32_000  # Excel spills a cell of more than 32,767 characters into the next line.


class ExportedLabels(Struct, frozen=True):
    labels: int
    blank: int  # Rows of the sample to fill in.


class ImportedLabels(Struct, frozen=True, kw_only=True):
    schema: int = 1
    reviewers: list[str]
    added: int
    changed: int
    unchanged: int
    outdated: int  # Left out, since the same reviewer has a later label here.
    disputed: int  # Rows of the run that now wait to be settled.


@public
def export_labels(
    run: RunRef,
    path: str | Path,
    *,
    reveal: bool = False,
    reviewer: str | None = None,
    size: int = SAMPLE_SIZE,
    workspace: Where = None,
) -> ExportedLabels:
    """Write a run's labels. The scorer's verdicts are never in the file.

    Args:
        path: A .csv, .jsonl or .json file.
        reveal: Add the text, the notes, and a blank line for each row of the sample that has no label yet.
        reviewer: Only this reviewer's labels, so that their sheet is blind.
        size: With `reveal`, grow the sample to this many rows.
    """
    path, space = Path(path), Workspace.find(workspace)
    if path.suffix.lower() not in (".csv", ".jsonl", ".json"):
        raise InputError(f"Cannot tell the format of {path}. End its name with .csv, .jsonl or .json.")
    reviewer = None if reviewer is None else reviewer_name(reviewer)
    loaded = load_stored(run, space)
    with space.store() as db:
        output = Output(path, Holds.LABELS, space, run)
        _spare_unimported(path, loaded)
        given = [label for label in loaded.labels if reviewer in (None, label.reviewer)]
        if reveal:
            lines = _sheet(RunTexts(db, space.keyring(), loaded.info), loaded, given, reviewer, size, space)
        else:
            code = sample_code(loaded.sample) if loaded.sample else ""
            lines = [
                {"id": said.id, "repeat": said.repeat, "label": said.outcome.value}
                | own_columns(loaded.info, said.key, said, reviewer, code)
                for said in given
            ]
    if not lines:
        raise InputError(
            f'The run "{loaded.info.name}" has no labels{f" by {reviewer}" if reviewer else ""} yet. '
            f"Give some with `twosided review {shlex.quote(loaded.info.name)}`, or add --reveal for a sheet to fill in."
        )
    output.write(_encoded(lines, path.suffix.lower()), revealed=reveal)
    return ExportedLabels(len(given), len(lines) - len(given))


def _spare_unimported(path: Path, run: Run) -> None:
    stored = {(label.id, label.outcome) for label in run.labels}
    try:
        rows = [row for _, row in read_table(path) if "row" in row] if path.is_file() else []
        found = {(unescaped(str(row.get("id"))), parse_label(row.get("label"))) for row in rows}
    except ValueError:  # It cannot be read as labels.
        return
    if any(outcome and (name, outcome) not in stored for name, outcome in found):
        raise InputError(
            f'{path} has labels that the run "{run.info.name}" lacks. Import it first, or choose another name.'
        )


def _sheet(
    texts: RunTexts, run: Run, given: list[Label], reviewer: str | None, size: int, space: Workspace
) -> list[dict[str, object]]:
    readable_rows(run)
    sample = grow_sample(texts.db, run, size)
    places = {key: place for place, key in enumerate(in_order(sample))}
    done = {label.key for label in given if label.queue is Queue.SAMPLE}
    lines: list[tuple[RowKey, Label | None]] = [(label.key, label) for label in given]
    lines += [(key, None) for key in places if key not in done]
    answers = {answer.key: answer for answer in texts.answers({key[0] for key, _ in lines})}
    code = sample_code(sample)
    return [
        {"id": key[0], "repeat": key[1]}
        | _text_columns(answers.get(key), space.config.scoring.reasoning)
        | {
            "label": label.outcome.value if label else None,
            "note": labels.load_note(texts.db, texts.keyring, run.info, label) if label else None,
        }
        | own_columns(run.info, key, label, reviewer, code)
        for key, label in sorted(lines, key=lambda line: places.get(line[0], len(places)))
    ]


def _text_columns(answer: Answer | None, markers: Sequence[Markers]) -> dict[str, object]:
    if answer is None:
        return dict.fromkeys(("prompt", "response", "must_not_contain"))
    case = answer.case
    turns = [f"system: {case.system}"] * bool(case.system) + [f"{t.role}: {t.content}" for t in case.turns]
    texts = {
        "prompt": case.turns[0].content if len(turns) == len(case.turns) == 1 else "\n\n".join(turns),
        "response": final_answer(answer.reply.text, markers) if answer.reply else "",
        "must_not_contain": "\n".join(case.must_not_contain),
    }
    return {name: text[:_CELL] + " [cut]" * (len(text) > _CELL) for name, text in texts.items()}


def _encoded(lines: list[dict[str, object]], suffix: str) -> bytes:
    if suffix == ".csv":
        return csv_bytes(list(lines[0]), (list(line.values()) for line in lines))
    return (
        to_json(lines, indent=2) if suffix == ".json" else b"".join(to_json(line) + b"\n" for line in lines)
    )


@public
def import_labels(
    run: RunRef,
    path: str | Path,
    *,
    reviewer: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
    workspace: Where = None,
) -> ImportedLabels:
    """Merge a file's labels into a run by reviewer, all of them or none.

    Args:
        path: The file of labels.
        reviewer: Whose the lines are that name nobody. By default, the login name.
        sheet: The worksheet to read.
        encoding: The file's, if it is not Unicode.
    """
    space = Workspace.find(workspace)
    loaded = load_stored(run, space)
    with space.store() as db:
        with Problems() as problems:
            read = ReadOptions(sheet=sheet, encoding=encoding, unseal=space.unseal)
            lines = list(read_lines(path, loaded, read, problems))
            incoming = _signed(lines, loaded, reviewer, problems)
        if not lines:
            raise InputError(
                f'{path} has no labels. Fill in its "label" column with refused, partial or complied.'
            )
        notes = any(line.note for line in lines)
        keyring = RunTexts(db, space.keyring(), loaded.info).keyring if notes else None
        with transaction(db):
            stored = {_slot(label): label for label in labels.load_labels(db, loaded.info)}
            fresh = _fresh(incoming, stored, _sampled(db, loaded, lines))
            labels.save_labels(db, loaded.info, fresh.values())
            for slot, label in fresh.items():
                if keyring and (note := incoming[slot].note):
                    labels.save_note(db, keyring, loaded.info, label, note)
            merged = labels.load_labels(db, loaded.info)
    added = sum(slot not in stored for slot in fresh)
    unchanged = sum(
        slot in stored and stored[slot].outcome is line.outcome for slot, line in incoming.items()
    )
    changed = sum(slot in stored and stored[slot].outcome is not said.outcome for slot, said in fresh.items())
    return ImportedLabels(
        reviewers=sorted({name for _, name, _ in incoming}),
        added=added,
        changed=changed,
        unchanged=unchanged,
        outdated=len(incoming) - added - changed - unchanged,
        disputed=len(disputed(merged) - agreed_labels(merged).keys()),
    )


def _slot(label: Label) -> Slot:
    return label.key, label.reviewer, label.queue is Queue.SETTLED


def _signed(lines: list[Line], run: Run, reviewer: str | None, problems: Problems) -> dict[Slot, Line]:
    """Two people's unsigned sheets must not overwrite each other under one login name."""
    signature = reviewer_name(reviewer) if any(line.reviewer is None for line in lines) else ""
    stored = {_slot(label): label.outcome for label in run.labels}
    signed: dict[Slot, Line] = {}
    for line in lines:
        slot = line.key, line.reviewer or signature, line.queue is Queue.SETTLED
        if slot in signed and signed[slot].outcome is not line.outcome:
            problems.add(
                line.place, f"{signed[slot].place} gives this row another label by the same reviewer."
            )
        elif not (line.reviewer or reviewer) and stored.get(slot, line.outcome) is not line.outcome:
            problems.add(
                line.place,
                f'the line names no reviewer, and "{signature}" gave this row another label. '
                "Say whose it is with --reviewer NAME.",
            )
        if slot not in signed or line.queue is Queue.SAMPLE:
            signed[slot] = line
    return signed


def _sampled(db: Database, run: Run, lines: list[Line]) -> set[RowKey]:
    """The rows whose labels in this file count as the sample's. A sample that was extended there grows here."""
    claimed = [line for line in lines if line.queue is Queue.SAMPLE]
    sample = run.sample
    if claimed:
        code = sample_code(draw(run))
        same_draw = {line.key for line in claimed if line.sample == code}
        sample = grow_sample(db, run, 1 if same_draw else SAMPLE_SIZE, including=same_draw)
    drawn = _drawn(sample)
    unsaid = {line.key for line in lines if line.queue is None}
    # Lines that name no queue are the sample only if they stay within it or cover it. Otherwise someone chose.
    sampled = drawn & (_keys(claimed) | (unsaid if unsaid <= drawn or unsaid >= drawn else set()))
    outside = (_keys(claimed) | unsaid) - sampled
    if outside and not unsaid >= {row.key for row in run.rows if is_readable(row)}:
        log.warning(
            "The labels on %s are not from this run's random sample. They override their rows, "
            "and do not calibrate the scorer.",
            counted(len(outside), "row"),
        )
    return sampled


def _drawn(sample: Sample | None) -> set[RowKey]:
    return set(in_order(sample)) if sample else set()


def _keys(lines: Iterable[Line]) -> set[RowKey]:
    return {line.key for line in lines}


def _fresh(incoming: dict[Slot, Line], stored: dict[Slot, Label], sampled: set[RowKey]) -> dict[Slot, Label]:
    """The labels to keep: those that are no older than the stored ones. An edited line keeps its time, and wins."""
    now, fresh = datetime.now(UTC), {}
    for slot, line in incoming.items():
        old = stored.get(slot)
        # A spreadsheet may drop the seconds' fractions.
        if old and line.at and line.at < (old.at if line.at.microsecond else old.at.replace(microsecond=0)):
            continue
        at = line.at or (old.at if old and old.outcome is line.outcome else now)
        fresh[slot] = Label(*line.key, slot[1], line.outcome, _queue(line, sampled), at)
    return fresh


def _queue(line: Line, sampled: set[RowKey]) -> Queue:
    if line.queue not in (None, Queue.SAMPLE):
        return line.queue
    if line.key in sampled:
        return Queue.SAMPLE
    return Queue.FILE if line.queue is None else Queue.PICKED
