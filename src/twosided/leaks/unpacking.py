"""The text inside a file, whatever it is packed in. What cannot be opened is named, never passed over."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, Any, NamedTuple, cast

from twosided.archives import packed_member
from twosided.decoding import WIDE_ENCODINGS, find_encoding

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

CHUNK = 1 << 19
_HEAD = 512
_LAYERS = 6
# A ZIP or Parquet file is read from its end, so one inside a stream is held in memory.
_HELD_WHOLE = 64 << 20
_TOO_LARGE = "too large to open where it is: scan it as a file of its own"
_WITHOUT_SURROGATES = bytes.maketrans(bytes(range(0xD8, 0xE0)), b"?" * 8)
_ZIP_ZSTANDARD = 93
_ZSTANDARD = re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18")
_CLOSED = {
    b"%PDF-": "a PDF: scan its text instead",
    b"7z\xbc\xaf\x27\x1c": "a 7z archive: unpack it",
    b"Rar!\x1a\x07": "a RAR archive: unpack it",
    b"\x04\x22\x4d\x18": "packed with LZ4: unpack it",
    b"\xff\x06\x00\x00sNaPpY": "packed with Snappy: unpack it",
    b"\x1f\x9d": "packed with compress: unpack it",
    b"Obj\x01": "an Avro file: convert it to JSONL",
    b"PACK\x00\x00\x00": "a git pack: scan its repository with --history",
    b"# v2 git bundle": "a git bundle: clone it and scan with --history",
    b"# v3 git bundle": "a git bundle: clone it and scan with --history",
    b"version https://git-lfs": "a Git LFS pointer: scan the file itself",
}
_DAMAGE = (EOFError, zlib.error, lzma.LZMAError, zstd.ZstdError, tarfile.TarError, zipfile.BadZipFile)


class UnreadableError(Exception):
    """Why something was not read to its end. It quotes nothing."""


class Unpacked(NamedTuple):
    """A file, or one member of an archive. Its chunks are UTF-8 where it is text, and may raise UnreadableError."""

    members: tuple[str, ...]  # The way to it through archives.
    chunks: Iterator[bytes]


def parts_of(stream: IO[bytes], members: tuple[str, ...] = (), depth: int = 0) -> Iterator[Unpacked]:
    """Each part is to be read before the next is taken."""
    try:
        yield from _unpack(stream, members, depth)
    except (UnreadableError, OSError, *_DAMAGE) as error:
        yield Unpacked(members, _failing(error))


def _unpack(stream: IO[bytes], members: tuple[str, ...], depth: int) -> Iterator[Unpacked]:
    head = stream.read(_HEAD)
    rest = _chunks(head, stream)
    if depth > _LAYERS:
        raise UnreadableError("packed over and over: unpack it")
    for start, reason in _CLOSED.items():
        if head.startswith(start):
            raise UnreadableError(reason)
    if decompress := _decompressor(head):
        yield from parts_of(decompress(_stream_of(rest)), members, depth + 1)
    elif head.startswith(b"PK\x03\x04"):
        yield from _zip_parts(_rewound(stream, rest, depth), members, depth + 1)
    elif head[257:262] == b"ustar" and head[262:263] in b"\0 " and b"\0" in head:
        yield from _tar_parts(_stream_of(rest), members, depth + 1)
    elif head.startswith((b"PAR1\x15", b"ARROW1\0")):
        yield Unpacked(members, _guarded(_table_rows(_rewound(stream, rest, depth), head)))
    elif encoding := _wide_encoding(head):
        yield from _wide_parts(stream if not depth and stream.seekable() else None, rest, members, encoding)
    else:
        yield Unpacked(members, _guarded(_gathered(rest)))


def _failing(error: Exception) -> Iterator[bytes]:
    if isinstance(error, UnreadableError):
        raise error
    known = isinstance(error, OSError) and error.strerror
    raise UnreadableError(known or "damaged or cut short") from None
    yield  # This makes it a generator, which fails when it is read.


def _guarded(chunks: Iterator[bytes]) -> Iterator[bytes]:
    try:
        yield from chunks
    except (OSError, *_DAMAGE) as error:
        yield from _failing(error)


def _chunks(head: bytes, stream: IO[bytes]) -> Iterator[bytes]:
    """With `read1`, what came before a fault in a packed file is not lost with the read that meets it."""
    yield head
    yield from iter(partial(getattr(stream, "read1", stream.read), CHUNK), b"")


class _Chunked(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._left = filter(None, chunks), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._left = self._left or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._left))
        buffer[:size], self._left = self._left[:size], self._left[size:]
        return size


def _stream_of(chunks: Iterator[bytes]) -> IO[bytes]:
    return io.BufferedReader(_Chunked(chunks))


def _decompressor(head: bytes) -> Callable[[IO[bytes]], Any] | None:
    if head.startswith(b"\x1f\x8b"):
        return gzip.open
    if head.startswith(b"\xfd7zXZ\0"):
        return lzma.open
    if head.startswith(b"BZh") and head[4:10] == b"1AY&SY":
        return bz2.open
    return _unzstd if _ZSTANDARD.match(head) else None


def _unzstd(stream: IO[bytes]) -> Any:
    """It is fed little at a time, since what one step unpacks is lost if that step meets damage."""
    pieces = _Chunked(iter(partial(stream.read, 1024), b""))
    return zstd.open(cast("IO[bytes]", pieces), options={zstd.DecompressionParameter.window_log_max: 31})


def _rewound(stream: IO[bytes], chunks: Iterator[bytes], depth: int) -> IO[bytes]:
    if not depth and stream.seekable():
        stream.seek(0)
        return stream
    held = io.BytesIO()
    for chunk in chunks:
        held.write(chunk)
        if held.tell() > _HELD_WHOLE:
            raise UnreadableError(_TOO_LARGE)
    return held


def _zip_parts(stream: IO[bytes], members: tuple[str, ...], depth: int) -> Iterator[Unpacked]:
    try:
        archive = zipfile.ZipFile(stream)
    except (ValueError, NotImplementedError):
        raise zipfile.BadZipFile from None
    for member in archive.infolist():
        way = (*members, member.filename)
        if member.compress_type == _ZIP_ZSTANDARD:
            yield from parts_of(
                _stream_of(packed_member(stream, member.header_offset, member.compress_size)), way, depth
            )
            continue
        try:
            content = archive.open(member)
        except (RuntimeError, ValueError, zipfile.BadZipFile):
            yield Unpacked(way, _failing(UnreadableError("damaged, locked or packed in an unknown way")))
        else:
            yield from parts_of(content, way, depth)


def _tar_parts(stream: IO[bytes], members: tuple[str, ...], depth: int) -> Iterator[Unpacked]:
    with tarfile.open(fileobj=stream, mode="r|", ignore_zeros=True) as archive:
        for member in archive:
            if member.isfile():
                content = cast("IO[bytes]", archive.extractfile(member))
                yield from parts_of(content, (*members, member.name), depth)


def _table_rows(stream: IO[bytes], head: bytes) -> Iterator[bytes]:
    """A Parquet or Arrow file, a line a row."""
    try:
        import pyarrow.ipc
        import pyarrow.parquet
    except ImportError:
        raise UnreadableError("Parquet and Arrow need the parquet extra") from None
    try:
        if head.startswith(b"PAR1"):
            batches = pyarrow.parquet.ParquetFile(stream).iter_batches(batch_size=256)
        else:
            file = pyarrow.ipc.open_file(stream)
            batches = map(file.get_batch, range(file.num_record_batches))
        for batch in batches:
            yield "".join(f"{row!r}\n" for row in batch.to_pylist()).encode()
    except (pyarrow.ArrowException, ValueError, OverflowError):
        raise EOFError from None


def _wide_parts(
    file: IO[bytes] | None, chunks: Iterator[bytes], members: tuple[str, ...], encoding: str
) -> Iterator[Unpacked]:
    """Both as it is and decoded, since `>>` mixes encodings in one file and a guess can be wrong."""
    held = io.BytesIO()

    def holding() -> Iterator[bytes]:
        for chunk in chunks:
            held.write(chunk if held.tell() <= _HELD_WHOLE else b"")
            yield chunk

    yield Unpacked(members, _guarded(_gathered(chunks if file else holding())))
    if held.tell() > _HELD_WHOLE:
        raise UnreadableError(_TOO_LARGE)
    again = file or held
    again.seek(0)
    decoded = codecs.iterdecode(_chunks(b"", again), encoding, "replace")
    yield Unpacked(members, _guarded(text.encode() for text in decoded))


def _gathered(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """In pieces of about CHUNK bytes. What came before a fault is given before it is raised."""
    held = bytearray()
    try:
        for chunk in chunks:
            held += chunk
            if len(held) >= CHUNK:
                yield bytes(held)
                held.clear()
    except (OSError, *_DAMAGE):
        yield bytes(held)
        raise
    yield bytes(held)


def _wide_encoding(head: bytes) -> str | None:
    """By its mark alone, or else by the head. That need not be sound text: a damaged file can leak too."""
    if b"\0" not in head and not head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return None  # Most files, and asking costs more than scanning a small one.
    whole = head[: len(head) // 2 * 2].translate(_WITHOUT_SURROGATES)
    found = (find_encoding(sample, opening=_HEAD) for sample in (whole[:4], whole))
    return next((encoding for encoding in found if encoding in WIDE_ENCODINGS), None)
