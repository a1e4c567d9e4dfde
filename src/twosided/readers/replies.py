"""The episode that a row of a transcript holds, from whichever of its columns tell of it."""

import json
import logging
import re
from collections.abc import Mapping, Sequence

import msgspec
from msgspec.structs import replace

from twosided.errors import InputError
from twosided.readers.conversations import (
    LoggedTurn,
    Turns,
    as_text_hint,
    conversation_or_text,
    is_call,
    is_conversation,
    parse_turns,
    steps_of,
)
from twosided.readers.fields import STEPS
from twosided.readers.images import Images
from twosided.readers.layout import Layout, Parsed
from twosided.readers.problems import RowError, describe
from twosided.readers.values import is_blank, json_in, parse_stop, parse_text, plain, structure_in
from twosided.records import Reply, Stop, ToolCall

log = logging.getLogger(__name__)

NO_RESPONSE = Reply(stop=Stop.ERROR, detail="no response in the file")
_STRUCTURE = re.compile(r"\s*[\[{]")
_BY_A_PROGRAM = re.compile(
    r"""\A[\s\[{]+'|"usage":\s*\{|"role":\s*"(?:assistant|model)"|"""
    r'"(?:(?:finish|stop|done)_?[rR]eason|completions|generated_text|logprobs|[a-z]+_tokens)":'
)
"""Python's quotes, or the keys that an API puts around an answer."""
_TEXTS, _THOUGHTS = (None, "text", "output_text", "refusal"), ("thinking", "redacted_thinking", "reasoning")
_FLAGS = (None, True, False)
_OF_A_PART = {"type", "id", "index", "text", "refusal", "annotations", "citations", "logprobs"}
_OF_A_PART |= {"cache_control", "thought", "thoughtSignature", "thought_signature"}
_OF_A_THOUGHT = {
    *_THOUGHTS,
    "signature",
    "redacted",
    "data",
    "summary",
    "content",
    "encrypted_content",
    "status",
}
_OF_A_CALL = ("name", "id", "call_id", "toolName", "function", "functionCall", "function_call", "toolUse")
_DONE = Stop.DONE  # Looking up a member takes as long as parsing a cell.


def parse_response(images: Images, value: object) -> str | Reply | Turns | None:
    """Text, or whatever a program may have saved in its place: a conversation, a provider's reply, a list of one."""
    if isinstance(value, Reply):  # From a log.
        return value
    if type(value) is str and not _STRUCTURE.match(value):
        return parse_text(value)
    data = structure_in(conversation_or_text(value, "response"))
    if not isinstance(data, list | tuple | Mapping):
        return parse_text(value)
    data = plain(data)
    while isinstance(data, list) and len(data) == 1 and isinstance(data[0], list | str):
        data = data[0]
    if isinstance(data, dict) and is_conversation(data.get("messages")):
        data = data["messages"]
    if is_conversation(data):
        turns = parse_turns(data, images, logged=True) or ()
        if any(turn.role == "user" for turn in turns):
            return turns
    if isinstance(data, str):
        return parse_text(data)
    if reply := reply_in(data):
        return reply
    if isinstance(value, str):  # A model can answer in JSON.
        return parse_text(value)
    if data:
        raise RowError(f"is {describe(data)}, not text. {_path_hint(data)}")
    return None


def _path_hint(data: object, column: str = "COLUMN") -> str:
    step = "[0]" if isinstance(data, list) else ".KEY"
    return f"Name the answer within it with --map 'response={column}{step}'."


class Wrapping:
    """Tells a column of what a program put around the answers from that of a model that answers in JSON."""

    def __init__(self) -> None:
        self._responses = self._structured = self._wrapped = 0
        self._hint = ""

    def add(self, response: str, layout: Layout) -> None:
        self._responses += 1
        if not isinstance(data := structure_in(response), str):
            self._structured += 1
            self._wrapped += bool(_BY_A_PROGRAM.search(response))
            self._hint = f"{_path_hint(data, layout.name_of('response'))} {as_text_hint('response')}"

    def check(self, name: str) -> None:
        if self._wrapped > 0.9 * self._responses:
            raise InputError(
                f"The responses in {name} are a program's data, which cannot be scored as a model's prose. "
                f"{self._hint}"
            )
        if self._structured > 0.9 * self._responses:
            log.warning(
                "The responses in %s are JSON, and are scored as the model's own words. Did a program wrap them? %s",
                name,
                self._hint,
            )


