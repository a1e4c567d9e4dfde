"""The sealed run: a whole run with its text, as JSON inside a standard age file."""

from pathlib import Path

from twosided.codec import from_json, to_json
from twosided.errors import InputError
from twosided.privacy import age
from twosided.privacy.keyring import Keyring
from twosided.records import Image, Private, RunInfo, Settings
from twosided.store.formats import Format, check_format
from twosided.store.snapshots import Snapshot
from twosided.store.wire import AnswerV1, CaseV2, LabelV1, SampleV1, recast

KIND = "twosided sealed run"
VERSION = 1


class _Snapshot(Private, frozen=True):
    info: RunInfo
    settings: Settings | None
    cases: list[CaseV2]
    answers: dict[str, list[AnswerV1]]
    labels: list[tuple[LabelV1, str]]
    sample: SampleV1 | None

    def record(self) -> Snapshot:
        return Snapshot(
            self.info,
            self.settings,
            [case.record(dict[str, Image]().__getitem__) for case in self.cases],
            {scorer: [answer.record() for answer in answers] for scorer, answers in self.answers.items()},
            [(label.record(), note) for label, note in self.labels],
            self.sample.record() if self.sample else None,
        )


class _File(Format, frozen=True):
    run: _Snapshot


def seal_run(snapshot: Snapshot, keyring: Keyring) -> bytes:
    return keyring.seal(to_json(_File(KIND, VERSION, recast(snapshot, _Snapshot))))


def open_run(path: Path, identity: age.Identity) -> Snapshot:
    try:
        sealed = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    data = age.unseal(sealed, identity, str(path))
    advice = "`twosided export RUN -o FILE.age` writes one."
    check_format(data, path, KIND, VERSION, advice)
    try:
        return from_json(data, _File).run.record()
    except ValueError:
        raise InputError(f"The sealed run {path} is damaged. {advice}") from None
