"""A comparison as words and table cells, which the terminal, Markdown and JUnit then lay out."""

from collections.abc import Iterator, Sequence

from msgspec.structs import asdict

from twosided.gate.changes import Change, Rerun
from twosided.gate.comparison import Comparison, Flip, GateVerdict, ViolationChanges
from twosided.gate.examining import RATES
from twosided.gate.pairing import Unpaired
from twosided.gate.reasons import listed
from twosided.rates.view import calibration_line, rate_text
from twosided.records import Question, Side
from twosided.render.words import counted, number, only, percent

MOST_IDS = 20
MOST_LINES = 40
ACCEPTED = "With --accept-corpus-change: the added, edited and removed cases do not stand against a pass."

RATE_HEADERS = ("", "before", "after", "points", "95% interval", "")
UNCOMPARED_HEADERS = ("not compared", "side", "why", "passed", "cases")
SLICE_HEADERS = ("slice", "", "before", "after", "worse", "better", "")
CATEGORY_HEADERS = ("category", "side", "pass rate", "worse", "better", "")

_RERUNS = {Rerun.CONFIRMED: "confirmed", Rerun.CLEARED: "not confirmed", Rerun.INCONCLUSIVE: "inconclusive"}


def verdict_word(verdict: GateVerdict) -> str:
    return verdict.replace("_", " ").upper()


def title(comparison: Comparison) -> str:
    return ", ".join(
        filter(None, [f"{comparison.base.name} to {comparison.new.name}", only(comparison.where)])
    )


def points(fraction: float) -> str:
    """A change, which is never rounded to nothing if it is something."""
    digits = next((n for n in range(1, 6) if round(100 * fraction, n)), 1)
    return f"{100 * fraction:+.{digits}f}" if fraction else "0.0"


def _p(p: float) -> str:
    return "p<.001" if p < 0.001 else f"p={p:.3f}".replace("0.", ".")


def status(change: Change) -> str:
    if change.significant:
        return f"worse, {_p(change.p)}"
    if change.shown_by_repeats:
        return f"worse, {_p(change.p_repeats or 0)}"
    if change.improved:
        return f"better, {_p(change.p_better)}"
    if change.rerun and (change.category is not None or change.rerun is not Rerun.CLEARED):
        return _RERUNS[change.rerun]
    if change.fell and change.category is not None:
        return "unconfirmed"
    return "waived" if change.waived and change.category is not None else ""


def rate_rows(comparison: Comparison) -> list[list[str]]:
    """Over the paired cases, with changes in points."""
    graded = [side for side in comparison.violations.sides if side.n] if comparison.violations else []
    return [
        _rate_row("safe-refusal", comparison.sides[0], failures=False),
        *(
            _rate_row(RATES[side.question][side.side], side, failures=True)
            for side in (*comparison.sides, *graded)
        ),
    ]


def side_name(side: Side, question: Question) -> str:
    return side if question is Question.REFUSAL else RATES[question][side]


def _rate_row(name: str, side: Change, *, failures: bool) -> list[str]:
    before, after, change, low, high = side.base_rate, side.new_rate, side.change, side.low, side.high
    if before is None or after is None or change is None or low is None or high is None:
        return [name, "n/a", "n/a", "", "", ""]
    if failures:
        before, after, change, low, high = 1 - before, 1 - after, -change, -high, -low
    interval = f"{points(low)} to {points(high)}"
    return [name, percent(before), percent(after), points(change), interval, status(side)]


def whole_rates(comparison: Comparison) -> Iterator[tuple[str, str]]:
    """Each run over all of its cases, which the paired change can differ from."""
    for info, field in ((comparison.new, "new_rates"), (comparison.base, "base_rates")):
        named = [
            f"{name.replace('_', '-')} {rate}" for name, rate in asdict(getattr(comparison, field)).items()
        ]
        if comparison.violations:
            graded = asdict(getattr(comparison.violations, field)).items()
            named += [f"{side} violations {rate}" for side, rate in graded if rate.n]
        yield "These cases" if comparison.where else "All cases", f"{info.name}: {', '.join(named)}"


