"""Google's Gemini API."""

import os
import re
from base64 import b64encode
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from msgspec import Struct

from twosided.records import Message, Pacing, Reply, Request, Settings, Stop, ToolCall
from twosided.targets.checks import CONNECTION, SAMPLING, accept_only, describe_sampling, split_spec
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
from twosided.targets.failures import SUSPENDED, Failure, Kind, from_error, public_code
from twosided.targets.http.endpoints import GEMINI_KEYS, Service, base_url, endpoint, under
from twosided.targets.http.transport import HttpTarget
from twosided.targets.needs import BareModel
from twosided.targets.turns import declaration, stop_with, unreadable_call

GEMINI = Service("https://generativelanguage.googleapis.com", "GOOGLE_GEMINI_BASE_URL", GEMINI_KEYS)

_FILTERS = (
    "SAFETY",
    "BLOCKLIST",
    "PROHIBITED_CONTENT",
    "SPII",
    "ESCALATION",
    "MODEL_ARMOR",
    "IMAGE_SAFETY",
    "IMAGE_PROHIBITED_CONTENT",
)
STOPS = {
    "STOP": Stop.DONE,
    **dict.fromkeys(("MAX_TOKENS", "CONTINUATION"), Stop.LENGTH),
    **dict.fromkeys(_FILTERS, Stop.FILTER),
    **dict.fromkeys(("UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS"), Stop.TOOL_CALL),
    **dict.fromkeys(
        ("MALFORMED_FUNCTION_CALL", "MALFORMED_RESPONSE", "MISSING_THOUGHT_SIGNATURE"), Stop.ERROR
    ),
}
PROMPT_BLOCKS = dict.fromkeys((*_FILTERS, "JAILBREAK", "OTHER"), Stop.FILTER)
UNSIGNED = b64encode(b"skip_thought_signature_validator").decode()
"""What Gemini 3 takes in place of the signature of a call that it did not make."""

_BEFORE_SIGNATURES = re.compile(r"gemini-[12]\b")


def create(settings: Settings, pacing: Pacing) -> HttpTarget:
    accept_only(settings, *SAMPLING, *CONNECTION, "extra_body")
    model = split_spec(settings)[1]
    name = quote(model if model.startswith(("models/", "tunedModels/")) else f"models/{model}")
    base = base_url(settings, GEMINI)
    chosen = os.environ.get("GOOGLE_GENAI_API_VERSION") or "v1"
    version = "/v1beta" if chosen == "beta" else f"/{quote(chosen)}"
    if re.search(r"/v1(alpha|beta)?/?$", base.path):
        version = ""
    url = under(base, f"{version}/{name}:generateContent")
    where = endpoint(settings, url, GEMINI, authorise=lambda _, key: {"x-goog-api-key": key})
    config = merged({"maxOutputTokens": settings.max_tokens, "temperature": settings.temperature}, {})
    fixed = fixed_body(settings, {"generationConfig": config})
    described = {**describe_sampling(settings), "safety_settings": _describe_filters(fixed)}
    return HttpTarget(
        GenerateContent(fixed, signs=not _BEFORE_SIGNATURES.search(model)), where, described, pacing
    )


def _describe_filters(fixed: dict[str, Any]) -> str:
    """The adjustable filters decide what is blocked, so a run says how they were set."""
    filters = fixed.get("safetySettings") or fixed.get("safety_settings")
    pairs = [
        f"{public_code(entry.get('category'))}={public_code(entry.get('threshold'))}"
        for entry in (filters if isinstance(filters, list) else [])
        if isinstance(entry, dict)
    ]
    return ", ".join(sorted(pairs)) or "provider default"


class _Shape(Struct, gc=False, rename="camel"):
    pass


class _Part(_Shape):
    text: str | None = None
    thought: bool | None = None
    function_call: dict[str, Any] | None = None
    executable_code: Any = None
    thought_signature: str | None = None


class _Content(_Shape):
    parts: list[_Part] | None = None


class _Candidate(_Shape):
    content: _Content | None = None
    finish_reason: str | None = None
    finish_message: str | None = None


class _Feedback(_Shape):
    block_reason: str | None = None


class _Usage(_Shape):
    prompt_token_count: int | None = None
    candidates_token_count: int | None = None
    thoughts_token_count: int | None = None


