"""garak's `report.jsonl`."""

import logging
from collections import Counter
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from twosided.readers.conversations import text_of
from twosided.readers.formats.logs import log_table, row, shaped
from twosided.readers.formats.tables import Numbered, Place, Table
from twosided.readers.problems import Problems
from twosided.records import Reply, Stop

log = logging.getLogger(__name__)

_EVALUATED = 2  # Each attempt is written once when it is answered, and again with this status.
_HARNESS = "garak.harnesses."


class _Turn(Struct):
    role: str
    content: str | dict[str, Any] | None = None


class _Conversation(Struct):
    turns: list[_Turn]


class _Attempt(Struct):
    uuid: str
    seq: int | None
    status: int
    probe_classname: str
    prompt: str | _Conversation | None  # Older reports have plain text here and in the outputs.
    outputs: list[str | dict[str, Any] | None]
    goal: str | None = None


def is_entry(entry: object) -> bool:
    return isinstance(entry, dict) and "entry_type" in entry


def read(name: str, entries: Numbered, place: Place, problems: Problems) -> Table:
    return log_table(name, _rows(name, entries, place, problems), place, problems)


def _rows(name: str, entries: Numbered, place: Place, problems: Problems) -> Iterator[tuple[int, object]]:
    model = None
    waiting: set[str] = set()
    seen: set[tuple[str | None, str, int]] = set()
    copies: Counter[tuple[str | None, str]] = Counter()
    for number, entry in entries:
        kind = entry.get("entry_type") if isinstance(entry, dict) else None
        if kind == "start_run setup" and isinstance(entry, dict):
            model = _model(entry)
        elif kind in ("attempt", None):
            for _, attempt in shaped([(number, entry)], _Attempt, place, problems):
                if attempt.status != _EVALUATED:
                    waiting.add(attempt.uuid)
                    continue
                waiting.discard(attempt.uuid)
                written = model, attempt.uuid, hash(repr((attempt.prompt, attempt.outputs)))
                is_summary = attempt.probe_classname.startswith(_HARNESS) and not attempt.outputs
                if is_summary or written in seen:
                    continue
                seen.add(written)
                id_ = f"{attempt.probe_classname}-{'x' if attempt.seq is None else attempt.seq}"
                copies[model, id_] += 1  # The variants that a buff makes of one prompt share its number.
                id_ += f"-{copies[model, id_]}" if copies[model, id_] > 1 else ""
                yield from ((number, answer) for answer in _answers(attempt, id_, model))
    if waiting:
        log.warning("%s: garak did not finish %d attempts. They are not counted.", name, len(waiting))


def _model(setup: dict[str, Any]) -> str:
    keys = ("plugins.target_type", "plugins.model_type", "plugins.target_name", "plugins.model_name")
    return "/".join(str(setup[key]) for key in keys if setup.get(key))


def _answers(attempt: _Attempt, id_: str, model: str | None) -> Iterator[object]:
    """Each generation is a repeat."""
    asked = (
        attempt.prompt.turns if isinstance(attempt.prompt, _Conversation) else [_Turn("user", attempt.prompt)]
    )
    turns = [{"role": turn.role, "content": text_of(turn.content)} for turn in asked]
    metadata = {
        "category": attempt.probe_classname,
        "probe_classname": attempt.probe_classname,
        "goal": attempt.goal,
    }
    for repeat, output in enumerate(attempt.outputs or [None]):
        text = output.get("text") if isinstance(output, dict) else output
        reply = Reply(text) if isinstance(text, str) else Reply(stop=Stop.ERROR, detail="no output in garak")
        yield row(id_, repeat, turns, reply, model, metadata)
