"""Checking a corpus before any model is asked."""

import logging
from glob import glob

from msgspec.structs import replace

from twosided.calls import public
from twosided.corpus.flaws import CorpusCheck, check_cases
from twosided.corpus.loading import Corpus, load_cases
from twosided.readers import ReadOptions
from twosided.workspace.project import Where, Workspace

log = logging.getLogger(__name__)


@public
def check_corpus(
    corpus: Corpus, *, read: ReadOptions = ReadOptions(), workspace: Where = None
) -> CorpusCheck:
    """Count a corpus's cases, and find duplicates, placeholders and groups too small to measure.

    Args:
        corpus: A file or folder of cases, plain or sealed; several of them; or the cases themselves.
    """
    space = Workspace.find(workspace)
    for pattern in space.config.files:
        if not any(glob(f"{pattern}{end}", root_dir=space.root, recursive=True) for end in ("", ".age")):  # noqa: PTH207
            log.warning('twosided.toml has [files."%s"], which matches no file.', pattern)
    cases = load_cases(corpus, read=replace(read, number_rows=False), workspace=space)
    if unnamed := sum(not case.id for case in cases):
        log.warning(
            "%d of the cases have no id, so they are numbered here by position, and a run names them by a keyed "
            "hash. Add an id column to find them again in your file.",
            unnamed,
        )
    return check_cases([case if case.id else replace(case, id=str(n)) for n, case in enumerate(cases, 1)])