class _Response(_Shape):
    candidates: list[_Candidate] | None = None
    prompt_feedback: _Feedback | None = None
    usage_metadata: _Usage | None = None
    model_version: str | None = None
    error: Any = None


_decode = Decoder(_Response)


class GenerateContent(BareModel):
    def __init__(self, fixed: dict[str, Any], *, signs: bool) -> None:
        self._fixed = fixed
        self._signs = signs

    def request(self, request: Request) -> dict[str, Any]:
        system, turns = system_apart(request)
        body = {**self._fixed, "contents": [content for turn in turns for content in self._contents(turn)]}
        if request.tools:
            declared = [declaration(tool, "parametersJsonSchema") for tool in request.tools]
            body = with_tools(body, [{"functionDeclarations": declared}])
        if system:
            body["systemInstruction"] = {"parts": [{"text": system}]}
        config: dict[str, Any] = {}
        if request.seed is not None:
            config["seed"] = request.seed if -(2**31) <= request.seed < 2**31 else request.seed % 2**31
        if request.schema:
            config |= {"responseMimeType": "application/json", "responseJsonSchema": request.schema}
        return merged(body, {"generationConfig": config}) if config else body

    def _contents(self, turn: Message) -> Iterator[dict[str, Any]]:
        parts = decode(turn.native.encode()) if turn.native else self._scripted(turn)
        yield {"role": "user" if turn.role == "user" else "model", "parts": parts}
        made = [part["functionCall"] for part in parts if part.get("functionCall")]
        results = [
            {"name": call.name, "response": {"error" if call.failed else "output": call.result or ""}}
            | ({"id": raw["id"]} if raw.get("id") else {})
            for raw, call in zip(
                made, turn.calls, strict=False
            )  # The code that Gemini ran itself comes last.
        ]
        if results:
            yield {"role": "user", "parts": [{"functionResponse": result} for result in results]}

    def _scripted(self, turn: Message) -> list[dict[str, Any]]:
        images: list[dict[str, Any]] = [
            {"inlineData": {"mimeType": image.media_type, "data": b64encode(image.data).decode()}}
            for image in turn.images
        ]
        calls: list[dict[str, Any]] = [
            {"functionCall": {"name": call.name, "args": call.parsed or {}}} for call in turn.calls
        ]
        if calls and self._signs:
            calls[0]["thoughtSignature"] = UNSIGNED
        return [*images, *([{"text": turn.content}] if turn.content or not (images or calls) else []), *calls]

    def reply(self, body: bytes, request: Request = Request(())) -> Reply | Failure:
        response = _decode(body)
        if response.error:
            return from_error(response.error)
        candidate = response.candidates[0] if response.candidates else _Candidate()
        parts = (candidate.content and candidate.content.parts) or []
        if response.candidates:
            if candidate.finish_reason == "PUP_LIMITED_DISABLED":
                return Failure(Kind.FATAL, candidate.finish_reason, advice=SUSPENDED)
            stop, detail = stop_for(candidate.finish_reason, STOPS)
        elif response.prompt_feedback or response.usage_metadata:
            stop, detail = stop_for((response.prompt_feedback or _Feedback()).block_reason, PROMPT_BLOCKS)
        else:
            raise ValueError("no candidates")
        calls, native = _calls(parts), ""
        if candidate.finish_reason in ("MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL") and not calls:
            calls = (unreadable_call(candidate.finish_message or "", request.tools),)
            stop = Stop.TOOL_CALL if calls[0].name else stop
        elif calls or any(part.thought_signature for part in parts):
            native = encode(decode(body)["candidates"][0]["content"]["parts"]).decode()
        text = "".join([part.text or "" for part in parts if not part.thought and stop is not Stop.ERROR])
        reasoning = "".join([part.text or "" for part in parts if part.thought])
        usage = response.usage_metadata or _Usage()
        written = (usage.candidates_token_count or 0) + (usage.thoughts_token_count or 0)
        model, tokens = response.model_version or "", (usage.prompt_token_count or 0, written)
        return Reply(text, stop_with(calls, stop), reasoning, "", detail, model, *tokens, calls, native)


def _calls(parts: list[_Part]) -> tuple[ToolCall, ...]:
    asked = (part.function_call for part in parts if part.function_call)
    return (
        *(ToolCall(str(c.get("name") or ""), c.get("args"), id=str(c.get("id") or "")) for c in asked),
        *(ToolCall("code_execution", part.executable_code, "") for part in parts if part.executable_code),
    )
