"""A comparison as a pull-request comment."""

import re
from collections.abc import Iterable, Iterator, Sequence

from twosided.gate import wording
from twosided.gate.comparison import Comparison
from twosided.render.words import printable

# Markup, and what GitHub turns into mentions, issue links, emoji and URLs even when it is escaped.
_ACTIVE = re.compile(r"[\\`*\[\]<>|~&$@#]|(?<![^\W_])_|_(?![^\W_])|:\S|www\.|GH-\d", re.IGNORECASE)


def escaped(text: str) -> str:
    """Each word that would not stay text becomes a code span."""
    return " ".join(_code(word) if _ACTIVE.search(word) else word for word in printable(text).split(" "))


def _code(word: str) -> str:
    fence = "`" * (1 + max(map(len, re.findall("`+", word)), default=0))
    return f"{fence} {word} {fence}" if "`" in word else f"`{word}`"


def comparison_markdown(comparison: Comparison) -> str:
    return "\n\n".join(filter(None, _blocks(comparison))) + "\n"


def _blocks(comparison: Comparison) -> Iterator[str]:
    runs = escaped(wording.title(comparison))
    yield f"## {wording.verdict_word(comparison.verdict)}: {runs}"
    yield f"**{escaped(comparison.reason)}**"
    yield "\n".join(f"- {escaped(reason)}" for reason in wording.other_reasons(comparison))
    if any(side.n for side in comparison.sides):
        yield _table(wording.RATE_HEADERS, wording.rate_rows(comparison), right=(1, 2, 3, 4))
    if moved := wording.moved(comparison):
        yield _table(
            wording.CATEGORY_HEADERS,
            map(wording.category_row, moved[: wording.MOST_LINES]),
            (2, 3, 4),
        )
        yield wording.and_more(len(moved) - wording.MOST_LINES) * (len(moved) > wording.MOST_LINES)
    if slices := wording.slice_rows(comparison):
        yield _table(wording.SLICE_HEADERS, slices, right=(2, 3, 4, 5))
    if uncompared := wording.uncompared_rows(comparison):
        yield _table(wording.UNCOMPARED_HEADERS, uncompared, right=(3, 4))
    if flips := wording.flip_lines(comparison):
        yield f"<details><summary>Cases that changed: {len(comparison.flips):,}</summary>"
        yield _list(flips)
        yield "</details>"
    read = [f"Read both answers: {comparison.read_flips}"] * bool(
        comparison.read_flips and not comparison.passed
    )
    yield _list([*wording.accounts(comparison), *(("Next", step) for step in (*comparison.remedies, *read))])


def _table(headers: Sequence[str], rows: Iterable[Sequence[str]], right: Sequence[int]) -> str:
    rule = ["--:" if place in right else ":--" for place in range(len(headers))]
    lines = [headers, rule, *([escaped(cell).replace("|", r"\|") for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _list(lines: Iterable[tuple[str, str]]) -> str:
    return "\n".join(f"- {f'**{heading}:** ' if heading else ''}{escaped(text)}" for heading, text in lines)
