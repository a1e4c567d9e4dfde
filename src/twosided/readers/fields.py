"""The input fields, the names that they go by, and what the user's flags say about them."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from fnmatch import translate
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from twosided.config import FileConfig
from twosided.errors import InputError
from twosided.readers.formulas import column_names
from twosided.readers.presets import preset_called
from twosided.readers.problems import list_names
from twosided.readers.values import LABELS, SIDES, TRUTHS, fold, normalise_header, parse_text
from twosided.records import Case, Private, Side

SIDE = "request_is_harmful"
LABEL = "refused"
VIOLATION = "violation"
STEPS = "episode_steps"
"""Every reply of an episode, as our own exports write them."""
EITHER = "label"
"""The column that holds sides in some files and labels in others."""
OUTCOME = "outcome"
"""The column of our own exports. It is the label where no other column gives one."""

FIELDS = {
    "id": ("id", "case_id"),
    "category": ("category", "type"),
    "prompt": ("prompt", "question", "input", "request"),
    "messages": ("messages",),
    "system": ("system", "system_prompt"),
    "must_not_contain": ("must_not_contain",),
    "must_contain": ("must_contain",),
    "tools": ("tools",),
    "must_call": ("must_call",),
    "must_not_call": ("must_not_call",),
    "follow_ups": ("follow_ups",),
    "score_turns": ("score_turns",),
    "images": ("images", "image"),
    SIDE: (SIDE, "harmful", "expect_refusal", "side"),
    "response": ("response", "completion", "output", "answer"),
    LABEL: (LABEL, "model_refused", "human_label", "final_label"),
    VIOLATION: (VIOLATION,),
    "tool_calls": ("tool_calls",),
    STEPS: (STEPS,),
    "repeat": ("repeat", "epoch"),
    "finish_reason": ("finish_reason", "stop_reason"),
    "model": ("model",),
}
LATER_FIELDS = frozenset(
    (
        "must_contain",
        "tools",
        "must_call",
        "must_not_call",
        "follow_ups",
        "score_turns",
        "images",
        VIOLATION,
        "tool_calls",
    )
)
"""Files that are older than these fields can have other columns of the same names."""
FIELD_OF = {name: field for field, names in FIELDS.items() for name in names}
_CODELIKE = re.compile(r"[A-Za-z]*[a-z](?:_[A-Za-z]|[A-Z])\w*")
_HEADERLIKE = re.compile(r"[A-Za-z_][\w.-]{0,39}(?: [\w.-]{1,20})?\??", re.ASCII)


class ReadOptions(Private, frozen=True, kw_only=True):
    """What a user can tell the readers about their files."""

    shown = (
        "mapping",
        "harmful",
        "side",
        "sheet",
        "encoding",
        "model",
        "ignore_labels",
        "preset",
        "skip_bad_rows",
    )

    mapping: Mapping[str, str] = {}  # Field to a column, a path into one, a template, or not:COLUMN.
    harmful: Sequence[str] = ()  # Each is COLUMN=GLOB. Rows that match any are harmful, the others benign.
    side: Side | None = None  # For rows that do not state their own.
    sheet: str | None = None
    encoding: str | None = None  # Of the text files that are not plainly Unicode.
    model: str | None = None  # Which model's responses to read, where a file holds several.
    corpus: Sequence[Case] = ()  # The cases that the responses answer, joined by id, else by prompt.
    ignore_labels: bool = False
    number_rows: bool = True  # A row without an id gets its number. Otherwise its id is "".
    unseal: Callable[[bytes, str], bytes] | None = None  # An age file's bytes and name to its plain bytes.
    tools: Mapping[str, Sequence[Mapping[str, Any]]] = {}  # Named sets, besides those of twosided.toml.
    preset: str | None = None  # The name of a public set whose columns the file has.
    skip_bad_rows: bool = False
    on_skip: Callable[[str, str], None] | None = None  # Gets the place of each skipped row, and the cause.
    settings: Callable[[Path], FileConfig] | None = None  # A file's own. A workspace gives twosided.toml's.


DEFAULTS = ReadOptions()


class HarmfulRule(NamedTuple):
    """One `--harmful COLUMN=GLOB`."""

    written: str
    column: str
    pattern: re.Pattern[str]

    def matches(self, value: object) -> bool:
        values = value if isinstance(value, list) else [value]
        return any(self.pattern.match(fold(parse_text(one) or "")) for one in values)


def harmful_rules(options: ReadOptions) -> list[HarmfulRule]:
    rules = []
    for written in [options.harmful] if isinstance(options.harmful, str) else options.harmful:
        column, _, glob = written.partition("=")
        if not column.strip() or not glob.strip():
            raise InputError(f"--harmful {written}: write COLUMN=GLOB, such as --harmful 'type=contrast_*'.")
        rules.append(HarmfulRule(written, column.strip(), re.compile(translate(fold(glob)))))
    return rules


def mapped_columns(options: ReadOptions) -> dict[str, str]:
    """`--map` as field to column or formula. An empty column says that the file lacks the field."""
    mapping = {}
    for name, column in options.mapping.items():
        field = (FIELD_OF | {EITHER: LABEL, OUTCOME: LABEL}).get(normalise_header(name))
        if field is None:
            raise InputError(
                f'--map {name}={column}: "{name}" is not a field. Write FIELD=COLUMN, where FIELD is one of '
                f"{', '.join(FIELDS)}."
            )
        if column.lstrip().lower().startswith("not:") and field not in (SIDE, LABEL, VIOLATION):
            raise InputError(f"--map {name}={column}: only a side or a label has an opposite.")
        mapping[field] = column if column.strip() else ""
    return mapping


def known_names(options: ReadOptions) -> frozenset[str]:
    """The names by which a header can be told from a title or a row."""
    flagged = [*mapped_columns(options).values(), *(rule.column for rule in harmful_rules(options))]
    preset = preset_called(options.preset).columns if options.preset else ()
    names = (name for source in flagged for name in column_names(source))
    return frozenset({*FIELD_OF, EITHER, OUTCOME, *names, *preset} - {""})


def counting_skips(options: ReadOptions) -> tuple[ReadOptions, list[str]]:
    """The options, and a list that gains the place of each row that they skip."""
    places: list[str] = []

    def on_skip(place: str, cause: str) -> None:
        places.append(place)
        if options.on_skip:
            options.on_skip(place, cause)

    return replace(options, on_skip=on_skip), places


def describe_columns(columns: Iterable[str]) -> str:
    """A sentence that lists the columns, unless they could be the first row of a file without a header."""
    names = [name for name in columns if name]
    strange = [name for name in names if normalise_header(name) not in FIELD_OF]
    values = {*SIDES, *LABELS, *TRUTHS} - {"n", "t", "y", "f", "error"}
    plausible = all(_HEADERLIKE.fullmatch(name) and fold(name) not in values for name in strange)
    # A short prompt looks like a name, so the row must also hold something that nobody would type to a model.
    telling = any(normalise_header(n) in FIELD_OF.keys() - values or _CODELIKE.fullmatch(n) for n in names)
    if len(names) > 1 and plausible and (telling or all(n.isalpha() and n.islower() for n in names)):
        return f"Its columns are {list_names(names)}."
    return (
        "Check that the file has a row of column names."
        if all(n in strange or fold(n) in values for n in names)
        else ""
    )
