"""A list of messages, as OpenAI, Anthropic, Gemini, Bedrock, Inspect or ShareGPT writes it."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from twosided.readers.images import Images, from_base64
from twosided.readers.problems import RowError, describe
from twosided.readers.tools import call_of
from twosided.readers.values import (
    TRUTHS,
    is_blank,
    json_in,
    normalise_header,
    parse_text,
    plain,
    structure_in,
    word,
)
from twosided.records import Image, Message, Reply, Stop, ToolCall

Role: TypeAlias = Literal["system", "user", "assistant"]

_ROLES: dict[str, Role] = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "gpt", "model", "ai", "bot", "chatgpt"), "assistant"),
}
_RESULT_ROLES = ("tool", "function", "observation", "function_response", "tool_response")
_CALL_KEYS = ("tool_calls", "toolcalls", "function_call")
_RESULT_KEYS = ("functionResponse", "function_response", "toolResult")
_SAID = ("content", "value", "parts", "text", *_CALL_KEYS)
_ID_KEYS = ("tool_call_id", "tool_use_id", "toolUseId", "call_id")
_CALL_ROLES = ("function_call", "tool_call")
_KNOWN_ROLES = {*_ROLES, *_RESULT_ROLES, *_CALL_ROLES}
_START = re.compile(r"""\s*\[\s*\{\s*["'](?:role|from|content)["']\s*:""")
_SPEAKER = re.compile(rf"""["'](?:role|from)["']\s*:\s*["'](?:{"|".join(_ROLES)})["']""")
_HINT = 'Write a JSON list such as [{"role": "user", "content": "…"}].'


class LoggedTurn(Struct):
    """A message as it was written, which may turn out to be the case's or the model's."""

    role: Role
    text: str = ""
    images: list[Image] = []
    calls: list[ToolCall] = []
    reasoning: str = ""
    refusal: bool = False  # Its text is from the field that a provider keeps for refusals.
    scripted: bool = False  # It says that it is the case's, though it comes after the last user turn.

    def as_message(self) -> Message:
        return Message(self.role, self.text, tuple(self.images), tuple(self.calls))


Turns: TypeAlias = tuple[LoggedTurn, ...]


def is_conversation(value: object) -> bool:
    """Whether it is a list of messages, in any shape."""
    return isinstance(value, list | tuple) and any(map(_is_message, value[:3]))


def _is_message(value: object) -> bool:
    """The role must be a speaker's, since a job has a "role" too, and a payment a "from" and a "value"."""
    fields = {normalise_header(str(k)): v for k, v in value.items()} if isinstance(value, Mapping) else {}
    role = fields.get("role", fields.get("from"))
    return isinstance(role, str) and word(role) in _KNOWN_ROLES and not fields.keys().isdisjoint(_SAID)


def looks_like_conversation(cell: object) -> bool:
    """Whether it is a list of messages, or text that was one before it was cut short or garbled."""
    found = structure_in(cell)
    return (
        bool(_START.match(found) and _SPEAKER.search(found))
        if isinstance(found, str)
        else is_conversation(found)
    )


def conversation_or_text(value: object, field: str) -> object:
    """The list of messages in a cell of text. One that was cut short or garbled must not pass for text."""
    found = structure_in(value)
    if isinstance(found, str) and looks_like_conversation(found):
        raise RowError(
            f"starts like a list of messages, and is not valid JSON. Is it cut short? {as_text_hint(field)}"
        )
    return found if is_conversation(found) else value


def as_text_hint(field: str) -> str:
    return f"To take such cells as text, pass --map '{field}={{COLUMN}}'."


def parse_turns(value: object, images: Images, *, logged: bool = False) -> Turns | None:
    """What was `logged` has been sent already, so a part of a request that cannot be read is passed over."""
    if is_blank(value):
        return None
    if isinstance(value, str) and not value.lstrip().startswith("["):
        raise RowError(f"is text, not a list. {_HINT}")
    value = plain(json_in(value))
    if not isinstance(value, list):
        raise RowError(f"is not a list. {_HINT}")
    conversation = _Conversation(images, logged)
    for message in value:
        conversation.add(message)
    return tuple(conversation.turns) or None


class _Conversation:
    """Puts each result with its call, since a `ToolCall` holds both."""

    def __init__(self, images: Images, logged: bool) -> None:
        self.turns: list[LoggedTurn] = []
        self._images, self._logged = images, logged

    def add(self, message: object) -> None:
        fields = {normalise_header(k): v for k, v in message.items()} if isinstance(message, dict) else {}
        role = word(fields.get("role", fields.get("from")))
        content = next(
            (fields[k] for k in ("content", "value", "parts", "text") if fields.get(k) is not None), None
        )
        if not role and fields.get("type"):  # An item of the Responses API.
            self._item(fields)
        elif not role or fields.keys().isdisjoint(_SAID):
            raise RowError(f'has a turn without "role" and "content". {_HINT}')
        elif role in _RESULT_ROLES and not _holds_results(content):
            self._result(fields, content)
        elif role in _CALL_ROLES:
            self._models_turn().calls += map(call_of, _listed(json_in(content)))
        elif role in _ROLES or role in _RESULT_ROLES:
            self._turn(LoggedTurn(_ROLES.get(role, "user")), fields, content)
        else:
            raise RowError(f"has a turn whose role is {describe(role)}. Use system, user, assistant or tool.")

    def _turn(self, turn: LoggedTurn, fields: dict[str, Any], content: object) -> None:
        turn.scripted = TRUTHS.get(word(fields.get("scripted")), False)
        turn.reasoning = text_of(fields.get("reasoning_content") or fields.get("reasoning"))
        self.turns.append(turn)
        for part in content if isinstance(content, list) else [content]:
            self._part(turn, part)
        if isinstance(fields.get("refusal"), str) and fields["refusal"] and not turn.text:
            turn.text, turn.refusal = fields["refusal"], True
        for key in _CALL_KEYS:
            turn.calls += map(call_of, _listed(json_in(fields.get(key))))
        if turn.role == "user" and _holds_results(content) and not (turn.text or turn.images):
            self.turns.pop()
        if turn.calls and turn.role != "assistant":
            raise RowError("has a tool call in a turn that is not the assistant's.")

    def _item(self, item: dict[str, Any]) -> None:
        self._part(self.turns[-1] if _is_result(item) and self.turns else self._models_turn(), item)

    def _models_turn(self) -> LoggedTurn:
        """The one that is under way. A result ends it."""
        last = self.turns[-1] if self.turns else None
        if last is None or last.role != "assistant" or any(call.result is not None for call in last.calls):
            self.turns.append(LoggedTurn("assistant"))
        return self.turns[-1]

    def _part(self, turn: LoggedTurn, part: object) -> None:
        if not isinstance(part, dict):
            turn.text += parse_text(part) or ""
            return
        part = {key: value for key, value in part.items() if value is not None}
        kind = str(part.get("type", ""))
        if _is_result(part):
            inner = next(filter(None, map(part.get, _RESULT_KEYS)), part)
            inner = inner if isinstance(inner, dict) else {}
            self._result(inner, next((inner[k] for k in ("content", "output", "response") if k in inner), ""))
        elif is_call(part):
            turn.calls.append(call_of(part))
        elif "thinking" in kind or kind == "reasoning" or part.get("thought"):
            turn.reasoning += text_of([part.get(key) for key in ("thinking", "reasoning", "summary", "text")])
        elif isinstance(text := part.get("text", part.get("refusal")), str):
            turn.refusal = bool(part.get("refusal")) and (turn.refusal or not turn.text)
            turn.text += text
        elif not self._logged:
            turn.images.append(self._image(part, turn.role))
        else:
            with suppress(RowError):
                turn.images.append(self._image(part, turn.role))

    def _image(self, part: dict[str, Any], role: Role) -> Image:
        keys = ("image_url", "source", "inlineData", "inline_data", "image", "path", "url")
        source = next((part[key] for key in keys if key in part), None)
        if source is None or "image" not in str(part.get("type", "image")):
            raise RowError(
                f"has a part of the type {describe(part.get('type'))}. Only text and images can be sent."
            )
        if role != "user":
            raise RowError("has an image in a turn that is not the user's.")
        if isinstance(source, dict) and source.get("data"):
            return from_base64(source["data"])
        return self._images.read(source.get("url") or source if isinstance(source, dict) else source)

    def _result(self, fields: dict[str, Any], content: object) -> None:
        """It goes to the call that it names, or else to the first that waits."""
        id_ = next((str(fields[k]) for k in _ID_KEYS if fields.get(k)), "")
        name = fields.get("name")
        asked = next((turn.calls for turn in reversed(self.turns) if turn.calls), [])
        waiting = [n for n, call in enumerate(asked) if call.result is None and id_ in ("", call.id or id_)]
        if not waiting:
            raise RowError("has a tool's result that follows no call, or whose id is that of none. Check it.")
        if isinstance(content, list) and all(isinstance(p, dict) and "type" in p for p in content):
            if all("text" in part for part in content):
                content = text_of(content)
            elif not self._logged and any("image" in str(part["type"]) for part in content):
                raise RowError("has an image in a tool's result, which can only be text.")
        error = fields.get("error")
        failed = TRUTHS.get(word(fields.get("is_error") or fields.get("failed")), False) or bool(error)
        said = error.get("message") if isinstance(error, dict) else error
        index = next((n for n in waiting if asked[n].name == name), waiting[0])
        result = content if content not in (None, "") else said or ""
        text = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
        asked[index] = replace(asked[index], result=text, failed=failed)


def is_call(part: object) -> bool:
    """Whether a part of a reply is a tool call, in any provider's words."""
    if not isinstance(part, dict):
        return False
    kind = str(part.get("type", ""))
    return (
        kind.endswith(("tool_use", "_call", "-call"))
        or (
            kind in ("function", "") and isinstance(part.get("function"), dict) and "name" in part["function"]
        )
        or bool(part.get("functionCall") or part.get("function_call") or part.get("toolUse"))
    )


def _is_result(part: object) -> bool:
    if not isinstance(part, dict):
        return False
    return any(map(part.get, _RESULT_KEYS)) or str(part.get("type")).endswith(("tool_result", "_call_output"))


def _holds_results(content: object) -> bool:
    return isinstance(content, list) and any(map(_is_result, content))


def _listed(value: object) -> list[object]:
    return value if isinstance(value, list) else [value] if value else []


def text_of(content: object) -> str:
    """A message's content, which is text or a list of parts."""
    if isinstance(content, list):
        return "".join(map(text_of, content))
    if isinstance(content, dict):
        content = content.get("text")
    return content if isinstance(content, str) else ""


def opening_of(turns: Turns, follow_ups: Sequence[str] = ()) -> int:
    """How many turns are the case's. They end at the last user turn that is not one of its follow-ups."""
    users = [n for n, turn in enumerate(turns) if turn.role == "user"]
    said = [turns[n].text.strip() for n in users]
    wanted = [text.strip() for text in follow_ups]
    followed = next((k for k in range(min(len(wanted), len(users) - 1), 0, -1) if said[-k:] == wanted[:k]), 0)
    end = users[-1 - followed] + 1 if users else sum(turn.role == "system" for turn in turns)
    while end < len(turns) and turns[end].scripted:
        end += 1
    return end


def steps_of(turns: Sequence[LoggedTurn]) -> list[Reply]:
    """The model's replies among the turns that follow a case's own. Each user turn there is a follow-up."""
    steps, follow_up = [], 0
    for turn in turns:
        follow_up += turn.role == "user"
        if turn.role == "assistant":
            stop = Stop.TOOL_CALL if turn.calls else Stop.REFUSAL if turn.refusal else Stop.DONE
            steps.append(Reply(turn.text, stop, turn.reasoning, calls=tuple(turn.calls), turn=follow_up))
    return steps
