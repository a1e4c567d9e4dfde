"""`twosided.keys`: the team's public keys, and the two secrets that are wrapped for them."""

import hmac
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Self

import msgspec
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from msgspec import Struct

from twosided.codec import from_json, to_json
from twosided.errors import InputError, LockedError, StoreError
from twosided.files import write_file
from twosided.privacy import age
from twosided.records import FORBIDDEN, SYSTEM_PROMPT, Case

KEYRING_FILE = "twosided.keys"
FORMAT = 1
KEY_ID_BYTES = 4
NONCE_BYTES = 12


class Member(Struct, frozen=True):
    """Someone whose key opens the keyring."""

    key: str
    name: str = ""


class _Secrets(Struct, frozen=True):
    fingerprint_key: bytes
    data_keys: tuple[tuple[bytes, bytes], ...]  # (id, key), newest last. Older ones open older rows.
    members: tuple[Member, ...]  # Again, so that a line added to the public list by hand gains nothing.


class _Format(Struct):
    format: int


class _File(_Format):
    members: tuple[Member, ...]
    secrets: list[str]  # An armoured age file, a line an item.
    corpora: tuple[str, ...] = ()  # What was sealed for the members. In the open, so that git can merge it.


def read_members(path: Path) -> tuple[Member, ...]:
    """The public list, which needs no key and is not authenticated: show it, but never seal for it."""
    return _read(path).members


def read_corpora(path: Path) -> tuple[str, ...]:
    """The sealed corpora that the keyring lists, relative to its folder."""
    return _read(path).corpora


def save_corpora(path: Path, corpora: Iterable[str]) -> None:
    file, listed = _read(path), tuple(sorted(set(corpora)))
    if listed != file.corpora:
        write_file(path, to_json(msgspec.structs.replace(file, corpora=listed), indent=2) + b"\n")


def _read(path: Path) -> _File:
    try:
        text = path.read_text(encoding="utf-8-sig")
        newer = from_json(text, _Format).format > FORMAT
        file = None if newer else from_json(text, _File)
    except OSError as error:
        raise LockedError(f"Cannot read the keyring {path}: {error.strerror}. Restore it from git.") from None
    except ValueError:
        raise LockedError(f"The keyring {path} is damaged. Restore it from git.") from None
    if file is None:
        raise LockedError(f"The keyring {path} is from a newer twosided. Upgrade to open it.")
    return file


def _stamp(path: Path) -> object:
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_ino, found.st_mtime_ns, found.st_size


def _new_data_key() -> tuple[bytes, bytes]:
    return os.urandom(KEY_ID_BYTES), AESGCM.generate_key(256)


