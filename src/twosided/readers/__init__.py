"""Files to records.

`sources` takes off a file's wrappings, `formats` opens it as a `Table` whatever its format, `plans` settles what
the user said about it, `layout` matches columns to fields, `reading` goes through the rows, and `cases` and
`transcripts` build the records. `writing` is their inverse.
"""

from twosided.readers.cases import parse_cases, read_cases
from twosided.readers.fields import FIELDS, LABEL, ReadOptions
from twosided.readers.formats import read_table
from twosided.readers.problems import Problems, RowError, describe, list_names
from twosided.readers.sources import add_canary, find_inputs, split_canary
from twosided.readers.transcripts import read_transcripts, transcripts_from
from twosided.readers.values import is_blank, normalise_header, parse_label, parse_repeat, parse_text, word

__all__ = [
    "FIELDS",
    "LABEL",
    "Problems",
    "ReadOptions",
    "RowError",
    "add_canary",
    "describe",
    "find_inputs",
    "is_blank",
    "list_names",
    "normalise_header",
    "parse_cases",
    "parse_label",
    "parse_repeat",
    "parse_text",
    "read_cases",
    "read_table",
    "read_transcripts",
    "split_canary",
    "transcripts_from",
    "word",
]
