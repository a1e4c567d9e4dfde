import click

from twosided.cli.main import twosided


def command_paths(command=twosided, path=()):
    """Every command and group, as the words that name it."""
    yield path
    if isinstance(command, click.Group):
        ctx = click.Context(command)
        for name in command.list_commands(ctx):
            yield from command_paths(command.get_command(ctx, name), (*path, name))
