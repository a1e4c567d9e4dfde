"""What a failed call means: try again, give up on the case, count it as blocked, or stop the run."""

import json
import math
import re
import time
from collections.abc import Iterator, Mapping
from datetime import UTC
from enum import Enum, auto
from typing import Any

from msgspec.structs import replace

from twosided.records import Private, Reply, Stop

ERROR_TEXT_LIMIT = 4000


class Kind(Enum):
    REJECTED = auto()  # The same request would be rejected again.
    DENIED = auto()  # Likewise, but the key or the settings are a likelier cause than the case.
    FAULT = auto()  # Worth another try. The case may be the cause.
    BUSY = auto()  # A rate limit.
    UNREACHABLE = auto()  # No connection, so the case is not the cause.
    KEY = auto()  # The key is missing or wrong. This and FATAL stop the run.
    FATAL = auto()


class Failure(Private, frozen=True):
    """One attempt that brought no answer."""

    shown = ("kind", "detail")

    kind: Kind
    detail: str  # Public, as in Reply.
    error: str = ""  # The provider's own words.
    wait: float | None = None  # Seconds that the server asked for.
    advice: str = ""  # Public: the cause and the fix, should this stop the run.


SUSPENDED = "The provider has suspended or limited the account. Take that up with them before asking more."
_QUOTA = "The account's quota or credit is spent. Add credit or wait for it to renew."
_NOT_FOUND = "The server knows no such model or path. Check the model's name and the base URL, /v1 included."

_NO_TOOLS = "The model is served without tool calling. Turn that on, or leave out the cases with tools."
_NO_IMAGES = "The model is served without vision. Serve one that has it, or leave out the cases with images."
_TOOLS_NEED_RESPONSES = (
    'Here this model takes tools only with reasoning_effort "none". Use openai-responses/NAME.'
)

_FATAL_CODES = {
    SUSPENDED: re.compile(
        "organization_on_hold|account_(deactivated|suspended)|access_terminated|cyber_policy|consumer_suspended"
    ),
    _QUOTA: re.compile(
        r"insufficient_quota|credit_balance_exhausted|billing_(not_active|error|hard_limit_reached)"
        r"|\w*(spend|usage)_limit_(exceeded|reached)"
    ),
    _NOT_FOUND: re.compile("model_not_found|deploymentnotfound"),
}
_FATAL_PHRASES = {
    SUSPENDED: re.compile("organization has been disabled"),
    _QUOTA: re.compile("credit balance is too low|reached your specified (workspace )?api usage limits"),
    _NOT_FOUND: re.compile("is not a valid model id"),
    _NO_TOOLS: re.compile(
        "does not support tools|--enable-auto-tool-choice|requires --jinja|support tool use"
    ),
    _NO_IMAGES: re.compile("image input is not supported|not a multimodal model|support image input"),
}
_FILTER_CODES = frozenset(
    {
        "bio_policy",
        "content_filter",
        "content_policy_violation",
        "contentfiltered",
        "image_content_policy_violation",
        "invalid_prompt",
        "misalignment_policy_violation",
        "responsibleaipolicyviolation",
    }
)
_KEY_CODES = frozenset({"invalid_api_key", "api_key_invalid", "authentication_error"})
_BUSY_CODES = frozenset({"rate_limit_exceeded", "rate_limit_error", "resource_exhausted"})
_PARAMETER_CODES = frozenset({"unsupported_value", "unsupported_parameter", "unknown_parameter"})
_CODE_FIELDS = ("error_code", "code", "reason", "type", "status")
_CODE = re.compile(r"[a-z][a-z_.]{0,47}|[A-Z][A-Z_]{0,47}|(?:[A-Z][a-z]*){1,6}")


def public_code(code: object) -> str:
    """A provider's code if it is shaped like one. Anything else could be free text."""
    return code if isinstance(code, str) and _CODE.fullmatch(code) else ""


def from_response(status: int, headers: Mapping[str, str], body: bytes) -> Reply | Failure:
    """Read a response whose status is not 2xx."""
    text = body[:65536].decode("utf-8", "replace")
    try:
        error = json.loads(text)
    except (ValueError, RecursionError):
        error = text
    return from_error(error, status, headers)


