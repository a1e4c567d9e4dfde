"""Sealing a corpus for the keyring's members, and getting the plain file back."""

import logging
import os
import secrets
import sys
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PureWindowsPath

from msgspec import Struct
from msgspec.structs import replace

from twosided.calls import public
from twosided.codec import to_json
from twosided.config import FileConfig
from twosided.errors import InputError, StoreError
from twosided.files import write_file
from twosided.privacy import age
from twosided.privacy.keyring import Keyring, Member
from twosided.readers import ReadOptions, add_canary, limits, split_canary
from twosided.readers.cases import Contents, read_contents
from twosided.readers.images import is_image_file, media_type, place_in
from twosided.readers.sources import Input, add_images, find_inputs, open_source, split_images, too_large
from twosided.readers.writing import case_fields
from twosided.records import Case, Image, Private
from twosided.workspace.exposure import exposure, warn_if_exposed
from twosided.workspace.outputs import Holds, Output
from twosided.workspace.project import Where, Workspace
from twosided.workspace.reading import in_project, settings_of

log = logging.getLogger(__name__)


class Sealed(Struct, frozen=True, kw_only=True):
    """What `seal_corpus` wrote."""

    schema: int = 1
    path: str
    cases: int
    images: int = 0  # The files that were sealed with them.
    members: tuple[Member, ...]


class SealedFile(Private, frozen=True):
    """What is inside a sealed corpus. A file that `age` itself sealed has no canary."""

    shown = ("name",)

    canary: str | None
    name: str  # The original file's, which tells its format.
    data: bytes
    images: Mapping[str, bytes] = {}  # By the names that the file calls them.

    def packed(self) -> bytes:
        canary = self.canary or f"twosided-canary-{secrets.token_hex(16)}"
        return add_canary(add_images(self.data, self.name, self.images), canary, self.name)

    def read(self, name: str, path: Path | None, options: ReadOptions) -> Contents:
        """As a run would read it. An image that is not inside is looked for beside `path`."""
        return read_contents([Input(name, self.packed(), path)], options)

    def with_images(self, contents: Contents) -> "SealedFile":
        return replace(self, images={**self.images, **{n: image.data for n, image in contents.named.items()}})


@public
def seal_corpus(
    corpus: str | Path,
    output: str | Path | None = None,
    *,
    remove: bool = False,
    read: ReadOptions = ReadOptions(),
    workspace: Where = None,
) -> Sealed:
    """Write a corpus, with the images that it names, as an age file that every member can open.

    Args:
        corpus: A file, or a folder, which becomes one JSONL file.
        output: The sealed file. By default, the corpus's name with .age.
        remove: Delete the original and its images, once the sealed file has been read back and found the same.
    """
    source, space = Path(corpus), Workspace.find(workspace)
    target = _default_target(source) if output is None else Path(output)
    if source.is_dir() and target.resolve().is_relative_to(source.resolve()):
        raise InputError(f"{target} is inside the folder {source}. Write the sealed file outside it.")
    originals = [given.content for given in find_inputs([source]) if isinstance(given.content, Path)]
    if remove and source.is_dir() and (books := [f for f in originals if f.suffix.lower() == ".xlsx"]):
        raise InputError(
            f"A folder is sealed as its cases, so removing {books[0]} would lose whatever else is in that "
            "workbook. Seal it on its own, or leave out --remove."
        )
    _check_settings(source, target, read, space)
    read = in_project(read, space)
    content, found = _from_folder(source, read) if source.is_dir() else _from_file(source, read, space)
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
        _remove(source, [file for file in originals if file.resolve() != target.resolve()], found.files)
    return Sealed(
        path=str(target), cases=len(found.cases), images=len(content.images), members=keyring.members
    )


