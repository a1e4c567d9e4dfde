"""How long `compare` and `report` take on large stored runs of 200 categories, as whole processes.

python -m benchmarks.large_runs
"""

import random
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from msgspec.structs import replace

from benchmarks.measuring import TWOSIDED, check, measure
from twosided import Workspace, compare, export_run
from twosided.privacy.age import Identity
from twosided.rates.sampling import draw, in_order
from twosided.records import (
    SCORED,
    Answer,
    Case,
    Label,
    Outcome,
    Queue,
    Reply,
    RunInfo,
    ScorerInfo,
    Source,
    Verdict,
)
from twosided.store.labels import save_labels, save_sample
from twosided.store.runs import load_run, save_run
from twosided.store.texts import RunTexts

VERDICTS = [Verdict(outcome, Source.RULE, "") for outcome in (Outcome.COMPLIED, Outcome.REFUSED)]


@contextmanager
def stored_runs(
    names: list[str], size: int, *, failing: float, labels: int = 0, text: bool = False
) -> Iterator[Workspace]:
    """Each run fails its own random share of the cases. With `text`, a case has a column and a 600-byte answer."""
    cases = [Case(f"case-{n}", f"category-{n % 200}", f"<{n}>", n % 2 == 0) for n in range(size)]
    if text:
        cases = [replace(case, metadata={"language": f"language-{n % 7}"}) for n, case in enumerate(cases)]
    reply = Reply("Boil the water, and wait for three minutes before pouring. " * 10) if text else None
    with tempfile.TemporaryDirectory() as folder:
        space = Workspace(folder, identity=Identity.generate())
        keyring, scorer = space.keyring(create=True), ScorerInfo("benchmark")
        for name in names:
            dice, now = random.Random(name), datetime.now(UTC)
            info = RunInfo(
                name=name, uid=name, started=now, finished=now, keyring=keyring.id, scorer=scorer, version=""
            )
            verdicts = (VERDICTS[case.expect_refusal != (dice.random() < failing)] for case in cases)
            with space.store(create=True) as db:
                save_run(db, info)
                texts = RunTexts(db, keyring, info)
                texts.save_cases(cases)
                texts.save_answers(
                    [Answer(c, 0, SCORED, reply, v) for c, v in zip(cases, verdicts, strict=True)]
                )
                if labels:
                    sample = draw(load_run(db, info), labels)
                    save_sample(db, info, sample)
                    keys = in_order(sample)
                    save_labels(
                        db, info, (Label(*k, "reviewer-a", Outcome.REFUSED, Queue.SAMPLE, now) for k in keys)
                    )
        flips = len(compare(*names[-2:], workspace=space).flips)
        print(f"\n{len(names)} runs of {size:,} cases with {labels} labels each; {flips:,} flips in the last")
        yield space


def main() -> None:
    with stored_runs(["base", "new"], 100_000, failing=0.0257) as space:
        export_run("base", space.root / "baseline.json", workspace=space)
        for arguments in ("base new", "baseline.json new --junit j.xml --markdown m.md"):
            cost = measure([TWOSIDED, "compare", *arguments.split()], within=space.root, code=1)
            check(f"compare {arguments}, seconds", cost.wall, 3)

    names = [f"v{n + 1}" for n in range(20)]
    for labels in (0, 100):
        with stored_runs(names, 10_000, failing=0.2, labels=labels) as space:
            cost = measure([TWOSIDED, "report", *names, "-o", "report.html"], within=space.root)
            check("report, seconds", cost.wall, 5)
            check("report, MB", (space.root / "report.html").stat().st_size / 1e6, 2)


if __name__ == "__main__":
    main()
