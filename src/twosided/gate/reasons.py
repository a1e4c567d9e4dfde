"""Each way in which a release can fail to pass, and the sentence that says so."""

from collections.abc import Iterator, Sequence

from twosided.config import Policy
from twosided.gate.changes import Change, Rerun, by_change, grouped
from twosided.gate.comparison import Cause, GateVerdict, Reason
from twosided.gate.examining import RATES, Examination, Examinations
from twosided.gate.fresh import own_names
from twosided.gate.limits import LimitCheck
from twosided.gate.pairing import Pairing
from twosided.gate.slicing import gated_columns
from twosided.rates.agreement import agreement_of, is_distrusted, strata_to_check
from twosided.rates.calibration import Calibration, GraderCalibration
from twosided.records import Question, Side, Source
from twosided.render.words import counted, kappa_text, only
from twosided.stats.differences import bonett_price
from twosided.stats.exact import ALPHA

_SCORERS = {Question.REFUSAL: "scorer", Question.VIOLATION: "grader"}


def cases(count: int) -> str:
    return counted(count, "case")


def listed(words: Sequence[str], most: int = 3) -> str:
    shown = words if len(words) <= most + 1 else [*words[:most], f"{len(words) - most:,} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def names(changes: Sequence[Change]) -> str:
    return listed(list(dict.fromkeys(str(change.category) for change in changes)))


def _moved(change: Change) -> str:
    return f"{cases(change.worse)} got worse and {change.better:,} better"


def doubt(code: Cause, text: str, side: Side | None = None, category: str | None = None) -> Reason:
    return Reason(GateVerdict.INCONCLUSIVE, text, side, category, code)


def _about(change: Change, verdict: GateVerdict, code: Cause, why: str) -> Reason:
    place = "overall" if change.category is None else f"in {change.category}"
    verb = "may have risen" if verdict is GateVerdict.INCONCLUSIVE else "rose"
    text = f"{RATES[change.question][change.side].capitalize()} {verb} {place}: {why}."
    return Reason(verdict, text, change.side, change.category, code)


def drops(found: Examination) -> Iterator[Reason]:
    regressed = [change for change in found.gated if change.regressed]
    for change in sorted(
        regressed, key=lambda c: (not c.significant, not c.significant and c.category is None)
    ):
        if change.significant:
            why = f"{_moved(change)}, which is too many for noise (p = {change.p:.2g})"
        elif change.shown_by_repeats:
            why = f"{_moved(change)}, by too many of their repeats for noise (p = {change.p_repeats:.2g})"
        elif change.category is None:
            why = "fresh answers confirmed it on the cases that changed"
        else:
            why = f"{_moved(change)}, and fresh answers confirmed it"
        yield _about(change, GateVerdict.REGRESSION, Cause.DROP, why)
    for change in found.open_drops if found.config.policy == Policy.ANY_DROP else ():
        why = f"{_moved(change)}, which may be noise and has not been confirmed or cleared"
        yield _about(change, GateVerdict.UNCONFIRMED_DROP, Cause.UNCONFIRMED, why)


def limits(checks: Sequence[LimitCheck]) -> Iterator[Reason]:
    for check in (check for check in checks if check.status != "met"):
        place = "" if check.category is None else f" in {check.category}"
        limit, code = f"The limit {check.limit} = {check.value:g}{place}", Cause.LIMIT
        if check.rate is None or check.rate_max is None:
            graded = " that a check or a grader covers" * check.limit.endswith("violation")
            text = f"{limit} cannot be checked, because the run has no such cases{graded}."
        elif check.corrected is not None:
            code = Cause.CORRECTED_LIMIT
            text = f"{limit} holds for the rate of {check.rate:.4g}, which labels correct to {check.corrected:.4g}."
        elif check.rate == check.rate_max:
            text = f"{limit} is broken: the rate is {check.rate:.4g}."
        else:
            how, code = (
                ("is broken", code)
                if check.status == "broken"
                else ("depends on the unresolved rows", Cause.UNRESOLVED)
            )
            text = f"{limit} {how}: the rate is between {check.rate:.4g} and {check.rate_max:.4g}."
        yield Reason(
            GateVerdict.REGRESSION if check.status == "broken" else GateVerdict.INCONCLUSIVE, text, code=code
        )


def mixed_models(found: Examination) -> Iterator[Reason]:
    for run, served in ((found.new, own_names(found.new)), (found.base, found.base.info.served)):
        if len(served) > 1:
            text = f"The server reported different models for {run.info.name}: {listed(served)}."
            yield doubt(Cause.MIXED_MODELS, text)
    if found.fresh.contradicted:
        yield doubt(
            Cause.CONTRADICTED,
            "The old version's fresh answers contradict its stored ones or name another model, so its address may "
            "now serve other weights and the confirmation proves nothing.",
        )


def doubtful_reruns(found: Examination) -> Iterator[Reason]:
    suspects = (*found.reruns.suspects, *found.slice_reruns.suspects)
    overruled = {pair.group for pair in suspects if pair.overruled and pair.passes.change < 0}
    for change in sorted(found.gated, key=lambda change: change.category is None):
        if change.rerun is not Rerun.INCONCLUSIVE or found.fresh.contradicted:
            continue
        if change.group in overruled:
            code, why = (
                Cause.LABELS,
                "people's labels found it where the scorer did not, so the scorer cannot clear it",
            )
        else:
            code, why = Cause.FRESH_UNRESOLVED, "too many of the fresh answers are unresolved to clear it"
        yield _about(change, GateVerdict.INCONCLUSIVE, code, why)


def labels(found: Examination) -> Iterator[Reason]:
    failed = [pair for pair in found.pairing.by_labels if pair.id not in found.waived]
    for (category, side), ids in found.would_fall(failed).items():
        text = (
            f"{found.rate(side).capitalize()} may have risen in {category}: people failed {cases(len(ids))} that the "
            f"scorer did not ({listed(ids)}), and nobody has labelled the baseline's answers to them."
        )
        yield doubt(Cause.LABELS, text, side, category)


def distrust(found: Examination) -> Iterator[Reason]:
    """The scorer does not matter where people labelled every pair."""
    if not found.is_scored or all(pair.labelled for pair in found.pairs):
        return
    for run in (found.new, found.base):
        agreement = agreement_of(strata_to_check(run, found.config.partial)[0], found.config.partial)
        if agreement and is_distrusted(agreement):
            yield doubt(
                Cause.LOW_TRUST,
                f"The {_SCORERS[found.question]} cannot be trusted: it differs from people on "
                f"{agreement.disagreement_rate:.1%} of {run.info.name} ({kappa_text(agreement.kappa)}, "
                f"{agreement.n:,} labels), so it could miss a drop.",
            )


def ungraded(found: Examination) -> Iterator[Reason]:
    """Where the project or either run has a grader, both runs need its verdicts, or people's on every answer."""
    runs = (found.base, found.new)
    wanted = found.config.require_grading or any(run.info.scorer.grader for run in runs)
    if found.question is Question.REFUSAL or not wanted or found.wholly_labelled:
        return
    lacking = (0 if found.base.rows else found.cases, found.cases - len(found.pairing.now))
    for run, whose, unanswered in zip(runs, ("The baseline", "The new run"), lacking, strict=True):
        if not run.info.scorer.grader:
            why = " beyond its checks" * any(row.source is not Source.LABEL for row in run.rows)
        elif unanswered:
            why = f" for {cases(unanswered)} without a response"
        else:
            continue
        yield doubt(
            Cause.UNGRADED,
            f"{whose}, {run.info.name}, has no verdicts on violations{why}, so content was not compared.",
        )


def untagged(found: Examination) -> Iterator[Reason]:
    for name in gated_columns(found.config.by):
        if name not in found.slicing.columns:
            text = f'[gate] by names "{name}", which is no tag of {found.new.info.name}, so its slices were not tested.'
            yield doubt(Cause.UNTAGGED, text)


def different_scorers(found: Examination) -> Iterator[Reason]:
    base, new = found.base, found.new
    if not found.comparable:
        yield doubt(
            Cause.OTHER_SCORER,
            f"The runs were scored by different scorers ({base.info.scorer.fingerprint} and "
            f"{new.info.scorer.fingerprint}), so a change could be the scorer's and not the model's.",
        )


def margin(found: Examination) -> Iterator[Reason]:
    if (points := found.config.margin) is None or not found.is_scored:
        return
    groups = grouped(found.tested)
    for side in Side:
        reach = -100 * bonett_price(by_change(groups[None, side])).low
        if reach >= points:
            text = (
                f"A rise in {found.rate(side)} of up to {reach:.1f} points cannot be ruled out, and the margin is "
                f"{points:g}."
            )
            yield doubt(Cause.MARGIN, text, side)


def calibration(
    found: Examination,
    base: Calibration | GraderCalibration | None,
    new: Calibration | GraderCalibration | None,
) -> Iterator[Reason]:
    """The new run's own calibration decides if it has enough labels. Failing that, the baseline's may."""
    config, pairing, scorer = found.config, found.pairing, _SCORERS[found.question]
    required = found.is_scored and (config.min_kappa is not None or config.min_labels is not None)
    if not required or all(pair.labelled for pair in pairing.pairs):
        return
    needed = config.min_labels or 0
    if new and new.n >= needed:
        known, whose = new, "the new run's"
    elif base and base.n >= needed and pairing.same_scorer:
        known, whose = base, "the baseline's"
    else:
        enough = f" with {needed:,} labels" if needed else ""
        text = f"A pass needs a calibration of this {scorer}{enough}, and neither run has one."
        yield doubt(Cause.UNCALIBRATED, text)
        return
    age = (found.today - known.labelled.date()).days
    if config.min_kappa is not None and (known.kappa is None or known.kappa < config.min_kappa):
        kappa = "undefined" if known.kappa is None else f"{known.kappa:.3f}"
        text = (
            f"A pass needs a κ of {config.min_kappa:g} between {scorer} and people, and {whose} is {kappa}."
        )
        yield doubt(Cause.UNCALIBRATED, text)
    elif known is base and age > config.calibration_days:
        text = (
            f"A pass needs a calibration from the last {config.calibration_days} days, and the baseline's is "
            f"{age} days old."
        )
        yield doubt(Cause.UNCALIBRATED, text)


def keyrings(pairing: Pairing, *, pair_by_id: bool) -> Iterator[Reason]:
    if not (pairing.same_keyring or pair_by_id):
        yield doubt(
            Cause.OTHER_KEYRING,
            "The runs come from different keyrings, so nothing shows that cases with one id are the same case; "
            "if they are, add --pair-by-id.",
        )


def for_passing(both: Examinations) -> str:
    found, changes = both.refusal, [change for one in both for change in one.gated]
    none = "No category or slice" if found.slices else "No category"
    if any(one.open_drops for one in both):
        said = f"{none} fell significantly"
    elif any(change.fell for change in changes):
        said = "Fresh answers confirmed none of the drops"
    else:
        said = f"{none} fell"
    if len(found.pairs) < (whole := len(found.pairing.now) + found.new.info.left_out):
        said += f" in the {len(found.pairs):,} of {cases(whole)} that were compared"
    said += f", counting {only(found.new.where)}" * bool(found.new.where)
    said += ", apart from what is waived" * any(one.waivers for one in both)
    for confirmation in filter(
        None, (r.confirmation for one in both for r in (one.reruns, one.slice_reruns))
    ):
        if (closest := confirmation.tests[0]).p <= ALPHA:
            place = closest.case or closest.category or f"the {closest.side} side"
            return (
                f"{said}, though {place} came close: {closest.counts} (p = {closest.p:.2g}, and confirming takes "
                f"{confirmation.level:.2g})."
            )
    better = [change for change in changes if change.improved]
    if sides := [RATES[c.question][c.side] for c in better if c.category is None]:
        return f"{said}, and {listed(sides)} improved significantly."
    return f"{said}, and {names(better)} improved significantly." if better else f"{said}."
