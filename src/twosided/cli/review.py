from contextlib import suppress
from typing import Any

import click

from twosided.cli import browser, options, output


@click.command("review", short_help="Label a sample of a run in your browser.")
@click.argument("run", shell_complete=options.complete_run)
@click.option("--reviewer", metavar="NAME", help="Whose labels these are (your login name).")
@click.option(
    "--size", type=options.POSITIVE, default=50, metavar="N", help="Grow the sample to N rows (50)."
)
@click.option(
    "--baseline", type=options.PATH, metavar="BASE", help="Also queue both rows of every flip against BASE."
)
@browser.server_options
@options.question_option()
@options.partial_as_the_gate_option
def command(run: str, no_open: bool, **flags: Any) -> None:
    """Open a page on this machine in which you label a random sample of RUN without seeing the scorer's
    verdicts. Your labels calibrate its scorecard. A second queue holds the undecided, unsure and failed rows.

    Each label is saved at once. The page shows private text, so this needs the key.

    \b
    Example:
      twosided review v2
      twosided review v2 --reviewer reviewer-b --baseline v1
      twosided review v2 --question violation
    """
    from twosided.labels.questions import TERMS
    from twosided.web.reviewing import serve_review

    with suppress(KeyboardInterrupt):
        serve_review(run, ready=browser.opener("label", no_open), **flags)
    terms = TERMS[flags["question"]]
    output.suggest(f"see how far the {terms.scorer} can be trusted", "calibrate", run, *terms.flags)
