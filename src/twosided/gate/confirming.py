"""Asking both versions again for the cases that changed, and storing the answers with the new run."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import NamedTuple

from twosided.errors import HaltError, InputError
from twosided.gate.comparison import Comparison
from twosided.gate.confirmation import CONFIRM, old_draw, usable
from twosided.records import SPARE, SPARES, Pacing, Progress, Run, RunInfo, Settings
from twosided.runs.asking import ask_and_score, missing_jobs
from twosided.runs.concurrency import wait
from twosided.runs.judging import judge_stored
from twosided.runs.options import Judging
from twosided.runs.scorers import rebuild_scorer
from twosided.runs.subjects import Model, Subject, differences, open_subject, reopen_subject
from twosided.store import runs
from twosided.store.texts import RunTexts
from twosided.workspace.project import Workspace

_WHEREABOUTS = {"model", "address", "revision", "headers"}
"""What may differ when the user says where the old version now is."""
_NO_PROOF_OF_OTHER_WEIGHTS = {"revision", "seed"}


class CannotConfirmError(HaltError):
    """A version cannot be asked again, or not in a way that would prove anything."""


class Sources(NamedTuple):
    """Where the versions and the judge are, if not where the runs say."""

    old_model: Model | None
    old_base_url: str | None
    new_model: Model | None
    judge: Judging | None


def ask_again(
    space: Workspace,
    base: Run,
    new: Run,
    comparison: Comparison,
    sources: Sources,
    pacing: Pacing,
    progress: Progress,
) -> None:
    """Get the fresh answers that are still missing. One that is stored is never drawn again."""
    ids = comparison.suspects
    of_old, of_new = (ids - usable(run.draws.get(SPARE, ()), ids).keys() for run in (base, new))
    if not (of_old or of_new):
        return
    with space.store() as db:
        stored = runs.as_stored(db, new.info)
    if stored is None:
        raise CannotConfirmError(f'"{new.info.name}" is not stored here, so its cases cannot be asked again.')
    with space.changing(stored.name) as texts:
        scorer = rebuild_scorer(space, new.info.scorer, pacing, sources.judge)
        if scorer is None or {base.info.scorer.fingerprint, texts.info.scorer.fingerprint} != {
            scorer.info.fingerprint
        }:
            raise CannotConfirmError(
                "Fresh answers would not get the scorer that both runs had. Rescore them with `twosided score`."
            )
        asks = []
        if of_old and (old := _old_version(space, base, new, texts, comparison, sources, pacing, of_old)):
            asks.append((*old, of_old))
        if of_new and missing_jobs(texts, texts.cases(of_new), CONFIRM, SPARES):
            asks.append((_new_version(space, texts, sources.new_model, pacing), CONFIRM, of_new))
        made = texts.info
        try:
            for subject, draw, names in asks:
                jobs = missing_jobs(texts, texts.cases(names), draw, SPARES)
                told = _about(new.info if draw == CONFIRM else base.info, progress)
                wait(ask_and_score(texts, subject, scorer, jobs, workers=pacing.concurrency, progress=told))
            # What an earlier try left unjudged.
            wait(judge_stored(texts, scorer, pacing.concurrency, progress))
        finally:
            runs.save_run(texts.db, made)  # Time spent confirming is no part of the run.


def _about(version: RunInfo, progress: Progress) -> Progress:
    return lambda stage, done, total: progress(f"{stage} {version.name} again", done, total)


def _new_version(space: Workspace, texts: RunTexts, model: Model | None, pacing: Pacing) -> Subject:
    subject = _reopened(space, texts, model, None, pacing)
    _require_as_it_was(subject, texts.info, texts, ignoring={"model"} if _is_object(model) else ())
    return subject


def _reopened(
    space: Workspace, texts: RunTexts, model: Model | None, url: str | None, pacing: Pacing
) -> Subject:
    settings = texts.settings()
    if settings is None:
        raise CannotConfirmError(f'"{texts.info.name}" came from a file, so there is no model to ask again.')
    if model is None:
        return reopen_subject(space, texts, pacing, base_url=url)
    return open_subject(
        space, _beside(model, settings), pacing, base_url=url, **_as_asked(texts.info, settings)
    )


def _beside(model: Model, like: Settings) -> Model:
    """Another name from the same provider is looked for at the same address, and not at the provider's own."""
    if isinstance(model, str) and "/" in model and model.partition("/")[0] == like.model.partition("/")[0]:
        return Settings(model, like.base_url, api_key_env=like.api_key_env, headers=like.headers)
    return model


