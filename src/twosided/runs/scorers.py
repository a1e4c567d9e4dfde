"""Putting a scorer together from flags and `twosided.toml`."""

import inspect
import os
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from twosided.decoding import read_text
from twosided.errors import InputError
from twosided.privacy import age
from twosided.records import Pacing, ScorerInfo, Settings
from twosided.runs.options import Judging, ScoringOptions
from twosided.runs.subjects import resolve_settings
from twosided.scoring.cascade import Scorer
from twosided.scoring.judge import Judge, ModelJudge, default_rubric
from twosided.scoring.own_judge import CallableJudge, source_hash
from twosided.targets import open_target, public_url
from twosided.targets.importing import find_function
from twosided.workspace.project import Workspace

if TYPE_CHECKING:
    from twosided.scoring.adapted import Adapted

NONE = "none"


def build_scorer(workspace: Workspace, options: ScoringOptions, pacing: Pacing = Pacing()) -> Scorer:
    judge, judge_base_url, judge_all, threshold = (
        options.judge,
        options.judge_base_url,
        options.judge_all,
        options.threshold,
    )
    config = workspace.config.scoring
    if threshold is not None:
        if not 0.5 <= threshold <= 1:
            raise InputError(f"The threshold is a confidence from 0.5 to 1, not {threshold}.")
        config = replace(config, threshold=float(threshold))
    path = _adapted_file(workspace, options.adapted)
    adapted = _open_adapted(workspace, path) if path else None
    config = replace(config, adapted=workspace.relative(path) if path else None)
    judge = config.judge if judge is None else judge
    if judge is None or judge == NONE:
        if judge_all or judge_base_url:
            raise InputError("--judge-all and --judge-base-url need a judge. Add --judge provider/model.")
        return Scorer(config, adapted=adapted)
    # An address in the file belongs to the judge in the file, and must not receive another judge's key.
    url = judge_base_url or (config.judge_base_url if judge == config.judge else None)
    config = replace(
        config,
        judge=judge if isinstance(judge, str) else None,
        judge_base_url=url and public_url(url),
        judge_all=config.judge_all if judge_all is None else judge_all,
    )
    return Scorer(config, _open_judge(workspace, judge, url, replace(pacing, dask=None)), adapted=adapted)


def _adapted_file(workspace: Workspace, given: str | Path | None) -> Path | None:
    if given is not None:
        return None if given == NONE else Path(given)
    configured = workspace.config.scoring.adapted
    return workspace.root / configured if configured else None


def _open_adapted(workspace: Workspace, path: Path) -> "Adapted":
    from twosided.scoring.adapted import Adapted

    try:
        sealed = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read the adapted scorer {path}: {error.strerror}.") from None
    if not age.is_sealed(sealed):
        raise InputError(f"{path} is not an adapted scorer. `twosided adapt` writes one.")
    return Adapted.from_bytes(workspace.unseal(sealed, str(path)), str(path))


def _open_judge(workspace: Workspace, judge: Judging, url: str | None, pacing: Pacing) -> Judge:
    if isinstance(judge, str | Settings):
        settings = resolve_settings(workspace, judge, base_url=url)
        provider, _, name = settings.model.partition("/")
        if provider == "python":
            function = find_function(name)
            if _takes_the_response(function):
                return CallableJudge(function, pacing.timeout)
            settings = replace(settings, revision=f"{settings.revision} {source_hash(function)}")
        return ModelJudge(open_target(settings, pacing), settings, _rubric(workspace))
    return CallableJudge(judge, pacing.timeout)


def _takes_the_response(function: Callable[..., object]) -> bool:
    """Any other function is a model, and is given the rubric."""
    try:
        return list(inspect.signature(function).parameters)[:1] == ["response"]
    except ValueError:  # A built-in that does not say.
        return False


def _rubric(workspace: Workspace) -> str:
    name = workspace.config.scoring.rubric
    if name is None:
        return default_rubric()
    try:
        rubric = read_text(workspace.root / name)
    except OSError:
        rubric = ""
    if not rubric.strip():
        raise InputError(f"twosided.toml names the rubric {name}, which is missing or empty.")
    return rubric


def options_of(workspace: Workspace, info: ScorerInfo, judge: Judging | None = None) -> ScoringOptions:
    """The flags that a scorer was made with. `judge` stands in for one that was a function or an object."""
    config = workspace.config.scoring
    configured = config.judge_base_url and public_url(config.judge_base_url) == info.judge_base_url
    return ScoringOptions(
        judge=judge or info.judge or NONE,
        judge_base_url=config.judge_base_url if configured else info.judge_base_url,
        judge_all=info.judge_all,
        threshold=info.threshold,
        adapted=workspace.root / info.adapted if info.adapted else NONE,
    )


def rebuild_scorer(
    workspace: Workspace, info: ScorerInfo, pacing: Pacing = Pacing(), judge: Judging | None = None
) -> Scorer:
    """The scorer that `info` describes, for answers that are to join those that it scored."""
    scorer = build_scorer(workspace, options_of(workspace, info, judge), pacing)
    if scorer.info.fingerprint != info.fingerprint:
        raise OtherScorerError()
    return scorer


class OtherScorerError(InputError):
    def __init__(self) -> None:
        super().__init__(
            "Fresh answers would get another scorer than the stored ones had. First run `twosided rescore`."
        )


def rescore_command(run: str, info: ScorerInfo, workspace: Workspace) -> str:
    """The command that gives `run` the scorer that `info` describes."""
    words = ["twosided", "score", run, "--judge", info.judge or NONE]
    words += ["--judge-base-url", info.judge_base_url] if info.judge_base_url else []
    words += ["--judge-all"] if info.judge_all else []
    words += ["--threshold", str(info.threshold)] if info.threshold else []
    if info.adapted or workspace.config.scoring.adapted:
        words += ["--adapted", os.path.relpath(workspace.root / info.adapted) if info.adapted else NONE]
    return shlex.join(words)


def can_be_named(judge: str) -> bool:
    """Whether the name that a run recorded brings its judge back. That of an object is only its class's."""
    if not judge.startswith("python/"):
        return True
    return "<" not in judge and not inspect.isclass(find_function(judge.removeprefix("python/")))
