"""A leak scan, for the terminal. Cases appear by id only."""

from collections.abc import Iterator

from twosided.leaks.scanner import Leak, LeakReport, Location
from twosided.render.words import counted, printable, some


def leak_lines(report: LeakReport) -> Iterator[str]:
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


def _place(place: Location, line: int | None = None) -> str:
    name = (place.path or "message") + (f":{line}" if line else "")
    if place.commit:
        return f"{name} (commit {place.commit[:10]})"
    return f"{name} (staged)" if place.where == "staged" else name


def _leak(leak: Leak) -> str:
    cases = some(leak.cases, 3)
    what = {
        "canary": "the canary",
        "prompt": f"case {cases}" if len(leak.cases) == 1 else f"cases {cases}",
        "system": f"the system prompt of {cases}",
        "tool": f"a tool's text in {cases}",
        "image": f"an image of {cases}",
    }[leak.kind]
    again = f" (also on {'line' if len(leak.lines) == 2 else 'lines'} {some([*map(str, leak.lines[1:])], 5)})"
    excerpt = "" if leak.whole else "an excerpt of "
    return f"{_place(leak.place, leak.lines[0])}: {excerpt}{what}{again if leak.lines[1:] else ''}"
