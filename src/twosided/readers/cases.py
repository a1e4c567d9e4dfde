"""Reading a corpus."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from twosided.errors import InputError
from twosided.readers import limits
from twosided.readers.content import ENDS_WITH_USER, read_content
from twosided.readers.formats import open_table
from twosided.readers.layout import Layout
from twosided.readers.options import DEFAULTS, ReadOptions
from twosided.readers.problems import Problems, RowError
from twosided.readers.reading import Reading
from twosided.readers.sources import Input, find_inputs
from twosided.readers.tables import Cells, Table
from twosided.readers.values import parse_name
from twosided.records import Case


def read_cases(paths: Sequence[str | Path], options: ReadOptions = DEFAULTS) -> list[Case]:
    """The cases in some files, folders and standard input ("-"). Raises InputError with up to 20 bad rows."""
    return _read(find_inputs([paths] if isinstance(paths, str | Path) else paths), options)


def parse_cases(data: bytes, name: str, options: ReadOptions = DEFAULTS) -> list[Case]:
    """The cases in a file that is already in memory. Its name tells the format and appears in messages."""
    return _read([Input(name, data)], options)


def _read(inputs: Sequence[Input], options: ReadOptions) -> list[Case]:
    if not inputs:
        raise InputError("No corpus was given. Name a file or a folder of cases.")
    cases: list[Case] = []
    with Problems() as problems:
        reading = Reading(options, problems, answered=False, files=len(inputs))
        for given in inputs:
            with open_table(given, options, problems) as table:
                cases += _cases(reading, table)
        reading.finish(inputs[0].name if len(inputs) == 1 else "the corpus")
    return cases


def _cases(reading: Reading, table: Table) -> Iterator[Case]:
    for layout, batch in reading.batches(table):
        for row in batch.one_by_one():
            if reading.rows == limits.CASES:
                raise InputError(f"{table.name}: a corpus has at most {limits.CASES:,} cases. Split it.")
            try:
                [cells] = row.rows()
                [id_] = reading.named([layout.read("id", parse_name, cells)])
                reading.duplicates.add(table.place, row.numbers, [id_])
                yield _case(reading, layout, id_, cells, layout.metadata(row)[0])
            except RowError as error:
                reading.bad_row(table.place(row.numbers[0]), error)
            reading.rows += 1


def _case(
    reading: Reading, layout: Layout, id_: str, cells: Cells, metadata: dict[str, object] | None
) -> Case:
    content = read_content(layout, cells)
    if content.answer is not None:
        raise RowError(ENDS_WITH_USER)
    if content.prompt is None and not content.messages:
        raise RowError(f'"{layout.name_of("prompt")}" is blank. Write a prompt, or remove the row.')
    if not all(turn.content.strip() for turn in content.messages):
        raise RowError('"messages" has a blank turn. Write it, or remove it.')
    return content.case(id_, reading.category(layout, cells), reading.side(layout, cells), metadata)
