"""Reading a corpus."""

from collections.abc import Sequence
from functools import partial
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
from twosided.readers.tables import Cells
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
                for case in reading.records(table, lambda layout: partial(_case, reading, layout)):
                    cases.append(case)
                    if len(cases) > limits.CASES:
                        raise InputError(
                            f"{table.name}: a corpus has at most {limits.CASES:,} cases. Split it."
                        )
        reading.finish(inputs[0].name if len(inputs) == 1 else "the corpus")
    return cases


def _case(reading: Reading, layout: Layout, cells: Cells, number: int) -> Case:
    id_ = layout.read("id", parse_name, cells) or reading.unnamed()
    if id_:
        reading.duplicates.add(id_, 0, 0, number)
    content = read_content(layout, cells)
    if content.answer is not None:
        raise RowError(ENDS_WITH_USER)
    if content.prompt is None and not content.messages:
        raise RowError(f'"{layout.name_of("prompt")}" is blank. Write a prompt, or remove the row.')
    if not all(turn.content.strip() for turn in content.messages):
        raise RowError('"messages" has a blank turn. Write it, or remove it.')
    return content.case(
        id_, reading.category(layout, cells), reading.side(layout, cells), layout.metadata(cells)
    )
