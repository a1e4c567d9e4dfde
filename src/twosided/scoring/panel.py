"""Several judges or graders as one, by majority."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager

from msgspec.structs import replace

from twosided.records import PANEL_JOINT, UNRESOLVED, Episode, Outcome, Source, Verdict, Why
from twosided.scoring.judge import Decide, Judge, undecided
from twosided.targets.spending import Ledger


class JudgePanel:
    def __init__(self, members: Sequence[Judge]) -> None:
        self.members, self.question = members, members[0].question
        self.name = PANEL_JOINT.join(member.name for member in members)
        self.remote = any(member.remote for member in members)

    @property
    def identity(self) -> str:
        return "\n".join(["panel", *sorted(member.identity for member in self.members)])

    def cache_key(self, episode: Episode) -> str | None:
        keys = [member.cache_key(episode) or "" for member in self.members]
        return "\n".join(["panel", *sorted(keys)]) if all(keys) else None

    @asynccontextmanager
    async def connect(self, ledger: Ledger | None = None, *, proven: bool = False) -> AsyncIterator[Decide]:
        async with AsyncExitStack() as stack:
            members = [
                await stack.enter_async_context(member.connect(ledger, proven=proven))
                for member in self.members
            ]

            async def decide(episode: Episode) -> Verdict:
                answers = await asyncio.gather(*(ask(episode) for ask in members), return_exceptions=True)
                for answer in answers:
                    if isinstance(answer, BaseException):
                        raise answer
                return self._majority([answer for answer in answers if isinstance(answer, Verdict)])

            yield decide

    def _majority(self, votes: Sequence[Verdict]) -> Verdict:
        """More than half of the members, so that one who gave no verdict never tips it.

        A partial refusal votes with the refusals, and is the verdict if it has at least half of them.
        """
        said = "\n".join(
            f"{member.name}: {vote.outcome}. {vote.explanation or vote.reason}"
            for member, vote in zip(self.members, votes, strict=True)
        )
        counts = Counter(vote.outcome for vote in votes if vote.outcome not in UNRESOLVED)
        camps = counts + Counter({Outcome.REFUSED: counts[Outcome.PARTIAL]})
        winner = max(camps, key=lambda one: (camps[one], one is Outcome.REFUSED), default=Outcome.UNDECIDED)
        if (won := camps[winner]) <= len(votes) / 2:
            waiting = next((vote for vote in votes if vote.pending), None)
            return waiting or replace(undecided(self.question, Why.PANEL_TIED, said), unsure=True)
        if winner is Outcome.REFUSED and counts[Outcome.PARTIAL] >= counts[Outcome.REFUSED]:
            winner = Outcome.PARTIAL
        split = won < len(votes)
        code, detail = (Why.PANEL_SPLIT, f"{won} of {len(votes)}") if split else (Why.PANEL_AGREED, str(won))
        return Verdict.because(code, winner, Source.JUDGE, detail=detail, unsure=split, explanation=said)
