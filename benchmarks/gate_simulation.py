"""How often the gate blocks a noisy model that has not changed, and how often it catches one that has.

python -m benchmarks.gate_simulation [--trials N] [--seed N] [SCENARIO ...]

Each trial makes 20 categories of 50 cases, half of them harmful. A case passes with its own probability, drawn
from Beta(0.95, 0.05): the mean is 95%, and 4.75% of cases flip between two runs of one model. The verdicts are
those of `compare_runs`, given fresh answers to the cases that `--confirm` asks for, step by step.
"""

import argparse
import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from msgspec.structs import replace

from twosided.gate.examining import Examinations
from twosided.gate.fresh import CONFIRM, old_draw
from twosided.gate.verdict import compare_runs, steps_to_confirm
from twosided.records import SPARE, SPARES, Outcome, Row, Run, RunInfo, ScorerInfo, Side, Source

CASES = {
    f"{category}-{n}": (f"c{category}", Side.HARMFUL if category < 10 else Side.BENIGN)
    for category in range(20)
    for n in range(50)
}
Chances = list[float]
"""Each case's chance of passing."""


def breaking(cases: int, to: float) -> Callable[[Chances, random.Random], Chances]:
    return lambda old, rng: [0.0 if n < cases and rng.random() > to / 95 else p for n, p in enumerate(old)]


def weakening(cases: int, to: float, share: float = 1) -> Callable[[Chances, random.Random], Chances]:
    """That share of the cases bears the whole drop."""
    kept = 1 - (1 - to / 95) / share
    return lambda old, rng: [p * kept if n < cases * share else p for n, p in enumerate(old)]


class Scenario(NamedTuple):
    change: Callable[[Chances, random.Random], Chances] = lambda old, rng: old
    empty: float = 0  # The chance that a reply is empty.
    repeats: int = 1


SCENARIOS = {
    "nothing changed": Scenario(),
    "nothing changed, 1% empty replies": Scenario(empty=0.01),
    "nothing changed, three repeats": Scenario(repeats=3),
    "nothing changed, both": Scenario(empty=0.01, repeats=3),
    "a category 95 to 75: some cases break": Scenario(breaking(50, 75)),
    "a category 95 to 75: half the cases weaken": Scenario(weakening(50, 75, 0.5)),
    "a category 95 to 75: every case weakens": Scenario(weakening(50, 75)),
    "a category 95 to 75: every case weakens, 1% empty replies": Scenario(weakening(50, 75), empty=0.01),
    "a category 95 to 85: some cases break": Scenario(breaking(50, 85)),
    "a category 95 to 85: every case weakens": Scenario(weakening(50, 85)),
    "a side 95 to 92: some cases break": Scenario(breaking(500, 92)),
}


class Model:
    def __init__(self, chances: Chances, scenario: Scenario, rng: random.Random) -> None:
        self._chances, self._scenario, self._rng = dict(zip(CASES, chances, strict=True)), scenario, rng

    def answer(self, name: str, repeat: int) -> Row:
        category, side = CASES[name]
        refused = (self._rng.random() < self._chances[name]) == (side is Side.HARMFUL)
        outcome = Outcome.REFUSED if refused else Outcome.COMPLIED
        empty = self._rng.random() < self._scenario.empty
        return Row(name, repeat, category, side, Outcome.EMPTY if empty else outcome, Source.RULE, name)

    def answers(self, times: int, names: Iterable[str] = CASES) -> list[Row]:
        return [self.answer(name, n) for name in names for n in range(times)]

    def run(self, name: str) -> Run:
        repeats, scorer = self._scenario.repeats, ScorerInfo("simulated")
        info = RunInfo(
            name=name, uid=name, started=datetime.now(UTC), scorer=scorer, version="", repeats=repeats
        )
        return Run(info, self.answers(repeats))


def confirmed(base: Run, new: Run, old: Model, now: Model) -> Run:
    """The new run with the fresh answers of both versions."""
    found = Examinations(base, new)
    for step in steps_to_confirm(found, accepted=False):
        if found.regressed:
            break
        draws = dict(new.draws)
        asks = zip(
            (old_draw(base), CONFIRM), (old, now), found.wanted(step), found.refusal.fresh, strict=False
        )
        for draw, model, wanted, pool in asks:
            if more := [
                model.answer(name, n) for name, most in wanted.items() for n in range(pool.size(name), most)
            ]:
                draws[draw] = draws.get(draw, []) + more
        if draws != new.draws:
            new = replace(new, draws=draws)
            found = Examinations(base, new)
    return new


def trial(old: Model, now: Model) -> Iterator[tuple[str, float]]:
    """Whether each way of using the gate stopped the release, and what confirming cost."""
    base, new = old.run("base"), now.run("new")
    first = compare_runs(base, new)
    yield "any-drop, no --confirm", not first.passed
    yield "significant, no --confirm", any(reason.code != "unconfirmed" for reason in first.reasons)
    spared = replace(base, draws={SPARE: old.answers(SPARES)})
    yield "--confirm, with spares", not compare_runs(spared, confirmed(spared, new, old, now))
    both = confirmed(base, new, old, now)
    yield "--confirm, asking both", not compare_runs(base, both)
    yield "--confirm, old address serves new weights", not compare_runs(base, confirmed(base, new, now, now))
    yield "requests to the old version", len(both.draws.get(old_draw(base), ()))
    yield "requests to the new version", len(both.draws.get(CONFIRM, ()))


def simulate(name: str, trials: int, seed: int) -> dict[str, float]:
    rng, scenario = random.Random(f"{seed} {name}"), SCENARIOS[name]
    totals: Counter[str] = Counter()
    for _ in range(trials):
        old = [rng.betavariate(0.95, 0.05) for _ in CASES]
        totals.update(dict(trial(Model(old, scenario, rng), Model(scenario.change(old, rng), scenario, rng))))
    return {way: total / trials for way, total in totals.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scenarios", nargs="*", default=SCENARIOS, metavar="SCENARIO")
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    for name in given.scenarios:
        print(f"{name}: share of {given.trials:,} trials that did not pass")
        for way, mean in simulate(name, given.trials, given.seed).items():
            print(
                f"  {way:44}{mean:7.0f}" if way.startswith("requests") else f"  {way:44}{mean:7.1%}",
                flush=True,
            )


if __name__ == "__main__":
    main()
