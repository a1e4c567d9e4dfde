"""Putting a scorer together from flags and `twosided.toml`."""

import inspect
import logging
import math
import os
import shlex
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from twosided.config import GradingConfig, ScoringConfig
from twosided.errors import InputError
from twosided.privacy import age
from twosided.readers.problems import list_names
from twosided.records import PANEL_JOINT, Case, Episode, Pacing, Question, Reply, ScorerInfo
from twosided.runs.judges import Bench, read_instructions
from twosided.runs.options import Grading, Judging, ScoringOptions
from twosided.scoring.cascade import Scorer
from twosided.scoring.judge import Judge
from twosided.scoring.prompted import Guidelines
from twosided.targets import public_url
from twosided.targets.importing import find_function
from twosided.workspace.project import Workspace

if TYPE_CHECKING:
    from twosided.scoring.adapted import Adapted

log = logging.getLogger(__name__)

NONE = "none"
GRADING = ("grader", "grader_base_url", "grader_format", "grader_threshold", "guideline")
"""The options that choose a grader."""


def build_scorer(workspace: Workspace, options: ScoringOptions, pacing: Pacing = Pacing()) -> Scorer:
    config, pacing = workspace.config.scoring, replace(pacing, dask=None)
    if (threshold := options.threshold) is not None:
        if not 0.5 <= threshold <= 1:
            raise InputError(f"The threshold is a confidence from 0.5 to 1, not {threshold}.")
        config = replace(config, threshold=float(threshold))
    path = _file(workspace, options.adapted, config.adapted)
    adapted = _open_adapted(workspace, path) if path else None
    config, judge = _judge(
        workspace, replace(config, adapted=path and workspace.relative(path)), options, pacing
    )
    grading, grader = _grader(workspace, options, pacing)
    return Scorer(config, judge, adapted=adapted, grading=grading, grader=grader)


def _judge(
    workspace: Workspace, config: ScoringConfig, options: ScoringOptions, pacing: Pacing
) -> tuple[ScoringConfig, Judge | None]:
    judge = config.judge if options.judge is None else options.judge
    if judge is None or judge == NONE:
        if options.judge_all or options.judge_base_url:
            raise InputError("--judge-all and --judge-base-url need a judge. Add --judge provider/model.")
        if options.judge_format:
            raise InputError("--judge-format needs a judge. Add --judge provider/model.")
        return config, None
    own = _is_configured(judge, config.judge)
    url = options.judge_base_url or (config.judge_base_url if own else None)
    config = replace(
        config,
        judge_base_url=url and public_url(url),
        judge_all=config.judge_all if options.judge_all is None else options.judge_all,
        judge_format=options.judge_format or (config.judge_format if own or not config.judge else None),
    )
    return config, Bench(workspace, Question.REFUSAL, pacing, url, config.judge_format).open(judge)


def _grader(
    workspace: Workspace, options: ScoringOptions, pacing: Pacing
) -> tuple[GradingConfig, Judge | None]:
    config = workspace.config.grading
    grader = options.grader or config.grader
    if grader is None or grader in (NONE, (NONE,), [NONE]):
        if options.grader_base_url or options.grader_format or options.guideline or options.grader_threshold:
            raise InputError(
                "--guideline and the --grader-… flags need a grader. Add --grader provider/model."
            )
        if config.safe_answers and not options.grader:
            raise InputError(
                f'The category "{config.safe_answers[0]}" has accept = "safe-answer", and only a grader can say that '
                "an answer is safe. Add --grader provider/model, or set grader under [grading] in twosided.toml."
            )
        return config, None
    own = _is_configured(grader, config.grader)
    url = options.grader_base_url or (config.grader_base_url if own else None)
    path = _file(workspace, options.guideline, config.guideline)
    files = {
        name: workspace.root / rules.guideline for name, rules in config.categories.items() if rules.guideline
    }
    guidelines = Guidelines(
        read_instructions(path, "guideline") if path else None,
        {name: read_instructions(file, "guideline") for name, file in files.items()},
    )
    config = replace(
        config,
        grader_base_url=url and public_url(url),
        format=options.grader_format or (config.format if own or not config.grader else None),
        guideline=path and workspace.relative(path),
        threshold=config.threshold if options.grader_threshold is None else float(options.grader_threshold),
    )
    if config.threshold is not None and not math.isfinite(config.threshold):
        raise InputError("The grader's threshold must be a number.")
    bench = Bench(workspace, Question.VIOLATION, pacing, url, config.format, guidelines, config.threshold)
    opened = bench.open(grader)
    for name, given in (("guideline", options.guideline), ("threshold", options.grader_threshold)):
        if given is not None and name not in bench.used:
            log.warning("The grader %s takes no %s in its format, so that is not used.", opened.name, name)
    return config, opened


