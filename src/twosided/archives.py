"""The one thing about ZIP files that zipfile cannot do for us."""

import os
from collections.abc import Iterator
from typing import IO


def packed_member(archive: IO[bytes], offset: int, size: int) -> Iterator[bytes]:
    """A ZIP member as it is packed. zipfile unpacks only its first Zstandard frame, and there can be several."""
    archive.seek(offset + 26)  # Where the local header has the lengths of the name and of the extra field.
    archive.seek(sum(int.from_bytes(archive.read(2), "little") for _ in range(2)), os.SEEK_CUR)
    while size and (chunk := archive.read(min(size, 1 << 16))):
        size -= len(chunk)
        yield chunk
