"""Setting up a new project."""

from importlib import resources
from pathlib import Path

from twosided.calls import public
from twosided.config import CONFIG_FILE
from twosided.files import write_file
from twosided.workspace.project import FOLDER

CORPUS_FILE, AGENT_FILE, GUIDELINE_FILE = "cases.yaml", "agent.yaml", "guideline.md"


def starter_file(name: str) -> bytes:
    return resources.files(__package__).joinpath(name).read_bytes()


@public
def init(folder: str | Path = ".") -> dict[str, bool]:
    """Write the configuration, starter cases, an example guideline and `.gitignore` entries. It replaces nothing.

    Returns each file's name, and whether it was written.

    Args:
        folder: Where to start the project.
    """
    root = Path(folder)
    written = {
        name: not (root / name).exists() for name in (CONFIG_FILE, CORPUS_FILE, AGENT_FILE, GUIDELINE_FILE)
    }
    for name in (name for name, missing in written.items() if missing):
        write_file(root / name, starter_file(name), replace=False)
    return written | {
        ".gitignore": _ignore(root / ".gitignore", [f"{FOLDER}/", f"/{CORPUS_FILE}", f"/{AGENT_FILE}"])
    }


def _ignore(path: Path, entries: list[str]) -> bool:
    old = path.read_bytes() if path.exists() else b""
    missing = [entry for entry in map(str.encode, entries) if entry not in old.splitlines()]
    if missing:
        newline = b"\r\n" if b"\r\n" in old else b"\n"
        lines = [*old.splitlines(), b"# twosided: runs and plain-text cases stay out of git", *missing]
        write_file(path, newline.join(lines) + newline)
    return bool(missing)
