"""Comparing two runs, confirming a drop, and running and gating in one step."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import NamedTuple, TypeAlias

from msgspec.structs import replace

from twosided.calls import public_with
from twosided.errors import InputError
from twosided.gate.comparison import Cause, Comparison, GateVerdict
from twosided.gate.confirming import Confirming, Sources
from twosided.gate.junit import junit_xml
from twosided.gate.markdown import comparison_markdown
from twosided.gate.options import GateOptions
from twosided.gate.reaching import Whereabouts
from twosided.gate.reasons import doubt
from twosided.gate.remedies import Remedies
from twosided.gate.slicing import gated_columns
from twosided.gate.verdict import compare_runs
from twosided.rates.scorecard import Scorecard
from twosided.records import RunInfo, Settings, column_names
from twosided.runs.asking import OtherModelError
from twosided.runs.columns import narrow, shared_columns
from twosided.runs.concurrency import wait
from twosided.runs.loading import RunRef, list_runs, load_run
from twosided.runs.options import Grading, Judging
from twosided.runs.planning import RunCall
from twosided.runs.running import make_run
from twosided.runs.subjects import Model, differences, resolve_settings
from twosided.workspace.outputs import Holds, Output


@dataclass(frozen=True, repr=False)
class CompareCall(GateOptions):
    """Which runs to compare.

    Args:
        base: The version to hold the new one to: a run's name, a baseline file, a `Run` or a scorecard.
        new: The new version, named in any of the same ways.
        new_model: The function or target that made `new`, to confirm with. Neither can be stored.
        judge: The same for a judge that is a function or an object.
        grader: The same for a grader.
    """

    base: RunRef
    new: RunRef
    _: KW_ONLY
    new_model: Model | None = None
    judge: Judging | None = None
    grader: Grading | None = None


@dataclass(frozen=True, repr=False)
class GatedRunCall(RunCall, GateOptions):
    """What to run, and what to hold it to.

    Args:
        baseline: A run's name, a baseline file, a `Run` or a scorecard.
    """

    baseline: RunRef
    _: KW_ONLY
    reuse: bool = False


class GatedRun(NamedTuple):
    """A run's scorecard and its verdict. It is true only for a pass."""

    scorecard: Scorecard
    comparison: Comparison

    def __bool__(self) -> bool:
        return self.comparison.passed

    def _repr_html_(self) -> str:
        return self.scorecard._repr_html_() + self.comparison._repr_html_()


@public_with(CompareCall)
def compare(call: CompareCall) -> Comparison:
    """Judge `new` against `base` by the rules in twosided.toml. Only `confirm` needs a key or asks a model."""
    outputs = _outputs(call, call.base, call.new)
    sources = Sources(Whereabouts(call.old_model, call.old_base_url), call.new_model, call.judge, call.grader)
    return _written(_compare(call.base, call.new, sources, call), outputs)


@public_with(GatedRunCall)
def run_and_compare(call: GatedRunCall) -> GatedRun:
    """`run`, then `compare` with a baseline. A run that was already complete is gated only with `reuse=True`."""
    check_baseline(call.baseline, call.name, call)
    tags = {*call.tagged, *column_names(call.space.config.corpus.tags)}
    for name in (name for name in gated_columns(call.rules.by) if name not in tags):
        raise InputError(
            f'[gate] by names "{name}", which is no tag. Add it to [corpus] tags in twosided.toml.'
        )
    outputs = _outputs(call, call.baseline, *call.inputs)
    card = wait(make_run(call, call.baseline))
    asked = call.model
    if isinstance(asked, str | Settings):  # The store keeps an address without its credentials.
        asked = resolve_settings(call.space, asked, base_url=call.base_url)
    judge = None if isinstance(call.judge, str) else call.judge
    grader = None if isinstance(call.grader, str) else call.grader
    sources = Sources(Whereabouts(call.old_model, call.old_base_url), asked, judge, grader)
    return GatedRun(card, _written(_compare(call.baseline, card, sources, call), outputs))


def check_baseline(baseline: RunRef, name: str | None, options: GateOptions) -> None:
    """Raise now what the gate would raise only after every request had been paid for."""
    options.rules  # noqa: B018
    info = load_run(baseline, workspace=options.space).info
    if any((run.uid, run.name) == (info.uid, name) for run in list_runs(workspace=options.space)):
        raise InputError(f'"{name}" is the baseline itself. Give the new run another name with --as.')


