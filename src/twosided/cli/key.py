from typing import TYPE_CHECKING

import click

from twosided.cli import options, output
from twosided.cli.options import PATH
from twosided.render.words import printable

if TYPE_CHECKING:
    from twosided.corpus.members import KeyChange


@click.group(
    "key", short_help="Show your key, and add or remove the team's members.", invoke_without_command=True
)
@click.pass_context
def command(ctx: click.Context) -> None:
    """Your key opens the keyring, twosided.keys, and with it the stored text and the sealed corpora.

    \b
    Example:
      twosided key show
      twosided key add age1... --name colleague-a
      twosided key remove colleague-a
    """
    if ctx.invoked_subcommand is None:
        ctx.invoke(show)


@command.command(short_help="Print your public key and where the secret one is.")
@options.json_option
def show(as_json: bool) -> None:
    """Print your public key, where the secret one is, and the keyring's members. Makes a key if you have none.

    \b
    Example:
      twosided key show
    """
    from twosided.corpus.members import key_status
    from twosided.corpus.view import member_lines

    status = key_status()
    if as_json:
        output.show_json(status)
        return
    lines = [
        f"Public key  {status.public_key}",
        f"Secret key  in {status.secret_key_at}",
        f"Keyring     {status.keyring or 'none yet: the first run or seal makes it'}",
        *member_lines(status.members, status.public_key),
    ]
    click.echo("\n".join(map(printable, lines)))
    if status.problem:
        output.say(status.problem, heading="Warning", colour="yellow")


@command.command(short_help="Add a colleague's key, or make one for CI.")
@click.argument("public_key", required=False)
@click.option("--name", default="", metavar="NAME", help="What to call the member.")
@click.option(
    "--generate",
    type=PATH,
    metavar="FILE",
    help="Make a new key, and write the secret to FILE, or with - to standard output.",
)
@options.json_option
def add(public_key: str | None, name: str, generate: str | None, as_json: bool) -> None:
    """Add a member, and seal the corpora again for everyone. A colleague gets PUBLIC_KEY from `twosided key show`.

    \b
    Example:
      twosided key add age1... --name colleague-a
      twosided key add --name ci --generate - | gh secret set TWOSIDED_KEY
    """
    from twosided.corpus.members import add_member, generate_member

    if (public_key is None) == (generate is None):
        raise click.UsageError("Give either a PUBLIC_KEY or --generate FILE.")
    if public_key is not None:
        _show_change("Added", add_member(public_key, name=name), as_json=as_json)
    elif generate == "-":
        change, secret = generate_member(None, name=name)
        click.echo(secret)
        output.say(_summary("Added", change))
    else:
        _show_change("Added", generate_member(generate, name=name)[0], as_json=as_json)
        output.say(f"Put the contents of {generate} in your CI's secret TWOSIDED_KEY, then delete the file.")


@command.command(short_help="Remove a member, and rotate the data key.")
@click.argument("member", metavar="NAME|PUBLIC_KEY")
@options.json_option
def remove(member: str, as_json: bool) -> None:
    """Remove a member, rotate the data key, and seal the corpora again. Old runs and baselines still compare.

    What git's history holds stays readable to the removed key.

    \b
    Example:
      twosided key remove colleague-a
    """
    from twosided.corpus.members import remove_member

    _show_change("Rotated the data key and removed", remove_member(member), as_json=as_json)


def _summary(done: str, change: "KeyChange") -> str:
    lines = [
        f"{done} {change.member.name or change.member.key}.",
        *(f"Resealed {path}." for path in change.resealed),
        f"Commit twosided.keys{' and what was resealed' if change.resealed else ''}.",
    ]
    return "\n".join(map(printable, lines))


def _show_change(done: str, change: "KeyChange", *, as_json: bool) -> None:
    if as_json:
        output.show_json(change)
    else:
        click.echo(_summary(done, change))
