"""promptfoo's JSON and JSONL output."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from twosided.readers.formats.logs import Turn, failed_call, log_table, row, shaped, text_of
from twosided.readers.formats.tables import Numbered, Place, Table
from twosided.readers.problems import Problems, RowError
from twosided.readers.values import parse_json, parse_stop
from twosided.records import MIXED_WITH_REASONING, Reply, Stop

_CALL_FAILED = 2  # The other failure is that of an assertion, which also sets `error`.
_API_ERROR = re.compile(r"API error: (\d{3})[^{]*(.*)", re.DOTALL)
_THINKING = re.compile(r"(?:Redacted )?(?:Thinking|Reasoning): ")
_SIGNATURE = re.compile(r"\nSignature: \S*(?:\n+|\Z)")
_FILTER_NOTICE = "Content filtered by provider"


class _Provider(Struct):
    id: str = ""
    label: str | None = None


class _Prompt(Struct):
    raw: str = ""


class _Response(Struct, rename="camel"):
    output: Any = None
    error: str | None = None
    is_refusal: bool | None = None
    finish_reason: str | None = None


class _Test(Struct):
    vars: dict[str, Any] | None = None
    metadata: dict[str, Any] | None = None


class _Result(Struct, rename="camel"):
    provider: _Provider
    prompt: _Prompt
    test_idx: int
    prompt_idx: int = 0
    test_case: _Test | None = None
    response: _Response | None = None
    error: str | None = None
    failure_reason: int = 0


def is_entry(entry: object) -> bool:
    return isinstance(entry, dict) and "provider" in entry and "testIdx" in entry


def is_document(document: object) -> bool:
    match document:
        case {"results": {"results": list(results)}}:
            return all(map(is_entry, results[:1]))
    return False


def read_document(name: str, document: Any, problems: Problems) -> Table:
    results = enumerate(document["results"]["results"], 1)
    return read(name, results, lambda number: f"{name}, result {number}", problems)


def read(name: str, entries: Numbered, place: Place, problems: Problems) -> Table:
    return log_table(name, _rows(list(shaped(entries, _Result, place, problems))), place, problems)


def _rows(results: list[tuple[int, _Result]]) -> Iterator[tuple[int, object]]:
    """`promptfoo eval --repeat` writes a test again under a new index, so the same test twice is a repeat."""
    models = _model_names([result for _, result in results])
    first_index: dict[str, int] = {}
    repeats: Counter[tuple[str, str]] = Counter()
    for number, result in sorted(results, key=lambda numbered: numbered[1].test_idx):
        test, model = result.test_case or _Test(), models[_column(result)]
        metadata = {**(test.vars or {}), **(test.metadata or {})}
        identity = json.dumps(metadata, sort_keys=True) if metadata else str(result.test_idx)
        id_ = metadata.pop("id", None)
        if id_ is None:
            id_ = f"test-{first_index.setdefault(identity, len(first_index) + 1)}"
        turns = _turns(result.prompt.raw)
        yield number, row(id_, repeats[model, identity], turns, _reply(result), model, metadata)
        repeats[model, identity] += 1


def _column(result: _Result) -> tuple[str, int]:
    return result.provider.label or result.provider.id, result.prompt_idx


def _model_names(results: list[_Result]) -> dict[tuple[str, int], str]:
    """One provider under several prompt templates is several systems, told apart as NAME#1, NAME#2."""
    columns = sorted(set(map(_column, results)))
    templates = Counter(provider for provider, _ in columns)
    counted: Counter[str] = Counter()
    names = {}
    for provider, index in columns:
        counted[provider] += 1
        names[provider, index] = f"{provider}#{counted[provider]}" if templates[provider] > 1 else provider
    return names


def _turns(raw: str) -> list[Turn]:
    """A chat prompt is logged as its JSON."""
    parsed = _json_or_text(raw) if raw.lstrip().startswith("[") else raw
    if (
        isinstance(parsed, list)
        and parsed
        and all(isinstance(turn, dict) and "role" in turn for turn in parsed)
    ):
        return [(turn["role"], text_of(turn.get("content"))) for turn in parsed]
    return [("user", raw)]


def _reply(result: _Result) -> Reply:
    response = result.response or _Response()
    output, stop = response.output, parse_stop(response.finish_reason)
    if result.response is None or response.error or result.failure_reason == _CALL_FAILED:
        return _failure(response.error or result.error or "")
    if isinstance(output, str) and response.is_refusal and _API_ERROR.match(output):
        return _failure(output)
    if stop is Stop.FILTER:
        return Reply("" if output == _FILTER_NOTICE else text_of(output), stop)
    if isinstance(output, str) and _THINKING.match(output):
        return _without_thinking(output, stop)
    if isinstance(output, str | None):
        return Reply(output or "", Stop.REFUSAL if response.is_refusal else stop)
    if stop is Stop.TOOL_CALL:
        return Reply(text_of(output.get("content")) if isinstance(output, dict) else "", stop)
    # Structured output, which promptfoo has parsed.
    return Reply(json.dumps(output, ensure_ascii=False), stop)


def _without_thinking(output: str, stop: Stop) -> Reply:
    """promptfoo joins the reasoning to the answer. Only a signature shows where one ends, as both have blank lines."""
    *thinking, answer = _SIGNATURE.split(output)
    if thinking and not _THINKING.match(answer):
        return Reply(answer, stop, reasoning="\n".join(thinking))
    return Reply(output, stop, detail=MIXED_WITH_REASONING)


def _failure(error: str) -> Reply:
    if match := _API_ERROR.match(error):
        return failed_call(int(match[1]), _json_or_text(match[2]))
    return Reply(stop=Stop.ERROR, error=error, detail="failed in promptfoo")


def _json_or_text(text: str) -> object:
    try:
        return parse_json(text)
    except RowError:
        return text
