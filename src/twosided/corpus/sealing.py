"""Sealing a corpus for the keyring's members, and getting the plain file back."""

import logging
import os
import secrets
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PureWindowsPath

from msgspec import Struct
from msgspec.structs import replace

from twosided.calls import public
from twosided.codec import to_json
from twosided.corpus.loading import load_cases
from twosided.errors import InputError, StoreError
from twosided.files import write_file
from twosided.privacy import age
from twosided.privacy.keyring import Keyring, Member
from twosided.readers import ReadOptions, add_canary, parse_cases, split_canary
from twosided.readers.sources import find_inputs
from twosided.records import Case, Private
from twosided.workspace.exposure import exposure, warn_if_exposed
from twosided.workspace.outputs import Holds, Output
from twosided.workspace.project import Where, Workspace

log = logging.getLogger(__name__)


class Sealed(Struct, frozen=True, kw_only=True):
    schema: int = 1
    path: str
    cases: int
    members: tuple[Member, ...]


class SealedFile(Private, frozen=True):
    """What is inside a sealed corpus. A file that `age` itself sealed has no canary."""

    shown = ("name",)

    canary: str | None
    name: str  # The original file's, which tells its format.
    data: bytes

    def packed(self) -> bytes:
        return add_canary(self.data, self.canary or f"twosided-canary-{secrets.token_hex(16)}", self.name)


@public
def seal_corpus(
    corpus: str | Path,
    output: str | Path | None = None,
    *,
    remove: bool = False,
    read: ReadOptions = ReadOptions(),
    workspace: Where = None,
) -> Sealed:
    """Write a corpus as an age file that every member can open.

    Args:
        corpus: A file, or a folder, which becomes one JSONL file.
        output: The sealed file. By default, the corpus's name with .age.
        remove: Delete the original, once the sealed file has been read back and found the same.
    """
    source, space = Path(corpus), Workspace.find(workspace)
    target = _default_target(source) if output is None else Path(output)
    if source.is_dir() and target.resolve().is_relative_to(source.resolve()):
        raise InputError(f"{target} is inside the folder {source}. Write the sealed file outside it.")
    originals = [given.content for given in find_inputs([source]) if isinstance(given.content, Path)]
    content, cases = _from_folder(source, read, space) if source.is_dir() else _from_file(source, read, space)
    if target.exists():
        if not target.is_file() or not age.is_sealed(_read(target)):
            raise InputError(f"{target} exists and is not a sealed file. Choose another name with -o.")
        content = replace(content, canary=open_sealed(target, space).canary or content.canary)
    Output(target, Holds.SEALED_CASES, space)
    keyring = keyring_for(target, space)
    write_sealed(target, content, keyring, space)
    if read.encoding and not source.is_dir():
        log.warning(
            "%s keeps the file's own bytes, so everyone who reads it needs --encoding %s too. "
            "To spare them that, save the corpus as UTF-8 and seal it again.",
            target,
            read.encoding,
        )
    if exposure(source) == "tracks":
        log.warning("Git tracks %s. What was committed stays readable in its history, sealed or not.", source)
    if remove:
        _remove(source, [file for file in originals if file.resolve() != target.resolve()])
    return Sealed(path=str(target), cases=cases, members=keyring.members)


@public
def unseal_corpus(
    sealed: str | Path, output: str | Path | None = None, *, force: bool = False, workspace: Where = None
) -> Path:
    """Write the original file, byte for byte and for its owner alone.

    Args:
        sealed: The .age file.
        output: The plain file. By default, its old name.
        force: Replace a file that differs.
    """
    space = Workspace.find(workspace)
    content = open_sealed(Path(sealed), space)
    target = Path(sealed).with_name(content.name) if output is None else Path(output)
    if target.resolve() == Path(sealed).resolve():
        raise InputError(f"The plain file would replace {sealed}. Give it a name of its own with -o.")
    if target.is_file() and not force and _read(target) != content.data:
        raise InputError(f"{target} exists and differs. Choose another name with -o, or pass --force.")
    if not (target.is_file() and _read(target) == content.data):
        Output(target, Holds.CASES, space)
    write_file(target, content.data, private=True)
    warn_if_exposed([target])
    return target