_Outputs: TypeAlias = list[tuple[Output, Callable[[Comparison], str | bytes]]]


def _outputs(options: GateOptions, *inputs: object) -> _Outputs:
    forms = ((options.junit, junit_xml), (options.markdown, comparison_markdown))
    return [(Output(path, Holds.DOCUMENT, options.space, *inputs), form) for path, form in forms if path]


def _written(comparison: Comparison, outputs: _Outputs) -> Comparison:
    for output, form in outputs:
        output.write(form(comparison))
    return comparison


def _compare(base: RunRef, new: RunRef, sources: Sources, options: GateOptions) -> Comparison:
    old, now = load_run(base, workspace=options.space), load_run(new, workspace=options.space)
    whole, rules, accepted = None, options.rules, options.accept_corpus_change
    if options.conditions:
        whole, categories = (old, now), {row.category for row in now.rows}
        old, now = narrow([old, now], options.conditions.written, options.space)
        outside = categories - {row.category for row in now.rows}
        rules = replace(rules, categories={c: v for c, v in rules.categories.items() if c not in outside})
    columns = shared_columns([old, now], options.columns, options.space)
    comparison = compare_runs(old, now, rules, accepted=accepted, columns=columns)
    confirming, drawn = None, now.draws
    hopeless = comparison.verdict is GateVerdict.REGRESSION or any(
        reason.code is Cause.OTHER_SCORER for reason in comparison.reasons
    )
    if options.confirm and not hopeless:
        confirming = Confirming(old, now, sources, options)
        confirming.carry_out()
        now = confirming.new
        comparison = _with_obstacles(
            compare_runs(old, now, rules, accepted=accepted, columns=columns), confirming
        )
    if whole is not None:
        # Confirming reads all of the run's further answers again if it asks for any.
        asked = now.draws is not drawn
        everything = replace(whole[1], draws=now.draws, served=now.served) if asked else whole[1]
        comparison = _as_part_of(
            compare_runs(whole[0], everything, options.rules, accepted=accepted), comparison
        )
    typed = [
        str(ref) if isinstance(ref, str | Path) else run.info.name for ref, run in ((base, old), (new, now))
    ]
    advice = Remedies(comparison, old, now, typed, options, confirming)
    return replace(
        comparison,
        differences=_differences(old.info, now.info),
        remedies=advice.listed(),
        next_step=advice.next_step(),
        read_flips=advice.read_flips(),
    )


def _as_part_of(whole: Comparison, part: Comparison) -> Comparison:
    """A scorer that the whole runs' labels discredit is no better for having few labels in this part."""
    trusted = all(reason.code is not Cause.LOW_TRUST for reason in part.reasons)
    reasons = [*part.reasons, *(r for r in whole.reasons if trusted and r.code is Cause.LOW_TRUST)]
    note = f"This is no verdict on the release. Without --where it is: {whole.verdict.replace('_', ' ')}."
    part = replace(part, reasons=reasons, notes=[note, *part.notes])
    return replace(part, verdict=reasons[0].verdict, reason=reasons[0].text) if reasons else part


def _with_obstacles(comparison: Comparison, confirming: Confirming) -> Comparison:
    """A drop that was to be confirmed and was not is no pass, whatever the policy. Filling a gap is optional."""
    obstacles = list(
        dict.fromkeys(str(error) for error in (confirming.old_obstacle, confirming.new_obstacle) if error)
    )
    if comparison.verdict is GateVerdict.REGRESSION:
        return comparison
    if any(change.fell and not change.rerun for change in comparison.gated):
        obstacles = obstacles or [
            "Too many of the fresh requests failed. Repeat the command to ask for them."
        ]
    elif comparison.passed and not isinstance(confirming.new_obstacle, OtherModelError):
        return replace(
            comparison, notes=[*comparison.notes, *(f"Not asked again. {why}" for why in obstacles)]
        )
    reasons = [
        *comparison.reasons,
        *(doubt(Cause.CANNOT_CONFIRM, f"Cannot confirm. {why}") for why in obstacles),
    ]
    return replace(comparison, reasons=reasons, verdict=reasons[0].verdict, reason=reasons[0].text)


def _differences(base: RunInfo, new: RunInfo) -> list[str]:
    if not (base.model and new.model):
        return []
    found = differences(base.settings, new.settings)
    # A private setting is named without its values, and two keyrings hash the same value differently.
    return [text if base.keyring == new.keyring or "(" in text else f"possibly {text}" for text in found]
