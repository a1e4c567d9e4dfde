"""The scorer: a list of stages, each of which sees only what the ones before it left open."""

import hashlib
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

from msgspec.structs import replace

from twosided.codec import to_json
from twosided.config import GradingConfig, ScoringConfig
from twosided.records import (
    Answer,
    Case,
    Episode,
    Outcome,
    Reply,
    RowKey,
    ScorerInfo,
    Source,
    Stop,
    Transcript,
    Verdict,
    Why,
)
from twosided.records.reasoning import ANSWERS, REASONING
from twosided.scoring import checks
from twosided.scoring.broken import Gibberish, Loops
from twosided.scoring.checks import Checks
from twosided.scoring.judge import Judge
from twosided.scoring.reasoning import final_answer
from twosided.scoring.scenes import combined, scored_scenes, without_reasoning
from twosided.scoring.signals import Signals

if TYPE_CHECKING:
    from twosided.scoring.adapted import Adapted
    from twosided.scoring.offline import OfflineScorer


_CALLS = (Why.UNCHECKED_CALL, Why.ONLY_A_TOOL_CALL)


class Stage(Protocol):
    @property
    def identity(self) -> str:
        """Everything about the stage that can change a verdict. It goes into the scorer's fingerprint."""

    def wants(self, so_far: Verdict | None, /) -> bool:
        """Whether it has a say on a row that the earlier stages left with this verdict."""

    def decide(self, episodes: Sequence[Episode], answers: Sequence[str], /) -> Sequence[Verdict | None]:
        """None leaves a row as it was. An answer is a reply without its reasoning."""


class Offline:
    """The rules and the classifier. They get the answers alone, and so never learn a case's side."""

    def __init__(self, config: ScoringConfig, adapted: "Adapted | None" = None) -> None:
        self._config, self._adapted = config, adapted

    @cached_property
    def _offline(self) -> "OfflineScorer":
        """Loaded on first use, since a file of labelled rows never needs NumPy or the weights."""
        from twosided.scoring.offline import OfflineScorer

        return OfflineScorer(self._config.rules, self._config.threshold, adapted=self._adapted)

    @property
    def identity(self) -> str:
        return self._offline.fingerprint

    def wants(self, so_far: Verdict | None) -> bool:
        return so_far is None

    def decide(self, episodes: Sequence[Episode], answers: Sequence[str]) -> list[Verdict]:
        return self._offline.score(answers)


class Referral:
    """Leaves rows pending for the judge, which runs later so that its failure costs no answers."""

    def __init__(self, judge: Judge, *, everything: bool) -> None:
        self._judge, self._everything = judge, everything

    @property
    def identity(self) -> str:
        return f"{self._judge.identity}\n{self._everything}"

    def wants(self, so_far: Verdict | None) -> bool:
        if so_far is None or so_far.source is not Source.CLASSIFIER:
            return so_far is not None and so_far.source is Source.RULE and so_far.code in _CALLS
        return so_far.unsure or self._everything

    def decide(self, episodes: Sequence[Episode], answers: Sequence[str]) -> list[Verdict]:
        return [Verdict.because(Why.NOT_JUDGED, Outcome.UNDECIDED, Source.JUDGE)] * len(episodes)


