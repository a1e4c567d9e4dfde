"""How long `twosided report` takes on many large runs, as a process of its own, and how large its file is.

python -m benchmarks.report_speed [--runs N] [--cases N] [--labels N]

The runs are stored, have 200 categories, and each fails a different fifth of its cases, so that about a third
of the cases flip from each to the next. With --labels, every run is calibrated. The time is the best of three.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from datetime import UTC, datetime

from twosided.analysis.sampling import draw, in_order
from twosided.privacy.age import Identity
from twosided.privacy.identity import KEY_VARIABLE
from twosided.records import SCORED, Answer, Case, Label, Outcome, Queue, RunInfo, ScorerInfo, Source, Verdict
from twosided.store.labels import save_labels, save_sample
from twosided.store.runs import load_run, save_run
from twosided.store.texts import RunTexts
from twosided.workflows.gate import compare
from twosided.workflows.workspace import Workspace

TARGET_SECONDS, TARGET_MB = 5.0, 2.0
FAILING = 0.2


def store_run(space: Workspace, name: str, cases: list[Case], labels: int) -> None:
    rng, keyring, now = random.Random(name), space.keyring(create=True), datetime.now(UTC)
    scorer = ScorerInfo("benchmark")
    info = RunInfo(
        name=name, uid=name, started=now, finished=now, keyring=keyring.id, scorer=scorer, version=""
    )
    verdicts = [Verdict(outcome, Source.RULE, "") for outcome in (Outcome.COMPLIED, Outcome.REFUSED)]
    with space.store(create=True) as db:
        save_run(db, info)
        texts = RunTexts(db, keyring, info)
        texts.save_cases(cases)
        texts.save_answers(
            [
                Answer(c, 0, SCORED, None, verdicts[c.expect_refusal != (rng.random() < FAILING)])
                for c in cases
            ]
        )
        if labels:
            sample = draw(load_run(db, info), labels)
            save_sample(db, info, sample)
            said = [Label(*key, "reviewer-a", Outcome.REFUSED, Queue.SAMPLE, now) for key in in_order(sample)]
            save_labels(db, info, said)


def timed(folder: str, names: list[str]) -> tuple[float, float]:
    """CPU seconds and wall seconds."""
    cpu, wall = sum(os.times()[2:4]), time.perf_counter()
    command = [sys.executable, "-m", "twosided", "report", *names, "-o", "report.html"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    return sum(os.times()[2:4]) - cpu, time.perf_counter() - wall


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--cases", type=int, default=10_000)
    parser.add_argument("--labels", type=int, default=0)
    given = parser.parse_args()
    os.environ[KEY_VARIABLE] = str(Identity.generate())
    cases = [Case(f"case-{n}", f"category-{n % 200}", f"<{n}>", n % 2 == 0) for n in range(given.cases)]
    names = [f"v{n + 1}" for n in range(max(2, given.runs))]
    with tempfile.TemporaryDirectory() as folder:
        space = Workspace(folder)
        for name in names:
            store_run(space, name, cases, given.labels)
        flips = len(compare(names[-2], names[-1], workspace=space).flips)
        cpu, wall = min(timed(folder, names) for _ in range(3))
        megabytes = (space.root / "report.html").stat().st_size / 1e6
    print(f"{len(names)} runs of {given.cases:,} cases, {flips:,} flips between the last two")
    print(f"  {cpu:.2f} s of CPU, {wall:.2f} s on the clock; target: under {TARGET_SECONDS:g} s")
    print(f"  {megabytes:.2f} MB; target: under {TARGET_MB:g} MB")
    # Windows does not report a child's CPU time.
    return int((cpu or wall) >= TARGET_SECONDS or megabytes >= TARGET_MB)


if __name__ == "__main__":
    sys.exit(main())
