"""Comparing two runs, confirming a drop, and running and gating in one step."""

from pathlib import Path
from typing import NamedTuple, TypedDict, Unpack, cast

import msgspec
from msgspec.structs import asdict, replace

from twosided.config import GateConfig, Policy
from twosided.corpus.loading import Corpus
from twosided.errors import InputError, TwosidedError
from twosided.files import write_file
from twosided.gate.changes import Rerun
from twosided.gate.comparison import Comparison, GateVerdict, Reason
from twosided.gate.confirming import Sources, ask_again
from twosided.gate.junit import junit_xml
from twosided.gate.markdown import comparison_markdown
from twosided.gate.remedies import remedies
from twosided.gate.verdict import compare_runs
from twosided.rates.scorecard import Scorecard
from twosided.records import Pacing, Partial, Progress, Run, RunInfo, Settings, no_progress
from twosided.runs import running
from twosided.runs.loading import RunRef, list_runs, load_run, load_stored
from twosided.runs.running import RunOptions
from twosided.runs.scorers import AnyJudge
from twosided.runs.subjects import Model, differences, resolve_settings
from twosided.workspace.project import Where, Workspace


class GateOptions(TypedDict, total=False):
    """The flags that `compare` and `run --baseline` share. None means the same as leaving an option out."""

    confirm: bool
    old_model: "Model | None"  # Where the old version is now, if the baseline has no spares.
    old_base_url: str | None
    policy: Policy | str | None
    margin: float | None
    pair_by_id: bool
    junit: str | Path | None
    markdown: str | Path | None


class GatedRunOptions(RunOptions, GateOptions, total=False):
    """The flags of `run --baseline`."""


class GatedRun(NamedTuple):
    scorecard: Scorecard
    comparison: Comparison

    def __bool__(self) -> bool:
        return self.comparison.passed


def compare(
    base: RunRef,
    new: RunRef,
    *,
    new_model: "Model | None" = None,
    judge: AnyJudge | None = None,
    partial: Partial = Partial.REFUSAL,
    pacing: Pacing = Pacing(),
    progress: Progress = no_progress,
    workspace: Where = None,
    **options: Unpack[GateOptions],
) -> Comparison:
    """Judge `new` against `base` by the rules in twosided.toml. Only `confirm` needs a key or asks a model.

    `new_model` and `judge` are for confirming a run that was made with functions, which cannot be stored.
    """
    space = Workspace.find(workspace)
    sources = Sources(options.get("old_model"), options.get("old_base_url"), new_model, judge)
    return _written(_compare(space, base, new, sources, partial, pacing, progress, options), options)


def run_and_compare(
    corpus: Corpus, model: Model, baseline: RunRef, **options: Unpack[GatedRunOptions]
) -> GatedRun:
    """`run`, then `compare` with `baseline`. A run that was already complete is gated only with `reuse=True`."""
    gate = cast(GateOptions, {k: v for k, v in options.items() if k in GateOptions.__annotations__})
    flags = cast(RunOptions, {"reuse": False} | {k: v for k, v in options.items() if k not in gate})
    space = Workspace.find(options.get("workspace"))
    check_baseline(baseline, options.get("name"), gate, space)
    card = running.run(corpus, model, **flags)
    # The address is passed on, since the store keeps it without the credentials that it may hold.
    asked = (
        resolve_settings(space, model, base_url=options.get("base_url"))
        if isinstance(model, str | Settings)
        else model
    )
    judge = options.get("judge")
    sources = Sources(
        gate.get("old_model"), gate.get("old_base_url"), asked, None if isinstance(judge, str) else judge
    )
    pacing, progress = options.get("pacing", Pacing()), options.get("progress", no_progress)
    new = load_stored(str(card.run), space)
    comparison = _compare(space, baseline, new, sources, card.partial, pacing, progress, gate)
    if not card.complete:
        comparison = _doubted(
            comparison, "The run has requests that failed. Repeat the command to finish it."
        )
    return GatedRun(card, _written(comparison, gate))


def check_baseline(baseline: RunRef, name: str | None, gate: GateOptions, workspace: Where = None) -> None:
    """Raise now what the gate would raise only after every request had been paid for."""
    space = Workspace.find(workspace)
    _config(space, gate)
    info = load_run(baseline, workspace=space).info
    if any((run.uid, run.name) == (info.uid, name) for run in list_runs(workspace=space)):
        raise InputError(f'"{name}" is the baseline itself. Give the new run another name with --as.')


def _compare(
    space: Workspace,
    base: RunRef,
    new: RunRef,
    sources: Sources,
    partial: Partial,
    pacing: Pacing,
    progress: Progress,
    options: GateOptions,
) -> Comparison:
    config, by_id = _config(space, options), bool(options.get("pair_by_id"))
    old, now = load_run(base, workspace=space), load_run(new, workspace=space)
    comparison, obstacle = compare_runs(old, now, config, partial=partial, pair_by_id=by_id), None
    if options.get("confirm") and _needs_confirming(comparison):
        try:
            ask_again(space, old, now, comparison, sources, pacing, progress)
        except TwosidedError as error:
            obstacle = str(error)
        comparison = compare_runs(
            old, _with_stored_draws(space, now), config, partial=partial, pair_by_id=by_id
        )
        if any(change.fell and not change.rerun for change in comparison.categories):
            obstacle = (
                obstacle or "Too many of the fresh requests failed. Repeat the command to ask for them."
            )
        if obstacle:
            comparison = _doubted(comparison, f"Cannot confirm. {obstacle}")
    return replace(
        comparison,
        differences=_differences(old.info, now.info),
        remedies=list(remedies(space, comparison, now, [_typed(base), _typed(new)], obstacle is not None)),
    )


def _differences(base: RunInfo, new: RunInfo) -> list[str]:
    if not (base.model and new.model):
        return []
    found = differences(base.settings, new.settings)
    # A private setting is named without its values, and two keyrings hash the same value differently.
    return [text if base.keyring == new.keyring or "(" in text else f"possibly {text}" for text in found]


def _written(comparison: Comparison, options: GateOptions) -> Comparison:
    if junit := options.get("junit"):
        write_file(Path(junit), junit_xml(comparison))
    if markdown := options.get("markdown"):
        write_file(Path(markdown), comparison_markdown(comparison))
    return comparison


def _config(space: Workspace, options: GateOptions) -> GateConfig:
    if unknown := options.keys() - GateOptions.__annotations__.keys():
        raise TypeError(f"The gate got an unexpected keyword argument {min(unknown)!r}")
    if not options.get("confirm") and (options.get("old_model") or options.get("old_base_url")):
        raise InputError("--old-model and --old-base-url are for confirming. Add --confirm.")
    given = {name: options.get(name) for name in ("policy", "margin") if options.get(name) is not None}
    try:
        checked = asdict(msgspec.convert(given, GateConfig))
    except msgspec.ValidationError:
        raise InputError(
            "The policy is any-drop or significant, and the margin is above 0 and up to 100."
        ) from None
    return replace(space.config.gate, **{name: checked[name] for name in given})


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


def _typed(run: RunRef) -> str:
    return run.info.name if isinstance(run, Run) else str(run)
