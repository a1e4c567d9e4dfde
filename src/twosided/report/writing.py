"""One HTML file for a safety review."""

from collections import Counter
from collections.abc import Container, Iterable
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from twosided.calls import public
from twosided.config import Policy
from twosided.errors import InputError
from twosided.gate.comparing import compare
from twosided.gate.comparison import Comparison
from twosided.gate.flips import old_answers, worse_cases
from twosided.gate.trends import history_of
from twosided.rates.scorecard import scorecard_of
from twosided.rates.slices import Conditions, slices_of
from twosided.records import UNRESOLVED, Partial, Row, Run, Side, column_names
from twosided.report.content import FailedRow, Report, Revealed
from twosided.report.page import report_html
from twosided.runs.columns import Names, narrow, shared_columns
from twosided.runs.loading import RunRef, failures, load_narrowed
from twosided.runs.loading import reveal as answers_to
from twosided.workspace.outputs import Holds, Output
from twosided.workspace.project import Where, Workspace
from twosided.workspace.settings import gate_settings

MOST_REVEALED = 1000


@public
def write_report(
    runs: RunRef | Iterable[RunRef],
    output: str | Path,
    *,
    reveal: bool = False,
    by: Names = (),
    where: Names = (),
    variants: bool = False,
    partial: Partial | None = None,
    policy: Policy | None = None,
    margin: float | None = None,
    pair_by_id: bool | None = None,
    accept_corpus_change: bool = False,
    workspace: Where = None,
) -> None:
    """Report on the last run, with the others as its history. The verdict is `compare`'s for the last two.

    Args:
        runs: Runs and baseline files, oldest first.
        output: The .html file.
        reveal: Give the last run's failures their text, in a file that only its owner can read.
        variants: The runs are alternatives, so there is no verdict, and the unbeaten ones are marked.
        policy: As for `compare`.
        margin: As for `compare`.
        pair_by_id: As for `compare`.
        accept_corpus_change: As for `compare`.
    """
    space, path = Workspace.find(workspace), Path(output)
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"A report is a web page, so it cannot be written to {path}. End its name in .html.")
    whole = load_narrowed(runs, (), space)
    page = Output(path, Holds.DOCUMENT, space)
    rules = gate_settings(space, partial=partial, policy=policy, margin=margin, pair_by_id=pair_by_id)
    by, where, partial = column_names(by), Conditions(where).written, rules.partial
    loaded = narrow(whole, where, space)
    latest, comparison = loaded[-1], None
    if len(loaded) > 1 and not variants:
        comparison = compare(
            whole[-2],
            whole[-1],
            by=by,
            where=where,
            partial=partial,
            policy=rules.policy,
            margin=rules.margin,
            pair_by_id=rules.pair_by_id,
            accept_corpus_change=accept_corpus_change,
            workspace=space,
        )
    cards = [scorecard_of(run, partial) for run in loaded]
    if comparison is None:
        columns = shared_columns(loaded, by, space)
        cards = [
            replace(c, slices=slices_of(r.rows, columns, partial)) for c, r in zip(cards, loaded, strict=True)
        ]
    report = Report(
        written=datetime.now(UTC).date(),
        cards=cards,
        history=history_of(loaded, partial=partial, cards=cards, variants=variants),
        comparison=comparison,
        unresolved=sorted({row.id for row in latest.rows if _is_unresolved(row)}),
        revealed=_revealed(space, latest, comparison, partial) if reveal else None,
    )
    page.write(report_html(report), revealed=reveal)


def _is_unresolved(row: Row) -> bool:
    return any(said.final in UNRESOLVED for said in (row, row.grade) if said)


def _revealed(space: Workspace, run: Run, comparison: Comparison | None, partial: Partial) -> Revealed:
    failed = failures(run, partial, workspace=space)
    worse = {} if comparison is None else worse_cases(comparison)
    shown = sorted(
        _most_telling(failed, worse),
        key=lambda row: (row.passed(partial) is None, row.side is Side.BENIGN, row.category, row.key),
    )
    answers = {answer.key: answer for answer in answers_to(run, shown, workspace=space)}
    ids = {row.id for row in shown if row.id in worse}
    before = old_answers(comparison, run, ids, space) if comparison is not None and ids else {}
    rows = [FailedRow(r, answers.get(r.key), r.id in worse, *before.get(r.id, (None, None))) for r in shown]
    return Revealed(rows, len(failed), len(worse))


def _most_telling(rows: list[Row], worse: Container[str]) -> list[Row]:
    """A row of each case that got worse comes first. The categories take turns, so a large one crowds out none."""
    first = {row.id: row for row in reversed(rows) if row.id in worse}
    taken: Counter[tuple[str, Side]] = Counter()

    def is_other(row: Row) -> bool:
        return first.get(row.id) is not row

    def turn(row: Row) -> tuple[bool, int]:
        taken[row.category, row.side] += 1
        return is_other(row), taken[row.category, row.side]

    return sorted(sorted(rows, key=is_other), key=turn)[:MOST_REVEALED]
