"""From bytes to text, for every file that people give us."""

import codecs
import io
import logging
import math
import re
from functools import partial
from pathlib import Path
from typing import IO

from twosided.errors import InputError

log = logging.getLogger(__name__)

_UNMARKED = ["utf_16_le", "utf_16_be"]
WIDE_ENCODINGS = ["utf_32", "utf_16", *_UNMARKED]
_ENCODINGS = [*WIDE_ENCODINGS, "utf_8", "cp1252"]  # In order of preference.
_UNICODE = re.compile(
    rb"\A(?:\xff\xfe|\xfe\xff|\xef\xbb\xbf|.?\0.\0)|[\xc2\xc3][\x80-\xbf]|\xe2[\x80-\x9e][\x80-\xbf]|\xf0\x9f"
)
"""What shows a file to be damaged Unicode, or a mixture, though Windows-1252 has a letter for each byte."""
_CHUNK = 1 << 16
_SAMPLE = 1 << 20
_FIX = 'Save it as UTF-8 ("CSV UTF-8" in Excel), or name its encoding with --encoding.'

_UNDECODED = "\udfff"  # Half of a character, which no text decodes to.
codecs.register_error("twosided.mark", lambda error: (_UNDECODED, getattr(error, "end", 0)))


def find_encoding(sample: bytes, *, opening: int = 16) -> str | None:
    """The encoding of some bytes that end on a whole character, or None if none fits.

    The library says which fit. Its ranking is not used: that goes by how much a text looks like prose, and
    takes "it’s" in Windows-1252, or a noisy prompt in UTF-8, for Chinese in UTF-16.
    """
    from charset_normalizer import from_bytes

    matches = from_bytes(sample, preemptive_behaviour=False, cp_isolation=_ENCODINGS, threshold=math.inf)
    fitting = {encoding for match in matches for encoding in match.could_be_from_charset}
    fitting -= {encoding for encoding in _UNMARKED if not _explains_zeros(encoding, sample[:opening])}
    best = min(fitting, key=_ENCODINGS.index, default=None)
    return None if best == "cp1252" and _UNICODE.search(sample) else best


def _explains_zeros(encoding: str, opening: bytes) -> bool:
    """Nearly any bytes fit UTF-16. Without a mark it is known by the zero in each of its Latin characters."""
    latin = sum("\0" < character <= "\xff" for character in opening.decode(encoding, "ignore"))
    return latin >= max(4, opening.count(0) * 3 / 4)


def decode(stream: IO[bytes], name: str, encoding: str | None = None) -> IO[str]:
    """A seekable stream as text with its own line ends, checked to decode from end to end.

    `encoding` overrides what is found, except in a file that is plainly Unicode. One flag covers all the files
    of a command, and must not garble those that did not need it.
    """
    sample = _sample(stream)
    found = find_encoding(sample)
    if encoding and _overrides(encoding, found, sample):
        found = encoding
    elif found == "cp1252":
        log.warning("%s is not UTF-8, so it is read as Windows-1252, which may be wrong. %s", name, _FIX)
    elif found is None and b"\0" in sample:
        raise InputError(f"{name} is not a format that can be read: it is not text, or it is damaged.")
    elif encoding and found and not sample.isascii() and codecs.lookup(encoding) != codecs.lookup(found):
        log.info("%s is %s, so --encoding does not apply to it.", name, codecs.lookup(found).name.upper())
    stream.seek(0)
    codec = "utf_8_sig" if found in (None, "utf_8") else found
    text = io.TextIOWrapper(stream, codec, errors="twosided.mark")
    if line := _first_bad_line(text):
        expected = encoding if encoding and found == encoding else "all in UTF-8, UTF-16 or Windows-1252"
        raise InputError(f"{name}, line {line}: the text is not {expected}. {_FIX}")
    text.seek(0)
    text.reconfigure(newline="")
    return text


def read_text(path: Path, encoding: str | None = None) -> str:
    """A small file that a person typed, with its line ends as LF. Raises OSError or InputError."""
    text = decode(io.BytesIO(path.read_bytes()), str(path), encoding).read()
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _sample(stream: IO[bytes]) -> bytes:
    """The start, and the parts beyond ASCII wherever they are. A character's halves are never parted."""
    stream.seek(0)
    sample = bytearray(stream.read(_CHUNK))
    for chunk in iter(partial(stream.read, _CHUNK), b""):
        if len(sample) >= _SAMPLE:
            while not sample[-2:].isascii():
                del sample[-4:]
            break
        if not chunk.isascii():
            sample += chunk
    return bytes(sample)


def _overrides(encoding: str, found: str | None, sample: bytes) -> bool:
    try:
        line_end = "\n".encode(encoding)
    except (LookupError, ValueError):
        raise InputError(f"--encoding {encoding}: no encoding has that name. Try cp1251 or gbk.") from None
    if found == "utf_8":  # ISO-2022-JP passes for UTF-8, and so does Russian in UTF-16 without a mark.
        return sample.isascii() if line_end == b"\n" else b"\0" in sample
    return found not in ("utf_16", "utf_32")


def _first_bad_line(text: IO[str]) -> int | None:
    line = 1
    try:
        while block := text.read(_CHUNK):
            before, undecoded, _ = block.partition(_UNDECODED)
            line += before.count("\n")
            if undecoded:
                return line
    except UnicodeError:  # Some codecs raise whatever the handler, as UTF-16 does without its mark.
        return line
    return None
