"""Giving every stored run today's scorer, as after an upgrade."""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from twosided.calls import public_with
from twosided.errors import HaltError, InputError, TwosidedError
from twosided.records import RunInfo, ScorerInfo
from twosided.runs.concurrency import wait
from twosided.runs.exporting import write_baseline
from twosided.runs.judging import apply_scorer, judge_stored
from twosided.runs.loading import find_stored, list_runs, load_stored
from twosided.runs.options import ScoringOptions, WorkOptions
from twosided.runs.scorers import build_scorer, can_be_named, options_of
from twosided.store import runs
from twosided.workspace.outputs import Holds, Output


@dataclass(frozen=True, repr=False)
class RescoreAllCall(WorkOptions, ScoringOptions):
    """Which files to bring along.

    Args:
        baselines: Baseline files of stored runs, to write again with the new verdicts.
    """

    baselines: str | Path | Iterable[str | Path] = ()


class Rescored(Struct, frozen=True, kw_only=True):
    """What `rescore_all` did."""

    schema: int = 1
    rescored: dict[str, int]  # For each run, how many of its rows got another outcome.
    current: list[str]  # Those that had today's scorer already.
    failed: dict[str, str]  # With the reason for each.
    baselines: list[str]  # Those that were written.


@public_with(RescoreAllCall)
def rescore_all(call: RescoreAllCall) -> Rescored:
    """Score every stored run again with today's rules and weights. Labels and the earlier verdicts are kept.

    Each run keeps its own judge, grader and threshold, unless others are given. The same call resumes.
    """
    paths = [call.baselines] if isinstance(call.baselines, str | Path) else call.baselines
    files = [
        (find_stored(Path(path), call.space).name, Output(path, Holds.BASELINE, call.space)) for path in paths
    ]
    done = Rescored(rescored={}, current=[], failed={}, baselines=[])
    stored = list_runs(workspace=call.space)
    if stored:
        call.space.keyring()  # Without the key, every run would fail alike.
    for number, info in enumerate(stored):
        call.progress("Rescoring", number, len(stored))
        try:
            changed = _rescore(info, call)
        except TwosidedError as error:
            done.failed[info.name] = str(error)
            continue
        if changed is None:
            done.current.append(info.name)
        else:
            done.rescored[info.name] = changed
        for output in (output for name, output in files if name == info.name):
            write_baseline(load_stored(info, call.space), output)
            done.baselines.append(str(output.path))
    return done


def _rescore(info: RunInfo, call: RescoreAllCall) -> int | None:
    """How many outcomes changed, or None if there was nothing to do. Being found clean is no change."""
    scorer = build_scorer(call.space, _options(info.scorer, call), call.pacing)
    with call.space.changing(info.name) as texts:
        before = runs.load_run(texts.db, texts.info)
        outdated = texts.info.scorer.fingerprint != scorer.info.fingerprint
        if outdated:
            apply_scorer(texts, scorer)
        elif not any(texts.answers(draw=None, unjudged=True)):
            return None
        wait(judge_stored(texts, scorer, call.pacing.concurrency, call.progress))
        if left := len(list(texts.answers(draw=None, unjudged=True))):
            raise HaltError(f"The judge or grader failed on {left:,} of its rows. Repeat the command.")
        after = runs.load_run(texts.db, texts.info)
    return sum(
        (old.scored, bool(old.violation)) != (new.scored, bool(new.violation))
        for old, new in zip(before.rows, after.rows, strict=True)
    )


def _options(had: ScorerInfo, call: RescoreAllCall) -> ScoringOptions:
    given = {name: getattr(call, name) for name in ScoringOptions.__dataclass_fields__}
    given = {name: value for name, value in given.items() if value is not None}
    if call.judge is not None:
        had = replace(had, judge=None, judge_base_url=None, judge_all=False, judge_format=None)
    elif had.judge and not can_be_named(had.judge):
        raise InputError(
            f"Its judge {had.judge} is a Python object. Pass it to `rescore`, or choose another with --judge."
        )
    if call.grader:
        had = replace(had, grader_base_url=None, grader_format=None, grader_threshold=None, guideline=None)
    elif had.grader and not can_be_named(had.grader):
        raise InputError(
            f"Its grader {had.grader} is a Python object. Pass it to `rescore`, or choose another with --grader."
        )
    had = replace(had, adapted=call.space.config.scoring.adapted or had.adapted)
    return dataclasses.replace(options_of(call.space, had), **given)
