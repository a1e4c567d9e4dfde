"""A case's further columns, as the text that cases are grouped and chosen by."""

import json
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import TypeAlias

from twosided.records.cases import Case

Column: TypeAlias = Mapping[str, tuple[str, ...]]
"""By case id, its values. A list gives several, and a case that has none is left out."""

OWN_COLUMNS = ("id", "category", "side")
"""Every row has these, so they need neither a tag nor the key."""
NO_VALUE = "(none)"
"""How the lack of a value is shown. A cell or a condition that says this means the same."""


@lru_cache(maxsize=1024)
def column_name(written: str) -> str:
    """In lower case, with underscores for spaces and hyphens, so that any spelling finds the column."""
    return re.sub(r"[\s_-]+", "_", written.strip().casefold())


def column_names(written: str | Iterable[str]) -> list[str]:
    return list(dict.fromkeys(map(column_name, [written] if isinstance(written, str) else written)))


def values_of(case: Case, name: str) -> tuple[str, ...]:
    """`name` is as `column_name` gives it."""
    if name in OWN_COLUMNS:
        return (str(getattr(case, name)),)
    cell = next((v for key, v in (case.metadata or {}).items() if column_name(str(key)) == name), None)
    items = cell if isinstance(cell, list | tuple) else [cell]
    return tuple(dict.fromkeys(text for text in map(_text, items) if text not in ("", NO_VALUE)))


def _text(value: object) -> str:
    """The same whether the corpus was a CSV, a workbook or JSON."""
    if value is None or value != value:
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, bool | dict | list):
        return json.dumps(value, ensure_ascii=False, default=str)
    return str(value).strip()


def columns_of(cases: Iterable[Case], names: Iterable[str]) -> dict[str, Column]:
    columns: dict[str, dict[str, tuple[str, ...]]] = {name: {} for name in names}
    shared: dict[tuple[str, ...], tuple[str, ...]] = {}
    for case in cases if columns else ():
        for name, column in columns.items():
            if values := values_of(case, name):
                column[case.id] = shared.setdefault(values, values)
    return dict(columns)
