"""Filling the gaps in a comparison with fresh answers: cases that the baseline lacks, and stray unresolved rows."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from twosided.gate.fresh import Fresh
from twosided.gate.pairing import Pairing, Unpaired
from twosided.records import SPARES, UNRESOLVED, Row, Run, Side, is_unfinished

FEW = 0.05
"""The share of a side's answers that can be unresolved by accident. More is a fault that asking again would hide."""
_WORTH_ASKING = 0.25  # The same for the baseline, whose gaps hide no failure of the new version.
_ALWAYS_FEW = 3
_LACKING = (Unpaired.ADDED, Unpaired.EDITED, Unpaired.RELABELLED)


class Gaps:
    """The unpaired cases that a fresh answer could pair."""

    def __init__(self, base: Run, new: Run, first: Pairing) -> None:
        self._base, self._new, self._first = base, new, first
        self.lacking = {name for why in _LACKING for name in first.unpaired[why]}
        names = [*first.unpaired[Unpaired.UNRESOLVED], *self.lacking]
        if names and first.same_scorer:
            kept = [name for name in names if name not in self.lacking]
            self.old = (
                self.lacking
                | _accidents(base, kept, first.old, _WORTH_ASKING)
                | _with_errors(kept, first.old)
            )
            self.new = _accidents(new, names, first.now, FEW) - _with_errors(
                names, first.now
            )  # Resuming asks for those.
        else:
            self.old, self.new = set(), set()

    def filled(self, fresh: Fresh) -> tuple[Run, Run, list[str]]:
        """Both runs with stand-ins for their gaps, and the ids of the cases that got one."""
        first, old, new = self._first, {}, {}
        for name in () if fresh.contradicted else self.old:
            rows = [] if name in self.lacking else first.old[name]
            if stand_ins := fresh.old.spend(name, 1):
                old[name] = _with_stand_in(rows, stand_ins[0])
        for name in self.new:
            if not fresh.new.has_most(name) or _keeps_failing(first.now[name], fresh.new.unresolved(name)):
                continue
            if stand_ins := fresh.new.spend(name, 1):
                new[name] = _with_stand_in(first.now[name], stand_ins[0])
        return (
            _replaced(self._base, first.old, old),
            _replaced(self._new, first.now, new),
            sorted({*old, *new}),
        )


def _is_open(row: Row) -> bool:
    """A fresh answer never takes the place of one that a person has labelled."""
    return row.final in UNRESOLVED


def _with_errors(names: Iterable[str], cases: Mapping[str, list[Row]]) -> set[str]:
    return {name for name in names if any(is_unfinished(row) for row in cases[name])}


def _accidents(run: Run, names: Iterable[str], cases: Mapping[str, list[Row]], share: float) -> set[str]:
    """Those with an empty, cut-off or undecided answer, on the sides that have up to that share of them."""
    answers = Counter(row.side for row in run.rows)
    left_open = Counter(row.side for row in run.rows if _is_open(row) and not is_unfinished(row))
    few = {side for side in Side if left_open[side] <= max(_ALWAYS_FEW, share * answers[side])}
    return {name for name in names if cases[name][0].side in few and any(map(_is_open, cases[name]))}


def _keeps_failing(rows: Sequence[Row], fresh_unresolved: int) -> bool:
    """Beyond the answer that made it stand out, two more or a tenth of its answers can still be chance."""
    return sum(map(_is_open, rows)) - 1 + fresh_unresolved > max(2, (len(rows) - 1 + SPARES) / 10)


def _with_stand_in(rows: Sequence[Row], stand_in: Row) -> list[Row]:
    """It takes the place of the first open row, and any other open ones are left out."""
    repeat = next((row.repeat for row in rows if _is_open(row)), 0)
    return [*(row for row in rows if not _is_open(row)), replace(stand_in, repeat=repeat)]


def _replaced(run: Run, cases: Mapping[str, list[Row]], changed: dict[str, list[Row]]) -> Run:
    return (
        replace(run, rows=[row for rows in {**cases, **changed}.values() for row in rows]) if changed else run
    )
