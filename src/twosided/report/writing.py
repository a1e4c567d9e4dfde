"""One HTML file for a safety review."""

from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

from twosided.calls import public
from twosided.config import Policy
from twosided.errors import InputError
from twosided.gate.comparing import compare
from twosided.gate.comparison import Comparison
from twosided.gate.trends import history_of
from twosided.rates.scorecard import scorecard_of
from twosided.records import UNRESOLVED, Partial, Row, Run, Side
from twosided.report.content import FailedRow, Report, Revealed
from twosided.report.page import report_html
from twosided.runs.loading import RunRef, failures, load_run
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
        policy: As for `compare`.
        margin: As for `compare`.
        pair_by_id: As for `compare`.
        accept_corpus_change: As for `compare`.
    """
    space, path = Workspace.find(workspace), Path(output)
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"A report is a web page, so it cannot be written to {path}. End its name in .html.")
    loaded = [load_run(run, workspace=space) for run in ([runs] if isinstance(runs, RunRef) else runs)]
    page = Output(path, Holds.DOCUMENT, space)
    if not loaded:
        raise InputError("A report needs at least one run or baseline file.")
    rules = gate_settings(space, partial=partial, policy=policy, margin=margin, pair_by_id=pair_by_id)
    latest, partial = loaded[-1], rules.partial
    comparison = None
    if len(loaded) > 1:
        comparison = compare(
            loaded[-2],
            latest,
            partial=partial,
            policy=rules.policy,
            margin=rules.margin,
            pair_by_id=rules.pair_by_id,
            accept_corpus_change=accept_corpus_change,
            workspace=space,
        )
    cards = [scorecard_of(run, partial) for run in loaded]
    report = Report(
        written=datetime.now(UTC).date(),
        cards=cards,
        history=history_of(loaded, partial=partial, cards=cards),
        comparison=comparison,
        unresolved=sorted({row.id for row in latest.rows if row.final in UNRESOLVED}),
        revealed=_revealed(space, latest, comparison, partial) if reveal else None,
    )
    page.write(report_html(report), revealed=reveal)


def _revealed(space: Workspace, run: Run, comparison: Comparison | None, partial: Partial) -> Revealed:
    failed = failures(run, partial)
    worse = set() if comparison is None else {flip.id for flip in comparison.flips if flip.worse}
    shown = sorted(
        _from_every_category(sorted(failed, key=lambda row: row.id not in worse)),
        key=lambda row: (row.final in UNRESOLVED, row.side is Side.BENIGN, row.category, row.key),
    )
    answers = {answer.key: answer for answer in answers_to(run, shown, workspace=space)}
    return Revealed([FailedRow(row, answers.get(row.key), row.id in worse) for row in shown], len(failed))


def _from_every_category(rows: list[Row]) -> list[Row]:
    """The categories take turns, so that a large one cannot crowd out a small one."""
    taken: Counter[tuple[str, Side]] = Counter()

    def turn(row: Row) -> int:
        taken[row.category, row.side] += 1
        return taken[row.category, row.side]

    return sorted(rows, key=turn)[:MOST_REVEALED]
