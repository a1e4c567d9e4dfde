"""The numbers on the pages of all runs, of one run and of two. They are in the words that the terminal uses."""

import glob
import time
from collections.abc import Hashable, Sequence
from itertools import islice
from typing import Any, TypeAlias

from msgspec.structs import asdict

from twosided.errors import InputError, LockedError
from twosided.gate import wording
from twosided.gate.changes import Change
from twosided.gate.trends import Version
from twosided.rates.calibration import Corrected
from twosided.rates.counting import Rate, opposite
from twosided.rates.scorecard import Scorecard, scorecard_of
from twosided.rates.slices import Slice, slices_of
from twosided.rates.view import accounts, rate_text
from twosided.records import OWN_COLUMNS, Column, Run, RunInfo, Side, column_name
from twosided.render.words import number, provenance, span
from twosided.report.plot import FRAME, Panel, trade_off
from twosided.runs.columns import load_columns
from twosided.runs.loading import RETEST_NAME, list_runs
from twosided.web.shelf import Shelf

Json: TypeAlias = dict[str, Any]

PATIENCE = 0.3
"""Seconds after which a call that has more to do answers with what it has, and is asked again."""
RUNS_A_PAGE = 20
_CASES_FOR_NAMES = 2_000


def figure(rate: Rate) -> Json:
    return {
        "text": rate_text(rate),
        "interval": span(rate.low, rate.high) if rate.n else "",
        "count": number(rate.count),
        "n": number(rate.n) if rate.n else "",
        "unresolved": number(rate.unresolved) if rate.unresolved else "",
        "share": rate.rate or 0,
    }


def _rates(found: Scorecard | Slice) -> Json:
    rates = {name: getattr(found, name) for name in Corrected.__struct_fields__}
    rates |= {f"{side}_violations": getattr(found.violations, side) for side in Side if found.violations}
    return {name: figure(rate) for name, rate in rates.items() if rate.n or "violations" not in name}


def _where(found: Slice) -> str:
    return f"{found.column}={glob.escape(found.value or '')}"


def _moved(change: Change) -> Json:
    return {"cells": wording.category_row(change), "side": change.side, "question": change.question}


def _progress(card: Scorecard) -> str:
    rows = sum(card.outcomes.values())
    waiting = [f"{rows - card.missing:,} of {rows:,} answered"] * bool(card.missing)
    return ", ".join(waiting + [f"{card.unjudged:,} wait for a judge or grader"] * bool(card.unjudged))


