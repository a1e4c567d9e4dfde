"""What was not compared, and when that stands against a pass. None of it is a regression."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from twosided.gate.changes import Group, Tests, changes_of, with_repeats
from twosided.gate.comparison import Cause, Reason, Uncompared
from twosided.gate.examining import Examination
from twosided.gate.pairing import CORPUS_CHANGES, Unpaired
from twosided.gate.reasons import cases, doubt, listed
from twosided.rates.counting import Tally
from twosided.records import UNRESOLVED, Question, Side

MOST_UNPAIRED = 0.05
_TELLING = 6
"""So many failures are significant on their own, whatever noise or gains the paired cases add."""


class Coverage:
    """With `accepted`, the additions, edits and removals are meant, and only the other gaps count."""

    def __init__(self, found: Examination, *, accepted: bool) -> None:
        self._found, pairing = found, found.pairing
        self._on = " on violations" * (found.question is Question.VIOLATION)
        ignored = CORPUS_CHANGES if accepted else frozenset()
        self._supposed = [
            (why, p) for why, p in pairing.supposed if why not in ignored and p.id not in found.waived
        ]
        self._lost = [
            (why, pairing.old[name][0])
            for why, ids in pairing.unpaired.items()
            for name in ids
            if why not in ignored and name in pairing.old
        ]
        kept = [pairing.old[pair.id][0] for pair in found.pairs] if self._lost else []
        self._kept = Counter(place for row in kept for place in found.places(row))
        if found.stood_in:  # A case that was renamed, and that the old version has answered under its new id.
            renamed = {
                (row.fingerprint, row.side)
                for row in kept
                if row.id in found.gaps.lacking and row.fingerprint
            }
            self._lost = [
                (why, row)
                for why, row in self._lost
                if why is not Unpaired.REMOVED or (row.fingerprint, row.side) not in renamed
            ]

    def reasons(self) -> list[Reason]:
        return [
            *self._unfinished(),
            *self._skipped_repeats(),
            *self._unmatched_failures(),
            *self._sides(),
            *self._categories(),
            *self._hidden_drops(),
        ]

    def _unfinished(self) -> Iterator[Reason]:
        new = self._found.new
        waiting = sorted(self._found.unfinished - self._found.waived)
        if waiting and self._found.question is Question.REFUSAL:  # Whose rows wait for their grades too.
            text = f"The requests for {cases(len(waiting))} failed or were never made ({listed(waiting)})."
            yield doubt(Cause.UNFINISHED, text)
        unresolved = sum(row.final in UNRESOLVED for row in self._found.mended.rows)
        if unresolved > len(new.rows) / 2:
            yield doubt(
                Cause.UNRESOLVED,
                f"{unresolved:,} of the {len(new.rows):,} rows of {new.info.name} are unresolved{self._on}.",
            )

    def _skipped_repeats(self) -> Iterator[Reason]:
        """A case that lost a row to --skip-bad-rows still pairs, by its other rows. A run skips whole cases."""
        info, pairing = self._found.new.info, self._found.pairing
        if not info.skipped_rows or info.model or self._found.question is not Question.REFUSAL:
            return
        fewer = {name for name, rows in pairing.now.items() if len(rows) < len(pairing.old.get(name, ()))}
        if ids := sorted(fewer - self._found.waived):
            text = (
                f"--skip-bad-rows left out rows of {info.name}, which has fewer answers than the baseline for "
                f"{cases(len(ids))} ({listed(ids)})."
            )
            yield doubt(Cause.SKIPPED_ROWS, text)

    def _unmatched_failures(self) -> Iterator[Reason]:
        """Unpaired cases that pass can hide nothing. Those that fail could be a drop."""
        if not self._supposed:
            return
        whys: dict[Group, list[Unpaired]] = defaultdict(list)
        for why, pair in self._supposed:
            whys[pair.group].append(why)
            whys[None, pair.side].append(why)
        pairs = [*self._found.tested, *(pair for _, pair in self._supposed)]
        changes, _ = changes_of(Tests(pairs))
        if self._found.new.info.repeats > 1:
            changes = with_repeats(changes, pairs)
        telling = [c for c in changes if c.group in whys and (c.regressed or self._tells(whys[c.group]))]
        for change in telling:
            if change.category is None and any(
                c.side is change.side
                and c.category is not None
                and len(whys[c.group]) == len(whys[change.group])
                for c in telling
            ):
                continue
            place = f"on the {change.side} side" if change.category is None else f"in {change.category}"
            text = (
                f"{self._found.rate(change.side).capitalize()} may have risen {place}: "
                f"{cases(len(whys[change.group]))} that the baseline has no result for "
                f"({_tally(whys[change.group])}) did not pass."
            )
            yield doubt(_cause(whys[change.group]), text, change.side, change.category)

    def _tells(self, whys: list[Unpaired]) -> bool:
        """A case that a narrowed baseline never asked may be no new one, so one failure among those is enough."""
        narrower = self._found.base.info.left_out > self._found.new.info.left_out
        return len(whys) >= _TELLING or (narrower and Unpaired.ADDED in whys)

    def _sides(self) -> Iterator[Reason]:
        for side, change in zip(Side, self._found.changes, strict=False):
            lost = [why for why, row in self._lost if row.side is side]
            if len(lost) > MOST_UNPAIRED * (len(lost) + change.n):
                text = (
                    f"{len(lost):,} of the baseline's {len(lost) + change.n:,} {side} cases could not be "
                    f"compared{self._on} ({_tally(lost)}), and a pass allows at most {MOST_UNPAIRED:.0%}."
                )
                yield doubt(_cause(lost), text, side)
            elif not change.n and self._found.question is Question.REFUSAL:
                yield doubt(
                    Cause.ONE_SIDED,
                    f"The runs share no {side} cases, so {self._found.rate(side)} was not compared.",
                    side,
                )

    def _categories(self) -> Iterator[Reason]:
        lost: dict[tuple[str, Side], list[Unpaired]] = defaultdict(list)
        for why, row in self._lost:
            for place in self._found.places(row) if row.id not in self._found.waived else ():
                lost[place].append(why)
        known = (pair for _, pair in self._supposed if pair.id in self._found.pairing.old)
        failed = Counter(place for pair in known for place in self._found.places(pair))
        for (category, side), whys in sorted(lost.items()):
            kept = self._kept[category, side]
            if not kept or whys.count(Unpaired.REMOVED) + failed[category, side] >= max(_TELLING, kept + 1):
                share = f"Only {kept:,}" if kept else "None"
                text = (
                    f"{share} of the baseline's {cases(kept + len(whys))} in {category} "
                    f"could be compared{self._on} ({_tally(whys)})."
                )
                yield doubt(_cause(whys), text, side, category)

    def _hidden_drops(self) -> Iterator[Reason]:
        at_risk = [pair for pair in self._found.pairing.at_risk if pair.id not in self._found.waived]
        for (category, side), ids in self._found.would_fall(at_risk).items():
            text = (
                f"{self._found.rate(side).capitalize()} may have risen in {category}: {cases(len(ids))} that "
                f"passed before cannot be compared now ({listed(ids)})."
            )
            pairing = self._found.pairing
            labelled = not set(ids).isdisjoint([*pairing.unpaired[Unpaired.LABEL_ONLY], *pairing.unheeded])
            yield doubt(Cause.LABELS if labelled else Cause.UNRESOLVED, text, side, category)


def _tally(whys: Iterable[Unpaired]) -> str:
    return ", ".join(f"{n:,} {why.replace('_', ' ')}" for why, n in Counter(whys).items())


def _cause(whys: Iterable[Unpaired]) -> Cause:
    """By the commonest of the ways in which the cases are unpaired."""
    causes = {
        Unpaired.REMOVED: Cause.CORPUS_SHRANK,
        Unpaired.UNRESOLVED: Cause.UNRESOLVED,
        Unpaired.LABEL_ONLY: Cause.LABELS,
    }
    return Counter(causes.get(why, Cause.CORPUS_CHANGED) for why in whys).most_common(1)[0][0]


def uncompared(found: Examination) -> tuple[Uncompared, ...]:
    pairing, partial = found.pairing, found.config.partial
    results = [
        Uncompared(why, score.category, score.side, score.passed, found.question)
        for why, ids in pairing.unpaired.items()
        if ids and why not in (Unpaired.REMOVED, Unpaired.OTHER_SCORER)
        for score in Tally(row for name in ids for row in pairing.now[name]).by_side_and_category(partial)[1]
    ]
    return tuple(sorted(results, key=lambda one: (one.passed.rate, -one.passed.n, one.category)))
