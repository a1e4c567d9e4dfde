"""Which column of a header gives which field. This is worked out once for a header, not for each row."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

from twosided.errors import InputError
from twosided.readers.conversations import conversation_or_text
from twosided.readers.fields import (
    EITHER,
    FIELD_OF,
    FIELDS,
    LABEL,
    LATER_FIELDS,
    OUTCOME,
    SIDE,
    STEPS,
    VIOLATION,
    describe_columns,
)
from twosided.readers.formats.tables import Header, Named, Table
from twosided.readers.formulas import Formula, formula_of
from twosided.readers.plans import Plan
from twosided.readers.presets import suggestion
from twosided.readers.problems import RowError, ShapeError, describe
from twosided.readers.values import (
    LABELS,
    SIDE_HINT,
    SIDES,
    TRUTHS,
    is_blank,
    normalise_header,
    parse_filled,
    parse_outcome,
    parse_text,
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
_AS_TEXT: Mapping[str, Parser] = {"prompt": parse_filled, "response": parse_text}
_HASHABLE = {str, bool, int, float, type(None)}


def _reader(field: str, column: str, parse: Parser) -> _Reader:
    return field, column, parse, lru_cache(20_000, typed=True)(parse) if field in _FEW_VALUES else parse


class ColumnError(RowError):
    """A column cannot be read as it stands, so the rows that follow would only repeat the message."""


class Layout:
    def __init__(self, header: Header, parsers: Mapping[str, Parser], plan: Plan, found: set[str]) -> None:
        """`found` gains each path, once a row has something there."""
        mapping, rules, options = plan.mapping, plan.rules, plan.options
        self.names = {column: normalise_header(column) for column in header}
        self.plan, self._found = plan, found
        self._by_name = {name: column for column, name in self.names.items() if name}
        self.watched = False  # Whether its rows are to be shown to `Shapes.watch`.
        sources = {
            *(mapping[field] for field in parsers if field in mapping),
            *(rule.column for rule in rules),
        }
        self.formulas = {source: self.formula(source) for source in sources - {""}}
        self.derived = {
            source: formula
            for source, formula in self.formulas.items()
            if not formula.column and any(route.column for route in formula.routes)
        }
        self.rules = [(rule, self._source(rule.column)) for rule in rules]
        self.answered = "response" in parsers
        given = {field: self._source(mapping[field]) for field in parsers if field in mapping}
        self._taken = {self.names.get(column) for columns in given.values() for column in columns}
        self.columns = {f: given[f] if f in given else self._free(*FIELDS[f]) for f in parsers}
        self.as_text = {f for f in _AS_TEXT if given.get(f) and self.formulas[mapping[f]].texts}
        """The fields that a template gives, which are never searched for a conversation."""
        parsers = {**parsers, **{field: _AS_TEXT[field] for field in self.as_text}}
        if plan.prompts_are_chats:
            parse = parsers["prompt"]
            parsers["prompt"] = lambda cell: parse(conversation_or_text(cell, "prompt"))
        if rules:
            self.columns[SIDE] = []
        if not self.answered or options.ignore_labels:
            self.columns[LABEL] = self.columns[VIOLATION] = []
        self._mapped = set(mapping)
        self.has_later = any(self.columns.get(field) for field in LATER_FIELDS)
        self.has_repeats = bool(self.columns.get("repeat")) or mapping.get("model") == ""
        readers = [_reader(field, name, parsers[field]) for field in parsers for name in self.columns[field]]
        self.model_readers = [reader for reader in readers if reader[0] == "model"]
        self.readers = [reader for reader in readers if reader[0] != "model"]

        # Columns called "label" and "outcome" give what they can, and are metadata unless they are needed.
        wants_side = SIDE not in mapping and not rules
        wants_label = self.answered and LABEL not in mapping and not options.ignore_labels
        side_missing = wants_side and not (self.columns[SIDE] or options.side or options.corpus)
        label_missing = wants_label and not self.columns[LABEL]
        either = self._free(EITHER)
        self._either_needed = side_missing or label_missing
        outcome = self._free(OUTCOME) if wants_label else []
        self.outcome_readers = [_reader(LABEL, column, parse_outcome) for column in outcome[:1]]
        read = {column for _, column, *_ in self.readers}
        read.update(either if self._either_needed else (), outcome if label_missing else ())
        # What a formula reads stays metadata, unless that would take the name of a field or repeat a response.
        self._used = {route.column for formula in self.derived.values() for route in formula.routes}
        read.update(column for column in self._used if column and self.names[column] in FIELD_OF)
        if self.derived.get(answer := mapping.get("response", "")):
            read.update(route.column or "" for route in self.derived[answer].routes)
        self._others = {column: column.strip() for column in header if column not in read}
        self.readers += [_reader(SIDE, column, self._either_side) for column in either if wants_side]
        self.readers += [_reader(LABEL, column, self._either_label) for column in either if wants_label]

    def _find(self, *names: str) -> list[str]:
        return [column for column, name in self.names.items() if name and name in names]

    def formula(self, written: str) -> Formula:
        return formula_of(written, self._by_name)

    def _source(self, written: str) -> list[str]:
        """A formula's value goes into a row as a further cell, under the formula's own text."""
        formula = self.formulas.get(written)
        if formula and formula.column:
            return self._find(self.names[formula.column])
        return [written] if written in self.derived else []

    def with_formulas(self, cells: Named) -> Named:
        row = dict(cells)
        for source, formula in self.derived.items():
            found = [route.follow(cells) for route in formula.routes]
            for route, value in zip(formula.routes, found, strict=True):
                if value is not None:
                    self._found.add(route.written)
            try:
                row[source] = formula.value(found)
            except RowError as error:
                raise RowError(f'"{source}" {error}') from None
        return row

    def _free(self, *names: str) -> list[str]:
        """The columns of these names, except those that --map has given to a field."""
        return self._find(*(name for name in names if name not in self._taken))

    def has(self, *fields: str) -> bool:
        """Whether a column can give any of these."""
        return any(field in fields for field, *_ in self.readers + self.outcome_readers)

    def reads(self, field: str) -> bool:
        """Whether a column with this field's name would be read as it."""
        return field in self.columns and field not in self._mapped

    @property
    def unread(self) -> dict[str, str]:
        """The columns that nothing reads, with their normalised names."""
        return {column: self.names[column] for column in self._others if column not in self._used}

    def is_null(self, field: str, cells: Named) -> bool:
        """Whether a row that gives no value for the field at least has its column."""
        return any(column in cells for column in self.columns[field])

    def pooled_model(self, cells: Named) -> str | None:
        """What the row names, where --map model= has pooled the models."""
        return next((str(cells[column]) for column in self._find("model") if cells.get(column)), None)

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
        return self.read(cells, self.model_readers).get("model")

    def read(self, cells: Named, readers: Sequence[_Reader]) -> Parsed:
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


def check_columns(table: Table, layout: Layout) -> None:
    """Whether the file has the columns that are needed, which is said once and not for each row."""
    plan, options = layout.plan, layout.plan.options

    def missing(what: str, fix: str) -> InputError:
        preset = "" if plan.preset else suggestion(table.name, layout.names.values())
        told = (f"{table.name} has no {what}.", preset, fix, describe_columns(table.header))
        return InputError(" ".join(filter(None, told)))

    for field, source in plan.asked.items():
        for route in layout.formula(source).routes if source and table.complete else ():
            if route.column is None:
                where = "its map in twosided.toml" if source in (table.settings.map or {}).values() else None
                raise missing(f'column "{route.written}"', f"Check {where or f'--map {field}={source}'}.")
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
