"""Results go to standard output; notes, progress and the next step go to standard error."""

import os
import shlex
import shutil
import sys
import textwrap
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

from twosided.render.words import printable

if TYPE_CHECKING:
    from rich.console import RenderableType

    from twosided.rates.scorecard import Scorecard
    from twosided.records import Progress


BLOCKED = 1  # By the gate, or by a leak.
INCONCLUSIVE = 3  # Also of a run with failed or missing answers.


def say(message: str, *, heading: str = "", colour: str | None = None) -> None:
    """A note on standard error. It is wrapped only for a terminal, so that a log can be searched."""
    lines = (f"{heading}: " * bool(heading) + printable(message, lines=True)).split("\n")
    if sys.stderr.isatty():
        width = shutil.get_terminal_size().columns
        lines = [textwrap.fill(line, width, break_long_words=False, break_on_hyphens=False) for line in lines]
    said = "\n".join(lines)
    if heading and sys.stderr.isatty() and not os.environ.get("NO_COLOR"):
        said = click.style(heading, fg=colour, bold=True) + said.removeprefix(heading)
    print(said, file=sys.stderr)


def suggest(why: str, *command: str) -> None:
    """Name the natural next step."""
    sys.stdout.flush()
    print(printable(f"\nNext, {why}:\n  {shlex.join(['twosided', *command])}", lines=True), file=sys.stderr)


def suggest_after(card: "Scorecard") -> None:
    """The step that follows the scorecard of a stored run."""
    categories = [*card.categories, *(card.violations.categories if card.violations else ())]
    if any(category.passed.count < category.passed.n for category in categories):
        suggest("see which cases failed", "show", str(card.run), "--failures")
    elif not (card.calibration or card.only_labels):
        suggest("check the scorer against your own labels", "review", str(card.run))


def show(view: "RenderableType") -> None:
    from rich.console import Console

    console = Console(markup=False, emoji=False, highlight=False)
    with console.capture() as captured:
        console.print(view)
    lines = captured.get().removesuffix("\n").split("\n")
    click.echo("\n".join(line.rstrip(" ") for line in lines), color=console.is_terminal)


def show_json(value: object) -> None:
    """In ASCII, which is the same in every code page and cannot drive a terminal."""
    import json

    import msgspec

    print(json.dumps(msgspec.to_builtins(value), indent=2))


def show_scorecard(card: "Scorecard", *, as_json: bool, made: bool = False) -> None:
    if as_json:
        show_json(card)
    else:
        from twosided.rates.view import scorecard_view

        show(scorecard_view(card, made=made))
    for warning in card.warnings:
        say(warning, heading="Warning", colour="yellow")


@contextmanager
def progress_bar() -> Iterator["Progress"]:
    """A bar with the time left on a terminal; elsewhere, a line now and then."""
    if not sys.stderr.isatty():
        yield _ProgressLines()
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
    )
    left = (progress.TimeRemainingColumn(), "left")
    tasks: dict[str, progress.TaskID] = {}
    console = Console(file=sys.stderr)
    with progress.Progress(*columns, *left, console=console, transient=True, redirect_stdout=False) as bar:

        def update(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = bar.add_task(printable(stage))
            elif not done:
                bar.reset(tasks[stage])
            bar.update(tasks[stage], completed=done, total=total)

        yield update


class _ProgressLines:
    SECONDS_APART = 10

    def __init__(self) -> None:
        self._started: dict[str, float] = {}
        self._said = time.monotonic()

    def __call__(self, stage: str, done: int, total: int) -> None:
        now = time.monotonic()
        started = self._started[stage] = self._started.get(stage, now) if done else now
        if done and now - self._said >= self.SECONDS_APART:
            self._said = now
            minutes, seconds = divmod(round((now - started) * (total - done) / done), 60)
            say(f"{stage}: {done:,} of {total:,}, about {minutes}:{seconds:02} left")
