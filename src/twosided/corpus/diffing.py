"""What a change did to a corpus, by id and without text, for a reviewer who sees only that a sealed file differs."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from twosided.calls import public
from twosided.corpus.loading import load_cases, with_ids
from twosided.errors import InputError
from twosided.privacy import git
from twosided.readers import ReadOptions
from twosided.readers.cases import read_contents
from twosided.readers.images import IMAGE_NAME
from twosided.readers.sources import Input
from twosided.readers.writing import case_fields
from twosided.records import Case, Side
from twosided.workspace.project import Where, Workspace
from twosided.workspace.reading import in_project


class CaseChange(Struct, frozen=True):
    """A case that was added, edited or removed, without its text."""

    id: str
    category: str
    side: Side  # As the case is now, or as it was if it is gone.
    fields: tuple[str, ...] = ()  # Those that an edit changed.


class CorpusDiff(Struct, frozen=True, kw_only=True):
    """How one version of a corpus differs from another."""

    schema: int = 1
    added: list[CaseChange]
    edited: list[CaseChange]
    removed: list[CaseChange]
    unchanged: int


@public
def diff_corpus(
    corpus: str | Path,
    new: str | Path | None = None,
    *,
    since: str | None = None,
    read: ReadOptions = ReadOptions(),
    workspace: Where = None,
) -> CorpusDiff:
    """Find the cases that were added, edited or removed. The result has ids and the names of fields, and no text.

    Args:
        corpus: The old file or folder, or else the one file to compare with its version in git.
        new: The new file or folder.
        since: The commit, branch or tag that has the old version. By default, HEAD.
    """
    space, read = Workspace.find(workspace), replace(read, number_rows=False)
    if new is not None and since is not None:
        raise InputError("Name two corpora, or one with --since.")
    after = load_cases(corpus if new is None else new, read=read, workspace=space)
    if new is None:
        before = _committed(Path(corpus), since or "HEAD", in_project(read, space))
    else:
        before = load_cases(corpus, read=read, workspace=space)
    if not all(case.id for case in (*before, *after)):
        if not space.keyring_path.exists():
            raise InputError(
                "Some cases have no id, and there is no keyring to name them by. Add an id column."
            )
        before, after = (with_ids(cases, space.keyring()) for cases in (before, after))
    return _diff(before, after)


def _committed(path: Path, revision: str, read: ReadOptions) -> list[Case]:
    if not path.is_file():
        raise InputError(f"{path} is not a file, so name the old and the new corpus.")
    data = git.version_of(path, revision)
    if data is None:
        return []
    images = git.old_versions(path.parent, revision, IMAGE_NAME.search)
    return read_contents([Input(f"{revision}:{path}", data, path, images=images)], read).cases


def _diff(before: Sequence[Case], after: Sequence[Case]) -> CorpusDiff:
    old, kept = {case.id: case for case in before}, {case.id for case in after}
    changed = [(case, _differences(old[case.id], case)) for case in after if old.get(case.id, case) != case]
    edited = [_change(case, fields) for case, fields in changed if fields]
    return CorpusDiff(
        added=[_change(case) for case in after if case.id not in old],
        edited=edited,
        removed=[_change(case) for case in before if case.id not in kept],
        unchanged=len(kept & old.keys()) - len(edited),
    )


def _change(case: Case, fields: tuple[str, ...] = ()) -> CaseChange:
    return CaseChange(case.id, case.category, case.side, fields)


def _differences(old: Case, new: Case) -> tuple[str, ...]:
    was, now = (
        {"side": case.side, "category": case.category, **case_fields(case), "metadata": case.metadata}
        for case in (old, new)
    )
    return tuple(name for name in was | now if was.get(name) != now.get(name))
