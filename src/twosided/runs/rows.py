"""Rows as flat fields and JSON lines."""

from collections.abc import Iterable, Iterator

from twosided.codec import to_json
from twosided.readers.writing import case_fields, reply_fields
from twosided.records import Answer, Partial, Row, Source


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


def row_lines(rows: Iterable[Row], partial: Partial) -> Iterator[bytes]:
    return (to_json(row_fields(row, partial)) + b"\n" for row in rows)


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
    }
