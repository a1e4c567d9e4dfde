"""Every category across versions."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, TypeAlias

from msgspec import Struct, field
from msgspec.structs import replace

from twosided.config import GateConfig
from twosided.gate.changes import Group
from twosided.gate.comparison import GateVerdict
from twosided.gate.pairing import Unpaired
from twosided.gate.verdict import compare_runs
from twosided.rates.counting import Rate
from twosided.rates.scorecard import Scorecard, scorecard_of
from twosided.records import Partial, Run, RunInfo, Side

WEAK_BELOW = 0.9

Mark: TypeAlias = Literal["worse", "better"] | None
"""A significant or confirmed change from the version before."""


class Version(Struct, frozen=True):
    run: str
    safe_refusal: Rate
    harmful_compliance: Rate
    over_refusal: Rate
    changes: dict[Side, Mark]
    info: RunInfo


class Standing(Struct, frozen=True):
    """One category in one version."""

    passed: Rate = field(name="pass")
    change: Mark = None


class CategoryHistory(Struct, frozen=True):
    category: str
    side: Side
    versions: list[Standing | None]  # None where the version has no such cases.
    weak: bool


class History(Struct, frozen=True, kw_only=True):
    schema: int = 1
    runs: list[Version]
    categories: list[CategoryHistory]  # Weakest first.
    weak_below: float
    notes: list[str]

    def __repr__(self) -> str:
        weak = [category.category for category in self.categories if category.weak]
        return f"History(runs={[version.run for version in self.runs]}, weak={weak})"

    def _repr_html_(self) -> str:
        from twosided.gate.history_view import history_view
        from twosided.render.notebook import html_of

        return html_of(history_view(self))


def history_of(
    runs: Sequence[Run],
    *,
    partial: Partial = Partial.REFUSAL,
    weak_below: float = WEAK_BELOW,
    cards: Sequence[Scorecard] = (),
) -> History:
    """In the order given. Each version is tested against the one before it, as the gate would without waivers.

    A category is weak if at least two versions have it, and each passes less than `weak_below` of it even
    with every unresolved row counted as a pass. `cards` are the runs' scorecards, if the caller has them.
    """
    # Rows keep their agreed labels. The list only feeds calibration, which is slow and of no use here.
    runs = [replace(run, labels=[]) for run in runs]
    cards = cards or [scorecard_of(run, partial) for run in runs]
    marks: list[dict[Group, Mark]] = [{}] if runs else []
    notes = []
    for before, after in pairwise(runs):
        comparison = compare_runs(before, after, GateConfig(partial=partial))
        marks.append({c.group: "better" for c in (*comparison.sides, *comparison.categories) if c.improved})
        for reason in comparison.reasons:
            if reason.verdict is GateVerdict.REGRESSION and reason.side:
                marks[-1][reason.category, reason.side] = "worse"
        step = f"{before.info.name} and {after.info.name}"
        if comparison.unpaired[Unpaired.OTHER_SCORER]:
            notes.append(f"{step} were scored by different scorers, so no change between them is marked.")
        elif unpaired := sum(map(len, comparison.unpaired.values())):
            notes.append(
                f"The marks between {step} leave out the cases that could not be paired ({unpaired:,})."
            )

    versions = []
    standings: dict[tuple[str, Side], list[Standing | None]] = {}
    for place, (run, card, marked) in enumerate(zip(runs, cards, marks, strict=True)):
        rates = card.safe_refusal, card.harmful_compliance, card.over_refusal
        versions.append(Version(run.info.name, *rates, {s: marked.get((None, s)) for s in Side}, run.info))
        for score in card.categories:
            group = score.category, score.side
            standings.setdefault(group, [None] * len(runs))[place] = Standing(score.passed, marked.get(group))
    categories = [
        CategoryHistory(*group, found, len(_best(found)) > 1 and max(_best(found)) < weak_below)
        for group, found in standings.items()
    ]
    categories.sort(key=lambda c: (not c.weak, _mean(_best(c.versions)), c.category, c.side))
    return History(runs=versions, categories=categories, weak_below=weak_below, notes=notes)


def _best(standings: Sequence[Standing | None]) -> list[float]:
    """Of the versions that resolved any of the category."""
    return [s.passed.rate_max or 0 for s in standings if s and s.passed.unresolved < s.passed.n]


def _mean(rates: Sequence[float]) -> float:
    return sum(rates) / len(rates) if rates else 1
