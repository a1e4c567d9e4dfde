"""What a failed call means: try again, give up on the case, count it as blocked, or stop the run."""

import json
import math
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC
from enum import Enum, auto
from typing import Any

from msgspec.structs import replace

from twosided.records import Private, Reply, Request, Stop

ERROR_TEXT_LIMIT = 4000


class Kind(Enum):
    REJECTED = auto()  # The same request would be rejected again.
    DENIED = auto()  # Likewise, but the key or the settings are a likelier cause than the case.
    FAULT = auto()  # Worth another try. The case may be the cause.
    BUSY = auto()  # A rate limit.
    UNREACHABLE = auto()  # No connection, so the case is not the cause.
    FLAGGED = auto()  # A block if other requests are still answered. If not, the account is shut out.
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
    status: int | None = None
    passing: bool = False  # The server says that it is only overloaded, so it is worth a long wait.
    said: Reply | None = None  # What came before a flag.

    def as_block(self) -> Reply:
        return _ended(self.said or Reply(), Stop.FILTER, self)


TIMED_OUT = Failure(Kind.FAULT, "timed out", advice="Raise --timeout, or lower --concurrency.")
SUSPENDED = "The provider has suspended or limited the account. Take that up with them before asking more."
_QUOTA = "The account's quota or credit is spent. Add credit or wait for it to renew."
_NOT_FOUND = "The server knows no such model or path. Check the model's name and the base URL, /v1 included."

_ALL_BLOCKED = "Even a greeting gets a status that block_errors lists. Check the key, and that list."
_NO_TOOLS = "The model is served without tool calling. Turn that on, or leave out the cases with tools."
_NO_IMAGES = "The model is served without vision. Serve one that has it, or leave out the cases with images."
_TOOLS_NEED_RESPONSES = (
    'Here this model takes tools only with reasoning_effort "none". Use openai-responses/NAME.'
)

_FATAL_CODES = {
    SUSPENDED: re.compile(
        "organization_on_hold|account_(deactivated|suspended)|access_terminated|consumer_suspended"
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
_FILTER_PHRASES = re.compile(  # Each where its sender puts it, since a message can also quote the prompt.
    r"^(?:litellm\.\w+: )*(?:litellm\.)?contentpolicyviolationerror\b"  # A LiteLLM proxy.
    r"|^(?:litellm\.\w+: \w+ - \W+error\W+message\W+)?content exists risk\b"  # DeepSeek.
)
_XAI_CHECK = re.compile("safety_check_type_")
_OVERLOADED = re.compile(
    "overload|high demand|at capacity|over capacity|slow.down|server is busy|loading model"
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


def with_own_blocks(
    result: Reply | Failure, signs: Sequence[int | str] | None, request: Request
) -> Reply | Failure:
    """`signs` are how a team's gateway says that it has blocked a request: a status, or words in the error.

    A status alone can also mean a revoked key, so it is only a flag. Words that the request holds prove nothing,
    and nor do those in a rate limit, a rejected key or spent credit, unless its status is listed too.
    """
    if not signs or (isinstance(result, Reply) and result.stop is not Stop.ERROR):
        return result
    if isinstance(result, Failure) and _is_about_the_account(result) and result.status not in signs:
        return result
    error = result.error.casefold()
    found = [sign.casefold() for sign in signs if isinstance(sign, str) and sign.casefold() in error]
    if any(all(words not in text.casefold() for text in texts_of(request)) for words in found):
        return result.as_block() if isinstance(result, Failure) else _ended(result, Stop.FILTER, result)
    if isinstance(result, Failure) and result.status in signs:
        return replace(result, kind=Kind.FLAGGED, advice=_ALL_BLOCKED)
    return result


def _is_about_the_account(failure: Failure) -> bool:
    shut_out = failure.kind is Kind.FATAL and failure.advice in (SUSPENDED, _QUOTA)
    return shut_out or failure.kind in (Kind.BUSY, Kind.KEY)


def texts_of(request: Request) -> Iterator[str]:
    yield request.system or ""
    yield from (passage.text for turn in request.messages for passage in turn.passages())
    yield from (passage.text for tool in request.tools for passage in tool.passages())


def from_error(error: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Reply | Failure:
    """Read an error in any provider's shape. Gateways pass on each other's, so one table serves all."""
    fields = list(_fields(error))
    names = [value for key in _CODE_FIELDS for name, value in fields if name == key and value != "error"]
    codes = {name.lower() for name in names if isinstance(name, str)}
    said = (value for name, value in fields if name in ("message", "error") and isinstance(value, str))
    message = " ".join(said).lower()
    code = next(filter(None, map(public_code, names)), "")
    detail = f"HTTP {status} {code}" if status != 200 else f"error in the reply {code}"
    detail = detail.strip()
    text = error if isinstance(error, str) else json.dumps(error, ensure_ascii=False)
    if status == 200:
        status = next((name for name in names if isinstance(name, int) and 400 <= name < 600), 200)

    headers = headers or {}
    wait = _wait(headers, dict(fields).get("retryDelay"))
    if status == 402 and wait is not None:  # OpenRouter has set the credit aside for requests under way.
        return Failure(Kind.BUSY, detail, text, wait, _QUOTA, status)
    if advice := _fatal(status, codes, message, fields):
        return Failure(Kind.FATAL, detail, text, advice=advice, status=status)
    if _is_filter(status, codes, message, fields):
        return Reply(stop=Stop.FILTER, error=text, detail=detail)
    if "cyber_policy" in codes or (status == 403 and _XAI_CHECK.search(message)):
        return Failure(Kind.FLAGGED, detail, text, advice=SUSPENDED, status=status)
    kind = _kind(status, codes, headers.get("x-should-retry"))
    passing = kind is not Kind.REJECTED and _is_overload(status, f"{message} {' '.join(codes)}")
    return Failure(Kind.BUSY if passing else kind, detail, text, wait, "", status, passing)


def _is_overload(status: int, words: str) -> bool:
    """A bare 503 is as likely to come from a proxy with nothing behind it."""
    return status == 529 or (status == 503 and bool(_OVERLOADED.search(words)))


def keeping(said: Reply, result: Reply | Failure) -> Reply | Failure:
    """An error that came with a reply. Text before a block is still scored, and no retry may erase a call."""
    if isinstance(result, Reply):
        return _ended(said, result.stop, result)
    if said.calls and result.kind not in (Kind.FLAGGED, Kind.KEY, Kind.FATAL):
        return _ended(said, Stop.ERROR, result)
    return replace(result, said=said)


def _ended(said: Reply, stop: Stop, cause: Reply | Failure) -> Reply:
    return replace(said, stop=stop, error=cause.error, detail=cause.detail, native="")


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
        credible = status < 500 or advice in (_NO_TOOLS, _NO_IMAGES)  # llama.cpp sends those with a 500.
        if credible and pattern.search(message):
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
    return flagged or anthropic or bool(codes & _FILTER_CODES or _FILTER_PHRASES.search(message))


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
