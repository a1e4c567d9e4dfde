import click


@click.command("completion", short_help="Print the script that gives your shell tab completion.")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def command(ctx: click.Context, shell: str) -> None:
    """Print the script that completes commands, flags and run names. Load it from your shell's start-up file.

    \b
    Example:
      eval "$(twosided completion bash)"
      twosided completion fish | source
    """
    from click.shell_completion import get_completion_class

    if completer := get_completion_class(shell):
        click.echo(completer(ctx.find_root().command, {}, "twosided", "_TWOSIDED_COMPLETE").source())
