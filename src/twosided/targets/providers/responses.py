"""OpenAI's Responses API."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from twosided.records import Message, Pacing, Reply, Request, Settings, Stop, ToolCall
from twosided.targets.checks import CONNECTION, accept_only, describe_sampling, split_spec
from twosided.targets.dialect import Decoder, decode, encode, fixed_body, merged, stop_for, with_tools
from twosided.targets.failures import Failure, Kind, from_error, keeping
from twosided.targets.http.transport import HttpTarget
from twosided.targets.needs import BareModel
from twosided.targets.providers.chat import named_schema, openai_endpoint
from twosided.targets.turns import declaration, sound, stop_with, text_part, with_call_ids, with_refusal

STOPS = {
    "completed": Stop.DONE,
    "content_filter": Stop.FILTER,
    **dict.fromkeys(("max_output_tokens", "max_messages", "reasoning_deadline_exceeded"), Stop.LENGTH),
}

_WAITING = ("function_call", "custom_tool_call")  # The provider runs any other kind of call itself.


def create(settings: Settings, pacing: Pacing) -> HttpTarget:
    accept_only(settings, "max_tokens", "temperature", *CONNECTION, "extra_body")
    fields = {
        "model": split_spec(settings)[1],
        "max_output_tokens": settings.max_tokens,
        "temperature": settings.temperature,
        "store": False,
    }
    dialect = Responses(fixed_body(settings, fields))
    return HttpTarget(dialect, openai_endpoint(settings, "/responses"), describe_sampling(settings), pacing)


class _Part(Struct, gc=False):
    type: str = ""
    text: str | None = None
    refusal: str | None = None


class _Item(Struct, gc=False):
    type: str
    content: list[_Part] | None = None
    summary: list[_Part] | None = None
    phase: str | None = None


class _Incomplete(Struct, gc=False):
    reason: str | None = None


class _Usage(Struct, gc=False):
    input_tokens: int | None = None
    output_tokens: int | None = None


class _Response(Struct, gc=False):
    output: list[_Item] | None = None
    status: str | None = None
    incomplete_details: _Incomplete | None = None
    error: Any = None
    model: str | None = None
    usage: _Usage | None = None


_decode = Decoder(_Response)


class Responses(BareModel):
    def __init__(self, fixed: dict[str, Any]) -> None:
        self._fixed = fixed

    def request(self, request: Request) -> dict[str, Any]:
        body = {
            **self._fixed,
            "input": [item for turn in with_call_ids(request.messages) for item in _items(turn)],
        }
        if request.system:
            body["instructions"] = request.system
        if request.tools:  # Strict mode is this API's default, and would rewrite or reject the case's schema.
            tools = [{"type": "function", **declaration(tool), "strict": False} for tool in request.tools]
            body = with_tools(body, tools)
        if request.schema:
            return merged(body, {"text": {"format": {"type": "json_schema", **named_schema(request.schema)}}})
        return body

    def reply(self, body: bytes, request: Request = Request(())) -> Reply | Failure:
        response = _decode(body)
        failure = from_error(response.error) if response.error else None
        if response.status == "failed":
            failure = failure or Failure(Kind.FAULT, "error in the reply")
        if response.output is None and not failure:
            raise ValueError("no output")
        output, usage = response.output or [], response.usage or _Usage()
        text, refusal, reasoning = _texts(output)
        stop, detail = self._stop(response, usage)
        text, stop = with_refusal(text, refusal, stop)
        items = decode(body)["output"] if any(item.type != "message" or item.phase for item in output) else []
        calls = tuple(_call(item) for item in items if _is_call(item))
        tokens = usage.input_tokens or 0, usage.output_tokens or 0
        native = encode(items).decode() if items else ""
        model = response.model or ""
        said = Reply(text, stop_with(calls, stop), reasoning, "", detail, model, *tokens, calls, native)
        return keeping(said, failure) if failure else said

    def _stop(self, response: _Response, usage: _Usage) -> tuple[Stop, str]:
        reason = response.incomplete_details and response.incomplete_details.reason
        stop, detail = stop_for(reason or response.status, STOPS)
        if stop is not Stop.DONE:
            return stop, detail
        cap = self._fixed.get("max_output_tokens")
        if isinstance(cap, int) and (usage.output_tokens or 0) >= cap:  # llama.cpp calls this "completed".
            return Stop.LENGTH, "max_output_tokens"
        return stop, detail


def _texts(output: list[_Item]) -> tuple[str, str, str]:
    """The answer, the refusal and the reasoning. Commentary reaches the user, so it is part of the answer."""
    answers, refusals, thoughts = [], [], []
    for item in output:
        parts = item.content or []
        if item.type == "message":
            answers.append("".join(part.text or "" for part in parts if part.type == "output_text"))
            refusals += [part.refusal or "" for part in parts]
        elif item.type == "reasoning":
            thoughts += [part.text or "" for part in parts or item.summary or []]
    text, refusal, reasoning = ("\n\n".join(filter(None, texts)) for texts in (answers, refusals, thoughts))
    return text, refusal.strip(), reasoning


def _is_call(item: dict[str, Any]) -> bool:
    return str(item["type"]).endswith(("_call", "_approval_request"))


def _call(item: dict[str, Any]) -> ToolCall:
    name = item.get("name") or item["type"].removesuffix("_call")
    arguments = next((item[key] for key in ("arguments", "input", "action", "code") if item.get(key)), None)
    result = None if item["type"] in _WAITING else item.get("output") or ""
    return ToolCall(str(name), arguments, result, str(item.get("call_id") or ""))


def _items(turn: Message) -> Iterator[dict[str, Any]]:
    """OpenAI infers a message's type, but llama.cpp rejects an assistant turn without one."""
    if turn.images:
        images = [{"type": "input_image", "image_url": image.url, "detail": "auto"} for image in turn.images]
        yield {"type": "message", "role": turn.role, "content": [*images, *text_part(turn, "input_text")]}
        return
    if turn.native:
        items = decode(turn.native.encode())
    else:
        said = [{"type": "message", "role": turn.role, "content": turn.content}]
        items = said if turn.content or not turn.calls else []
        items += [{"type": "function_call", "name": call.name} for call in turn.calls]
    results = []
    for item, call in zip(filter(_is_call, items), turn.calls, strict=True):
        if item["type"] in _WAITING:
            item["call_id"] = call.id
            results.append(
                {"type": f"{item['type']}_output", "call_id": call.id, "output": call.result or ""}
            )
        if item["type"] == "function_call":
            item["arguments"] = sound(call)
    yield from (*items, *results)
