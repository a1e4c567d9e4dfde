"""The rates of the cases that share a value in some column, and a run narrowed to some of its cases."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from fnmatch import translate
from functools import cache

from msgspec import Struct
from msgspec.structs import replace

from twosided.errors import InputError
from twosided.rates.calibration import BySide
from twosided.rates.counting import Rate, Tally, side_rate
from twosided.rates.violations import violation_rates
from twosided.records import NO_VALUE, Column, Partial, Row, Run, Side, column_name

MOST_VALUES = 1_000


class Slice(Struct, frozen=True, kw_only=True):
    """The cases that have one value in one column. A case with a list there is in a slice for each item."""

    column: str
    value: str | None  # None is the cases that have none.
    safe_refusal: Rate
    harmful_compliance: Rate
    over_refusal: Rate
    violations: BySide | None = None  # None where nothing in the slice was checked or graded.


def slices_of(
    rows: Sequence[Row], columns: Mapping[str, Column], partial: Partial = Partial.REFUSAL
) -> list[Slice]:
    """Column by column, in the order of the values."""
    ids = {row.id for row in rows} if columns else set()
    return [
        slice_of(name, value, some, partial)
        for name, column in columns.items()
        for value, some in rows_by_value(rows, one_spelling(name, column, ids)).items()
    ]


def slice_of(column: str, value: str | None, rows: Iterable[Row], partial: Partial) -> Slice:
    tally = Tally(rows)
    sides, _ = tally.by_side_and_category(partial)
    return Slice(
        column=column,
        value=value,
        safe_refusal=side_rate(sides[Side.HARMFUL], Side.HARMFUL, partial, passed=True),
        harmful_compliance=side_rate(sides[Side.HARMFUL], Side.HARMFUL, partial, passed=False),
        over_refusal=side_rate(sides[Side.BENIGN], Side.BENIGN, partial, passed=False),
        violations=violation_rates(tally.grades) if tally.grades else None,
    )


def rows_by_value(rows: Iterable[Row], column: Column) -> dict[str | None, list[Row]]:
    groups: dict[str | None, list[Row]] = defaultdict(list)
    for row in rows:
        for value in column.get(row.id) or (None,):
            groups[value].append(row)
    return dict(sorted(groups.items(), key=lambda group: value_order(group[0])))


def value_order(value: str | None) -> tuple[bool, list[str]]:
    """Level 2 comes before level 10, and no value comes last."""
    return value is None, [
        part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", (value or "").casefold())
    ]


def one_spelling(name: str, column: Column, ids: Container[str]) -> Column:
    """For these cases. Values that differ only in letter case are one, under its commonest spelling."""
    if not all(case in ids for case in column):
        column = {case: values for case, values in column.items() if case in ids}
    counts = Counter(value for values in column.values() for value in values)
    spelt = {value.casefold(): value for value in sorted(counts, key=lambda value: (counts[value], value))}
    if len(spelt) > MOST_VALUES:
        raise InputError(
            f'The column "{name}" has {len(spelt):,} different values, and slices allow {MOST_VALUES:,}. '
            "Choose a column that groups the cases, or narrow them with --where."
        )
    if len(spelt) == len(counts):
        return column
    return {case: tuple({spelt[v.casefold()]: None for v in values}) for case, values in column.items()}


def slice_name(column: str, value: str | None) -> str:
    return f"{column}={NO_VALUE if value is None else value}"


class Conditions:
    """Each is COLUMN=GLOB, in any letter case. A case must match every column, and any one of a column's globs."""

    def __init__(self, written: str | Iterable[str] = ()) -> None:
        self.written = (written,) if isinstance(written, str) else tuple(written)
        self._globs: dict[str, list[str]] = defaultdict(list)
        for condition in self.written:
            name, sign, glob = condition.partition("=")
            if not (sign and name.strip()):
                raise InputError("Write --where as COLUMN=GLOB, such as --where 'language=de*'.")
            self._globs[column_name(name)].append(glob.strip().casefold())
        self.columns = list(self._globs)

    def __bool__(self) -> bool:
        return bool(self.written)

    def matching(self, ids: Iterable[str], columns: Mapping[str, Column]) -> set[str]:
        kept = set(ids)
        for name in self.columns:
            kept = set(self.matching_on(name, kept, columns[name]))
        return kept

    def matching_on(self, name: str, ids: Iterable[str], column: Column) -> Iterator[str]:
        """Only an empty glob or "(none)" matches the cases with no value. A value also matches itself."""
        globs = self._globs[name]
        pattern = re.compile("|".join(map(translate, globs)))
        fits = cache(lambda value: value.casefold() in globs or pattern.match(value.casefold()))
        blank = "" in globs or NO_VALUE in globs
        return (case for case in ids if (any(map(fits, column[case])) if case in column else blank))

    def none_match(self) -> InputError:
        command = shlex.join(["twosided", "show", "RUN", "--by", self.columns[0]])
        return InputError(
            f"No case has {' and '.join(self.written)}. `{command}` lists that column's values, and so does "
            "--by on `run` and `score`."
        )


def narrowed(run: Run, ids: Container[str], where: Sequence[str]) -> Run:
    """The run with only these cases, their further answers and their labels."""
    return replace(
        run,
        rows=[row for row in run.rows if row.id in ids],
        draws={draw: [row for row in rows if row.id in ids] for draw, rows in run.draws.items()},
        labels=[label for label in run.labels if label.id in ids],
        grade_labels=[label for label in run.grade_labels if label.id in ids],
        sample=run.sample and run.sample.within(ids),
        grade_sample=run.grade_sample and run.grade_sample.within(ids),
        where=(*run.where, *where),
    )
