"""Keeping an output file from replacing something that cannot be made again."""

from contextlib import suppress
from pathlib import Path

from twosided.errors import InputError, TwosidedError
from twosided.readers import ReadOptions, read_cases
from twosided.workspace.project import Workspace


def spare_inputs(output: str | Path | None, workspace: Workspace, *inputs: object) -> None:
    """Refuse an output that is one of the command's own input files, or that holds a corpus."""
    if output is None or not (path := Path(output)).is_file():
        return
    files = (Path(given) for given in inputs if isinstance(given, str | Path))
    if any(file.is_file() and file.samefile(path) for file in files) or _holds_a_corpus(path, workspace):
        raise InputError(f"{path} holds cases or responses, which this would replace. Choose another name.")


def _holds_a_corpus(path: Path, workspace: Workspace) -> bool:
    with suppress(TwosidedError):
        first, *_ = read_cases([path], ReadOptions(unseal=workspace.unseal))
        # That column marks rows that we exported with their text.
        return "scorer_outcome" not in (first.metadata or ())
    return False
