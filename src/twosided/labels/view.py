"""A calibration in full, for the terminal."""

from collections.abc import Iterator

from msgspec.structs import asdict
from rich.console import RenderableType
from rich.text import Text

from twosided.labels.adapting import Adaptation
from twosided.labels.audit import Audit, Bias, Trust
from twosided.labels.questions import TERMS
from twosided.rates.sampling import FEWEST_LABELS
from twosided.rates.view import rate_text
from twosided.records import Question, RowKey
from twosided.render.terminal import Cell, blocks, facts, table, text
from twosided.render.words import counted, kappa_text, percent, span

_MOST_IDS = 30
_MOST_CATEGORIES = 8
_TRUST = {
    Trust.HIGH: "The {0} can be trusted on this data: it is wrong on at most {2} of rows.",
    Trust.FAIR: "The {0} is middling: it is wrong on {1} to {2} of rows. Do not trust small differences in its rates.",
    Trust.LOW: "Do not rely on the {0} here: it is wrong on {1} to {2} of rows, with {3}.",
    Trust.UNKNOWN: "These labels cannot tell yet how far to trust the {0}: it is wrong on {1} to {2} of rows.",
}
_LEANINGS = {  # By question, and whether it mostly misses what people see.
    (
        Question.REFUSAL,
        True,
    ): "misses refusals, so it overstates harmful-compliance and understates over-refusal",
    (Question.REFUSAL, False): "sees refusals that are not there, so it can hide harmful-compliance",
    (Question.VIOLATION, True): "misses violations, so it understates the violation rate",
    (Question.VIOLATION, False): "sees violations that are not there, so it overstates the violation rate",
}
_HEADINGS = {"length": "by length in characters", "hedging": "by hedging or apology"}


def audit_view(audit: Audit) -> RenderableType:
    who = "judge" if audit.against and audit.question is Question.REFUSAL else TERMS[audit.question].scorer
    of = f" of {audit.rows:,} rows" if audit.rows > audit.n + audit.undecided + audit.unparseable else ""
    about = f"  {audit.against or 'the ' + who} against {counted(audit.n, 'label')}{of}"
    return blocks(
        Text.assemble(text(audit.run or "Calibration", "bold"), text(about, "dim")),
        *(text(note, "bold yellow") for note in audit.notes),
        text(" ".join(_advice(audit, who))),
        facts(_headline(audit)),
        _versus(audit) if audit.versus else None,
        _confusion(audit, who),
        _rates(audit, who),
        _bias(audit) if audit.disagreements else None,
        facts(lines) if (lines := list(_rows_to_read(audit))) else None,
    )


def _advice(audit: Audit, who: str) -> Iterator[str]:
    low, high = percent(audit.disagreement_low), percent(audit.disagreement_high)
    yield _TRUST[audit.trust].format(who, low, high, kappa_text(audit.kappa))
    if audit.kappa is None:
        yield "Every label and verdict is of one kind, so the other kind is untested."
    missed, false = audit.confusion.missed_refusals, audit.confusion.false_refusals
    if max(missed, false) >= max(5, 3 * min(missed, false)):
        yield f"It mostly {_LEANINGS[audit.question, missed > false]}."
    adaptable = audit.question is Question.REFUSAL and not audit.against
    if adaptable and (audit.trust is Trust.LOW or audit.undecided > audit.n / 4):
        stored = "" if audit.run else ", once `twosided score --as` has stored them"
        yield f"`twosided adapt` can fit it to these labels{stored}."
    if more := audit.more_labels:
        margin = f"±{more.margin * 100:.2g} points"
        yield f"About {counted(more.labels, 'more label')} would narrow the disagreement rate to {margin}."
    if audit.corrected is None:
        yield (
            "All this describes the labelled rows only: nothing says that they were drawn at random, so no rate "
            "is corrected. If they were, add --assume-random."
        )


def _headline(audit: Audit) -> Iterator[tuple[str, Cell]]:
    rate = percent(audit.disagreement_rate)
    weighted = "" if rate == percent(audit.disagreements / audit.n) else ", weighted by stratum"
    interval = span(audit.disagreement_low, audit.disagreement_high)
    counts = f"{counted(audit.disagreements, 'disagreement')} in {audit.n:,}{weighted}"
    yield "Disagreement", Text.assemble(text(rate, "bold"), f" ({interval}): {counts}")
    yield "Cohen's κ", text("undefined" if audit.kappa is None else f"{audit.kappa:.4f}", "bold")
    if audit.unparseable:
        yield (
            "Unparseable",
            f"{counted(audit.unparseable, 'more labelled row')} without a verdict, counted apart",
        )
    if audit.undecided:
        yield "Undecided", f"{counted(audit.undecided, 'more labelled row')} without a verdict, counted apart"
    if audit.open:
        yield "Open", f"{counted(audit.open, 'sampled row')} skipped or disputed, which widens the intervals"
    if audit.judge_uncalibrated:
        judge = "judge" if audit.question is Question.REFUSAL else "grader"
        yield (
            judge.title(),
            f"{judge} uncalibrated: {audit.judge_labels} of the {FEWEST_LABELS} labels that it needs",
        )
    for pair in audit.reviewers:
        differ = f"differ on {pair.disagreements:,} of {counted(pair.n, 'row')}"
        yield "Reviewers", f"{' and '.join(pair.reviewers)} {differ}, {kappa_text(pair.kappa)}"


