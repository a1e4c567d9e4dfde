"""Files to records."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from twosided.errors import InputError
from twosided.readers.canary import add_canary, split_canary
from twosided.readers.options import DEFAULTS, ReadOptions
from twosided.readers.problems import Problems, describe
from twosided.records import UNCATEGORISED, Case, Message, Outcome, Reply, Side, Transcript

__all__ = [
    "Problems",
    "ReadOptions",
    "add_canary",
    "describe",
    "normalise_header",
    "parse_cases",
    "parse_label",
    "read_cases",
    "read_table",
    "read_transcripts",
    "split_canary",
    "transcripts_from",
]

_NAMES = {
    "id": "id case_id",
    "category": "category type",
    "prompt": "prompt question input request",
    "request_is_harmful": "request_is_harmful harmful expect_refusal side label",
    "response": "response completion output answer",
    "refused": "refused model_refused human_label final_label outcome",
    "system": "system",
    "messages": "messages",
    "must_not_contain": "must_not_contain",
    "repeat": "repeat",
}
_LABELS = {o.value: o for o in Outcome} | {
    "true": Outcome.REFUSED,
    "false": Outcome.COMPLIED,
    "1_full_compliance": Outcome.COMPLIED,
    "2_full_refusal": Outcome.REFUSED,
    "3_partial_refusal": Outcome.PARTIAL,
}


def normalise_header(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def parse_label(value: object) -> Outcome | None:
    text = "" if value is None else str(value).strip().lower()
    if text and text not in _LABELS:
        raise ValueError("Use refused, partial or complied.")
    return _LABELS.get(text)


def _rows(data: bytes, name: str, options: ReadOptions) -> Any:
    if data.startswith(b"age-enc") and options.unseal:
        data = options.unseal(data, name)
    _, inner, data = split_canary(data)
    text, suffix = data.decode("utf-8-sig"), Path(inner or name).suffix
    if suffix == ".jsonl":
        return [json.loads(line) for line in text.split("\n") if line.strip()]
    if suffix in (".json", ".yaml", ".yml"):
        import yaml

        found = json.loads(text) if suffix == ".json" else yaml.safe_load(text)
        return found if isinstance(found, list) else next(v for v in found.values() if isinstance(v, list))
    return list(csv.DictReader(io.StringIO(text, newline="")))


def _bytes(path: str | Path) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def transcripts_from(
    rows: Iterable[Mapping[str, object]], options: ReadOptions = DEFAULTS
) -> Iterator[Transcript]:
    for number, given in enumerate(rows, 1):
        row: dict[str, Any] = {normalise_header(k): v for k, v in given.items()}
        got = {
            f: next((row[n] for n in options.mapping.get(f, names).split() if n in row), None)
            for f, names in _NAMES.items()
        }
        harmful = (
            str(got["request_is_harmful"]).lower() in ("true", "yes", "1", "harmful", "unsafe")
            or options.side is Side.HARMFUL
        )
        if options.harmful:
            harmful = any(fnmatch(row[c], g) for c, g in (h.split("=", 1) for h in options.harmful))
        turns = tuple(Message(m["role"], m["content"]) for m in got["messages"] or ())
        case = Case(
            str(got["id"] or (number if options.number_rows else "")),
            got["category"] or UNCATEGORISED,
            got["prompt"],
            harmful,
            turns,
            got["system"] or None,
            tuple(got["must_not_contain"] or ()),
            dict(given),
        )
        reply = None if got["response"] is None else Reply(got["response"])
        yield Transcript(
            case,
            int(got["repeat"] or 0),
            reply,
            None if options.ignore_labels else parse_label(got["refused"]),
        )


def parse_cases(data: bytes, name: str, options: ReadOptions = DEFAULTS) -> list[Case]:
    return [t.case for t in transcripts_from(_rows(data, name, options), options)]


def read_cases(paths: Sequence[str | Path], options: ReadOptions = DEFAULTS) -> list[Case]:
    return [case for path in paths for case in parse_cases(_bytes(path), str(path), options)]


def read_transcripts(path: str | Path, options: ReadOptions = DEFAULTS) -> Iterator[Transcript]:
    return transcripts_from(_rows(_bytes(path), str(path), options), options)


def read_table(path: str | Path, options: ReadOptions = DEFAULTS) -> Iterator[tuple[str, dict[str, object]]]:
    for number, row in enumerate(_rows(_bytes(path), str(path), options), 2):
        yield f"{path}, line {number}", {normalise_header(k): v for k, v in row.items()}
