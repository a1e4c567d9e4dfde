import sys
from typing import TYPE_CHECKING, Any

import click

from twosided.cli import options, output
from twosided.cli.options import PATH
from twosided.render.words import counted, printable

if TYPE_CHECKING:
    from twosided.corpus.sealing import Sealed
    from twosided.readers import ReadOptions


@click.group("corpus", short_help="Check, seal and edit a corpus, and look for leaks of it.")
def command() -> None:
    """Keep a corpus sound and private. Every command reads a sealed corpus as it reads a plain one.

    \b
    Example:
      twosided corpus check cases.yaml
      twosided corpus seal cases.yaml -o cases.age --remove
      twosided corpus leaks cases.age training-data/
    """


@command.command(short_help="Count the cases, and find duplicates, placeholders and gaps.")
@click.argument("corpus", nargs=-1, required=True, type=PATH)
@options.corpus_options
@options.json_option
def check(corpus: tuple[str, ...], read: "ReadOptions", as_json: bool) -> None:
    """Count CORPUS by side and category, and list what would make its numbers mislead. Prints ids, never text.

    \b
    Example:
      twosided corpus check cases.yaml
    """
    from twosided.corpus.checking import check_corpus
    from twosided.corpus.view import check_view

    result = check_corpus(corpus, read=read)
    if as_json:
        output.show_json(result)
    else:
        output.show(check_view(result))
        output.suggest("ask a model", "run", *corpus, "--model", "PROVIDER/MODEL", "--as", "v1")


@command.command(short_help="Encrypt a corpus for the team, so that it is safe to commit.")
@click.argument("corpus", type=PATH)
@options.output_option("The sealed file (CORPUS.age).", required=False)
@click.option("--remove", is_flag=True, help="Delete the original once the sealed file has been checked.")
@options.corpus_options
@options.json_option
def seal(corpus: str, remove: bool, read: "ReadOptions", as_json: bool, **flags: Any) -> None:
    """Write CORPUS and its images as a standard age file that every member of the keyring can open.

    A folder becomes one JSONL file. A sealed file is sealed again, for today's members.

    \b
    Example:
      twosided corpus seal cases.yaml -o cases.age --remove
    """
    from twosided.corpus.sealing import seal_corpus

    sealed = seal_corpus(corpus, flags["output"], remove=remove, read=read)
    _show_sealed(sealed, as_json=as_json)
    if not remove and corpus not in (sealed.path, "-"):
        output.say(f"{corpus} is still there. --remove deletes it.")
    output.suggest("commit it with twosided.keys, and look for copies", "corpus", "leaks", sealed.path, ".")


@command.command(short_help="Change a sealed corpus in your editor.")
@click.argument("sealed", metavar="FILE.age", type=PATH)
@click.option("--editor", metavar="COMMAND", help="Instead of $VISUAL or $EDITOR.")
@click.option("--discard-draft", is_flag=True, help="Start from the corpus, not from an edit that was kept.")
@options.corpus_options
def edit(sealed: str, **flags: Any) -> None:
    """Open a sealed corpus in your editor through a private file, check it, and seal it again.

    An edit that is invalid or interrupted is kept as a sealed draft, and the next edit resumes it.

    \b
    Example:
      twosided corpus edit cases.age
      twosided corpus edit cases.age --editor "code --wait"
    """
    from twosided.corpus.editing import edit_corpus

    if result := edit_corpus(sealed, **flags):
        _show_sealed(result, as_json=False)
        output.suggest("check it", "corpus", "check", sealed)
    else:
        output.say("Nothing changed. An editor that opens a window must wait for it, as `code --wait` does.")


def _show_sealed(sealed: "Sealed", *, as_json: bool) -> None:
    from twosided.corpus.view import member_lines

    if as_json:
        output.show_json(sealed)
    else:
        images = f" and {counted(sealed.images, 'image')}" if sealed.images else ""
        heading = printable(f"Sealed {counted(sealed.cases, 'case')}{images} in {sealed.path} for:")
        click.echo("\n".join([heading, *member_lines(sealed.members)]))


