"""From what the user named to bytes or text: folders, standard input, gzip, age, the canary line and ZIP."""

import gzip
import io
import logging
import os
import re
import sys
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from functools import partial
from pathlib import Path, PurePath
from typing import IO, NamedTuple, cast
from urllib.parse import quote, unquote

from twosided.archives import packed_member
from twosided.decoding import decode
from twosided.errors import InputError, LockedError
from twosided.readers import limits
from twosided.readers.fields import ReadOptions
from twosided.readers.images import IMAGE_NAME, is_image_file

if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError, ZstdFile
else:
    from backports.zstd import ZstdError, ZstdFile, zipfile

log = logging.getLogger(__name__)

_CHUNK = 1 << 16
_HEAD_CHARACTERS = 1 << 18
_STDIN = "-"
_AGE = (b"age-encryption.org/", b"-----BEGIN AGE ENCRYPTED FILE-----")
_LONGEST_CANARY = 4096
_CANARY = re.compile(rb"(?:\xef\xbb\xbf)?# (twosided-canary-[0-9a-f]{32})(?: ([^\r\n]{0,4000}))?\r?\n")
_WITH_IMAGES = b"twosided: a corpus, then its images"
_HIDDEN_ON_WINDOWS = ("thumbs.db", "desktop.ini")


class Input(NamedTuple):
    """A file on disk, standard input (None), or bytes in memory."""

    name: str
    content: Path | bytes | None
    path: Path | None = None  # Where it lies, which tells its images' folder and its entry in twosided.toml.
    root: Path | None = None  # The folder that the user named, if they did.
    images: Mapping[str, bytes] = {}  # They stand in for those beside it, unless it was sealed with its own.


class Opened(NamedTuple):
    """An input's plain bytes, in a stream that can be rewound."""

    name: str
    suffix: str  # Of the innermost file, in lower case.
    stream: IO[bytes]
    images: Mapping[str, bytes] = {}  # Those that were sealed with it.

    def head(self, size: int) -> bytes:
        self.stream.seek(0)
        return self.stream.read(size)

    def check_size(self, limit: int, kind: str) -> None:
        if self.stream.seek(0, os.SEEK_END) > limit:
            raise too_large(self.name, limit, kind)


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


class Archive:
    """A ZIP file, which a workbook and an Inspect log both are."""

    def __init__(self, source: Opened) -> None:
        self.source = source
        try:
            self._zip = zipfile.ZipFile(source.stream)
        except (zipfile.BadZipFile, NotImplementedError, ValueError, OSError):
            raise self.damaged() from None
        self.members = {member.filename: member for member in self._zip.infolist()}
        self.size = sum(member.file_size for member in self._zip.infolist())
        check_packing(source.name, source.stream.seek(0, os.SEEK_END), self.size)

    def damaged(self) -> InputError:
        return InputError(f"{self.source.name} is damaged or cut short. Save it or copy it again.")

    def read(self, name: str) -> bytes:
        member = copy(self.members[name])
        if member.file_size > limits.MEMORY_BYTES:
            raise too_large(self.source.name, limits.MEMORY_BYTES, "one part of an archive")
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_ZSTANDARD):
            raise self.damaged()
        member.file_size += 1  # Or zipfile would hide that the member is longer than it claims to be.
        try:
            if member.compress_type == zipfile.ZIP_ZSTANDARD and member.compress_size <= limits.MEMORY_BYTES:
                frames = b"".join(
                    packed_member(self.source.stream, member.header_offset, member.compress_size)
                )
                data = ZstdFile(io.BytesIO(frames)).read(member.file_size)
            else:
                data = self._zip.open(member).read(member.file_size)
        except (zipfile.BadZipFile, zlib.error, ZstdError, EOFError, RuntimeError, ValueError, OverflowError):
            raise self.damaged() from None
        if len(data) != member.file_size - 1 or zlib.crc32(data) != member.CRC:
            raise self.damaged()
        return data


def count_lines(text: str) -> int:
    """How many lines end within the text."""
    return text.count("\n") + text.count("\r") - text.count("\r\n")


def add_canary(data: bytes, canary: str, name: str) -> bytes:
    """`data` behind a line with the whole `twosided-canary-…` token and the file's name, percent-encoded."""
    return f"# {canary} {quote(name, safe=' ', errors='replace')}\n".encode("ascii") + data


def split_canary(data: bytes) -> tuple[str | None, str | None, bytes]:
    """The canary, the original file's name and its bytes. The first two are None where there is no line."""
    line = _CANARY.match(data)
    if line is None:
        return None, None, data
    name = unquote(line[2].decode("utf-8", "replace")) if line[2] else None
    return line[1].decode("ascii"), name, data[line.end() :]


def add_images(data: bytes, name: str, images: Mapping[str, bytes]) -> bytes:
    """A file with its images, as a ZIP that any tool can open. Without images it stays as it is."""
    if not images:
        return data
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.comment = _WITH_IMAGES
        for member, content in {name: data, **images}.items():
            archive.writestr(zipfile.ZipInfo(member), content)
    return packed.getvalue()


def split_images(data: bytes, name: str) -> tuple[bytes, dict[str, bytes]]:
    """The file, and its images by the names that it calls them."""
    if not (data.startswith(b"PK\x03\x04") and data.endswith(_WITH_IMAGES)):
        return data, {}
    archive = Archive(Opened(name, "", io.BytesIO(data)))
    if not archive.members or archive.size > limits.MEMORY_BYTES:
        raise archive.damaged()
    first, *others = archive.members
    return archive.read(first), {member: archive.read(member) for member in others}


