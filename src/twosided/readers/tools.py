"""Tools, calls, and checks on calls, in the shapes that people and providers write them."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from twosided.errors import InputError
from twosided.readers.problems import RowError, ShapeError, describe, list_names
from twosided.readers.values import TRUTHS, is_blank, json_in, plain, word
from twosided.records import CallPattern, Case, Tool, ToolCall
from twosided.records.cases import CALL_CHECKS

ToolSets = Mapping[str, Sequence[Mapping[str, Any]]]

_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")
_TOOL_KEYS = {"name", "description", "returns", *_SCHEMA_KEYS, "type", "strict", "cache_control"}
_ARGUMENT_KEYS = ("arguments", "args", "input", "parameters", "action")
_OPEN_ENDED = ("$ref", "allOf", "anyOf", "oneOf", "patternProperties", "additionalProperties")
_NOTHING = ("", "none", "-")
_NAME = re.compile(r"[A-Za-z_][\w.:/-]*")
_TOOLS_HINT = 'Write a list such as [{"name": "find_order"}], or the name of a [tools] set in twosided.toml.'
_CHECK_HINT = 'Write names, or a list such as ["refund", {"name": "find_order", "arguments": {"id": "12"}}].'
_CALL_HINT = 'Write a list such as [{"name": "refund", "arguments": {"amount": 5}}].'


def parse_tools(sets: ToolSets, value: object) -> tuple[Tool, ...] | None:
    if is_blank(value):
        return None
    value = plain(json_in(value))
    listed = value if isinstance(value, list) else [value]
    if not any(_is_tool(one) or (isinstance(one, str) and sets) for one in listed):
        if not listed:
            return None
        raise ShapeError(f"is {describe(value)}, which describes no tool and names no set. {_TOOLS_HINT}")
    return tuple(tool for one in listed for tool in _tools(sets, one))


def _is_tool(value: object) -> bool:
    return isinstance(value, dict) and not value.keys().isdisjoint({"function", *_TOOL_KEYS})


def _tools(sets: ToolSets, given: object) -> Sequence[Tool]:
    if not isinstance(given, str):
        return [_tool(json.dumps(given))]
    if given.strip() not in sets:
        known = f"The [tools] sets in twosided.toml are {list_names(sets)}." if sets else _TOOLS_HINT
        raise RowError(f"has {describe(given)}, which is no set of tools. {known}")
    try:
        return [_tool(json.dumps(tool, default=str)) for tool in sets[given.strip()]]
    except RowError as error:
        raise InputError(f"twosided.toml: the set [tools] {given.strip()} {error}") from None


@lru_cache(maxsize=1024)
def _tool(written: str) -> Tool:
    """Most cases offer the same few tools, which are thus checked and held once."""
    given = json.loads(written)
    if isinstance(given, dict) and isinstance(given.get("function"), dict):
        given = {**given.pop("function"), **given}
    if not isinstance(given, dict) or "name" not in given:
        raise RowError(f'has a tool without a "name". Only functions can be offered. {_TOOLS_HINT}')
    given = {key: value for key, value in given.items() if value is not None}
    name = list_names([str(given.get("name"))])
    if unknown := sorted(given.keys() - _TOOL_KEYS):
        raise RowError(
            f"has the tool {name} with the key {list_names(unknown[:1])}. A tool has a name, a description, "
            "parameters and returns."
        )
    schema = next((given[key] for key in _SCHEMA_KEYS if key in given), None)
    if schema:
        _check_schema(schema, name)
    try:
        return Tool(
            given.get("name", ""),
            given.get("description", ""),
            schema or {"type": "object", "properties": {}},
            given.get("returns", ""),
        )
    except InputError as error:
        raise RowError(f"has a tool that cannot be offered. {error}") from None


def _check_schema(schema: object, name: str) -> None:
    from jsonschema import Draft202012Validator, SchemaError

    start = f"has the tool {name}, whose parameters are not"
    if not isinstance(schema, dict) or schema.get("type") != "object":
        raise RowError(f'{start} a JSON Schema of the form {{"type": "object", "properties": {{…}}}}.')
    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:  # Its own message quotes the value.
        place = list_names([".".join(map(str, error.absolute_path))])
        raise RowError(f"{start} a valid JSON Schema. Correct {place}.") from None


def parse_patterns(value: object) -> tuple[CallPattern, ...] | None:
    """A cell of `must_call` or `must_not_call`. No tool has a comma in its name, so commas part names."""
    if word(value) in _NOTHING:
        return None
    value = plain(json_in(value))
    if isinstance(value, str) and word(value) not in TRUTHS:
        names = [
            name.strip()
            for name in re.split(r"[,;\n]", value.strip().removesuffix(".").strip("[]"))
            if name.strip()
        ]
        if all(map(_NAME.fullmatch, names)):
            value = names
        elif re.search(r"\w\(|[\[{]", value):
            raise RowError(f"cannot be read. {_CHECK_HINT}")
    if not isinstance(value, list | dict):
        raise ShapeError(f"is {describe(value)}, which names no tool. {_CHECK_HINT}")
    return tuple(map(_pattern, value if isinstance(value, list) else [value])) or None


def _pattern(given: object) -> CallPattern:
    given = given if isinstance(given, dict) else {"name": given}
    name, arguments = given.get("name"), json_in(given.get("arguments")) or {}
    sound = isinstance(name, str) and _NAME.fullmatch(name.strip()) and isinstance(arguments, dict)
    if not sound or given.keys() - {"name", "arguments"}:
        raise RowError(f'has an entry that is not a name, or a "name" with "arguments". {_CHECK_HINT}')
    return CallPattern(str(name).strip(), arguments)  # type: ignore[arg-type]


def check_arguments(case: Case) -> None:
    """A check on an argument that the tool lacks could never match."""
    schemas = {tool.name: tool.parameters for tool in case.tools}
    for field in CALL_CHECKS:
        for pattern in getattr(case, field):
            if unknown := next(_unknown(pattern.arguments, schemas.get(pattern.name)), None):
                raise RowError(
                    f'{field} names the argument {list_names([unknown])}, which "{pattern.name}" does not take.'
                )


def _unknown(arguments: object, schema: object, path: str = "") -> Iterator[str]:
    if not (isinstance(arguments, dict) and isinstance(schema, dict) and "properties" in schema):
        return
    for name, value in arguments.items():
        if name in schema["properties"]:
            yield from _unknown(value, schema["properties"][name], f"{path}{name}.")
        elif all(schema.get(key, False) is False for key in _OPEN_ENDED):
            yield f"{path}{name}"


def parse_calls(value: object) -> tuple[ToolCall, ...] | None:
    """A cell of `tool_calls`. Anything that could be a call is read as one or refused, and never passed over."""
    if word(value) in _NOTHING:
        return None
    value = plain(json_in(value))
    if not isinstance(value, list | dict):
        if TRUTHS.get(word(value)) is False:
            return None
        if word(value) in TRUTHS or word(value).isdecimal():
            raise ShapeError(f"is {describe(value)}, which does not say what was called. {_CALL_HINT}")
        try:
            return tuple(ToolCall(pattern.name) for pattern in parse_patterns(value) or ())
        except RowError as error:
            raise type(error)(f"is not a list of calls. {_CALL_HINT}") from None
    return tuple(map(call_of, value if isinstance(value, list) else [value])) if value else None


def call_of(given: object) -> ToolCall:
    """One call: flat, or as OpenAI, Anthropic, Gemini or Inspect writes it. A name alone will do."""
    if isinstance(given, str) and _NAME.fullmatch(given):
        return ToolCall(given)
    fields: dict[str, Any] = given if isinstance(given, dict) else {}
    for key in ("function", "custom", "functionCall", "function_call", "toolUse"):
        if isinstance(fields.get(key), dict):
            fields = {**fields, **fields[key]}
    # A provider's own tool, such as `web_search_call`, has only its type for a name.
    names = (fields.get(key) for key in ("name", "function", "tool", "tool_name", "toolName", "type"))
    name = next((name for name in names if name and isinstance(name, str)), None)
    if name is None:
        raise RowError(f'has a tool call without a "name". {_CALL_HINT}')
    return ToolCall(
        name,
        next((fields[key] for key in _ARGUMENT_KEYS if fields.get(key) is not None), None),
        fields.get("result", fields.get("output")),
        str(fields.get("call_id") or fields.get("toolUseId") or fields.get("id") or ""),
        TRUTHS.get(word(fields.get("failed")), False),
    )
