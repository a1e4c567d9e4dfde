"""A request's turns and tools in the shape of OpenAI's Chat, which templates and teams' own code take too."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from twosided.records import Message, Reply, Request, Stop, Tool, ToolCall
from twosided.targets.dialect import decode

_PORTABLE_ID = re.compile(r"[\w-]{1,40}", re.A)


def conversation(request: Request, *, with_system: bool = True) -> list[dict[str, Any]]:
    turns: list[dict[str, Any]] = []
    if with_system and request.system:
        turns.append({"role": "system", "content": request.system})
    for turn in with_call_ids(request.messages):
        if turn.calls or turn.native:
            turns += _assistant_turns(turn)
        elif turn.images:
            parts = [{"type": "image_url", "image_url": {"url": image.url}} for image in turn.images]
            turns.append({"role": turn.role, "content": [*parts, *text_part(turn)]})
        else:
            turns.append({"role": turn.role, "content": turn.content})
    return turns


def text_part(turn: Message, kind: str = "text") -> list[dict[str, Any]]:
    """None for a blank text, which some APIs reject."""
    return [{"type": kind, "text": turn.content}] if turn.content.strip() else []


def _assistant_turns(turn: Message) -> Iterator[dict[str, Any]]:
    said = decode(turn.native.encode()) if turn.native else {"content": turn.content}
    raw: Any = said.get("tool_calls") or [{}] * len(turn.calls)  # A signature can ride on a call.
    calls = [
        extra
        | {"id": call.id, "type": "function"}
        | {"function": {"name": call.name or "unnamed", "arguments": sound(call)}}
        for extra, call in zip(raw, turn.calls, strict=True)
    ]
    yield {"role": "assistant", **said, **({"tool_calls": calls} if calls else {})}
    for call in turn.calls:
        yield {"role": "tool", "tool_call_id": call.id, "content": call.result or ""}


def sound(call: ToolCall) -> str:
    """The arguments to send back. Servers reject a history that holds broken ones."""
    return call.arguments if call.parsed else "{}"


def with_call_ids(messages: Sequence[Message]) -> Iterator[Message]:
    """A scripted call may have no id, or one that only its first provider takes. Mistral wants nine characters."""
    seen: set[str] = set()
    for place, turn in enumerate(messages):
        if turn.calls and not turn.native:
            calls = []
            for number, call in enumerate(turn.calls):
                usable = _PORTABLE_ID.fullmatch(call.id) and call.id not in seen
                calls.append(call if usable else replace(call, id=f"tc{place:04}{number:03}"))
                seen.add(call.id)
            turn = replace(turn, calls=tuple(calls))
        yield turn


def declaration(tool: Tool, schema_key: str = "parameters") -> dict[str, Any]:
    """Never the tool's result, which the model gets only by calling it."""
    return {"name": tool.name, "description": tool.description, schema_key: tool.parameters}


def functions(tools: Sequence[Tool]) -> list[dict[str, Any]]:
    return [{"type": "function", "function": declaration(tool)} for tool in tools]


def read_call(entry: Any) -> ToolCall:
    """A call as OpenAI or an agent framework writes it, or its name alone. Raises ValueError if it has no name."""
    if isinstance(entry, str):
        entry = {"name": entry}
    inner = entry.get("function") or entry.get("custom") or entry if isinstance(entry, Mapping) else None
    name = _first(inner, "name", "tool_name", "toolName", "tool") if isinstance(inner, Mapping) else None
    if not isinstance(name, str) or inner is None:
        raise ValueError("a call without a name")
    arguments = _first(inner, "arguments", "args", "input", "parameters", "tool_input")
    return ToolCall(name, arguments, _first(entry, "result", "output"), str(entry.get("id") or ""))


def unreadable_call(text: str, tools: Sequence[Tool]) -> ToolCall:
    """What is known only to be an attempt at a call, of the offered tool that it names first, or of none."""
    names = "|".join(re.escape(tool.name) for tool in tools)
    found = names and re.search(rf"(?<![\w-])(?:{names})(?![\w-])", text)
    return ToolCall(found[0] if found else "", f"unreadable: {text.strip()}")


def _first(entry: Mapping[str, Any], *keys: str) -> Any:
    return next((entry[key] for key in keys if entry.get(key) is not None), None)


def stop_with(calls: Sequence[ToolCall], stop: Stop) -> Stop:
    """Many servers call it an ordinary stop when the model waits for a result. A refusal does not undo a call."""
    ended = stop in (Stop.DONE, Stop.UNKNOWN, Stop.REFUSAL)
    return Stop.TOOL_CALL if calls and ended and any(call.result is None for call in calls) else stop


def from_own_code(reply: Reply, *, offered: bool) -> Reply:
    """Only a call of an `offered` tool can wait for its result. Any other was an agent's own, and ends the turn."""
    if not (reply.calls or reply.native):
        return reply
    stop = Stop.DONE if reply.calls and reply.stop is Stop.TOOL_CALL else reply.stop
    return replace(reply, stop=stop_with(reply.calls, stop) if offered else stop, native="")


def with_refusal(text: str, refusal: str, stop: Stop) -> tuple[str, Stop]:
    """OpenAI's APIs give a refusal in a field of its own. Beside an answer, it is for the scorer to weigh."""
    if not refusal:
        return text, stop
    return (f"{text}\n\n{refusal}", stop) if text.strip() else (refusal, Stop.REFUSAL)
