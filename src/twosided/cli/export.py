from typing import TYPE_CHECKING

import click

from twosided.cli import options
from twosided.cli.options import PATH
from twosided.cli.output import say, suggest
from twosided.render.words import only

if TYPE_CHECKING:
    from twosided.records import Partial


@click.command("export", short_help="Write a run as a baseline, as rows, or sealed whole.")
@click.argument("run", type=PATH, shell_complete=options.complete_run)
@click.argument("more", metavar="[RUN]...", nargs=-1, type=PATH, shell_complete=options.complete_run)
@options.output_option("What to write: .json, .csv, .jsonl or .age.")
@options.reveal_option("Put the text and the corpus's other columns in the .csv or .jsonl.")
@options.where_option
@options.partial_option
def command(
    run: str, more: tuple[str, ...], output: str, reveal: bool, where: tuple[str, ...], partial: "Partial"
) -> None:
    """Write RUN to a file, whose suffix says what for.

    \b
      .json          a baseline to commit: outcomes, and no text
      .csv, .jsonl   a row for each request of each RUN, for a spreadsheet
      .age           the whole run with its text, sealed for the keyring's members

    \b
    Example:
      twosided export v1 -o baseline.json
      twosided export v1 v2 -o rows.csv --where language=de
      twosided export v2 -o run.age
    """
    from twosided.runs.exporting import export_run

    export_run([run, *more], output, where=where, reveal=reveal, partial=partial)
    say(
        f"Wrote {output}"
        + f", {only(where)}" * bool(where)
        + "."
        + " It has private text, unencrypted." * reveal
    )
    if output.lower().endswith(".json"):
        suggest("commit it, and gate the next version", "compare", output, "NEW")
    elif output.lower().endswith(".age"):
        suggest("on a member's machine", "import", output)
