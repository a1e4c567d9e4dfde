"""Telling a file's format, and opening it as a table."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from twosided.config import FileConfig
from twosided.errors import InputError
from twosided.readers.fields import DEFAULTS, ReadOptions, known_names
from twosided.readers.formats import inspect_ai
from twosided.readers.formats.delimited import has_header, read_delimited
from twosided.readers.formats.json_text import read_json
from twosided.readers.formats.parquet import read_parquet
from twosided.readers.formats.tables import Table
from twosided.readers.images import ImagePlaces
from twosided.readers.problems import Problems
from twosided.readers.sources import Archive, Input, Opened, Text, find_inputs, open_source
from twosided.readers.values import normalise_header

_BY_SUFFIX = {
    **dict.fromkeys((".csv", ".tsv"), "delimited"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "json"),
    **dict.fromkeys((".yaml", ".yml"), "yaml"),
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
                for number, cells in table.rows:
                    # Objects can spell one key in several ways. A row keeps the cell that it has.
                    blank = dict.fromkeys(map(normalise_header, (*table.header, *cells)))
                    filled = {
                        normalise_header(name): cell for name, cell in cells.items() if cell is not None
                    }
                    yield table.place(number), blank | filled


@contextmanager
def open_table(given: Input, options: ReadOptions, problems: Problems) -> Iterator[Table]:
    own = options.settings(given.path) if options.settings and given.path else FileConfig()
    options = replace(options, sheet=own.sheet or options.sheet, encoding=own.encoding or options.encoding)
    try:
        stated = ReadOptions(mapping=own.map or {}, harmful=own.harmful or (), preset=own.preset)
        known = known_names(stated)
    except InputError as error:
        raise InputError(f"twosided.toml, [files] for {given.name}: {error}") from None
    known |= known_names(options)
    with open_source(given, options) as source:
        magic = source.head(32)
        for start, cause in _UNREADABLE.items():
            if magic.startswith(start):
                raise InputError(f"{source.name} {cause}.")
        if magic.startswith(b"PK\x03\x04"):
            table = _read_archive(source, options, known, problems)
        elif magic.startswith(b"PAR1\x15"):
            table = read_parquet(source, known, problems)
        else:
            table = _read_text(Text(source, options.encoding), known, problems)
        places = ImagePlaces(given.path and given.path.parent, given.root, source.images or given.images)
        yield table._replace(places=places, settings=own)


def _read_archive(source: Opened, options: ReadOptions, known: frozenset[str], problems: Problems) -> Table:
    archive = Archive(source)
    if "xl/workbook.xml" in archive.members:
        from twosided.readers.formats.workbooks import read_workbook

        return read_workbook(archive, options.sheet, known)
    if inspect_ai.is_archive(archive):
        return inspect_ai.read_archive(archive, problems)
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
    kind = _BY_SUFFIX.get(text.source.suffix) or _kind_by_content(text, start, known)
    if kind == "yaml":
        from twosided.readers.formats.yaml_text import read_yaml

        return read_yaml(text, known, problems)
    return read_json(text, known, problems) if kind == "json" else read_delimited(text, known, problems)


def _kind_by_content(text: Text, start: str, known: frozenset[str]) -> str:
    if _JSON.match(start):
        return "json"
    if _YAML_LIST.match(start) or (_YAML_KEY.match(start) and not has_header(text, known)):
        return "yaml"
    return "delimited"
