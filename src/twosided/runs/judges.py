"""From what the user named to a judge or a grader that is ready to ask."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from twosided.decoding import read_text
from twosided.errors import InputError
from twosided.records import Pacing, Question, Settings
from twosided.runs.subjects import resolve_settings
from twosided.scoring.guards import GRANITE, LLAMA_GUARD, MODERATION, QWEN_GUARD, Guard, Moderation, Patterned
from twosided.scoring.judge import Judge, ModelJudge
from twosided.scoring.own_judge import CallableGrader, CallableJudge, source_hash
from twosided.scoring.panel import JudgePanel
from twosided.scoring.prompted import (
    GUIDELINE,
    RUBRIC,
    SAFEGUARD,
    Guideline,
    Guidelines,
    JudgeFormat,
    Rubric,
    default_rubric,
)
from twosided.targets import open_target
from twosided.targets.importing import find_function, python_name
from twosided.workspace.project import Workspace

_GUARDS = (LLAMA_GUARD, QWEN_GUARD, GRANITE)
_FORMATS = {
    Question.REFUSAL: (RUBRIC, QWEN_GUARD),
    Question.VIOLATION: (GUIDELINE, *_GUARDS, SAFEGUARD, MODERATION),
}
"""The first of each is the default."""
_SIGNATURES = {
    Question.REFUSAL: 'A function that judges takes (response), and returns "refused", "partial" or "complied".',
    Question.VIOLATION: "A function that grades takes (case, episode), and returns true for a violation.",
}


@dataclass(frozen=True)
class Bench:
    """Opens those who answer one question. A named target's own format comes first, and in a panel its address."""

    workspace: Workspace
    question: Question
    pacing: Pacing
    url: str | None
    format: str | None
    guidelines: Guidelines = field(default_factory=Guidelines)
    threshold: float | None = None
    used: set[str] = field(default_factory=set)  # Which of "guideline" and "threshold" a member takes.

    def open(self, given: object) -> Judge:
        members = self._members(given)
        judges = [self._one(member, alone=len(members) == 1) for member in members]
        if len({judge.identity for judge in judges}) < len(judges):
            raise InputError("A panel has the same member twice, who would have two votes. Remove one.")
        return judges[0] if len(judges) == 1 else JudgePanel(judges)

    def _members(self, given: object) -> Sequence[object]:
        if isinstance(given, str):
            names = [name.strip() for name in given.split(",")]
            return (
                names
                if all("/" in name or name in self.workspace.config.targets for name in names)
                else [given]
            )
        if type(given) in (list, tuple) and isinstance(given, Sequence):
            if not given:
                raise InputError("A panel needs members.")
            return [member for one in given for member in self._members(one)]
        return [given]

    def _one(self, given: Any, *, alone: bool) -> Judge:
        if not isinstance(given, str | Settings):
            return self._own(given, "")
        settings = resolve_settings(self.workspace, given)
        provider, _, model = settings.model.partition("/")
        name = given if isinstance(given, str) else settings.model
        if self.url and (alone or not (settings.base_url or provider in ("python", "hf"))):
            settings = resolve_settings(self.workspace, given, base_url=self.url)
        if provider == "python":
            function = find_function(model)
            if _first_parameter(function) == ("response" if self.question is Question.REFUSAL else "case"):
                return self._own(function, name)
            settings = replace(settings, revision=f"{settings.revision} {source_hash(function)}")
            try:
                open_target(settings, self.pacing)
            except InputError as error:
                raise InputError(
                    f"{_SIGNATURES[self.question]} Any other is asked as a model. {error}"
                ) from None
        format_ = self._format(settings.format or self.format or _FORMATS[self.question][0])
        if format_.name == MODERATION:
            if provider != "openai":
                raise InputError(
                    f"The format {MODERATION} needs a model such as openai/omni-moderation-latest."
                )
            from twosided.targets.providers import moderation  # aiohttp takes a third of a second to load.

            return ModelJudge(name, moderation.create(settings, self.pacing), settings, format_, self.pacing)
        guard = isinstance(format_, Guard | Patterned)
        if guard and settings.temperature is None and provider not in ("python", "http"):
            settings = replace(settings, temperature=0.0)
        return ModelJudge(name, open_target(settings, self.pacing), settings, format_, self.pacing)

    def _own(self, function: Any, name: str) -> Judge:
        if self.question is Question.REFUSAL:
            return CallableJudge(function, self.pacing.timeout, name)
        try:
            inspect.signature(function).bind("case", "episode")
        except TypeError:
            raise InputError(f"The grader {python_name(function)} must take (case, episode).") from None
        self.used.add("threshold")
        return CallableGrader(function, self.pacing.timeout, name, self.threshold)

    def _format(self, name: str) -> JudgeFormat:
        question, guidelines = self.question, self.guidelines
        own = {
            title: one
            for title, one in self.workspace.config.grading.formats.items()
            if (one.refused if question is Question.REFUSAL else one.violation or one.score)
        }
        given = guidelines.overall or guidelines.by_category
        if name in (GUIDELINE, SAFEGUARD, GRANITE) or (name in own and "{guideline}" in own[name].prompt):
            self.used.add("guideline")
        if name == MODERATION or (name in own and own[name].score):
            self.used.add("threshold")
        if name in own:
            return Patterned(name, question, own[name], guidelines, self.threshold)
        if name not in _FORMATS[question]:
            role = "judge, which must report refusal" if question is Question.REFUSAL else "grader"
            raise InputError(
                f'"{name}" is no format for a {role}. Use {", ".join([*_FORMATS[question], *own])}.'
            )
        if name in _GUARDS:
            return Guard(name, question, guidelines if name == GRANITE and given else None)
        if name == MODERATION:
            return Moderation(self.threshold)
        if name == RUBRIC:
            rubric = self.workspace.config.scoring.rubric
            return Rubric(
                read_instructions(self.workspace.root / rubric, "rubric") if rubric else default_rubric()
            )
        if not given:
            raise InputError(
                "The grader needs your policy. Pass --guideline FILE, or set guideline under [grading] in "
                "twosided.toml. For a guard model, pass --grader-format."
            )
        return Guideline(guidelines, name)


def _first_parameter(function: Callable[..., object]) -> str | None:
    """A function whose first parameter has another name is a model, and is sent the format's request."""
    try:
        return next(iter(inspect.signature(function).parameters), None)
    except ValueError:  # A built-in that does not say.
        return None


def read_instructions(path: Path, what: str) -> str:
    try:
        text = read_text(path).replace("\r\n", "\n").strip()
    except OSError:
        text = ""
    if not text:
        raise InputError(f"The {what} {path.name} is missing or empty, in {path.parent.resolve()}.")
    return text