@public
def unseal_corpus(
    sealed: str | Path, output: str | Path | None = None, *, force: bool = False, workspace: Where = None
) -> Path:
    """Write the original file and its images, byte for byte and for their owner alone.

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
    images = {_place_for(target, name, data, force=force): data for name, data in content.images.items()}
    for path, data in {**images, target: content.data}.items():
        write_file(path, data, private=True)
    warn_if_exposed([target])
    return target


def _place_for(corpus: Path, name: str, image: bytes, *, force: bool) -> Path:
    """Anyone can seal a file for a public key, so what is inside must not choose just any place."""
    path = place_in(corpus.parent, name)
    if path is None or media_type(image) is None:
        raise InputError(f"The sealed file holds something that is not an image inside {corpus}'s folder.")
    if path.exists() and not (is_image_file(path) and (force or _read(path) == image)):
        fix = ", or pass --force" if is_image_file(path) else ""
        raise InputError(f"{path} exists and differs. Unseal into another folder with -o{fix}.")
    return path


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
    sealed = keyring.seal(plain)
    # What a run could not unwrap, such as a file that sealing takes past the limit, is not written.
    with open_source(Input(str(path), sealed), ReadOptions(unseal=lambda *_: plain)):
        pass
    write_file(path, sealed)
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
    data, images = split_images(data, str(path))
    # Anyone can seal a file for a public key, so the name inside must not choose a folder or a hidden file.
    name = PureWindowsPath(name or path.name.removesuffix(".age")).name.lstrip(".")
    return SealedFile(canary, name if name and name.isprintable() else "cases", data, images)


def _check_settings(source: Path, target: Path, read: ReadOptions, workspace: Workspace) -> None:
    """The sealed file must be read as the same cases. A folder's files are sealed as they were read."""
    if source.is_dir() and read.skip_bad_rows:
        raise InputError("A folder is sealed as its cases, so skipped rows would be lost. Seal each file.")
    own = FileConfig() if source.is_dir() else settings_of(workspace, source)
    if own != settings_of(workspace, target):
        raise InputError(
            f"[files] in twosided.toml would read {target} otherwise than {source}. "
            "Choose another name with -o, or change the entries to match."
        )


def _default_target(source: Path) -> Path:
    if str(source) == "-":
        raise InputError("A corpus from standard input has no name. Give the sealed file one with -o.")
    named = source.resolve() if source.name in ("", "..") else source
    return named.with_name(f"{named.name.removesuffix('.age')}.age")


def _from_file(source: Path, read: ReadOptions, workspace: Workspace) -> tuple[SealedFile, Contents]:
    piped = str(source) == "-"
    if source.is_file() and source.stat().st_size > limits.MEMORY_BYTES:
        raise too_large(str(source), limits.MEMORY_BYTES, limits.SEALED)
    data = sys.stdin.buffer.read() if piped else _read(source)
    plain = workspace.unseal(data, str(source)) if age.is_sealed(data) else data
    content = _unpack(plain, Path("cases") if piped else source)
    found = content.read("standard input" if piped else str(source), None if piped else source, read)
    return content.with_images(found), found


def _from_folder(source: Path, read: ReadOptions) -> tuple[SealedFile, Contents]:
    found = read_contents(find_inputs([source]), replace(read, number_rows=False))
    files = {Path(os.path.relpath(path, source)).as_posix(): image for path, image in found.files.items()}
    cases, names = found.cases, {image: name for name, image in files.items()}
    images = {name: image.data for name, image in files.items()}
    content = SealedFile(None, f"{source.resolve().name}.jsonl", case_lines(cases, names), images)
    if len(content.packed()) > limits.MEMORY_BYTES:
        raise too_large(str(source), limits.MEMORY_BYTES, limits.SEALED)
    try:
        again = content.read(content.name, None, ReadOptions(number_rows=False)).cases
    except InputError:
        again = []
    # Metadata is compared as JSON, in which a spreadsheet's date is a string.
    bare, bare_again = ([replace(case, metadata=None) for case in each] for each in (cases, again))
    if bare != bare_again or case_lines(again, names) != content.data:
        raise InputError(
            f"The files in {source} do not fit in one JSONL file: a spare column has the name of a field, or "
            "the prompts would be read as conversations. Rename the column, or seal the files one by one."
        )
    return content, found


def case_lines(cases: Sequence[Case], files: Mapping[Image, str] | None = None) -> bytes:
    """Cases as a JSONL corpus. `files` names the images that are not to be written out."""
    return b"".join(to_json(_fields(case, files)) + b"\n" for case in cases)


def _fields(case: Case, files: Mapping[Image, str] | None) -> dict[str, object]:
    named = {"id": case.id, "category": case.category, "side": case.side}
    return {k: v for k, v in named.items() if v} | case_fields(case, files) | dict(case.metadata or {})


def _remove(source: Path, files: Sequence[Path], images: Collection[Path]) -> None:
    """Only what was sealed: a folder's notes and hidden files stay, and so does whatever a link leads to."""
    for file in (*files, *images):
        if source.is_dir() and not file.parent.resolve().is_relative_to(source.resolve()):
            log.warning("%s is behind a link, so it was not removed.", file)
            continue
        if file.is_symlink():
            log.warning("%s was a link. The plain file is still at %s.", file, file.resolve())
        file.unlink(missing_ok=True)  # An image can go by two paths.
    for folder, _, _ in os.walk(source, topdown=False):
        with suppress(OSError):
            Path(folder).rmdir()