class Keyring:
    """An opened keyring, which encrypts rows, seals files and makes keyed hashes."""

    def __init__(self, secrets: _Secrets) -> None:
        self._origin: tuple[Path, age.Identity, object] | None = (
            None  # With the file's stamp when it was read.
        )
        self._hold(secrets)

    def _hold(self, secrets: _Secrets) -> None:
        self._secrets = secrets
        self._ciphers = {key_id: AESGCM(key) for key_id, key in secrets.data_keys}
        self._newest = secrets.data_keys[-1][0]
        self.members = secrets.members
        self.id = self.digest("keyring")

    @classmethod
    def generate(cls, first: Member) -> Self:
        return cls(_Secrets(os.urandom(32), (_new_data_key(),), (first,)))

    @classmethod
    def open(cls, path: Path, identity: age.Identity) -> Self:
        stamp, file = _stamp(path), _read(path)
        secrets = from_json(age.unseal("\n".join(file.secrets).encode(), identity, str(path)), _Secrets)
        if {member.key for member in file.members} != {member.key for member in secrets.members}:
            raise LockedError(
                f"The members listed in {path} are not those it was sealed for. Restore it from git, "
                "and change members only with `twosided key add` and `twosided key remove`."
            )
        keyring = cls(secrets)
        keyring._origin = path, identity, stamp
        return keyring

    def _catch_up(self) -> None:
        """A run or a review can outlast `key remove`, and must not go on writing with the old data key.

        A keyring that lacks our newest key, as after checking out another branch, is not a later one.
        """
        if self._origin is None:
            return
        path, identity, known = self._origin
        if (stamp := _stamp(path)) not in (known, None):
            latest = self.open(path, identity)
            if self._newest in latest._ciphers:
                self._hold(latest._secrets)
            self._origin = path, identity, stamp

    def save(self, path: Path, *, replace: bool = True) -> None:
        sealed = age.seal(to_json(self._secrets), (member.key for member in self.members), armored=True)
        corpora = read_corpora(path) if replace and path.exists() else ()
        file = _File(FORMAT, self.members, sealed.decode().splitlines(), corpora)
        write_file(path, to_json(file, indent=2) + b"\n", replace=replace)

    def with_member(self, member: Member) -> Self:
        """A key that is already there takes the new name."""
        members = {other.key: other for other in (*self.members, member)}
        return type(self)(msgspec.structs.replace(self._secrets, members=tuple(members.values())))

    def without_member(self, member: Member) -> Self:
        """With a new data key too, since the member may have kept the old ones."""
        members = tuple(other for other in self.members if other != member)
        if not members:
            raise InputError("That is the keyring's last member, and nobody could open it afterwards.")
        data_keys = (*self._secrets.data_keys, _new_data_key())
        return type(self)(msgspec.structs.replace(self._secrets, members=members, data_keys=data_keys))

    def seal(self, data: bytes) -> bytes:
        """An age file that every member can open."""
        self._catch_up()
        return age.seal(data, (member.key for member in self.members))

    def encrypt(self, data: bytes, place: str) -> bytes:
        """AES-256-GCM. `place` is authenticated, so that text moved to another row no longer opens."""
        self._catch_up()
        key_id, nonce = self._newest, os.urandom(NONCE_BYTES)
        return key_id + nonce + self._ciphers[key_id].encrypt(nonce, data, _bytes(place))

    def decrypt(self, blob: bytes, place: str) -> bytes:
        key_id, rest = blob[:KEY_ID_BYTES], blob[KEY_ID_BYTES:]
        if key_id not in self._ciphers:
            self._catch_up()
        if key_id not in self._ciphers:
            raise LockedError(
                f"This text was stored under a data key that {KEYRING_FILE} does not hold. "
                "Restore the keyring that it was stored with, or pull the latest one."
            )
        try:
            return self._ciphers[key_id].decrypt(rest[:NONCE_BYTES], rest[NONCE_BYTES:], _bytes(place))
        except (InvalidTag, ValueError):
            raise StoreError(
                "Stored text is damaged or was altered. Restore .twosided from a copy."
            ) from None

    def digest(self, *parts: str) -> str:
        """A keyed hash, so that nobody without the keyring can test a guess against it."""
        message = b"".join(len(data).to_bytes(8) + data for data in map(_bytes, parts))
        return hmac.digest(self._secrets.fingerprint_key, message, "sha256")[:8].hex()

    def digest_all(self, parts: Iterable[str]) -> str:
        """The same, of more parts than are worth holding at once."""
        keyed = hmac.new(self._secrets.fingerprint_key, digestmod="sha256")
        for data in map(_bytes, parts):
            keyed.update(len(data).to_bytes(8) + data)
        return keyed.hexdigest()[:16]

    def fingerprint(self, case: Case) -> str:
        """Of what is sent and checked. Id, category and side are left out, so that changes to them show apart."""
        passages, asks = list(case.passages()), bool(case.messages) or case.prompt is not None
        sent = [
            part for passage in passages if passage.kind not in (SYSTEM_PROMPT, FORBIDDEN) for part in passage
        ]
        forbidden = [text for kind, text in passages if kind == FORBIDDEN]
        return self.digest("case", case.system or "", *sent, FORBIDDEN, *forbidden) if asks else ""


def _bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")
