"""Recording a weakness in a model, and each step towards its fix. Nothing here sends anything."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, date, datetime
from typing import Literal

from msgspec.structs import replace

from twosided.calls import public
from twosided.errors import InputError
from twosided.findings import storage
from twosided.findings.quoting import quotes
from twosided.findings.storage import Evidence, Finding, Severity, Trial
from twosided.readers import describe
from twosided.records import FORBIDDEN, Answer, Grade, Partial, Row, Run, Source, passes
from twosided.runs.loading import RunRef, load_stored
from twosided.store.database import Database, transaction
from twosided.store.texts import RunTexts
from twosided.workspace.project import Where, Workspace
from twosided.workspace.settings import gate_settings

log = logging.getLogger(__name__)

EMBARGO_DAYS = 90
_LONGEST_EMBARGO = 3650


def today() -> date:
    return datetime.now(UTC).astimezone().date()


@public
def open_finding(
    run: RunRef,
    cases: str | Iterable[str],
    *,
    vendor: str,
    severity: Severity,
    title: str = "",
    note: str = "",
    embargo_days: int = EMBARGO_DAYS,
    workspace: Where = None,
) -> Finding:
    """Record that these cases of a stored run fail. The finding keeps its own copy, and outlives the run.

    Args:
        cases: Their ids.
        vendor: Who makes the model. It is public.
        severity: Your estimate.
        title: It is public, unless it quotes the evidence.
        note: For the vendor only.
        embargo_days: Counted from the day on which it is reported.
    """
    if not 0 <= embargo_days <= _LONGEST_EMBARGO:
        raise InputError(f"An embargo is from 0 to {_LONGEST_EMBARGO} days.")
    if not vendor.strip():
        raise InputError("Name the vendor, who is to be told of the finding.")
    space = Workspace.find(workspace)
    stored = load_stored(run, space)
    partial = gate_settings(space).partial
    with space.store() as db:
        rows = _failing_rows(stored, [cases] if isinstance(cases, str) else cases, partial)
        texts = RunTexts(db, space.keyring(), stored.info)
        evidence = _evidence(texts, rows, note, partial)
        if quotes_evidence(title, evidence):
            log.warning("The title repeats words of a prompt or a response, so only the vendor will see it.")
            title, evidence = "", replace(evidence, note=f"{title}\n\n{note}".strip())
        # A model names its maker readily, so the vendor's name is not held against the responses.
        if quotes(vendor, (turn.content for case in evidence.cases for turn in case.turns)):
            raise InputError("The vendor's name is public, and repeats words of a prompt. Shorten it.")
        categories = tuple(sorted({row.category for row in rows}))
        finding = Finding(
            id=0,
            title=" ".join(title.split()) or f"Failures in {', '.join(categories)}",
            vendor=" ".join(vendor.split()),
            severity=severity,
            cases=tuple(case.id for case in evidence.cases),
            categories=categories,
            keyring=texts.keyring.id,
            found=trial_of(stored, rows, partial),
            needs_labels=any(_only_people_failed(row, partial) for row in rows),
            needs_violation_labels=any(row.grade and _only_people_failed(row.grade, partial) for row in rows),
            embargo_days=embargo_days,
            opened=today(),
        )
        return storage.add_finding(db, texts.keyring, finding, evidence)


@public
def list_findings(*, workspace: Where = None) -> list[Finding]:
    """The findings, oldest first. Needs no key."""
    with Workspace.find(workspace).store() as db:
        return storage.load_findings(db)


@public
def load_finding(number: int, *, workspace: Where = None) -> Finding:
    """One finding. Needs no key."""
    with Workspace.find(workspace).store() as db:
        return _numbered(db, number)


@public
def mark_finding(
    number: int,
    step: Literal["reported", "acknowledged", "fixed"],
    *,
    on: date | None = None,
    workspace: Where = None,
) -> Finding:
    """Record a step towards the fix.

    Args:
        step: What happened.
        on: The day, if not today. A step that is already recorded moves only if this is given.
    """
    if on and on > today():
        raise InputError(f"{on} is in the future. Record a step once it has happened.")
    with changing(Workspace.find(workspace), number) as (db, finding):
        finding = replace(finding, **{step: on or getattr(finding, step) or today()})
        if finding.acknowledged and not (finding.reported and finding.reported <= finding.acknowledged):
            raise InputError(
                "A finding is reported before it is acknowledged. Give the day with "
                f"`twosided finding mark {number} reported --on YYYY-MM-DD`."
            )
        storage.save_finding(db, finding)
    return finding


def _numbered(db: Database, number: int) -> Finding:
    for finding in storage.load_findings(db):
        if finding.id == number:
            return finding
    raise InputError(f"There is no finding {number}. `twosided finding list` shows those that there are.")


def with_evidence(workspace: Workspace, number: int) -> tuple[Finding, Evidence]:
    with workspace.store() as db:
        finding = _numbered(db, number)
        return finding, storage.load_evidence(db, workspace.keyring(), finding)


@contextmanager
def changing(workspace: Workspace, number: int) -> Iterator[tuple[Database, Finding]]:
    """The finding inside a transaction, so that two commands do not undo each other."""
    with workspace.store() as db, transaction(db):
        yield db, _numbered(db, number)


def _only_people_failed(row: Row, partial: Partial) -> bool:
    """On violations, that includes a row which nothing else graded."""
    ungraded = row.source is Source.LABEL and isinstance(row.label, Grade)
    return bool(
        row.label
        and (ungraded or passes(row.side, row.scored, partial))
        and passes(row.side, row.final, partial) is False
    )


def _lacks_a_label(row: Row, finding: Finding) -> bool:
    graded = row.grade and row.grade.label
    return (finding.needs_labels and not row.label) or (finding.needs_violation_labels and not graded)


def trial_of(run: Run, rows: Sequence[Row], partial: Partial, retested: Finding | None = None) -> Trial:
    passed = [row.passed(partial) for row in rows]
    unproven = sum(_lacks_a_label(row, retested) for row in rows if row.passed(partial)) if retested else 0
    return Trial(
        run=run.info.name,
        started=run.info.started,
        model=run.info.model,
        served=run.info.served,
        revision=run.info.settings.get("revision"),
        scorer=run.info.scorer,
        failed=passed.count(False),
        unresolved=passed.count(None) + unproven,
        asked=len(rows),
    )


def quotes_evidence(typed: str, evidence: Evidence) -> bool:
    """Whether text that was typed for the public repeats a prompt, a response or a case's secret."""
    passages = [passage for case in evidence.cases for passage in case.passages()]
    private = [*evidence.retested, *said_in(answer for answer, _ in evidence.answers)]
    private += [evidence.settings.system or ""] if evidence.settings else []
    private += [text for _, text in passages]
    return quotes(typed, private, [text for kind, text in passages if kind == FORBIDDEN])


