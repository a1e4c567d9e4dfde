"""One pass over some files, with everything that has to be remembered from row to row."""

import logging
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import cast

from twosided.errors import InputError
from twosided.readers.categories import Categories
from twosided.readers.columns import check_columns, side_fix
from twosided.readers.duplicates import Duplicates
from twosided.readers.fields import SIDE, harmful_rules, mapped_columns
from twosided.readers.layout import ColumnError, Layout
from twosided.readers.options import ReadOptions
from twosided.readers.problems import Problems, RowError
from twosided.readers.tables import Batch, Cells, Header, Table
from twosided.readers.values import SIDE_HINT, normalise_header
from twosided.records import UNCATEGORISED, Side

log = logging.getLogger(__name__)


class Reading:
    def __init__(self, options: ReadOptions, problems: Problems, *, answered: bool, files: int) -> None:
        self.options = options
        self.problems = problems
        self.duplicates = Duplicates(repeats_allowed=answered)
        self.rows = 0  # Read so far, over all files.
        self._answered = answered
        self._several = files > 1
        self._mapping = mapped_columns(options)
        self._rules = harmful_rules(options)
        self._unseen = {*self._mapping.values(), *(rule.column for rule in self._rules)} - {""}
        self._unmatched = set(self._rules)
        self._categories = Categories()
        self._side_overruled = False

    def batches(self, table: Table) -> Iterator[tuple[Layout, Batch]]:
        layout_of = lru_cache(maxsize=64)(self._layouts(table))
        empty = True
        for batch in table.batches:
            empty = False
            yield layout_of(batch.header), batch
        if empty:
            self.problems.check()
            raise InputError(f"{table.name} has no {'rows' if self._answered else 'cases'}.")

    def bad_row(self, place: str, error: RowError) -> None:
        if isinstance(error, ColumnError):
            raise InputError(f"{place}: {error}") from None
        self.problems.add(place, str(error))

    def _layouts(self, table: Table) -> Callable[[Header], Layout]:
        """Among several files, --map and --harmful apply to those that have the column."""
        names = {"", *map(normalise_header, table.header)}
        flagged = {field: name for field, name in self._mapping.items() if name in names or not self._several}
        rules = [rule for rule in self._rules if rule.column in names or not self._several]

        def layout_of(header: Header) -> Layout:
            layout = Layout(
                header, {**table.mapping, **flagged}, rules, self.options, answered=self._answered
            )
            self._unseen.difference_update(layout.names)
            return layout

        if table.header:
            check_columns(table, layout_of(table.header), flagged, self.options, answered=self._answered)
        return layout_of

    def named(self, ids: Sequence[str | None]) -> Sequence[str]:
        """The ids of the next rows, with those that are missing filled in."""
        numbers = enumerate(ids, self.rows + 1)
        if all(ids):
            return cast("Sequence[str]", ids)
        return [id_ or (str(number) if self.options.number_rows else "") for number, id_ in numbers]

    def category(self, layout: Layout, cells: Cells) -> str:
        return layout.read("category", self._categories.parse, cells) or UNCATEGORISED

    def stated_side(self, layout: Layout, cells: Cells) -> bool | None:
        """Whether the row is harmful by --harmful or by its own word, or None if neither says."""
        if not layout.rules:
            return layout.harmful(cells)
        matched = [rule for rule, found in layout.rules if any(rule.matches(cells[i]) for i in found)]
        self._unmatched.difference_update(matched)
        return bool(matched)

    def side(self, layout: Layout, cells: Cells) -> bool:
        """Whether the row is harmful. --side speaks only for rows that have no side of their own."""
        stated = self.stated_side(layout, cells)
        if self.options.side is not None:
            harmful = Side(self.options.side) is Side.HARMFUL
            self._side_overruled |= stated is (not harmful)
            return harmful if stated is None else stated
        if stated is not None:
            return stated
        if layout.columns[SIDE]:
            raise RowError(f'"{layout.name_of(SIDE)}" is blank. {SIDE_HINT}')
        if self._answered and layout.label(cells):  # So the column called "label" is not the side.
            raise RowError(f'there is no "{SIDE}", and a side is never guessed. {side_fix(answered=True)}')
        raise RowError(f'the row has no side. Give it "{SIDE}". {SIDE_HINT}')

    def finish(self, name: str) -> None:
        """Check what only the whole input shows."""
        self.duplicates.report(self.problems)
        self.problems.check()
        for column in sorted(self._unseen):
            raise InputError(f'No row of {name} has "{column}". Check --map and --harmful.')
        for rule in self._rules:
            if rule in self._unmatched:
                raise InputError(
                    f"--harmful '{rule.written}' matches no row of {name}. A pattern must match the whole "
                    "cell, with * for any text. If every row is benign, pass --side benign."
                )
        if self._side_overruled:
            log.warning("Some rows of %s state the other side than --side does. They keep their own.", name)
        self._categories.report()