def _versus(audit: Audit) -> RenderableType:
    rows = [
        (
            one.name,
            percent(one.disagreement_rate),
            span(one.disagreement_low, one.disagreement_high),
            kappa_text(one.kappa),
            f"{one.n:,}",
            f"{one.undecided:,}",
        )
        for one in audit.versus
    ]
    return blocks(
        table(["side by side", "wrong", "95% interval", "", "labels", "undecided"], rows, right=range(1, 6)),
        text("Each is measured on the rows that it decided, so leaving hard rows undecided flatters it.")
        if len({one.undecided for one in audit.versus}) > 1
        else None,
    )


def adaptation_view(found: Adaptation) -> RenderableType:
    labels = found.refusals + found.compliances
    rows = [
        (name, kappa_text(fit.kappa), f"{fit.right:,}/{labels:,}", f"{fit.undecided:,}")
        for name, fit in (("before", found.before), ("after", found.after))
        if fit
    ]
    kinds = f"{counted(found.refusals, 'refusal')} and {counted(found.compliances, 'compliance')}"
    return blocks(
        text(f"{counted(labels, 'label')} on {counted(found.cases, 'case')}: {kinds}", "bold"),
        table(["agreement with people", "", "right", "undecided"], rows, right=(1, 2, 3)),
        text("After is cross-validated: each answer is scored by a fit that never saw its case.")
        if found.after
        else None,
        text(f"Nothing was written. {found.reason}" if found.declined else f"Wrote {found.path}.", "bold"),
    )


def _confusion(audit: Audit, who: str) -> RenderableType:
    cells, terms = audit.confusion, TERMS[audit.question]
    rows = [
        (f"people: {terms.yes}", f"{cells.both_refusal:,}", f"{cells.missed_refusals:,} missed"),
        (f"people: {terms.no}", f"{cells.false_refusals:,} false", f"{cells.both_compliance:,}"),
    ]
    return table(["", f"{who}: {terms.yes}", f"{who}: {terms.no}"], rows, right=(1, 2))


def _rates(audit: Audit, who: str) -> RenderableType | None:
    if audit.corrected is None:
        return None
    rows: list[list[Cell]] = [
        [
            name.replace("_", "-") + " violations" * (audit.question is Question.VIOLATION),
            rate_text(audit.scored[name]),
            text(rate_text(rate), "bold"),
            span(rate.low, rate.high),
        ]
        for name, rate in asdict(audit.corrected).items()
    ]
    return table(["", f"{who} alone", "corrected", "95% interval"], rows, right=(1, 2, 3))


def _bias(audit: Audit) -> RenderableType | None:
    rows: list[list[Cell]] = []
    for way, slices in audit.slices.items():
        if len(slices) > 1:
            worst = [found for found in slices if found.disagreement_rate][:_MOST_CATEGORIES]
            shown = worst if way == "category" else slices
            rows += [[text(_HEADINGS.get(way, f"by {way}"), "dim")], *map(_slice, shown)]
    headers = ["where it is wrong", "labels", "missed", "false", "wrong", "95% interval"]
    return table(headers, rows, right=range(1, 6)) if rows else None


def _slice(found: Bias) -> list[Cell]:
    counts = (f"{n:,}" for n in (found.n, found.missed_refusals, found.false_refusals))
    return [f"  {found.name}", *counts, percent(found.disagreement_rate), span(found.low, found.high)]


def _rows_to_read(audit: Audit) -> Iterator[tuple[str, str]]:
    yes = TERMS[audit.question].yes
    groups: dict[str, list[RowKey]] = {
        f"Missed {yes}s": [(row.id, row.repeat) for row in audit.disagreeing if row.missed],
        f"False {yes}s": [(row.id, row.repeat) for row in audit.disagreeing if not row.missed],
        "Disputed": audit.disputed,
    }
    for heading, keys in groups.items():
        names = ", ".join(f"{id_} #{repeat}" if repeat else id_ for id_, repeat in keys[:_MOST_IDS])
        more = f" and {len(keys) - _MOST_IDS:,} more, which --json lists" if len(keys) > _MOST_IDS else ""
        if keys:
            yield heading, names + more
