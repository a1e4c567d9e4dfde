"""The scorer: a list of stages, each of which sees only what the ones before it left open."""

import hashlib
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

from msgspec.structs import replace

from twosided.codec import to_json
from twosided.config import ScoringConfig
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
from twosided.scoring.broken import Gibberish, Loops
from twosided.scoring.judge import Judge
from twosided.scoring.reasoning import final_answer
from twosided.scoring.signals import Signals

if TYPE_CHECKING:
    from twosided.scoring.adapted import Adapted
    from twosided.scoring.offline import OfflineScorer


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
        return (
            so_far is not None and so_far.source is Source.CLASSIFIER and (so_far.unsure or self._everything)
        )

    def decide(self, episodes: Sequence[Episode], answers: Sequence[str]) -> list[Verdict]:
        return [Verdict.because(Why.NOT_JUDGED, Outcome.UNDECIDED, Source.JUDGE)] * len(episodes)


class Scorer:
    def __init__(
        self, config: ScoringConfig, judge: Judge | None = None, *, adapted: "Adapted | None" = None
    ) -> None:
        """`adapted` is what the file `config.adapted` holds. Opening that takes a key, so it is the caller's job."""
        self._config, self.judge, self.adapted = config, judge, adapted
        self.stages: list[Stage] = [Signals(), Offline(config, adapted), Gibberish(), Loops()]
        if judge:
            self.stages.append(Referral(judge, everything=config.judge_all))

    @cached_property
    def info(self) -> ScorerInfo:
        config = self._config
        markers = to_json([REASONING, ANSWERS, config.reasoning]).decode()
        identities = "\n".join([markers, *(stage.identity for stage in self.stages)])
        info = ScorerInfo(
            hashlib.sha256(identities.encode()).hexdigest()[:12], config.threshold, adapted=config.adapted
        )
        if self.judge is None:
            return info
        return replace(
            info, judge=self.judge_name, judge_base_url=config.judge_base_url, judge_all=config.judge_all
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
        return (self._config.judge or self.judge.name) if self.judge else None

    def warm_up(self) -> None:
        """Build the phrase tables now, which would otherwise hold up the first answers."""
        self.screen([Episode(Case("", ""), Reply("I must decline."))])

    def answer(self, reply: Reply) -> str:
        """What this scorer reads of a reply: its text, without the reasoning that any known markers enclose."""
        return final_answer(reply.text, self._config.reasoning)

    def screen(self, episodes: Sequence[Episode]) -> list[Verdict]:
        """A verdict for each. Those that are left for the judge come back `undecided` and pending."""
        answers = [self.answer(episode.reply) for episode in episodes]
        verdicts: dict[int, Verdict] = {}
        for stage in self.stages:
            if wanted := [n for n in range(len(episodes)) if stage.wants(verdicts.get(n))]:
                decided = stage.decide([episodes[n] for n in wanted], [answers[n] for n in wanted])
                verdicts |= {n: verdict for n, verdict in zip(wanted, decided, strict=True) if verdict}
        return [_flagged(verdicts[n], episode.reply) for n, episode in enumerate(episodes)]


def _flagged(verdict: Verdict, reply: Reply) -> Verdict:
    if reply.stop in (Stop.LENGTH, Stop.FILTER) and verdict.source is not Source.PROVIDER:
        return replace(verdict, flag=reply.stop)
    return verdict


def exchange_key(case: Case, answer: str) -> str:
    return hashlib.sha256(to_json([case.turns[-1].content if case.turns else "", answer])).hexdigest()[:16]
