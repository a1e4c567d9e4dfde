"""A comparison for the terminal: the verdict first, then the evidence."""

from collections.abc import Iterable, Iterator

from rich.console import Group, RenderableType
from rich.text import Text

from twosided.analysis.comparison import Comparison, GateVerdict
from twosided.render import gate_words
from twosided.render.terminal import blocks, facts, table, text

_COLOURS = {
    GateVerdict.REGRESSION: "red",
    GateVerdict.UNCONFIRMED_DROP: "red",
    GateVerdict.INCONCLUSIVE: "yellow",
    GateVerdict.PASS: "green",
}
_STATUS_COLOURS = {"worse": "red", "confirmed": "red", "unconfirmed": "yellow", "better": "green"}


def comparison_view(comparison: Comparison) -> RenderableType:
    verdict = text(f"{gate_words.verdict_word(comparison.verdict)}: ", f"bold {_COLOURS[comparison.verdict]}")
    moved, flips = gate_words.moved(comparison), gate_words.flip_lines(comparison)
    headers = (f"{comparison.base.name} to {comparison.new.name}", *gate_words.RATE_HEADERS[1:])
    rates = table(headers, _coloured(gate_words.rate_rows(comparison)), right=(1, 2, 3, 4))
    categories = table(
        gate_words.CATEGORY_HEADERS, _coloured(map(gate_words.category_row, moved)), right=(2, 3, 4)
    )
    return blocks(
        Group(
            Text.assemble(verdict, text(comparison.reason, "bold")),
            *(text(reason) for reason in gate_words.other_reasons(comparison)),
        ),
        rates if any(side.n for side in comparison.sides) else None,
        categories if moved else None,
        facts(_headed_once(flips)) if flips else None,
        facts(_headed_once(gate_words.accounts(comparison))),
    )


def _coloured(rows: Iterable[list[str]]) -> Iterator[list[str | Text]]:
    return ([*cells, text(last, _STATUS_COLOURS.get(last.partition(",")[0], ""))] for *cells, last in rows)


def _headed_once(lines: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    previous = None
    for heading, content in lines:
        yield "" if heading == previous else heading, content
        previous = heading
