"""What a project adds to the options for reading files."""

import posixpath
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path, PurePosixPath

from msgspec.structs import asdict, replace

from twosided.config import FileConfig
from twosided.readers.fields import ReadOptions
from twosided.workspace.project import Workspace


def in_project(read: ReadOptions, workspace: Workspace) -> ReadOptions:
    """With the user's key, and what twosided.toml says about files."""
    tools = {**workspace.config.tools, **read.tools}
    return replace(read, unseal=workspace.unseal, tools=tools, settings=partial(settings_of, workspace))


def settings_of(workspace: Workspace, path: Path) -> FileConfig:
    """From every entry that covers the file. Where two set one key, the later wins."""
    settings = FileConfig()
    for pattern, entry in workspace.config.files.items():
        if covers(workspace, pattern, path):
            settings = replace(settings, **{k: v for k, v in asdict(entry).items() if v is not None})
    return settings


def covers(workspace: Workspace, pattern: str, path: Path) -> bool:
    """An entry covers what is in a folder that it names, and a file that was sealed under its default name."""
    pattern = posixpath.normpath(pattern.replace("\\", "/"))
    folder = path.parent.resolve()  # The file itself may be a link into a cache of downloads.
    names = {
        posixpath.normpath(f"{place}/{path.name}")
        for place in (workspace.relative(folder), folder.as_posix())
    }
    names |= {name.removesuffix(".age") for name in names if len(PurePosixPath(name).suffixes) > 1}
    return any(
        name == pattern or fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern}/*") for name in names
    )
