"""From bytes to lines. A doubtful encoding is refused, since a garbled prompt is another test."""

import codecs
import io
import logging
import re
from collections.abc import Iterator
from itertools import chain

from twosided.errors import InputError
from twosided.readers import limits
from twosided.readers.sources import Opened

log = logging.getLogger(__name__)

_HEAD_BYTES = 1 << 18
_MARKS = (  # UTF-32 comes first: its little-endian mark begins with UTF-16's.
    ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
    ((codecs.BOM_UTF8,), "utf-8-sig"),
)
_UTF8_SEQUENCE = re.compile(rb"[\xc2\xc3][\x80-\xbf]|\xe2[\x80-\x9e][\x80-\xbf]|\xf0\x9f")
_ACCENTED = r"[^\x00-\x7f\xa0‘’“”„…–—•«»]"
_NOT_WESTERN = re.compile(rf"{_ACCENTED}{{3,}}|[a-z][À-ÖØ-ÞŠŽŒŸ]|[A-Za-z][‚†‡ˆ‰˜¹³¿¼¾±¶][a-z]|ƒ")
"""What other code pages turn into when they are read as Windows-1252."""
_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x1a]")
_SAVE_AS_UTF8 = 'Save it as UTF-8 ("CSV UTF-8" in Excel).'


class Text:
    """A source that has been checked to decode from end to end."""

    def __init__(self, source: Opened) -> None:
        self.source = source
        self.name = source.name
        self._encoding = _find_encoding(source)
        self.head = source.head(_HEAD_BYTES).decode(self._encoding, "ignore")
        if len(_CONTROLS.findall(self.head)) > max(4, len(self.head) // 4):
            raise _not_text(source)

    def whole(self, limit: int, kind: str) -> str:
        self.source.check_size(limit, kind)
        return self.source.head(-1).decode(self._encoding)

    def lines(self) -> Iterator[str]:
        """Each line with its own ending, which is LF, CRLF or CR."""
        return chain.from_iterable(io.StringIO(block, newline="") for _, block in self.blocks())

    def blocks(self) -> Iterator[tuple[int, str]]:
        """Runs of whole lines, each with the number of its first."""
        decoder = codecs.getincrementaldecoder(self._encoding)()
        rest, line = "", 1
        for chunk in self.source.chunks():
            text = decoder.decode(chunk)
            cut = max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1  # A last CR may be half of a CRLF.
            if cut:
                block, rest = rest + text[:cut], ""
                yield line, block
                line += count_lines(block)
            rest += text[cut:]
            if len(rest) > limits.LINE_CHARACTERS:
                raise InputError(
                    f"{self.name}, line {line}: the line has more than {limits.LINE_CHARACTERS:,} "
                    "characters, which is the limit. Put each row on a line of its own."
                )
        yield line, rest


def count_lines(text: str) -> int:
    """How many lines end within the text."""
    return text.count("\n") + (text.count("\r") - text.count("\r\n") if "\r" in text else 0)


def _find_encoding(source: Opened) -> str:
    declared = _declared_encoding(source.head(4096))
    encoding = declared or "utf-8"
    line = _first_bad_line(source, encoding)
    if line is None:
        return encoding
    if declared is None and _is_western(source):
        log.info("%s is not UTF-8, so it is read as Windows-1252.", source.name)
        return "cp1252"
    if declared is None and b"\0" in source.head(4096):
        raise _not_text(source)
    expected = encoding.upper().removesuffix("-SIG") if declared else "UTF-8, UTF-16 or Windows-1252 alone"
    raise InputError(f"{source.name}, line {line}: the text is not {expected}. {_SAVE_AS_UTF8}")


def _declared_encoding(head: bytes) -> str | None:
    """By a byte-order mark, or by the zero in every other byte of UTF-16 that has none."""
    for marks, encoding in _MARKS:
        if head.startswith(marks):
            return encoding
    even, odd = head[0:16:2].count(0), head[1:16:2].count(0)
    if max(even, odd) >= 4 and min(even, odd) == 0:
        return "utf-16-le" if odd else "utf-16-be"
    return None


def _first_bad_line(source: Opened, encoding: str) -> int | None:
    decoder = codecs.getincrementaldecoder(encoding)()
    try:
        for chunk in source.chunks():
            decoder.decode(chunk)
        decoder.decode(b"", final=True)
    except UnicodeError:
        return _line_of_replacement(source, encoding)
    return None


def _line_of_replacement(source: Opened, encoding: str) -> int:
    line = 1
    for text in codecs.iterdecode(source.chunks(), encoding, "replace"):
        before, found, _ = text.partition("\ufffd")
        line += count_lines(before)
        if found:
            break
    return line


def _is_western(source: Opened) -> bool:
    """Whether Windows-1252 gives plausible words, and no part of the file is UTF-8."""
    beyond_ascii = implausible = 0
    for chunk in source.chunks():
        text = chunk.decode("cp1252", "replace")
        if "\ufffd" in text or _UTF8_SEQUENCE.search(chunk):
            return False
        beyond_ascii += len(text) - len(text.encode("ascii", "ignore"))
        implausible += sum(map(len, _NOT_WESTERN.findall(text)))
    return implausible <= beyond_ascii / 5


def _not_text(source: Opened) -> InputError:
    return InputError(
        f"{source.name} is not a format that can be read. Use CSV, TSV, xlsx, Parquet, JSON, JSONL or YAML."
    )
