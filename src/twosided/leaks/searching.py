"""Looking for a corpus's cases in files, in what is staged, and in git's history."""

import logging
import os
import sys
from collections.abc import Collection, Iterable, Iterator, Sequence
from fnmatch import fnmatch
from pathlib import Path, PurePath

from msgspec.structs import replace

from twosided.calls import public
from twosided.errors import InputError
from twosided.leaks.matching import SHORTEST
from twosided.leaks.scanner import DISTINCTIVE, LeakReport, Location, Scanner
from twosided.privacy import git
from twosided.readers import ReadOptions, split_canary
from twosided.readers.cases import read_contents
from twosided.readers.sources import find_inputs
from twosided.readers.tools import parse_tools
from twosided.records import Case
from twosided.workspace.exposure import warn_if_exposed
from twosided.workspace.project import Where, Workspace
from twosided.workspace.reading import in_project

log = logging.getLogger(__name__)

_STDIN = "-"


@public
def find_leaks(
    corpus: str | Path,
    paths: str | Path | Iterable[str | Path] = (),
    *,
    staged: bool = False,
    history: bool = False,
    exclude: str | Iterable[str] = (),
    min_letters: int = DISTINCTIVE,
    system: bool = True,
    read: ReadOptions = ReadOptions(),
    workspace: Where = None,
) -> LeakReport:
    """Find cases in files and folders. The report has ids and places, and none of the text.

    Args:
        corpus: The file or folder whose cases to look for.
        paths: The files and folders to scan. With `staged` or `history`, none means the current repository.
        staged: Read what is staged in git under `paths`, instead of the files.
        history: Also read every commit of their repositories.
        exclude: Globs of the files and folders to leave out.
        min_letters: A shorter prompt is a leak only beside others.
        system: Look for system prompts and the descriptions of tools too.
    """
    places = [Path(paths)] if isinstance(paths, str | Path) else [Path(path) for path in paths]
    if not (places or staged or history):
        raise InputError("Name the files or folders to scan, or pass --staged or --history.")
    if min_letters < SHORTEST:
        raise InputError(f"A prompt of fewer than {SHORTEST} letters cannot be looked for.")
    for path in places:
        if not path.exists() and (str(path) != _STDIN or staged or history):
            raise InputError(f"{path} does not exist. Check the path.")
    repositories = {path: git.repository_of(path) for path in places or [Path()] if staged or history}
    cases, canaries, own = _load(corpus, read, Workspace.find(workspace))
    scanner = Scanner(cases, canaries, min_letters=min_letters, system=system)
    exclude = [exclude] if isinstance(exclude, str) else list(exclude)
    if staged:
        for path, repository in repositories.items():
            _scan_staged(scanner, repository, git.staged(path if places else None), exclude)
    else:
        _scan_files(scanner, places, Path(corpus), own, exclude)
    for repository in dict.fromkeys(repositories.values()) if history else ():
        _scan_history(scanner, repository, exclude)
    return scanner.report


def _load(
    corpus: str | Path, read: ReadOptions, workspace: Workspace
) -> tuple[list[Case], set[str], set[Path]]:
    """The cases, the canary of each sealed file that they came from, and the corpus's own files.

    An image beside a sealed corpus is not among its own files, since it lies in the open.
    """
    canaries = set()

    def unseal(data: bytes, name: str) -> bytes:
        plain = workspace.unseal(data, name)
        canaries.add(split_canary(plain)[0])
        return plain

    read, inputs = replace(in_project(read, workspace), unseal=unseal), find_inputs([corpus])
    found = read_contents(inputs, read)
    own = [*(given.content for given in inputs), *(() if canaries else found.files)]
    # The sets in twosided.toml are in the open by design, and would make every scan of the project fail.
    sets = [tool for name in workspace.config.tools for tool in parse_tools(read.tools, name) or ()]
    cases = [
        replace(case, tools=tuple(t for t in case.tools if t not in sets), must_call=(), must_not_call=())
        for case in found.cases
    ]
    return cases, set(filter(None, canaries)), {path.resolve() for path in own if isinstance(path, Path)}


