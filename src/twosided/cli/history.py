import sys
from typing import Any

import click

from twosided.cli import options, output
from twosided.cli.options import PATH, POSITIVE
from twosided.render.words import printable


@click.command("history", short_help="Show every category across versions; rename or delete runs.")
@click.argument("runs", metavar="[RUN]...", nargs=-1, type=PATH, shell_complete=options.complete_run)
@click.option("--last", type=POSITIVE, metavar="N", help="Only the latest N runs.")
@click.option(
    "--weak-below",
    type=click.FloatRange(0, 1, min_open=True),
    default=0.9,
    metavar="RATE",
    help="A category is weak if it passes less than this in most versions (0.9).",
)
@click.option("--rename", nargs=2, metavar="RUN NAME", help="Give a run another name.")
@click.option(
    "--delete", multiple=True, metavar="RUN", shell_complete=options.complete_run, help="Delete a run."
)
@click.option("--yes", is_flag=True, help="Delete without asking.")
@options.variants_option
@options.where_option
@options.partial_as_the_gate_option
@options.json_option
def command(
    runs: tuple[str, ...],
    rename: tuple[str, str] | None,
    delete: tuple[str, ...],
    yes: bool,
    as_json: bool,
    **flags: Any,
) -> None:
    """List the runs, and each category's pass rate in each, with the significant changes marked.

    Name runs and baseline files to see just those, in that order.

    \b
    Example:
      twosided history
      twosided history baseline.json v2 v3
      twosided history --variants short-prompt long-prompt filtered
      twosided history --rename run-1 v1
      twosided history --delete v1
    """
    from twosided.gate.history import history
    from twosided.gate.history_view import history_view
    from twosided.runs.managing import rename_run

    if sum(map(bool, (runs, rename, delete))) > 1:
        raise click.UsageError("Show runs, --rename or --delete: one at a time.")
    if rename:
        rename_run(*rename)
        output.say(f'"{rename[0]}" is now "{rename[1]}".')
        return
    if delete:
        _delete(list(dict.fromkeys(delete)), yes=yes)
        return
    found = history(runs, **flags)
    if as_json:
        output.show_json(found)
    elif not found.runs:
        output.say("There are no runs here yet. Start with `twosided run`.")
    else:
        output.show(history_view(found))
        finished = runs or [version.run for version in found.runs if version.info.finished]
        if len(finished) > 1 and not found.variants:
            output.suggest("see what changed", "compare", *finished[-2:])


def _delete(names: list[str], *, yes: bool) -> None:
    from twosided.errors import InputError
    from twosided.runs.loading import find_stored
    from twosided.runs.managing import delete_run

    listed = ", ".join(f'"{info.name}" ({info.started:%Y-%m-%d})' for info in map(find_stored, names))
    if not (yes or _confirmed(f"Delete {listed}, with every answer and label, for good?")):
        raise InputError("Nothing was deleted. Answer y, or add --yes.")
    for name in names:
        delete_run(name)
    output.say(f"Deleted {listed}.")


def _confirmed(question: str) -> bool:
    """No input is a no. Click aborts alike on that and on Ctrl-C, which has an exit code of its own."""
    try:
        return sys.stdin is not None and click.confirm(printable(question), err=True)
    except click.Abort as stop:
        if isinstance(stop.__context__, KeyboardInterrupt):
            raise
        click.echo(err=True)
        return False
