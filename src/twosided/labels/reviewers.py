"""What the page and the spreadsheet share: who is labelling, and the sample that they are given."""

import getpass
from collections.abc import Collection

from msgspec.structs import replace

from twosided.errors import InputError
from twosided.rates.sampling import draw, is_readable
from twosided.records import Row, RowKey, Run, Sample
from twosided.store.database import Database, transaction
from twosided.store.labels import load_sample, save_sample


def reviewer_name(given: str | None) -> str:
    """The name as it is stored. By default, the login name."""
    try:
        name = (getpass.getuser() if given is None else given).strip()
    except (KeyError, OSError):
        raise InputError("This account has no login name. Pass --reviewer NAME.") from None
    if not 0 < len(name) <= 100 or not name.isprintable():
        raise InputError("A reviewer's name is 1 to 100 printable characters.")
    return name


def readable_rows(run: Run) -> list[Row]:
    if rows := list(filter(is_readable, run.rows)):
        return rows
    raise InputError(f'The run "{run.info.name}" has no response that a person could label.')


def grow_sample(db: Database, run: Run, size: int, *, including: Collection[RowKey] = ()) -> Sample:
    """Draw the run's sample or extend it, and keep it. Another process may be doing the same."""
    with transaction(db):
        stored = load_sample(db, run.info, run.question)
        sample = draw(replace(run, sample=stored), size, including=including)
        if sample != stored:
            save_sample(db, run.info, sample, run.question)
    return sample
