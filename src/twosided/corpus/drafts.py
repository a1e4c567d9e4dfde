"""What an interrupted edit leaves behind. Every command looks for it, so this module imports little.

While the editor is open, `.twosided/edits/KEY/` holds the plain copy, and a note with all that sealing it takes.
An edit that cannot be saved becomes a sealed draft in `.twosided/drafts/`, and the next edit resumes it.
"""

import hashlib
import logging
import os
import shlex
import shutil
from pathlib import Path

from msgspec import Struct

from twosided.codec import from_json
from twosided.errors import BusyError, TwosidedError
from twosided.files import write_file
from twosided.privacy import age
from twosided.workspace.project import Workspace

log = logging.getLogger(__name__)

EDITS = "edits"
DRAFTS = "drafts"
NOTE = ".note.json"


class EditNote(Struct, frozen=True, kw_only=True):
    format: int = 1
    corpus: str
    copy: str  # The plain file's name.
    opened: str  # A hash of the copy as the editor got it.
    draft: str  # The name to keep a changed copy under.
    header: bytes  # The canary line.
    members: list[str]


def recover_drafts(workspace: Workspace) -> None:
    """Seal what an edit that crashed left in plain text. An edit that is still open is left alone."""
    try:
        folders = list((workspace.folder / EDITS).iterdir())
    except OSError:
        return
    for folder in folders:
        try:
            with workspace.exclusively(folder.name, busy=""):
                close_edit(folder, workspace)
        except BusyError:
            continue
        except (TwosidedError, OSError) as error:
            log.warning(
                "An interrupted edit left plain text in %s, which cannot be sealed. %s", folder, error
            )


def content_hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def close_edit(folder: Path, workspace: Workspace) -> None:
    """Seal whatever in the folder could be someone's work, then remove it. With the note, this needs no key."""
    if not folder.is_dir():
        return
    try:
        note = from_json((folder / NOTE).read_bytes(), EditNote)
    except (OSError, ValueError):
        note = None
    for file in sorted(folder.rglob("*")):
        if not file.is_file() or file.name == NOTE:
            continue
        data = file.read_bytes()
        if note and content_hash(data) == note.opened:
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
