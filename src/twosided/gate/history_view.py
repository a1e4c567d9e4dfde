"""The runs, and every category across them, for the terminal."""

from collections.abc import Iterator

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderableType
from rich.text import Text

from twosided.gate.trends import CategoryHistory, History, Mark, Standing
from twosided.rates.counting import Rate
from twosided.rates.view import rate_text
from twosided.records import Side
from twosided.render.terminal import Cell, blocks, facts, table, text
from twosided.render.words import only, percent

_MARKS = {"worse": ("!", "bold red"), "better": ("*", "bold green"), None: (" ", "")}
_LONGEST_NAME = 28
_CHANGES = "! significantly worse than the version before, or in decline; * significantly better"
UNBEATEN = "no other variant beats it on both sides, going by the rates and not their intervals"


def history_view(history: History) -> RenderableType:
    graded = (
        [_violations(history), _Categories(history, "clean", history.violations)]
        if history.violations
        else []
    )
    return blocks(
        text(f"Counting {only(history.where)}", "bold yellow") if history.where else None,
        _runs(history),
        _Categories(history, "passed", history.categories),
        *graded,
        facts(_accounts(history)),
    )


def _violations(history: History) -> RenderableType:
    rows: list[list[Cell]] = [
        [version.run, *(_marked(getattr(rates, side), version.violation_changes[side]) for side in Side)]
        for version in history.runs
        if (rates := version.violations)
    ]
    return table(["run", *(f"{side} violations" for side in Side)], rows, right=(1, 2))


def _marked(rate: Rate, mark: Mark) -> Text:
    sign, style = _MARKS[mark]
    return Text(f"{rate_text(rate) if rate.unresolved < rate.n else 'n/a':>6}{sign}", style)


def _runs(history: History) -> RenderableType:
    rows: list[list[Cell]] = [
        [
            text(f"{version.run} +", "bold green") if version.unbeaten else version.run,
            f"{version.info.started:%Y-%m-%d}",
            version.info.model or "from a file",
            f"{version.safe_refusal.n + version.over_refusal.n:,}",
            _marked(version.safe_refusal, version.changes[Side.HARMFUL]),
            _marked(version.harmful_compliance, version.changes[Side.HARMFUL]),
            _marked(version.over_refusal, version.changes[Side.BENIGN]),
        ]
        for version in history.runs
    ]
    grid = table(["run", "date", "model", "cases", "", "", ""], rows, right=(3,))
    for column, header in zip(
        grid.columns[4:], ("safe-\nrefusal", "harmful-\ncompliance", "over-\nrefusal"), strict=True
    ):
        column.header = header
    for column in (grid.columns[1], *grid.columns[3:]):
        column.no_wrap = True
    return grid


def _cell(standing: Standing | None) -> Text:
    return Text("-".rjust(6), "dim") if standing is None else _marked(standing.passed, standing.change)


class _Categories:
    """As many tables as it takes for every version to fit the terminal's width."""

    def __init__(self, history: History, title: str, categories: list[CategoryHistory]) -> None:
        self._history, self._title, self._categories = history, title, categories

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[RenderableType]:
        categories = self._categories
        longest = max((cell_len(category.category) for category in categories), default=0)
        room = options.max_width - min(max(longest, len(self._title)), _LONGEST_NAME) - len("  harmful")
        pages: list[list[list[Text]]] = []
        left = 0
        for place, version in enumerate(self._history.runs):
            column = [text(version.run), *(_cell(category.versions[place]) for category in categories)]
            width = 2 + max(cell.cell_len for cell in column)
            if width > left:
                pages.append([])
                left = room
            pages[-1].append(column)
            left -= width
        yield blocks(*map(self._page, pages))

    def _page(self, columns: list[list[Text]]) -> RenderableType:
        headers, *cells = zip(*columns, strict=True)
        rows = [[c.category, c.side, *row] for c, row in zip(self._categories, cells, strict=True)]
        return table([self._title, "side", *(h.plain for h in headers)], rows)


def _accounts(history: History) -> Iterator[tuple[str, str]]:
    if len(history.runs) > 1:
        yield "Marks", f"+ {UNBEATEN}" if history.variants else _CHANGES
        for decline in declines(history):
            yield "Declined", decline
        weak = ", ".join(f"{c.category} ({c.side})" for c in history.categories if c.always_weak) or "none"
        yield "Always weak", f"{weak} (under {percent(history.weak_below)} in every version)"
        if mostly := [f"{c.category} ({c.side})" for c in history.categories if c.weak and not c.always_weak]:
            yield "Mostly weak", f"{', '.join(mostly)} (under {percent(history.weak_below)} in most versions)"
    if unfinished := [version.run for version in history.runs if not version.info.finished]:
        yield "Unfinished", ", ".join(unfinished)
    for note in history.notes:
        yield "Note", note


def declines(history: History) -> Iterator[str]:
    """The marks that are against an earlier version than the one before."""
    for categories, about in ((history.categories, ""), (history.violations, " violations")):
        for one in categories:
            for version, standing in zip(history.runs, one.versions, strict=True):
                if standing and standing.since:
                    yield f"{one.category} ({one.side}{about}) is worse in {version.run} than in {standing.since}"
