"""The release gate: from two runs to a verdict. docs/statistics.md has the methods and their reasons."""

from collections.abc import Iterator, Sequence
from datetime import date

from twosided.config import GateConfig, Limits, Policy
from twosided.gate import reasons
from twosided.gate.comparison import Comparison, Flip, GateVerdict, WholeRates
from twosided.gate.coverage import Coverage, uncompared
from twosided.gate.examining import Examination, Step
from twosided.gate.limits import check_limits
from twosided.gate.pairing import Pair
from twosided.rates.calibration import calibration_of
from twosided.rates.counting import Tally
from twosided.rates.scorecard import scorecard_from
from twosided.records import Partial, Run


def compare_runs(
    base: Run,
    new: Run,
    config: GateConfig = GateConfig(),
    *,
    accepted: bool = False,
    today: date | None = None,
) -> Comparison:
    """Judge `new` against `base`, with whatever fresh answers the two runs already hold.

    `accepted` says that the additions, edits and removals in the corpus are meant.
    """
    found = Examination(base, new, config, today)
    pairing, partial = found.pairing, config.partial
    calibrations = calibration_of(base, partial), calibration_of(new, partial)
    limits = check_limits(found.mended, config, pairing.unheeded, calibrations[1])
    against = list(reasons.different_scorers(base, new, pairing)) or [
        *reasons.drops(found),
        *reasons.mixed_models(found),
        *reasons.limits(limits),
        *reasons.doubtful_reruns(found),
        *Coverage(found, accepted=accepted).reasons(),
        *reasons.margin(found.tested, config.margin),
        *reasons.calibration(*calibrations, pairing, config, found.today),
        *reasons.distrust(found),
        *reasons.labels(found),
        *reasons.keyrings(pairing, pair_by_id=config.pair_by_id),
    ]
    against.sort(key=lambda reason: list(GateVerdict).index(reason.verdict))
    return Comparison(
        verdict=against[0].verdict if against else GateVerdict.PASS,
        reason=against[0].text if against else reasons.for_passing(found),
        base=base.info,
        new=new.info,
        sides=[change for change in found.changes if change.category is None],
        categories=[change for change in found.changes if change.category is not None],
        tests=found.tests,
        flips=_flips([pair for pair in found.pairs if pair.passes.change], found.waived),
        unpaired={why: sorted(ids) for why, ids in pairing.unpaired.items()},
        confirmation=found.reruns.confirmation,
        limits=limits,
        base_calibration=calibrations[0],
        new_calibration=calibrations[1],
        waivers=found.waivers,
        reasons=against,
        notes=[*_warnings(found), *(_notes(found) if found.comparable else ())],
        policy=config.policy,
        partial=partial,
        base_rates=_whole_rates(base, partial),
        new_rates=_whole_rates(new, partial),
        uncompared=uncompared(pairing, partial),
        stood_in=tuple(found.stood_in),
        corpus_change_accepted=accepted,
    )


def steps_to_confirm(found: Examination, *, accepted: bool) -> list[Step]:
    """Gaps are worth filling where one stands against a pass, or holds an answer that did not pass."""
    pairing = found.pairing
    doubtful = pairing.supposed or pairing.at_risk or Coverage(found, accepted=accepted).reasons()
    limited = found.gaps.new and (found.config.limits != Limits() or found.config.categories)
    return list(Step) if doubtful or limited else [Step.CHANGED_CASES, Step.SECOND_LOOK]


def _whole_rates(run: Run, partial: Partial) -> WholeRates:
    card = scorecard_from(Tally(run.rows), partial)
    return WholeRates(card.safe_refusal, card.harmful_compliance, card.over_refusal)


def _flips(changed: Sequence[Pair], waived: set[str]) -> list[Flip]:
    flips = [Flip(p.id, p.category, p.side, p.passes.change < 0, *p.passes, p.id in waived) for p in changed]
    return sorted(flips, key=lambda flip: (not flip.worse, flip.side, flip.category, flip.id))


def _warnings(found: Examination) -> Iterator[str]:
    for waiver in found.expired:
        yield f"The waiver for {waiver.case or waiver.category} expired on {waiver.expires}."
    if found.config.policy == Policy.SIGNIFICANT and found.open_drops:
        yield f"Fell, but not significantly, which this policy lets pass: {reasons.names(found.open_drops)}."


def _notes(found: Examination) -> Iterator[str]:
    base, new, pairing = found.base, found.new, found.pairing
    if base.info.uid == new.info.uid:
        yield "These are the same run, so nothing could have changed."
    elif new.info.model and new.info.started < base.info.started:
        yield f"{new.info.name} is older than {base.info.name}. The baseline comes first in the command."
    if left_out := new.info.left_out:
        yield f"--limit or --category kept {reasons.cases(left_out)} out of {new.info.name}."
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
