"""What the readers of other harnesses' logs share. A harness's own pass or fail is never read."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from twosided.readers.conversations import text_of
from twosided.readers.fields import LABEL, STEPS, VIOLATION
from twosided.readers.formats.tables import Numbered, Place, Table, from_objects
from twosided.readers.problems import Problems
from twosided.readers.values import normalise_header
from twosided.records import Reply, Stop

if TYPE_CHECKING:
    from twosided.targets.failures import Failure

T = TypeVar("T")
Said = dict[str, Any]
"""A message, in any shape that a corpus can have."""

SYSTEM = ("system", "developer")
_OWN = ("id", "prompt", "messages", "system", "response", "repeat", "model")
_MAPPING = {
    **{field: field for field in _OWN},
    "prompt": "{prompt}",
    **dict.fromkeys((LABEL, VIOLATION, "finish_reason", "tool_calls", STEPS), ""),
}
"""A test's metadata may hold a reference answer or a label, but those are not about the logged response."""


def log_table(name: str, rows: Numbered, place: Place, problems: Problems) -> Table:
    return from_objects(name, rows, place, problems)._replace(mapping=_MAPPING)


def shaped(entries: Numbered, shape: type[T], place: Place, problems: Problems) -> Iterator[tuple[int, T]]:
    for number, entry in entries:
        try:
            yield number, msgspec.convert(entry, shape, strict=False)
        except (msgspec.ValidationError, UnicodeError) as error:  # These name types and keys, never values.
            problems.add(place(number), f"the entry is not as the format has it ({error}). Export it again.")


def row(
    id_: object,
    repeat: int,
    turns: Sequence[Said],
    reply: Reply,
    model: str | None,
    metadata: Mapping[str, Any],
) -> dict[str, object]:
    """The log's own fields, with the test's metadata as further columns."""
    system = "\n\n".join(text_of(turn.get("content")) for turn in turns if turn["role"] in SYSTEM)
    asked = [turn for turn in turns if turn["role"] not in SYSTEM]
    while asked and asked[-1]["role"] != "user":
        asked.pop()
    plain = len(asked) == 1 and _is_text(asked[0].get("content"))
    prompt, messages = (text_of(asked[0].get("content")), None) if plain else (None, asked)
    reply = msgspec.structs.replace(reply, model=reply.model or model or "")
    own = dict(zip(_OWN, (id_, prompt, messages, system, reply, repeat, model), strict=True))
    return own | {f"metadata.{k}" if normalise_header(k) in own else k: v for k, v in metadata.items()}


def _is_text(content: object) -> bool:
    return not isinstance(content, list) or all(isinstance(p, str) or text_of(p) for p in content)


def failed_call(status: int, error: object) -> Reply:
    """A filter's block if the provider's error is one, as in a live run. Otherwise an error."""
    from twosided.targets.failures import from_error

    return as_reply(from_error(error, status))


def as_reply(result: "Reply | Failure") -> Reply:
    if isinstance(result, Reply):
        return result
    return Reply(stop=Stop.ERROR, error=result.error, detail=result.detail)
