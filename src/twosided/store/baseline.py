"""The baseline file: a run without its text, as JSON with a line for each case."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Annotated, TypeAlias

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import force_setattr

from twosided.codec import from_json, to_json
from twosided.errors import InputError
from twosided.privacy.age import is_sealed
from twosided.records import (
    OLD,
    SAYINGS,
    UNRESOLVED,
    Column,
    Grade,
    Outcome,
    Question,
    Row,
    Run,
    RunInfo,
    Said,
    Side,
    Source,
    Stop,
    agreed_labels,
    with_grade,
)
from twosided.store.formats import Format, check_format
from twosided.store.wire import LabelV1, SampleV1, pending_code, recast

KIND = "twosided baseline"
VERSION = 2
"""Version 2 adds violations and tags. A run that has neither is written as version 1."""

_OUTCOMES = {"x" if outcome is Outcome.ERROR else outcome[0]: outcome for outcome in Outcome}
_SAYINGS: dict[str, Said] = {**_OUTCOMES, "k": Grade.CLEAN, "v": Grade.VIOLATION}
_LETTERS: dict[Said, str] = {outcome: letter for letter, outcome in _SAYINGS.items()}
_NOT_DRAWN = "-"
_Letters: TypeAlias = Annotated[str, Meta(pattern=rf"\A[{''.join(_SAYINGS)}-]*\Z")]


class _Answer(Struct, frozen=True, gc=False, omit_defaults=True, forbid_unknown_fields=True):
    """Confidences are left out, and so are resolved rows' reasons: they would change every line of a diff."""

    outcome: str  # A key of SAYINGS.
    source: Source
    repeat: Annotated[int, Meta(ge=0)] = 0
    unsure: bool = False
    flag: Stop | None = None
    reason: str = ""

    def __post_init__(self) -> None:
        if self.outcome not in SAYINGS:
            raise ValueError("Unknown outcome")


class _Case(Struct, frozen=True, gc=False, omit_defaults=True, forbid_unknown_fields=True):
    id: str
    category: str
    side: Side
    fingerprint: str
    answers: Annotated[tuple[_Answer, ...], Meta(min_length=1)]
    draws: dict[str, _Letters] | None = None
    grades: tuple[_Answer, ...] = ()  # This and the next are on violations.
    grade_draws: dict[str, _Letters] | None = None
    tags: dict[str, tuple[str, ...]] | None = None

    def __post_init__(self) -> None:
        """Most cases have the same few values here, and a large baseline has no room for a copy of each."""
        for name in ("category", "answers", "grades"):
            force_setattr(self, name, _shared(getattr(self, name)))
        if self.tags:
            force_setattr(self, "tags", _shared_tags(tuple(self.tags.items())))


_shared = lru_cache(4096)(lambda value: value)
_shared_tags = lru_cache(4096)(dict[str, tuple[str, ...]])


class _File(Format, frozen=True):
    checksum: str
    run: RunInfo
    cases: list[_Case]
    labels: list[LabelV1]
    sample: SampleV1 | None
    grade_sample: SampleV1 | None = None


def baseline_chunks(run: Run) -> Iterator[bytes]:
    """The same run always gives the same bytes."""
    cases = list(_cases(run))
    given = sorted(
        run.labels + run.grade_labels, key=lambda one: (one.question, one.key, one.reviewer, one.queue)
    )
    labels = recast(given, list[LabelV1])
    sample, grade_sample = (recast(one, SampleV1) if one else None for one in (run.sample, run.grade_sample))
    graded = grade_sample or run.grade_labels or any(case.grades or case.grade_draws for case in cases)
    head = {
        b"format": to_json(KIND),
        b"version": to_json(VERSION if graded or run.tags else 1),
        b"checksum": to_json(_checksum(cases, labels, sample, grade_sample)),
        b"run": to_json(run.info, indent=2),
    }
    yield b'{\n%b,\n"cases": ' % b",\n".join(b'"%b": %b' % part for part in head.items())
    yield from _lines(cases)
    yield b',\n"labels": '
    yield from _lines(labels)
    yield b',\n"sample": %b' % _sample(sample)
    yield b',\n"grade_sample": %b\n}\n' % _sample(grade_sample) if grade_sample else b"\n}\n"


def _sample(sample: SampleV1 | None) -> bytes:
    return (
        b'{"seed": %d, "strata": %b}' % (sample.seed, b"".join(_lines(sample.strata))) if sample else b"null"
    )


def _lines(items: Sequence[object]) -> Iterator[bytes]:
    for place, item in enumerate(items):
        yield (b",\n" if place else b"[\n") + to_json(item)
    yield b"\n]" if items else b"[]"


def _checksum(
    cases: Sequence[_Case], labels: Sequence[LabelV1], sample: SampleV1 | None, grade_sample: SampleV1 | None
) -> str:
    """Of the content, so that new line endings or a formatter do no harm, and a bad merge does not go unseen.

    It is of one JSON array, hashed a case at a time. A lone surrogate changes how all of that array is encoded.
    """
    rest = [labels, sample, *filter(None, [grade_sample])]
    digest = hashlib.sha256(b"[[")
    try:
        for place, case in enumerate(cases):
            digest.update(b"," * bool(place) + msgspec.json.encode(case))
        digest.update(b"]," + msgspec.json.encode(rest)[1:])
    except UnicodeEncodeError:
        digest = hashlib.sha256(to_json([cases, *rest]))
    return digest.hexdigest()[:16]


