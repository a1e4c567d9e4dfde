"""Whether a file has the columns that are needed, which is said once and not for each row."""

import difflib
import logging
from collections.abc import Mapping

from twosided.errors import InputError
from twosided.readers.fields import FIELDS, LABEL, SIDE, describe_columns
from twosided.readers.layout import Layout
from twosided.readers.options import ReadOptions
from twosided.readers.tables import Table

log = logging.getLogger(__name__)


def check_columns(
    table: Table, layout: Layout, mapping: Mapping[str, str], options: ReadOptions, *, answered: bool
) -> None:
    def missing(what: str, fix: str) -> InputError:
        return InputError(f"{table.name} has no {what}. {fix} {describe_columns(table.header)}".strip())

    for field, column in mapping.items():
        if column and column not in layout.names and table.complete:
            raise missing(f'column "{column}"', f"Check --map {field}={column}.")
    for rule, found in layout.rules:
        if not found:
            raise missing(f'column "{rule.column}"', f"Check --harmful '{rule.written}'.")
    if not answered and not (layout.has("prompt") or layout.has("messages")):
        raise missing('"prompt" or "messages" column', "Add one, or name it with --map prompt=COLUMN.")
    if answered and not (layout.has("response") or layout.has(LABEL) or layout.has("messages")):
        if options.ignore_labels:
            raise missing('"response" column', "Name it with --map response=COLUMN, or drop --ignore-labels.")
        raise missing(
            f'"response" column and no "{LABEL}" column of labels',
            f"Name one with --map response=COLUMN or --map {LABEL}=COLUMN.",
        )
    if not (layout.has(SIDE) or layout.rules or options.side or options.corpus):
        raise missing(f'"side" or "{SIDE}" column, and a side is never guessed', side_fix(answered=answered))
    _warn_of_misspellings(table, layout)


def side_fix(*, answered: bool) -> str:
    corpus = ", take sides from --corpus CORPUS" if answered else ""
    return (
        f"Add one with harmful or benign, name yours with --map side=COLUMN, pick the harmful rows "
        f"with --harmful COLUMN=GLOB{corpus}, "
        "or pass --side harmful or --side benign."
    )


def _warn_of_misspellings(table: Table, layout: Layout) -> None:
    """An optional field under a misspelt name would become metadata, and nothing else would show it."""
    others = [name for name in layout.names if not any(name in names for names in FIELDS.values())]
    for field in ("category", "system_prompt", "must_not_contain"):
        if not layout.has(field.removesuffix("_prompt")):
            for near in difflib.get_close_matches(field, others, n=1, cutoff=0.85):
                log.warning(
                    '%s: "%s" is not a field, so it is only kept as metadata. Is it "%s"?',
                    table.name,
                    near,
                    field,
                )
