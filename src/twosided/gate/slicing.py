"""Slices in the gate. Each is tested as a category is, and is named as one: "language=de".

A slice's level counts every test of the gate. The sides and categories keep the levels that they have without slices,
since a test that made room for more would let a drop through that it had caught before.
"""

from collections.abc import Container, Iterable, Iterator, Mapping
from functools import cache

from msgspec.structs import replace

from twosided.gate.pairing import Pair
from twosided.rates.slices import one_spelling, slice_name
from twosided.records import OWN_COLUMNS, Column, Run, column_names


class Slicing:
    """Which slices each case is in. It goes by the new run, as its category does."""

    def __init__(self, columns: Mapping[str, Column] = {}, present: Container[str] = ()) -> None:
        """`present` has the new run's cases that lack a value. Any other without one is gone, and may have had one."""
        self.columns = {name: one_spelling(name, column, column) for name, column in columns.items()}
        self._present, self._name = present, cache(slice_name)

    @classmethod
    def of_tags(cls, base: Run, new: Run, names: Iterable[str]) -> "Slicing":
        tags = [name for name in names if name in new.tags]
        blank = {row.id for name in tags for row in new.rows if row.id not in new.tags[name]}

        def of_both(name: str) -> Column:
            earlier = base.tags.get(name, {}).items()
            gone = {
                case: values for case, values in earlier if case not in new.tags[name] and case not in blank
            }
            return {**gone, **new.tags[name]} if gone else new.tags[name]

        return cls({name: of_both(name) for name in tags}, blank)

    def names(self, case: str) -> list[str]:
        none = (None,) * (case in self._present)
        return [self._name(name, v) for name, column in self.columns.items() for v in column.get(case, none)]

    def pairs(self, pairs: Iterable[Pair]) -> Iterator[Pair]:
        """Each pair once for each of its slices, with that as its category."""
        for pair in pairs if self.columns else ():
            yield from (replace(pair, category=name) for name in self.names(pair.id))

    def also(self, pairs: Iterable[Pair]) -> Iterator[Pair]:
        """Each pair in its category too."""
        for pair in pairs:
            yield pair
            yield from self.pairs([pair])


def gated_columns(by: str | Iterable[str]) -> list[str]:
    """Of [gate] by. The sides and categories are tested anyway."""
    return [name for name in column_names(by) if name not in OWN_COLUMNS]
