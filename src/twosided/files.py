"""Writing a file whole or not at all."""

import os
import secrets
from collections.abc import Iterable
from pathlib import Path

from twosided.errors import InputError


def write_file(
    path: Path, content: bytes | str | Iterable[bytes], *, private: bool = False, replace: bool = True
) -> None:
    """Write through a neighbour and a rename, so that a crash or a full disk leaves the old file intact.

    With `private` only the owner can read it. Without `replace`, an existing file raises FileExistsError
    and stays as it is, even when two processes race to create it.
    """
    if isinstance(content, str):
        content = content.encode("utf-8", "backslashreplace")
    chunks = [content] if isinstance(content, bytes) else content
    try:
        if path.exists() and not path.is_file():  # A device or a pipe, such as /dev/stdout.
            with path.open("wb") as device:
                device.writelines(chunks)
        else:
            _swap_in(path.resolve(), chunks, 0o600 if private else 0o666, replace)
    except FileExistsError:
        raise
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or type(error).__name__}.") from None


def _swap_in(path: Path, chunks: Iterable[bytes], mode: int, replace: bool) -> None:
    if not path.parent.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.writelines(chunks)
            file.flush()
            os.fsync(file.fileno())
        if replace:
            draft.replace(path)
        else:
            _create_from(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def _create_from(draft: Path, path: Path) -> None:
    try:
        path.hardlink_to(draft)
    except OSError:  # It exists, or this file system has no links and a check has to do.
        if path.exists():
            raise FileExistsError(path) from None
        draft.rename(path)
