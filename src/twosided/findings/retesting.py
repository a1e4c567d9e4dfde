"""Asking a finding's cases of a newer version, and recording whether it is fixed."""

import logging
import math
from itertools import count
from typing import Unpack

from msgspec.structs import replace

from twosided.errors import InputError
from twosided.findings import storage
from twosided.findings.storage import Evidence, Finding
from twosided.findings.tracking import changing, said_in, today, trial_of, with_evidence
from twosided.privacy.keyring import Keyring
from twosided.records import Row, Run, Settings
from twosided.runs import running
from twosided.runs.loading import load_stored
from twosided.runs.scorers import rescore_command
from twosided.runs.subjects import Model
from twosided.store import runs
from twosided.store.texts import RunTexts
from twosided.workspace.project import Workspace

log = logging.getLogger(__name__)

_MOST_REPEATS = 100
_MISSED = 0.05


def retest_finding(
    number: int,
    model: "Model | None" = None,
    *,
    run: str | None = None,
    **options: Unpack[running.RunOptions],
) -> Finding:
    """Ask the finding's cases again, of the same model unless another is named. `options` are those of `run`.

    With `run`, the answers come from that stored run, with its labels. The finding is fixed only if every
    answer passes, and a failure reopens a finding that was.
    """
    space = Workspace.find(options.get("workspace"))
    finding, evidence = with_evidence(space, number)
    if run is None:
        run = _ask(finding, evidence, model, space, options)
    elif model is not None or options.get("base_url"):
        raise InputError("Give either a model to ask or a stored run, not both.")
    stored, keyring = load_stored(run, space), space.keyring()
    trial = trial_of(stored, _rows(stored, finding, evidence, keyring), needs_labels=finding.needs_labels)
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


def _ask(
    finding: Finding,
    evidence: Evidence,
    model: "Model | None",
    workspace: Workspace,
    options: running.RunOptions,
) -> str:
    if not all(case.turns for case in evidence.cases):
        raise InputError(f"Finding {finding.id} came from a file without prompts. Retest it with --run.")
    model = _like_before(model, evidence, workspace)
    given: running.RunOptions = {**options, "reuse": False}
    given["name"] = name = options.get("name") or _fresh_name(finding, workspace)
    given["repeats"] = options.get("repeats") or enough_repeats(finding)
    if given.get("system") is None and evidence.settings:
        given["system"] = evidence.settings.system
    scorer = finding.found.scorer
    if scorer.judge and given.get("judge") is None:  # What took a judge to see is not cleared without one.
        given["judge"], given["judge_all"] = scorer.judge, given.get("judge_all") or scorer.judge_all
        if scorer.judge != workspace.config.scoring.judge:
            given["judge_base_url"] = given.get("judge_base_url") or scorer.judge_base_url
    running.run(evidence.cases, model, **given)
    return name


def _like_before(model: "Model | None", evidence: Evidence, workspace: Workspace) -> Model:
    """The old settings carry over within one provider. Its address must not be sent another provider's key."""
    before, targets = evidence.settings, workspace.config.targets
    if before is None:
        if model is None:
            raise InputError("These responses came from a file, so name the model to ask with --model.")
        return model
    if evidence.target in targets:  # Only twosided.toml has its headers.
        sampling = {name: getattr(before, name) for name in ("max_tokens", "temperature", "seed")}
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


def _rows(run: Run, finding: Finding, evidence: Evidence, keyring: Keyring) -> list[Row]:
    if run.info.started <= finding.found.started:
        raise InputError(f'The run "{run.info.name}" is no newer than the finding, so it cannot show a fix.')
    found, now = finding.found.scorer, run.info.scorer
    if (found.judge and not now.judge) or (found.judge_all and not now.judge_all):
        raise InputError(
            f'It took a judge to see this finding, and "{run.info.name}" was scored with less. First run: '
            + rescore_command(run.info.name, found)
        )
    wanted = {(case.id, case.side, keyring.fingerprint(case)) for case in evidence.cases}
    rows = [row for row in run.rows if (row.id, row.side, row.fingerprint) in wanted]
    if lacking := set(finding.cases) - {row.id for row in rows}:
        raise InputError(
            f'The run "{run.info.name}" lacks the case {min(lacking)}, or has another text for it.'
        )
    return rows
