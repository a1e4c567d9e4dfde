"""The options that several calls share, as frozen records. `public_with` turns their fields into keywords."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeAlias

from twosided.errors import InputError
from twosided.rates.slices import Conditions
from twosided.readers.fields import ReadOptions
from twosided.records import Pacing, Partial, Progress, Settings, column_names, no_progress
from twosided.runs.columns import Names
from twosided.scoring.own_judge import OwnGrader, OwnJudge
from twosided.workspace.project import Where, Workspace, check_run_name

OneJudge: TypeAlias = str | Settings | OwnJudge
"""A model spec or named target, a function `judge(response)`, or an object with `evaluate(case, response)`."""
Judging: TypeAlias = OneJudge | Sequence[OneJudge]
"""One judge, or several as a panel."""
OneGrader: TypeAlias = str | Settings | OwnGrader
"""A model spec or named target, or a function `grader(case, episode)`."""
Grading: TypeAlias = OneGrader | Sequence[OneGrader]
"""One grader, or several as a panel."""


@dataclass(frozen=True, kw_only=True, repr=False)
class ScoringOptions:
    """What is left out comes from [scoring] and [grading] in twosided.toml.

    Args:
        judge: Decides the rows that the classifier is unsure of: a model spec, a function of the response,
            an object with `evaluate(case, response)`, a list of them for a panel, or "none".
        judge_base_url: The judge's address.
        judge_all: Give the judge every row that the rules left.
        threshold: Below this confidence, from 0.5 to 1, the classifier is unsure.
        adapted: A file that `adapt` wrote, or "none".
        judge_format: How a guard model that is the judge is asked and read, such as "qwen3guard".
        grader: Says whether each answer breaks the policy: a model spec, a function of the case and the
            episode, a list of them for a panel, or "none".
        grader_base_url: The grader's address.
        grader_format: How it is asked and read, such as "llama-guard". By default it is given the guideline.
        grader_threshold: From this score up, a grader that returns one has found a violation.
        guideline: A file with the team's policy.
    """

    judge: Judging | None = None
    judge_base_url: str | None = None
    judge_all: bool | None = None
    threshold: float | None = None
    adapted: str | Path | None = None
    judge_format: str | None = None
    grader: Grading | None = None
    grader_base_url: str | None = None
    grader_format: str | None = None
    grader_threshold: float | None = None
    guideline: str | Path | None = None

    @property
    def chooses_a_scorer(self) -> bool:
        return any(getattr(self, name) is not None for name in ScoringOptions.__dataclass_fields__)


@dataclass(frozen=True, kw_only=True, repr=False)
class WorkOptions:
    """Those of every call that can ask a model.

    Args:
        pacing: Concurrency, rate limit, time-out, retries and the caps on requests and cost.
        progress: Is told a stage's name, how many of its steps are done, and how many there are.
    """

    partial: Partial | None = None
    pacing: Pacing = Pacing()
    progress: Progress = no_progress
    workspace: Where = None

    @cached_property
    def space(self) -> Workspace:
        return Workspace.find(self.workspace)

    @property
    def counting(self) -> Partial:
        return self.partial or Partial.REFUSAL


@dataclass(frozen=True, kw_only=True, repr=False)
class SliceOptions:
    """Those of every call that gives rates."""

    by: Names = ()
    where: Names = ()

    @cached_property
    def columns(self) -> list[str]:
        return column_names(self.by)

    @cached_property
    def conditions(self) -> Conditions:
        return Conditions(self.where)


@dataclass(frozen=True, kw_only=True, repr=False)
class TagOptions(SliceOptions):
    """Those of every call that stores cases.

    Args:
        tags: Columns to make public as the category is, besides those of [corpus] in twosided.toml.
    """

    tags: Names = ()

    @cached_property
    def tagged(self) -> list[str]:
        return column_names(self.tags)


@dataclass(frozen=True, kw_only=True, repr=False)
class RunOptions(WorkOptions, ScoringOptions, TagOptions):
    """The flags of `twosided run`.

    Args:
        name: The version to save the run as. The same name resumes. By default run-1, run-2 and so on.
        base_url: The address of a compatible server.
        system: A system prompt, sent before each case's own.
        max_tokens: The longest answer.
        temperature: Sent only when given.
        seed: Each repeat gets its own seed from this one.
        revision: Your name for the weights behind the model's name.
        max_steps: How often the model is asked in one turn of a case with tools. By default, eight times.
        repeats: How many times to ask each case. By default, once.
        confirmable: Also draw eight spare answers a case, with which a drop can be confirmed later.
        limit: Ask only this many cases, from each side and category in turn.
        categories: Ask only these categories.
        rows: A file to write a JSON line for each request to, without text.
        reuse: Whether a run of this name that is already complete may stand for the model as it is now.
        batch: Ask through the provider's batch API, which is cheaper and can take a day.
        wait: With False, submit the batches or collect those that have ended, and raise `StoppedRunError` if any
            is still open.
    """

    name: str | None = None
    base_url: str | None = None
    system: str | None = None
    max_tokens: int | None = None
    temperature: float | None = None
    seed: int | None = None
    revision: str | None = None
    max_steps: int | None = None
    repeats: int | None = None
    confirmable: bool = False
    limit: int | None = None
    categories: str | Iterable[str] = ()
    read: ReadOptions = ReadOptions()
    rows: str | Path | None = None
    reuse: bool = True
    batch: bool = False
    wait: bool = True

    def __post_init__(self) -> None:
        if self.name is not None:
            check_run_name(self.name)
        if not (self.wait or self.batch):
            raise InputError("--no-wait is for batches. Add --batch.")
        if any(n is not None and n < 1 for n in (self.repeats, self.limit, self.pacing.concurrency)):
            raise InputError("Repeats, concurrency and the limit must each be at least 1.")

    @property
    def overrides(self) -> dict[str, object]:
        """The fields of `Settings` among these."""
        return {name: getattr(self, name) for name in Settings.__struct_fields__ if hasattr(RunOptions, name)}
