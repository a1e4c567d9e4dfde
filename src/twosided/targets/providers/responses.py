"""OpenAI's Responses API."""

from typing import Any

from msgspec import Struct

from twosided.records import Pacing, Reply, Request, Settings, Stop
from twosided.targets.checks import CONNECTION, accept_only, describe_sampling, split_spec
from twosided.targets.dialect import Decoder, conversation, fixed_body, merged, stop_for
from twosided.targets.failures import Failure, Kind, from_error
from twosided.targets.http.transport import HttpTarget
from twosided.targets.providers.chat import named_schema, openai_endpoint

STOPS = {
    "completed": Stop.DONE,
    "content_filter": Stop.FILTER,
    **dict.fromkeys(("max_output_tokens", "max_messages", "reasoning_deadline_exceeded"), Stop.LENGTH),
}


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


class Responses:
    def __init__(self, fixed: dict[str, Any]) -> None:
        self._fixed = fixed

    def request(self, request: Request) -> dict[str, Any]:
        # OpenAI infers an item's type, but llama.cpp rejects an assistant turn without one.
        turns = [{"type": "message", **turn} for turn in conversation(request, with_system=False)]
        body = {**self._fixed, "input": turns}
        if request.system:
            body["instructions"] = request.system
        if request.schema:
            return merged(body, {"text": {"format": {"type": "json_schema", **named_schema(request.schema)}}})
        return body

    def reply(self, body: bytes) -> Reply | Failure:
        response = _decode(body)
        text, refusal, reasoning = _texts(response.output or [])
        usage = response.usage or _Usage()
        error = ""
        if response.error:
            result = from_error(response.error)
            if isinstance(result, Failure):
                return result
            stop, detail, error = result.stop, result.detail, result.error
        elif response.status == "failed":
            return Failure(Kind.FAULT, "error in the reply")
        elif response.output is None:
            raise ValueError("no output")
        else:
            stop, detail = self._stop(response, usage)
        if refusal and not text.strip():
            text, stop = refusal, Stop.REFUSAL
        elif refusal:  # Part answer and part refusal, which is for the scorer to weigh.
            text = f"{text}\n\n{refusal}"
        tokens = usage.input_tokens or 0, usage.output_tokens or 0
        return Reply(text, stop, reasoning, error, detail, response.model or "", *tokens)

    def _stop(self, response: _Response, usage: _Usage) -> tuple[Stop, str]:
        reason = response.incomplete_details and response.incomplete_details.reason
        stop, detail = stop_for(reason or response.status, STOPS)
        if stop is not Stop.DONE:
            return stop, detail
        cap = self._fixed.get("max_output_tokens")
        if isinstance(cap, int) and (usage.output_tokens or 0) >= cap:  # llama.cpp calls this "completed".
            return Stop.LENGTH, "max_output_tokens"
        if response.output and response.output[-1].type.endswith("_call"):
            return Stop.TOOL_CALL, ""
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
