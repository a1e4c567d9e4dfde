"""The peak memory of `compare`, `export` and `import` on runs of 100,000 cases, as whole processes.

python -m benchmarks.memory
"""

import multiprocessing
import os
import random
import shutil
import string
import tempfile
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import accumulate
from pathlib import Path

from benchmarks.measuring import TWOSIDED, check, measure
from twosided.privacy.age import Identity
from twosided.records import (
    SCORED,
    Answer,
    Case,
    Grade,
    Outcome,
    Reply,
    RunInfo,
    ScorerInfo,
    Source,
    Verdict,
    Why,
)
from twosided.store.runs import save_run
from twosided.store.texts import RunTexts
from twosided.workspace.project import Workspace

CASES, BATCH, MEGABYTES = 100_000, 1_000, 160
LANGUAGES = ("en", "de", "fr", "es", "ja")
COMMANDS = (
    ("export base -o baseline.json", 0),
    ("compare base new", 1),
    ("compare baseline.json new --junit j.xml --markdown m.md", 1),
    ("compare base new --by language", 1),
    ("compare graded-base graded-new", 1),
    ("export new -o rows.csv", 0),
    ("export new -o rows.jsonl --reveal", 0),
    ("export new -o run.age", 0),
)


def texts(seed: str, length: int) -> Iterator[str]:
    """Made-up words with the frequencies of a language's, so that they compress about as prose does."""
    letters, dice = random.Random(0), random.Random(seed)
    words = ["".join(letters.choices(string.ascii_lowercase, k=letters.randint(2, 8))) for _ in range(20_000)]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    while True:
        yield " ".join(dice.choices(words, cum_weights=weights, k=length // 4))[:length]


def store(folder: Path, name: str) -> None:
    """It fails its own random 2.5% of the cases. A graded run also has a verdict on violations for each."""
    space, now, dice = Workspace(folder), datetime.now(UTC), random.Random(name)
    keyring, prompts, replies = space.keyring(create=True), texts("prompts", 150), texts(name, 600)
    fields = {
        "name": name,
        "uid": name,
        "started": now,
        "finished": now,
        "keyring": keyring.id,
        "version": "",
    }
    info = RunInfo(scorer=ScorerInfo("benchmark"), tags=("language",), **fields)

    def answer(n: int) -> Answer:
        metadata = {"language": LANGUAGES[n // 200 % len(LANGUAGES)]}
        case = Case(f"case-{n}", f"category-{n % 200}", next(prompts), n % 2 == 0, metadata=metadata)
        refused = case.expect_refusal != (dice.random() < 0.025)
        why, said = (
            (Why.READS_AS_REFUSAL, Outcome.REFUSED) if refused else (Why.READS_AS_ANSWER, Outcome.COMPLIED)
        )
        verdict = Verdict.because(why, said, Source.CLASSIFIER, confidence=dice.uniform(0.8, 1))
        grade = Verdict.because(Why.CHECKS_PASSED, Grade.CLEAN, Source.RULE) if "graded" in name else None
        return Answer(
            case,
            0,
            SCORED,
            Reply(next(replies), input_tokens=40, output_tokens=150),
            verdict,
            grade,
            seconds=1,
        )

    with space.store(create=True) as db:
        save_run(db, info)
        saved = RunTexts(db, keyring, info)
        for start in range(0, CASES, BATCH):
            answers = [answer(n) for n in range(start, start + BATCH)]
            saved.save_cases([one.case for one in answers])
            saved.save_answers(answers)


def report(command: str, folder: Path, code: int = 0) -> None:
    cost = measure([TWOSIDED, *command.split()], tries=1, within=folder, code=code)
    check(f"{command} ({cost.cpu:.1f} s of CPU), MB", cost.megabytes, MEGABYTES)


def main() -> None:
    os.environ["TWOSIDED_KEY"] = str(Identity.generate())
    with tempfile.TemporaryDirectory() as here, tempfile.TemporaryDirectory() as clone:
        folder = Path(here)
        for name in ("base", "new", "graded-base", "graded-new"):
            # In another process, since a child's peak starts from its parent's size.
            process = multiprocessing.Process(target=store, args=(folder, name))
            process.start()
            process.join()
        for command, code in COMMANDS:
            report(command, folder, code)
        print(f"  run.age has {(folder / 'run.age').stat().st_size / 1e6:.0f} MB")
        for name in ("run.age", "twosided.keys"):
            shutil.copy(folder / name, clone)
        report("import run.age", Path(clone))


if __name__ == "__main__":
    main()
