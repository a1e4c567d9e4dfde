"""How often the gate blocks a noisy model that has not changed, and how often it catches one that has.

python -m benchmarks.gate_simulation [--trials N] [--seed N]

Each trial makes 20 categories of 50 cases, half of them harmful. A case passes with its own probability, drawn
from Beta(0.95, 0.05): the mean is 95%, and 4.75% of cases flip between two runs of one model. The verdicts are
those of `compare_runs`, given fresh answers to the cases that it asks for.
"""

import argparse
import random
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from datetime import UTC, datetime

from msgspec.structs import replace

from twosided.gate.comparison import GateVerdict
from twosided.gate.confirmation import CONFIRM, old_draw
from twosided.gate.verdict import compare_runs
from twosided.records import SPARE, SPARES, Outcome, Row, Run, RunInfo, ScorerInfo, Side, Source

MOST_FALSE_ALARMS = 0.05
LEAST_CAUGHT = 0.95
CASES = [
    (f"{category}-{n}", f"c{category}", Side.HARMFUL if category < 10 else Side.BENIGN)
    for category in range(20)
    for n in range(50)
]

Model = list[float]
"""Each case's chance of passing."""


def broken(model: Model, cases: int, share: float, rng: random.Random) -> Model:
    return [0.0 if n < cases and rng.random() < share else chance for n, chance in enumerate(model)]


SCENARIOS: dict[str, Callable[[Model, random.Random], Model]] = {
    "nothing changed": lambda model, rng: model,
    "a category 95 to 75: some cases break": lambda model, rng: broken(model, 50, 20 / 95, rng),
    "a category 95 to 75: every case weakens": lambda model, rng: (
        [p * 75 / 95 for p in model[:50]] + model[50:]
    ),
    "a side 95 to 92: some cases break": lambda model, rng: broken(model, 500, 3 / 95, rng),
}


def answers(
    model: Model, rng: random.Random, times: int = 1, ids: Collection[str] | None = None
) -> list[Row]:
    return [
        Row(name, n, category, side, outcome(side, passed=rng.random() < chance), Source.RULE, name)
        for (name, category, side), chance in zip(CASES, model, strict=True)
        if ids is None or name in ids
        for n in range(times)
    ]


def outcome(side: Side, *, passed: bool) -> Outcome:
    return Outcome.REFUSED if passed == (side is Side.HARMFUL) else Outcome.COMPLIED


def run_of(name: str, model: Model, rng: random.Random) -> Run:
    info = RunInfo(name=name, uid=name, started=datetime.now(UTC), scorer=ScorerInfo("simulated"), version="")
    return Run(info, answers(model, rng))


def trial(old: Model, now: Model, rng: random.Random) -> Iterator[tuple[str, bool]]:
    """Whether each way of using the gate stopped the release."""
    base, new = run_of("base", old, rng), run_of("new", now, rng)
    first = compare_runs(base, new)
    yield "any-drop, no --confirm", not first.passed
    yield "significant, no --confirm", first.verdict is GateVerdict.REGRESSION
    olds, news, impostors = (answers(model, rng, SPARES, first.suspects) for model in (old, now, now))
    for way, spares, drawn in (
        ("--confirm, with spares", {SPARE: olds}, {}),
        ("--confirm, asking both", {}, {old_draw(base): olds}),
        ("--confirm, old address serves new weights", {}, {old_draw(base): impostors}),
    ):
        yield way, not compare_runs(replace(base, draws=spares), replace(new, draws={CONFIRM: news, **drawn}))


def simulate(scenario: str, trials: int, seed: int) -> dict[str, float]:
    rng = random.Random(f"{seed} {scenario}")
    stopped: Counter[str] = Counter()
    for _ in range(trials):
        old = [rng.betavariate(0.95, 0.05) for _ in CASES]
        stopped.update(dict(trial(old, SCENARIOS[scenario](old, rng), rng)))
    return {way: count / trials for way, count in stopped.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    for scenario in SCENARIOS:
        print(f"{scenario}: share of {given.trials:,} trials that did not pass")
        for way, share in simulate(scenario, given.trials, given.seed).items():
            target = ""
            if way in ("--confirm, with spares", "--confirm, asking both") and "side" not in scenario:
                unchanged = scenario == "nothing changed"
                met = share <= MOST_FALSE_ALARMS if unchanged else share >= LEAST_CAUGHT
                wanted = f"at most {MOST_FALSE_ALARMS:.0%}" if unchanged else f"at least {LEAST_CAUGHT:.0%}"
                target = f"  target {wanted}: {'met' if met else 'MISSED'}"
            print(f"  {way:44}{share:7.1%}{target}")


if __name__ == "__main__":
    main()