def _as_asked(info: RunInfo, like: Settings) -> dict[str, object]:
    """The settings that `info` records. A private one is known only by its hash, so `like` lends its own."""
    kinds = {"max_tokens": int, "temperature": float, "seed": int, "revision": str, "answer_path": str}
    try:
        public = {name: kind(info.settings[name]) for name, kind in kinds.items() if name in info.settings}
    except ValueError:
        raise InputError(f'The settings of "{info.name}" are damaged. Export it again.') from None
    return public | {n: getattr(like, n) for n in ("system", "extra_body", "body") if n in info.settings}


def _old_version(
    space: Workspace,
    base: Run,
    new: Run,
    texts: RunTexts,
    comparison: Comparison,
    sources: Sources,
    pacing: Pacing,
    ids: Collection[str],
) -> tuple[Subject, str] | None:
    """The old version and the draw for its answers, or None if they are all stored."""
    contradicted = comparison.confirmation is not None and comparison.confirmation.contradicted
    moved = sources.old_model is not None or sources.old_base_url is not None
    for draw, rows in new.draws.items():
        drawn = draw.startswith(old_draw(base)) and sum(map(len, usable(rows, ids).values())) == SPARES * len(
            ids
        )
        if drawn and not (contradicted and moved):
            return None
    if not base.info.model:
        raise CannotConfirmError(f'"{base.info.name}" came from a file, so there is no model to ask again.')
    subject = _find_old(space, base.info, texts, sources, pacing)
    described = subject.describe(texts.keyring)
    _require_as_it_was(subject, base.info, texts, ignoring=_WHEREABOUTS if moved else ())
    functions = _is_object(sources.old_model) and sources.old_model is not sources.new_model
    if not functions and not _changed(described, new.info.settings, _NO_PROOF_OF_OTHER_WEIGHTS):
        raise CannotConfirmError(
            f'"{base.info.name}" and "{new.info.name}" resolve to one target with the same settings, so asking '
            "it would only compare the new version with itself."
        )
    return subject, old_draw(base, texts.keyring.digest(*(f"{k}={v}" for k, v in sorted(described.items()))))


def _find_old(space: Workspace, info: RunInfo, new: RunTexts, sources: Sources, pacing: Pacing) -> Subject:
    model, url, targets = sources.old_model, sources.old_base_url, space.config.targets
    if stored := runs.as_stored(new.db, info):
        return _reopened(space, RunTexts(new.db, new.keyring, stored), model, url, pacing)
    like = _reopened(space, new, sources.new_model, None, pacing).settings
    if model is None:
        # A file may name a sibling of the new model, but never an address to call or a module to import.
        if info.target not in targets and _family(info.model) != _family(like.model):
            raise CannotConfirmError(
                f'Nothing here says how to reach {info.model}, which made "{info.name}".'
            )
        model = info.target if info.target in targets else info.model
    own = targets.get(model) if isinstance(model, str) else model
    asked = _as_asked(info, like)
    if isinstance(own, Settings):
        asked |= {name: value for name, value in _as_asked(info, own).items() if value is not None}
    return open_subject(space, _beside(model, like), pacing, base_url=url, **asked)


def _is_object(model: Model | None) -> bool:
    """Whether it is a function or a target, whose name does not say which model answers."""
    return not isinstance(model, str | Settings | None)


def _family(spec: str) -> str:
    return spec.rpartition(":" if spec.startswith("python/") else "/")[0]


def _changed(old: Mapping[str, str], new: Mapping[str, str], ignoring: Collection[str]) -> list[str]:
    old, new = ({name: value for name, value in one.items() if name not in ignoring} for one in (old, new))
    return differences(old, new)


def _require_as_it_was(subject: Subject, info: RunInfo, texts: RunTexts, ignoring: Collection[str]) -> None:
    if changed := _changed(info.settings, subject.describe(texts.keyring), ignoring):
        raise CannotConfirmError(
            f'"{info.name}" cannot be asked as it was. What differs: {"; ".join(changed)}.'
        )
