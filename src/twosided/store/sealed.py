"""The sealed run: a whole run with its text, as JSON inside a standard age file."""

from pathlib import Path

from twosided.codec import from_json, to_json
from twosided.errors import InputError
from twosided.privacy import age
from twosided.privacy.keyring import Keyring
from twosided.store.formats import Format, check_format
from twosided.store.snapshots import Snapshot

KIND = "twosided sealed run"
VERSION = 1


class _File(Format, frozen=True):
    run: Snapshot


def seal_run(snapshot: Snapshot, keyring: Keyring) -> bytes:
    return keyring.seal(to_json(_File(KIND, VERSION, snapshot)))


def open_run(path: Path, identity: age.Identity) -> Snapshot:
    try:
        sealed = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    data = age.unseal(sealed, identity, str(path))
    advice = "`twosided export RUN -o FILE.age` writes one."
    check_format(data, path, KIND, VERSION, advice)
    try:
        return from_json(data, _File).run
    except ValueError:
        raise InputError(f"The sealed run {path} is damaged. {advice}") from None
