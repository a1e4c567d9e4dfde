"""The user's own key: an age identity in `TWOSIDED_KEY` or in their config folder, never in the workspace."""

import logging
import os
from contextlib import suppress
from pathlib import Path

import platformdirs
import pyrage

from twosided.decoding import read_text
from twosided.errors import InputError, LockedError
from twosided.files import write_file
from twosided.privacy.age import Identity

log = logging.getLogger(__name__)

KEY_VARIABLE = "TWOSIDED_KEY"


def identity_path() -> Path:
    return platformdirs.user_config_path("twosided", appauthor=False) / "key.txt"


def identity_place() -> str:
    """The variable or the file that the key is taken from."""
    return KEY_VARIABLE if os.environ.get(KEY_VARIABLE, "").strip() else str(identity_path())


def identity_file(identity: Identity) -> str:
    """The secret key as `age-keygen` would write it."""
    return f"# public key: {identity.to_public()}\n{identity}\n"


def load_identity() -> Identity:
    if text := os.environ.get(KEY_VARIABLE, "").strip():
        return parse_identity(text, KEY_VARIABLE)
    path = identity_path()
    try:
        return parse_identity(read_text(path), str(path))
    except FileNotFoundError:
        raise LockedError(
            f"This needs your key, and there is none in {KEY_VARIABLE} or at {path}. Restore it, or make a new "
            "one with `twosided key show` and ask a member to add it."
        ) from None
    except InputError:
        raise LockedError(f"Your key at {path} is not text. Restore it from a backup.") from None
    except OSError as error:
        raise LockedError(f"Cannot read your key at {path}: {error.strerror}.") from None


def ensure_identity() -> Identity:
    """The user's key, made first if they have none."""
    path = identity_path()
    if identity_place() != KEY_VARIABLE and not path.exists():
        with suppress(FileExistsError):  # Another process got there first, and its key stands.
            write_file(path, identity_file(Identity.generate()), private=True, replace=False)
            log.info(
                "Made your key at %s. Back it up: losing it loses the stored text, but not the numbers.", path
            )
    return load_identity()


def parse_identity(text: str, where: str) -> Identity:
    """Takes a bare key, or a key file with its comments as `age-keygen` writes one."""
    for word in text.split():
        with suppress(pyrage.IdentityError):
            return Identity.from_str(word)
    raise LockedError(f"{where} does not hold an age secret key, which starts with AGE-SECRET-KEY-1.")
