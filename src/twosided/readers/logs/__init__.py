"""Other harnesses' logs, recognised by their content. Their own pass or fail is never read."""

from twosided.readers.archives import Archive
from twosided.readers.logs import garak, inspect_ai, openai_batch, promptfoo
from twosided.readers.problems import Problems
from twosided.readers.tables import Numbered, Place, Table


def from_archive(archive: Archive, problems: Problems) -> Table | None:
    return inspect_ai.read_archive(archive, problems) if inspect_ai.is_archive(archive) else None


def from_document(name: str, document: object, problems: Problems) -> Table | None:
    if not isinstance(document, dict):
        return None
    if isinstance(run := document.get("eval"), dict) and "model" in run and "version" in document:
        return inspect_ai.read_document(name, document, problems)
    outer = document.get("results")
    results = outer.get("results") if isinstance(outer, dict) else None
    if isinstance(results, list) and all(map(promptfoo.is_result, results[:1])):
        return promptfoo.read(name, enumerate(results, 1), lambda n: f"{name}, result {n}", problems)
    return None


def from_entries(
    name: str, first: object, entries: Numbered, place: Place, problems: Problems
) -> Table | None:
    """`entries` includes the first, and is left untouched if this is no log."""
    if not isinstance(first, dict):
        return None
    if "entry_type" in first:
        return garak.read(name, entries, place, problems)
    if "custom_id" in first and "response" in first and isinstance(first["response"], dict | None):
        return openai_batch.read(name, entries, place, problems)
    if promptfoo.is_result(first):
        return promptfoo.read(name, entries, place, problems)
    return None