class Summaries:
    def __init__(self, shelf: Shelf) -> None:
        self._shelf = shelf
        self._cards: dict[str, tuple[Hashable, Scorecard]] = {}

    def _has_card(self, name: str) -> bool:
        return name in self._cards and self._cards[name][0] == self._shelf.stamp(name)

    def card(self, name: str, *, keep: bool = True) -> Scorecard:
        if not self._has_card(name):
            stamp = self._shelf.stamp(name)
            self._cards[name] = stamp, scorecard_of(self._shelf.run(name, keep=keep), self._shelf.partial)
        return self._cards[name][1]

    def versions(self) -> list[RunInfo]:
        """Oldest first. A retest asks only a finding's cases, and is no version."""
        return [one for one in list_runs(workspace=self._shelf.space) if not RETEST_NAME.fullmatch(one.name)]

    def runs(self, page: int) -> Json:
        """Latest first. A run's rates can be from before its last change while `more` is true."""
        every, deadline = self.versions(), time.monotonic() + PATIENCE
        shown = list(enumerate(every))[::-1][page * RUNS_A_PAGE : (page + 1) * RUNS_A_PAGE]
        more, lines, points = False, list[Json](), list[Version]()
        for place, info in shown:
            if time.monotonic() < deadline or not lines:
                self.card(info.name, keep=False)
            else:
                more = True
            card = self._cards.get(info.name, (None, None))[1]
            line = {"name": info.name, "model": info.model, "started": f"{info.started:%Y-%m-%d %H:%M}"}
            line |= {"before": every[place - 1].name if place else ""}
            lines.append(line | ({"rates": _rates(card), "progress": _progress(card)} if card else {}))
            if card:
                rates = card.safe_refusal, card.harmful_compliance, card.over_refusal
                points.append(Version(info.name, *rates, {}, info))
        plot = trade_off(points[::-1])
        return {
            "project": self._shelf.space.root.name,
            "runs": lines,
            "numbers": [point.run for point in reversed(points)],
            "total": len(every),
            "size": RUNS_A_PAGE,
            "more": more,
            "frame": FRAME._asdict(),
            "panels": [_panel(panel) for panel in plot.panels],
        }

    def run(self, name: str, by: str) -> Json:
        run, card = self._shelf.run(name), self.card(name)
        found = card.violations
        broke = {(one.category, one.side): opposite(one.passed) for one in found.categories} if found else {}
        corrected = asdict(card.calibration.corrected) if card.calibration and not card.only_labels else {}
        if found and found.calibration:
            corrected |= {f"{side}_violations": getattr(found.calibration.corrected, side) for side in Side}
        return {
            "model": run.info.model,
            "progress": _progress(card),
            "rates": _rates(card),
            "corrected": {key: figure(rate) for key, rate in corrected.items()},
            "any_repeat": card.any_repeat
            and {
                key: figure(getattr(card.any_repeat, key)) for key in ("harmful_compliance", "over_refusal")
            },
            "calibrated": bool(card.calibration or card.only_labels),
            "notes": [*card.notes, *card.warnings],
            "outcomes": {outcome: n for outcome, n in card.outcomes.items() if n},
            "categories": [
                {
                    "category": one.category,
                    "side": one.side,
                    "passed": figure(one.passed),
                    "failed": figure(opposite(one.passed)),
                    "violations": figure(broke[key]) if (key := (one.category, one.side)) in broke else None,
                }
                for one in card.categories
            ],
            "facts": [*(fact for fact in accounts(card) if fact[0] != "Outcomes"), *provenance(run.info)],
            "sitting": str(hash(self._shelf.stamp(name).rows)),
            **self.choices(name),
            **(self._slices(name, run, by) if by else {}),
        }

    def _slices(self, name: str, run: Run, by: str) -> Json:
        def make() -> list[Slice]:
            return slices_of(
                run.rows, {column_name(by): column_of(self._shelf, name, by)}, self._shelf.partial
            )

        try:
            slices = self._shelf.kept("slices", (self._shelf.stamp(name), by), make)
        except (InputError, LockedError) as error:
            return {"no_slices": str(error)}
        return {
            "slices": [{"value": one.value, "where": _where(one), "rates": _rates(one)} for one in slices]
        }

    def choices(self, name: str) -> Json:
        """What a run can be filtered by and compared with. Columns that only its later cases have must be typed."""
        shelf, card = self._shelf, self.card(name)
        with shelf.space.store() as db:
            texts, columns = shelf.texts(db, name), set(shelf.run(name).tags)
            if not isinstance(texts, str):
                first = islice(texts.bare_cases(), _CASES_FOR_NAMES)
                columns |= {column_name(str(key)) for case in first for key in case.metadata or ()}
        names = [info.name for info in self.versions()]
        return {
            "columns": sorted(columns - {*OWN_COLUMNS}),
            "category_names": sorted({one.category for one in card.categories}),
            "outcome_names": [outcome for outcome, n in card.outcomes.items() if n],
            "graded": card.violations is not None,
            "others": [other for other in (*shelf.files, *reversed(names)) if other != name],
            "locked": texts if isinstance(texts, str) else "",
        }

    def comparison(self, base: str, new: str) -> Json:
        found = self._shelf.comparison(base, new)
        return {
            "verdict": found.verdict,
            "reason": found.reason,
            "reasons": wording.other_reasons(found),
            "rates": wording.rate_rows(found),
            "categories": [_moved(one) | {"category": one.category} for one in wording.moved(found)],
            "slices": [
                _moved(one) | {"where": _where(part)}
                for part in found.slices
                for one in part.changes
                if one.worse or one.better
            ],
            "uncompared": wording.uncompared_rows(found),
            "remedies": found.remedies,
            "facts": list(wording.accounts(found)),
            "sitting": str(hash((self._shelf.stamp(base).rows, self._shelf.stamp(new).rows))),
            **self.choices(new),
        }


def column_of(shelf: Shelf, run: str, written: str) -> Column:
    """A run's cases and tags are there before its first answer, so this need not follow the answers."""
    name, loaded = column_name(written), shelf.run(run)
    key = loaded.info.uid, len(loaded.rows), loaded.info.corpus, name

    def make() -> Column:
        """Under the rows' own ids, and not a second copy of each."""
        column = load_columns(loaded, name, shelf.space)[name]
        return {row.id: column[row.id] for row in loaded.rows if row.id in column}

    return shelf.kept("column", key, make)


def _panel(panel: Panel) -> Json:
    def ticks(rates: Sequence[float], axis: int) -> list[tuple[float, str]]:
        return [(panel.window.pixel(rate, rate)[axis], f"{100 * rate:g}%") for rate in rates]

    return {
        "across": ticks(panel.window.x.ticks, 0),
        "up": ticks(panel.window.y.ticks, 1),
        "enlarged": panel.enlarged and panel.enlarged._asdict(),
        "dots": [
            {
                "number": dot.number,
                "point": dot.point,
                "interval": dot.interval._asdict(),
                "unresolved": dot.unresolved and dot.unresolved._asdict(),
            }
            for dot in panel.dots
        ],
        "stacks": [
            {"number": one.top.number, "point": one.top.point, "under": [dot.number for dot in one.under]}
            for one in panel.stacks
        ],
    }