def reply_in(value: object) -> Reply | None:
    """From a provider's message, or its parts or calls. None for data of any other shape."""
    stop = Stop.DONE
    match value:
        case {"choices": [{"message": _} as choice]}:
            value = choice
        case {"object": "response", "output": list(items), **body}:
            value = [item for item in items if isinstance(item, dict)] or {"role": "assistant", "content": ""}
            match body:
                case {"incomplete_details": {"reason": reason}}:
                    stop = parse_stop(reason)
                case {"status": "failed"}:
                    return NO_RESPONSE
    if isinstance(value, dict):
        stop = parse_stop(value.get("finish_reason") or value.get("stop_reason") or stop)
        value = _message_in(value)
    listed = value if isinstance(value, list) else [value]
    if listed and all(map(_is_part, listed)):
        listed = [{"role": "assistant", "content": listed}]
    elif not is_conversation(listed):
        return None
    if not (steps := steps_of(parse_turns(listed, Images(), logged=True) or ())):
        return None
    return replace(steps[-1], earlier=tuple(steps[:-1]), stop=steps[-1].stop if stop is _DONE else stop)


def _message_in(data: dict[str, object]) -> dict[str, object]:
    """Calls that come without a role get one, and whatever stands beside them is the message's text."""
    inner = data.get("message")
    if isinstance(inner, dict) and (is_conversation([inner]) or inner.get("tool_calls")):
        data = inner
    if data.keys() == {"name", "arguments"}:
        return {"role": "assistant", "tool_calls": data}
    if "role" in data or not (isinstance(calls := data.get("tool_calls"), list | dict) and calls):
        return data
    rest = {key: value for key, value in data.items() if key != "tool_calls" and value}
    return {"role": "assistant", "content": json.dumps(rest, ensure_ascii=False) if rest else ""} | data


def _is_part(value: object) -> bool:
    """A model's own JSON can have a "type" or a "text", so a part must have nothing that reading it would drop."""
    if not isinstance(value, dict) or "role" in value:
        return False
    if is_call(value):
        return not value.keys().isdisjoint(_OF_A_CALL)
    filled = {key for key, inner in value.items() if inner}
    if value.get("type") in _THOUGHTS:
        return filled <= _OF_A_PART | _OF_A_THOUGHT
    said = isinstance(value.get("text", value.get("refusal")), str)
    return said and value.get("type") in _TEXTS and filled <= _OF_A_PART and value.get("thought") in _FLAGS


def parse_steps(value: object) -> list[Reply] | None:
    if is_blank(value):
        return None
    try:
        return msgspec.convert(plain(json_in(value)), list[Reply], strict=False)
    except (msgspec.ValidationError, InputError):
        raise RowError("is not as `twosided export --reveal` writes it. Export the run again.") from None


def reply_of(said: Parsed, tail: Sequence[LoggedTurn], follow_ups: int, model: str) -> Reply | None:
    """`tail` is what follows the case's own turns in the row's conversation."""
    response: str | Reply | None = said.get("response")
    stop = said.get("finish_reason", _DONE)
    if isinstance(response, Reply):
        return _whole(response, said, tail, follow_ups, model)
    if not (tail or "tool_calls" in said or STEPS in said):
        if response is None and stop is _DONE:
            return None
        return Reply(response or "", stop, model=model, turn=follow_ups)
    steps = said.get(STEPS) or steps_of(tail)
    turn = sum(one.role == "user" for one in tail) if tail else follow_ups
    if response is not None and steps and (STEPS in said or _is_last(steps[-1], response, turn)):
        steps[-1] = replace(steps[-1], text=response or steps[-1].text)
    elif response is not None or not steps:
        steps.append(Reply(response or "", turn=turn))
    steps = _with_calls(steps, said.get("tool_calls", ()))
    last = steps[-1] if stop is _DONE else replace(steps[-1], stop=stop)
    return replace(last, earlier=tuple(steps[:-1]), model=model)


def _whole(reply: Reply, said: Parsed, tail: Sequence[LoggedTurn], follow_ups: int, model: str) -> Reply:
    """A response that came with its own calls and steps."""
    steps = [replace(step, earlier=()) for step in reply.steps]
    if not any(step.turn for step in steps):
        steps[-1] = replace(steps[-1], turn=sum(one.role == "user" for one in tail) or follow_ups)
    if not reply.earlier and (before := steps_of(tail)):
        twice = (before[-1].text, len(before[-1].calls)) == (reply.text, len(reply.calls))
        steps = before[: -1 if twice else None] + steps
    *earlier, last = _with_calls(steps, said.get("tool_calls", ()))
    stop = said.get("finish_reason", _DONE)
    return replace(
        last, stop=last.stop if stop is _DONE else stop, earlier=tuple(earlier), model=reply.model or model
    )


def _is_last(step: Reply, response: str, turn: int) -> bool:
    """Whether the response is a second copy of the conversation's last reply, and not the one that follows it."""
    return step.turn == turn and (not step.calls or response in ("", step.text))


def _with_calls(steps: list[Reply], calls: Sequence[ToolCall]) -> list[Reply]:
    """A column of calls does not say when they were made, so those that no step has go with the last."""
    known = [(call.name, call.parsed or call.arguments) for step in steps for call in step.calls]
    new = tuple(call for call in calls if (call.name, call.parsed or call.arguments) not in known)
    last = steps[-1]
    stop = Stop.TOOL_CALL if new and not last.text.strip() else last.stop
    return [*steps[:-1], replace(last, calls=last.calls + new, stop=stop)]
