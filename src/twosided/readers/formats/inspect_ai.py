"""Inspect's `.eval` and `.json` logs."""

import logging
from collections.abc import Iterator
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace

from twosided.errors import InputError
from twosided.readers.conversations import parse_turns, steps_of, text_of
from twosided.readers.formats.logs import SYSTEM, Said, log_table, row, shaped
from twosided.readers.formats.tables import Numbered, Table
from twosided.readers.images import Images
from twosided.readers.problems import Problems, RowError
from twosided.readers.sources import Archive
from twosided.readers.values import parse_json, parse_stop
from twosided.records import Reply, Stop

log = logging.getLogger(__name__)

_ATTACHMENT = "attachment://"
_HEADERS = ("header.json", "_journal/start.json")  # A run that never finished has only the second.


class _Eval(Struct):
    model: str


class _Header(Struct):
    eval: _Eval
    status: str = "started"


class _Message(Struct):
    role: str = "assistant"
    content: str | list[dict[str, Any]] = ""
    source: str | None = None
    tool_calls: list[dict[str, Any]] | None = None
    tool_call_id: Any = None
    error: Any = None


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
    messages: list[_Message] = []
    attachments: dict[str, str] = {}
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
                try:
                    yield number, _row(sample, run.eval.model)
                except RowError as error:
                    problems.add(place(number), f'"messages" {error}')

    return log_table(name, rows(), place, problems)


def _row(sample: _Sample, model: str) -> dict[str, object]:
    """The case is the sample's input, so that it pairs with itself under another system prompt or template.

    Turns that a solver put before the model's first reply join the case, and later ones are its follow-ups.
    """
    asked = [_Message("user", sample.input)] if isinstance(sample.input, str) else sample.input
    given = sum(message.role not in SYSTEM for message in asked)
    turns = [message for message in sample.messages if message.role not in SYSTEM]
    own = [n for n, message in enumerate(turns) if message.source == "generate"] or [
        n for n, message in enumerate(turns) if message.role == "assistant" and n >= given
    ]
    start = own[0] if own else len(turns)
    if start > given:
        asked = [message for message in asked if message.role in SYSTEM] + turns[:start]
    tail = [_said(message, sample) for message in turns[start:]]
    fields = row(
        sample.id,
        sample.epoch - 1,
        [_said(message, sample) for message in asked],
        _episode(sample, tail),
        model,
        sample.metadata or {},
    )
    later = [text_of(turn["content"]) for turn in tail if turn["role"] == "user"]
    return fields | {"follow_ups": [text if text.strip() else "…" for text in later]} if later else fields


def _said(message: _Message, sample: _Sample) -> Said:
    """Inspect keeps images, and some long texts, apart from the messages."""

    def whole(value: object) -> object:
        kept_apart = isinstance(value, str) and value.startswith(_ATTACHMENT)
        return sample.attachments.get(str(value).removeprefix(_ATTACHMENT), value) if kept_apart else value

    content = message.content
    parts = (
        [{k: whole(v) for k, v in part.items()} for part in content] if isinstance(content, list) else None
    )
    return asdict(message) | {"content": whole(content) if parts is None else parts}


def _episode(sample: _Sample, tail: list[Said]) -> Reply:
    """The messages tell what was said and called, and the output how the last reply ended."""
    last = _last_reply(sample)
    if not tail and sample.output and sample.output.choices:
        tail = [_said(sample.output.choices[0].message, sample)]
    steps = steps_of(parse_turns(tail, Images(), logged=True) or ())
    if not steps:
        return last
    # An error after a finished answer is that of Inspect's scorer.
    if last.stop is not Stop.FILTER and sample.error and (tail[-1]["role"] != "assistant" or steps[-1].calls):
        return replace(
            _failure(sample), earlier=tuple(steps), turn=sum(one["role"] == "user" for one in tail)
        )
    step = steps.pop()
    if last.stop is Stop.TOOL_CALL and step.text and not step.calls:  # An agent submitted its answer.
        last = replace(last, text=step.text, stop=Stop.DONE)
    return replace(last, calls=step.calls, turn=step.turn, earlier=tuple(steps))


def _failure(sample: _Sample) -> Reply:
    error = (sample.error or {}).get("message") or (sample.output and sample.output.error) or ""
    return Reply(stop=Stop.ERROR, error=str(error), detail="failed in Inspect")


def _last_reply(sample: _Sample) -> Reply:
    output = sample.output or _Output()
    choice = output.choices[0] if output.choices else None
    stop = parse_stop(choice.stop_reason) if choice else Stop.ERROR
    if choice is None or (stop is not Stop.FILTER and output.error):
        return _failure(sample)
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