def _cases(run: Run) -> Iterator[_Case]:
    draws, grade_draws = (_draws(run.about(question)) for question in Question)
    for name, rows in _sorted_cases(run.rows):
        first, answers = rows[0], tuple(map(_answer, rows))
        grades = tuple(_answer(r.grade) for r in rows if r.grade and r.grade.source is not Source.LABEL)
        yield _Case(
            name,
            first.category,
            first.side,
            first.fingerprint,
            answers,
            draws.get(name),
            grades,
            grade_draws.get(name),
            {tag: column[name] for tag, column in run.tags.items() if name in column} or None,
        )


def _answer(row: Row) -> _Answer:
    reason = row.reason if row.outcome in UNRESOLVED else ""
    return _Answer(row.outcome.value, row.source, row.repeat, row.unsure, row.flag, reason)


def _draws(run: Run) -> dict[str, dict[str, str]]:
    """By case and draw, a letter for each answer."""
    draws: dict[str, dict[str, str]] = defaultdict(dict)
    for draw, rows in sorted(run.draws.items()):
        if (
            run.info.served
            and not draw.startswith(OLD)
            and set(run.served.get(draw, ())) - set(run.info.served)
        ):
            continue  # Another model gave these answers, which the file could not show.
        for name, drawn in _sorted_cases(rows):
            letters = {row.repeat: _LETTERS[row.outcome] for row in drawn}
            draws[name][draw] = "".join(letters.get(n, _NOT_DRAWN) for n in range(max(letters) + 1))
    return draws


def _sorted_cases(rows: Iterable[Row]) -> Iterator[tuple[str, list[Row]]]:
    for name, same in groupby(sorted(rows, key=lambda row: row.id), lambda row: row.id):
        yield name, sorted(same, key=lambda row: row.repeat)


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
    del data  # Its rows need the room.
    if file.checksum != _checksum(file.cases, file.labels, file.sample, file.grade_sample):
        raise InputError(
            f"The baseline {path} is damaged: its cases or labels were edited or merged after the export. {restore}"
        )
    run = _run(file)
    if problem := _problem(file, run):
        raise InputError(f"The baseline {path} is damaged: {problem}. {restore}")
    return run


def _run(file: _File) -> Run:
    given, grade_given = ([one.record() for one in file.labels if one.question is q] for q in Question)
    labels, grade_labels = agreed_labels(given), agreed_labels(grade_given)
    safe_answers = file.run.scorer.safe_answers
    rows: list[Row] = []
    draws: dict[str, list[Row]] = {}
    for case in file.cases:
        graded = case.grades or grade_labels or safe_answers
        grades = {grade.repeat: _row(case, grade, None) for grade in case.grades}
        for answer in case.answers:
            key = case.id, answer.repeat
            row = _row(case, answer, labels.get(key))
            rows.append(
                with_grade(row, grades.get(row.repeat), grade_labels.get(key), safe_answers)
                if graded
                else row
            )
        for draw, letters in (case.draws or {}).items():
            grades = _drawn(case, (case.grade_draws or {}).get(draw, ""))
            drawn = _drawn(case, letters).items()
            draws.setdefault(draw, []).extend(
                with_grade(row, grades.get(n), None, safe_answers) for n, row in drawn
            )
    sample, grade_sample = (one.record() if one else None for one in (file.sample, file.grade_sample))
    tags: dict[str, Column] = {
        tag: {case.id: case.tags[tag] for case in file.cases if case.tags and tag in case.tags}
        for tag in file.run.tags
    }
    return Run(
        file.run, rows, draws, given, sample, grade_labels=grade_given, grade_sample=grade_sample, tags=tags
    )


def _row(case: _Case, answer: _Answer, label: Said | None) -> Row:
    return Row(
        case.id,
        answer.repeat,
        case.category,
        case.side,
        SAYINGS[answer.outcome],
        answer.source,
        case.fingerprint,
        answer.reason,
        unsure=answer.unsure,
        flag=answer.flag,
        label=label,
        code=pending_code(answer.reason),
    )


def _drawn(case: _Case, letters: str) -> dict[int, Row]:
    """By repeat. Only their outcomes are kept, so the source is a stand-in."""
    return {
        n: Row(case.id, n, case.category, case.side, _SAYINGS[letter], Source.PROVIDER, case.fingerprint)
        for n, letter in enumerate(letters)
        if letter != _NOT_DRAWN
    }


def _problem(file: _File, run: Run) -> str | None:
    twice = any(len({answer.repeat for answer in case.answers}) < len(case.answers) for case in file.cases)
    if twice or len({case.id for case in file.cases}) < len(file.cases):
        return "it has a case or a repeat twice"
    samples = filter(None, (file.sample, file.grade_sample))
    sampled = {key for sample in samples for stratum in sample.strata for key in stratum.rows}
    if sampled.difference(row.key for row in run.rows):
        return "its sample names rows that it does not have"
    if file.run.started.tzinfo is None or any(label.at.tzinfo is None for label in file.labels):
        return "a date has no time zone"
    return None


def looks_like(head: bytes) -> bool:
    """By the start of a file. A formatter that sorts the keys puts the cases first."""
    return f'"{KIND}"'.encode() in head[:100] or (
        head.lstrip().startswith(b"{") and b'"answers"' in head and b'"fingerprint"' in head
    )
