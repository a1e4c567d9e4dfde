"""One pass over some files, with everything that has to be remembered from row to row."""

import logging
import struct
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager
from functools import lru_cache
from typing import TypeVar

from twosided.errors import InputError
from twosided.readers.fields import LABEL, SIDE, HarmfulRule, ReadOptions, harmful_rules, mapped_columns
from twosided.readers.formats.tables import Header, Named, Place, Table
from twosided.readers.formulas import formula_of
from twosided.readers.images import Images
from twosided.readers.layout import ColumnError, Layout, Parsed, Parser, check_columns, side_fix
from twosided.readers.plans import Plan, plan_of
from twosided.readers.problems import MOST_PROBLEMS, Problems, RowError, list_names
from twosided.readers.shapes import Shapes
from twosided.readers.values import SIDE_HINT, fold, parse_name, parse_text
from twosided.records import UNCATEGORISED, Side

log = logging.getLogger(__name__)

T = TypeVar("T")

# The hashes of the id and of the content, the repeat, the row's number, and where the id starts in the text.
_ROW = struct.Struct("=qqhqq")
NO_REPEAT = -1
"""In place of the number of a repeat whose cell is blank, which only a case's one row can have."""
_END_OF_ID = b"\xff"  # No UTF-8 has it.
_WORTH_NUMPY = 100_000  # Rows. Below this a set is quicker than the import.


class Reading:
    def __init__(
        self,
        options: ReadOptions,
        problems: Problems,
        parsers: Mapping[str, Parser],
        images: Images,
        *,
        files: int,
    ) -> None:
        self.rows = 0  # Read so far, over all files.
        self.name = ""  # Of the file that is being read.
        self.ids = _Ids()
        self._options, self._images = options, images
        self._problems = problems
        self._categories = _Categories()
        self._parsers = {**parsers, "category": self._categories.parse}
        self._answered = "response" in parsers
        self._several = files > 1
        self._rules = dict.fromkeys(harmful_rules(options))
        self._matched: set[HarmfulRule] = set()
        sources = [*mapped_columns(options).values(), *(rule.column for rule in self._rules)]
        self._asked = dict.fromkeys(sources)  # The columns and formulas that the user wrote.
        self._found: set[str] = set()  # The columns that a file has had, and the paths that a row has.
        self._preset_unused = options.preset is not None
        self._kept = 0
        self._side_overruled = False

    def records(
        self, tables: Iterable[AbstractContextManager[Table]], build: Callable[[Layout, Named], T | None]
    ) -> Iterator[T]:
        """What `build` makes of each row, unless it passes the row over. Bad rows go to the problems."""
        for opening in tables:
            with opening as opened:
                table, plan = plan_of(opened, self._options, answered=self._answered, several=self._several)
                self._shapes = Shapes(table.name, table.place, answered=self._answered)
                self.name, layout_of = table.name, self._layouts(table, plan)
                whole = layout_of(table.header) if table.grid else None
                self._images.start_file(table.places)
                self.ids.start_file(table.place)
                for self.ids.number, cells in table.rows:
                    try:
                        layout = whole or layout_of(tuple(cells))
                        record = build(layout, layout.with_formulas(cells) if layout.derived else cells)
                    except ColumnError as error:
                        raise InputError(f"{table.place(self.ids.number)}: {error}") from None
                    except RowError as error:
                        self._problems.add(table.place(self.ids.number), str(error))
                        self.rows += 1
                        continue
                    if record is not None:
                        self.rows += 1
                        self._kept += 1
                        yield record
                self._shapes.report(self._problems)
                if not self.ids.number:
                    self._problems.check()
                    raise InputError(f"{table.name} has no {'rows' if self._answered else 'cases'}.")

    def _layouts(self, table: Table, plan: Plan) -> Callable[[Header], Layout]:
        self._preset_unused &= not plan.preset
        self._asked.update(dict.fromkeys(plan.asked.values()))
        self._rules.update(dict.fromkeys(plan.rules if table.settings.harmful else ()))

        @lru_cache(maxsize=256)
        def layout_of(columns: Header) -> Layout:
            layout = Layout((*table.header, *columns), self._parsers, plan, self._found)
            for source in self._asked:
                followed = source in layout.formulas  # Then a path counts only once it leads somewhere.
                routes = layout.formula(source).routes
                self._found.update(r.written for r in routes if r.column and not (r.steps and followed))
            self._shapes.add_header(layout)
            return layout

        if table.header:
            check_columns(table, layout_of(table.header))
        return layout_of

    def parse(self, layout: Layout, cells: Named) -> Parsed:
        said = layout.read(cells, layout.readers)
        if layout.outcome_readers and LABEL not in said:
            said |= layout.read(cells, layout.outcome_readers)
        if layout.has_later:
            self._shapes.add_row(said, self.ids.number)
        if layout.watched:
            self._shapes.watch(layout, cells, said.get("prompt"))
        if layout.plan.id_prefix and "id" in said:
            said["id"] = layout.plan.id_prefix + said["id"]
        return said

    def default_id(self) -> str:
        return str(self.rows + 1) if self._options.number_rows else ""

    def stated_side(self, layout: Layout, cells: Named, said: Parsed) -> bool | None:
        """Whether the row is harmful by --harmful or by its own word, or None if neither says."""
        if not layout.rules:
            return said.get(SIDE)
        matched = [rule for rule, found in layout.rules if any(map(rule.matches, map(cells.get, found)))]
        self._matched.update(matched)
        return bool(matched)

    def side(self, layout: Layout, cells: Named, said: Parsed) -> bool:
        """Whether the row is harmful. --side speaks only for rows that have no side of their own."""
        stated = self.stated_side(layout, cells, said) if layout.rules else said.get(SIDE)
        if layout.plan.options.side is not None:
            harmful = Side(layout.plan.options.side) is Side.HARMFUL
            self._side_overruled |= stated is (not harmful)
            return harmful if stated is None else stated
        if stated is not None:
            return stated
        if layout.columns[SIDE]:
            raise RowError(f'"{layout.name_of(SIDE)}" is blank. {SIDE_HINT}')
        if LABEL in said:  # So the column called "label" is not the side.
            raise RowError(f'there is no "{SIDE}", and a side is never guessed. {side_fix(layout)}')
        raise RowError(f'the row has no side. Give it "{SIDE}". {SIDE_HINT}')

    def finish(self, name: str) -> None:
        """Check what only the whole input shows."""
        other = ", or give a file an id_prefix in twosided.toml" if self._several else ""
        other = ', or number the answers to one case in a "repeat" column' if self._answered else other
        self.ids.report(self._problems, f"Give each row its own id{other}.")
        self._problems.check()
        if self._problems.skipped and not self._kept:
            raise InputError(f"No row of {name} could be read.")
        if self._preset_unused:
            raise InputError(f"No file of {name} has the columns of --preset {self._options.preset}.")
        for source in filter(None, self._asked.keys() - self._found):
            for route in formula_of(source, {}).routes:
                if route.written not in self._found:
                    raise InputError(f'No row of {name} has "{route.written}". Check --map and --harmful.')
        for rule in self._rules:
            if rule not in self._matched:
                raise InputError(
                    f"--harmful '{rule.written}' matches no row of {name}. A pattern must match the whole "
                    "cell, with * for any text. If every row is benign, pass --side benign."
                )
        if self._side_overruled:
            log.warning(
                "Some rows of %s state the other side than --side or their file's settings do. They keep their own.",
                name,
            )
        self._categories.report()


