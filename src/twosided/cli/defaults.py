"""`[defaults.COMMAND]` in twosided.toml, as Click's defaults."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from twosided.cli.options import TextOrFile
from twosided.errors import InputError
from twosided.workspace.project import Workspace

_NEVER_BY_DEFAULT = {"reveal", "yes", "accept-corpus-change", "where"}


def default_map(ctx: click.Context, root: click.Group, workspace: Workspace) -> dict[str, Any]:
    return _translate(ctx, root, workspace.config.defaults, "defaults", workspace.root)


def _translate(
    ctx: click.Context, command: click.Command, table: Mapping[str, Any], where: str, root: Path
) -> dict[str, Any]:
    """From flags as they are typed to the names of their parameters."""
    flags = {opt.lstrip("-").replace("_", "-"): param for param in command.params for opt in param.opts}
    defaults: dict[str, Any] = {}
    for key, value in table.items():
        if (
            isinstance(command, click.Group)
            and isinstance(value, dict)
            and (inner := command.get_command(ctx, key))
        ):
            defaults[key] = _translate(ctx, inner, value, f"{where}.{key}", root)
            continue
        param = flags.get(key.replace("_", "-"))
        if param is None or param.name is None:
            known = command.list_commands(ctx) if isinstance(command, click.Group) else flags
            raise InputError(f'twosided.toml, [{where}]: there is no "{key}". Use one of {", ".join(known)}.')
        if key.replace("_", "-") in _NEVER_BY_DEFAULT:
            raise InputError(f"twosided.toml, [{where}]: --{key} cannot be a default. Type it each time.")
        if param.multiple or param.nargs == -1:
            values = value if isinstance(value, list) else [value]
            defaults[param.name] = [_anchored(item, param, root, where) for item in values]
        else:
            defaults[param.name] = _anchored(value, param, root, where)
    return defaults


def _anchored(value: object, param: click.Parameter, root: Path, where: str) -> str:
    """As if typed, so that it is checked as a flag is. Paths start from twosided.toml's folder."""
    if isinstance(value, list | dict):
        raise InputError(f"twosided.toml, [{where}]: {param.opts[0]} takes one value.")
    typed = str(value)
    if isinstance(param.type, TextOrFile) and typed.startswith("@"):
        return f"@{root / typed[1:]}"
    # A run's name is typed where a file's could be, and stays a name.
    if (
        isinstance(param.type, click.Path)
        and root != Path.cwd()
        and (Path(typed).suffix[1:].isalpha() or (root / typed).exists())
    ):
        return str(root / typed)
    return typed
