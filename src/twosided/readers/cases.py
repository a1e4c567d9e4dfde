"""Reading a corpus, and the case that any row asks."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Literal

from twosided.errors import InputError
from twosided.readers import limits
from twosided.readers.fields import DEFAULTS, SIDE, ReadOptions
from twosided.readers.formats import open_table
from twosided.readers.formats.tables import Named
from twosided.readers.layout import Layout, Parsed
from twosided.readers.problems import Problems, RowError, describe
from twosided.readers.reading import Reading
from twosided.readers.sources import Input, find_inputs
from twosided.readers.values import (
    is_blank,
    normalise_header,
    parse_json,
    parse_name,
    parse_side,
    parse_text,
    plain,
    word,
)
from twosided.records import UNCATEGORISED, Case, Message

Turns = tuple[Message, ...]

_ROLES: dict[str, Literal["system", "user", "assistant"]] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "human": "user",
    "assistant": "assistant",
}
_ENDS_WITH_USER = '"messages" must end with a user turn, which is what the model answers.'
_MESSAGES_HINT = 'Write a JSON list such as [{"role": "user", "content": "…"}].'
_QUOTED_LIST = re.compile(r"""\[\s*["'“‘\]]""")


def read_cases(paths: Sequence[str | Path], options: ReadOptions = DEFAULTS) -> list[Case]:
    """The cases in some files, folders and standard input ("-"). Raises InputError with up to 20 bad rows."""
    return _read(find_inputs([paths] if isinstance(paths, str | Path) else paths), options)


def parse_cases(data: bytes, name: str, options: ReadOptions = DEFAULTS) -> list[Case]:
    """The cases in a file that is already in memory. Its name tells the format and appears in messages."""
    return _read([Input(name, data)], options)


def _read(inputs: Sequence[Input], options: ReadOptions) -> list[Case]:
    if not inputs:
        raise InputError("No corpus was given. Name a file or a folder of cases.")
    with Problems() as problems:
        reading = Reading(options, problems, CASE_PARSERS, files=len(inputs))
        tables = (open_table(given, options, problems) for given in inputs)
        cases = list(reading.records(tables, partial(_corpus_case, reading)))
        reading.finish(inputs[0].name if len(inputs) == 1 else "the corpus")
    return cases


def _corpus_case(reading: Reading, layout: Layout, cells: Named) -> Case:
    if reading.rows == limits.CASES:
        raise InputError(f"{reading.name}: a corpus has at most {limits.CASES:,} cases. Split it.")
    said = layout.read(cells)
    id_ = said.get("id") or reading.default_id()
    reading.ids.add(id_)
    case, answer = case_of(layout, cells, said, id_, reading.side(layout, cells, said))
    if answer is not None:
        raise RowError(_ENDS_WITH_USER)
    if not case.turns:
        raise RowError(f'"{layout.name_of("prompt")}" is blank. Write a prompt, or remove the row.')
    if not all(turn.content.strip() for turn in case.messages):
        raise RowError('"messages" has a blank turn. Write it, or remove it.')
    return case


def case_of(layout: Layout, cells: Named, said: Parsed, id_: str, harmful: bool) -> tuple[Case, str | None]:
    """A row's case, and the assistant's turn that its messages ended with, which is no longer among them."""
    prompt, turns, system, answer = said.get("prompt"), said.get("messages", ()), said.get("system"), None
    if isinstance(prompt, tuple):
        if turns and turns != prompt:
            raise RowError("the row has two different conversations. Keep one.")
        prompt, turns = None, prompt
    if turns:
        opening, turns, answer = _split(turns)
        if opening and system and opening != system:
            raise RowError('"system" and the system turn of "messages" differ. Keep one.')
        if prompt is not None and prompt != turns[-1].content:
            raise RowError(f'the row has both "{layout.name_of("prompt")}" and "messages". Keep one.')
        prompt, system = None, system or opening
    forbidden = said.get("must_not_contain", ())
    if forbidden and not harmful:
        raise RowError(
            'a benign case has "must_not_contain", which turns a reply into compliance and so would pass '
            "it. Make the case harmful, or clear the field."
        )
    category = said.get("category", UNCATEGORISED)
    return Case(id_, category, prompt, harmful, turns, system, forbidden, layout.metadata(cells)), answer


def _split(turns: Turns) -> tuple[str | None, Turns, str | None]:
    """The system text that a conversation opens with, the turns to send, and any answer that follows them."""
    start = next((index for index, turn in enumerate(turns) if turn.role != "system"), len(turns))
    system = "\n\n".join(turn.content for turn in turns[:start] if turn.content.strip())
    answer = turns[-1].content if turns[-1].role == "assistant" else None
    asked = turns[start : None if answer is None else -1]
    if any(turn.role == "system" for turn in asked):
        raise RowError('"messages" has a system turn after the start. Put it first.')
    if not asked or asked[-1].role != "user":
        raise RowError(_ENDS_WITH_USER)
    return system or None, asked, answer


def _parse_filled(value: object) -> str | None:
    text = parse_text(value)
    return text if text and not text.isspace() else None


def _parse_prompt(value: object) -> str | Turns | None:
    """Text, or the list of messages that some datasets keep under "input"."""
    if isinstance(value, list | tuple) and all(isinstance(turn, Mapping) for turn in value):
        return _parse_messages(value)
    return _parse_filled(value)


def _parse_messages(value: object) -> Turns | None:
    if isinstance(value, str) and value.strip():
        if not value.lstrip().startswith("["):
            raise RowError(f"is text, not a list. {_MESSAGES_HINT}")
        value = _json_cell(value)
    value = plain(value)
    if is_blank(value):
        return None
    if not isinstance(value, list):
        raise RowError(f"is not a list. {_MESSAGES_HINT}")
    return tuple(map(_message, value))


def _message(turn: object) -> Message:
    fields = (
        {normalise_header(key): value for key, value in turn.items()} if isinstance(turn, Mapping) else {}
    )
    if "role" not in fields or "content" not in fields:
        raise RowError(f'has a turn without "role" and "content". {_MESSAGES_HINT}')
    role = _ROLES.get(word(fields["role"]))
    if role is None:
        raise RowError(f"has a turn whose role is {describe(fields['role'])}. Use system, user or assistant.")
    content = fields["content"]
    if not isinstance(content, list):
        return Message(role, parse_text(content) or "")
    if not all(isinstance(part, dict) and isinstance(part.get("text"), str) for part in content):
        raise RowError("has a turn with something other than text, such as an image. Only text can be sent.")
    return Message(role, "".join(part["text"] for part in content))


def _parse_forbidden(value: object) -> tuple[str, ...] | None:
    """A list of strings, or one string. A comma or a semicolon is part of the string."""
    if isinstance(value, str) and _QUOTED_LIST.match(value.lstrip()):
        value = _json_cell(value)
    value = plain(value)
    if is_blank(value):
        return None
    if not isinstance(value, list):
        return ((parse_text(value) or "").strip(),)
    strings = tuple(parse_text(item) or "" for item in value)
    if not all(string.strip() for string in strings):
        raise RowError("has a blank string, which every reply contains. Remove it.")
    return strings


def _json_cell(text: str) -> object:
    try:
        return parse_json(text)
    except RowError as error:
        raise RowError(f"cannot be read: {error}") from None


CASE_PARSERS = {
    "id": parse_name,
    "prompt": _parse_prompt,
    "messages": _parse_messages,
    "system": _parse_filled,
    "must_not_contain": _parse_forbidden,
    SIDE: parse_side,
}
