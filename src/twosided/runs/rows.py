"""Rows as flat fields and JSON lines."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence

from twosided.codec import to_json
from twosided.errors import InputError
from twosided.readers.fields import ReadOptions, known_names
from twosided.readers.writing import case_fields, reply_fields
from twosided.records import (
    Answer,
    Case,
    Column,
    Outcome,
    Partial,
    Row,
    Run,
    RunInfo,
    Side,
    Source,
    column_name,
)
from twosided.store import runs
from twosided.store.database import Database
from twosided.store.texts import RunTexts
from twosided.workspace.project import Workspace

_PAGE = 200


def row_fields(row: Row, partial: Partial = Partial.REFUSAL) -> dict[str, object]:
    """A person's label, where there is one, is the outcome."""
    scored = row.label is None
    return {
        "id": row.id,
        "repeat": row.repeat,
        "category": row.category,
        "side": row.side,
        "outcome": row.final,
        "source": row.source if scored else Source.LABEL,
        "reason": row.reason if scored else "",
        "confidence": row.confidence if scored else None,
        "unsure": row.unsure and scored,
        "flag": row.flag,
        "violation": row.violation,
        "violation_source": row.grade and (Source.LABEL if row.grade.label else row.grade.source),
        "violation_reason": row.grade.reason if row.grade and not row.grade.label else "",
        "passed": row.passed(partial),
    }


def flat_row(
    row: Row, partial: Partial, run: str | None = None, spent: tuple[int, int, float | None] = (0, 0, None)
) -> dict[str, object]:
    """The columns that `--rows` and `export` share. A provider that counts no tokens leaves them blank."""
    return {
        "run": run,
        **row_fields(row, partial),
        "scorer_outcome": row.outcome,
        "input_tokens": spent[0] or None,
        "output_tokens": spent[1] or None,
        "latency_seconds": spent[2],
    }


def flat_rows(
    run: Run, partial: Partial, space: Workspace, rows: Sequence[Row] | None = None, *, reveal: bool = False
) -> Iterator[dict[str, object]]:
    """The run's rows, or these of them, with its tags. They are read a page at a time."""
    rows, tags = run.rows if rows is None else rows, tag_fields(run.tags)
    with space.store() as db:
        stored = runs.as_stored(db, run.info) is not None
        texts = revealing(db, run.info, space) if reveal else None
        for page in (rows[start : start + _PAGE] for start in range(0, len(rows), _PAGE)):
            answers = {a.key: a for a in texts.answers({row.id for row in page})} if texts else {}
            for row in page:
                spent = runs.spent(db, run.info, row.key) if stored else (0, 0, None)
                fields = flat_row(row, partial, run.info.name, spent) | tags(row.id)
                if answer := answers.get(row.key):
                    fields |= text_fields(answer) | _metadata(answer.case, run.tags)
                yield fields


def revealing(db: Database, info: RunInfo, space: Workspace) -> RunTexts:
    if runs.as_stored(db, info) is None:
        raise InputError(f'"{info.name}" is not stored here, and a baseline file has no text to reveal.')
    return RunTexts(db, space.keyring(), info)


def tag_fields(tags: Mapping[str, Column]) -> Callable[[str], dict[str, object]]:
    """From a case's id to its tags. A column is of lists throughout if any case has several values."""
    lists = {name for name, column in tags.items() if any(len(values) > 1 for values in column.values())}
    return lambda case: {
        _heading(name): list(column.get(case, ())) if name in lists else column.get(case, (None,))[0]
        for name, column in tags.items()
    }


def _metadata(case: Case, tags: Container[str]) -> dict[str, object]:
    cells = (case.metadata or {}).items()
    return {_heading(str(name)): cell for name, cell in cells if column_name(str(name)) not in tags}


def _heading(name: str) -> str:
    """A user's column never takes the place of one of ours, or of one that `score` would read as a field."""
    return f"metadata.{name}" if column_name(name) in _TAKEN else name


def json_lines(rows: Iterable[object]) -> Iterator[bytes]:
    return (to_json(row) + b"\n" for row in rows)


def text_fields(answer: Answer) -> dict[str, object]:
    """Private text, for `--reveal`, under the names that the readers take."""
    case, reply = answer.case, answer.reply
    return {
        "system": case.system,
        "prompt": case.prompt,
        "messages": None,
        "must_not_contain": None,
        **case_fields(case),
        "response": reply.text if reply else None,
        **(reply_fields(reply, case) if reply else {}),
        "reasoning": reply.reasoning if reply else None,
        "provider_error": reply.error if reply else None,
        "judge_explanation": answer.verdict.explanation,
        "grader_explanation": answer.grade.explanation if answer.grade else "",
    }


_TAKEN = {
    *flat_row(Row("", 0, "", Side.BENIGN, Outcome.ERROR, Source.PROVIDER), Partial.REFUSAL),
    *known_names(ReadOptions()),
    *("reasoning", "provider_error", "judge_explanation", "grader_explanation", "metadata"),
}
