"""A comparison for the terminal: the verdict first, then the evidence."""

from collections.abc import Iterable, Iterator

from rich.console import Group, RenderableType
from rich.text import Text

from twosided.gate import wording
from twosided.gate.comparison import Comparison, GateVerdict
from twosided.render.terminal import blocks, facts, table, text

_COLOURS = {
    GateVerdict.REGRESSION: "red",
    GateVerdict.UNCONFIRMED_DROP: "red",
    GateVerdict.INCONCLUSIVE: "yellow",
    GateVerdict.PASS: "green",
}
_STATUS_COLOURS = {"worse": "red", "confirmed": "red", "unconfirmed": "yellow", "better": "green"}


def comparison_view(comparison: Comparison) -> RenderableType:
    verdict = text(f"{wording.verdict_word(comparison.verdict)}: ", f"bold {_COLOURS[comparison.verdict]}")
    moved, flips = wording.moved(comparison), wording.flip_lines(comparison)
    uncompared, slices = wording.uncompared_rows(comparison), wording.slice_rows(comparison)
    headers = (f"{comparison.base.name} to {comparison.new.name}", *wording.RATE_HEADERS[1:])
    rates = table(headers, _coloured(wording.rate_rows(comparison)), right=(1, 2, 3, 4))
    categories = table(wording.CATEGORY_HEADERS, _coloured(map(wording.category_row, moved)), right=(2, 3, 4))
    return blocks(
        Group(
            *[text(f"{wording.title(comparison)}:", "bold yellow")] * bool(comparison.where),
            Text.assemble(verdict, text(comparison.reason, "bold")),
            *(text(reason) for reason in wording.other_reasons(comparison)),
        ),
        rates if any(side.n for side in comparison.sides) else None,
        categories if moved else None,
        table(wording.SLICE_HEADERS, _coloured(slices), right=(2, 3, 4, 5)) if slices else None,
        table(wording.UNCOMPARED_HEADERS, uncompared, right=(3, 4)) if uncompared else None,
        facts(_headed_once(flips)) if flips else None,
        facts(_headed_once(wording.accounts(comparison))),
    )


def _coloured(rows: Iterable[list[str]]) -> Iterator[list[str | Text]]:
    return ([*cells, text(last, _STATUS_COLOURS.get(last.partition(",")[0], ""))] for *cells, last in rows)


def _headed_once(lines: Iterable[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    previous = None
    for heading, content in lines:
        yield "" if heading == previous else heading, content
        previous = heading
