"""Bedrock, Vertex and the long tail, through LiteLLM. It translates; we retry and read the signals."""

import asyncio
import logging
import os
import re
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any

from msgspec.structs import replace

from twosided.errors import InputError
from twosided.records import Pacing, Reply, Request, Settings, Stop
from twosided.targets.addresses import SECRET_NAME, host_of, is_loopback, parse_url, public_url, secrets_in
from twosided.targets.base import Ask
from twosided.targets.checks import (
    CONNECTION,
    SAMPLING,
    accept_only,
    describe_sampling,
    require_extra,
    split_spec,
)
from twosided.targets.dialect import encode, fixed_body, stop_for, well_formed
from twosided.targets.failures import (
    SUSPENDED,
    TIMED_OUT,
    Failure,
    Kind,
    from_error,
    public_code,
    with_own_blocks,
)
from twosided.targets.http.endpoints import expand_headers, keys_of_host, named_key
from twosided.targets.http.scrubbing import Scrubber
from twosided.targets.needs import BareModel, Need
from twosided.targets.providers import anthropic, chat, gemini
from twosided.targets.retrying import Attempt, retrying

_OFFLINE = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_AUTOROUTER_PRESETS": "True",
    "LITELLM_LOCAL_BLOG_POSTS": "True",
    "LITELLM_LOCAL_POLICY_TEMPLATES": "True",
    "LITELLM_MODE": "PRODUCTION",  # Otherwise some versions read a .env file.
}
_CLOUDS = ("azure", "azure_ai", "bedrock", "vertex_ai")  # These find credentials in more ways than one.
_KEY_ADVICE = "The credentials are missing or were rejected. Set the variables that LiteLLM names for them."

_NATIVE_STOPS = {
    **chat.STOPS,
    **anthropic.STOPS,
    **gemini.STOPS,
    **dict.fromkeys(("COMPLETE", "STOP_SEQUENCE"), Stop.DONE),
    **dict.fromkeys(("guardrail_intervened", "content_filtered", "ERROR_TOXIC", "sensitive"), Stop.FILTER),
    **dict.fromkeys(("malformed_model_output", "malformed_tool_use", "ERROR", "error"), Stop.ERROR),
    "network_error": Stop.ERROR,
}
"""LiteLLM calls Gemini's RECITATION a content filter, and any reason that it does not know a normal stop."""

_BEDROCK_STOP = re.compile(rb'"stopReason"\s*:\s*"(\w+)"')  # Which LiteLLM does not pass on.


def create(settings: Settings, pacing: Pacing) -> "LiteLlmTarget":
    accept_only(settings, *SAMPLING, *CONNECTION, "extra_body")
    require_extra("litellm", settings.model, "litellm")
    return LiteLlmTarget(settings, pacing)


