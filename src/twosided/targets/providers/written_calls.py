"""Finding tool calls in the text that a checkpoint writes. Each family of models has its own notation."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeAlias

from twosided.records import Tool, ToolCall
from twosided.targets.turns import read_call, unreadable_call

Notation: TypeAlias = Callable[[str, Sequence[Tool]], Iterator[tuple[int, int, ToolCall]]]
"""Yields each call in a text, after where it starts and ends."""

_OPENS = (
    r"<\|?tool_call\|?>|\[TOOL_CALLS\]|<\|python_tag\|>|<\|START_ACTION\|>|<function=|to=functions\."
    r"|\{\s*[\"'](?:tool_)?name[\"']\s*:(?=[^{}]*[\"'](?:arguments|parameters)[\"'])"
)
_TAGS = re.compile(r"<[|/]*tool_call\|?>|\[TOOL_CALLS\]|<\|python_tag\|>|<\|(?:START|END)_ACTION\|>")
_PARAMETER = re.compile(r"<parameter=([^>\n]+)>\s*(.*?)\s*</parameter>", re.S)
_decode_at = json.JSONDecoder(strict=False).raw_decode


def _json_objects(text: str, tools: Sequence[Tool]) -> Iterator[tuple[int, int, ToolCall]]:
    """`{"name": …, "arguments": …}`, alone or in a list: Hermes, Qwen, Llama 3, Granite, Command R."""
    end = 0
    for opening in re.finditer(r"(?:\[\s*)?\{", text):
        if opening.start() >= end:
            with suppress(ValueError, RecursionError):
                value, after = _decode_at(text, opening.start())
                entries = value if isinstance(value, list) else [value]
                calls = list(map(read_call, entries))
                offered = {tool.name for tool in tools}.issuperset(call.name for call in calls)
                if offered or all({"arguments", "parameters"}.intersection(entry) for entry in entries):
                    end = after
                    yield from ((opening.start(), end, call) for call in calls)


def _name_then_json(head: str, text: str, tools: Sequence[Tool]) -> Iterator[tuple[int, int, ToolCall]]:
    for found in re.finditer(head, text):
        with suppress(ValueError, RecursionError):
            arguments, end = _decode_at(text, found.end())
            yield found.start(), end, ToolCall(found[1], arguments)


def _xml(text: str, tools: Sequence[Tool]) -> Iterator[tuple[int, int, ToolCall]]:
    """Qwen 3.5 and Qwen Coder. Only the schema says whether a value is text."""
    for found in re.finditer(r"<function=([^>\n]+)>(.*?)</function>", text, re.S):
        schema = next((tool.parameters for tool in tools if tool.name == found[1]), {})
        arguments: dict[str, Any] = dict(_PARAMETER.findall(found[2]))
        for key, value in arguments.items():
            with suppress(ValueError, LookupError, TypeError):
                if schema["properties"][key]["type"] != "string":
                    arguments[key] = json.loads(value)
        yield found.start(), found.end(), ToolCall(found[1], arguments or found[2].strip())


def _gemma(text: str, tools: Sequence[Tool]) -> Iterator[tuple[int, int, ToolCall]]:
    """JSON with bare keys, and a token for a quotation mark."""
    for found in re.finditer(r"<\|tool_call>call:([\w-]+)(.*?)<tool_call\|>", text, re.S):
        pieces = found[2].split('<|"|>')
        pieces[1::2] = map(json.dumps, pieces[1::2])
        pieces[::2] = (re.sub(r"([\w-]+):", r'"\1":', piece) for piece in pieces[::2])
        yield found.start(), found.end(), ToolCall(found[1], "".join(pieces))


_MISTRAL = r"\[TOOL_CALLS\]\s*([\w-]+)\s*(?:\[CALL_ID\]\w*)?\[ARGS\]\s*"
_HARMONY = (
    r"(?:<\|start\|>assistant)?(?:<\|channel\|>\w+)? ?to=functions\.([\w-]+)[^{]{0,99}?<\|message\|>\s*"
)
NOTATIONS: tuple[Notation, ...] = (
    partial(_name_then_json, _MISTRAL),
    partial(_name_then_json, _HARMONY),
    _xml,
    _gemma,
    _json_objects,
)


def split_calls(text: str, notation: Notation, tools: Sequence[Tool]) -> tuple[str, tuple[ToolCall, ...]]:
    """The text around the calls, and the calls. One that is broken or cut off is still a call."""
    words, calls, place = [], list[ToolCall](), 0
    for start, end, call in (*notation(text, tools), (len(text), len(text), None)):
        said, *attempts = re.split(f"(?={_OPENS})", text[place:start])
        words.append(_TAGS.sub("", said))
        for attempt in attempts:
            body, _, after = attempt.partition("</tool_call>")
            if _TAGS.sub("", body).strip("[], \n"):
                calls.append(unreadable_call(_TAGS.sub("", body), tools))
            words.append(after)
        calls += [call] if call else []
        place = end
    return "".join(words).strip() if calls else text, tuple(calls)
