"""Records to JSON and back, keeping the lone surrogates that models emit and that msgspec rejects."""

import json
from typing import TypeVar

import msgspec

T = TypeVar("T")


def to_json(value: object, *, indent: int = 0) -> bytes:
    try:
        data = msgspec.json.encode(value, enc_hook=str)
    except UnicodeEncodeError:
        return json.dumps(msgspec.to_builtins(value, enc_hook=str), indent=indent or None).encode()
    return msgspec.json.format(data, indent=indent) if indent else data


def from_json(data: bytes | str, kind: type[T]) -> T:
    """Raises ValueError if `data` is not JSON of that kind. Its message can quote the data."""
    try:
        return msgspec.json.decode(data, type=kind)
    except msgspec.ValidationError:
        raise
    except msgspec.DecodeError:
        return msgspec.convert(json.loads(data), kind)