class LiteLlmTarget(BareModel):
    def __init__(self, settings: Settings, pacing: Pacing) -> None:
        self._settings = settings
        self._pacing = pacing
        url = None if settings.base_url is None else parse_url(settings.base_url, "The base URL")
        self.remote = url is None or not is_loopback(host_of(url))
        headers, secrets = expand_headers(settings.headers or {})
        key = named_key(settings)
        self._litellm = _import_offline()
        self._provider, self._supported = _look_up(self._litellm, settings)
        if key is None and self._provider not in _CLOUDS:
            if url and keys_of_host(url):
                raise InputError(f"Name the variable that holds the key for {host_of(url)} in api_key_env.")
            if url is None:
                _check_key(self._litellm, settings)
        fields = {
            "model": split_spec(settings)[1],
            "max_tokens": settings.max_tokens,
            "temperature": settings.temperature,
            "store": False if self._provider in ("openai", "azure") else None,
            "api_base": settings.base_url,
            "api_key": key,
            "extra_headers": headers or None,
            "timeout": pacing.timeout,
            "max_retries": 0,
            "no-log": True,
        }
        self._chat = chat.Chat(fixed_body(settings, fields))
        # LiteLLM chooses among the variables itself, so any of them may be the key.
        secrets += [
            value for name, value in os.environ.items() if SECRET_NAME.search(name) and len(value) > 15
        ]
        self._scrub = Scrubber([*secrets, key or "", *secrets_in(settings.base_url or "")])

    def describe(self) -> dict[str, str]:
        address = {"address": public_url(self._settings.base_url)} if self._settings.base_url else {}
        return {**address, **describe_sampling(self._settings)}

    def lacks(self, need: Need) -> str | None:
        if need in (Need.TOOLS, Need.SCRIPTED_CALLS) and "tools" not in self._supported:
            return (
                "LiteLLM does not know that this model takes tools. If it does, "
                'put allowed_openai_params = ["tools"] in extra_body.'
            )
        return super().lacks(need)

    def connect(self) -> AbstractAsyncContextManager[Ask]:
        return retrying(self, self._settings.model, self._pacing)

    @asynccontextmanager
    async def attempts(self) -> AsyncIterator[Attempt]:
        try:
            yield self._attempt
        finally:
            await self._litellm.close_litellm_async_clients()
            self._litellm.in_memory_llm_clients_cache.flush_cache()

    async def _attempt(self, request: Request) -> Reply | Failure:
        from twosided.targets.providers.interception import intercept

        request = replace(
            well_formed(request),
            seed=request.seed if "seed" in self._supported else None,
            schema=request.schema if "response_format" in self._supported else None,
        )
        images = [image.url.partition(",")[2].encode() for turn in request.messages for image in turn.images]
        with intercept(images) as exchange:
            try:
                async with asyncio.timeout(self._pacing.timeout):
                    response = await self._litellm.acompletion(**self._chat.request(request))
                result = self._read(response.model_dump(warnings=False), exchange.body, request)
            except Exception as error:
                result = exchange.failure or _from_exception(error)
        result = with_own_blocks(result, self._settings.block_errors, request)
        if isinstance(result, Failure) and result.kind is Kind.KEY:
            result = replace(result, advice=_KEY_ADVICE)
        return self._scrub(result)

    def _read(self, completion: dict[str, Any], original: bytes, request: Request) -> Reply | Failure:
        result = self._chat.reply(encode(completion), request)
        if isinstance(result, Failure):
            return result
        fields = completion["choices"][0].get("provider_specific_fields") or {}
        found = _BEDROCK_STOP.search(original)
        native = found[1].decode() if found else fields.get("native_finish_reason")
        if native == "PUP_LIMITED_DISABLED":
            return Failure(Kind.FATAL, native, advice=SUSPENDED)
        stop, detail = stop_for(native, _NATIVE_STOPS)
        if native is None or stop is Stop.DONE:
            return result
        not_the_models = stop is Stop.ERROR or native == "guardrail_intervened"  # A guardrail writes its own.
        return replace(result, text="" if not_the_models else result.text, stop=stop, detail=detail)


def _from_exception(error: BaseException) -> Reply | Failure:
    """For a call that failed before its request went out, or after a response came back."""
    chain: list[BaseException] = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
        chain.append(cause)
    names = {type(link).__name__ for link in chain}
    if names & {"TimeoutError", "Timeout"}:
        return TIMED_OUT
    if "ContentPolicyViolationError" in names:
        return Reply(stop=Stop.FILTER, error=str(error), detail="ContentPolicyViolationError")
    if any("Credentials" in name for name in names):
        return Failure(Kind.KEY, "no credentials", str(error))
    if missing := next((link.name for link in chain if isinstance(link, ModuleNotFoundError)), None):
        return Failure(
            Kind.FATAL, "a package is missing", advice=f"Install the package that provides {missing}."
        )
    status = getattr(error, "status_code", None)
    result = from_error({"message": str(error)}, status if isinstance(status, int) else 500)
    return replace(result, detail=public_code(type(error).__name__))


def _import_offline() -> Any:
    os.environ.update(_OFFLINE)
    import litellm

    litellm.telemetry = False
    litellm.suppress_debug_info = True  # It prints on standard output otherwise.
    litellm.disable_hf_tokenizer_download = True
    litellm.turn_off_message_logging = True
    logging.getLogger("LiteLLM").disabled = True  # Its log lines quote requests.
    return litellm


def _look_up(litellm: Any, settings: Settings) -> tuple[str, list[str]]:
    """LiteLLM's name for the provider, and the parameters that the model takes."""
    try:
        model, provider, *_ = litellm.get_llm_provider(split_spec(settings)[1], api_base=settings.base_url)
    except Exception:
        raise InputError(
            f"LiteLLM knows no provider for {settings.model}. Write it like litellm/bedrock/MODEL."
        ) from None
    supported = litellm.get_supported_openai_params(model, provider) or list(SAMPLING)
    supported = [*supported, *(settings.extra_body or {}).get("allowed_openai_params", ())]
    accept_only(settings, *supported, *CONNECTION, "extra_body")
    return provider, supported


def _check_key(litellm: Any, settings: Settings) -> None:
    report = litellm.validate_environment(split_spec(settings)[1])
    keys = [name for name in report["missing_keys"] if name.endswith("_KEY")]
    if keys and not report["keys_in_environment"]:
        raise InputError(
            f"{settings.model} needs a key. Set {' or '.join(keys)}, or name one in api_key_env."
        )
