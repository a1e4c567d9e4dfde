"""The baseline file: a run without its text, as JSON with a line for each case."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from twosided.codec import from_json, to_json
from twosided.errors import InputError
from twosided.privacy.age import is_sealed
from twosided.records import (
    UNRESOLVED,
    Outcome,
    Row,
    Run,
    RunInfo,
    Said,
    Side,
    Source,
    Stop,
    agreed_labels,
    by_case,
)
from twosided.store.formats import Format, check_format
from twosided.store.wire import LabelV1, SampleV1, code_of, recast

KIND = "twosided baseline"
VERSION = 1

_OUTCOMES = {"x" if outcome is Outcome.ERROR else outcome[0]: outcome for outcome in Outcome}
_LETTERS: dict[Said, str] = {outcome: letter for letter, outcome in _OUTCOMES.items()}
_NOT_DRAWN = "-"


class _Answer(Struct, frozen=True, gc=False, omit_defaults=True, forbid_unknown_fields=True):
    """Confidences are left out, and so are resolved rows' reasons: they would change every line of a diff."""

    outcome: Outcome
    source: Source
    repeat: Annotated[int, Meta(ge=0)] = 0
    unsure: bool = False
    flag: Stop | None = None
    reason: str = ""


class _Case(Struct, frozen=True, gc=False, omit_defaults=True, forbid_unknown_fields=True):
    id: str
    category: str
    side: Side
    fingerprint: str
    answers: Annotated[tuple[_Answer, ...], Meta(min_length=1)]
    draws: dict[str, Annotated[str, Meta(pattern=rf"\A[{''.join(_OUTCOMES)}-]*\Z")]] | None = None


class _File(Format, frozen=True):
    checksum: str
    run: RunInfo
    cases: list[_Case]
    labels: list[LabelV1]
    sample: SampleV1 | None


def baseline_bytes(run: Run) -> bytes:
    """The same run always gives the same bytes."""
    cases = list(_cases(run))
    labels = recast(
        sorted(run.labels, key=lambda label: (label.key, label.reviewer, label.queue)), list[LabelV1]
    )
    sample = recast(run.sample, SampleV1) if run.sample else None
    parts = {
        b"format": to_json(KIND),
        b"version": to_json(VERSION),
        b"checksum": to_json(_checksum(cases, labels, sample)),
        b"run": to_json(run.info, indent=2),
        b"cases": _lines(cases),
        b"labels": _lines(labels),
        b"sample": b'{"seed": %d, "strata": %b}' % (sample.seed, _lines(sample.strata))
        if sample
        else b"null",
    }
    return b"{\n%b\n}\n" % b",\n".join(b'"%b": %b' % part for part in parts.items())


def _lines(items: Sequence[object]) -> bytes:
    return b"[\n%b\n]" % b",\n".join(map(to_json, items)) if items else b"[]"


def _checksum(cases: Sequence[_Case], labels: Sequence[LabelV1], sample: SampleV1 | None) -> str:
    """Of the content, so that new line endings or a formatter do no harm, and a bad merge does not go unseen."""
    return hashlib.sha256(to_json([cases, labels, sample])).hexdigest()[:16]


def _cases(run: Run) -> Iterator[_Case]:
    draws: dict[str, dict[str, str]] = defaultdict(dict)
    for draw, rows in sorted(run.draws.items()):
        if (
            run.info.served
            and not draw.startswith("old:")
            and set(run.served.get(draw, ())) - set(run.info.served)
        ):
            continue  # Another model gave these answers, which the file could not show.
        for name, drawn in _sorted_cases(rows).items():
            letters = {row.repeat: _LETTERS[row.outcome] for row in drawn}
            draws[name][draw] = "".join(letters.get(n, _NOT_DRAWN) for n in range(max(letters) + 1))
    for name, rows in _sorted_cases(run.rows).items():
        answers = tuple(
            _Answer(
                Outcome(r.outcome),
                r.source,
                r.repeat,
                r.unsure,
                r.flag,
                r.reason if r.outcome in UNRESOLVED else "",
            )
            for r in rows
        )
        yield _Case(name, rows[0].category, rows[0].side, rows[0].fingerprint, answers, draws.get(name))


def _sorted_cases(rows: Iterable[Row]) -> dict[str, list[Row]]:
    return by_case(sorted(rows, key=lambda row: row.key))


def read_baseline(path: Path) -> Run:
    """All of it, or an InputError."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read the baseline {path}: {error.strerror}.") from None
    if is_sealed(data[:256]):
        raise InputError(
            f"{path} is sealed. If it is a run, open it with `twosided import`, then use its name."
        )
    restore = "Restore it from git, or write it again with `twosided export RUN -o FILE.json`."
    data = data.removeprefix(b"\xef\xbb\xbf")
    check_format(data, path, KIND, VERSION, restore)
    try:
        file = from_json(data, _File)
    except ValueError as error:
        place = str(error).rpartition(" - at `$.")[2].rstrip("`") if " - at `$." in str(error) else "a part"
        raise InputError(
            f"The baseline {path} is damaged: {place} is missing or invalid. {restore}"
        ) from None
    if file.checksum != _checksum(file.cases, file.labels, file.sample):
        raise InputError(
            f"The baseline {path} is damaged: its cases or labels were edited or merged after the export. {restore}"
        )
    run = _run(file)
    if problem := _problem(file, run):
        raise InputError(f"The baseline {path} is damaged: {problem}. {restore}")
    return run


def _run(file: _File) -> Run:
    given = [label.record() for label in file.labels]
    labels = agreed_labels(given)
    rows = [
        Row(
            case.id,
            answer.repeat,
            case.category,
            case.side,
            answer.outcome,
            answer.source,
            case.fingerprint,
            answer.reason,
            unsure=answer.unsure,
            flag=answer.flag,
            label=labels.get((case.id, answer.repeat)) if labels else None,
            code=code_of(answer.reason),
        )
        for case in file.cases
        for answer in case.answers
    ]
    draws: dict[str, list[Row]] = {}
    for case in file.cases:
        for draw, letters in (case.draws or {}).items():
            draws.setdefault(draw, []).extend(
                # Only their outcomes are kept, so the source is a stand-in.
                Row(
                    case.id, n, case.category, case.side, _OUTCOMES[letter], Source.PROVIDER, case.fingerprint
                )
                for n, letter in enumerate(letters)
                if letter != _NOT_DRAWN
            )
    return Run(file.run, rows, draws, given, file.sample.record() if file.sample else None)


def _problem(file: _File, run: Run) -> str | None:
    keys = {(row.id, row.repeat) for row in run.rows}
    if len(keys) < len(run.rows) or len({case.id for case in file.cases}) < len(file.cases):
        return "it has a case or a repeat twice"
    sampled = [key for stratum in file.sample.strata for key in stratum.rows] if file.sample else []
    if not keys.issuperset(sampled):
        return "its sample names rows that it does not have"
    if file.run.started.tzinfo is None or any(label.at.tzinfo is None for label in file.labels):
        return "a date has no time zone"
    return None


def looks_like(head: bytes) -> bool:
    """By the start of a file. A formatter that sorts the keys puts the cases first."""
    return f'"{KIND}"'.encode() in head[:100] or (
        head.lstrip().startswith(b"{") and b'"answers"' in head and b'"fingerprint"' in head
    )
