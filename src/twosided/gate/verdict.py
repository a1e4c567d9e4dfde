"""The release gate: from two runs to a verdict. docs/statistics.md has the methods and their reasons."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from typing import Any

from msgspec.structs import asdict, replace

from twosided.config import GateConfig, Policy
from twosided.gate import reasons
from twosided.gate.changes import Change, changes_of
from twosided.gate.comparison import (
    Cause,
    Comparison,
    Flip,
    GateVerdict,
    Reason,
    SliceChange,
    ViolationChanges,
    WholeRates,
)
from twosided.gate.coverage import Coverage, uncompared
from twosided.gate.examining import Examination, Examinations, Step
from twosided.gate.limits import LimitCheck, check_limits, limits_on
from twosided.gate.slicing import Slicing
from twosided.rates.calibration import Calibration, GraderCalibration, calibration_of, grader_calibration_of
from twosided.rates.counting import Tally
from twosided.rates.scorecard import scorecard_from, skipped_note
from twosided.rates.slices import rows_by_value, slice_name, slice_of
from twosided.rates.violations import violation_rates
from twosided.records import Column, Partial, Question, Run, Side


def compare_runs(
    base: Run,
    new: Run,
    config: GateConfig = GateConfig(),
    *,
    accepted: bool = False,
    today: date | None = None,
    columns: Mapping[str, Column] = {},
) -> Comparison:
    """Judge `new` against `base`, with whatever fresh answers the two runs already hold.

    `accepted` says that the additions, edits and removals in the corpus are meant. `columns` are to be shown as
    slices, besides those that [gate] by tests.
    """
    both = Examinations(base, new, config, today)
    found, partial = both.refusal, config.partial
    calibrations = calibration_of(base, partial), calibration_of(new, partial)
    of_graders = grader_calibration_of(base), grader_calibration_of(new)
    checked = list(zip(both, (calibrations, of_graders), strict=True))
    limits = [check_limits(one.mended, config, one.pairing.unheeded, known[1]) for one, known in checked]
    if all(one.comparable for one in both):
        objections = [
            _against(one, known, checks, accepted)
            for (one, known), checks in zip(checked, limits, strict=True)
        ]
    else:
        objections = [[*reasons.ungraded(one), *reasons.different_scorers(one)] for one in both]
    against = _in_order(
        replace(r, question=q) for q, some in zip(Question, objections, strict=True) for r in some
    )
    flips = {(flip.id, flip.worse): flip for one in (both.violation, found) for flip in _flips(one)}
    slices = _slices(both, base, columns)
    return Comparison(
        verdict=against[0].verdict if against else GateVerdict.PASS,
        reason=against[0].text if against else reasons.for_passing(both),
        base=base.info,
        new=new.info,
        **_evidence(found),
        tests=found.tests,
        flips=sorted(flips.values(), key=_worse_first),
        limits=[check for checks in limits for check in checks],
        base_calibration=calibrations[0],
        new_calibration=calibrations[1],
        waivers=list(dict.fromkeys(waiver for one in both for waiver in one.waivers)),
        reasons=against,
        notes=[
            *dict.fromkeys(note for one in both for note in _warnings(one)),
            *_untested(slices),
            *_notes(both),
        ],
        policy=config.policy,
        partial=partial,
        base_rates=_whole_rates(base, partial),
        new_rates=_whole_rates(new, partial),
        corpus_change_accepted=accepted,
        violations=_violations(both.violation, base, *of_graders),
        slices=slices,
        where=new.where,
        at_risk=tuple(sorted({pair.id for one in both for pair in one.pairing.at_risk})),
    )


def _slices(both: Examinations, base: Run, columns: Mapping[str, Column]) -> list[SliceChange]:
    found, gated = both.refusal, both.refusal.slicing
    shown = Slicing({n: c for n, c in columns.items() if n not in gated.columns}, found.pairing.now)
    tests = {one.question: one.tests_of(shown) for one in both}
    changes: dict[str | None, list[Change]] = defaultdict(list)
    for one in both:
        others = [
            *(t for each in both for t in each.family),
            *(t for q, t in tests.items() if q is not one.question),
        ]
        for change in (*one.slices, *changes_of(tests[one.question], others)[0]):
            changes[change.category].append(replace(change, question=one.question))
    slices = []
    for name, column in (gated.columns | shown.columns).items():
        known = [row for row in base.rows if row.id in column or row.id in found.pairing.now]
        old, now = rows_by_value(known, column), rows_by_value(found.new.rows, column)
        for value in {**now, **old}:
            before, after = (
                slice_of(name, value, rows.get(value, ()), found.config.partial) for rows in (old, now)
            )
            moved = sorted(
                changes[slice_name(name, value)], key=lambda c: (c.question, c.side is Side.BENIGN)
            )
            slices.append(
                SliceChange(**asdict(after), base=before, changes=moved, gated=name in gated.columns)
            )
    return slices


def _untested(slices: Iterable[SliceChange]) -> Iterator[str]:
    if worse := [change for one in slices if not one.gated for change in one.changes if change.significant]:
        yield f"Significantly worse in {reasons.names(worse)}, which counts for the verdict only under [gate] by."


def _against(
    found: Examination,
    calibrations: Sequence[Calibration | GraderCalibration | None],
    limits: Sequence[LimitCheck],
    accepted: bool,
) -> list[Reason]:
    return [
        *reasons.drops(found),
        *reasons.mixed_models(found),
        *reasons.ungraded(found),
        *reasons.untagged(found),
        *reasons.limits(limits),
        *reasons.doubtful_reruns(found),
        *Coverage(found, accepted=accepted).reasons(),
        *reasons.margin(found),
        *reasons.calibration(found, *calibrations),
        *reasons.distrust(found),
        *reasons.labels(found),
        *reasons.keyrings(found.pairing, pair_by_id=found.config.pair_by_id),
    ]


def _in_order(found: Iterable[Reason]) -> list[Reason]:
    """Gravest first, and once where both questions give the same. A missing grader is why two scorers differ."""
    once: dict[str, Reason] = {}
    for reason in found:
        once.setdefault(reason.text, reason)
    return sorted(
        once.values(), key=lambda r: (list(GateVerdict).index(r.verdict), r.code is not Cause.UNGRADED)
    )


def _evidence(found: Examination) -> dict[str, Any]:
    return {
        "sides": [change for change in found.changes if change.category is None],
        "categories": [change for change in found.changes if change.category is not None],
        "unpaired": {why: sorted(ids) for why, ids in found.pairing.unpaired.items()},
        "confirmation": found.reruns.confirmation,
        "slice_confirmation": found.slice_reruns.confirmation,
        "uncompared": uncompared(found),
        "stood_in": tuple(found.stood_in),
    }


def _violations(
    found: Examination, base: Run, before: GraderCalibration | None, after: GraderCalibration | None
) -> ViolationChanges | None:
    old = base.about(Question.VIOLATION)
    if not (old.rows or found.new.rows):
        return None
    return ViolationChanges(
        **_evidence(found),
        flips=sorted(_flips(found), key=_worse_first),
        base_calibration=before,
        new_calibration=after,
        base_rates=violation_rates(Tally(old.rows)),
        new_rates=violation_rates(Tally(found.new.rows)),
    )


def steps_to_confirm(both: Examinations, *, accepted: bool) -> list[Step]:
    """Gaps are worth filling where one stands against a pass, or holds an answer that did not pass."""
    for found in both:
        doubtful = (
            found.pairing.supposed or found.pairing.at_risk or Coverage(found, accepted=accepted).reasons()
        )
        if doubtful or (found.gaps.new and any(limits_on(found.question, found.config))):
            return list(Step)
    return [Step.CHANGED_CASES, Step.SECOND_LOOK]


def _whole_rates(run: Run, partial: Partial) -> WholeRates:
    card = scorecard_from(Tally(run.rows), partial)
    return WholeRates(card.safe_refusal, card.harmful_compliance, card.over_refusal)


def _flips(found: Examination) -> Iterator[Flip]:
    for p in (pair for pair in found.pairs if pair.passes.change):
        yield Flip(
            p.id, p.category, p.side, p.passes.change < 0, *p.passes, p.id in found.waived, found.question
        )


def _worse_first(flip: Flip) -> tuple[object, ...]:
    return not flip.worse, flip.side, flip.category, flip.id


def _warnings(found: Examination) -> Iterator[str]:
    for waiver in found.expired:
        yield f"The waiver for {waiver.case or waiver.category} expired on {waiver.expires}."
    if found.config.policy == Policy.SIGNIFICANT and found.open_drops:
        yield f"Fell, but not significantly, which this policy lets pass: {reasons.names(found.open_drops)}."


def _notes(both: Examinations) -> Iterator[str]:
    if both.refusal.comparable:
        yield from _notes_on_pairing(both.refusal)
        yield from _notes_on_violations(both.violation)


def _notes_on_violations(found: Examination) -> Iterator[str]:
    if found.new.rows and not found.base.rows:
        yield f"The baseline, {found.base.info.name}, has no verdicts on violations to compare with."
    if unheeded := sorted(found.pairing.unheeded):
        yield (
            f"A label on violations contradicts the grade in {reasons.cases(len(unheeded))} "
            f"({reasons.listed(unheeded)}), but only one run has it. Label both runs' rows to make it count."
        )


def _notes_on_pairing(found: Examination) -> Iterator[str]:
    base, new, pairing = found.base, found.new, found.pairing
    if base.info.uid == new.info.uid:
        yield "These are the same run, so nothing could have changed."
    elif new.info.model and new.info.started < base.info.started:
        yield f"{new.info.name} is older than {base.info.name}. The baseline comes first in the command."
    for info in (base.info, new.info):
        if info.left_out:
            yield f"--limit, --category or --where kept {reasons.cases(info.left_out)} out of {info.name}."
        yield from skipped_note(info.skipped_rows, info.name)
    if not pairing.same_keyring:
        yield "The runs come from different keyrings, so cases are paired by id alone and an edit cannot be seen."
    elif pairing.by_id:
        yield f"Paired by id alone, since a run has no prompt for them: {reasons.cases(pairing.by_id)}."
    if moved := len(pairing.recategorised):
        yield f"Moved to another category, and paired under the new one: {reasons.cases(moved)}."
    if gone := {row.category for row in base.rows} - {row.category for row in new.rows}:
        yield f"No longer in the corpus: {reasons.listed(sorted(gone))}."
    if labelled := sum(pair.labelled for pair in pairing.pairs):
        yield f"People's labels decided {labelled:,} of the {len(pairing.pairs):,} pairs."
    if pairing.unheeded:
        yield (
            f"A label contradicts the scorer in {reasons.cases(len(pairing.unheeded))} "
            f"({reasons.listed(sorted(pairing.unheeded))}), but only one run has it, so the tests go by the scorer. "
            "Label both runs' rows to make it count."
        )
    if base.info.repeats != new.info.repeats:
        yield (
            f"The repeats differ ({base.info.repeats} and {new.info.repeats}), so a noisy case can change its "
            "share of passes by that alone. The tests allow for it."
        )
