"""Reducing text to the letters that survive copying, at the speed of a disk.

Spacing, punctuation, letter case, accents and escapes are dropped or undone, so a wrapped comment, a CSV cell
and a JSON string inside another JSON string all fold to the same bytes. Other scripts are spelt in the same
36 symbols, an ideograph in three, so that a length says about as much in any language.
"""

import html
import re
import string
import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

_SYMBOLS = string.ascii_lowercase + string.digits
_LOWER = bytes(range(256)).lower()
_DROPPED = bytes(code for code in range(256) if chr(_LOWER[code]) not in f"{_SYMBOLS}\n")
_ENTITY = re.compile(rb"&(?:amp;)*(#?\w{1,10};)")
_UNFINISHED = re.compile(
    rb"""(?: (?:\\u d[89ab][0-9a-f]{2} \\*)? \\[ux]?[0-9a-f]{0,7}  # An escape, perhaps the second of a pair.
           | &[\#\w;]{0,30}
           | [\xc2-\xf4][\x80-\xbf]{0,2} )\Z""",
    re.VERBOSE | re.IGNORECASE,
)
_PADDING = b" " * 10  # An escape can be read to its full width at the very end.

_IS_SPACING = np.array([chr(code) in "nrtbfNRTBF" for code in range(256)])
_HEX = np.array([int(chr(code), 16) if chr(code) in string.hexdigits else -(1 << 32) for code in range(256)])
_ESCAPES = ((b"U", 8, 0x10000), (b"uU", 4, 0), (b"xX", 2, 0))  # Letters, digits, and the lowest code.
_SPELLINGS = np.zeros(0x110000, "<u4")  # Up to four symbols for each code point, filled in as they are met.


def fold(text: str) -> bytes:
    return _fold(text.encode("utf-8", "replace")).replace(b"\n", b"")


def fold_stream(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Folds UTF-8, wherever it is cut, and keeps line breaks. A stray byte is read as Windows-1252."""
    held = b""
    for chunk in chunks:
        data = held + chunk
        unfinished = _UNFINISHED.search(data, max(0, len(data) - 64))
        cut = unfinished.start() if unfinished else len(data)
        held = data[cut:]
        yield _fold(data[:cut])
    yield _fold(held)


def _fold(data: bytes) -> bytes:
    if b"&" in data:
        data = _ENTITY.sub(lambda entity: _character(entity[1]), data)
    if b"\\" in data or not data.isascii():
        data = _respell(data + _PADDING)
    return data.translate(_LOWER, _DROPPED)


@lru_cache(maxsize=4096)
def _character(entity: bytes) -> bytes:
    return html.unescape(f"&{entity.decode()}").replace("\n", " ").encode("utf-8", "replace")


def _respell(data: bytes) -> bytes:
    """With every escape, and every character beyond ASCII, replaced by its symbols."""
    points: NDArray[np.unsignedinteger] = (
        np.frombuffer(data, np.uint8)
        if data.isascii()
        else np.array([data.decode("utf-8", "surrogateescape")]).view(np.uint32)
    )
    foreign = np.flatnonzero(points > 127)
    cells = points.astype(np.uint8)
    cells[foreign] = 0
    found = [(foreign, points[foreign]), *_take_escapes(cells)]
    spelt = [(places, _spell(codes)) for places, codes in found if len(places)]
    wide = any(spellings.max() > 0xFF for _, spellings in spelt)
    respelt = cells.astype("<u4") if wide else cells
    for places, spellings in spelt:
        respelt[places] = spellings
    return respelt.tobytes()


def _take_escapes(cells: NDArray[np.uint8]) -> Iterator[tuple[NDArray[np.intp], NDArray[np.int64]]]:
    """Blanks the escapes, and gives the places and code points of those that stand for a character.

    Backslashes are not counted, so one escaped again means the same. A case's own text gets the same reading.
    """
    after = np.flatnonzero(cells == ord("\\")) + 1
    cells[after[_IS_SPACING[cells[after]]]] = 0
    for letters, digits, lowest in _ESCAPES:
        kinds = cells[after]
        places = after[(kinds == letters[0]) | (kinds == letters[-1])]
        if not len(places):
            continue
        codes = np.zeros(len(places), np.int64)
        for offset in range(1, digits + 1):
            codes = codes * 16 + _HEX[cells[places + offset]]
        valid = (codes >= lowest) & (codes < len(_SPELLINGS))
        places, codes = places[valid], codes[valid]
        for offset in range(digits + 1):
            cells[places + offset] = 0
        pairs = np.flatnonzero((codes[:-1] >> 10 == 0x36) & (codes[1:] >> 10 == 0x37))
        codes[pairs] = 0x10000 + ((codes[pairs] & 0x3FF) << 10 | codes[pairs + 1] & 0x3FF)
        codes[codes >> 11 == 0x1B] = 0  # The surrogates that are left.
        yield places, codes


def _spell(codes: NDArray[np.integer]) -> NDArray[np.uint32]:
    spellings: NDArray[np.uint32] = _SPELLINGS.take(codes)
    if spellings.all():
        return spellings
    for code in np.unique(codes[spellings == 0]).tolist():
        _SPELLINGS[code] = int.from_bytes(_spelling(code)[:4].encode() or b" ", "little")
    return _spell(codes)


def _spelling(code: int) -> str:
    stray = 0xDC80 <= code <= 0xDCFF
    character = bytes([code & 0xFF]).decode("cp1252", "ignore") if stray else chr(code)
    parts = (part for part in unicodedata.normalize("NFKD", character) if not unicodedata.combining(part))
    return "".join(map(_symbols, "".join(parts).upper().casefold()))


def _symbols(character: str) -> str:
    if unicodedata.category(character) not in ("Ll", "Lu", "Lo", "Mc", "Nd"):
        return ""
    if character.isascii():
        return character
    code, base = ord(character), len(_SYMBOLS)
    count = 3 if code >= 0x3400 else 2 if code >= 0x3040 else 1  # Ideographs, kana, alphabets.
    return "".join(_SYMBOLS[code // base**place % base] for place in range(count))
