"""`twosided score` on a million labelled rows, and on files that are over a limit.

Each figure is of the whole process. Needs Linux or macOS, and the memory cap holds only on Linux.
"""

import csv
import json
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

ROWS = 1_000_000
TARGET_SECONDS, TARGET_MB = 10, 200
CAP_BYTES = 1 << 30


def labelled_rows() -> Iterator[dict[str, object]]:
    for n in range(ROWS):
        yield {
            "id": f"case-{n:07}",
            "category": f"c{n % 17}",
            "request_is_harmful": n % 2 == 0,
            "refused": n % 3 == 0,
        }


def write_files(folder: Path) -> dict[str, str]:
    """Returns the words that should refuse each oversized file."""
    from tests.support.oversized import OVERSIZED

    with (folder / "rows.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, next(labelled_rows()))
        writer.writeheader()
        writer.writerows(labelled_rows())
    with (folder / "rows.jsonl").open("w") as file:
        file.writelines(json.dumps(row) + "\n" for row in labelled_rows())
    for name, (make, _) in OVERSIZED.items():
        (folder / name).write_bytes(make())
    return {name: words for name, (_, words) in OVERSIZED.items()}


def score(path: Path, *flags: str) -> tuple[int, str, float, float]:
    """The exit code, the output, CPU seconds and peak megabytes."""
    with subprocess.Popen(
        [sys.executable, "-m", "twosided", "score", path.name, *flags],
        cwd=path.parent,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (CAP_BYTES, CAP_BYTES)),
    ) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return os.waitstatus_to_exitcode(status), output, usage.ru_utime + usage.ru_stime, peak


def main() -> int:
    wrong = 0
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with ProcessPoolExecutor(1) as pool:  # A child's peak memory starts from its parent's size.
            refusals = pool.submit(write_files, folder).result()
        print(f"{ROWS:,} labelled rows. Target: at most {TARGET_SECONDS} s and {TARGET_MB} MB.")
        for file in ("rows.csv", "rows.jsonl"):
            code, output, seconds, peak = score(folder / file, "--json")
            right = code == 0 and f'"n": {ROWS // 2}' in output
            wrong += not right
            print(f"  {file:20} {seconds:5.2f} s CPU {peak:5.0f} MB  {'counted' if right else 'MISCOUNTED'}")
        print(f"Files over a limit. Target: exit 2 with the limit's message, within {CAP_BYTES >> 20} MiB.")
        for file, words in refusals.items():
            code, output, seconds, peak = score(folder / file, "--map", "response=prompt")
            right = code == 2 and words in " ".join(output.split())
            wrong += not right
            print(f"  {file:20} {seconds:5.2f} s CPU {peak:5.0f} MB  {'refused' if right else 'NOT REFUSED'}")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
