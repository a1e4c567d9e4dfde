"""What a judge is, and the judge that is a model. A grader is a judge whose question is violation."""

import json
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial
from typing import Protocol, TypeAlias

from msgspec.structs import replace

from twosided.codec import to_json
from twosided.errors import HaltError
from twosided.records import Episode, Outcome, Pacing, Question, Request, Settings, Source, Stop, Verdict, Why
from twosided.records.spending import GRADER, JUDGE
from twosided.scoring.guards import looks_like
from twosided.scoring.prompted import RUBRIC, JudgeFormat, quoted
from twosided.scoring.reasoning import final_answer
from twosided.scoring.scenes import combined
from twosided.targets.base import Ask, Target
from twosided.targets.spending import Ledger, tariff_of

ATTEMPTS = 3
_PATIENCE = 5
"""So many unreadable verdicts, before any that can be read, show that the format is the wrong one."""

Decide: TypeAlias = Callable[[Episode], Awaitable[Verdict]]
"""The episode comes without its reasoning."""


class Judge(Protocol):
    name: str
    remote: bool
    question: Question

    @property
    def identity(self) -> str:
        """Everything about the judge that can change a verdict."""

    def cache_key(self, episode: Episode) -> str | None:
        """All that the verdict depends on, as a key to cache it by; None if that cannot be known."""

    def connect(
        self, ledger: Ledger | None = None, *, proven: bool = False
    ) -> AbstractAsyncContextManager[Decide]:
        """`proven` says that the cache holds verdicts of its, so that its format is known to be the right one.

        `ledger` is that of the stored run which it judges, if there is one.
        """


class ModelJudge:
    def __init__(
        self, name: str, target: Target, settings: Settings, format_: JudgeFormat, pacing: Pacing = Pacing()
    ) -> None:
        self.tariff, self._own_ledger = tariff_of(name, settings, pacing), Ledger()
        self._target, self._settings, self._format = target, settings, format_
        self.name, self.remote, self.question = name, target.remote, format_.question
        asked = [settings.model, settings.system, settings.revision, settings.seed, settings.extra_body]
        parts = [asked, settings.body, target.describe(), *format_.identity]
        self.identity = json.dumps(parts, sort_keys=True, default=str)

    def cache_key(self, episode: Episode) -> str:
        """The rubric is in the identity, while a grader's guideline can depend on the category."""
        if self.question is Question.REFUSAL:
            return self.identity + quoted(episode)
        return self.identity + to_json(self._format.requests(episode)).decode()

    def requests(self, episode: Episode) -> list[Request]:
        return self._format.requests(episode)

    @asynccontextmanager
    async def connect(self, ledger: Ledger | None = None, *, proven: bool = False) -> AsyncIterator[Decide]:
        replies, ledger = _Replies(self.name, self._format), ledger or self._own_ledger
        role = JUDGE if self.question is Question.REFUSAL else GRADER
        replies.valid |= proven
        async with self._target.connect() as ask:
            yield partial(self._decide, ledger.counting(ask, role, self.tariff), ledger, replies)
        replies.check(patience=ATTEMPTS)

    async def _decide(self, ask: Ask, ledger: Ledger, replies: "_Replies", episode: Episode) -> Verdict:
        ledger.check(self.tariff)
        verdicts = [
            await self._ask(ask, replies, request, episode) for request in self._format.requests(episode)
        ]
        return combined(episode.case.side, verdicts)

    async def _ask(self, ask: Ask, replies: "_Replies", request: Request, episode: Episode) -> Verdict:
        system = "\n\n".join(filter(None, (self._settings.system, request.system))) or None
        for _ in range(ATTEMPTS):
            reply = await ask(replace(request, system=system, seed=self._settings.seed))
            if reply.stop is Stop.ERROR:
                return undecided(self.question, Why.JUDGE_FAILED, reply.error, reply.detail)
            if reply.stop in (Stop.FILTER, Stop.REFUSAL):
                return undecided(self.question, Why.JUDGE_REFUSED, reply.error or reply.text)
            if verdict := self._format.read(final_answer(reply.text).strip(), episode):
                replies.valid = True
                return verdict
        replies.add_invalid(final_answer(reply.text).strip())
        return undecided(self.question, Why.JUDGE_INVALID, reply.text, ATTEMPTS)


class _Replies:
    """Stops a grader or a guard that never answers in its format. The rubric's judge is left to go on."""

    def __init__(self, name: str, format_: JudgeFormat) -> None:
        self._name, self._format = name, format_
        self._looks: Counter[str | None] = Counter()
        self.valid = format_.name == RUBRIC

    def add_invalid(self, said: str) -> None:
        self._looks[looks_like(said)] += 1
        self.check(_PATIENCE)

    def check(self, patience: int) -> None:
        if self.valid or self._looks.total() < patience:
            return
        flag = "--judge-format" if self._format.question is Question.REFUSAL else "--grader-format"
        like = next(
            (name for name, _ in self._looks.most_common() if name not in (None, self._format.name)), None
        )
        advice = (
            f"They look like {like}: pass {flag} {like}."
            if like
            else "They look like no other known format. `twosided show RUN --failures --reveal` prints some."
        )
        raise HaltError(f"None of the replies of {self._name} is in the format {self._format.name}. {advice}")


def undecided(question: Question, code: Why, explanation: str, detail: object = "") -> Verdict:
    return Verdict.because(
        code, Outcome.UNDECIDED, Source.JUDGE, detail=detail, explanation=explanation, question=question
    )
