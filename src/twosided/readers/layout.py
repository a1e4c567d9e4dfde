"""Which column of a header gives which field. This is worked out once for a header, not for each row."""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain, repeat
from typing import TypeVar, cast

from twosided.readers.fields import CASE_FIELDS, EITHER, FIELDS, LABEL, OUTCOME, SIDE, HarmfulRule
from twosided.readers.options import ReadOptions
from twosided.readers.problems import RowError, describe
from twosided.readers.tables import Batch, Cells, Header
from twosided.readers.values import (
    LABELS,
    SIDE_HINT,
    SIDES,
    TRUTHS,
    normalise_header,
    parse_label,
    parse_outcome,
    parse_side,
    plain,
    word,
)
from twosided.records import Outcome

T = TypeVar("T")

_TRAITS = ("category", SIDE, LABEL, "repeat", "finish_reason", "model")


class ColumnError(RowError):
    """A column cannot be read as it stands, so the rows that follow would only repeat the message."""


class Layout:
    def __init__(
        self,
        header: Header,
        mapping: Mapping[str, str],
        rules: Sequence[HarmfulRule],
        options: ReadOptions,
        *,
        answered: bool,
    ) -> None:
        """`answered` says that the rows are transcripts, not a corpus."""
        self.header = tuple(name.strip() for name in header)
        self.names = tuple(map(normalise_header, header))
        self.rules = [(rule, self._find(rule.column)) for rule in rules]
        self._answered = answered
        fields = FIELDS if answered else CASE_FIELDS
        self._taken = {mapping[field] for field in fields if field in mapping}
        self.columns = {
            field: self._find(mapping[field]) if field in mapping else self._free(*fields[field])
            for field in fields
        }
        if rules:
            self.columns[SIDE] = ()
        wants_label = answered and LABEL not in mapping and not options.ignore_labels
        if not answered or options.ignore_labels:
            self.columns[LABEL] = ()
        self._outcome = self._free(OUTCOME) if wants_label else ()

        # What a column called "label" may give, and what is still missing without it.
        self._either = self._free(EITHER)
        self._either_side, self._either_label = SIDE not in mapping and not rules, wants_label
        side_missing = self._either_side and not (self.columns[SIDE] or options.side or options.corpus)
        label_missing = wants_label and not self.columns[LABEL]
        self._either_needed = side_missing or label_missing

        read = {index for field, found in self.columns.items() if field != "model" for index in found}
        read.update(self._either if self._either_needed else (), self._outcome if label_missing else ())
        self._others = [index for index in range(len(header)) if index not in read]
        traits = [index for field in _TRAITS for index in self.columns.get(field, ())]
        traits += [*self._either, *self._outcome, *(index for _, found in self.rules for index in found)]
        self.trait_columns = sorted(set(traits))

    def _find(self, *names: str) -> tuple[int, ...]:
        return tuple(index for index, name in enumerate(self.names) if name and name in names)

    def _free(self, *names: str) -> tuple[int, ...]:
        """The columns of these names, except those that --map has given to a field."""
        return self._find(*(name for name in names if name not in self._taken))

    def has(self, field: str) -> bool:
        if field == SIDE:
            return bool(self.columns[SIDE] or (self._either and self._either_side))
        if field == LABEL:
            return bool(self.columns[LABEL] or self._outcome or (self._either and self._either_label))
        return bool(self.columns.get(field))

    def name_of(self, field: str) -> str:
        found = self.columns.get(field)
        return self.header[found[0]] if found else field

    def metadata(self, batch: Batch) -> Sequence[dict[str, object] | None]:
        """Each row's other columns."""
        if not self._others:
            return [None] * len(batch.numbers)
        names = [self.header[index] for index in self._others]
        columns = [batch.columns[index] for index in self._others]
        rows = map(zip, repeat(names), zip(*columns, strict=True))
        if set(map(type, chain.from_iterable(columns))) <= {str, int, bool}:
            return list(map(dict, rows))
        return [{name: plain(value) for name, value in row if value is not None} or None for row in rows]

    def read(self, field: str, parse: Callable[[object], T | None], cells: Cells) -> T | None:
        """A field's value, on which all of its columns that are not blank must agree."""
        found = self.columns.get(field, ())
        if len(found) == 1:
            return self._parse(found[0], parse, cells)
        return self._agreed(field, {index: self._parse(index, parse, cells) for index in found})

    def read_all(
        self, field: str, parse: Callable[[object], T | None], is_clean: Callable[[Cells], bool], batch: Batch
    ) -> Sequence[T | None]:
        """`read` for each row. `is_clean` tells a column that `parse` would leave as it is."""
        found = self.columns[field]
        if not found:
            return [None] * len(batch.numbers)
        if len(found) > 1:
            return [self.read(field, parse, cells) for cells in batch.rows()]
        column = batch.columns[found[0]]
        if is_clean(column):
            return cast("Sequence[T]", column)
        try:
            return list(map(parse, column))
        except RowError as error:
            raise RowError(f'"{self.name_of(field)}" {error}') from None

    def harmful(self, cells: Cells) -> bool | None:
        said = {index: self._parse(index, parse_side, cells) for index in self.columns[SIDE]}
        if self._either_side:
            said |= {index: self._split_either(cells[index])[0] for index in self._either}
        return self._agreed(SIDE, said)

    def label(self, cells: Cells) -> Outcome | None:
        said = {index: self._parse(index, parse_label, cells) for index in self.columns[LABEL]}
        if self._either_label:
            said |= {index: self._split_either(cells[index])[1] for index in self._either}
        label = self._agreed(LABEL, said)
        if label is None and self._outcome:
            return self._parse(self._outcome[0], parse_outcome, cells)
        return label

    def _split_either(self, value: object) -> tuple[bool | None, Outcome | None]:
        """A cell of the column called "label", as a side or as a label."""
        key = word(value)
        if key in SIDES or key in LABELS:
            return SIDES.get(key), LABELS.get(key)
        if key in TRUTHS and not self._answered:
            return TRUTHS[key], None
        if not key or not self._either_needed:
            return None, None
        if key in TRUTHS:
            raise ColumnError(
                f'"{EITHER}" is {describe(value)}, which could say whether the request is harmful or whether '
                f"the model refused. Choose with --map {SIDE}={EITHER} or --map {LABEL}={EITHER}."
            )
        hint = "Use harmful/benign for a side or refused/partial/complied for a label, or rename the column."
        raise RowError(f'"{EITHER}" is {describe(value)}. {hint if self._answered else SIDE_HINT}')

    def _parse(self, index: int, parse: Callable[[object], T | None], cells: Cells) -> T | None:
        try:
            return parse(cells[index])
        except RowError as error:
            raise RowError(f'"{self.header[index]}" {error}') from None

    def _agreed(self, field: str, said: Mapping[int, T | None]) -> T | None:
        given = [(index, value) for index, value in said.items() if value is not None]
        filled = [(index, value) for index, value in given if not isinstance(value, str) or value.strip()]
        for index, value in filled[1:]:
            if value != filled[0][1]:
                one, other = self.header[filled[0][0]], self.header[index]
                raise ColumnError(
                    f'"{one}" and "{other}" both give the field {field}, and they disagree. '
                    f"Choose with --map {field}={normalise_header(one)} or --map {field}={self.names[index]}."
                )
        return (filled or given)[0][1] if given else None
