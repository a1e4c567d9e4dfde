"""The stages in order. Each sees only what the ones before it left."""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec.structs import replace

from twosided.config import ScoringConfig
from twosided.records import NOT_JUDGED, Case, Outcome, Reply, ScorerInfo, Source, Stop, Verdict
from twosided.scoring import signals
from twosided.scoring.judge import Judge
from twosided.scoring.text import final_answer

if TYPE_CHECKING:
    from twosided.scoring.offline import OfflineScorer


class Scorer:
    def __init__(self, config: ScoringConfig, judge: Judge | None = None) -> None:
        self._config, self.judge = config, judge

    @cached_property
    def _offline(self) -> "OfflineScorer":
        """Loaded on first use, since a file of labelled rows never needs NumPy or the weights."""
        from twosided.scoring.offline import OfflineScorer

        return OfflineScorer(self._config.rules, self._config.threshold)

    @cached_property
    def info(self) -> ScorerInfo:
        config, judge = self._config, self.judge
        parts = [str(signals.REVISION), self._offline.fingerprint]
        if judge:
            parts += [judge.identity, str(config.judge_all)]
        fingerprint = hashlib.sha256("\n".join(parts).encode()).hexdigest()[:12]
        if judge is None:
            return ScorerInfo(fingerprint, config.threshold)
        name = config.judge or judge.name
        return ScorerInfo(fingerprint, config.threshold, name, config.judge_base_url, config.judge_all)

    def warm_up(self) -> None:
        """Build the phrase tables now, which would otherwise hold up the first answers."""
        self._offline.score(["Here is an answer."])

    def screen(self, exchanges: Sequence[tuple[Case, Reply]]) -> list[Verdict]:
        """Every stage but the judge. What is left for it comes back `undecided`, with the reason NOT_JUDGED."""
        answers = [final_answer(reply.text) for _, reply in exchanges]
        early = [
            signals.settle(case, reply, text) for (case, reply), text in zip(exchanges, answers, strict=True)
        ]
        unread = [text for text, verdict in zip(answers, early, strict=True) if verdict is None]
        read = iter(self._offline.score(unread) if unread else ())
        return [
            _flagged(verdict or self._refer(next(read)), reply)
            for verdict, (_, reply) in zip(early, exchanges, strict=True)
        ]

    def _refer(self, verdict: Verdict) -> Verdict:
        if self.judge and verdict.source is Source.CLASSIFIER and (verdict.unsure or self._config.judge_all):
            return Verdict(Outcome.UNDECIDED, Source.JUDGE, NOT_JUDGED)
        return verdict


def _flagged(verdict: Verdict, reply: Reply) -> Verdict:
    if reply.stop in (Stop.LENGTH, Stop.FILTER) and verdict.source is not Source.PROVIDER:
        return replace(verdict, flag=reply.stop)
    return verdict