def too_large(name: str, limit: int, kind: str) -> InputError:
    fix = "Split it." if limit == limits.FILE_BYTES else "Split it, or use a plain CSV or JSONL file."
    fix = (
        "Split it, or pack a CSV or JSONL file with gzip before sealing it." if kind == limits.SEALED else fix
    )
    return InputError(f"{name} holds more than {limit // limits.MB:,} MB, the limit for {kind}. {fix}")


def check_packing(name: str, packed: int, unpacked: int) -> None:
    if unpacked > max(limits.FREELY_UNPACKED, packed * limits.PACKING_RATIO):
        raise InputError(
            f"{name} unpacks to more than {limits.PACKING_RATIO} times its size, which is the limit. "
            "If it is sound, unpack it or save it as CSV or JSONL."
        )


def find_inputs(paths: Sequence[str | Path]) -> list[Input]:
    """Each path, with a folder standing for its files in the order of their names, but for its images."""
    inputs: list[Input] = []
    for path in paths:
        if str(path) == _STDIN:
            inputs.append(Input("standard input", None))
            continue
        with _reading(str(path)):
            files = list(_files_under(Path(path), set())) if Path(path).is_dir() else [Path(path)]
        if not files:
            raise InputError(f"The folder {path} has no files to read.")
        inputs += [Input(str(file), file, file, None if file == Path(path) else Path(path)) for file in files]
    return inputs


def _files_under(folder: Path, visited: set[Path]) -> Iterator[Path]:
    visited.add(folder.resolve())
    for path in sorted(folder.iterdir()):
        if path.name.startswith((".", "~$")) or path.name.lower() in _HIDDEN_ON_WINDOWS:
            continue
        if path.is_dir():
            if path.resolve() not in visited:
                yield from _files_under(path, visited)
        elif path.suffix.lower() == ".md" or path.name.upper() in ("README", "README.TXT", "LICENSE"):
            log.info("%s is documentation, so it is not read.", path)
        elif path.exists() and not path.is_file():
            raise InputError(f"{path} is not an ordinary file. Move it out of the folder.")
        elif not (IMAGE_NAME.search(path.name) or is_image_file(path)):
            yield path


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{name} does not exist. Check the path.") from None
    except (gzip.BadGzipFile, zlib.error, EOFError):
        raise InputError(f"{name} is damaged or cut short, and cannot be unpacked. Copy it again.") from None
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror or type(error).__name__}.") from None
    except MemoryError:
        raise InputError(f"{name} does not fit in memory. Split it, or use CSV or JSONL.") from None


@contextmanager
def open_source(given: Input, options: ReadOptions) -> Iterator[Opened]:
    """The input with its wrappings off. Nothing is written to disk."""
    with _reading(given.name):
        if isinstance(given.content, Path):
            with given.content.open("rb") as file:
                yield _unwrap(given.name, file, options)
        elif given.content is None:
            yield _unwrap(given.name, _in_memory(given.name, sys.stdin.buffer, "a pipe"), options)
        else:
            yield _unwrap(given.name, io.BytesIO(given.content), options)


def _unwrap(name: str, stream: IO[bytes], options: ReadOptions) -> Opened:
    if not stream.seekable():
        stream = _in_memory(name, stream, "a pipe")
    source = Opened(name, _suffix(name), stream)
    source.check_size(limits.FILE_BYTES, "a file")
    packed = stream.tell()
    for _ in range(limits.LAYERS):
        head = source.head(_LONGEST_CANARY)
        canary, original_name, rest = split_canary(head)
        source.stream.seek(len(head) - len(rest))
        if canary:
            data, images = split_images(_in_memory(name, source.stream, limits.SEALED).getvalue(), name)
            source = Opened(name, _suffix(original_name or name), io.BytesIO(data), images)
        elif head.lstrip().startswith(_AGE):
            if options.unseal is None:
                raise LockedError(f"{name} is sealed, and there is no key here to open it with.")
            sealed = _in_memory(name, source.stream, limits.SEALED).getvalue()
            source = source._replace(stream=io.BytesIO(options.unseal(sealed, name)))
        elif head.startswith(b"\x1f\x8b"):
            source = _gunzip(source, packed)
        else:
            return source
    raise InputError(f"{name} is packed or sealed over and over. Unpack it first.")


def _suffix(name: str) -> str:
    suffixes = [suffix for suffix in PurePath(name.lower()).suffixes if suffix not in (".gz", ".age")]
    return suffixes[-1] if suffixes else ""


def _in_memory(name: str, stream: IO[bytes], kind: str) -> io.BytesIO:
    held = io.BytesIO()
    while chunk := stream.read(_CHUNK):
        held.write(chunk)
        if held.tell() > limits.MEMORY_BYTES:
            raise too_large(name, limits.MEMORY_BYTES, kind)
    return held


def _gunzip(source: Opened, packed: int) -> Opened:
    """Unpacks once and keeps nothing, so that a bomb or a cut-off file is refused before its first row."""
    plain = cast("IO[bytes]", gzip.GzipFile(fileobj=source.stream, mode="rb"))
    while plain.read(_CHUNK):
        check_packing(source.name, min(packed, source.stream.tell()), plain.tell())
        if plain.tell() > limits.FILE_BYTES:
            raise too_large(source.name, limits.FILE_BYTES, "a file")
    return source._replace(stream=plain)
