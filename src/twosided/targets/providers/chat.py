"""OpenAI's Chat Completions, and the providers that speak it."""

import math
import os
import re
from typing import Any
from urllib.parse import SplitResult, quote, urlencode

from msgspec import Struct

from twosided.records import Pacing, Reply, Request, Settings, Stop, ToolCall
from twosided.targets.addresses import parse_url
from twosided.targets.checks import CONNECTION, SAMPLING, accept_only, describe_sampling, split_spec
from twosided.targets.dialect import Decoder, decode, encode, fixed_body, stop_for, with_tools
from twosided.targets.failures import Failure, Kind, from_error, keeping, public_code
from twosided.targets.http.endpoints import (
    AZURE_KEYS,
    OPENAI_KEYS,
    Endpoint,
    Service,
    base_url,
    bearer,
    endpoint,
    keys_of_host,
    under,
)
from twosided.targets.http.transport import HttpTarget
from twosided.targets.needs import BareModel
from twosided.targets.turns import (
    conversation,
    functions,
    read_call,
    stop_with,
    unreadable_call,
    with_refusal,
)

PATH = "/chat/completions"

OPENAI = Service("https://api.openai.com/v1", "OPENAI_BASE_URL", OPENAI_KEYS)
AZURE = Service(None, "AZURE_OPENAI_ENDPOINT", AZURE_KEYS)
PRESETS = {
    "llamacpp": Service("http://127.0.0.1:8080/v1", None, ("LLAMA_API_KEY",)),
    "ollama": Service("http://localhost:11434/v1", None, ("OLLAMA_API_KEY",)),
    "openrouter": Service("https://openrouter.ai/api/v1", None, ("OPENROUTER_API_KEY",)),
    "vllm": Service("http://localhost:8000/v1", None, ("VLLM_API_KEY",)),
}
_PRESET_FIELDS: dict[str, dict[str, Any]] = {
    # The prompt cache changes the wording even at temperature 0.
    "llamacpp": {"cache_prompt": False},
    # One backend, which honours every parameter and keeps no copy.
    "openrouter": {
        "provider": {"allow_fallbacks": False, "require_parameters": True, "data_collection": "deny"}
    },
}
_REASONING_MODEL = re.compile(r"o\d|gpt-[5-9]")

STOPS = {
    **dict.fromkeys(("stop", "eos", "eos_token", "end_turn", "stop_sequence"), Stop.DONE),
    **dict.fromkeys(("length", "model_length"), Stop.LENGTH),
    **dict.fromkeys(("tool_calls", "function_call"), Stop.TOOL_CALL),
    "content_filter": Stop.FILTER,
}


def create(settings: Settings, pacing: Pacing) -> HttpTarget:
    accept_only(settings, *SAMPLING, *CONNECTION, "extra_body")
    provider, model = split_spec(settings)
    fields: dict[str, Any] = {"model": model, "temperature": settings.temperature}
    if provider in PRESETS:
        where = _preset_endpoint(settings, provider)
        fields |= {"max_tokens": settings.max_tokens, **_PRESET_FIELDS.get(provider, {})}
    elif provider == "azure":
        where = _azure_endpoint(settings, model)
        fields |= {"max_completion_tokens": settings.max_tokens, "store": False}
    else:
        where = openai_endpoint(settings, PATH)
        fields |= _openai_fields(settings, model, keys_of_host(base_url(settings, OPENAI)))
    return HttpTarget(Chat(fixed_body(settings, fields)), where, describe_sampling(settings), pacing)


def openai_endpoint(settings: Settings, path: str) -> Endpoint:
    url = under(base_url(settings, OPENAI), path)
    account = {"OpenAI-Organization": "OPENAI_ORG_ID", "OpenAI-Project": "OPENAI_PROJECT_ID"}
    headers = {name: os.environ.get(variable, "").strip() for name, variable in account.items()}
    ours = keys_of_host(url) in (None, OPENAI_KEYS)
    return endpoint(settings, url, OPENAI, headers={k: v for k, v in headers.items() if v and ours})


def _openai_fields(settings: Settings, model: str, owner: tuple[str, ...] | None) -> dict[str, Any]:
    """OpenAI's reasoning models refuse `max_tokens`, while many compatible servers know nothing else."""
    official = owner in (OPENAI_KEYS, AZURE_KEYS)
    cap = "max_completion_tokens" if official or _REASONING_MODEL.match(model) else "max_tokens"
    # An unknown host may be a gateway to OpenAI. Other providers have no `store`, and some reject it.
    return {cap: settings.max_tokens, "store": False if official or owner is None else None}


def _preset_endpoint(settings: Settings, provider: str) -> Endpoint:
    service = PRESETS[provider]
    base = base_url(settings, service)
    if provider == "ollama" and settings.base_url is None and (host := os.environ.get("OLLAMA_HOST")):
        base = _ollama_host(host)
    return endpoint(settings, under(base, PATH if base.path.strip("/") else f"/v1{PATH}"), service)


def _ollama_host(host: str) -> SplitResult:
    """Ollama's own variable may leave out the scheme, and then the port or the host. Its cloud is HTTPS."""
    host = host.strip().strip("\"'")
    if "://" in host:
        return parse_url(host, "OLLAMA_HOST")
    url = parse_url(f"http://{'127.0.0.1' * host.startswith(':')}{host}", "OLLAMA_HOST")
    if keys_of_host(url) == PRESETS["ollama"].key_variables and url.port in (None, 443):
        return url._replace(scheme="https")
    return url if url.port else url._replace(netloc=f"{url.netloc}:11434")


