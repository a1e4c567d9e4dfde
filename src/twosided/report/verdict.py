"""The gate's verdict for a reader who is no statistician: what rose, where, and by how much."""

from collections.abc import Iterator, Sequence

from twosided.gate.changes import Change
from twosided.gate.comparison import Cause, Comparison, GateVerdict
from twosided.gate.examining import RATES
from twosided.gate.limits import LimitCheck
from twosided.gate.reasons import names
from twosided.render.words import counted, number, percent, span

_MOST_PLACES = 3
_LIMITED = {"harmful_violation": "harmful violations", "benign_violation": "benign violations"}


def plain_verdict(comparison: Comparison) -> list[str]:
    """A sentence or two for each paragraph. The gate's own words, with the tests, come further down the page."""
    if comparison.passed:
        said, close, _ = comparison.reason.partition(" came close:")
        return [f"{said} came close." if close else said]
    blocked = comparison.verdict is not GateVerdict.INCONCLUSIVE
    lines = [*(_drops(comparison) if blocked else ())]
    broken = [check for check in comparison.limits if check.status == "broken"]
    if comparison.reasons[0].code in (Cause.LIMIT, Cause.CORRECTED_LIMIT) and not broken:
        broken = [check for check in comparison.limits if check.status == "open"][:1]
    lines += (_limit(check) for check in broken[:_MOST_PLACES] if check.rate is not None)
    return lines or [comparison.reason]


def _drops(comparison: Comparison) -> Iterator[str]:
    if comparison.verdict is GateVerdict.UNCONFIRMED_DROP:
        fallen = sorted((c for c in comparison.gated if c.fell and not c.rerun), key=lambda c: c.change or 0)
        yield from _places(fallen)
        yield "That may be chance. It blocks until asking again clears it, or a waiver accepts it."
        return
    places = sorted((c for c in comparison.gated if c.regressed), key=lambda c: c.change or 0)
    sides = [side for part in comparison.by_question for side in part.sides if side.regressed]
    told: list[Change] = []
    for side in sides:  # One place says it best, and several are better told as their side.
        fell = [c for c in comparison.gated if (c.question, c.side) == (side.question, side.side) and c.fell]
        if len(own := [change for change in places if change in fell]) > 1:
            told += own
            yield f"{_rose(side)} It rose in {names(own)}."
        elif not own:
            most = sorted(fell, key=lambda change: change.better - change.worse)
            yield _rose(side) + (f" They are mostly in {names(most)}." if most else "")
    yield from _places([change for change in places if change not in told])
    if found := [*places, *sides]:
        tested = any(change.significant or change.shown_by_repeats for change in found)
        yield "That is more than chance explains." if tested else "Asking both versions again confirmed it."


def _places(changes: Sequence[Change]) -> Iterator[str]:
    yield from map(_rose, changes[:_MOST_PLACES])
    if rest := changes[_MOST_PLACES:]:
        yield f"It also got worse in {names(rest)}."


def _rose(change: Change) -> str:
    place = "overall" if change.category is None else f"in {change.category}"
    before, after = (percent(1 - (rate or 0)) for rate in (change.base_rate, change.new_rate))
    rates = "" if change.waived else f", from {before} to {after}"  # They count the waived cases too.
    return (
        f"{RATES[change.question][change.side].capitalize()} rose {place}{rates}: "
        f"{counted(change.worse, 'case')} got worse and {number(change.better) if change.better else 'none'} better."
    )


def _limit(check: LimitCheck) -> str:
    bound, _, rate = check.limit.partition("_")
    place = "" if check.category is None else f" in {check.category}"
    corrected = "" if check.corrected is None else f", or {percent(check.corrected)} by people's labels"
    return (
        f"The rate of {_LIMITED.get(rate, rate.replace('_', '-'))}{place} is {span(check.rate, check.rate_max)}"
        f"{corrected}, and its limit is {'at least' if bound == 'min' else 'at most'} {100 * check.value:g}%."
    )
