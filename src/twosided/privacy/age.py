"""Standard age files, made and opened in memory."""

import io
from collections.abc import Iterable
from typing import TypeAlias

import pyrage

from twosided.errors import InputError, LockedError

Identity: TypeAlias = pyrage.x25519.Identity

_STARTS = (b"age-encryption.org/v1\n-> ", b"-----BEGIN AGE ENCRYPTED FILE-----")


def is_sealed(head: bytes) -> bool:
    """Whether a file that starts so is an age file, binary or armoured."""
    return head.lstrip().startswith(_STARTS)


def recipient(public_key: str) -> pyrage.x25519.Recipient | pyrage.ssh.Recipient:
    key = public_key.strip()
    try:
        return (
            pyrage.ssh.Recipient.from_str(key)
            if key.startswith("ssh-")
            else pyrage.x25519.Recipient.from_str(key)
        )
    except pyrage.RecipientError:
        # The value is not repeated: the usual slip is to paste a secret key.
        raise InputError(
            "That is not a public key. An age key starts with age1, and an SSH key with ssh-ed25519 or ssh-rsa."
        ) from None


def seal(data: bytes, public_keys: Iterable[str], *, armored: bool = False) -> bytes:
    """The streaming calls, here and below, spare a large file two further copies."""
    sealed = io.BytesIO()
    pyrage.encrypt_io(io.BytesIO(data), sealed, [recipient(key) for key in public_keys], armored=armored)
    return sealed.getvalue()


def unseal(data: bytes, identity: Identity, name: str) -> bytes:
    """All of the plain text or none, though pyrage writes some before it notices damage."""
    plain = io.BytesIO()
    try:
        pyrage.decrypt_io(io.BytesIO(data), plain, [identity])
    except (pyrage.DecryptError, OSError) as error:
        if "no matching keys" in str(error).lower():
            raise LockedError(
                f"{name} is not sealed for your key. Use a member's key, or ask a member to run "
                f"`twosided key add {identity.to_public()}`."
            ) from None
        raise InputError(
            f"{name} is cut short, altered or not an age file. Restore it from a copy."
        ) from None
    return plain.getvalue()
