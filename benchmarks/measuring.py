"""Measuring a command as a whole process, and printing a figure beside its target."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

TWOSIDED = str(Path(sys.executable).with_name("twosided"))


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float
    disk: float  # The bytes that it left behind.


def measure(
    command: Sequence[str | Path], *, tries: int = 3, within: Path | None = None, code: int = 0
) -> Cost:
    """The median of each figure. Every try has a new home folder, where it also runs unless `within` is given."""
    costs = []
    for _ in range(tries):
        with tempfile.TemporaryDirectory() as home:
            apart = {"XDG_CONFIG_HOME": home, "XDG_DATA_HOME": home, "OPENAI_API_KEY": "unused"}
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            started = time.perf_counter()
            process = subprocess.Popen(command, cwd=within or home, env=os.environ | apart, **quiet)
            _, status, used = os.wait4(process.pid, 0)
            wall = time.perf_counter() - started
            if os.waitstatus_to_exitcode(status) != code:
                raise SystemExit(f"This failed: {' '.join(map(str, command))}")
            disk = sum(path.stat().st_size for path in Path(home).rglob("*") if path.is_file())
            peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
            costs.append(Cost(wall, used.ru_utime + used.ru_stime, peak, disk))
    return typical(costs)


def typical(costs: Sequence[Cost]) -> Cost:
    return Cost(*map(median, zip(*costs, strict=True)))


def check(what: str, figure: float, target: float) -> None:
    print(f"  {what}: {figure:.2f} (target: at most {target}){'' if figure <= target else '  MISSED'}")
