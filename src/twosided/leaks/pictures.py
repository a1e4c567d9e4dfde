"""Finding a corpus's images in a stream: as the whole of it, or written out in Base64 as requests and exports do."""

import base64
import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping

from twosided.records import Image

_WRITTEN_OUT = re.compile(rb"(?:iVBORw0KGgo|/9j/|R0lGOD|UklGR)[A-Za-z0-9+/]*")
_LONGEST_START = 11


class Pictures:
    """Only an exact copy is found. Each image is known by its number."""

    def __init__(self, images: Mapping[Image, int]) -> None:
        self._whole = {hashlib.sha256(image.data).digest(): n for image, n in images.items()}
        self._written = {
            hashlib.sha256(base64.b64encode(image.data).rstrip(b"=")).digest(): n
            for image, n in images.items()
        }
        self._longest = 2 * max((len(image.data) for image in images), default=0)

    def watch(self, chunks: Iterable[bytes], found: list[tuple[int, int]]) -> Iterator[bytes]:
        """Passes the chunks on, and adds the line and the number of each image to `found`."""
        whole, size, held, line = hashlib.sha256(), 0, b"", 1
        for chunk in chunks:
            size += len(chunk)
            whole.update(chunk if size <= self._longest else b"")
            held, line = self._search(held + chunk, line, found)
            yield chunk
        self._search(held + b" ", line, found)
        if size <= self._longest and whole.digest() in self._whole:
            found.append((1, self._whole[whole.digest()]))

    def _search(self, data: bytes, line: int, found: list[tuple[int, int]]) -> tuple[bytes, int]:
        """Returns the end of the data, where the next chunk may continue an image, and that end's line."""
        counted, rest = 0, max(0, len(data) - _LONGEST_START)
        for run in _WRITTEN_OUT.finditer(data):
            if run.end() == len(data) and len(run[0]) <= self._longest:
                rest = run.start()
            elif (digest := hashlib.sha256(run[0]).digest()) in self._written:
                line, counted = line + data.count(b"\n", counted, run.start()), run.start()
                found.append((line, self._written[digest]))
        return data[rest:], line + data.count(b"\n", counted, rest)