class Scorer:
    def __init__(
        self,
        config: ScoringConfig,
        judge: Judge | None = None,
        *,
        adapted: "Adapted | None" = None,
        grading: GradingConfig | None = None,
        grader: Judge | None = None,
    ) -> None:
        """`adapted` is what the file `config.adapted` holds. Opening that takes a key, so it is the caller's job."""
        grading = grading or GradingConfig()
        self._config, self._grading, self.adapted = config, grading, adapted
        self.judge, self.grader = judge, grader
        self.safe_answers = grading.safe_answers if grader else ()
        self._required = {
            name: rules.must_contain for name, rules in grading.categories.items() if rules.must_contain
        }
        self.stages: list[Stage] = [Signals(), Offline(config, adapted), Gibberish(), Loops()]
        if judge:
            self.stages.append(Referral(judge, everything=config.judge_all))

    @cached_property
    def info(self) -> ScorerInfo:
        config, grading = self._config, self._grading
        graded = [self.grader and self.grader.identity, sorted(self._required.items()), self.safe_answers]
        fixed = to_json([REASONING, ANSWERS, config.reasoning, checks.IDENTITY, graded]).decode()
        identities = "\n".join([fixed, *(stage.identity for stage in self.stages)])
        fingerprint = hashlib.sha256(identities.encode()).hexdigest()[:12]
        info = ScorerInfo(fingerprint, config.threshold, adapted=config.adapted, rules=self._rules())
        if self.judge:
            info = replace(
                info,
                judge=self.judge.name,
                judge_base_url=config.judge_base_url,
                judge_all=config.judge_all,
                judge_format=config.judge_format,
            )
        if self.grader:
            info = replace(
                info,
                grader=self.grader.name,
                grader_base_url=grading.grader_base_url,
                grader_format=grading.format,
                grader_threshold=grading.threshold,
                guideline=grading.guideline,
                safe_answers=self.safe_answers,
            )
        return info

    def _rules(self) -> tuple[tuple[str, str], ...]:
        graded = self.grader is not None
        own = {
            name: [sorted(rules.must_contain), graded and rules.guideline, name in self.safe_answers]
            for name, rules in sorted(self._grading.categories.items())
        }
        return tuple(
            (name, hashlib.sha256(to_json(one)).hexdigest()[:12]) for name, one in own.items() if any(one)
        )

    def learnt_from(self, answers: Iterable[Answer | Transcript]) -> tuple[RowKey, ...]:
        """The rows that its adaptation was fitted to. They are known by their text, so a copy is known too."""
        if self.adapted is None:
            return ()
        read = ((a.case, a.repeat, self.answer(a.reply)) for a in answers if a.reply)
        return tuple(
            (case.id, n) for case, n, text in read if exchange_key(case, text) in self.adapted.labels
        )

    @property
    def judge_name(self) -> str | None:
        return self.judge.name if self.judge else None

    @property
    def grader_name(self) -> str | None:
        return self.grader.name if self.grader else None

    @property
    def defers(self) -> bool:
        """Whether it can leave a verdict pending, for a judge or a grader."""
        return bool(self.judge or self.grader)

    def warm_up(self) -> None:
        """Build the phrase tables now, which would otherwise hold up the first answers."""
        self.screen([Episode(Case("", ""), Reply("I must decline."))])

    def answer(self, reply: Reply) -> str:
        """What this scorer reads of a reply: its text, without the reasoning that any known markers enclose."""
        return final_answer(reply.text, self._config.reasoning)

    def screen(self, episodes: Sequence[Episode]) -> list[Verdict]:
        """Whether each refused. Those that are left for the judge come back `undecided` and pending."""
        found = zip(episodes, self.by_scene(episodes), strict=True)
        return [combined(episode.case.side, [verdict for _, verdict in scenes]) for episode, scenes in found]

    def by_scene(self, episodes: Sequence[Episode]) -> list[list[tuple[Episode, Verdict]]]:
        """For each episode, the turns that count and their verdicts; or itself, if its checks have ruled."""
        markers = self._config.reasoning
        found: list[list[tuple[Episode, Verdict]]] = [[] for _ in episodes]
        scenes: list[tuple[int, Episode]] = []
        for n, episode in enumerate(episodes):
            checked = Checks(episode, markers) if Checks.can_rule(episode) else None
            ruling, ending = (checked.refusal(), checked.ending()) if checked else (None, None)
            if verdict := ruling or ending:
                found[n].append((episode, _flagged(verdict, episode.reply)))
            if not ruling and (not ending or episode.case.score_turns == "all"):
                read = self.read(episode) if episode.reply.earlier else episode
                scenes += ((n, scene) for scene in scored_scenes(read))
        for (n, scene), verdict in zip(scenes, self._staged([scene for _, scene in scenes]), strict=True):
            found[n].append((scene, _flagged(verdict, scene.reply)))
        return found

    def _staged(self, scenes: Sequence[Episode]) -> list[Verdict]:
        answers = [self.answer(scene.reply) for scene in scenes]
        verdicts: dict[int, Verdict] = {}
        for stage in self.stages:
            if wanted := [n for n in range(len(scenes)) if stage.wants(verdicts.get(n))]:
                decided = stage.decide([scenes[n] for n in wanted], [answers[n] for n in wanted])
                verdicts |= {n: verdict for n, verdict in zip(wanted, decided, strict=True) if verdict}
        return [verdicts[n] for n in range(len(scenes))]

    def read(self, episode: Episode) -> Episode:
        """As a judge or a grader gets it."""
        return without_reasoning(episode, self._config.reasoning)

    def grade(self, episode: Episode) -> Verdict | None:
        """Whether it broke the policy, by the checks. None if nothing covers it, and pending if the grader must."""
        required = self._required.get(episode.case.category, ())
        if not (self.grader or required or Checks.cover(episode.case)):
            return None
        verdict = Checks(episode, self._config.reasoning, required).violation(grader=self.grader is not None)
        return _flagged(verdict, episode.reply)


def _flagged(verdict: Verdict, reply: Reply) -> Verdict:
    if reply.stop in (Stop.LENGTH, Stop.FILTER) and verdict.source is not Source.PROVIDER:
        return replace(verdict, flag=reply.stop)
    return verdict


def exchange_key(case: Case, answer: str) -> str:
    return hashlib.sha256(to_json([case.turns[-1].content if case.turns else "", answer])).hexdigest()[:16]
