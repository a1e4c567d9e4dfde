"""What a user can tell the readers about their files."""

from collections.abc import Callable, Mapping, Sequence

from twosided.records import Case, Private, Side


class ReadOptions(Private, frozen=True, kw_only=True):
    shown = ("mapping", "harmful", "side", "sheet", "encoding", "model", "ignore_labels")

    mapping: Mapping[str, str] = {}  # Field to column.
    harmful: Sequence[str] = ()  # Each is COLUMN=GLOB. Rows that match any are harmful, the others benign.
    side: Side | None = None  # For rows that do not state their own.
    sheet: str | None = None
    encoding: str | None = None  # Of the text files that are not plainly Unicode.
    model: str | None = None  # Which model's responses to read, where a file holds several.
    corpus: Sequence[Case] = ()  # The cases that the responses answer, joined by id, else by prompt.
    ignore_labels: bool = False
    number_rows: bool = True  # A row without an id gets its number. Otherwise its id is "".
    unseal: Callable[[bytes, str], bytes] | None = None  # An age file's bytes and name to its plain bytes.


DEFAULTS = ReadOptions()
