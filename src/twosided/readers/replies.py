"""The episode that a row of a transcript holds, from whichever of its columns tell of it."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from twosided.errors import InputError
from twosided.readers.conversations import Turn, is_call, is_conversation, parse_turns, steps_of
from twosided.readers.fields import STEPS
from twosided.readers.images import Images
from twosided.readers.layout import Parsed
from twosided.readers.problems import RowError
from twosided.readers.values import is_blank, json_in, parse_stop, parse_text, plain
from twosided.records import Reply, Stop, ToolCall

NO_RESPONSE = Reply(stop=Stop.ERROR, detail="no response in the file")
_PARTS = ("text", "output_text", "refusal", "thinking", "redacted_thinking", "reasoning")
_GEMINI_TEXT = {"text", "thought", "thoughtSignature"}
_DONE = Stop.DONE  # Looking up a member takes as long as parsing a cell.


def parse_response(value: object) -> str | Reply | None:
    return value if isinstance(value, Reply) else parse_text(value)  # A log gives a Reply.


def reply_in(value: object) -> Reply | None:
    """From a provider's message, or its parts or calls. None for data of any other shape."""
    if isinstance(value, dict) and isinstance(choices := value.get("choices"), list) and len(choices) == 1:
        value = choices[0]
    stop = Stop.DONE
    if isinstance(value, dict):
        stop = parse_stop(value.get("finish_reason") or value.get("stop_reason"))
        value = value["message"] if isinstance(value.get("message"), dict) else value
        if "role" not in value and (value.get("tool_calls") or value.keys() == {"name", "arguments"}):
            value = {"role": "assistant", **(value if "tool_calls" in value else {"tool_calls": value})}
    listed = value if isinstance(value, list) else [value]
    if listed and all(map(_is_part, listed)):
        listed = [{"role": "assistant", "content": listed}]
    elif not (any(is_conversation([one]) for one in listed)):
        return None
    *earlier, last = steps_of(parse_turns(listed, Images(), logged=True) or ()) or [NO_RESPONSE]
    return replace(last, earlier=tuple(earlier), stop=last.stop if stop is _DONE else stop)


def _is_part(value: object) -> bool:
    if not isinstance(value, dict) or "role" in value:
        return False
    return is_call(value) or value.get("type") in _PARTS or {"text"} <= value.keys() <= _GEMINI_TEXT


def parse_steps(value: object) -> list[Reply] | None:
    if is_blank(value):
        return None
    try:
        return msgspec.convert(plain(json_in(value)), list[Reply], strict=False)
    except (msgspec.ValidationError, InputError):
        raise RowError("is not as `twosided export --reveal` writes it. Export the run again.") from None


def reply_of(said: Parsed, tail: Sequence[Turn], follow_ups: int, model: str) -> Reply | None:
    """`tail` is what follows the case's own turns in the row's conversation."""
    response: str | Reply | None = said.get("response")
    stop = said.get("finish_reason", _DONE)
    if isinstance(response, Reply):
        return replace(response, turn=follow_ups) if follow_ups and not response.earlier else response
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
