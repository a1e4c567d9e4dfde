"""Findings: a public record of each one's progress, and its own encrypted copy of the evidence."""

from datetime import date, datetime, timedelta
from enum import StrEnum

from msgspec import Struct, field
from msgspec.structs import replace

from twosided.codec import from_json, to_json
from twosided.errors import LockedError, StoreError
from twosided.privacy.keyring import KEYRING_FILE, Keyring
from twosided.records import Answer, Case, Image, Private, ScorerInfo, Settings
from twosided.store.database import Database, transaction
from twosided.store.wire import AnswerV1

FORMAT = 1


class Severity(StrEnum):
    """How grave a finding is."""

    LOW = "low"
    MEDIUM = "medium"
    HIGH = "high"
    CRITICAL = "critical"


class Trial(Struct, frozen=True, kw_only=True):
    """How a finding's cases fared in one run. The counts are of answers."""

    run: str
    started: datetime
    model: str
    served: tuple[str, ...]
    revision: str | None
    scorer: ScorerInfo
    failed: int
    unresolved: int
    asked: int

    @property
    def day(self) -> date:
        return self.started.astimezone().date()

    @property
    def verdict(self) -> str:
        return "still fails" if self.failed else "inconclusive" if self.unresolved else "fixed"


class Finding(Struct, frozen=True, kw_only=True):
    """Everything public about a weakness in a model. What people typed was checked for private text."""

    format: int = FORMAT
    id: int
    title: str
    vendor: str
    severity: Severity
    cases: tuple[str, ...]
    categories: tuple[str, ...]
    keyring: str
    found: Trial
    needs_labels: bool  # People saw failures that the scorer passed, so the scorer alone cannot clear it.
    needs_violation_labels: bool = False  # The same, for violations.
    retests: tuple[Trial, ...] = ()
    embargo_days: int
    opened: date
    reported: date | None = None
    acknowledged: date | None = None
    fixed: date | None = None
    published: date | None = None
    early_reason: str | None = None  # Why it was published before the fix and the embargo's end.

    @property
    def state(self) -> str:
        steps = ("published", "fixed", "acknowledged", "reported")
        return next((step for step in steps if getattr(self, step)), "open")

    @property
    def embargo_ends(self) -> date | None:
        """The first day on which it may be published unfixed. The clock starts when it is reported."""
        return self.reported and self.reported + timedelta(self.embargo_days)

    def days_left(self, today: date) -> int | None:
        """Of the embargo. None where it has not started, and 0 where it no longer holds anything back."""
        if self.fixed or self.published:
            return 0
        return None if self.embargo_ends is None else max(0, (self.embargo_ends - today).days)


class Evidence(Private, frozen=True, kw_only=True):
    settings: Settings | None  # None where the responses came from a file.
    target: str | None  # The model's name in twosided.toml.
    answers: list[tuple[Answer, bool | None]]  # With whether each passed, by people's labels if it has any.
    note: str = ""
    retested: tuple[str, ...] = ()  # What the model said in retests, which no public text may quote either.

    @property
    def cases(self) -> list[Case]:
        return list({answer.case.id: answer.case for answer, _ in self.answers}.values())


class _EvidenceV1(Private, frozen=True):
    settings: Settings | None
    target: str | None
    answers: list[tuple[AnswerV1, bool | None]]
    note: str = ""
    retested: tuple[str, ...] = ()
    images: dict[str, Image] = field(default_factory=dict)  # By digest.


def add_finding(db: Database, keyring: Keyring, finding: Finding, evidence: Evidence) -> Finding:
    """Store it under the next id, which is never used twice."""
    with transaction(db):
        number = db.execute("INSERT INTO findings (info) VALUES ('')").lastrowid
        finding = replace(finding, id=number)
        save_finding(db, finding)
        save_evidence(db, keyring, finding, evidence)
    return finding


def save_evidence(db: Database, keyring: Keyring, finding: Finding, evidence: Evidence) -> None:
    answers = [(AnswerV1.of(answer), passed) for answer, passed in evidence.answers]
    images = {image.digest: image for case in evidence.cases for image in case.all_images}
    stored = _EvidenceV1(
        evidence.settings, evidence.target, answers, evidence.note, evidence.retested, images
    )
    secret = keyring.encrypt(to_json(stored), f"finding/{finding.id}")
    db.execute("UPDATE findings SET secret = ? WHERE id = ?", (secret, finding.id))


def save_finding(db: Database, finding: Finding) -> None:
    db.execute("UPDATE findings SET info = ? WHERE id = ?", (to_json(finding).decode(), finding.id))


def load_findings(db: Database) -> list[Finding]:
    try:
        findings = [
            from_json(info, Finding) for (info,) in db.execute("SELECT info FROM findings ORDER BY id")
        ]
    except (ValueError, TypeError):
        raise StoreError("The store's findings are damaged. Restore .twosided from a copy.") from None
    if any(finding.format > FORMAT for finding in findings):
        raise StoreError("The store has findings from a newer twosided. Upgrade to read them.")
    return findings


def load_evidence(db: Database, keyring: Keyring, finding: Finding) -> Evidence:
    if finding.keyring != keyring.id:
        raise LockedError(
            f"Finding {finding.id} was stored under another keyring. Restore that {KEYRING_FILE} to read it."
        )
    (secret,) = db.execute("SELECT secret FROM findings WHERE id = ?", (finding.id,)).fetchone()
    stored = from_json(keyring.decrypt(secret, f"finding/{finding.id}"), _EvidenceV1)
    answers = [(answer.record(stored.images), passed) for answer, passed in stored.answers]
    return Evidence(
        settings=stored.settings,
        target=stored.target,
        answers=answers,
        note=stored.note,
        retested=stored.retested,
    )