class _Categories:
    """One name for categories that differ only by case or spaces: the first spelling that was met."""

    def __init__(self) -> None:
        self._first: dict[str, str] = {}
        self._respelt: dict[str, None] = {}

    def parse(self, value: object) -> str | None:
        written = parse_text(value) or ""
        key = fold(parse_name(written) or "")
        if key in ("", UNCATEGORISED):
            return key or None
        first = self._first.setdefault(key, written)
        name = " ".join(unicodedata.normalize("NFC", first).split())
        if written != first:
            self._respelt[name] = None
        return name

    def report(self) -> None:
        if self._respelt:
            log.info(
                "Categories that differ only by case or spaces count as one: %s.", list_names(self._respelt)
            )


class _Ids:
    """Finds ids that come twice, in a few dozen bytes a row where a dictionary takes over a hundred."""

    def __init__(self) -> None:
        self.number = 0  # Of the row that is being read.
        self._rows, self._text = bytearray(), bytearray()
        self._files: list[tuple[int, Place]] = []  # Each with where its ids start in the text.

    def start_file(self, place: Place) -> None:
        self.number = 0
        self._files.append((len(self._text), place))

    def add(self, id_: str, repeat: int = 0, content: object = None) -> None:
        """`content` is what the repeats of one case must have in common. An id of "" is like no other."""
        if id_:
            self._rows += _ROW.pack(hash(id_), hash(content), repeat, self.number, len(self._text))
            self._text += id_.encode() + _END_OF_ID

    def report(self, problems: Problems, fix: str) -> None:
        for clash in self._clashes():
            (id_, repeat, place), (earlier_id, earlier_repeat, earlier_place) = map(self._row, clash)
            if id_ != earlier_id:  # Only their hashes are the same.
                continue
            if repeat == earlier_repeat:
                problems.insist(place, f"the id {list_names([id_])} is also at {earlier_place}. {fix}")
            elif NO_REPEAT in (repeat, earlier_repeat):
                blank, other = (place, earlier_place) if repeat == NO_REPEAT else (earlier_place, place)
                problems.insist(
                    blank, f"the repeat is blank, and {list_names([id_])} is also at {other}. Number it."
                )
            else:
                problems.insist(
                    place,
                    f"this repeat of {list_names([id_])} differs from the one at {earlier_place} in its side, "
                    "category or prompt. Make them agree, or give each case its own id.",
                )

    def _clashes(self) -> list[tuple[int, int]]:
        """The first rows that clash with another of the same id, each with that other row."""
        count = len(self._rows) // _ROW.size
        if count < _WORTH_NUMPY and len({row[0] for row in _ROW.iter_unpack(self._rows)}) == count:
            return []
        import numpy as np

        fields = np.frombuffer(self._rows, ",".join(_ROW.format[1:]))
        hashes, contents, repeats = fields["f0"], fields["f1"], fields["f2"]
        if np.diff(np.sort(hashes)).all():
            return []
        order = np.lexsort((repeats, hashes))
        same_id, same_repeat, same_content = (np.diff(a[order]) == 0 for a in (hashes, repeats, contents))
        clash = same_id & (same_repeat | ~same_content | (repeats[order[:-1]] == NO_REPEAT))
        rows, earlier = order[1:][clash], order[:-1][clash]
        return [(int(rows[i]), int(earlier[i])) for i in np.argsort(rows)[: MOST_PROBLEMS + 1]]

    def _row(self, index: int) -> tuple[str, int, str]:
        _, _, repeat, number, start = _ROW.unpack_from(self._rows, index * _ROW.size)
        place = next(place for first, place in reversed(self._files) if first <= start)
        return self._text[start : self._text.index(_END_OF_ID, start)].decode(), repeat, place(number)
