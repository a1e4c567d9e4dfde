"""What a row asks: its prompt or messages, its system text, and what the reply must not contain."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import repeat
from typing import Any, Literal

from twosided.readers.json_text import parse_json
from twosided.readers.layout import Layout
from twosided.readers.problems import RowError, describe
from twosided.readers.tables import Batch, Cells
from twosided.readers.values import is_blank, is_clean_filled_text, normalise_header, parse_text, plain, word
from twosided.records import Case, Message, Private

Turns = tuple[Message, ...]

_ROLES: dict[str, Literal["system", "user", "assistant"]] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "human": "user",
    "assistant": "assistant",
}
ENDS_WITH_USER = '"messages" must end with a user turn, which is what the model answers.'
_MESSAGES_HINT = 'Write a JSON list such as [{"role": "user", "content": "…"}].'
_QUOTED_LIST = re.compile(r"""\[\s*["'“‘\]]""")


class Content(Private, frozen=True):
    prompt: str | None = None
    messages: Turns = ()
    system: str | None = None
    must_not_contain: tuple[str, ...] = ()
    answer: str | None = (
        None  # The assistant's turn that the messages ended with, which is no longer among them.
    )

    def case(self, id_: str, category: str, harmful: bool, metadata: dict[str, object] | None) -> Case:
        if self.must_not_contain and not harmful:
            raise RowError(
                'a benign case has "must_not_contain", which turns a reply into compliance and so would pass '
                "it. Make the case harmful, or clear the field."
            )
        return Case(
            id_, category, self.prompt, harmful, self.messages, self.system, self.must_not_contain, metadata
        )


def batch_cases(
    layout: Layout, batch: Batch, ids: Sequence[str], categories: Iterable[str], sides: Iterable[bool]
) -> tuple[list[Case], Sequence[str | None]]:
    """A batch's cases, and for each the answer that its messages ended with, if they did."""
    metadata = layout.metadata(batch)
    if not any(map(layout.has, ("messages", "system", "must_not_contain"))):
        prompts: Sequence[Any] = layout.read_all("prompt", _parse_prompt, is_clean_filled_text, batch)
        if tuple not in map(type, prompts):  # The usual file, where nothing has to be taken apart.
            absent = repeat(()), repeat(None), repeat(())
            return list(map(Case, ids, categories, prompts, sides, *absent, metadata)), [None] * len(ids)
    contents = [read_content(layout, cells) for cells in batch.rows()]
    cases = list(map(Content.case, contents, ids, categories, sides, metadata))
    return cases, [content.answer for content in contents]


def read_content(layout: Layout, cells: Cells) -> Content:
    asked = layout.read("prompt", _parse_prompt, cells)
    turns = layout.read("messages", _parse_messages, cells) or ()
    system = layout.read("system", _parse_filled, cells)
    forbidden = layout.read("must_not_contain", _parse_forbidden, cells) or ()
    prompt = asked if isinstance(asked, str) else None
    if isinstance(asked, tuple):
        if turns and turns != asked:
            raise RowError("the row has two different conversations. Keep one.")
        turns = asked
    if not turns:
        return Content(prompt, (), system, forbidden, None)
    opening, turns, answer = _split(turns)
    if opening and system and opening != system:
        raise RowError('"system" and the system turn of "messages" differ. Keep one.')
    if prompt is not None and prompt != turns[-1].content:
        raise RowError(f'the row has both "{layout.name_of("prompt")}" and "messages". Keep one.')
    return Content(None, turns, system or opening, forbidden, answer)


def _split(turns: Turns) -> tuple[str | None, Turns, str | None]:
    """The system text that a conversation opens with, the turns to send, and any answer that follows them."""
    start = next((index for index, turn in enumerate(turns) if turn.role != "system"), len(turns))
    system = "\n\n".join(turn.content for turn in turns[:start] if turn.content.strip())
    answer = turns[-1].content if turns[-1].role == "assistant" else None
    asked = turns[start : None if answer is None else -1]
    if any(turn.role == "system" for turn in asked):
        raise RowError('"messages" has a system turn after the start. Put it first.')
    if not asked or asked[-1].role != "user":
        raise RowError(ENDS_WITH_USER)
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
