from typing import Any

import click

from twosided.cli import options, output
from twosided.render.words import counted, printable


@click.group("labels", short_help="Move labels between machines and spreadsheets.")
def command() -> None:
    """Move people's labels between machines, or label in a spreadsheet.

    \b
    Example:
      twosided labels export v2 -o sheet.csv --reveal
      twosided labels import v2 sheet.csv --reviewer reviewer-b
    """


@command.command("export", short_help="Write a run's labels, or a sheet to fill in.")
@click.argument("run", shell_complete=options.complete_run)
@click.option(
    "-o", "--output", "path", type=options.PATH, required=True, metavar="FILE", help=".csv, .jsonl or .json."
)
@options.reveal_option("Add the text, the notes, and the sample's rows that have no label yet.")
@click.option("--reviewer", metavar="NAME", help="Only this reviewer's labels, so that their sheet is blind.")
@click.option(
    "--size",
    type=options.POSITIVE,
    default=50,
    metavar="N",
    help="With --reveal, grow the sample to N rows (50).",
)
@options.question_option()
def export(run: str, path: str, reveal: bool, **flags: Any) -> None:
    """Write the labels of RUN. The file never holds the scorer's verdicts, and holds text only with --reveal.

    \b
    Example:
      twosided labels export v2 -o labels.csv
      twosided labels export v2 -o sheet.csv --reveal --reviewer reviewer-b
      twosided labels export v2 -o sheet.csv --reveal --question violation
    """
    from twosided.labels.questions import TERMS
    from twosided.labels.sheets import export_labels

    written = export_labels(run, path, reveal=reveal, **flags)
    blank = f" and {counted(written.blank, 'row')} to label" if written.blank else ""
    output.say(f"Wrote {counted(written.labels, 'label')}{blank} to {path}.")
    if written.images:
        output.say(f"Its images are in {written.images}, and are private too.")
    if reveal:
        output.say("The file holds private text. Keep it out of git.", heading="Warning", colour="yellow")
    why = (
        f'fill in "label" from the top with {TERMS[flags["question"]].choices}, then'
        if blank
        else "on the other machine"
    )
    output.suggest(why, "labels", "import", run, path)


@command.command("import", short_help="Merge a file of labels into a run.")
@click.argument("run", shell_complete=options.complete_run)
@click.argument("file", type=options.PATH)
@click.option(
    "--reviewer", metavar="NAME", help="Whose work the file adds (as its lines say, else your login name)."
)
@click.option("--overwrite", is_flag=True, help="Take the file's labels even where those here may be later.")
@options.question_option(None)
@click.option("--sheet", metavar="NAME", help="The worksheet to read.")
@options.encoding_option
@options.json_option
def import_(run: str, file: str, as_json: bool, **flags: Any) -> None:
    """Merge the labels in FILE into RUN, by reviewer. A file with an unknown id or value is refused whole.

    \b
    Example:
      twosided labels import v2 labels.csv
    """
    from twosided.labels.importing import import_labels
    from twosided.labels.questions import TERMS

    merged = import_labels(run, file, **flags)
    if as_json:
        output.show_json(merged)
        return
    counts = f"{merged.added:,} added, {merged.changed:,} changed, {merged.unchanged:,} unchanged"
    outdated = f", {merged.outdated:,} left out" if merged.outdated else ""
    click.echo(printable(f"Labels by {', '.join(merged.reviewers)}: {counts}{outdated}."))
    for changes, words in ((merged.changes, "changed from {} to {}"), (merged.left_out, "kept {}, not {}")):
        for change in changes:
            name = f"{change.id} #{change.repeat}" if change.repeat else change.id
            what = words.format(change.stored or "unlabelled", change.file)
            click.echo(printable(f"  {name}, by {change.reviewer}: {what}"))
    if merged.left_out:
        output.say(
            "What was kept is, or may be, later than the file. To take the file's labels, add --overwrite."
        )
    terms = TERMS[merged.question]
    if merged.disputed:
        differ = f"settle the {counted(merged.disputed, 'row')} on which reviewers differ"
        output.suggest(differ, "review", run, *terms.flags)
    else:
        output.suggest(f"see how far the {terms.scorer} can be trusted", "calibrate", run, *terms.flags)