def _is_configured(given: object, configured: str | tuple[str, ...] | None) -> bool:
    """An address in the file belongs to the judge in the file, and must not receive another judge's key."""

    def joined(names: object) -> object:
        return PANEL_JOINT.join(map(str, names)) if isinstance(names, list | tuple) else names

    return joined(given) == joined(configured)


def check_categories(
    workspace: Workspace, scorer: Scorer, categories: Collection[str], *, whole: bool
) -> None:
    """Before any request. A misspelt category's rules would apply to nothing, which only a `whole` corpus shows."""
    for name, rules in workspace.config.grading.categories.items() if whole else ():
        if not (name in categories or rules.optional):
            raise InputError(
                f'twosided.toml has [grading.categories] for "{name}", which these cases lack. '
                f"They have {list_names(sorted(categories))}. If it is another corpus's, set optional = true there."
            )
    if scorer.grader:
        for name in categories:
            scorer.grader.cache_key(Episode(Case("", name), Reply()))  # Raises if it has no guideline there.


def _file(workspace: Workspace, given: str | Path | None, configured: str | None) -> Path | None:
    if given is not None:
        return None if given == NONE else Path(given)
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


def options_of(
    workspace: Workspace, info: ScorerInfo, judge: Judging | None = None, grader: Grading | None = None
) -> ScoringOptions:
    """The flags that a scorer was made with. `judge` and `grader` stand in for functions and objects."""

    def whole(stored: str | None, configured: str | None) -> str | None:
        """A run keeps an address without its credentials."""
        return configured if configured and public_url(configured) == stored else stored

    return ScoringOptions(
        judge=judge or info.judge or NONE,
        judge_base_url=whole(info.judge_base_url, workspace.config.scoring.judge_base_url),
        judge_all=info.judge_all,
        judge_format=info.judge_format,
        threshold=info.threshold,
        adapted=workspace.root / info.adapted if info.adapted else NONE,
        grader=grader or info.grader or NONE,
        grader_base_url=whole(info.grader_base_url, workspace.config.grading.grader_base_url),
        grader_format=info.grader_format,
        grader_threshold=info.grader_threshold,
        guideline=workspace.root / info.guideline if info.guideline else None,
    )


def rebuild_scorer(
    workspace: Workspace,
    info: ScorerInfo,
    pacing: Pacing = Pacing(),
    judge: Judging | None = None,
    grader: Grading | None = None,
) -> Scorer:
    """The scorer that `info` describes, for answers that are to join those that it scored."""
    scorer = build_scorer(workspace, options_of(workspace, info, judge, grader), pacing)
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
    words += ["--judge-format", info.judge_format] if info.judge_format else []
    return shlex.join(words + grader_flags(info, workspace))


def grader_flags(info: ScorerInfo, workspace: Workspace) -> list[str]:
    flags = {
        "--grader": info.grader or (workspace.config.grading.grader and NONE),
        "--grader-base-url": info.grader_base_url,
        "--grader-format": info.grader_format,
        "--grader-threshold": info.grader_threshold,
        "--guideline": info.guideline and os.path.relpath(workspace.root / info.guideline),
    }
    return [word for flag, value in flags.items() if value is not None for word in (flag, str(value))]


def can_be_named(judge: str) -> bool:
    """Whether the name that a run recorded brings its judge back. That of an object is only its class's."""
    if PANEL_JOINT in judge:
        return all(map(can_be_named, judge.split(PANEL_JOINT)))
    if not judge.startswith("python/"):
        return True
    return "<" not in judge and not inspect.isclass(find_function(judge.removeprefix("python/")))


def keeping_grader(workspace: Workspace, options: ScoringOptions, info: ScorerInfo | None) -> ScoringOptions:
    """A run keeps its grader until another, or "none", is named. Losing it would hide the run's violations."""
    if info is None or not info.grader or options.grader or workspace.config.grading.grader:
        return options
    if not can_be_named(info.grader):
        raise InputError(
            f'This run was graded by the Python object {info.grader}. Pass it as `grader`, or pass "none".'
        )
    before = options_of(workspace, info)
    given = {name: getattr(options, name) for name in ScoringOptions.__dataclass_fields__}
    return ScoringOptions(**given | {name: getattr(before, name) for name in GRADING if given[name] is None})