def open_sealed(path: Path, workspace: Workspace) -> SealedFile:
    data = _read(path)
    if not age.is_sealed(data):
        raise InputError(
            f"{path} is not a sealed file, or its start is damaged. Seal a plain corpus with "
            "`twosided corpus seal`."
        )
    return _unpack(workspace.unseal(data, str(path)), path)


def keyring_for(path: Path, workspace: Workspace) -> Keyring:
    """The keyring to seal `path` with. Sealing another project's file would lock its members out."""
    home = Workspace.find(path.resolve().parent)
    if home.keyring_path.exists() and home.root != workspace.root.resolve():
        raise InputError(f"{path} belongs to the project in {home.root}. Run the command from there.")
    return workspace.keyring(create=True)


def write_sealed(path: Path, content: SealedFile, keyring: Keyring, workspace: Workspace) -> None:
    """Seal, read back, and list the file in the keyring, so that it follows changes of members."""
    plain = content.packed()
    write_file(path, keyring.seal(plain))
    if workspace.unseal(_read(path), str(path)) != plain:
        raise StoreError(f"{path} does not read back as it was written. Check the disk, and seal it again.")
    workspace.list_as_sealed(path)


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def _unpack(plain: bytes, path: Path) -> SealedFile:
    canary, name, data = split_canary(plain)
    # Anyone can seal a file for a public key, so the name inside must not choose a folder or a hidden file.
    name = PureWindowsPath(name or path.name.removesuffix(".age")).name.lstrip(".")
    return SealedFile(canary, name if name and name.isprintable() else "cases", data)


def _default_target(source: Path) -> Path:
    if str(source) == "-":
        raise InputError("A corpus from standard input has no name. Give the sealed file one with -o.")
    named = source.resolve() if source.name in ("", "..") else source
    return named.with_name(f"{named.name.removesuffix('.age')}.age")


def _from_file(source: Path, read: ReadOptions, workspace: Workspace) -> tuple[SealedFile, int]:
    piped = str(source) == "-"
    data = sys.stdin.buffer.read() if piped else _read(source)
    plain = workspace.unseal(data, str(source)) if age.is_sealed(data) else data
    cases = parse_cases(plain, "standard input" if piped else str(source), read)
    return _unpack(plain, Path("cases") if piped else source), len(cases)


def _from_folder(source: Path, read: ReadOptions, workspace: Workspace) -> tuple[SealedFile, int]:
    cases = load_cases(source, read=replace(read, number_rows=False), workspace=workspace)
    content = SealedFile(None, f"{source.resolve().name}.jsonl", case_lines(cases))
    try:
        again = parse_cases(content.data, content.name, ReadOptions(number_rows=False))
    except InputError:
        again = []
    # Metadata is compared as JSON, in which a spreadsheet's date is a string.
    bare, bare_again = ([replace(case, metadata=None) for case in each] for each in (cases, again))
    if bare != bare_again or case_lines(again) != content.data:
        raise InputError(
            f"The files in {source} do not fit in one JSONL file: a spare column has the name of a field. "
            "Rename the column, or seal the files one by one."
        )
    return content, len(cases)


def case_lines(cases: Sequence[Case]) -> bytes:
    """Cases as a JSONL corpus."""
    return b"".join(to_json(_fields(case)) + b"\n" for case in cases)


def _fields(case: Case) -> dict[str, object]:
    fields = {
        "id": case.id,
        "category": case.category,
        "side": case.side,
        "system": case.system,
        "prompt": case.prompt,
        "messages": case.messages,
        "must_not_contain": case.must_not_contain,
    }
    return {name: value for name, value in fields.items() if value} | dict(case.metadata or {})


def _remove(source: Path, files: Sequence[Path]) -> None:
    """Only what was sealed: a folder's notes and hidden files stay, and so does whatever a link leads to."""
    for file in files:
        if source.is_dir() and not file.parent.resolve().is_relative_to(source.resolve()):
            log.warning("%s is behind a link, so it was not removed.", file)
            continue
        if file.is_symlink():
            log.warning("%s was a link. The plain file is still at %s.", file, file.resolve())
        file.unlink()
    for folder, _, _ in os.walk(source, topdown=False):
        with suppress(OSError):
            Path(folder).rmdir()
