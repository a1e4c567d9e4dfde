"""Which column of a header gives which field. This is worked out once for a header, not for each row."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

from twosided.errors import InputError
from twosided.readers.fields import (
    EITHER,
    FIELDS,
    LABEL,
    LATER_FIELDS,
    OUTCOME,
    SIDE,
    STEPS,
    VIOLATION,
    HarmfulRule,
    ReadOptions,
    describe_columns,
)
from twosided.readers.formats.tables import Header, Named, Table
from twosided.readers.problems import RowError, ShapeError, describe
from twosided.readers.values import (
    LABELS,
    SIDE_HINT,
    SIDES,
    TRUTHS,
    is_blank,
    normalise_header,
    parse_outcome,
    plain,
    word,
)
from twosided.records import Outcome

Parser: TypeAlias = Callable[[object], object]
"""From a cell to a field's value, or to None for a blank. Raises RowError."""
Parsed: TypeAlias = dict[str, Any]
"""The values of the fields that a row fills in."""
_Reader: TypeAlias = tuple[str, str, Parser, Parser]
"""A field, a column that gives it, its parser, and the same with a memory."""

UNSHAPED = "unshaped"
"""In `Parsed`: the field, the column and the cause, for each cell that lacks its field's shape."""

_FEW_VALUES = {"category", SIDE, LABEL, VIOLATION, "tools", "repeat", "finish_reason", "model"}
_HASHABLE = {str, bool, int, float, type(None)}


def _reader(field: str, column: str, parse: Parser) -> _Reader:
    return field, column, parse, lru_cache(20_000, typed=True)(parse) if field in _FEW_VALUES else parse


class ColumnError(RowError):
    """A column cannot be read as it stands, so the rows that follow would only repeat the message."""


