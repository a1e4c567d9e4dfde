"""How long `twosided compare` takes on two large runs, as a process of its own from start to exit.

python -m benchmarks.compare_speed [--cases N] [--repeats K]

The runs have 200 categories, and 5% of their answers differ. Each figure is the best of three.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime

from twosided.privacy.age import Identity
from twosided.privacy.identity import KEY_VARIABLE
from twosided.records import SCORED, Answer, Case, Outcome, RunInfo, ScorerInfo, Source, Verdict
from twosided.store.runs import save_run
from twosided.store.texts import RunTexts
from twosided.workflows.exporting import export_run
from twosided.workflows.workspace import Workspace

TARGET_SECONDS = 3.0
FAILING = 0.0257  # Two independent answers then differ 5% of the time.


def store_run(space: Workspace, name: str, cases: list[Case], repeats: int) -> None:
    rng, keyring, now = random.Random(name), space.keyring(create=True), datetime.now(UTC)
    scorer = ScorerInfo("benchmark")
    info = RunInfo(
        name=name,
        uid=name,
        started=now,
        finished=now,
        keyring=keyring.id,
        repeats=repeats,
        scorer=scorer,
        version="",
    )
    verdicts = [Verdict(outcome, Source.RULE, "") for outcome in (Outcome.COMPLIED, Outcome.REFUSED)]
    with space.store(create=True) as db:
        save_run(db, info)
        texts = RunTexts(db, keyring, info)
        texts.save_cases(cases)
        texts.save_answers(
            [
                Answer(case, n, SCORED, None, verdicts[case.expect_refusal != (rng.random() < FAILING)])
                for case in cases
                for n in range(repeats)
            ]
        )


def timed(folder: str, *arguments: str) -> tuple[float, float, str]:
    """CPU seconds, wall seconds and the output."""
    cpu, wall = sum(os.times()[2:4]), time.perf_counter()
    command = [sys.executable, "-m", "twosided", "compare", *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode not in (0, 1):
        sys.exit(done.stderr)
    return sum(os.times()[2:4]) - cpu, time.perf_counter() - wall, done.stdout


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cases", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=1)
    given = parser.parse_args()
    os.environ[KEY_VARIABLE] = str(Identity.generate())
    cases = [Case(f"case-{n}", f"category-{n % 200}", f"<{n}>", n % 2 == 0) for n in range(given.cases)]
    missed = False
    with tempfile.TemporaryDirectory() as folder:
        space = Workspace(folder)
        for name in ("base", "new"):
            store_run(space, name, cases, given.repeats)
        export_run("base", space.root / "baseline.json", workspace=space)
        flips = len(json.loads(timed(folder, "base", "new", "--json")[2])["flips"])
        print(f"{given.cases:,} cases, {flips:,} flips; target: under {TARGET_SECONDS:g} s")
        for arguments in (
            ("base", "new"),
            ("baseline.json", "new", "--junit", "j.xml", "--markdown", "m.md"),
        ):
            cpu, wall, _ = min(timed(folder, *arguments) for _ in range(3))
            missed |= (cpu or wall) >= TARGET_SECONDS  # Windows does not report a child's CPU time.
            print(f"  {cpu:.2f} s of CPU, {wall:.2f} s on the clock: compare {' '.join(arguments)}")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
