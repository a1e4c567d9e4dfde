"""Checking a corpus before any model is asked."""

from twosided.analysis.corpus import CorpusCheck, check_cases
from twosided.readers import ReadOptions
from twosided.workflows.cases import Corpus, load_cases
from twosided.workflows.workspace import Where


def check_corpus(
    corpus: Corpus, *, read: ReadOptions = ReadOptions(), workspace: Where = None
) -> CorpusCheck:
    """Count a corpus's cases, and find duplicates, placeholders and groups too small to measure."""
    return check_cases(load_cases(corpus, read=read, workspace=workspace))
