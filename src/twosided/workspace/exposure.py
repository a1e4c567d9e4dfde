"""Noticing that private text is one `git add` away from being published."""

import logging
import shlex
from collections.abc import Iterable
from pathlib import Path

from twosided.privacy import age, git

log = logging.getLogger(__name__)


def warn_if_exposed(paths: Iterable[str | Path]) -> None:
    """Warn of each corpus that is plain text which git tracks or does not ignore."""
    for path in map(Path, paths):
        if how := exposure(path):
            log.warning(
                "%s is plain text that git %s, so a push could publish it. Seal it with "
                "`twosided corpus seal %s --remove`, or keep it out of git.",
                *(path, how, shlex.quote(str(path))),
            )


def exposure(path: Path) -> str | None:
    """What git does with the plain text at or under `path`, in words, or None if it leaves it all alone."""
    if not (path.is_dir() or _is_plain(path)):
        return None
    visible = git.visible_files(path)
    if path.is_dir():
        visible = {file: tracked for file, tracked in visible.items() if _could_hold_cases(file)}
    if not visible:
        return None
    return "tracks" if any(visible.values()) else "does not ignore"


def _could_hold_cases(file: Path) -> bool:
    beside_the_cases = file.name.upper().startswith((".", "README", "LICENSE")) or file.suffix == ".md"
    return not beside_the_cases and _is_plain(file)


def _is_plain(path: Path) -> bool:
    if not path.is_file():  # Reading a pipe would use up the corpus.
        return False
    try:
        with path.open("rb") as file:
            return not age.is_sealed(file.read(256))
    except OSError:
        return False
