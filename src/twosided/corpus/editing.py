"""Editing a sealed corpus through a private plain copy that does not outlive the edit."""

import logging
import os
import shlex
import shutil
from contextlib import suppress
from pathlib import Path

import click
from msgspec.structs import replace

from twosided.calls import public
from twosided.codec import to_json
from twosided.corpus import sealing
from twosided.corpus.drafts import DRAFTS, EDITS, NOTE, EditNote, close_edit, content_hash
from twosided.corpus.sealing import Sealed, SealedFile
from twosided.errors import InputError
from twosided.files import write_file
from twosided.privacy.keyring import Keyring
from twosided.readers.fields import ReadOptions
from twosided.workspace.project import Where, Workspace
from twosided.workspace.reading import in_project

log = logging.getLogger(__name__)


@public
def edit_corpus(
    sealed: str | Path,
    *,
    editor: str | None = None,
    discard_draft: bool = False,
    read: ReadOptions = ReadOptions(),
    workspace: Where = None,
) -> Sealed | None:
    """Open a sealed corpus in an editor, check it, and seal it again. Returns None if it is unchanged.

    Args:
        sealed: The .age file.
        editor: The command to run. By default, $VISUAL or $EDITOR.
        discard_draft: Start from the corpus, not from an edit that was kept.
    """

    path, space = Path(sealed), Workspace.find(workspace)
    content = sealing.open_sealed(path, space)
    keyring = sealing.keyring_for(path, space)
    key = content_hash(os.fsencode(os.path.relpath(path.resolve(), space.root.resolve())))[:16]
    folder = space.folder / EDITS / key
    with space.exclusively(key, busy=f"{path} is already open in an editor. Finish that edit first."):
        close_edit(folder, space)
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
            close_edit(folder, space)
    return result


def _version(content: SealedFile, keyring: Keyring) -> str:
    return keyring.digest("draft", content_hash(content.data))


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


def _open(folder: Path, path: Path, content: SealedFile, draft: Path, keyring: Keyring) -> Path:
    folder.mkdir(mode=0o700, parents=True)
    note = EditNote(
        corpus=str(path),
        copy=content.name,
        opened=content_hash(content.data),
        draft=draft.name,
        header=replace(content, data=b"", images={}).packed(),
        members=[member.key for member in keyring.members],
    )
    write_file(folder / NOTE, to_json(note), private=True)
    write_file(folder / content.name, content.data, private=True)
    return folder / content.name


def _run_editor(editor: str | None, copy: Path) -> None:
    """A shell reads the editor's command, as with git, but never the copy's name: that comes from the sealed file."""
    editor = editor or os.environ.get("VISUAL") or os.environ.get("EDITOR")
    if editor and os.name != "nt":
        editor = shlex.join(["sh", "-c", f'{editor} "$@"', "editor"])
    try:
        click.edit(filename=str(copy), editor=editor or None)
    except (click.ClickException, ValueError):
        raise InputError(
            "The editor failed, so the corpus is unchanged. Check $VISUAL and $EDITOR."
        ) from None
    if not copy.is_file():
        raise InputError("The editor removed the file, so the corpus is unchanged.")


def _save(
    path: Path, old: SealedFile, new: SealedFile, read: ReadOptions, workspace: Workspace
) -> Sealed | None:
    if new.data == old.data:
        return None
    read = in_project(read, workspace)
    found = new.read(new.name, path, read)
    kept = old.images if read.skip_bad_rows else _unnamed(old, path, read)  # A skipped row may name any.
    new = replace(new, images=kept).with_images(found)
    now = sealing.open_sealed(path, workspace)
    if (now.data, now.images) != (old.data, old.images):
        raise InputError(f"{path} changed while you were editing it, so it was not replaced.")
    keyring = workspace.keyring()  # Opened again: a member may have left in the meantime.
    sealing.write_sealed(path, new, keyring, workspace)
    if found.files:
        log.warning("These images are now sealed in, so delete them: %s.", ", ".join(map(str, found.files)))
    return Sealed(path=str(path), cases=len(found.cases), images=len(new.images), members=keyring.members)


def _unnamed(old: SealedFile, path: Path, read: ReadOptions) -> dict[str, bytes]:
    """The images that stay whatever the edit did, because it takes another --map to see what names them."""
    images = dict(old.images)
    with suppress(InputError):
        for name in old.read(old.name, path, read).named if images else ():
            images.pop(name, None)
    return images
