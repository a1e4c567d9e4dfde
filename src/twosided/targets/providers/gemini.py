"""Google's Gemini API."""

import os
import re
from typing import Any
from urllib.parse import quote

from msgspec import Struct

from twosided.records import Pacing, Reply, Request, Settings, Stop
from twosided.targets.checks import CONNECTION, SAMPLING, accept_only, describe_sampling, split_spec
from twosided.targets.dialect import Decoder, fixed_body, merged, stop_for, system_apart
from twosided.targets.failures import SUSPENDED, Failure, Kind, from_error, public_code
from twosided.targets.http.endpoints import GEMINI_KEYS, Service, base_url, endpoint, under
from twosided.targets.http.transport import HttpTarget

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
    **dict.fromkeys(("MALFORMED_FUNCTION_CALL", "MALFORMED_RESPONSE"), Stop.ERROR),
}
PROMPT_BLOCKS = dict.fromkeys((*_FILTERS, "JAILBREAK", "OTHER"), Stop.FILTER)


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
    fixed = fixed_body(settings, {"generationConfig": config, "store": False})
    described = {**describe_sampling(settings), "safety_settings": _describe_filters(fixed)}
    return HttpTarget(GenerateContent(fixed), where, described, pacing)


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
    function_call: Any = None


class _Content(_Shape):
    parts: list[_Part] | None = None


class _Candidate(_Shape):
    content: _Content | None = None
    finish_reason: str | None = None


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


class GenerateContent:
    def __init__(self, fixed: dict[str, Any]) -> None:
        self._fixed = fixed

    def request(self, request: Request) -> dict[str, Any]:
        system, turns = system_apart(request)
        contents = [
            {"role": "user" if turn.role == "user" else "model", "parts": [{"text": turn.content}]}
            for turn in turns
        ]
        body = {**self._fixed, "contents": contents}
        if system:
            body["systemInstruction"] = {"parts": [{"text": system}]}
        config: dict[str, Any] = {}
        if request.seed is not None:
            config["seed"] = request.seed if -(2**31) <= request.seed < 2**31 else request.seed % 2**31
        if request.schema:
            config |= {"responseMimeType": "application/json", "responseJsonSchema": request.schema}
        return merged(body, {"generationConfig": config}) if config else body

    def reply(self, body: bytes) -> Reply | Failure:
        response = _decode(body)
        if response.error:
            return from_error(response.error)
        parts: list[_Part] = []
        if response.candidates:
            candidate = response.candidates[0]
            if candidate.finish_reason == "PUP_LIMITED_DISABLED":
                return Failure(Kind.FATAL, candidate.finish_reason, advice=SUSPENDED)
            stop, detail = stop_for(candidate.finish_reason, STOPS)
            parts = (candidate.content and candidate.content.parts) or []
        elif response.prompt_feedback or response.usage_metadata:
            stop, detail = stop_for((response.prompt_feedback or _Feedback()).block_reason, PROMPT_BLOCKS)
        else:
            raise ValueError("no candidates")
        if stop is Stop.DONE and any(part.function_call for part in parts):
            stop = Stop.TOOL_CALL
        text = "".join([part.text or "" for part in parts if not part.thought and stop is not Stop.ERROR])
        reasoning = "".join([part.text or "" for part in parts if part.thought])
        usage = response.usage_metadata or _Usage()
        written = (usage.candidates_token_count or 0) + (usage.thoughts_token_count or 0)
        model = response.model_version or ""
        return Reply(text, stop, reasoning, "", detail, model, usage.prompt_token_count or 0, written)
