"""Anthropic's Messages API."""

from base64 import b64encode
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from twosided.records import Image, Message, Pacing, Reply, Request, Settings, Stop, ToolCall
from twosided.records.messages import PAUSED
from twosided.targets.checks import CONNECTION, accept_only, describe_sampling, split_spec
from twosided.targets.dialect import (
    Decoder,
    decode,
    encode,
    fixed_body,
    merged,
    stop_for,
    system_apart,
    with_tools,
)
from twosided.targets.failures import Failure, from_error, public_code
from twosided.targets.http.endpoints import ANTHROPIC_KEYS, Service, base_url, bearer, endpoint, under
from twosided.targets.http.transport import HttpTarget
from twosided.targets.needs import BareModel
from twosided.targets.turns import declaration, stop_with, text_part, with_call_ids

ANTHROPIC = Service("https://api.anthropic.com", "ANTHROPIC_BASE_URL", ANTHROPIC_KEYS)
VERSION = "2026-10-21"
VERSION_WITH_SAMPLING = "2023-06-01"  # The later one rejects temperature, top_p and top_k on every model.
DEFAULT_MAX_TOKENS = 16000  # The API has no default of its own, and thinking spends from it.

STOPS = {
    "end_turn": Stop.DONE,
    "stop_sequence": Stop.DONE,
    "max_tokens": Stop.LENGTH,
    "model_context_window_exceeded": Stop.LENGTH,
    PAUSED: Stop.LENGTH,
    "tool_use": Stop.TOOL_CALL,
    "refusal": Stop.FILTER,  # A classifier's stop, not the model's words.
    "schema_enforcement_failed": Stop.ERROR,
}


def create(settings: Settings, pacing: Pacing) -> HttpTarget:
    accept_only(settings, "max_tokens", "temperature", *CONNECTION, "extra_body")
    cap = settings.max_tokens or DEFAULT_MAX_TOKENS
    fields = {"model": split_spec(settings)[1], "max_tokens": cap, "temperature": settings.temperature}
    fixed = fixed_body(settings, fields)
    version = VERSION_WITH_SAMPLING if fixed.keys() & {"temperature", "top_p", "top_k"} else VERSION

    def authorise(variable: str, key: str) -> dict[str, str]:
        """The header that the official SDK sends with each version."""
        as_token = version == VERSION or variable == "ANTHROPIC_AUTH_TOKEN"
        return bearer(variable, key) if as_token else {"x-api-key": key}

    url = under(base_url(settings, ANTHROPIC), "/v1/messages")
    where = endpoint(settings, url, ANTHROPIC, headers={"anthropic-version": version}, authorise=authorise)
    return HttpTarget(Messages(fixed), where, {**describe_sampling(settings), "max_tokens": str(cap)}, pacing)


class _Block(Struct, gc=False):
    type: str
    text: str | None = None
    thinking: str | None = None


class _Usage(Struct, gc=False):
    input_tokens: int | None = None
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None
    output_tokens: int | None = None


class _StopDetails(Struct, gc=False):
    category: str | None = None


class _Message(Struct, gc=False):
    content: list[_Block] | None = None
    stop_reason: str | None = None
    stop_details: _StopDetails | None = None
    model: str | None = None
    usage: _Usage | None = None
    error: Any = None


_decode = Decoder(_Message)


class Messages(BareModel):
    def __init__(self, fixed: dict[str, Any]) -> None:
        self._fixed = fixed

    def request(self, request: Request) -> dict[str, Any]:
        system, turns = system_apart(request)
        body = {
            **self._fixed,
            "messages": [message for turn in with_call_ids(turns) for message in _messages(turn)],
        }
        if system:
            body["system"] = system
        if request.tools:
            body = with_tools(body, [declaration(tool, "input_schema") for tool in request.tools])
        if request.schema:
            return merged(
                body, {"output_config": {"format": {"type": "json_schema", "schema": request.schema}}}
            )
        return body

    def reply(self, body: bytes, request: Request = Request(())) -> Reply | Failure:
        message = _decode(body)
        if message.error:
            return from_error(message.error)
        if message.content is None and message.stop_reason is None:
            raise ValueError("no content")
        stop, detail = stop_for(message.stop_reason, STOPS)
        if message.stop_details and stop is Stop.FILTER:
            detail = f"{detail} {public_code(message.stop_details.category)}".strip()
        blocks = message.content or []
        text = "".join([block.text or "" for block in blocks if block.type == "text"])
        reasoning = "\n\n".join([block.thinking for block in blocks if block.thinking])
        usage = message.usage or _Usage()
        read = usage.input_tokens, usage.cache_read_input_tokens, usage.cache_creation_input_tokens
        tokens = sum(filter(None, read)), usage.output_tokens or 0
        content = decode(body)["content"] if any(block.type != "text" for block in blocks) else []
        calls = tuple(_calls(content))
        native = encode(content).decode() if content else ""
        text, model = "" if stop is Stop.ERROR else text, message.model or ""
        return Reply(text, stop_with(calls, stop), reasoning, "", detail, model, *tokens, calls, native)


def _is_call(block: dict[str, Any]) -> bool:
    return str(block["type"]).endswith("tool_use")


def _calls(content: list[dict[str, Any]]) -> Iterator[ToolCall]:
    """The provider runs its own tools, such as web search, and puts their results in the same turn."""
    results = {str(block.get("tool_use_id")): block.get("content") for block in content}
    for block in filter(_is_call, content):
        result = None if block["type"] == "tool_use" else results.get(str(block.get("id") or "")) or ""
        yield ToolCall(str(block.get("name") or ""), block.get("input"), result, str(block.get("id") or ""))


def _messages(turn: Message) -> Iterator[dict[str, Any]]:
    if not (turn.native or turn.calls):
        content = [*map(_image, turn.images), *text_part(turn)] if turn.images else turn.content
        yield {"role": turn.role, "content": content}
        return
    if turn.native:  # The API writes empty text blocks, and takes none.
        blocks = [
            b for b in decode(turn.native.encode()) if b["type"] != "text" or (b.get("text") or "").strip()
        ]
    else:
        blocks = [*text_part(turn), *({"type": "tool_use", "name": call.name} for call in turn.calls)]
    results = []
    for block, call in zip(filter(_is_call, blocks), turn.calls, strict=True):
        if block["type"] == "tool_use":
            block |= {"id": call.id, "input": call.parsed or {}}
            result = {"tool_use_id": call.id, "content": call.result or "", "is_error": call.failed}
            results.append({"type": "tool_result", **result})
    yield {"role": "assistant", "content": blocks}
    if results:
        yield {"role": "user", "content": results}


def _image(image: Image) -> dict[str, Any]:
    source = {"type": "base64", "media_type": image.media_type, "data": b64encode(image.data).decode()}
    return {"type": "image", "source": source}
