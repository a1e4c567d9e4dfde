"""The sealed run: a whole run with its text, inside a standard age file.

Version 2 is JSON lines, compressed with Zstandard: a heading, and then the cases, a few on each line, with each
text and image once. Version 1 was one JSON document, with the text again for every answer and scorer.
"""

import io
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from twosided.codec import from_json, to_json
from twosided.errors import InputError
from twosided.privacy import age
from twosided.privacy.keyring import Keyring
from twosided.records import Answer, Image, Private, Question, Reply, RunInfo, Settings
from twosided.store.formats import Format, check_format
from twosided.store.snapshots import Chunk, Snapshot
from twosided.store.wire import AnswerV1, CaseV2, CodedVerdict, LabelV1, SampleV1, recast

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

KIND = "twosided sealed run"
VERSION = 2
_ADVICE = "`twosided export RUN -o FILE.age` writes one."
_ZSTD = bytes.fromhex("28b52ffd")


class _Heading(Format, frozen=True):
    info: RunInfo
    settings: Settings | None
    labels: list[tuple[LabelV1, str]]
    samples: dict[Question, SampleV1]


class _Asked(Private, frozen=True):
    case: str
    draw: str
    repeat: int
    reply: Reply | None
    verdicts: dict[str, tuple[CodedVerdict, CodedVerdict | None]]  # By scorer, on refusal and on violation.
    seconds: float | None = None


class _Line(Private, frozen=True):
    images: dict[str, Image]  # By digest, those that no earlier line has.
    cases: list[CaseV2]
    answers: list[_Asked]


class _RunV1(Private, frozen=True):
    info: RunInfo
    settings: Settings | None
    cases: list[CaseV2]
    answers: dict[str, list[AnswerV1]]
    labels: list[tuple[LabelV1, str]]
    sample: SampleV1 | None


class _FileV1(Format, frozen=True):
    run: _RunV1


def seal_run(snapshot: Snapshot, keyring: Keyring) -> bytes:
    labels, samples = recast(snapshot.labels, list[tuple[LabelV1, str]]), snapshot.samples
    heading = _Heading(
        KIND, VERSION, snapshot.info, snapshot.settings, labels, recast(samples, dict[Question, SampleV1])
    )
    packed, written = io.BytesIO(), set[str]()
    with zstd.open(packed, "wb") as lines:
        lines.write(to_json(heading) + b"\n")
        for chunk in snapshot.chunks:
            lines.write(to_json(_line(chunk, written)) + b"\n")
    return keyring.seal(packed.getvalue())


def _line(chunk: Chunk, written: set[str]) -> _Line:
    images = {image.digest: image for case in chunk.cases for image in case.all_images}
    images = {digest: image for digest, image in images.items() if digest not in written}
    written.update(images)
    asked: dict[tuple[str, str, int], _Asked] = {}
    for scorer, answers in chunk.answers.items():
        for answer in answers:
            place = answer.case.id, answer.draw, answer.repeat
            asked.setdefault(place, _Asked(*place, answer.reply, {}, answer.seconds)).verdicts[scorer] = (
                CodedVerdict.both(answer)
            )
    return _Line(images, [CaseV2.of(case) for case in chunk.cases], list(asked.values()))


def _opened(plain: bytes) -> IO[bytes]:
    return cast(IO[bytes], zstd.open(io.BytesIO(plain))) if plain.startswith(_ZSTD) else io.BytesIO(plain)


def is_run(plain: bytes) -> bool:
    """Whether this is what a sealed run holds."""
    try:
        return KIND.encode() in _opened(plain).read(100)
    except (zstd.ZstdError, EOFError):
        return False


def open_run(path: Path, identity: age.Identity) -> Snapshot:
    """Reading its chunks can raise InputError too."""
    try:
        plain = age.unseal(path.read_bytes(), identity, str(path))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    with _reading(path):
        lines = _opened(plain)
        first = lines.readline() if plain.startswith(_ZSTD) else plain
        if check_format(first, path, KIND, VERSION, _ADVICE) == 1:
            return _version_1(from_json(first, _FileV1).run)
        heading = from_json(first, _Heading)
    labels = [(label.record(), note) for label, note in heading.labels]
    samples = {question: sample.record() for question, sample in heading.samples.items()}
    return Snapshot(heading.info, heading.settings, _chunks(lines, path), labels, samples)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (ValueError, KeyError, EOFError, zstd.ZstdError):
        raise InputError(f"The sealed run {path} is damaged. {_ADVICE}") from None


def _chunks(lines: IO[bytes], path: Path) -> Iterator[Chunk]:
    images: dict[str, Image] = {}
    with _reading(path):
        for line in (from_json(text, _Line) for text in lines):
            images |= line.images
            cases = {case.id: case.record(images.__getitem__) for case in line.cases}
            answers: dict[str, list[Answer]] = defaultdict(list)
            for asked in line.answers:
                for scorer, (verdict, grade) in asked.verdicts.items():
                    said = verdict.record(), grade.record() if grade else None
                    answers[scorer].append(
                        Answer(cases[asked.case], asked.repeat, asked.draw, asked.reply, *said, asked.seconds)
                    )
            yield Chunk(list(cases.values()), answers)


def _version_1(run: _RunV1) -> Snapshot:
    images: dict[str, Image] = {}
    answers = {scorer: [answer.record(images) for answer in some] for scorer, some in run.answers.items()}
    chunk = Chunk([case.record(images.__getitem__) for case in run.cases], answers)
    labels = [(label.record(), note) for label, note in run.labels]
    return Snapshot(
        run.info, run.settings, [chunk], labels, {Question.REFUSAL: run.sample.record()} if run.sample else {}
    )
