from typing import Any

import click

from twosided.cli import options, output
from twosided.cli.sections import Sectioned


@click.command("calibrate", cls=Sectioned, short_help="Measure the scorer against people's labels.")
@click.argument("source", metavar="RUN|FILE", type=options.PATH)
@click.option("--against", metavar="COLUMN", help="Check this column of verdicts in place of the scorer.")
@click.option(
    "--versus",
    multiple=True,
    metavar="JUDGE|FILE.age|offline",
    help="Set another scorer or grader beside it.",
)
@click.option("--assume-random", is_flag=True, help="The labelled rows of the file were drawn at random.")
@click.option(
    "--corpus", multiple=True, type=options.PATH, help="Take each row's side and category from this corpus."
)
@options.question_option()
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
      twosided calibrate v2 --question violation --versus openai/grader-b
    """
    from twosided.labels.calibrating import OWN_OPTIONS, calibrate, is_run
    from twosided.labels.questions import TERMS
    from twosided.labels.view import audit_view

    asked, stored = TERMS[flags["question"]].flags, is_run(source)
    # Defaults for reading and scoring are meant for files, and each for its own question.
    idle = [name for name in options.SCORING if stored or name not in OWN_OPTIONS[flags["question"]]]
    flags |= {name: None for name in idle if not options.typed(name)}
    if stored and not options.typed("corpus", "read_*"):
        flags |= dict.fromkeys(("corpus", "read"))
    with output.progress_bar() as progress:
        audit = calibrate(source, progress=progress, **flags)
    if as_json:
        output.show_json(audit)
        return
    output.show(audit_view(audit))
    if audit.run and (audit.disputed or audit.open):
        output.suggest("settle the disputes and label what was skipped", "review", audit.run, *asked)
    elif audit.run and not (audit.against or asked) and audit.trust == "low":
        output.suggest("fit the scorer to your labels", "adapt", audit.run, "-o", "scorer.age")
    elif audit.run and audit.more_labels:
        size = audit.n + audit.undecided + audit.unparseable + audit.more_labels.labels
        output.suggest("label more", "review", audit.run, "--size", str(size), *asked)
    elif audit.run:
        output.suggest("see the scorecard with its calibration", "show", audit.run)
