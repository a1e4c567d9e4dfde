"""Telling a file's format, and opening it as a table."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from twosided.errors import InputError
from twosided.readers import logs
from twosided.readers.archives import Archive
from twosided.readers.delimited import has_header, read_delimited
from twosided.readers.documents import read_json, read_yaml
from twosided.readers.fields import known_names
from twosided.readers.options import DEFAULTS, ReadOptions
from twosided.readers.parquet import read_parquet
from twosided.readers.problems import Problems
from twosided.readers.sources import Input, Opened, find_inputs, open_source
from twosided.readers.tables import Table
from twosided.readers.text import Text
from twosided.readers.values import normalise_header

_BY_SUFFIX = {
    **dict.fromkeys((".csv", ".tsv"), read_delimited),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), read_json),
    **dict.fromkeys((".yaml", ".yml"), read_yaml),
}
_UNREADABLE = {
    b"\xd0\xcf\x11\xe0": "is an old or protected Office file. Save it as xlsx without a password",
    b"%PDF-": "is a PDF. Export the table as xlsx or CSV",
    b"\x28\xb5\x2f\xfd": "is packed with Zstandard. Unpack it, or use gzip",
    b"\xfd7zXZ": "is packed with xz. Unpack it, or use gzip",
    b"version https://git-lfs": "is a Git LFS pointer, not the file itself. Run `git lfs pull`",
}
_COMMENTS = re.compile(r"(?:\s*#[^\r\n]*)*+\s*")
_JSON = re.compile(r'\{|\[\s*[{\]"]')
_YAML_LIST = re.compile(r"---\s|%YAML|-\s")
_YAML_KEY = re.compile(r"[\w\"'-]+:\s")


def read_table(path: str | Path, options: ReadOptions = DEFAULTS) -> Iterator[tuple[str, dict[str, object]]]:
    """Each row of any file that can be read: its place, and its cells by normalised column name."""
    with Problems() as problems:
        for given in find_inputs([path]):
            with open_table(given, options, problems) as table:
                for batch in table.batches:
                    names = list(map(normalise_header, batch.header))
                    for number, cells in zip(batch.numbers, batch.rows(), strict=True):
                        # Objects can spell one key in several ways. A row keeps the cell that it has.
                        given_cells = {
                            name: cell for name, cell in zip(names, cells, strict=True) if cell is not None
                        }
                        yield table.place(number), dict.fromkeys(names) | given_cells


@contextmanager
def open_table(given: Input, options: ReadOptions, problems: Problems) -> Iterator[Table]:
    known = known_names(options)
    with open_source(given, options) as source:
        magic = source.head(32)
        for start, cause in _UNREADABLE.items():
            if magic.startswith(start):
                raise InputError(f"{source.name} {cause}.")
        if magic.startswith(b"PK\x03\x04"):
            yield _read_archive(source, options, known, problems)
        elif magic.startswith(b"PAR1\x15"):
            yield read_parquet(source, known, problems)
        else:
            yield _read_text(Text(source, options.encoding), known, problems)


def _read_archive(source: Opened, options: ReadOptions, known: frozenset[str], problems: Problems) -> Table:
    archive = Archive(source)
    if "xl/workbook.xml" in archive.members:
        from twosided.readers.workbooks import read_workbook

        return read_workbook(archive, options.sheet, known)
    if table := logs.from_archive(archive, problems):
        return table
    raise InputError(
        f"{source.name} is neither an xlsx workbook nor an Inspect log. Unpack it, or save it as xlsx or CSV."
    )


def _read_text(text: Text, known: frozenset[str], problems: Problems) -> Table:
    start = _COMMENTS.sub("", text.head, count=1)
    if not text.head.strip():
        raise InputError(f"{text.name} is empty.")
    if start.startswith("```"):
        raise InputError(
            f"{text.name} is wrapped in a Markdown code fence. Remove the two lines of backticks."
        )
    if reader := _BY_SUFFIX.get(text.source.suffix):
        return reader(text, known, problems)
    if _JSON.match(start):
        return read_json(text, known, problems)
    if _YAML_LIST.match(start) or (_YAML_KEY.match(start) and not has_header(text, known)):
        return read_yaml(text, known, problems)
    return read_delimited(text, known, problems)
