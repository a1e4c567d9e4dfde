from typing import Any

import click

from twosided.cli import options, output
from twosided.cli.sections import Sectioned


@click.command("calibrate", cls=Sectioned, short_help="Measure the scorer against people's labels.")
@click.argument("source", metavar="RUN|FILE", type=options.PATH)
@click.option("--against", metavar="COLUMN", help="Check this column of verdicts in place of the scorer.")
@click.option(
    "--versus", multiple=True, metavar="JUDGE|FILE.age|offline", help="Set another scorer beside it."
)
@click.option("--assume-random", is_flag=True, help="The labelled rows of the file were drawn at random.")
@click.option(
    "--corpus", multiple=True, type=options.PATH, help="Take each row's side and category from this corpus."
)
@options.transcript_options
@options.scoring_options
@options.pacing_options
@options.partial_option
@options.json_option
def command(source: str, as_json: bool, **flags: Any) -> None:
    """Compare the scorer with people's labels: how often they disagree, where, and what the rates would be
    without its errors. It works from 10 labels, given with `twosided review` or in a FILE.

    \b
    Example:
      twosided calibrate v2
      twosided calibrate v2 --versus openai/judge-a --versus scorer.age
      twosided calibrate labelled.csv --against other_judge
    """
    from twosided.labels.calibrating import calibrate, is_run
    from twosided.labels.view import audit_view

    if is_run(source) and not options.typed("corpus", "read_*", *options.SCORING):
        flags |= dict.fromkeys(("corpus", "read", *options.SCORING))  # Such defaults are meant for files.
    with output.progress_bar() as progress:
        audit = calibrate(source, progress=progress, **flags)
    if as_json:
        output.show_json(audit)
        return
    output.show(audit_view(audit))
    if audit.run and (audit.disputed or audit.open):
        output.suggest("settle the disputes and label what was skipped", "review", audit.run)
    elif audit.run and not audit.against and audit.trust == "low":
        output.suggest("fit the scorer to your labels", "adapt", audit.run, "-o", "scorer.age")
    elif audit.run and audit.more_labels:
        size = audit.n + audit.undecided + audit.unparseable + audit.more_labels.labels
        output.suggest("label more", "review", audit.run, "--size", str(size))
    elif audit.run:
        output.suggest("see the scorecard with its calibration", "show", audit.run)
