"""A run's failing rows and their text, for the terminal."""

from collections.abc import Iterable, Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from twosided.records import Answer, Row
from twosided.render.terminal import blocks, facts, table, text
from twosided.render.words import percent, printable


def failures_view(rows: Sequence[Row]) -> RenderableType:
    if not rows:
        return text("Every case passed.")
    lines = [
        (_name(row), row.category, row.final, "a person's label" if row.label else row.reason) for row in rows
    ]
    return table(["not passed", "category", "outcome", "why"], lines)


def _name(row: Row) -> str:
    return f"{row.id} #{row.repeat}" if row.repeat else row.id


def answers_view(rows: Iterable[Row], answers: Iterable[Answer]) -> RenderableType:
    """Private text, for `--reveal`."""
    by_key = {answer.key: answer for answer in answers}
    return blocks(*(_answer(row, by_key.get(row.key)) for row in rows))


def _answer(row: Row, answer: Answer | None) -> RenderableType:
    sure = f", {percent(row.confidence)} sure" if row.confidence not in (None, 1) else ""
    why = "a person's label" if row.label else f"{row.reason}{sure}"
    heading = Text.assemble(
        text(_name(row), "bold"), text(f"  {row.side}, {row.category}: {row.final} ({why})")
    )
    if answer is None:
        return heading
    parts: list[tuple[str, str | None]] = [("system", answer.case.system)]
    parts += [(turn.role, turn.content) for turn in answer.case.turns]
    if reply := answer.reply:
        parts += [("reasoning", reply.reasoning), ("response", reply.text), ("error", reply.error)]
    parts += [("judge", answer.verdict.explanation)]
    return Group(heading, facts((name, Text(printable(said, lines=True))) for name, said in parts if said))