def from_error(error: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Reply | Failure:
    """Read an error in any provider's shape. Gateways pass on each other's, so one table serves all."""
    fields = list(_fields(error))
    names = [value for key in _CODE_FIELDS for name, value in fields if name == key and value != "error"]
    codes = {name.lower() for name in names if isinstance(name, str)}
    message = " ".join(value for name, value in fields if name == "message" and isinstance(value, str))
    code = next(filter(None, map(public_code, names)), "")
    detail = f"HTTP {status} {code}" if status != 200 else f"error in the reply {code}"
    detail = detail.strip()
    text = error if isinstance(error, str) else json.dumps(error, ensure_ascii=False)
    if status == 200:
        status = next((name for name in names if isinstance(name, int) and 400 <= name < 600), 200)

    if advice := _fatal(status, codes, message.lower(), fields):
        return Failure(Kind.FATAL, detail, text, advice=advice)
    if _is_filter(status, codes, message.lower(), fields):
        return Reply(stop=Stop.FILTER, error=text, detail=detail)
    headers = headers or {}
    kind = _kind(status, codes, headers.get("x-should-retry"))
    return Failure(kind, detail, text, _wait(headers, dict(fields).get("retryDelay")))


def keeping(said: Reply, result: Reply | Failure) -> Reply | Failure:
    """An error that came with a reply. Text before a block is still scored, and no retry may erase a call."""
    if isinstance(result, Reply):
        return replace(said, stop=result.stop, error=result.error, detail=result.detail, native="")
    if said.calls and result.kind not in (Kind.KEY, Kind.FATAL):
        return replace(said, stop=Stop.ERROR, error=result.error, detail=result.detail, native="")
    return result


def _fields(value: Any, depth: int = 8) -> Iterator[tuple[str, Any]]:
    """Every named value in an error, however it is nested, except echoes of the request."""
    if depth and isinstance(value, list):
        for item in value:
            yield from _fields(item, depth - 1)
    elif depth and isinstance(value, dict):
        for name, item in value.items():
            yield name, item
            if name not in ("input", "request", "body"):
                yield from _fields(item, depth - 1)


def _fatal(status: int, codes: set[str], message: str, fields: list[tuple[str, Any]]) -> str | None:
    for advice, pattern in _FATAL_CODES.items():
        if any(map(pattern.fullmatch, codes)):
            return advice
    for advice, pattern in _FATAL_PHRASES.items():
        if (status < 500 or advice in (_NO_TOOLS, _NO_IMAGES)) and pattern.search(
            message
        ):  # llama.cpp sends 500.
            return advice
    # Gemini words a daily quota like a per-minute one, and suggests a short wait for both.
    daily = any(name == "quotaId" and "PerDay" in str(value) for name, value in fields)
    if status == 402 or daily or ("quotaValue", "0") in fields:
        return _QUOTA
    if status in (404, 405):
        return _NOT_FOUND
    if 300 <= status < 400:
        return "That is a redirect, which is never followed. Use the final address as the base URL."
    if status == 407:
        return "The proxy wants a login. Put it in the proxy's URL, or list the host in NO_PROXY."
    parameter = public_code(dict(fields).get("param"))
    if parameter == "reasoning_effort" and "tool" in message:
        return _TOOLS_NEED_RESPONSES
    if codes & _PARAMETER_CODES and parameter and not parameter.startswith(("messages", "input")):
        return f'The model does not accept "{parameter}" as it was sent. Change or remove that setting.'
    return None


def _is_filter(status: int, codes: set[str], message: str, fields: list[tuple[str, Any]]) -> bool:
    if status not in (200, 400, 403, 422, 451) or "content_filter_error" in codes:
        return False
    flagged = any(name == "flagged_input" for name, _ in fields)
    anthropic = "invalid_request_error" in codes and "blocked by content filtering policy" in message
    return flagged or anthropic or bool(codes & _FILTER_CODES)


def _kind(status: int, codes: set[str], should_retry: str | None) -> Kind:
    if status == 401 or codes & _KEY_CODES:
        return Kind.KEY
    if status == 403:
        return Kind.DENIED
    if should_retry == "false" or any("image" in code for code in codes):  # Such as `invalid_image`.
        return Kind.REJECTED
    if status in (429, 529) or codes & _BUSY_CODES:
        return Kind.BUSY
    if status in (200, 408, 409) or status >= 500 or should_retry == "true":
        return Kind.FAULT
    return Kind.REJECTED


def _wait(headers: Mapping[str, str], retry_delay: object) -> float | None:
    """The wait that the server asks for: in milliseconds, in seconds, as a date, or in Gemini's body."""
    after = headers.get("retry-after", "")
    hints = (headers.get("retry-after-ms", ""), 1000), (after, 1), (str(retry_delay).removesuffix("s"), 1)
    for hint, per_second in hints:
        try:
            seconds = float(hint) / per_second
        except ValueError:
            continue
        if 0 <= seconds < math.inf:
            return seconds
    until = _timestamp(after)
    if until is None:
        return None
    # The server's own clock where it gives one, since ours may be set differently.
    return max(0.0, until - (_timestamp(headers.get("date", "")) or time.time()))


def _timestamp(http_date: str) -> float | None:
    from email.utils import parsedate_to_datetime

    try:
        moment = parsedate_to_datetime(http_date)
    except (ValueError, OverflowError):
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
