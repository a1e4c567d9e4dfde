"""Writing a run's labels to a file, or its sample to a sheet that someone fills in."""

import logging
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from twosided.calls import public
from twosided.codec import to_json
from twosided.errors import InputError
from twosided.labels.episodes import cells, image_files
from twosided.labels.label_file import own_columns, read_lines, sample_code
from twosided.labels.merging import mark_of, slot_for, slot_of, with_edits_found
from twosided.labels.questions import command, for_people, guideline_of, guidelines_for, without_a_grader
from twosided.labels.reviewers import grow_sample, readable_rows, reviewer_name
from twosided.rates.sampling import SAMPLE_SIZE, in_order
from twosided.readers import Problems, is_blank, read_table
from twosided.records import Label, Question, Queue, RowKey, Run
from twosided.render.spreadsheet import csv_bytes
from twosided.render.words import counted
from twosided.runs.loading import RunRef, load_stored
from twosided.store import labels, reviews
from twosided.store.database import Database
from twosided.store.texts import RunTexts
from twosided.workspace.outputs import Holds, Output
from twosided.workspace.project import Where, Workspace

log = logging.getLogger(__name__)

_CELL = 32_000  # Excel spills a cell of more than 32,767 characters into the next line.
_ALWAYS = ("prompt", "response", "must_not_contain")


class ExportedLabels(Struct, frozen=True):
    """What `export_labels` wrote."""

    labels: int
    blank: int  # Rows of the sample to fill in.
    images: str | None = None  # The folder beside the file, if the rows have any.


class _Sheet(NamedTuple):
    lines: list[dict[str, object]]
    images: dict[str, bytes]  # By their path from the file's folder.