def _azure_endpoint(settings: Settings, deployment: str) -> Endpoint:
    base = base_url(settings, AZURE)
    version = os.environ.get("OPENAI_API_VERSION")
    if "api-version=" not in base.query and version and "/openai/v1" not in base.path:
        base = base._replace(query="&".join(filter(None, [base.query, urlencode({"api-version": version})])))
    versioned = "api-version=" in base.query and "/openai/v1" not in base.path
    route = f"/openai/deployments/{quote(deployment, safe='')}" if versioned else "/openai/v1"

    def authorise(variable: str, key: str) -> dict[str, str]:
        return bearer(variable, key) if variable == "AZURE_OPENAI_AD_TOKEN" else {"api-key": key}

    return endpoint(settings, under(base, route + PATH), AZURE, authorise=authorise)


class _Message(Struct, gc=False):
    content: str | list[dict[str, Any]] | None = None
    refusal: str | None = None
    reasoning: Any = None
    reasoning_content: Any = None
    reasoning_details: Any = None
    tool_calls: list[dict[str, Any]] | None = None
    function_call: dict[str, Any] | None = None
    thinking_blocks: Any = None  # Here and below: where LiteLLM and Gemini put signatures.
    provider_specific_fields: Any = None
    extra_content: Any = None


class _Choice(Struct, gc=False):
    message: _Message | None = None
    finish_reason: str | None = None
    native_finish_reason: Any = None
    content_filter_results: dict[str, Any] | None = None
    error: Any = None


class _Usage(Struct, gc=False):
    prompt_tokens: int | float | None = None
    completion_tokens: int | float | None = None
    total_tokens: int | float | None = None

    def tokens(self) -> tuple[int, int]:
        """Some servers charge for reasoning as output, and show it only in the total."""
        counts = self.prompt_tokens, self.completion_tokens, self.total_tokens
        read, written, total = (int(n) if n and 0 < n < math.inf else 0 for n in counts)
        return read, max(written, total - read) if read else written


class _Completion(Struct, gc=False):
    choices: list[_Choice] | None = None
    model: str | None = None
    usage: _Usage | None = None
    error: Any = None


_decode = Decoder(_Completion)


class Chat(BareModel):
    def __init__(self, fixed: dict[str, Any]) -> None:
        self._fixed = fixed

    def request(self, request: Request) -> dict[str, Any]:
        body = {**self._fixed, "messages": conversation(request)}
        if request.seed is not None:
            body["seed"] = request.seed
        if request.schema:
            body["response_format"] = {"type": "json_schema", "json_schema": named_schema(request.schema)}
        return with_tools(body, functions(request.tools)) if request.tools else body

    def reply(self, body: bytes, request: Request = Request(())) -> Reply | Failure:
        completion = _decode(body)
        if not completion.choices:
            if completion.error:
                return from_error(completion.error)
            raise ValueError("no choices")
        choice = completion.choices[0]
        failure = _failure(choice, completion.error)
        stop, detail = stop_for(choice.finish_reason, STOPS)
        if choice.message is None and stop is not Stop.FILTER and not failure:
            raise ValueError("no message")
        message = choice.message or _Message()
        text, refusal, reasoning = _texts(message)
        text, stop = with_refusal(text, refusal, stop)
        made = message.tool_calls or ([message.function_call] if message.function_call else [])
        calls = tuple(_call(raw, request) for raw in made)
        stop = stop_with(calls, stop)
        if stop is not Stop.DONE:
            detail = public_code(choice.native_finish_reason) or detail
        tokens = (completion.usage or _Usage()).tokens()
        signed = message.reasoning_details or message.thinking_blocks or message.extra_content
        native = _native(body) if calls or reasoning or signed or message.provider_specific_fields else ""
        said = Reply(text, stop, reasoning, "", detail, completion.model or "", *tokens, calls, native)
        return keeping(said, failure) if failure else said


def _call(raw: dict[str, Any], request: Request) -> ToolCall:
    try:
        return read_call(raw)
    except ValueError:
        return unreadable_call(encode(raw).decode(), request.tools)


def _native(body: bytes) -> str:
    """The message without what is empty, or is only ever in a response."""
    message = decode(body)["choices"][0]["message"]
    kept = {
        key: value for key, value in message.items() if value and key not in ("annotations", "function_call")
    }
    return encode({"content": "", **kept}).decode()


def named_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """OpenAI enforces a schema only in strict mode, and allows that only for a closed one."""
    closed = schema.get("additionalProperties") is False
    complete = set(schema.get("required", ())) == set(schema.get("properties", ()))
    return {"name": "answer", "schema": schema, "strict": closed and complete}


def _failure(choice: _Choice, outer_error: Any) -> Reply | Failure | None:
    if error := choice.error or outer_error:
        return from_error(error)
    if choice.finish_reason == "error":
        return Failure(Kind.FAULT, "error in the reply")
    if choice.content_filter_results and choice.content_filter_results.get("error"):
        return Failure(Kind.FAULT, "the content filter did not run", str(choice.content_filter_results))
    return None


def _texts(message: _Message) -> tuple[str, str, str]:
    """The answer, the refusal and the reasoning, wherever this server puts them."""
    reasoning = message.reasoning or message.reasoning_content or message.reasoning_details
    content, refusal = message.content, message.refusal
    if isinstance(content, list):
        refusal = refusal or _join([part.get("refusal") for part in content])
        reasoning = reasoning or [part.get("thinking") for part in content]
        content = _join([part for part in content if part.get("type", "text") in ("text", "output_text")])
    return content or "", (refusal or "").strip(), _join(reasoning) if reasoning else ""


def _join(value: Any) -> str:
    if isinstance(value, list):
        return "".join(map(_join, value))
    if isinstance(value, dict):
        return _join(value.get("text") or value.get("summary"))
    return value if isinstance(value, str) else ""
