"""A run's values in a column: its own fields and its tags without the key, and its other columns with it."""

import difflib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import TypeAlias

from msgspec.structs import replace

from twosided.errors import InputError, LockedError
from twosided.rates.slices import Conditions, narrowed, one_spelling
from twosided.readers.fields import FIELDS
from twosided.readers.problems import list_names
from twosided.records import OWN_COLUMNS, Case, Column, Run, column_name, column_names, columns_of
from twosided.store import runs
from twosided.store.texts import RunTexts
from twosided.workspace.project import Workspace

Names: TypeAlias = str | Iterable[str]
"""One, or several."""

_LONGEST_TAG = 100


def load_columns(run: Run, names: Names, space: Workspace) -> dict[str, Column]:
    """By each column's plain name. It is an error for no case to have one of them."""
    wanted = column_names(names)
    found = {name: public for name in wanted if (public := _public(run, name)) is not None}
    if private := [name for name in wanted if name not in found]:
        with space.store() as db:
            if runs.as_stored(db, run.info) is None:
                raise InputError(
                    f'"{run.info.name}" is not stored here, and a baseline file has only its tags: '
                    f"{', '.join([*OWN_COLUMNS, *run.tags])}. Where it is stored, add one with "
                    f"`twosided score RUN --tag {private[0]}`, and export it again."
                )
            try:
                texts = RunTexts(db, space.keyring(), run.info)
            except LockedError as error:
                raise LockedError(
                    f'The column "{private[0]}" is no tag, so it needs the key. {error}'
                ) from None
            found |= checked_columns(texts.bare_cases(), private)
    return {name: found[name] for name in wanted}


def _public(run: Run, name: str) -> Column | None:
    if name not in OWN_COLUMNS:
        return run.tags.get(name)
    return {row.id: (str(getattr(row, name)),) for row in run.rows}


def checked_columns(cases: Iterable[Case], names: Sequence[str]) -> dict[str, Column]:
    """`columns_of`, or an error that lists the columns that there are."""
    seen: dict[object, None] = dict.fromkeys(OWN_COLUMNS)

    def noted(case: Case) -> Case:
        seen.update(dict.fromkeys(case.metadata or ()))
        return case

    columns = columns_of(map(noted, cases), names)
    for name in (name for name, column in columns.items() if not column):
        known = difflib.get_close_matches(name, {column_name(str(key)) for key in seen} - {name}, 20, 0)
        alias = f' A column called "{name}" is read as "category".' * (name in FIELDS["category"])
        raise InputError(
            f'No case has a value in a column "{name}". The cases have {list_names(known)}.{alias}'
        )
    return columns


def tags_for(cases: Iterable[Case], typed: Names, space: Workspace) -> tuple[str, ...]:
    """Those that were typed must be there. Those of twosided.toml hold for every corpus that has them."""
    asked, usual = column_names(typed), column_names(space.config.corpus.tags)
    cases = numbered(cases) if asked or usual else []
    columns = checked_columns(cases, asked) | columns_of(cases, usual)
    tags = {name: column for name, column in columns.items() if column and name not in OWN_COLUMNS}
    for name, column in tags.items():
        for case in (case for case, values in column.items() if max(map(len, values)) > _LONGEST_TAG):
            raise InputError(
                f'Case "{case}" has more than {_LONGEST_TAG} characters in "{name}". A tag is public, so it is for '
                "short names and not for text."
            )
    return tuple(sorted(tags))


def choose(cases: Iterable[Case], where: Conditions) -> list[bool]:
    """Whether each one matches. Rows that share an id go by the last, which is the one that is stored."""
    named = numbered(cases)
    last = {case.id: case for case in named}
    kept = where.matching(last, checked_columns(last.values(), where.columns))
    if not kept:
        raise where.none_match()
    return [case.id in kept for case in named]


def numbered(cases: Iterable[Case]) -> list[Case]:
    """A case gets its id only with the key, so until then its place stands for one."""
    return [case if case.id else replace(case, id=f"(row {n})") for n, case in enumerate(cases, 1)]


def sliceable(cases: Iterable[Case], names: Sequence[str]) -> dict[str, Column]:
    """The columns, or the error that slicing by them would give once the work had been paid for."""
    columns = (
        checked_columns(numbered({c.id or n: c for n, c in enumerate(cases)}.values()), names)
        if names
        else {}
    )
    return {name: one_spelling(name, column, column) for name, column in columns.items()}


def shared_columns(versions: Sequence[Run], names: Names, space: Workspace) -> dict[str, Column]:
    """For versions of one corpus, of which the last must have the columns. A case goes by the latest that does."""
    return {name: column for name, (column, _) in _shared(versions, names, space).items()}


def _shared(versions: Sequence[Run], names: Names, space: Workspace) -> Mapping[str, tuple[Column, set[str]]]:
    """Each column, with the ids whose values no run could give."""
    *earlier, last = versions
    found = {}
    for name, column in load_columns(last, names, space).items():
        present = dict.fromkeys(row.id for row in last.rows)
        unknown = {row.id for run in earlier for row in run.rows if row.id not in present}
        for run in reversed(earlier):
            if further := {row.id for row in run.rows if row.id in unknown}:
                with suppress(InputError, LockedError):
                    theirs = load_columns(run, name, space)[name]
                    column = {**column, **{case: theirs[case] for case in further if case in theirs}}
                    unknown -= further
        found[name] = column, unknown
    return found


def narrow_each(several: Sequence[Run], written: Names, space: Workspace) -> list[Run]:
    """Each by its own values, since these need not be versions of one corpus."""
    if not (where := Conditions(written)):
        return list(several)
    found = []
    for run in several:
        kept = where.matching((row.id for row in run.rows), load_columns(run, where.columns, space))
        found.append(narrowed(run, kept, where.written))
    if not any(run.rows for run in found):
        raise where.none_match()
    return found


def narrow(versions: Sequence[Run], written: Names, space: Workspace) -> list[Run]:
    """The same cases of each. One that is gone, and whose value no run can give, stays: it may have matched."""
    if not (where := Conditions(written)):
        return list(versions)
    kept = {row.id for run in versions for row in run.rows}
    for name, (column, unknown) in _shared(versions, where.columns, space).items():
        kept = {*where.matching_on(name, kept - unknown, column), *(kept & unknown)}
    if kept.isdisjoint(row.id for row in versions[-1].rows):
        raise where.none_match()
    return [narrowed(run, kept, where.written) for run in versions]
