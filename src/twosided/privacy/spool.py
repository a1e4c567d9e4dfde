"""A collection that holds little in memory, however long it is, and puts no plain text on the disk."""

import os
import pickle
import tempfile
import weakref
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import TypeVar

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

T = TypeVar("T")

IN_MEMORY = 20_000
_PAGE = 1_000


class Spool(Collection[T]):
    """Items past the first go to a temporary file, under a key that never leaves this object.

    So nobody else can have written what is unpickled here.
    """

    def __init__(self, items: Iterable[T]) -> None:
        items = iter(items)
        self._first = list(islice(items, IN_MEMORY))
        self._length, self._sizes = len(self._first), list[int]()
        while page := list(islice(items, _PAGE)):
            if not self._sizes:
                self._cipher, self._file = AESGCM(os.urandom(32)), tempfile.TemporaryFile()  # noqa: SIM115
                weakref.finalize(self, self._file.close)
            locked = self._cipher.encrypt(len(self._sizes).to_bytes(12), pickle.dumps(page), None)
            self._sizes.append(self._file.write(locked))
            self._length += len(page)

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[T]:
        yield from self._first
        start = 0
        for number, size in enumerate(self._sizes):
            self._file.seek(start)
            start += size
            yield from pickle.loads(self._cipher.decrypt(number.to_bytes(12), self._file.read(size), None))

    def __contains__(self, item: object) -> bool:
        return any(one == item for one in self)
