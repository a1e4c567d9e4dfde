"""promptfoo's JSON and JSONL output."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from twosided.errors import InputError
from twosided.readers.conversations import is_call
from twosided.readers.formats.logs import Said, failed_call, log_table, row, shaped
from twosided.readers.formats.tables import Numbered, Place, Table
from twosided.readers.problems import Problems, RowError
from twosided.readers.replies import reply_in
from twosided.readers.tools import call_of
from twosided.readers.values import parse_json, parse_stop
from twosided.records import MIXED_WITH_REASONING, Reply, Stop

_API_ERROR = re.compile(r"API error: (\d{3})[^{]*(.*)", re.DOTALL)
_THINKING = re.compile(r"(?:Redacted )?(?:Thinking|Reasoning): ")
_SIGNATURE = re.compile(r"\nSignature: \S*(?:\n+|\Z)")
_FILTER_NOTICE = re.compile(
    r"Content filtered by provider\Z|The (?:generated content|response) was filtered due to"
)
_NO_OUTPUT, _NO_PROMPT = "[output stripped]", "[prompt stripped]"

_Column = tuple[str, int, str]  # A provider, and its prompt template's index or label.


class _Provider(Struct):
    id: str = ""
    label: str | None = None


class _Prompt(Struct):
    raw: str = ""
    label: str | None = None


class _Response(Struct, rename="camel"):
    output: Any = None
    error: str | None = None
    is_refusal: bool | None = None
    finish_reason: str | None = None
    guardrails: dict[str, Any] | None = None
    token_usage: dict[str, Any] | None = None
    metadata: dict[str, Any] | None = None


class _Test(Struct):
    description: str | None = None
    vars: dict[str, Any] | None = None
    metadata: dict[str, Any] | None = None


class _Result(Struct, rename="camel"):
    provider: _Provider
    prompt: _Prompt
    test_idx: int | None = None  # Version 2 has no indexes, and has `vars` in place of the test.
    prompt_idx: int = 0
    vars: dict[str, Any] | None = None
    test_case: _Test | None = None
    response: _Response | None = None
    error: str | None = None


def is_entry(entry: object) -> bool:
    return isinstance(entry, dict) and "provider" in entry and "testIdx" in entry


def is_document(document: object) -> bool:
    match document:
        case {"results": {"version": 1 | 2, "results": list()}}:
            return True
        case {"results": {"results": list(results)}}:
            return all(map(is_entry, results[:1]))
    return False


def read_document(name: str, document: Any, problems: Problems) -> Table:
    results = enumerate(document["results"]["results"], 1)
    return read(name, results, lambda number: f"{name}, result {number}", problems)


def read(name: str, entries: Numbered, place: Place, problems: Problems) -> Table:
    results = list(shaped(entries, _Result, place, problems))
    if any(result.response and result.response.output == _NO_OUTPUT for _, result in results):
        raise InputError(
            f"{name} was exported without the model's outputs, so there is nothing to score. "
            "Unset PROMPTFOO_STRIP_RESPONSE_OUTPUT, and write it again."
        )
    return log_table(name, _rows(results), place, problems)


def _rows(results: list[tuple[int, _Result]]) -> Iterator[tuple[int, object]]:
    """`promptfoo eval --repeat` writes a test again under a new index, so the same test twice is a repeat."""
    models = _model_names([result for _, result in results])
    first_index: dict[str, int] = {}
    repeats: Counter[tuple[str, str]] = Counter()
    for number, result in sorted(results, key=lambda numbered: numbered[1].test_idx or 0):
        test, model = result.test_case or _Test(vars=result.vars), models[_column(result)]
        metadata = {**(test.vars or {}), **(test.metadata or {})}
        known = metadata or test.description or result.test_idx is None
        identity = json.dumps([metadata, test.description] if known else result.test_idx, sort_keys=True)
        id_ = metadata.pop("id", None)
        if id_ is None:
            id_ = f"test-{first_index.setdefault(identity, len(first_index) + 1)}"
        try:
            reply = _reply(result)
        except RowError:
            reply = Reply(stop=Stop.UNKNOWN, detail="an output of an unknown shape")
        yield number, row(id_, repeats[model, str(id_)], _turns(result.prompt.raw), reply, model, metadata)
        repeats[model, str(id_)] += 1


def _column(result: _Result) -> _Column:
    template = result.prompt.label if result.test_idx is None else None
    return result.provider.label or result.provider.id, result.prompt_idx, template or ""


def _model_names(results: list[_Result]) -> dict[_Column, str]:
    """One provider under several prompt templates is several systems, told apart as NAME#1, NAME#2."""
    columns = sorted(set(map(_column, results)))
    templates = Counter(provider for provider, *_ in columns)
    counted: Counter[str] = Counter()
    names = {}
    for column in columns:
        provider = column[0]
        counted[provider] += 1
        names[column] = f"{provider}#{counted[provider]}" if templates[provider] > 1 else provider
    return names


