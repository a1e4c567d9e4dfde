"""What git holds or would take: files in the working tree, staged blobs, and every object in the history."""

import io
import os
import subprocess
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

from twosided.errors import InputError

# A name is never a pattern, and a replaced commit does not hide the one that is pushed.
_GIT = ("git", "--literal-pathspecs", "--no-replace-objects")
_SUBMODULE = b"160000"


class Stored(NamedTuple):
    """An object in git's database. A commit has no path, and a tag has its name there."""

    id: str
    path: str


@contextmanager
def _started(folder: Path, *arguments: str) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """Git's input and output. The caller reads to the end, since a failure must not pass for a short list."""
    offline = os.environ | {"GIT_NO_LAZY_FETCH": "1"}
    pipes: dict[str, Any] = {
        "stdin": subprocess.PIPE,
        "stdout": subprocess.PIPE,
        "stderr": subprocess.DEVNULL,
    }
    try:
        process = subprocess.Popen([*_GIT, *arguments], cwd=folder, env=offline, **pipes)
    except OSError:
        raise InputError(f"Cannot run git in {folder}. Check that it is installed and on the PATH.") from None
    with process:
        yield cast("IO[bytes]", process.stdin), cast("IO[bytes]", process.stdout)
    if process.returncode:
        raise InputError(
            f"`git {arguments[0]}` failed in {folder}. Check with `git status` that it is a sound repository."
        )


def _output(folder: Path, *arguments: str) -> bytes:
    with _started(folder, *arguments) as (_, output):
        return output.read()


def _split(path: Path) -> tuple[Path, str]:
    """A folder to run git in, and the path's name from there."""
    path = path.resolve()
    return (path, ".") if path.is_dir() else (path.parent, path.name)


def visible_files(path: Path) -> dict[Path, bool]:
    """The files at or under `path` that git does not ignore, and whether it tracks each.

    There are none outside a repository, or without git.
    """
    folder, name = _split(path)
    try:
        listed = _output(folder, "ls-files", "-zt", "--cached", "--others", "--exclude-standard", "--", name)
    except InputError:
        return {}
    return {folder / os.fsdecode(line[2:]): line[:1] != b"?" for line in listed.split(b"\0") if line}


def repository_of(path: Path) -> Path:
    """The folder of git's own files, which is the same for every path in one working tree."""
    return Path(os.fsdecode(_output(_split(path)[0], "rev-parse", "--absolute-git-dir").rstrip(b"\r\n")))


def is_shallow(repository: Path) -> bool:
    return _output(repository, "rev-parse", "--is-shallow-repository").strip() == b"true"


def staged(path: Path | None) -> list[Stored]:
    """The files that the next commit would add or change: at or under `path`, or in the current repository."""
    folder, name = _split(path or Path())
    options = ("--cached", "--raw", "-z", "--no-abbrev", "--no-renames", "--no-relative", "--diff-filter=du")
    fields = _output(folder, "diff", *options, "--", *([name] if path else [])).split(b"\0")[:-1]
    changes = zip(map(bytes.split, fields[::2]), fields[1::2], strict=True)
    return [Stored(raw[3].decode(), os.fsdecode(file)) for raw, file in changes if raw[1] != _SUBMODULE]


def version_of(path: Path, revision: str) -> bytes | None:
    """The file as a commit has it, or None if it was not there yet."""
    folder, name = _split(path)
    try:
        found = _output(folder, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    except InputError:
        raise InputError(f'git knows no commit "{revision}" where {path} is. Check the name.') from None
    entry = _output(folder, "ls-tree", found.decode().strip(), "--", name).split()
    return _output(folder, "cat-file", "blob", entry[2].decode()) if entry else None


def old_versions(folder: Path, revision: str, wanted: Callable[[str], object]) -> dict[str, bytes]:
    """What a commit has of the files that have changed or gone since, by their names from the folder."""
    flags = ("--name-only", "--no-renames", "--diff-filter=MD", "--relative", "-z", "--end-of-options")
    names = map(os.fsdecode, _output(folder, "diff", *flags, revision, "--").split(b"\0")[:-1])
    return {
        name: _output(folder, "cat-file", "blob", f"{revision}:./{name}") for name in filter(wanted, names)
    }


def history(repository: Path) -> Iterator[Stored]:
    """Everything that a branch, a tag or another ref leads to, once each.

    The id of an object that a partial clone lacks starts with a question mark.
    """
    with _started(repository, "rev-list", "--all", "--objects", "--missing=print") as (_, output):
        for line in output:
            id_, _space, path = os.fsdecode(line.rstrip(b"\n")).partition(" ")
            yield Stored(id_, path)


def first_commits(repository: Path, blobs: Collection[str]) -> dict[str, str]:
    """The oldest commit that added each of these blobs."""
    options = ("--all", "--topo-order", "-m", "--root", "--raw", "--no-abbrev", "--no-renames", "--no-color")
    added, commit = {}, ""
    with _started(repository, "log", *options, "--no-show-signature", "--format=%H") as (_, output):
        for fields in filter(None, map(bytes.split, output)):
            if len(fields) == 1:
                commit = fields[0].decode()
            elif (blob := fields[3].decode()) in blobs:
                added[blob] = commit
    return added


def contents(repository: Path, objects: Iterable[Stored]) -> Iterator[tuple[Stored, str, IO[bytes]]]:
    """Each object with its type, which may be "missing", and its bytes, to be read before the next."""
    with _started(repository, "cat-file", "--batch") as (requests, output):
        for stored in objects:
            requests.write(f"{stored.id}\n".encode())
            requests.flush()
            header = output.readline().split()
            if len(header) != 3:
                yield stored, "missing", io.BytesIO()
                continue
            content = _Section(output, int(header[2]))
            stream = io.BufferedReader(content)
            yield stored, header[1].decode(), stream
            while content.readinto(bytearray(min(content.left, 1 << 20))):
                pass
            output.read(1)


class _Section(io.RawIOBase):
    """The next so many bytes of a stream."""

    def __init__(self, stream: IO[bytes], size: int) -> None:
        self._stream, self.left = stream, size

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._stream.read(min(len(buffer), self.left))
        buffer[: len(data)] = data
        self.left -= len(data)
        return len(data)
