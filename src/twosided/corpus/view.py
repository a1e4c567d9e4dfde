"""A corpus check, a diff and the keyring's members, for the terminal. Cases appear by id only."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from rich.console import Group, RenderableType

from twosided.render.terminal import blocks, facts, table, text
from twosided.render.words import counted, printable, some

if TYPE_CHECKING:
    from twosided.corpus.diffing import CorpusDiff
    from twosided.corpus.flaws import CorpusCheck
    from twosided.privacy.keyring import Member

_MOST_GROUPS = 20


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
            [some(g) for g in check.on_both_sides],
        ),
        ("Checks that contradict each other, so no answer can pass", _listed(check.impossible)),
        ("Placeholders, still to be written", _listed(check.placeholders)),
        (
            "Tools but no must_call or must_not_call, so only a judge can score a call",
            _listed(check.unchecked_tools),
        ),
        ("Duplicates, which count one test twice", [some(group) for group in check.duplicates]),
        ("Near-duplicates, which make intervals too narrow", [some(g) for g in check.near_duplicates]),
        ("Categories too small to show a significant regression", small),
    ):
        if lines:
            rest = len(lines) - _MOST_GROUPS
            shown = [*lines[:_MOST_GROUPS], *([f"and {rest:,} more, which --json lists"] if rest > 0 else [])]
            yield Group(text(f"{heading}:", "yellow"), facts(("", line) for line in shown))


def _listed(ids: Sequence[str]) -> list[str]:
    return [some(ids, 40)] if ids else []


def diff_lines(diff: "CorpusDiff") -> Iterator[str]:
    """Unwrapped, so that `grep` can filter them."""
    kinds = {"added": diff.added, "edited": diff.edited, "removed": diff.removed}
    for kind, changes in kinds.items():
        for one in changes:
            fields = f": {', '.join(one.fields)}" if one.fields else ""
            yield printable(f"{kind:<8}{one.id} ({one.category}, {one.side}){fields}")
    yield ", ".join(
        [*(f"{len(changes):,} {kind}" for kind, changes in kinds.items()), f"{diff.unchanged:,} unchanged."]
    )


def member_lines(members: Sequence["Member"], own_key: str = "") -> Iterator[str]:
    """Unwrapped, so that a key can be copied."""
    for member in members:
        yield printable(f"  {member.key}  {member.name}{' (you)' if member.key == own_key else ''}".rstrip())
