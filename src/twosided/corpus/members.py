"""The user's key, and who the keyring's members are."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct

from twosided.calls import public
from twosided.corpus.drafts import DRAFTS
from twosided.errors import InputError, LockedError, TwosidedError
from twosided.files import write_file
from twosided.privacy import age, git
from twosided.privacy.identity import identity_file, identity_place
from twosided.privacy.keyring import KEYRING_FILE, Keyring, Member, read_corpora, read_members
from twosided.workspace.exposure import exposure
from twosided.workspace.project import Where, Workspace

log = logging.getLogger(__name__)


class KeyStatus(Struct, frozen=True, kw_only=True):
    """The user's key, and the keyring's members."""

    schema: int = 1
    public_key: str
    secret_key_at: str  # A file, or the name of a variable.
    keyring: str | None  # None where the project has none yet.
    members: tuple[Member, ...] = ()
    problem: str | None = None  # Why the keyring does not open.


class KeyChange(Struct, frozen=True, kw_only=True):
    """What adding or removing a member changed."""

    schema: int = 1
    member: Member
    members: tuple[Member, ...]
    resealed: tuple[str, ...]


@public
def key_status(*, workspace: Where = None) -> KeyStatus:
    """The user's public key, made first if they have none, and the keyring, whether or not it opens."""
    space = Workspace.find(workspace)
    key = str(space.identity(create=True).to_public())
    members: tuple[Member, ...] = ()
    problem = None
    if exists := space.keyring_path.exists():
        try:
            members = read_members(space.keyring_path)
            space.keyring()
        except TwosidedError as error:
            problem = str(error)
    keyring = str(space.keyring_path) if exists else None
    return KeyStatus(
        public_key=key, secret_key_at=identity_place(), keyring=keyring, members=members, problem=problem
    )


@public
def add_member(public_key: str, *, name: str = "", workspace: Where = None) -> KeyChange:
    """Let an age key open the keyring and the sealed corpora. For a member, this only seals them again.

    Args:
        public_key: What `twosided key show` prints for them.
        name: What to call the member.
    """
    if public_key.lstrip().startswith("ssh-"):
        raise InputError("A member needs an age key. Ask them for the one that `twosided key show` prints.")
    key, name = str(age.recipient(public_key)), name.strip()
    if not name.isprintable() or len(name) > 100 or name.upper().startswith(("AGE1", "AGE-SECRET")):
        raise InputError("A member's name is up to 100 printable characters, and is not a key.")
    space = Workspace.find(workspace)
    with _changing(space, create=True) as keyring:
        if name and any(other.name == name and other.key != key for other in keyring.members):
            raise InputError(f'Another member is called "{name}". Choose another name, or remove them first.')
        known = next((member for member in keyring.members if member.key == key), Member(key))
        member = Member(key, name or known.name)
        return _switch_to(keyring.with_member(member), member, space)


@public
def generate_member(
    secret_file: str | Path | None, *, name: str = "", workspace: Where = None
) -> tuple[KeyChange, str]:
    """Add a new key, for CI. Returns the change and the secret key.

    Args:
        secret_file: Also write the secret key to this new file, for its owner alone.
        name: What to call the member.
    """
    identity = age.Identity.generate()
    path = None if secret_file is None else Path(secret_file)
    if path:
        if path.exists():
            raise InputError(f"{path} exists, and may hold a key that is in use. Choose another name.")
        write_file(path, identity_file(identity), private=True, replace=False)
    try:
        change = add_member(str(identity.to_public()), name=name, workspace=workspace)
    except TwosidedError:
        if path:
            path.unlink()
        raise
    if path and exposure(path):
        log.warning("Git does not ignore %s, which holds a secret key. Do not commit it.", path)
    return change, str(identity)


@public
def remove_member(who: str, *, workspace: Where = None) -> KeyChange:
    """Remove a member, rotate the data key, and seal the corpora for those who stay.

    Args:
        who: Their name or public key.
    """
    space = Workspace.find(workspace)
    with _changing(space, create=False) as keyring:
        member = next((m for m in keyring.members if who.strip() and who.strip() in (m.key, m.name)), None)
        if member is None:
            listed = ", ".join(member.name or member.key for member in keyring.members)
            raise InputError(f"No member has that name or public key. The members are {listed}.")
        rotated = keyring.without_member(member)
        if member.key == str(space.identity().to_public()):
            raise InputError(
                "That is your own key. Whoever removes a member makes the new data key, so another member "
                "has to do it."
            )
        change = _switch_to(rotated, member, space)
    log.warning(
        "Git's history stays readable: the removed key still opens every version that was sealed for it, and "
        "the text of earlier runs in any copy of the store. Only what is written from now on is closed to it."
    )
    return change


@contextmanager
def _changing(workspace: Workspace, *, create: bool) -> Iterator[Keyring]:
    workspace.keyring(create=create)  # So that a user who cannot open it changes nothing at all.
    with workspace.exclusively("keyring", busy="Another process is changing the members. Try again."):
        yield workspace.keyring()


def _switch_to(keyring: Keyring, member: Member, workspace: Workspace) -> KeyChange:
    """All or nothing. The keyring is saved last, so that after a crash the same command finishes the job."""
    corpora = _corpora(workspace)
    before = {path: path.read_bytes() for path in (*corpora, *(workspace.folder / DRAFTS).rglob("*.age"))}
    after = {path: keyring.seal(_open(path, sealed, workspace)) for path, sealed in before.items()}
    written = []
    try:
        for path, sealed in after.items():
            write_file(path, sealed)
            written.append(path)
        keyring.save(workspace.keyring_path)
    except TwosidedError:
        for path in written:
            write_file(path, before[path])
        raise
    others = [
        str(file)
        for file in git.visible_files(workspace.root)
        if file.suffix == ".age" and file not in corpora
    ]
    if others:
        log.warning(
            "These files are not listed corpora, and keep their old recipients: %s. If one is a corpus, "
            "run `twosided corpus seal FILE` on it.",
            ", ".join(others),
        )
    return KeyChange(member=member, members=keyring.members, resealed=tuple(map(str, corpora)))


def _corpora(workspace: Workspace) -> list[Path]:
    """Those that were sealed here, and those that twosided.toml lists."""
    configured = workspace.config.privacy.corpora
    found = []
    for name in dict.fromkeys((*configured, *read_corpora(workspace.keyring_path))):
        path = (workspace.root / name).resolve()
        if path.is_file():
            found.append(path)
        elif name in configured:
            raise InputError(f"twosided.toml lists the corpus {name}, which is not a file. Correct the list.")
        else:
            log.warning("%s is gone, so it is not resealed. Delete its line from %s.", name, KEYRING_FILE)
    return list(dict.fromkeys(found))


def _open(path: Path, sealed: bytes, workspace: Workspace) -> bytes:
    try:
        return workspace.unseal(sealed, str(path))
    except (InputError, LockedError) as error:
        raise type(error)(
            f"{error} Every listed corpus has to be resealed, so nothing was changed."
        ) from None
