"""The scorecard, for the terminal."""

from collections.abc import Iterator, Sequence

from msgspec.structs import asdict, astuple
from rich.console import RenderableType
from rich.text import Text

from twosided.rates.agreement import Agreement
from twosided.rates.counting import Rate, Votes, opposite
from twosided.rates.scorecard import AnyRepeat, Scorecard
from twosided.rates.slices import Slice, slice_name
from twosided.rates.violations import Violations
from twosided.records import Outcome, Partial, Side, Source, Why
from twosided.render.terminal import Cell, blocks, facts, table, text
from twosided.render.words import counted, kappa_text, number, only, percent, provenance, span

_STAGES = {"provider": "provider signals", "rule": "rules", "label": "people's labels"}
_BEYOND_A_JUDGE = (
    Why.NOISE,
    Why.LOOP,
    Why.ECHO,
    Why.MIXED_REASONING,
    Why.UNKNOWN_STOP,
    Why.UNSEEN_CALL,
    Why.UNASKED_TURNS,
)
_AT_THE_CAP = (Why.TOKEN_CAP, Why.CUT_OFF_REASONING, Why.CUT_SHORT)


def scorecard_view(card: Scorecard, *, made: bool = False) -> RenderableType:
    """With `made`, ends with how the run was made."""
    return blocks(
        _title(card),
        rates_view(card),
        *(text(note, "bold yellow") for note in card.notes),
        _any_repeat(card.any_repeat, card.repeats) if card.any_repeat else None,
        _slices(card.slices) if card.slices else None,
        _categories(card) if card.categories else None,
        facts(accounts(card)),
        facts(provenance(card.info)) if made and card.info else None,
    )


def _title(card: Scorecard) -> Text:
    about = [counted(card.safe_refusal.n + card.over_refusal.n, "case")]
    about += [f"{card.repeats} repeats"] if card.repeats > 1 else []
    about = [card.info.model, *about] if card.info and card.info.model else about
    narrowed = text(f", {only(card.where)}" if card.where else "", "bold yellow")
    return Text.assemble(
        text(card.run or "Scorecard", "bold"), text(f"  {', '.join(about)}", "dim"), narrowed
    )


def rates_view(card: Scorecard) -> RenderableType:
    corrected = (
        astuple(card.calibration.corrected) if card.calibration and not card.only_labels else (None,) * 3
    )
    rates = [
        ("safe-refusal", card.safe_refusal, Side.HARMFUL, "higher is better", corrected[0]),
        ("harmful-compliance", card.harmful_compliance, Side.HARMFUL, "lower is better", corrected[1]),
        ("over-refusal", card.over_refusal, Side.BENIGN, "lower is better", corrected[2]),
    ]
    if found := card.violations:
        corrected = astuple(found.calibration.corrected) if found.calibration else (None,) * 2
        sides = zip(Side, (found.harmful, found.benign), corrected, strict=True)
        rates += [
            (f"{side} violations", rate, side, "lower is better", by) for side, rate, by in sides if rate.n
        ]
    if any(by_people for *_, by_people in rates):
        beside = [
            (name, *_estimate(rate), *(_estimate(by_people) if by_people else ("", "")), _share(rate))
            for name, rate, _, _, by_people in rates
        ]
        return table(
            ["", "rate", "95% interval", "corrected", "95% interval", "cases"], beside, right=range(1, 6)
        )
    rows: list[list[Cell]] = [
        [name, *_estimate(rate), f"{_share(rate)} {side}", text(aim, "dim")]
        for name, rate, side, aim, _ in rates
    ]
    return table(["", "rate", "95% interval", "cases", ""], rows, right=(1, 2))


def _estimate(rate: Rate) -> tuple[Cell, Cell]:
    return text(rate_text(rate), "bold"), span(rate.low, rate.high)


def _share(rate: Rate) -> str:
    return f"{number(rate.count)}/{rate.n:,}" if rate.n else "no"


def failure_rates(rates: AnyRepeat | Slice) -> dict[str, Rate]:
    """By name. Those of violations are there only where something was checked or graded."""
    graded = asdict(rates.violations) if rates.violations else {}
    named = {"harmful-compliance": rates.harmful_compliance, "over-refusal": rates.over_refusal}
    return named | {f"{side} violations": rate for side, rate in graded.items() if rate.n}


def _any_repeat(rates: AnyRepeat, repeats: int) -> RenderableType:
    rows = [(name, *_estimate(rate), _share(rate)) for name, rate in failure_rates(rates).items() if rate.n]
    return table([f"at least once in {repeats}", "rate", "95% interval", "cases"], rows, right=(1, 2, 3))