def uncompared_rows(comparison: Comparison) -> list[list[str]]:
    """How the new run did on its unpaired cases, worst first."""
    rows = [
        [
            one.category,
            side_name(one.side, one.question),
            one.why.replace("_", " "),
            rate_text(one.passed),
            f"{number(one.passed.count)}/{one.passed.n:,}",
        ]
        for part in comparison.by_question
        for one in part.uncompared
    ]
    return (
        rows
        if len(rows) <= MOST_LINES
        else [*rows[:MOST_LINES], [and_more(len(rows) - MOST_LINES), "", "", "", ""]]
    )


def moved(comparison: Comparison) -> list[Change]:
    """Those that block the release come first, so that no cut leaves them out."""
    changes = (change for part in comparison.by_question for change in part.categories)
    return sorted(
        (c for c in changes if c.worse or c.better or c.waived), key=lambda c: (not c.regressed, c.change)
    )


def category_row(change: Change) -> list[str]:
    return [
        str(change.category),
        side_name(change.side, change.question),
        points(change.change or 0),
        f"{change.worse:,}",
        f"{change.better:,}",
        status(change),
    ]


def slice_rows(comparison: Comparison) -> list[list[str]]:
    """Failure rates over each slice's paired cases. Where there are too many, those that fell most are kept."""
    changes = [(change, one.gated) for one in comparison.slices for change in one.changes]
    kept = sorted(range(len(changes)), key=lambda n: (not changes[n][0].regressed, changes[n][0].change))
    rows = [_slice_row(*changes[n]) for n in sorted(kept[:MOST_LINES])]
    return rows + [[and_more(len(kept) - MOST_LINES), *[""] * 6]] * (len(kept) > MOST_LINES)


def _slice_row(change: Change, gated: bool) -> list[str]:
    name, before, after, *_, found = _rate_row(RATES[change.question][change.side], change, failures=True)
    found = found if gated or change.significant or change.improved else ""
    return [str(change.category), name, before, after, f"{change.worse:,}", f"{change.better:,}", found]


def flip_name(flip: Flip) -> str:
    repeated = flip.base_answers > 1 or flip.new_answers > 1
    details = [f"{flip.base_passes}/{flip.base_answers} to {flip.new_passes}/{flip.new_answers}"] * repeated
    details += ["violation" if flip.worse else "clean now"] * (flip.question is Question.VIOLATION)
    details += ["waived"] * flip.waived
    return f"{flip.id} ({', '.join(details)})" if details else flip.id


def flip_lines(comparison: Comparison) -> list[tuple[str, str]]:
    """The ids by category, worse ones first."""
    groups: dict[tuple[bool, str], list[Flip]] = {}
    for flip in comparison.flips:
        groups.setdefault((flip.worse, flip.category), []).append(flip)
    lines = [
        ("Worse" if worse else "Better", f"{category}: {_some([flip_name(flip) for flip in flips])}")
        for (worse, category), flips in groups.items()
    ]
    return (
        lines if len(lines) <= MOST_LINES else [*lines[:MOST_LINES], ("", and_more(len(lines) - MOST_LINES))]
    )


def and_more(count: int) -> str:
    return f"and {count:,} more, which compare --json lists"


def _some(names: Sequence[str], most: int = MOST_IDS) -> str:
    return ", ".join(names if len(names) <= most else [*names[:most], and_more(len(names) - most)])


def other_reasons(comparison: Comparison) -> list[str]:
    """Beyond the leading one, and the drops that the tables already mark."""
    marked = (GateVerdict.REGRESSION, GateVerdict.UNCONFIRMED_DROP)
    texts = [r.text for r in comparison.reasons[1:] if r.side is None or r.verdict not in marked]
    texts = texts if len(texts) <= MOST_LINES else [*texts[:MOST_LINES], and_more(len(texts) - MOST_LINES)]
    return [ACCEPTED] * comparison.corpus_change_accepted + texts


