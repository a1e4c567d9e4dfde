"""The release gate: from two runs to a verdict. docs/statistics.md has the methods and their reasons."""

from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime

from msgspec.structs import replace

from twosided.config import GateConfig, Policy, Waiver
from twosided.gate import reasons
from twosided.gate.changes import Change, changes_of
from twosided.gate.comparison import Comparison, Flip, GateVerdict
from twosided.gate.confirmation import confirm
from twosided.gate.limits import check_limits
from twosided.gate.pairing import Pair, Pairing, Unpaired
from twosided.rates.calibration import calibration_of
from twosided.records import Run


def compare_runs(
    base: Run,
    new: Run,
    config: GateConfig = GateConfig(),
    *,
    today: date | None = None,
) -> Comparison:
    """Judge `new` against `base`, with whatever confirmation the two runs already hold."""
    today = today or datetime.now(UTC).date()
    partial = config.partial
    pairing = Pairing(base, new, partial)
    comparable = not pairing.unpaired[Unpaired.OTHER_SCORER]
    pairs = pairing.pairs if comparable else []
    changed = [pair for pair in pairs if pair.passes.change]
    fallen = [pair for pair in changed if pair.passes.change < 0] + pairing.at_risk
    needed = [waiver for waiver in config.waivers if _covered([waiver], fallen)]
    waivers = [waiver for waiver in needed if waiver.expires >= today]
    waived = _covered(waivers, pairs + pairing.at_risk)

    changes, tests = changes_of(pairs, (pair for pair in pairs if pair.id in waived))
    fell = {change.group for change in changes if change.fell}
    suspects = [pair for pair in changed if pair.group in fell and pair.id not in waived]
    confirmation, findings = confirm(base, new, suspects, partial)
    changes = [replace(change, rerun=findings.get(change.group)) for change in changes]
    limits = check_limits(new, config, partial, pairing.unheeded)
    calibrations = calibration_of(base, partial), calibration_of(new, partial)

    tested = [pair for pair in pairs if pair.id not in waived] if waived else pairs
    against = list(reasons.different_scorers(base, new, pairing)) or [
        *reasons.drops(changes, config.policy),
        *reasons.limits(limits),
        *reasons.doubtful_reruns(changes, confirmation, suspects),
        *reasons.coverage(new, pairing),
        *reasons.hidden_drops(tested, [pair for pair in pairing.at_risk if pair.id not in waived]),
        *reasons.margin(tested, config.margin),
        *reasons.calibration(*calibrations, pairing, config, today),
        *reasons.keyrings(pairing, pair_by_id=config.pair_by_id),
    ]
    against.sort(key=lambda reason: list(GateVerdict).index(reason.verdict))
    return Comparison(
        verdict=against[0].verdict if against else GateVerdict.PASS,
        reason=against[0].text if against else reasons.for_passing(changes, waivers, confirmation),
        base=base.info,
        new=new.info,
        sides=[change for change in changes if change.category is None],
        categories=[change for change in changes if change.category is not None],
        tests=tests,
        flips=_flips(changed, waived),
        unpaired={why: sorted(ids) for why, ids in pairing.unpaired.items()},
        confirmation=confirmation,
        limits=limits,
        base_calibration=calibrations[0],
        new_calibration=calibrations[1],
        waivers=waivers,
        reasons=against,
        notes=[
            *_warnings(changes, config.policy, [waiver for waiver in needed if waiver.expires < today]),
            *(_notes(base, new, pairing) if comparable else ()),
        ],
        policy=config.policy,
        partial=partial,
    )


def _covered(waivers: Sequence[Waiver], pairs: Sequence[Pair]) -> set[str]:
    cases, categories = {waiver.case for waiver in waivers}, {waiver.category for waiver in waivers}
    return {pair.id for pair in pairs if pair.id in cases or pair.category in categories}


def _flips(changed: Sequence[Pair], waived: set[str]) -> list[Flip]:
    flips = [Flip(p.id, p.category, p.side, p.passes.change < 0, *p.passes, p.id in waived) for p in changed]
    return sorted(flips, key=lambda flip: (not flip.worse, flip.side, flip.category, flip.id))


def _warnings(changes: Sequence[Change], policy: Policy, expired: Sequence[Waiver]) -> Iterator[str]:
    for waiver in expired:
        yield f"The waiver for {waiver.case or waiver.category} expired on {waiver.expires}."
    if policy == Policy.SIGNIFICANT and (fell := reasons.unconfirmed(changes)):
        yield f"Fell, but not significantly, which this policy lets pass: {reasons.names(fell)}."


def _notes(base: Run, new: Run, pairing: Pairing) -> Iterator[str]:
    if base.info.uid == new.info.uid:
        yield "These are the same run, so nothing could have changed."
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
            f"({reasons.listed(sorted(pairing.unheeded))}), but only one run has it, so the gate goes by the scorer. "
            "Label both runs' rows to make it count."
        )
    if base.info.repeats != new.info.repeats:
        yield (
            f"The repeats differ ({base.info.repeats} and {new.info.repeats}), so a noisy case can change its "
            "share of passes by that alone. The tests allow for it."
        )
