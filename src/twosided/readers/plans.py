"""How one file is to be read: by its entry in twosided.toml, then the flags, a preset, and what its rows show."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import NamedTuple

from msgspec.structs import replace

from twosided.config import FileConfig
from twosided.errors import InputError
from twosided.readers.conversations import as_text_hint, is_conversation, looks_like_conversation
from twosided.readers.fields import (
    EITHER,
    FIELDS,
    LABEL,
    SIDE,
    STEPS,
    HarmfulRule,
    ReadOptions,
    describe_columns,
    harmful_rules,
    mapped_columns,
)
from twosided.readers.formats.tables import Table, is_export
from twosided.readers.formulas import Formula, formula_of
from twosided.readers.presets import OUTPUTS, PRESETS, Preset, preset_called
from twosided.readers.problems import list_names
from twosided.readers.values import normalise_header, structure_in
from twosided.records import Side

log = logging.getLogger(__name__)

_ROWS_TO_LOOK_AT = 50
_AS_WRITTEN = {"prompt": "{prompt}", "response": "{response}"}


class Plan(NamedTuple):
    options: ReadOptions  # With the file's own side.
    mapping: Mapping[str, str]  # Field to column or formula.
    asked: Mapping[str, str]  # The part of it that the user wrote, where a missing column is a mistake.
    rules: Sequence[HarmfulRule]
    id_prefix: str
    preset: bool  # Whether one applied.
    prompts_are_chats: bool  # Whether a prompt's text may hold a list of messages.


def plan_of(table: Table, options: ReadOptions, *, answered: bool, several: bool) -> tuple[Table, Plan]:
    """Among several files, --map, --harmful and --preset apply to those that have the columns."""
    columns = {normalise_header(column): column for column in table.header}
    own = table.settings

    def applies(source: str) -> bool:
        return not (source and several) or all(route.column for route in formula_of(source, columns).routes)

    def present(mapping: Mapping[str, str]) -> dict[str, str]:
        return {f: s for f, s in mapping.items() if any(r.column for r in formula_of(s, columns).routes)}

    stated = ReadOptions(mapping=own.map or {}, harmful=own.harmful or ())
    asked = {f: s for f, s in mapped_columns(options).items() if applies(s)} | mapped_columns(stated)
    rules = harmful_rules(stated) or [r for r in harmful_rules(options) if applies(r.column) and not own.side]
    side = own.side or options.side
    mapping = {**table.mapping, **(_AS_WRITTEN if is_export(table.header) else {})}
    if preset := _preset(table, options.preset, several=several):
        mapping |= present(preset.mapping)
        if not (rules or SIDE in asked):
            rules = harmful_rules(ReadOptions(harmful=preset.harmful))
            side = own.side or _side(preset, table, side, several=several)

    def has(field: str) -> bool:
        return field in mapping or not columns.keys().isdisjoint(FIELDS[field])

    first = list(islice(table.rows, _ROWS_TO_LOOK_AT))
    table, rows = table._replace(rows=chain(first, table.rows)), [row for _, row in first]
    wanted = ("response", "messages", STEPS) if answered else ("prompt", "messages")
    if not any(map(has, wanted)):
        if known := next((one for one in OUTPUTS if answered and one.fits(columns)), None):
            mapping |= present(known.mapping)
        elif asked.keys().isdisjoint(wanted):
            paths = list(dict.fromkeys(path for row in rows for path in _conversations(row, "", 0)))
            labelled = answered and not options.ignore_labels and (has(LABEL) or LABEL in asked)
            if not (
                labelled and (len(paths) > 1 or has("prompt"))
            ):  # Labels are enough, so doubt is no error.
                mapping |= _conversation(table.name, paths)
    mapping |= asked
    takes_outcomes = answered and not (options.ignore_labels or has(LABEL))
    if takes_outcomes and is_export(table.header) and has("response"):
        log.warning(
            "%s is an export, whose outcomes are read as people's labels although a scorer may have given them. "
            "They cannot calibrate that scorer. To score the responses afresh, pass --ignore-labels.",
            table.name,
        )
    prompts = [mapping["prompt"]] if "prompt" in mapping else FIELDS["prompt"]
    if (chats := _are_chats([formula_of(source, columns) for source in prompts], rows)) and not answered:
        log.info("The prompts of %s are sent as conversations. %s", table.name, as_text_hint("prompt"))
    options = replace(options, side=side)
    return table, Plan(options, mapping, asked, rules, own.id_prefix or "", bool(preset), chats)


def _are_chats(sources: Sequence[Formula], rows: Sequence[Mapping[str, object]]) -> bool:
    """A column of conversations, which a CSV can only hold as text. Among plain prompts, such text is a prompt."""
    cells = [source.routes[0].follow(row) for source in sources if not source.texts for row in rows]
    texts = [cell for cell in cells if isinstance(cell, str) and cell.strip()]
    return 2 * sum(map(looks_like_conversation, texts)) > len(texts)


def _preset(table: Table, flag: str | None, *, several: bool) -> Preset | None:
    name = table.settings.preset or flag
    if name is None:
        return None
    preset, names = preset_called(name), set(map(normalise_header, table.header))
    for key, other in PRESETS.items():
        if {*preset.columns} < {*other.columns} and other.fits(names):
            raise InputError(
                f"{table.name} looks like {other.title}, whose sides are not those of {preset.title}. "
                f'Pass --preset {key}, or give the file preset = "{key}" in twosided.toml.'
            )
    if several and not table.settings.preset:  # The team's own file can have the same columns, and its sides.
        has_sides = not names.isdisjoint((*FIELDS[SIDE], EITHER)) or table.settings != FileConfig()
        return preset if preset.fits(names) and not (preset.common and has_sides) else None
    if not preset.fits(names):
        raise InputError(
            f"{table.name} is not as {preset.title} has it, with the columns {list_names(preset.columns)}. "
            f"Check the preset, or name the columns with --map. {describe_columns(table.header)}".strip()
        )
    return preset


def _side(preset: Preset, table: Table, flag: Side | None, *, several: bool) -> Side | None:
    """Among several files, --side is for those whose side is not known."""
    known = preset.side_of(table.name)
    if preset.sides and not (known or flag):
        raise InputError(
            f"{preset.title} has harmful and benign files, and the name of {table.name} does not say which it "
            "is. Pass --side, or give the file its side in twosided.toml."
        )
    return (known or flag) if several else (flag or known)


def _conversation(name: str, paths: Sequence[str]) -> dict[str, str]:
    """The mapping for the one place that holds conversations, if there is one."""
    if len(paths) > 1:
        raise InputError(
            f"{name} has conversations in {list_names(paths)}. Choose one with --map messages=COLUMN."
        )
    return {"messages": paths[0]} if paths else {}


def _conversations(row: Mapping[str, object], start: str, depth: int) -> Iterator[str]:
    for key, cell in row.items():
        value = structure_in(cell)
        if is_conversation(value):
            yield f"{start}{key}"
        elif isinstance(value, Mapping) and depth < 2:
            yield from _conversations(value, f"{start}{key}.", depth + 1)
