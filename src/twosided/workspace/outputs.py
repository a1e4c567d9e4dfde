"""Writing a file that the user named, which must never replace something that cannot be made again."""

import logging
import os
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from enum import StrEnum
from pathlib import Path

from twosided.config import CONFIG_FILE
from twosided.decoding import read_text
from twosided.errors import InputError, TwosidedError
from twosided.files import write_file
from twosided.privacy import age
from twosided.privacy.keyring import KEYRING_FILE, read_corpora
from twosided.readers import read_table
from twosided.store import baseline, sealed
from twosided.workspace.exposure import exposure
from twosided.workspace.project import FOLDER, Workspace

log = logging.getLogger(__name__)

_HEAD = 4096
_TABLES = {".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".yaml", ".yml", ".xlsx", ".parquet", ".gz", ".eval"}
_OUR_DOCUMENT = re.compile(
    rb"<\?xml[^>]*>\s*<testsuites|## (?:PASS|REGRESSION|UNCONFIRMED DROP|INCONCLUSIVE): "
)


class Holds(StrEnum):
    """What is in a file. An output replaces only a file that holds the same kind of thing, or a document."""

    DOCUMENT = "a document"
    ROWS = "exported rows"
    LABELS = "labels"
    BASELINE = "a baseline"
    CASES = "cases or responses"
    SEALED_CASES = "a sealed corpus"
    SEALED_RUN = "a sealed run"
    ADAPTED_SCORER = "an adapted scorer"
    SEALED_FOR_OTHERS = "something sealed that your key does not open"


class Output:
    """A place that is safe to write to. Make it before any work is done, so that a refusal costs nothing."""

    def __init__(self, path: str | Path, holds: Holds, workspace: Workspace, *inputs: object) -> None:
        """`inputs` are the command's own: files, folders, and text that may have come from a file."""
        self.path = Path(path)
        if self.path.is_dir():
            raise InputError(f"{path} is a folder. Name a file.")
        found = _project_file(self.path, workspace)
        if not found and self.path.is_file():
            found = (
                "one of this command's inputs" if any(_is_input(self.path, one) for one in inputs) else None
            )
            if not found and (held := _held_by(self.path, workspace)) not in (Holds.DOCUMENT, holds):
                found = held
        if found:
            raise InputError(f"{path} holds {found}, which this would replace. Choose another name.")

    def write(self, content: bytes | str | Iterable[bytes], *, revealed: bool = False) -> None:
        """`revealed` text is private: only its owner can read it, and they are told if git could publish it."""
        write_file(self.path, content, private=revealed)
        if revealed and (how := exposure(self.path)):
            log.warning("%s has private text that git %s, so a push could publish it.", self.path, how)


def rows_output(path: str | Path | None, workspace: Workspace, *inputs: object) -> Output | None:
    return None if path is None else Output(path, Holds.ROWS, workspace, *inputs)


def _project_file(path: Path, workspace: Workspace) -> str | None:
    """Of any project, by name; and of this one, wherever a link leads."""
    real, rubric = path.resolve(), workspace.config.scoring.rubric
    names = {path.name.casefold(), real.name.casefold()}
    if FOLDER in (part.casefold() for part in real.parts) or real.is_relative_to(workspace.folder.resolve()):
        return "part of the workspace"
    if CONFIG_FILE in names or real == (workspace.root / CONFIG_FILE).resolve():
        return "the configuration"
    if KEYRING_FILE in names or real == workspace.keyring_path.resolve():
        return "the keyring"
    if rubric and real == (workspace.root / rubric).resolve():
        return "the judge's rubric"
    grading = workspace.config.grading
    guidelines = [grading.guideline, *(rules.guideline for rules in grading.categories.values())]
    if any(name and real == (workspace.root / name).resolve() for name in guidelines):
        return "a grader's guideline"
    if real.is_file() and (real.suffix == ".py" or b"AGE-SECRET-KEY-" in _head(real)):
        return "Python code" if real.suffix == ".py" else "a secret key"
    return None


def _is_input(path: Path, given: object) -> bool:
    if not isinstance(given, str | Path):
        return False
    if os.path.exists(given):  # noqa: PTH110 (Path raises on a long name.)
        return path.samefile(given) or (str(given) != "" and Path(given).resolve() in path.resolve().parents)
    with suppress(OSError, ValueError):
        return (
            path.stat().st_size <= 4 * len(str(given)) + _HEAD
            and read_text(path).strip() == str(given).strip()
        )
    return False


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD)


def _held_by(path: Path, workspace: Workspace) -> Holds:
    """Any table that this tool did not write may be a corpus, whatever its columns are called."""
    head = _head(path)
    if not head.strip() or _OUR_DOCUMENT.match(head):
        return Holds.DOCUMENT
    if age.is_sealed(head):
        return _sealed_in(path, workspace)
    if baseline.looks_like(head):
        return Holds.BASELINE
    columns: Collection[str] = ()
    with suppress(TwosidedError):
        columns = next(read_table(path), ("", {}))[1].keys()
    if {"row", "schema", "label"} <= {*columns}:
        return Holds.LABELS
    if {"id", "repeat", "outcome", "source", "unsure"} <= {*columns}:
        return Holds.ROWS
    is_table = path.suffix.lower() in _TABLES or not {*columns}.isdisjoint(
        ("prompt", "question", "input", "request", "messages")
    )
    return Holds.CASES if is_table else Holds.DOCUMENT


def _sealed_in(path: Path, workspace: Workspace) -> Holds:
    try:
        plain = workspace.unseal(path.read_bytes(), str(path))
    except TwosidedError:
        listed = read_corpora(workspace.keyring_path) if workspace.keyring_path.exists() else ()
        corpora = {(workspace.root / name).resolve() for name in (*listed, *workspace.config.privacy.corpora)}
        return Holds.SEALED_CASES if path.resolve() in corpora else Holds.SEALED_FOR_OTHERS
    if plain.startswith(b"# Confidential: "):
        return Holds.SEALED_FOR_OTHERS
    if b'"twosided adapted scorer"' in plain[:100]:
        return Holds.ADAPTED_SCORER
    return Holds.SEALED_RUN if sealed.is_run(plain) else Holds.SEALED_CASES
