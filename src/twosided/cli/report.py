from typing import Any

import click

from twosided.cli import options
from twosided.cli.compare import verdict_options
from twosided.cli.options import PATH
from twosided.cli.output import say


@click.command("report", short_help="Write one HTML file for a safety review.")
@click.argument(
    "runs", metavar="RUN...", nargs=-1, required=True, type=PATH, shell_complete=options.complete_run
)
@options.output_option("The .html file to write.")
@options.reveal_option("Add the text of the last run's failures, and the old answer of what got worse.")
@options.slice_options
@options.variants_option
@verdict_options
@options.partial_option
def command(runs: tuple[str, ...], output: str, reveal: bool, **flags: Any) -> None:
    """Write one self-contained page about the last RUN, with the others as its history, oldest first.

    Each is a run or a baseline file. The verdict is what `twosided compare` gives for the last two, and does
    not change the exit code. The key is needed only for --reveal, and for a column that is no tag.

    \b
    Example:
      twosided report v1 v2 -o report.html
      twosided report baseline.json v2 -o failures.html --reveal
      twosided report short long filtered --variants --by language -o v.html
    """
    from twosided.report.writing import write_report

    write_report(runs, output, reveal=reveal, **options.left_to_the_gate(flags))
    say(f"Wrote {output}." + " It has private text, unencrypted." * reveal + " Open it in a browser.")