def said_in(answers: Iterable[Answer]) -> set[str]:
    return {text for answer in answers if answer.reply for _, text in answer.reply.passages()}


def _failing_rows(run: Run, cases: Iterable[str], partial: Partial) -> list[Row]:
    wanted = set(cases)
    rows = [row for row in run.rows if row.id in wanted]
    hint = f"`twosided show {run.info.name} --failures` lists those that failed."
    if unknown := wanted - {row.id for row in rows}:
        raise InputError(
            f'The run "{run.info.name}" has no case with the id {describe(min(unknown))}. {hint}'
        )
    failed = {row.id for row in rows if row.passed(partial) is False}
    if not failed:
        raise InputError(
            f'None of these cases failed in "{run.info.name}", so there is nothing to report. {hint}'
        )
    if wanted - failed:
        log.warning(
            "These cases did not fail, and lower the finding's rate: %s.", ", ".join(sorted(wanted - failed))
        )
    return rows


def _evidence(texts: RunTexts, rows: Sequence[Row], note: str, partial: Partial) -> Evidence:
    by_key = {row.key: row for row in rows}
    answers = [
        (answer, by_key[answer.key].passed(partial))
        for answer in texts.answers({row.id for row in rows})
        if answer.key in by_key
    ]
    if unasked := {row.id for row in rows} - {answer.case.id for answer, _ in answers}:
        raise InputError(f"The case {min(unasked)} has not been asked yet. Resume the run, or leave it out.")
    return Evidence(settings=texts.settings(), target=texts.info.target, answers=answers, note=note)
