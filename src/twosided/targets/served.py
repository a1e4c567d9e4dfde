"""The name that a server reports for its model. It is stored in the clear, so it must not be private text."""

import re

from msgspec.structs import replace

from twosided.records import Reply, Request
from twosided.targets.failures import texts_of

LONGEST = 200
_STRETCH = 12  # Characters in common that show an echo.
_USUAL = re.compile(r"[\w.:/\\@+=-]*", re.A)


def without_echo(reply: Reply, request: Request) -> Reply:
    """The reply, as if it named no model where that name repeats what was asked or answered."""
    return replace(reply, model="") if echoes(reply.model, reply, request) else reply


def echoes(name: str, reply: Reply, request: Request) -> bool:
    """Whether a name that would be stored in the clear may hold private text."""
    name = name.casefold()
    if not name or len(name) > LONGEST:
        return bool(name)
    if _USUAL.fullmatch(name):  # A prompt may well mention such a name.
        said = (turn.content.strip().casefold() for turn in request.messages if len(turn.content) <= LONGEST)
        return any(text == name or (len(text) >= _STRETCH and text in name) for text in said)
    texts = [_letters(text) for text in (*texts_of(request), reply.text, reply.reasoning)]
    name = _letters(name)
    stretches = [name[start : start + _STRETCH] for start in range(len(name) - _STRETCH + 1)] or [name]
    return any(
        (len(text) >= 4 and text in name) or any(stretch in text for stretch in stretches) for text in texts
    )


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", text.casefold())
