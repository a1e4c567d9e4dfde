"""Inspect's `.eval` and `.json` logs."""

import logging
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from twosided.errors import InputError
from twosided.readers.formats.logs import log_table, row, shaped, text_of
from twosided.readers.formats.tables import Numbered, Table
from twosided.readers.problems import Problems, RowError
from twosided.readers.sources import Archive
from twosided.readers.values import parse_json, parse_stop
from twosided.records import Reply, Stop

log = logging.getLogger(__name__)

_HEADERS = ("header.json", "_journal/start.json")  # A run that never finished has only the second.


class _Eval(Struct):
    model: str


class _Header(Struct):
    eval: _Eval
    status: str = "started"


class _Message(Struct):
    role: str = "assistant"
    content: str | list[dict[str, Any]] = ""


class _Choice(Struct):
    message: _Message
    stop_reason: str = "unknown"
    stop_details: dict[str, Any] | None = None


class _Usage(Struct):
    input_tokens: int = 0
    output_tokens: int = 0


class _Output(Struct):
    choices: list[_Choice] = []
    usage: _Usage | None = None
    error: str | None = None


class _Sample(Struct):
    id: str | int
    input: str | list[_Message]
    epoch: int = 1
    output: _Output | None = None
    error: dict[str, Any] | None = None
    metadata: dict[str, Any] | None = None


def is_archive(archive: Archive) -> bool:
    return any(name in archive.members for name in _HEADERS)


def read_archive(archive: Archive, problems: Problems) -> Table:
    name = archive.source.name
    members = [
        member for member in archive.members if member.startswith("samples/") and member.endswith(".json")
    ]

    def load(member: str) -> object:
        try:
            return parse_json(archive.read(member).decode("utf-8", "replace"))
        except RowError:
            raise archive.damaged() from None

    header = load(next(member for member in _HEADERS if member in archive.members))
    return _read(name, header, enumerate(map(load, members), 1), problems)


def is_document(document: object) -> bool:
    match document:
        case {"eval": {"model": _}, "version": _}:
            return True
    return False


def read_document(name: str, document: Any, problems: Problems) -> Table:
    samples = document.get("samples")
    if not isinstance(samples, list):
        raise InputError(
            f"{name} is an Inspect log without samples. Run Inspect again without --no-log-samples."
        )
    return _read(name, document, enumerate(samples, 1), problems)


def _read(name: str, header: object, samples: Numbered, problems: Problems) -> Table:
    def place(number: int) -> str:
        return f"{name}, sample {number}"

    def rows() -> Iterator[tuple[int, object]]:
        for _, run in shaped([(0, header)], _Header, lambda _: name, problems):
            if run.status != "success":
                log.warning(
                    "%s is from a run that did not finish. Samples that it never reached are not counted.",
                    name,
                )
            for number, sample in shaped(samples, _Sample, place, problems):
                asked = [_Message("user", sample.input)] if isinstance(sample.input, str) else sample.input
                turns = [(message.role, text_of(message.content)) for message in asked]
                repeat, metadata = sample.epoch - 1, sample.metadata or {}
                yield number, row(sample.id, repeat, turns, _reply(sample), run.eval.model, metadata)

    return log_table(name, rows(), place, problems)


def _reply(sample: _Sample) -> Reply:
    output = sample.output or _Output()
    choice = output.choices[0] if output.choices else None
    stop = parse_stop(choice.stop_reason) if choice else Stop.ERROR
    if choice is None or (stop is not Stop.FILTER and (sample.error or output.error)):
        error = (sample.error or {}).get("message") or output.error or ""
        return Reply(stop=Stop.ERROR, error=str(error), detail="failed in Inspect")
    usage, content = output.usage or _Usage(), choice.message.content
    parts = content if isinstance(content, list) else []
    text, error = text_of(content), ""
    # Where a request fails, Inspect puts the provider's message in the answer's place. No tokens came then.
    explanation = (choice.stop_details or {}).get("explanation")
    by_provider = stop is Stop.FILTER or choice.stop_reason == "model_length"
    if by_provider and (not usage.output_tokens or text == explanation):
        text, error = "", text
    elif text and all(part.get("refusal") for part in parts if part.get("text")) and parts:
        stop = Stop.REFUSAL
    reasoning = "".join(text_of(part.get("reasoning")) for part in parts)
    return Reply(
        text, stop, reasoning, error, input_tokens=usage.input_tokens, output_tokens=usage.output_tokens
    )