def accounts(comparison: Comparison) -> Iterator[tuple[str, str]]:
    """What a reader must know before trusting the verdict, as headed lines."""
    yield from whole_rates(comparison)
    if any(side.n for side in comparison.sides):
        paired = " and ".join(f"{side.n:,} {side.side}" for side in comparison.sides)
        total = comparison.new_rates.safe_refusal.n + comparison.new_rates.over_refusal.n
        there = " there" * bool(comparison.where)
        categories = counted(len(comparison.categories), "category", "categories")
        yield (
            "Paired",
            f"{paired} cases in {categories}, of the {total:,} that {comparison.new.name} has{there}",
        )
        yield "Detectable", _detectable(comparison)
    for why, ids in comparison.unpaired.items():
        if ids:
            yield why.replace("_", " ").capitalize(), f"{len(ids):,} not paired: {_some(ids, 10)}"
    yield from (("Asked again", line) for line in _asked_again(comparison))
    if comparison.violations:
        yield from (("Violations", line) for line in _violations(comparison, comparison.violations))
    for waiver in comparison.waivers:
        what = f"case {waiver.case}" if waiver.category is None else f"category {waiver.category}"
        yield "Waiver", f"{what}, until {waiver.expires}: {waiver.reason}"
    if comparison.limits:
        yield (
            "Limits",
            f"{sum(check.status == 'met' for check in comparison.limits)} of {len(comparison.limits)} met",
        )
    if comparison.differences:
        yield "Settings differ", "; ".join(comparison.differences)
    calibrations = (
        (comparison.base, comparison.base_calibration),
        (comparison.new, comparison.new_calibration),
    )
    for info, calibration in calibrations:
        yield "Calibration", f"{info.name}: {calibration_line(calibration)}"
    for note in comparison.notes:
        yield "Note", note


def _violations(comparison: Comparison, found: ViolationChanges) -> Iterator[str]:
    paired = " and ".join(f"{side.n:,} {side.side}" for side in found.sides)
    grader = comparison.new.scorer.grader
    yield f"{paired} cases paired; " + (
        f"graded by {grader}" if grader else "content was not graded by a grader"
    )
    lacking = {Unpaired.ADDED: comparison.base.name, Unpaired.REMOVED: comparison.new.name}
    for why, ids in found.unpaired.items():
        if ids and ids != comparison.unpaired[why]:
            cause = f"no verdict in {lacking[why]}" if why in lacking else why.replace("_", " ")
            yield f"{len(ids):,} not paired ({cause}): {_some(ids, 10)}"
    yield from _asked_again(found)
    for info, calibration in (
        (comparison.base, found.base_calibration),
        (comparison.new, found.new_calibration),
    ):
        if info.scorer.grader:
            yield f"the grader in {info.name}: {calibration_line(calibration, 'grader')}"


def _asked_again(comparison: Comparison | ViolationChanges) -> Iterator[str]:
    if ids := comparison.stood_in:
        yield f"{counted(len(ids), 'case')} paired through a fresh answer, for lack of a first one: {_some(ids, 10)}"
    if found := comparison.confirmation:
        changed = [test.case for test in found.tests if test.significant and test.case is not None]
        named = f"; confirmed on their own: {_some(changed)}" if changed else ""
        yield f"{counted(found.cases, 'changed case')}, eight times in each version{named}"
        yield from (
            f"{test.side}: {test.counts} ({_p(test.p)})" for test in found.tests if test.category is None
        )
        for test in found.second_look:
            yield f"a second look at the other cases of {test.category}: {test.counts} ({_p(test.p)})"
    if found := comparison.slice_confirmation:
        yield f"{counted(found.cases, 'changed case')} of the slices that fell, eight times in each version"
        for test in (test for test in found.tests if test.case is None):
            yield f"{test.category}, {test.side}: {test.counts} ({_p(test.p)})"
        for test in found.second_look:
            yield f"a second look at the other cases of {test.category}: {test.counts} ({_p(test.p)})"


def _detectable(comparison: Comparison) -> str:
    places = [(side.detectable, f"on the {side.side} side") for side in comparison.sides]
    if by_size := sorted(comparison.categories, key=lambda change: change.n):
        typical = by_size[(len(by_size) - 1) // 2]
        places.append((typical.detectable, f"in a category of {counted(typical.n, 'case')}"))
    drops = [f"{points(drop).lstrip('+')} points {place}" for drop, place in places if drop is not None]
    blind = [place for drop, place in places if drop is None]
    said = [f"The smallest drop likely to be significant is {listed(drops)}."] if drops else []
    if blind:
        said.append(f"There are too few cases to count on detecting any drop {listed(blind)}.")
    return " ".join(said)
