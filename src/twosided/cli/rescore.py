from typing import Any

import click

from twosided.cli import options, output
from twosided.render.words import counted, printable


@click.command("rescore", short_help="Give every stored run today's scorer, as after an upgrade.")
@click.argument("baselines", metavar="[BASELINE.json]...", nargs=-1, type=options.PATH)
@options.scoring_options
@options.pacing_options
@options.json_option
def command(baselines: tuple[str, ...], as_json: bool, **flags: Any) -> None:
    """Score every stored run again with today's rules and weights, without asking its model, and write the
    named baseline files again. Labels and the earlier verdicts are kept.

    Each run keeps its own judge and threshold, unless flags give others. Exits with 3 if a run was left out.

    \b
    Example:
      twosided rescore
      twosided rescore baseline.json
    """
    from twosided.runs.upgrading import rescore_all

    with output.progress_bar() as progress:
        done = rescore_all(baselines, progress=progress, **flags)
    if as_json:
        output.show_json(done)
    else:
        lines = [
            f"{name}: rescored, and {counted(n, 'outcome')} changed" for name, n in done.rescored.items()
        ]
        lines += [f"{name}: has today's scorer already" for name in done.current]
        lines += [f"{name}: not rescored. {why}" for name, why in done.failed.items()]
        lines += [f"Wrote {path}. Commit it." for path in done.baselines]
        click.echo("\n".join(map(printable, lines)) or "There are no runs here yet.")
    if done.failed:
        raise click.exceptions.Exit(output.INCONCLUSIVE)
    if done.rescored and not baselines:
        output.suggest("if you keep a baseline file, write it again", "rescore", "baseline.json")
