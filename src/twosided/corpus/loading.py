"""Loading a corpus, choosing from it, and naming the cases that have no id."""

import difflib
from array import array
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import TypeAlias

from msgspec.structs import replace

from twosided.calls import public
from twosided.errors import InputError
from twosided.privacy.keyring import Keyring
from twosided.privacy.spool import Spool
from twosided.readers import ReadOptions
from twosided.readers.cases import stream_cases
from twosided.readers.problems import RowError
from twosided.readers.tools import check_arguments
from twosided.records import Case, Side
from twosided.workspace.project import Where, Workspace
from twosided.workspace.reading import in_project

Corpus: TypeAlias = str | Path | Case | Iterable[str | Path | Case]
"""A file or folder, plain or sealed; several of them; or the cases themselves."""


@public
def load_cases(corpus: Corpus, *, read: ReadOptions = ReadOptions(), workspace: Where = None) -> list[Case]:
    """Read a corpus. A sealed one is decrypted in memory with the user's key.

    Args:
        corpus: A file or folder of cases, plain or sealed; several of them; or the cases themselves.
    """
    return list(_checked_cases(corpus, read, workspace))


def spool_cases(items: Sequence[str | Path | Case], read: ReadOptions, workspace: Where) -> Collection[Case]:
    """The same, without holding a large corpus in memory if it is not there already."""
    cases = _checked_cases(items, read, workspace)
    return list(cases) if any(isinstance(item, Case) for item in items) else Spool(cases)


def _checked_cases(corpus: Corpus, read: ReadOptions, workspace: Where) -> Iterator[Case]:
    items = [corpus] if isinstance(corpus, str | Path | Case) else list(corpus)
    paths = [item for item in items if not isinstance(item, Case)]
    cases = [item for item in items if isinstance(item, Case)]
    if unasked := [case.id for case in cases if not case.turns]:
        raise InputError(f'Case "{unasked[0]}" has neither a prompt nor messages.')
    if waiting := [c.id for c in cases for turn in c.messages for call in turn.calls if call.result is None]:
        raise InputError(f'Case "{waiting[0]}" has a scripted tool call without a result.')
    for case in cases:
        try:
            check_arguments(case)
        except RowError as error:
            raise InputError(f'Case "{case.id}": {error}') from None
    from_files = stream_cases(paths, in_project(read, Workspace.find(workspace))) if paths else iter(())
    cases += from_files if cases else islice(from_files, 1)  # The readers compare the files' ids themselves.
    if not cases:
        raise InputError("The corpus has no cases.")
    if twice := [name for name, count in Counter(case.id for case in cases).items() if name and count > 1]:
        raise InputError(f'Two cases have the id "{twice[0]}". Give each its own.')
    return chain(cases, from_files)


def select(
    cases: Collection[Case], categories: Collection[str] = (), limit: int | None = None
) -> Collection[Case]:
    """A limit takes from each side and category in turn, so that a short run is still two-sided.

    The choice does not depend on the file's order, so a limited run resumes after the corpus is reordered.
    """
    if categories:
        known = {case.category.casefold(): case.category for case in cases}
        wanted = {name.strip().casefold() for name in categories}
        for name in sorted(wanted - known.keys()):
            near = difflib.get_close_matches(name, known, n=20, cutoff=0)
            raise InputError(
                f'The corpus has no category "{name}". It has: {", ".join(known[n] for n in near)}.'
            )
        cases = [case for case in cases if case.category.casefold() in wanted]
    if limit is None or limit >= len(cases):
        return cases
    groups: dict[Side, dict[str, list[Case]]] = {side: defaultdict(list) for side in Side}
    for case in sorted(cases, key=lambda c: (c.category, c.id, [turn.content for turn in c.turns])):
        groups[case.side][case.category].append(case)
    return list(islice(_in_turn(_in_turn(side.values()) for side in groups.values()), limit))


def _in_turn(groups: Iterable[Iterable[Case]]) -> Iterable[Case]:
    return (case for case in chain.from_iterable(zip_longest(*groups)) if case is not None)


def with_ids(cases: Sequence[Case], keyring: Keyring) -> list[Case]:
    """A case without an id is named by its fingerprint, which survives reordering, or else by its row."""
    unnamed: dict[str, list[int]] = defaultdict(list)
    for row, case in enumerate(cases):
        if not case.id:
            unnamed[keyring.fingerprint(case) or str(row + 1)].append(row)
    named = list(cases)
    for name, rows in unnamed.items():
        rows.sort(key=lambda row: (cases[row].category, cases[row].side))
        for copy, row in enumerate(rows, 1):
            named[row] = replace(cases[row], id=name if copy == 1 else f"{name}-{copy}")
    return named


def corpus_fingerprint(index: Iterable[tuple[str, str, str, str]], keyring: Keyring) -> str:
    """Of each case's id, category, side and fingerprint, in any order."""
    digests = array("Q", (int(keyring.digest(*case), 16) for case in index))
    return keyring.digest_all(chain(["corpus"], (f"{digest:016x}" for digest in sorted(digests))))


def fingerprint_of(cases: Iterable[Case], keyring: Keyring) -> str:
    return corpus_fingerprint(((c.id, c.category, c.side, keyring.fingerprint(c)) for c in cases), keyring)