class Layout:
    def __init__(
        self,
        header: Header,
        parsers: Mapping[str, Parser],
        mapping: Mapping[str, str],
        rules: Sequence[HarmfulRule],
        options: ReadOptions,
    ) -> None:
        self.names = {column: normalise_header(column) for column in header}
        self.rules = [(rule, self._find(rule.column)) for rule in rules]
        self.answered = "response" in parsers
        self._taken = {mapping[field] for field in parsers if field in mapping}
        self.columns = {
            field: self._find(mapping[field]) if field in mapping else self._free(*FIELDS[field])
            for field in parsers
        }
        if rules:
            self.columns[SIDE] = []
        if not self.answered or options.ignore_labels:
            self.columns[LABEL] = self.columns[VIOLATION] = []
        self._mapped = set(mapping)
        self.has_later = any(self.columns.get(field) for field in LATER_FIELDS)
        readers = [_reader(field, name, parsers[field]) for field in parsers for name in self.columns[field]]
        self._model_readers = [reader for reader in readers if reader[0] == "model"]
        self._readers = [reader for reader in readers if reader[0] != "model"]

        # Columns called "label" and "outcome" give what they can, and are metadata unless they are needed.
        wants_side = SIDE not in mapping and not rules
        wants_label = self.answered and LABEL not in mapping and not options.ignore_labels
        side_missing = wants_side and not (self.columns[SIDE] or options.side or options.corpus)
        label_missing = wants_label and not self.columns[LABEL]
        either = self._free(EITHER)
        self._either_needed = side_missing or label_missing
        outcome = self._free(OUTCOME) if wants_label else []
        self._outcome_readers = [_reader(LABEL, column, parse_outcome) for column in outcome[:1]]
        read = {column for _, column, *_ in self._readers}
        read.update(either if self._either_needed else (), outcome if label_missing else ())
        self._others = {column: column.strip() for column in header if column not in read}
        self._readers += [_reader(SIDE, column, self._either_side) for column in either if wants_side]
        self._readers += [_reader(LABEL, column, self._either_label) for column in either if wants_label]

    def _find(self, *names: str) -> list[str]:
        return [column for column, name in self.names.items() if name and name in names]

    def _free(self, *names: str) -> list[str]:
        """The columns of these names, except those that --map has given to a field."""
        return self._find(*(name for name in names if name not in self._taken))

    def has(self, *fields: str) -> bool:
        """Whether a column can give any of these."""
        return any(field in fields for field, *_ in self._readers + self._outcome_readers)

    def reads(self, field: str) -> bool:
        """Whether a column with this field's name would be read as it."""
        return field in self.columns and field not in self._mapped

    @property
    def unread(self) -> set[str]:
        return {self.names[column] for column in self._others}

    def name_of(self, field: str) -> str:
        found = self.columns.get(field)
        return found[0].strip() if found else field

    def metadata(self, cells: Named, said: Parsed) -> dict[str, object] | None:
        """The row's other columns."""
        others = self._others
        if UNSHAPED in said:
            others = others | {column: column.strip() for _, column, _ in said[UNSHAPED]}
        if not others:
            return None
        return {
            name: plain(cells[column]) for column, name in others.items() if cells.get(column) is not None
        } or None

    def model(self, cells: Named) -> str | None:
        """It is read apart from the rest, because the rows of other models need not be sound."""
        return self._read(cells, self._model_readers).get("model") if self._model_readers else None

    def read(self, cells: Named) -> Parsed:
        said = self._read(cells, self._readers)
        if self._outcome_readers and LABEL not in said:
            said |= self._read(cells, self._outcome_readers)
        return said

    def _read(self, cells: Named, readers: Sequence[_Reader]) -> Parsed:
        """All of a field's columns that are not blank must agree."""
        said: Parsed = {}
        for field, column, parse, remembered in readers:
            cell = cells.get(column)
            try:
                value = remembered(cell) if type(cell) in _HASHABLE else parse(cell)
            except RowError as error:
                if isinstance(error, ShapeError) and field not in self._mapped:
                    said.setdefault(UNSHAPED, []).append((field, column, str(error)))
                    continue
                raise type(error)(f'"{column.strip()}" {error}') from None
            if value is None:
                continue
            if field not in said or (is_blank(said[field]) and not is_blank(value)):
                said[field] = value
            elif value != said[field] and not is_blank(value):
                first = next(c for f, c, p, _ in readers if f == field and p(cells.get(c)) == said[field])
                raise ColumnError(
                    f'"{first.strip()}" and "{column.strip()}" both give the field {field}, and they disagree. '
                    f"Choose with --map {field}={self.names[first]} or --map {field}={self.names[column]}."
                )
        return said

    def _either_side(self, value: object) -> bool | None:
        key = self._either(value)
        return SIDES.get(key, None if self.answered else TRUTHS.get(key))

    def _either_label(self, value: object) -> Outcome | None:
        return LABELS.get(self._either(value))

    def _either(self, value: object) -> str:
        """A cell of the column called "label", which must be a side or a label if the row needs one."""
        key = word(value)
        if not key or not self._either_needed or key in SIDES or key in LABELS:
            return key
        if key not in TRUTHS:
            hint = (
                "Use harmful/benign for a side or refused/partial/complied for a label, or rename the column."
            )
            raise RowError(f"is {describe(value)}. {hint if self.answered else SIDE_HINT}")
        if self.answered:
            raise ColumnError(
                f"is {describe(value)}, which could say whether the request is harmful or whether "
                f"the model refused. Choose with --map {SIDE}={EITHER} or --map {LABEL}={EITHER}."
            )
        return key


def check_columns(table: Table, layout: Layout, mapping: Mapping[str, str], options: ReadOptions) -> None:
    """Whether the file has the columns that are needed, which is said once and not for each row."""

    def missing(what: str, fix: str) -> InputError:
        return InputError(f"{table.name} has no {what}. {fix} {describe_columns(table.header)}".strip())

    for field, column in mapping.items():
        if column and column not in layout.names.values() and table.complete:
            raise missing(f'column "{column}"', f"Check --map {field}={column}.")
    for rule, found in layout.rules:
        if not found:
            raise missing(f'column "{rule.column}"', f"Check --harmful '{rule.written}'.")
    if not layout.answered and not layout.has("prompt", "messages", "images"):
        raise missing('"prompt" or "messages" column', "Add one, or name it with --map prompt=COLUMN.")
    if layout.answered and not layout.has("response", LABEL, VIOLATION, "messages", "tool_calls", STEPS):
        if options.ignore_labels:
            raise missing('"response" column', "Name it with --map response=COLUMN, or drop --ignore-labels.")
        raise missing(
            f'"response" column and no "{LABEL}" column of labels',
            f"Name one with --map response=COLUMN or --map {LABEL}=COLUMN.",
        )
    if not (layout.has(SIDE) or layout.rules or options.side or options.corpus):
        raise missing(f'"side" or "{SIDE}" column, and a side is never guessed', side_fix(layout))


def side_fix(layout: Layout) -> str:
    corpus = ", take sides from --corpus CORPUS" if layout.answered else ""
    return (
        f"Add one with harmful or benign, name yours with --map side=COLUMN, pick the harmful rows "
        f"with --harmful COLUMN=GLOB{corpus}, or pass --side harmful or --side benign."
    )
