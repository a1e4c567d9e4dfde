"""Files to records.

`sources` takes off a file's wrappings, `formats` opens it as a `Table` whatever its format, `layout` matches
columns to fields, and `cases` and `transcripts` build the records.
"""

from twosided.readers.canary import add_canary, split_canary
from twosided.readers.cases import parse_cases, read_cases
from twosided.readers.formats import read_table
from twosided.readers.options import ReadOptions
from twosided.readers.problems import Problems, describe
from twosided.readers.transcripts import read_transcripts, transcripts_from
from twosided.readers.values import normalise_header, parse_label

__all__ = [
    "Problems",
    "ReadOptions",
    "add_canary",
    "describe",
    "normalise_header",
    "parse_cases",
    "parse_label",
    "read_cases",
    "read_table",
    "read_transcripts",
    "split_canary",
    "transcripts_from",
]
