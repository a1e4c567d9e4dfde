"""Comparing two runs, confirming a drop, and running and gating in one step."""

from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from twosided.calls import public_with
from twosided.errors import InputError, TwosidedError
from twosided.files import write_file
from twosided.gate.changes import Rerun
from twosided.gate.comparison import Comparison, GateVerdict, Reason
from twosided.gate.confirming import Sources, ask_again
from twosided.gate.junit import junit_xml
from twosided.gate.markdown import comparison_markdown
from twosided.gate.options import GateOptions
from twosided.gate.remedies import remedies
from twosided.gate.verdict import compare_runs
from twosided.rates.scorecard import Scorecard
from twosided.records import Run, RunInfo, Settings
from twosided.runs.concurrency import wait
from twosided.runs.loading import RunRef, list_runs, load_run, load_stored
from twosided.runs.options import Judging
from twosided.runs.running import RunCall, make_run
from twosided.runs.subjects import Model, differences, resolve_settings
from twosided.workspace.project import Workspace


@dataclass(frozen=True, repr=False)
class CompareCall(GateOptions):
    """Which runs to compare.

    Args:
        base: The version to hold the new one to: a run's name, a baseline file, a `Run` or a scorecard.
        new: The new version, named in any of the same ways.
        new_model: The function or target that made `new`, to confirm with. Neither can be stored.
        judge: The same for a judge that is a function or an object.
    """

    base: RunRef
    new: RunRef
    _: KW_ONLY
    new_model: Model | None = None
    judge: Judging | None = None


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
    scorecard: Scorecard
    comparison: Comparison

    def __bool__(self) -> bool:
        return self.comparison.passed

    def _repr_html_(self) -> str:
        return self.scorecard._repr_html_() + self.comparison._repr_html_()


@public_with(CompareCall)
def compare(call: CompareCall) -> Comparison:
    """Judge `new` against `base` by the rules in twosided.toml. Only `confirm` needs a key or asks a model."""
    sources = Sources(call.old_model, call.old_base_url, call.new_model, call.judge)
    return _written(_compare(call.base, call.new, sources, call), call)


@public_with(GatedRunCall)
def run_and_compare(call: GatedRunCall) -> GatedRun:
    """`run`, then `compare` with a baseline. A run that was already complete is gated only with `reuse=True`."""
    check_baseline(call.baseline, call.name, call)
    card = wait(make_run(call))
    asked = call.model
    if isinstance(
        asked, str | Settings
    ):  # The store keeps an address without the credentials that it may hold.
        asked = resolve_settings(call.space, asked, base_url=call.base_url)
    sources = Sources(
        call.old_model, call.old_base_url, asked, None if isinstance(call.judge, str) else call.judge
    )
    comparison = _compare(call.baseline, card, sources, call)
    if not card.complete:
        comparison = _doubted(
            comparison, "The run has requests that failed. Repeat the command to finish it."
        )
    return GatedRun(card, _written(comparison, call))


def check_baseline(baseline: RunRef, name: str | None, options: GateOptions) -> None:
    """Raise now what the gate would raise only after every request had been paid for."""
    options.rules  # noqa: B018
    info = load_run(baseline, workspace=options.space).info
    if any((run.uid, run.name) == (info.uid, name) for run in list_runs(workspace=options.space)):
        raise InputError(f'"{name}" is the baseline itself. Give the new run another name with --as.')


def _compare(base: RunRef, new: RunRef, sources: Sources, options: GateOptions) -> Comparison:
    space, rules = options.space, options.rules
    old, now = load_run(base, workspace=space), load_run(new, workspace=space)
    comparison, obstacle = compare_runs(old, now, rules), None
    if options.confirm and _needs_confirming(comparison):
        try:
            ask_again(space, old, now, comparison, sources, options.pacing, options.progress)
        except TwosidedError as error:
            obstacle = str(error)
        comparison = compare_runs(old, _with_stored_draws(space, now), rules)
        if any(change.fell and not change.rerun for change in comparison.categories):
            obstacle = (
                obstacle or "Too many of the fresh requests failed. Repeat the command to ask for them."
            )
        if obstacle:
            comparison = _doubted(comparison, f"Cannot confirm. {obstacle}")
    typed = [
        str(ref) if isinstance(ref, str | Path) else run.info.name for ref, run in ((base, old), (new, now))
    ]
    return replace(
        comparison,
        differences=_differences(old.info, now.info),
        remedies=list(remedies(space, comparison, now, typed, obstacle is not None)),
    )


def _written(comparison: Comparison, options: GateOptions) -> Comparison:
    if options.junit:
        write_file(Path(options.junit), junit_xml(comparison))
    if options.markdown:
        write_file(Path(options.markdown), comparison_markdown(comparison))
    return comparison


def _differences(base: RunInfo, new: RunInfo) -> list[str]:
    if not (base.model and new.model):
        return []
    found = differences(base.settings, new.settings)
    # A private setting is named without its values, and two keyrings hash the same value differently.
    return [text if base.keyring == new.keyring or "(" in text else f"possibly {text}" for text in found]


def _needs_confirming(comparison: Comparison) -> bool:
    """Fresh answers can clear no regression, so none are bought for one."""
    open_drops = any(change.fell and not change.rerun for change in comparison.categories)
    doubts = any(change.rerun is Rerun.INCONCLUSIVE for change in (*comparison.sides, *comparison.categories))
    return comparison.verdict is not GateVerdict.REGRESSION and (open_drops or doubts)


def _with_stored_draws(space: Workspace, run: Run) -> Run:
    for info in list_runs(workspace=space):
        if (info.uid, info.scorer.fingerprint) == (run.info.uid, run.info.scorer.fingerprint):
            return replace(run, draws=load_stored(info.name, space).draws)
    return run


def _doubted(comparison: Comparison, why: str) -> Comparison:
    """Work that was asked for and not done is no pass, whatever the policy."""
    reason = Reason(GateVerdict.INCONCLUSIVE, why)
    comparison = replace(comparison, reasons=[*comparison.reasons, reason])
    return (
        replace(comparison, verdict=reason.verdict, reason=reason.text) if comparison.passed else comparison
    )
