import click

from twosided.cli import output
from twosided.cli.options import PATH


@click.command("import", short_help="Store a run that was sealed on another machine.")
@click.argument("file", metavar="FILE.age", type=PATH)
@click.option("--as", "name", metavar="NAME", help="Store it under another name.")
def command(file: str, name: str | None) -> None:
    """Store a run that `twosided export RUN -o FILE.age` sealed, with its text, labels and confirmations.

    \b
    Example:
      twosided import run.age
      twosided import run.age --as nightly-12
    """
    from twosided.runs.exporting import import_run

    info = import_run(file, name=name)
    output.say(f'Imported "{info.name}".')
    output.suggest("read what failed", "show", info.name, "--failures", "--reveal")