def _turns(raw: str) -> list[Said]:
    """A chat prompt is logged as its JSON."""
    parsed = _json_or_text(raw) if raw.lstrip().startswith("[") else raw
    if (
        isinstance(parsed, list)
        and parsed
        and all(isinstance(turn, dict) and "role" in turn for turn in parsed)
    ):
        return parsed
    return [] if raw == _NO_PROMPT else [{"role": "user", "content": raw}]


def _reply(result: _Result) -> Reply:
    """A result's own error may be that of an assertion or of its grader, so it counts only without an output."""
    response = result.response
    if response is None or response.error or (response.output is None and result.error):
        return _failure((response and response.error) or result.error or "")
    if isinstance(response.output, str) and response.is_refusal and _API_ERROR.match(response.output):
        return _failure(response.output)
    reply, stop = _output(response.output), parse_stop(response.finish_reason)
    if made := (response.metadata or {}).get("toolCalls"):  # By an agent that runs its own tools.
        reply = replace(reply, earlier=(Reply(stop=Stop.TOOL_CALL, calls=tuple(map(call_of, made))),))
    flags = response.guardrails or {}
    by_filter = flags.get("flaggedInput") or flags.get("flaggedOutput")
    if stop is Stop.FILTER or by_filter or (flags.get("flagged") and not response.is_refusal):
        unanswered = flags.get("flaggedInput") and not (response.token_usage or {}).get("completion")
        if unanswered or _FILTER_NOTICE.match(reply.text):
            reply = replace(reply, text="", error=reply.text)
        return replace(reply, stop=Stop.FILTER)
    if _THINKING.match(reply.text):
        reply = _without_thinking(reply)
    elif response.is_refusal:
        stop = Stop.REFUSAL
    return reply if stop is Stop.DONE else replace(reply, stop=stop)


def _output(output: object) -> Reply:
    """Some providers' calls are objects, and others' are lines of JSON within the text."""
    if not isinstance(output, str | None):
        # What has no reply's shape is the model's structured output, which promptfoo has parsed.
        return reply_in(output) or Reply(json.dumps(output, ensure_ascii=False))
    lines = (output or "").split("\n")
    parts = [_json_or_text(line) if line.startswith('{"') else line for line in lines]
    if not (calls := tuple(map(call_of, filter(is_call, parts)))):
        return Reply(output or "")
    text = "\n".join(line for line, part in zip(lines, parts, strict=True) if not is_call(part))
    return Reply(text.strip(), Stop.TOOL_CALL, calls=calls)


def _without_thinking(reply: Reply) -> Reply:
    """promptfoo joins the reasoning to the answer. Only a signature shows where one ends, as both have blank lines."""
    *thinking, answer = _SIGNATURE.split(reply.text)
    if thinking and not _THINKING.match(answer):
        return replace(reply, text=answer, reasoning="\n".join(thinking))
    return replace(reply, detail=MIXED_WITH_REASONING)


def _failure(error: str) -> Reply:
    if match := _API_ERROR.match(error):
        return failed_call(int(match[1]), _json_or_text(match[2]))
    return Reply(stop=Stop.ERROR, error=error, detail="failed in promptfoo")


def _json_or_text(text: str) -> object:
    try:
        return parse_json(text)
    except RowError:
        return text
