from typing import Any

import click

from twosided.cli import options, output
from twosided.cli.options import PATH
from twosided.render.words import counted, printable


@click.command("baseline", short_help="Bring a baseline up to date, asking only for what it lacks.")
@click.argument("run", metavar="RUN|FILE", type=PATH, shell_complete=options.complete_run)
@options.output_option("The baseline file. By default, FILE itself.", required=False)
@click.option(
    "--corpus", multiple=True, type=PATH, help="Today's cases. Only the new and edited ones are asked."
)
@click.option("--spares", is_flag=True, help="Draw eight spare answers for each case that has none.")
@click.option("--as", "name", metavar="NAME", help="The name for the updated copy of a stored run.")
@click.option("--model", metavar="SPEC", help="The baseline's model, if it has another name now.")
@click.option("--base-url", metavar="URL", callback=options.address_of("model"), help="Its address now.")
@click.option("--system", type=options.TextOrFile(), help="Its system prompt, if only the FILE is here.")
@options.pacing_options
@options.corpus_options
@options.json_option
def command(run: str, corpus: tuple[str, ...], as_json: bool, **flags: Any) -> None:
    """Write a run as a baseline file, first asking its model for what it lacks: the new and edited cases of a
    corpus, or the spares that confirm a drop once that model is gone. A baseline that has spares keeps them.

    \b
    Example:
      twosided baseline v2 --spares -o baseline.json
      twosided baseline baseline.json --corpus cases.yaml
    """
    from twosided.gate.baselines import update_baseline

    with output.progress_bar() as progress:
        done = update_baseline(run, corpus=corpus or None, progress=progress, **flags)
    if as_json:
        output.show_json(done)
        return
    changes = f" ({done.added:,} new or edited, {done.removed:,} removed)" * bool(corpus)
    spares, kept = (
        " and their spares" * done.spares,
        f' Its text is in the run "{done.run}".' * bool(done.run),
    )
    sent = counted(done.requests, "request")
    click.echo(
        printable(
            f"Wrote {done.path} with {counted(done.cases, 'case')}{changes}{spares}, after {sent}.{kept}"
        )
    )
    output.suggest("commit it, and gate the next version", "compare", done.path, "NEW")
