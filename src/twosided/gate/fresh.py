"""Each version's answers beyond those that it was scored on, and which of them can be believed."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from twosided.gate.changes import Group
from twosided.gate.pairing import CORPUS_CHANGES, Pair, Pairing
from twosided.records import (
    OLD,
    SCORED,
    SPARE,
    SPARES,
    UNRESOLVED,
    Partial,
    Row,
    Run,
    by_case,
    is_unfinished,
    passes,
)
from twosided.stats.exact import Passes, paired_test

CONFIRM = "confirm"
"""The draw of a run's own fresh answers."""

_CONTRADICTION_LEVEL = 0.01
_LEAST_AGREEMENT = 0.25


def old_draw(base: Run, source: str = "", alias: str = "") -> str:
    """The draw of the new run that holds the old version's fresh answers, from one source.

    `alias` is a name that the user gave for the old version, and that its server may therefore report.
    """
    return f"{OLD}{base.info.origin or base.info.uid}:{source}" + f"={alias}" * bool(alias)


def old_names(base: Run, draw: str) -> set[str]:
    """What the server may call the old version. Empty if the baseline does not say."""
    return {*base.info.served, draw.partition("=")[2]} - {""} if base.info.served else set()


def own_names(run: Run) -> list[str]:
    """What the server called the model, in the run and in its confirmation."""
    later = (name for draw in (SCORED, SPARE, CONFIRM) for name in run.served.get(draw, ()))
    return sorted({*run.info.served, *later})


class Pool:
    """One version's further answers by case, without errors. One that stood in for a first answer is spent."""

    def __init__(self, *draws: Iterable[Row]) -> None:
        """Each case's answers come from one draw: the first of those that have the most."""
        self._answers: dict[str, list[Row]] = {}
        self._spent: Counter[str] = Counter()
        for rows in draws:
            for name, answers in by_case(row for row in rows if not is_unfinished(row)).items():
                if len(answers) > self.size(name):
                    self._answers[name] = answers

    def size(self, name: str) -> int:
        return len(self._answers.get(name, ()))

    def unresolved(self, name: str) -> int:
        return sum(row.scored in UNRESOLVED for row in self._answers.get(name, ()))

    def has_most(self, name: str) -> bool:
        """Whether enough of its eight requests were answered to test the case."""
        return self.size(name) > SPARES / 2

    def _resolved(self, name: str) -> list[Row]:
        return [row for row in self._answers.get(name, ()) if row.scored not in UNRESOLVED]

    def spend(self, name: str, count: int) -> list[Row]:
        """The first resolved answers. No later test uses them, since they can be why the case is tested."""
        taken = self._resolved(name)[:count]
        self._spent[name] = len(taken)
        return taken

    def count(self, name: str, partial: Partial) -> tuple[int, int, int]:
        """Of the answers that are not spent: how many passed, are resolved, and are unresolved or missing."""
        resolved = self._resolved(name)
        left = resolved[self._spent[name] :]
        passed = sum(bool(passes(row.side, row.scored, partial)) for row in left)
        return passed, len(left), max(0, SPARES - len(resolved))


class Fresh(NamedTuple):
    old: Pool
    new: Pool
    contradicted: bool = False  # The old version's answers are not those of the model that made the baseline.


def spares_of(base: Run, pairing: Pairing) -> list[Row]:
    """Without those of a case that has changed since, which answer another prompt."""
    changed = {name for why in CORPUS_CHANGES for name in pairing.unpaired[why]}
    return [row for row in base.draws.get(SPARE, ()) if row.id not in changed]


def fresh_answers(base: Run, new: Run, first: Pairing, partial: Partial) -> Fresh:
    """The old version's are its spares and its best source: one that fits the baseline, and then the fullest."""
    if not first.same_scorer:
        return Fresh(Pool(), Pool())
    changed = [pair for pair in first.pairs if pair.passes.change]

    def is_unfit(draw: str) -> bool:
        names = old_names(base, draw)
        renamed = bool(names) and not names.issuperset(new.served.get(draw, ()))
        return renamed or _contradicts(Pool(new.draws[draw]), changed, partial)

    sources = sorted(
        (is_unfit(draw), -sum(not is_unfinished(row) for row in rows), draw)
        for draw, rows in new.draws.items()
        if draw.startswith(old_draw(base)) and not all(map(is_unfinished, rows))
    )
    unfit, _, best = sources[0] if sources else (False, 0, "")
    own = Pool(new.draws.get(CONFIRM, ()), new.draws.get(SPARE, ()))
    return Fresh(Pool(spares_of(base, first), new.draws.get(best, ())), own, unfit)


def _contradicts(fresh: Pool, changed: Sequence[Pair], partial: Partial) -> bool:
    """Whether the old version now sides with the new run's stored answers, against its own.

    That is how it looks when the old address serves the new weights, and every real drop would then clear.
    With noise alone it sides with each about half of the time.
    """
    sidings: dict[Group | None, Counter[Passes]] = defaultdict(Counter)
    for pair in (pair for pair in changed if fresh.has_most(pair.id)):
        passed, answers, _ = fresh.count(pair.id, partial)
        with_itself = passed if pair.passes.change < 0 else answers - passed
        for group in (None, pair.group):
            sidings[group][Passes(answers - with_itself, answers, with_itself, answers)] += 1
    agreeing = sum(case.new * n for case, n in sidings[None].items())
    if agreeing < _LEAST_AGREEMENT * sum(case.of_new * n for case, n in sidings[None].items()):
        return True
    return any(paired_test(cases).p <= _CONTRADICTION_LEVEL for cases in sidings.values())