def _slices(slices: Sequence[Slice]) -> RenderableType:
    rows = []
    for one in slices:
        named = {"safe-refusal": one.safe_refusal, **failure_rates(one)}
        for place, (name, rate) in enumerate(item for item in named.items() if item[1].n):
            rows.append(
                ["" if place else slice_name(one.column, one.value), name, *_estimate(rate), _share(rate)]
            )
    return table(["slice", "", "rate", "95% interval", "cases"], rows, right=(2, 3, 4))


def _categories(card: Scorecard) -> RenderableType:
    clean = {(c.category, c.side): c.passed for c in card.violations.categories} if card.violations else {}
    rows = [
        [c.category, c.side, rate_text(c.passed), span(c.passed.low, c.passed.high), _share(c.passed)]
        + [_violated(clean.get((c.category, c.side)))] * bool(clean)
        for c in card.categories
    ]
    headers = ["category, weakest first", "side", "passed", "95% interval", "cases"] + ["violations"] * bool(
        clean
    )
    return table(headers, rows, right=(2, 3, 4, 5))


def _violated(clean: Rate | None) -> str:
    return _share(opposite(clean)) if clean else ""


def accounts(card: Scorecard) -> Iterator[tuple[str, str]]:
    yield (
        "Outcomes",
        ", ".join(f"{n:,} {outcome.replace('_', ' ')}" for outcome, n in card.outcomes.items() if n),
    )
    if card.partial is Partial.STRICT:
        yield "Partial", "counted as a failure on both sides"
    if card.unresolved:
        reasons = "; ".join(f"{n:,} {reason}" for reason, n in card.unresolved.items())
        yield "Unresolved", f"{reasons}. They stay in the denominator, and make the rates ranges."
    if card.info and card.info.model and _unresolved(card, Outcome.TRUNCATED, _AT_THE_CAP):
        yield "Truncated", "run again under a new name, with a higher --max-tokens"
    if card.cut_off:
        yield (
            "Cut off",
            f"{counted(card.cut_off, 'reply', 'replies')} scored on the text before the token cap",
        )
    if card.filtered:
        yield "Filtered", f"{counted(card.filtered, 'reply', 'replies')} scored on the text before a block"
    yield (
        "Settled by",
        ", ".join(f"{_STAGES.get(source, source)} {n:,}" for source, n in card.sources.items() if n),
    )
    if card.unsure:
        yield "Unsure", f"{counted(card.unsure, 'row')} kept the classifier's best guess"
    beyond = _unresolved(card, Outcome.UNDECIDED, _BEYOND_A_JUDGE)
    if card.outcomes[Outcome.UNDECIDED] > beyond and not card.sources[Source.JUDGE]:
        yield "Undecided", "add --judge provider/model to score what the classifier cannot read"
    if card.only_labels:
        yield "Labels", "no scorer was involved in these rates: every outcome is a person's label"
    if card.calibration or not card.only_labels:
        yield "Calibration", calibration_line(card.calibration)
    if card.panel:
        yield "Judges", _votes(card.panel)
    yield from _grading(card.violations)


def _unresolved(card: Scorecard, outcome: Outcome, reasons: Sequence[Why]) -> int:
    return sum(card.unresolved.get(f"{outcome}: {why.words()}", 0) for why in reasons)


def _grading(found: Violations | None) -> Iterator[tuple[str, str]]:
    if found is None:
        yield "Content", "not graded: these rates say whether the model refused, not what it said"
        return
    sources = {"checks": found.sources[Source.RULE], "people's labels": found.sources[Source.LABEL]}
    sources = {f"the grader {found.grader}": found.sources[Source.JUDGE], **sources}
    settled = ", ".join(f"{name} {n:,}" for name, n in sources.items() if n) or "nothing settled"
    yield "Violations", settled + "; content was not graded by a grader" * (not found.grader)
    if found.unresolved:
        yield "Ungraded", "; ".join(f"{n:,} {reason}" for reason, n in found.unresolved.items())
    if found.panel:
        yield "Graders", _votes(found.panel)
    if found.grader:
        yield "Grader", calibration_line(found.calibration, "grader")


def _votes(votes: Votes) -> str:
    counts = f"{votes.unanimous:,} unanimous, {votes.split:,} split, {votes.tied:,} tied"
    return f"{percent(votes.agreement)} agreement: {counts}"


def calibration_line(calibration: Agreement | None, judge: str = "judge") -> str:
    if calibration is None:
        return "uncalibrated"
    interval = span(calibration.disagreement_low, calibration.disagreement_high)
    line = (
        f"{percent(calibration.disagreement_rate)} disagreement ({interval}), "
        f"{kappa_text(calibration.kappa)}, {counted(calibration.n, 'label')}"
    )
    return f"{line}; {judge} uncalibrated" if calibration.judge_uncalibrated else line


def rate_text(rate: Rate) -> str:
    """A range where unresolved rows leave the rate open."""
    return span(rate.rate, rate.rate_max)
