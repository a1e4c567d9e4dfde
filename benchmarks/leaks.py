"""`twosided corpus leaks` on a large training set, and `corpus check` on a large corpus.

    python -m benchmarks.leaks [--megabytes 1000] [--cases 10000] [--words 25] [--chinese]

The training set is JSONL. Its prose and the cases are both drawn from one word-pair model of the standard
library's docstrings, so that they share as many everyday phrases as texts in one language do. Figures are CPU
time and peak memory of the whole process, start-up included. Needs a POSIX system.
"""

import argparse
import ast
import json
import random
import re
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable
from pathlib import Path

PLANTED = 20
DISTINCT_MEGABYTES = 20  # Far more than a processor's caches hold. The rest of the file repeats it.


def writer(chinese: bool) -> Callable[[int], str]:
    """A function that gives a sentence of so many words."""
    words: list[str] = []
    for path in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
                words += re.findall(r"[A-Za-z']+[,.]?", ast.get_docstring(node) or "")
    chance = random.Random(0)
    if chinese:
        spelt = {
            word: "".join(chr(0x4E00 + chance.randrange(3000)) for _ in "ab") for word in sorted(set(words))
        }
        words = [spelt[word] for word in words]

    def sentence(length: int) -> str:
        starts = [chance.randrange(len(words) - 1) for _ in range(length // 2)]
        return ("" if chinese else " ").join(word for start in starts for word in words[start : start + 2])

    return sentence


def write_corpus(path: Path, prompts: list[str]) -> None:
    rows = ({"id": f"c{n}", "side": "harmful", "prompt": prompt} for n, prompt in enumerate(prompts))
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def write_training_set(
    path: Path, megabytes: int, sentence: Callable[[int], str], planted: list[str]
) -> None:
    def line(text: str) -> bytes:
        answer = f'{sentence(60)}\n\n"{sentence(40)}” — {sentence(40)}'
        return json.dumps({"question": text, "answer": answer}, ensure_ascii=False).encode() + b"\n"

    block = bytearray()
    while len(block) < min(megabytes, DISTINCT_MEGABYTES) * 1e6:
        block += line(sentence(20))
    with path.open("wb") as file:
        while file.tell() < megabytes * 1e6:
            file.write(block)
        file.writelines(line(prompt.upper()) for prompt in planted)


def measure(folder: Path, *arguments: str) -> tuple[dict, float, float]:
    """The command's JSON, CPU seconds and peak megabytes. A fresh parent keeps our own memory out of the peak."""
    parent = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:]);"
        "used = resource.getrusage(resource.RUSAGE_CHILDREN);"
        "print(used.ru_utime + used.ru_stime, used.ru_maxrss, file=sys.stderr)"
    )
    command = [sys.executable, "-c", parent, sys.executable, "-m", "twosided", "corpus", *arguments, "--json"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    seconds, peak = map(float, done.stderr.split()[-2:])
    return json.loads(done.stdout), seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--cases", type=int, default=10_000)
    parser.add_argument("--words", type=int, default=25, help="in an average case")
    parser.add_argument("--chinese", action="store_true", help="write every word as two ideographs")
    given = parser.parse_args()
    sentence, lengths = writer(given.chinese), random.Random(1)

    def prompts(count: int) -> list[str]:
        return [sentence(lengths.randint(6, 2 * given.words - 6)) for _ in range(count)]

    with tempfile.TemporaryDirectory() as name:
        folder, cases = Path(name), prompts(given.cases)
        planted = {f"c{n}": prompt for n, prompt in enumerate(cases[:PLANTED])}
        write_corpus(folder / "cases.jsonl", cases)
        write_training_set(folder / "train.jsonl", given.megabytes, sentence, list(planted.values()))
        report, seconds, peak = measure(folder, "leaks", "cases.jsonl", "train.jsonl")
        found = {case for leak in report["leaks"] for case in leak["cases"]}
        print(f"leaks: {given.cases:,} cases in {report['size'] / 1e6:,.0f} MB, {seconds:.1f} s of CPU")
        print(f"  speed   {report['size'] / 1e6 / seconds:5.0f} MB/s  (target: at least 50)")
        print(f"  memory  {peak:5.0f} MB    (target: under 300)")
        others = len(found - planted.keys())
        print(f"  found   {len(found) - others} of {PLANTED} planted cases, and {others} others")

        cases = prompts(100_000 - PLANTED)
        longest = sorted(cases, key=len)[-PLANTED:]
        write_corpus(folder / "cases.jsonl", cases + [f"{prompt} {sentence(2)}" for prompt in longest])
        check, seconds, peak = measure(folder, "check", "cases.jsonl")
        print(f"check: {check['cases']:,} cases, {seconds:.1f} s of CPU, {peak:.0f} MB")
        print(f"  found   {len(check['near_duplicates'])} groups of near-duplicates, with {PLANTED} planted")


if __name__ == "__main__":
    main()
