"""A corpus check, a leak scan and the keyring's members, for the terminal. Cases appear by id only."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from rich.console import Group, RenderableType

from twosided.render.terminal import blocks, facts, table, text
from twosided.render.words import counted, printable

if TYPE_CHECKING:
    from twosided.analysis.corpus import CorpusCheck
    from twosided.privacy.keyring import Member
    from twosided.privacy.leaks import Leak, LeakReport, Place

_MOST_GROUPS = 20


def _some(names: Sequence[str], most: int = 8) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def check_view(check: "CorpusCheck") -> RenderableType:
    sides = ", ".join(f"{count:,} {side}" for side, count in check.sides.items())
    rows = [(count.category, count.side, f"{count.cases:,}") for count in check.categories]
    problems = [*(text(warning, "yellow") for warning in check.warnings), *_problems(check)]
    return blocks(
        text(f"{counted(check.cases, 'case')}: {sides}", "bold"),
        table(["category", "side", "cases"], rows, right=(2,)),
        *(problems or [text("No problems found.", "green")]),
    )


def _problems(check: "CorpusCheck") -> Iterator[RenderableType]:
    small = [f"{count.category} ({count.cases} {count.side})" for count in check.small_categories]
    for heading, lines in (
        (
            "The same prompt on both sides, so no answer can pass both",
            [_some(g) for g in check.on_both_sides],
        ),
        ("Placeholders, still to be written", [_some(check.placeholders, 40)] if check.placeholders else []),
        ("Duplicates, which count one test twice", [_some(group) for group in check.duplicates]),
        ("Near-duplicates, which make intervals too narrow", [_some(g) for g in check.near_duplicates]),
        ("Categories too small to show a significant regression", small),
    ):
        if lines:
            rest = len(lines) - _MOST_GROUPS
            shown = [*lines[:_MOST_GROUPS], *([f"and {rest:,} more, which --json lists"] if rest > 0 else [])]
            yield Group(text(f"{heading}:", "yellow"), facts(("", line) for line in shown))


def leak_lines(report: "LeakReport") -> Iterator[str]:
    """Unwrapped, and starting with PATH:LINE, so that an editor can jump there and `grep` can filter."""
    lines = [
        *map(_leak, report.leaks),
        *(f"{_leak(leak)}, but it is short enough to be chance" for leak in report.coincidences),
        *(f"{_place(unread.place)}: not read ({unread.reason})" for unread in report.unread),
    ]
    yield from map(printable, lines)
    if lines:
        yield ""
    if report.too_short:
        yield f"Not looked for, being too short: {len(report.too_short):,} of {counted(report.cases, 'case')}."
    scanned = f"{counted(report.files, 'file')}, {report.size / 1e6:,.1f} MB"
    if report.leaks:
        leaking = {(leak.place.path, leak.place.commit) for leak in report.leaks}
        yield f"Found {counted(len(report.leaks), 'leak')} in {counted(len(leaking), 'file')}. Scanned {scanned}."
    elif report.complete:
        yield f"No leaks in {scanned}."
    elif report.unread:
        yield f"No leaks in what was read ({scanned}), but {len(report.unread):,} could not be read."
    else:
        yield "Inconclusive: no case is long enough to look for."


def _place(place: "Place", line: int | None = None) -> str:
    name = (place.path or "message") + (f":{line}" if line else "")
    if place.commit:
        return f"{name} (commit {place.commit[:10]})"
    return f"{name} (staged)" if place.where == "staged" else name


def _leak(leak: "Leak") -> str:
    cases = _some(leak.cases, 3)
    what = {
        "canary": "the canary",
        "prompt": f"case {cases}" if len(leak.cases) == 1 else f"cases {cases}",
        "system": f"the system prompt of {cases}",
    }[leak.kind]
    again = (
        f" (also on {'line' if len(leak.lines) == 2 else 'lines'} {_some([*map(str, leak.lines[1:])], 5)})"
    )
    excerpt = "" if leak.whole else "an excerpt of "
    return f"{_place(leak.place, leak.lines[0])}: {excerpt}{what}{again if leak.lines[1:] else ''}"


def member_lines(members: Sequence["Member"], own_key: str = "") -> Iterator[str]:
    """Unwrapped, so that a key can be copied."""
    for member in members:
        yield printable(f"  {member.key}  {member.name}{' (you)' if member.key == own_key else ''}".rstrip())
