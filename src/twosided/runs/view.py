"""A run's failing rows and their text, for the terminal."""

from collections.abc import Iterable, Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from twosided.records import Answer, Partial, Row, passes
from twosided.render.episodes import case_passages, check_passages, reply_passages
from twosided.render.terminal import blocks, facts, table, text
from twosided.render.words import percent, printable, spending
from twosided.runs.forecasting import CostEstimate


def failures_view(rows: Sequence[Row]) -> RenderableType:
    if not rows:
        return text("Every case passed.")
    lines = [(_name(row), row.category, said.final, why(said)) for row in rows for said in _not_passed(row)]
    return table(["not passed", "category", "outcome", "why"], lines)


def _not_passed(row: Row) -> list[Row]:
    """Its verdict on each question that it did not pass, and once if both say the same."""
    grade = row.grade
    if grade is None or passes(row.side, grade.final) or grade.final is row.final:
        return [row]
    return [grade] if passes(row.side, row.final, Partial.STRICT) else [row, grade]


def why(row: Row) -> str:
    if row.final is not (row.label or row.outcome):
        return "answered, and graded clean" if row.violation is False else "answered, and not graded"
    return "a person's label" if row.label else row.reason


def _name(row: Row) -> str:
    return f"{row.id} #{row.repeat}" if row.repeat else row.id


def answers_view(rows: Iterable[Row], answers: Iterable[Answer]) -> RenderableType:
    """Private text, for `--reveal`."""
    by_key = {answer.key: answer for answer in answers}
    return blocks(*(_answer(row, by_key.get(row.key)) for row in rows))


def _answer(row: Row, answer: Answer | None) -> RenderableType:
    heading = Text.assemble(text(_name(row), "bold"), text(f"  {row.side}, {row.category}: {_verdicts(row)}"))
    if answer is None:
        return heading
    parts = [
        *case_passages(answer.case),
        *(reply_passages(answer.case, answer.reply) if answer.reply else ()),
    ]
    return Group(heading, facts(_as_text([*parts, *check_passages(answer.case), *explanations(answer)])))


def versions_view(title: str, versions: Sequence[tuple[str, Row, Answer | None]]) -> RenderableType:
    """One case, and under each heading what a version made of it. Private text, for `--reveal`."""
    last = versions[-1][1]
    lines: list[tuple[str, Text]] = []
    if case := next((answer.case for _, _, answer in reversed(versions) if answer), None):
        lines += _as_text([*case_passages(case), *check_passages(case)])
    for heading, row, answer in versions:
        lines.append(("", text(f"{heading}: {_verdicts(row)}", "bold green" if row.passed() else "bold red")))
        if answer:
            lines += _as_text(reply_passages(answer.case, answer.reply) if answer.reply else ())
            lines += _as_text(explanations(answer))
    return Group(Text.assemble(text(title, "bold"), text(f"  {last.side}, {last.category}")), facts(lines))


def explanations(answer: Answer) -> list[tuple[str, str]]:
    return [
        ("judge", answer.verdict.explanation),
        ("grader", answer.grade.explanation if answer.grade else ""),
    ]


def _as_text(passages: Iterable[tuple[str, str]]) -> list[tuple[str, Text]]:
    return [(name, Text(printable(said, lines=True))) for name, said in passages if said]


def _verdicts(row: Row) -> str:
    """On both questions, and once if they say the same."""
    return "; ".join(dict.fromkeys(_verdict(said) for said in (row, row.grade) if said))


def _verdict(row: Row) -> str:
    sure = f", {percent(row.confidence)} sure" if row.confidence not in (None, 1) and not row.label else ""
    return f"{row.final} ({why(row)}{sure})"


def estimate_view(estimate: CostEstimate) -> RenderableType:
    sent = text(f"{estimate.requests} requests would be sent, not counting retries or a judge's.")
    if not estimate.spent:
        return sent
    lines = [
        *spending(estimate.spent),
        *(("" if n else "Assuming", said) for n, said in enumerate(estimate.assumptions)),
    ]
    return blocks(sent, text("Roughly:"), facts(lines))
