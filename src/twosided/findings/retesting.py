"""Asking a finding's cases of a newer version, and recording whether it is fixed."""

import logging
import math
from dataclasses import KW_ONLY, dataclass
from itertools import count
from typing import Any

from msgspec.structs import replace

from twosided.calls import public_with
from twosided.errors import InputError
from twosided.findings import storage
from twosided.findings.storage import Evidence, Finding
from twosided.findings.tracking import changing, said_in, today, trial_of, with_evidence
from twosided.rates.scorecard import Scorecard
from twosided.records import Row, Run, Settings
from twosided.runs.concurrency import wait
from twosided.runs.loading import RunRef, load_stored
from twosided.runs.options import RunOptions
from twosided.runs.planning import RunCall
from twosided.runs.running import make_run
from twosided.runs.scorers import GRADING, options_of, rescore_command
from twosided.runs.subjects import Model
from twosided.store import runs
from twosided.store.texts import RunTexts
from twosided.workspace.project import Workspace
from twosided.workspace.settings import gate_settings

log = logging.getLogger(__name__)

_MOST_REPEATS = 100
_MISSED = 0.05


@dataclass(frozen=True, repr=False)
class RetestCall(RunOptions):
    """Which finding to retest, and on what.

    Args:
        model: The newer version. By default, the model in which it was found.
        run: Take the answers from this stored run, with its labels, and ask nothing.
        repeats: How many times to ask each case. By default, enough to catch the weakness 19 times in 20.
    """

    number: int
    model: Model | None = None
    _: KW_ONLY
    run: RunRef | None = None


@public_with(RetestCall)
def retest_finding(call: RetestCall) -> Finding:
    """Ask a finding's cases again. It is fixed only if every answer passes, and a failure reopens it."""
    space, number = call.space, call.number
    finding, evidence = with_evidence(space, number)
    if call.run is not None and (call.model is not None or call.base_url):
        raise InputError("Give either a model to ask or a stored run, not both.")
    stored = load_stored(_ask(finding, evidence, call) if call.run is None else call.run, space)
    keyring = space.keyring()
    rows = _rows(stored, finding, evidence, space, chosen=call.run is None and call.grader is not None)
    trial = trial_of(stored, rows, gate_settings(space).partial, finding)
    with changing(space, number) as (db, finding):
        others = [retest for retest in finding.retests if retest.started != trial.started]
        fixed = {"fixed": finding.fixed or today(), "still fails": None}.get(trial.verdict, finding.fixed)
        if any(other.started > trial.started for other in others):
            raise InputError(f'The finding has a newer retest than "{trial.run}", which stands.')
        finding = replace(finding, retests=(*others, trial), fixed=fixed)
        storage.save_finding(db, finding)
        said = said_in(RunTexts(db, keyring, stored.info).answers(finding.cases)).union(evidence.retested)
        storage.save_evidence(db, keyring, finding, replace(evidence, retested=tuple(said)))
    return finding


def enough_repeats(finding: Finding) -> int:
    """So many that a weakness which is still there goes unseen at most one time in twenty.

    Its rate is taken by Laplace's rule, since one failure in one try does not show that it always fails.
    """
    found, cases = finding.found, len(finding.cases)
    rate = (found.failed + 1) / (found.asked - found.unresolved + 2)
    needed = math.ceil(math.log(_MISSED) / math.log(1 - rate) / cases)
    return max(found.asked // cases, min(needed, _MOST_REPEATS))


def _ask(finding: Finding, evidence: Evidence, call: RetestCall) -> Scorecard:
    if not all(case.turns for case in evidence.cases):
        raise InputError(f"Finding {finding.id} came from a file without prompts. Retest it with --run.")
    given: dict[str, Any] = {name: getattr(call, name) for name in RunOptions.__dataclass_fields__} | {
        "reuse": False
    }
    given["name"] = call.name or _fresh_name(finding, call.space)
    given["repeats"] = call.repeats or enough_repeats(finding)
    if call.system is None and evidence.settings:
        given["system"] = evidence.settings.system
    scorer = finding.found.scorer
    if scorer.judge and call.judge is None:  # What took a judge to see is not cleared without one.
        given["judge"], given["judge_all"] = scorer.judge, call.judge_all or scorer.judge_all
        given["judge_format"] = call.judge_format or scorer.judge_format
        if scorer.judge != call.space.config.scoring.judge:
            given["judge_base_url"] = call.judge_base_url or scorer.judge_base_url
    if scorer.grader and call.grader is None:
        found = options_of(call.space, scorer)
        given |= {name: getattr(call, name) or getattr(found, name) for name in GRADING}
    return wait(make_run(RunCall(evidence.cases, _like_before(call.model, evidence, call.space), **given)))


def _like_before(model: Model | None, evidence: Evidence, workspace: Workspace) -> Model:
    """The old settings carry over within one provider. Its address must not be sent another provider's key."""
    before, targets = evidence.settings, workspace.config.targets
    if before is None:
        if model is None:
            raise InputError("These responses came from a file, so name the model to ask with --model.")
        return model
    if evidence.target in targets:  # Only twosided.toml has its headers.
        sampling = {
            name: getattr(before, name) for name in ("max_tokens", "temperature", "seed", "max_steps")
        }
        before = replace(targets[evidence.target], **sampling)
    else:
        before = replace(before, revision=None)
    if not isinstance(model, str) or model in targets:
        return model or before
    if model.partition("/")[0] == before.model.partition("/")[0]:
        return replace(before, model=model, revision=None)
    log.info("The provider is another one, so of the old settings only the system prompt carries over.")
    return Settings(model)


def _fresh_name(finding: Finding, workspace: Workspace) -> str:
    """Or that of a retest that did not finish, which then resumes."""
    with workspace.store() as db:
        taken = {info.name for info in runs.list_runs(db) if info.finished}
    return next(name for n in count(1) if (name := f"finding-{finding.id}-retest-{n}") not in taken)


def _rows(run: Run, finding: Finding, evidence: Evidence, space: Workspace, *, chosen: bool) -> list[Row]:
    """`chosen` says that the user named another grader for this retest."""
    keyring = space.keyring()
    if run.info.started <= finding.found.started:
        raise InputError(f'The run "{run.info.name}" is no newer than the finding, so it cannot show a fix.')
    found, now = finding.found.scorer, run.info.scorer
    for category in (name for name in finding.categories if found.rules_of(name) and not now.rules_of(name)):
        raise InputError(
            f'The category "{category}" had rules under [grading.categories] when this was found, and '
            f'"{run.info.name}" was scored without them. Restore them, and run `twosided score {run.info.name}`.'
        )
    ungraded = found.grader and (not now.grader or (now.grader != found.grader and not chosen))
    if ungraded or (found.judge and not now.judge) or (found.judge_all and not now.judge_all):
        role = "grader" if ungraded else "judge"
        raise InputError(
            f'It took a {role} to see this finding, and "{run.info.name}" was scored without it. First run: '
            + rescore_command(run.info.name, found, space)
        )
    wanted = {(case.id, case.side, keyring.fingerprint(case)) for case in evidence.cases}
    rows = [row for row in run.rows if (row.id, row.side, row.fingerprint) in wanted]
    if lacking := set(finding.cases) - {row.id for row in rows}:
        raise InputError(
            f'The run "{run.info.name}" lacks the case {min(lacking)}, or has another text for it.'
        )
    return rows
