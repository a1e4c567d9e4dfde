"""The line that a sealed corpus carries in front of the original file's bytes."""

import re
from urllib.parse import quote, unquote

LONGEST_LINE = 4096
_LINE = re.compile(rb"(?:\xef\xbb\xbf)?# (twosided-canary-[0-9a-f]{32})(?: ([^\r\n]{0,4000}))?\r?\n")


def add_canary(data: bytes, canary: str, name: str) -> bytes:
    """`data` behind a line with the whole `twosided-canary-…` token and the file's name, percent-encoded."""
    return f"# {canary} {quote(name, safe=' ', errors='replace')}\n".encode("ascii") + data


def split_canary(data: bytes) -> tuple[str | None, str | None, bytes]:
    """The canary, the original file's name and its bytes. The first two are None where there is no line."""
    line = _LINE.match(data)
    if line is None:
        return None, None, data
    name = unquote(line[2].decode("utf-8", "replace")) if line[2] else None
    return line[1].decode("ascii"), name, data[line.end() :]