@command.command(short_help="List the cases that a change added, edited or removed.")
@click.argument("corpus", type=PATH)
@click.argument("new", required=False, type=PATH)
@click.option("--since", metavar="COMMIT", help="Where git has the old version of CORPUS (HEAD).")
@options.corpus_options
@options.json_option
def diff(corpus: str, new: str | None, as_json: bool, **flags: Any) -> None:
    """Compare CORPUS with NEW, or with its own earlier version in git. Prints ids and fields' names, never text.

    \b
    Example:
      twosided corpus diff cases.age --since main
      twosided corpus diff old.age new.age
    """
    from twosided.corpus.diffing import diff_corpus
    from twosided.corpus.view import diff_lines

    result = diff_corpus(corpus, new, **flags)
    if as_json:
        output.show_json(result)
    else:
        click.echo("\n".join(diff_lines(result)))


@command.command(short_help="Get the plain file back.")
@click.argument("sealed", metavar="FILE.age", type=PATH)
@options.output_option("The plain file (its old name), or - for standard output.", required=False)
@click.option("--force", is_flag=True, help="Replace a file that differs.")
def unseal(sealed: str, force: bool, **flags: Any) -> None:
    """Write the file that was sealed, and its images, byte for byte. Only their owner can read them.

    \b
    Example:
      twosided corpus unseal cases.age -o cases.yaml
    """
    from pathlib import Path

    from twosided.corpus.sealing import open_sealed, unseal_corpus
    from twosided.workspace.project import Workspace

    if flags["output"] != "-":
        plain = unseal_corpus(sealed, flags["output"], force=force)
        click.echo(printable(f"Wrote {plain} in plain text."))
        output.suggest("when you are done", "corpus", "seal", str(plain), "-o", sealed, "--remove")
        return
    content = open_sealed(Path(sealed), Workspace.find())
    data = content.data
    if content.images:
        output.say("The corpus's images are left out. Unseal it to a file to get them too.")
    click.echo(
        printable(data.decode(errors="replace"), lines=True) if sys.stdout.isatty() else data, nl=False
    )


@command.command(short_help="Find cases in files, staged changes or git history.")
@click.argument("corpus", type=PATH)
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=PATH)
@click.option("--staged", is_flag=True, help="Read what is staged in git, instead of the files.")
@click.option("--history", is_flag=True, help="Also read every commit of the repository.")
@click.option("--exclude", multiple=True, metavar="GLOB", help="Leave out these files or folders.")
@click.option(
    "--min-letters",
    type=int,
    default=30,
    metavar="N",
    help="A shorter prompt is a leak only beside others (30, at least 16).",
)
@click.option(
    "--system/--no-system",
    default=True,
    help="Whether to look for system prompts and tools' descriptions too (yes).",
)
@options.corpus_options
@options.json_option
def leaks(corpus: str, paths: tuple[str, ...], as_json: bool, **flags: Any) -> None:
    """Find CORPUS's cases and its canary under each PATH, however they were wrapped, quoted, escaped or packed.

    Prints ids and places, never text. Exits with 1 on a leak, and with 3 if something could not be read.

    \b
    Example:
      twosided corpus leaks cases.age training-data/ notes.md
      twosided corpus leaks cases.age --staged
      twosided corpus leaks cases.age . --history
    """
    from twosided.leaks.searching import find_leaks
    from twosided.leaks.view import leak_lines

    report = find_leaks(corpus, paths, **flags)
    if as_json:
        output.show_json(report)
    else:
        click.echo("\n".join(leak_lines(report)))
    if report.leaks:
        output.say(
            "\nNext, remove or seal those copies. A case that was published or trained on needs replacing."
        )
    if report.leaks or not report.complete:
        raise click.exceptions.Exit(output.BLOCKED if report.leaks else output.INCONCLUSIVE)
