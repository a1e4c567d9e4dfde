"""A source's text."""

from collections.abc import Iterator
from functools import partial

from twosided.decoding import decode
from twosided.errors import InputError
from twosided.readers import limits
from twosided.readers.sources import Opened

_HEAD_CHARACTERS = 1 << 18


class Text:
    """A source that has been checked to decode from end to end."""

    def __init__(self, source: Opened, encoding: str | None) -> None:
        self.source = source
        self.name = source.name
        self._stream = decode(source.stream, source.name, encoding)
        self.head = self._stream.read(_HEAD_CHARACTERS)

    def whole(self, limit: int, kind: str) -> str:
        self.source.check_size(limit, kind)
        self._stream.seek(0)
        return self._stream.read()

    def lines(self) -> Iterator[str]:
        """Each line with its own ending, which is LF, CRLF or CR."""
        self._stream.seek(0)
        longest = limits.LINE_CHARACTERS + len("\r\n")
        for number, line in enumerate(iter(partial(self._stream.readline, longest + 1), ""), 1):
            if len(line) > longest:
                raise InputError(
                    f"{self.name}, line {number}: the line has more than {limits.LINE_CHARACTERS:,} "
                    "characters, which is the limit. Put each row on a line of its own."
                )
            yield line


def count_lines(text: str) -> int:
    """How many lines end within the text."""
    return text.count("\n") + text.count("\r") - text.count("\r\n")
