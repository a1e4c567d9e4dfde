"""Editing a sealed corpus through a private plain copy that does not outlive the edit.

While the editor is open, `.twosided/edits/KEY/` holds the copy, and a note with all that sealing it takes.
An edit that cannot be saved becomes a sealed draft in `.twosided/drafts/`, and the next edit resumes it.
Every command calls `recover_drafts`, so what only an edit needs is imported late.
"""

import hashlib
import logging
import os
import shlex
import shutil
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from twosided.codec import from_json, to_json
from twosided.errors import BusyError, InputError, TwosidedError
from twosided.files import write_file
from twosided.privacy import age
from twosided.privacy.keyring import Keyring
from twosided.workspace.project import Where, Workspace

if TYPE_CHECKING:
    from twosided.corpus.sealing import Sealed, SealedFile
    from twosided.readers import ReadOptions

log = logging.getLogger(__name__)

EDITS = "edits"
DRAFTS = "drafts"
_NOTE = ".note.json"


class _Note(Struct, frozen=True, kw_only=True):
    format: int = 1
    corpus: str
    copy: str  # The plain file's name.
    opened: str  # A hash of the copy as the editor got it.
    draft: str  # The name to keep a changed copy under.
    header: bytes  # The canary line.
    members: list[str]


def edit_corpus(
    sealed: str | Path,
    *,
    editor: str | None = None,
    discard_draft: bool = False,
    read: "ReadOptions | None" = None,
    workspace: Where = None,
) -> "Sealed | None":
    """Open a sealed corpus in `editor`, $VISUAL or $EDITOR, check it, and seal it again. None if it is unchanged."""
    from twosided.corpus import sealing

    path, space = Path(sealed), Workspace.find(workspace)
    content = sealing.open_sealed(path, space)
    keyring = sealing.keyring_for(path, space)
    key = _hash(os.fsencode(os.path.relpath(path.resolve(), space.root.resolve())))[:16]
    folder = space.folder / EDITS / key
    with space.exclusively(key, busy=f"{path} is already open in an editor. Finish that edit first."):
        _close(folder, space)
        draft = space.folder / DRAFTS / f"{key}-{_version(content, keyring)}.age"
        _settle_other_drafts(path, draft, key, discard=discard_draft)
        start = content
        if draft.exists():
            log.info("Resuming your draft of %s. --discard-draft starts afresh.", path)
            start = sealing.open_sealed(draft, space)
        try:
            copy = _open(folder, path, replace(content, data=start.data), draft, keyring)
            _run_editor(editor, copy)
            result = _save(path, content, replace(content, data=copy.read_bytes()), read, space)
            shutil.rmtree(folder)
            draft.unlink(missing_ok=True)
        finally:
            _close(folder, space)
    return result


def recover_drafts(workspace: Workspace) -> None:
    """Seal what an edit that crashed left in plain text. An edit that is still open is left alone."""
    try:
        folders = list((workspace.folder / EDITS).iterdir())
    except OSError:
        return
    for folder in folders:
        try:
            with workspace.exclusively(folder.name, busy=""):
                _close(folder, workspace)
        except BusyError:
            continue
        except (TwosidedError, OSError) as error:
            log.warning(
                "An interrupted edit left plain text in %s, which cannot be sealed. %s", folder, error
            )


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _version(content: "SealedFile", keyring: Keyring) -> str:
    return keyring.digest("draft", _hash(content.data))


def _settle_other_drafts(path: Path, draft: Path, key: str, *, discard: bool) -> None:
    """Saving a draft of an older version would silently undo whatever has changed since."""
    for kept in draft.parent.glob(f"{key}-*.age"):
        if discard:
            kept.unlink()
        elif kept != draft:
            raise InputError(
                f"{path} has changed since you left a draft of it. Take what you need from the draft with "
                f"`twosided corpus unseal {shlex.quote(str(kept))} -o FILE`, then edit with --discard-draft."
            )


def _open(folder: Path, path: Path, content: "SealedFile", draft: Path, keyring: Keyring) -> Path:
    folder.mkdir(mode=0o700, parents=True)
    note = _Note(
        corpus=str(path),
        copy=content.name,
        opened=_hash(content.data),
        draft=draft.name,
        header=replace(content, data=b"").packed(),
        members=[member.key for member in keyring.members],
    )
    write_file(folder / _NOTE, to_json(note), private=True)
    write_file(folder / content.name, content.data, private=True)
    return folder / content.name


def _run_editor(editor: str | None, copy: Path) -> None:
    """The copy's name comes from the sealed file, so no shell may read it. Click uses none from 8.3.3 on."""
    import click

    try:
        click.edit(filename=str(copy), editor=editor or None)
    except (click.ClickException, ValueError) as error:  # ValueError: the command has an unclosed quote.
        raise InputError(
            f"The editor failed, so the corpus is unchanged. Check --editor, $VISUAL and $EDITOR. ({error})"
        ) from None
    if not copy.is_file():
        raise InputError("The editor removed the file, so the corpus is unchanged.")


def _save(
    path: Path, old: "SealedFile", new: "SealedFile", read: "ReadOptions | None", workspace: Workspace
) -> "Sealed | None":
    from twosided.corpus import sealing
    from twosided.readers import ReadOptions, parse_cases

    if new.data == old.data:
        return None
    cases = parse_cases(new.data, new.name, read or ReadOptions())
    if sealing.open_sealed(path, workspace).data != old.data:
        raise InputError(f"{path} changed while you were editing it, so it was not replaced.")
    keyring = workspace.keyring()  # Opened again: a member may have left in the meantime.
    sealing.write_sealed(path, new, keyring, workspace)
    return sealing.Sealed(path=str(path), cases=len(cases), members=keyring.members)


def _close(folder: Path, workspace: Workspace) -> None:
    """Seal whatever in the folder could be someone's work, then remove it. With the note, this needs no key."""
    if not folder.is_dir():
        return
    try:
        note = from_json((folder / _NOTE).read_bytes(), _Note)
    except (OSError, ValueError):
        note = None
    for file in sorted(folder.rglob("*")):
        if not file.is_file() or file.name == _NOTE:
            continue
        data = file.read_bytes()
        if note and _hash(data) == note.opened:
            continue
        members = note.members if note else [member.key for member in workspace.keyring().members]
        if note and file == folder / note.copy:
            write_file(workspace.folder / DRAFTS / note.draft, age.seal(note.header + data, members))
            log.warning(
                "Your edit is kept as a sealed draft. `twosided corpus edit %s` resumes it.",
                shlex.quote(note.corpus),
            )
        else:  # An editor's swap file can hold changes that were never saved.
            kept = workspace.folder / DRAFTS / os.urandom(4).hex() / f"{file.name.lstrip('.')}.age"
            write_file(kept, age.seal(data, members))
            log.warning("The editor left a file of its own, which is now sealed as %s.", kept)
    shutil.rmtree(folder)
