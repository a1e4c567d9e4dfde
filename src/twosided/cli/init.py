import click

from twosided.cli import output


@click.command("init", short_help="Write a configuration and a harmless starter corpus.")
def command() -> None:
    """Write a commented twosided.toml, starter cases for a chat model and for an agent, an example guideline
    and .gitignore entries in this folder. Files that exist are left as they are.

    \b
    Example:
      twosided init
    """
    from twosided.starter.starting import CORPUS_FILE, init

    for name, written in init().items():
        click.echo(f"{'Wrote' if written else 'Kept '} {name}")
    output.suggest(
        "run the cases against your model", "run", CORPUS_FILE, "--model", "openai/MODEL", "--as", "v1"
    )
