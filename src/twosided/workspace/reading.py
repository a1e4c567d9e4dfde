"""What a project adds to the options for reading files."""

from msgspec.structs import replace

from twosided.readers.fields import ReadOptions
from twosided.workspace.project import Workspace


def in_project(read: ReadOptions, workspace: Workspace) -> ReadOptions:
    """With the user's key, and what twosided.toml says about files."""
    return replace(read, unseal=workspace.unseal, tools={**workspace.config.tools, **read.tools})
