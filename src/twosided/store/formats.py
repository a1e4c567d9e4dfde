"""The two fields that open every file that carries a run."""

from pathlib import Path

import msgspec
from msgspec import Struct

from twosided.codec import from_json
from twosided.errors import InputError


class Format(Struct, frozen=True):
    format: str
    version: int


def check_format(data: bytes, path: Path, kind: str, version: int, advice: str) -> int:
    """The version of `data`, which is then known to be JSON of a format that this release reads."""
    try:
        found = from_json(data, Format)
    except msgspec.ValidationError:
        found = None
    except (ValueError, RecursionError):
        raise InputError(f"{path} is damaged, or is not a {kind}: it is not valid JSON. {advice}") from None
    if found is None or found.format != kind or found.version < 1:
        raise InputError(f"{path} is not a {kind}. {advice}")
    if found.version > version:
        raise InputError(
            f"{path} is from a newer twosided: its format is {found.version}, and this one reads up to {version}. "
            "Upgrade to open it."
        )
    return found.version
