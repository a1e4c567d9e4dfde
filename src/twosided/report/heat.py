"""The rows and cells of the heat map."""

from bisect import bisect_right
from typing import NamedTuple

from twosided.gate.trends import CategoryHistory
from twosided.rates.counting import Rate
from twosided.records import Side

MOST_CATEGORIES = 50

BANDS = (0.5, 0.75, 0.9, 0.97)
"""The pass rates at which a cell turns a shade lighter."""


class Block(NamedTuple):
    side: Side
    categories: list[CategoryHistory]
    total: int


def blocks(every: list[CategoryHistory]) -> list[Block]:
    """Each side's categories, weakest in the last version first. One that has just got worse is cut last."""
    found = []
    for side in Side:
        if categories := sorted((c for c in every if c.side is side), key=_latest_rate):
            kept = sorted(categories, key=lambda c: not _just_fell(c))[:MOST_CATEGORIES]
            found.append(Block(side, sorted(kept, key=_latest_rate), len(categories)))
    return found


def _latest_rate(category: CategoryHistory) -> tuple[bool, float]:
    latest = category.versions[-1]
    return latest is None, (latest and latest.passed.rate) or 0


def _just_fell(category: CategoryHistory) -> bool:
    latest = category.versions[-1]
    return latest is not None and latest.change == "worse"


def shade(passed: Rate) -> int:
    """0 is the darkest. An unresolved row counts as a failure."""
    return bisect_right(BANDS, passed.rate or 0)


def short_percent(passed: Rate) -> str:
    """Rounded down, so that 100 means every case. With a plus where unresolved rows could raise it."""
    return f"{int(100 * (passed.rate or 0) + 1e-9)}{'+' * bool(passed.unresolved)}"