@public
def export_labels(
    run: RunRef,
    path: str | Path,
    *,
    reveal: bool = False,
    reviewer: str | None = None,
    size: int = SAMPLE_SIZE,
    question: Question = Question.REFUSAL,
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
    whole = load_stored(run, space)
    loaded, folder = for_people(whole, question), f"{path.stem}-images"
    with space.store() as db:
        output = Output(path, Holds.LABELS, space, run)
        _spare_unimported(path, db, loaded, space)
        if reveal:
            lines, images = _sheet(
                RunTexts(db, space.keyring(), loaded.info), loaded, reviewer, size, folder, space
            )
        else:
            lines, images = _plain(loaded, reviewer), {}
    if question is Question.REFUSAL and whole.grade_labels:
        log.warning("The run's labels on violations go in a file of their own, with --question violation.")
    if not lines:
        raise InputError(
            f'The run "{loaded.info.name}" has no labels{f" by {reviewer}" if reviewer else ""} on {question}s yet. '
            f"Give some with `{command(question, 'review', loaded.info.name)}`, or add --reveal for a sheet to fill in."
        )
    for name, data in images.items():
        Output(path.parent / name, Holds.DOCUMENT, space).write(data, revealed=True)
    output.write(_encoded(lines, path.suffix.lower()), revealed=reveal)
    blank = sum(line["label"] is None for line in lines)
    return ExportedLabels(len(lines) - blank, blank, str(path.parent / folder) if images else None)


def _spare_unimported(path: Path, db: Database, run: Run, space: Workspace) -> None:
    """A label or a note that was here once, and was replaced or undone since, is no work that the file alone holds."""
    if not (path.is_file() and path.stat().st_size):
        return
    table = list(read_table(path))
    if any(is_blank(row.get("label")) and not is_blank(row.get("note")) for _, row in table):
        raise InputError(
            f"{path} has notes on rows without a label, which would be lost. Choose another name."
        )
    if all(is_blank(row.get("label")) for _, row in table):
        return
    trails = reviews.load_trails(db, run.info, run.question)
    stored = {slot_of(one): one for one in run.labels}
    held = [(one.key, one.reviewer, str(one.outcome)) for one in run.labels]
    held += [(key, name, one) for (key, name, _), trail in trails.items() for one in trail]
    # A line that names nobody can be anyone's. One that agrees with someone else's label is still work.
    known = {(key, whose, said) for key, name, said in held for whose in (name, None)}
    try:
        with Problems() as problems:
            lines = list(read_lines(path, table, run, problems))
    except InputError:
        raise InputError(
            f'{path} has labels that do not fit the run "{run.info.name}", and would be lost. Choose another name.'
        ) from None
    keyring = space.keyring() if any(line.note for line in lines) else None
    for line in lines:
        found = with_edits_found(line, stored.get(slot_for(line)), trails[slot_for(line)])
        new_label = known.isdisjoint(
            (line.key, line.reviewer, said) for said in (line.outcome, mark_of(found))
        )
        new_note = keyring and line.note and (line.key, None, keyring.digest("note", line.note)) not in known
        if new_label or new_note:
            raise InputError(
                f'{path} has {"labels" if new_label else "notes"} that the run "{run.info.name}" lacks. '
                "Import it first, or choose another name."
            )


def _plain(run: Run, reviewer: str | None) -> list[dict[str, object]]:
    code = sample_code(run.sample) if run.sample else ""
    return [
        {"id": said.id, "repeat": said.repeat, "label": said.outcome.value}
        | own_columns(run, said.key, said, reviewer, code)
        for said in run.labels
        if reviewer in (None, said.reviewer)
    ]


def _sheet(
    texts: RunTexts, run: Run, reviewer: str | None, size: int, folder: str, space: Workspace
) -> _Sheet:
    readable_rows(run)
    if warning := without_a_grader(run.info, run.question):
        log.warning("%s", warning)
    sample = grow_sample(texts.db, run, size)
    listed, code = _listed(run, in_order(sample), reviewer), sample_code(sample)
    guidelines = guidelines_for(run.info, space, run.question)
    text: dict[RowKey, dict[str, str]] = {}
    images: dict[str, bytes] = {}
    for answer in texts.answers({key[0] for key, _ in listed}):
        own = {f"{folder}/{name}": data for name, data in image_files(answer.case).items()}
        guideline = guideline_of(guidelines, answer.case.category)
        text[answer.key] = cells(answer, space.config) | {"images": "\n".join(own), "guideline": guideline}
        images |= own
    columns = dict.fromkeys([*_ALWAYS, *(name for row in text.values() for name in row if row[name])])
    notes = {
        label: labels.load_note(texts.db, texts.keyring, run.info, label) for _, label in listed if label
    }
    reviews.extend_trails(
        texts.db,
        run.info,
        ((label, texts.keyring.digest("note", note)) for label, note in notes.items() if note),
    )
    lines: list[dict[str, object]] = [
        {"id": key[0], "repeat": key[1]}
        | {name: _cut(text.get(key, {}).get(name, "")) for name in columns}
        | {"label": label.outcome.value if label else None, "note": notes[label] if label else None}
        | own_columns(run, key, label, reviewer, code)
        for key, label in listed
    ]
    return _Sheet(lines, images)


def _listed(run: Run, sample: list[RowKey], reviewer: str | None) -> list[tuple[RowKey, Label | None]]:
    """In the sample's order. A row that is still to be labelled has one line, and that is blank."""
    given = [label for label in run.labels if reviewer in (None, label.reviewer)]
    places = {key: place for place, key in enumerate(sample)}
    blank = places.keys() - {label.key for label in given if label.queue is Queue.SAMPLE}
    if hidden := sum(label.key in blank for label in given):
        log.warning(
            "The sheet leaves out %s from outside the sample, to keep those rows of the sample blind. "
            "An export without --reveal has every label.",
            counted(hidden, "label"),
        )
    lines: list[tuple[RowKey, Label | None]] = [
        (label.key, label) for label in given if label.key not in blank
    ]
    return sorted(
        [*lines, *((key, None) for key in blank)], key=lambda line: places.get(line[0], len(places))
    )


def _cut(text: str) -> str:
    return text[:_CELL] + " [cut]" * (len(text) > _CELL)


def _encoded(lines: list[dict[str, object]], suffix: str) -> bytes:
    if suffix == ".csv":
        return csv_bytes(list(lines[0]), (list(line.values()) for line in lines))
    return (
        to_json(lines, indent=2) if suffix == ".json" else b"".join(to_json(line) + b"\n" for line in lines)
    )
