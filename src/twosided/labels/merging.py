"""Deciding, line by line, whether a file's label is later than the one that is stored.

A line that is as it was exported has its true time. One that was filled in or edited has none, and is known only
by the trail: what files have brought in before, and which labels were since replaced or undone.
"""

import logging
from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import TypeAlias

from msgspec.structs import replace

from twosided.labels.label_file import Line
from twosided.records import Label, Queue, RowKey, Said
from twosided.render.words import counted

log = logging.getLogger(__name__)

Slot: TypeAlias = tuple[RowKey, str, bool]
"""A row, a reviewer, and whether they settle it. Each holds one label."""


def slot_of(label: Label) -> Slot:
    return label.key, label.reviewer, label.queue is Queue.SETTLED


def slot_for(line: Line, signature: str = "") -> Slot:
    return line.key, line.reviewer or signature, line.queue is Queue.SETTLED


def mark(outcome: Said, at: datetime | None) -> str:
    """A label in the trail. A spreadsheet may drop the seconds' fractions."""
    return f"{outcome}@{_second(at) if at else ''}"


def _second(at: datetime) -> str:
    return at.astimezone(UTC).isoformat(timespec="seconds")


def _is_same(line: datetime, stored: datetime) -> bool:
    return line == (stored if line.microsecond else stored.replace(microsecond=0))


def with_edits_found(line: Line, stored: Label | None, trail: Collection[str]) -> Line:
    """A file without the column "check" shows an edit only by having another label at a time that is known here."""
    if line.edited is not None or line.at is None:
        return line
    known = [*trail, *([mark(stored.outcome, stored.at)] if stored else [])]
    then = [one for one in known if one.endswith(f"@{_second(line.at)}")]
    return replace(line, edited=bool(then) and mark(line.outcome, line.at) not in then)


def mark_of(line: Line) -> str:
    return mark(line.outcome, None if line.edited else line.at)


def is_later(line: Line, queue: Queue, stored: Label | None, trail: Collection[str]) -> bool:
    """Whether the line may replace a different label, or none. Where nothing shows which is later, it may not."""
    if line.edited and line.at and stored and _is_same(line.at, stored.at):
        return True  # It corrects the very label that is here.
    if mark_of(line) in trail and not (line.at and stored and line.at > stored.at and not line.edited):
        return False
    if stored is None or (line.at and line.at > stored.at):
        return True
    if not line.edited:
        return False
    came_in_a_file = mark(stored.outcome, None) in trail
    asked_again = queue is Queue.SAMPLE and stored.queue is Queue.PICKED
    return came_in_a_file or asked_again or not (line.at or line.exported)


def time_of(line: Line, stored: Label | None, now: datetime) -> datetime:
    """A label that replaces another is later than it, whatever the clocks say."""
    if stored and stored.outcome is line.outcome:
        return stored.at if line.edited or not line.at else max(stored.at, line.at)
    if line.at and not line.edited and (stored is None or line.at > stored.at):
        return line.at
    return max([now, *(at + timedelta(milliseconds=1) for at in (line.at, stored and stored.at) if at)])


def signed_by(lines: Sequence[Line], reviewer: str, stored: Mapping[Slot, Label]) -> list[Line]:
    """With --reviewer on the work that the file adds, unless it names several people for that."""

    def is_here(line: Line) -> bool:
        label = stored.get(slot_for(line))
        return bool(label and line.at and label.outcome is line.outcome and not line.edited)

    names = {line.reviewer for line in lines if not is_here(line) and not (line.edited and line.at)}
    signed, moved, kept = [], 0, 0
    for line in lines:
        if line.reviewer in (None, reviewer) or is_here(line):
            signed.append(line)
        elif len(names) == 1 or (line.edited and line.at):
            signed.append(replace(line, reviewer=reviewer, at=None if line.edited else line.at))
            moved += 1
        else:
            signed.append(line)
            kept += 1
    if moved:
        log.warning(
            "The file names someone else on %s, now stored as %s's.", counted(moved, "line"), reviewer
        )
    if kept:
        log.warning(
            "The file has the work of several people, so --reviewer does not apply to the %s that name another.",
            counted(kept, "line"),
        )
    return signed