def _is_excluded(path: str, globs: Collection[str]) -> bool:
    """Whether a glob matches the path or a folder above it, in full or by name."""
    if not globs or not path:
        return False
    ways = (PurePath(path), *PurePath(path).parents[:-1])
    return any(
        fnmatch(name, str(PurePath(glob))) for way in ways for name in (str(way), way.name) for glob in globs
    )


def _scan_files(
    scanner: Scanner, paths: Sequence[Path], corpus: Path, own: Collection[Path], exclude: Collection[str]
) -> None:
    """The corpus is no leak of itself where a folder happens to hold it. Named as a path, it is scanned."""
    own_names, met_own = {file.name for file in own}, False
    visited: set[Path] = set()
    for path in paths:
        if str(path) == _STDIN:
            scanner.scan(sys.stdin.buffer, Location("standard input"))
        elif not path.is_dir():
            if not _is_excluded(str(path), exclude):
                _scan_file(scanner, path)
        else:
            for file in _walk(scanner, path, exclude, visited):
                if file.name in own_names and file.resolve() in own:
                    met_own = True
                else:
                    _scan_file(scanner, file)
    if met_own:
        warn_if_exposed([corpus])


def _walk(scanner: Scanner, top: Path, exclude: Collection[str], visited: set[Path]) -> Iterator[Path]:
    """Hidden and ignored files too, and through links, of which a download cache is made."""

    def unreadable(error: OSError) -> None:
        scanner.skip(Location(str(error.filename)), error.strerror or "cannot be listed")

    def wanted(path: Path) -> bool:
        if not exclude:
            return True
        return not (_is_excluded(str(path.relative_to(top)), exclude) or _matches_in_full(path, exclude))

    for name, folders, files in os.walk(top, onerror=unreadable, followlinks=True):
        folder = Path(name)
        if (real := folder.resolve()) in visited:
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(inner for inner in folders if inner != ".git" and wanted(folder / inner))
        for file in filter(wanted, (folder / file for file in sorted(files))):
            if file.is_file():
                yield file
            else:
                scanner.skip(Location(str(file)), "not an ordinary file, or a broken link")


def _matches_in_full(path: Path, globs: Collection[str]) -> bool:
    return any(fnmatch(str(path), str(PurePath(glob))) for glob in globs)


def _scan_file(scanner: Scanner, file: Path) -> None:
    try:
        with file.open("rb") as stream:
            scanner.scan(stream, Location(str(file)))
    except OSError as error:
        scanner.skip(Location(str(file)), error.strerror or "cannot be opened")


def _scan_staged(
    scanner: Scanner, repository: Path, files: Iterable[git.Stored], exclude: Collection[str]
) -> None:
    wanted = (file for file in files if not _is_excluded(file.path, exclude))
    for file, kind, stream in git.contents(repository, wanted):
        if kind == "missing":
            scanner.skip(Location(file.path, "staged"), "not in this clone")
        else:
            scanner.scan(stream, Location(file.path, "staged"))


def _scan_history(scanner: Scanner, repository: Path, exclude: Collection[str]) -> None:
    """A place first holds its object's id as the commit. A blob's is then replaced by the commit that added it."""
    report = scanner.report
    if git.is_shallow(repository):
        scanner.skip(
            Location("older commits", "history"), "the clone is shallow: run `git fetch --unshallow`"
        )
    wanted = (stored for stored in git.history(repository) if not _is_excluded(stored.path, exclude))
    for stored, kind, stream in git.contents(repository, wanted):
        if kind == "missing":
            scanner.skip(
                Location(stored.path or "an object", "history", stored.id.lstrip("?")), "not in this clone"
            )
        elif kind != "tree":
            scanner.scan(stream, Location(stored.path if kind == "blob" else "", "history", stored.id))
    places = [
        entry.place for entries in (report.leaks, report.coincidences, report.unread) for entry in entries
    ]
    if blobs := {place.commit for place in places if place.commit and place.path}:
        added = git.first_commits(repository, blobs)
        for place in places:
            place.commit = added.get(place.commit or "", place.commit)
