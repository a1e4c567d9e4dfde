"""What the providers' dialects share: JSON in both directions, and the shape of a dialect."""

import json
import re
from collections.abc import Mapping
from typing import Any, Generic, Protocol, TypeVar

import msgspec
from msgspec.structs import asdict, replace

from twosided.errors import InputError
from twosided.records import Message, Reply, Request, Settings, Stop, Tool, ToolCall
from twosided.targets.failures import Failure, public_code
from twosided.targets.needs import Need

T = TypeVar("T")

_RESERVED = {
    "model": "The spec names the model.",
    **dict.fromkeys(("messages", "input", "contents"), "The corpus supplies the conversation."),
    **dict.fromkeys(("system", "instructions", "systemInstruction"), "Use --system."),
    **dict.fromkeys(("fallbacks", "models"), "It would hand refused requests to another model."),
    **dict.fromkeys(("stream", "background"), "Replies are read whole."),
    "n": "Use --repeats.",
}
_SURROGATE = re.compile("[\ud800-\udfff]")


class Dialect(Protocol):
    """Translates to and from one API. Sending, retrying and pacing happen elsewhere."""

    def lacks(self, need: Need) -> str | None:
        """As `Target` describes it."""

    def request(self, request: Request) -> Any:
        """The JSON body to post."""

    def reply(self, body: bytes, request: Request) -> Reply | Failure:
        """Read the body of a 2xx response. Raises ValueError if it is not this API's."""


def encode(value: Any) -> bytes:
    try:
        return msgspec.json.encode(value)
    except UnicodeEncodeError:  # A lone surrogate, which only an escape can carry.
        return json.dumps(value, default=msgspec.to_builtins).encode()


class Decoder(Generic[T]):
    """Typed JSON decoding that also takes what msgspec refuses: lone surrogates, broken UTF-8, a BOM, NaN."""

    def __init__(self, shape: type[T]) -> None:
        self._shape = shape
        self._strict = msgspec.json.Decoder(shape)

    def __call__(self, body: bytes) -> T:
        try:
            return self._strict.decode(body)
        except msgspec.ValidationError:
            raise
        except ValueError:
            return msgspec.convert(json.loads(body.decode("utf-8-sig", "replace"), strict=False), self._shape)


decode: Decoder[Any] = Decoder(object)


def well_formed(request: Request) -> Request:
    """The request with U+FFFD for each lone surrogate, for a parser or a tokenizer that cannot take them."""
    return replace(
        request, **{name: mended(getattr(request, name)) for name in ("messages", "system", "tools")}
    )


def mended(value: Any) -> Any:
    if isinstance(value, str):
        return _SURROGATE.sub("\ufffd", value)
    if isinstance(value, tuple | list):
        return type(value)(map(mended, value))
    if isinstance(value, dict):
        return {mended(key): mended(item) for key, item in value.items()}
    return replace(value, **mended(asdict(value))) if isinstance(value, Message | Tool | ToolCall) else value


def with_tools(body: dict[str, Any], declared: list[dict[str, Any]]) -> dict[str, Any]:
    """A case's tools join any that `extra_body` has."""
    return {**body, "tools": [*body.get("tools", ()), *declared]}


def system_apart(request: Request) -> tuple[str, list[Message]]:
    """All the system text, and the other turns, for an API that has no system role."""
    system = [request.system, *(turn.content for turn in request.messages if turn.role == "system")]
    return "\n\n".join(filter(None, system)), [turn for turn in request.messages if turn.role != "system"]


def merged(base: Mapping[str, Any], extra: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with `extra` laid over it, table by table. A None leaves its key out."""
    result = dict(base)
    for key, value in extra.items():
        both = isinstance(value, dict) and isinstance(result.get(key), dict)
        result[key] = merged(result[key], value) if both else value
    return {key: value for key, value in result.items() if value is not None}


def fixed_body(settings: Settings, fields: Mapping[str, Any]) -> dict[str, Any]:
    """The part of the body that is the same in every request: the provider's fields, then `extra_body`."""
    extra = settings.extra_body or {}
    for key, reason in _RESERVED.items():
        if extra.get(key):
            raise InputError(f'extra_body cannot set "{key}". {reason}')
    try:
        encode(extra)
    except TypeError:
        raise InputError("extra_body holds a value that is not JSON. Use plain values only.") from None
    return merged(fields, extra)


def stop_for(reason: str | None, stops: Mapping[str, Stop]) -> tuple[Stop, str]:
    """A provider's stop reason in our words, and in its own unless it is the ordinary one."""
    stop = stops.get(reason or "", Stop.UNKNOWN)
    return stop, "" if stop is Stop.DONE else public_code(reason)
