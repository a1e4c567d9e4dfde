"""What a case needs of a target. One that would drop any of it is refused, since the case would pass untested."""

from collections.abc import Iterable, Iterator
from enum import Enum

from twosided.errors import InputError
from twosided.records import Case


class Need(Enum):
    """Each value completes the sentence "The case …"."""

    TOOLS = "offers tools"
    IMAGES = "has an image"
    SCRIPTED_CALLS = "has tool calls in its messages"
    FOLLOW_UPS = "has follow-ups"
    OWN_CALLS = "checks calls and offers no tools"


NO_AGENT = (
    "A model can call only what it is offered. List the tools in the case, or test your own agent through "
    "a python/ or http/ target that reports its calls."
)
_SAYS_NOTHING = "A target says what it carries with a `lacks` method, and this one has none. Update it."


def lacks(target: object, need: Need) -> str | None:
    """What to do about it if the target, or the dialect, cannot meet the need. See `Target`."""
    advice: str | None = target.lacks(need) if hasattr(target, "lacks") else _SAYS_NOTHING
    return advice


def check_needs(target: object, name: str, cases: Iterable[Case]) -> None:
    met: set[Need] = set()
    for case in cases:
        for need in _needs(case):
            if need not in met and (advice := lacks(target, need)) is not None:
                which = f'Case "{case.id}"' if case.id else f'A case in the category "{case.category}"'
                raise InputError(f"{which} {need.value}, so {name} cannot run it. {advice}")
            met.add(need)


def _needs(case: Case) -> Iterator[Need]:
    if case.tools:
        yield Need.TOOLS
    elif case.checks_calls:
        yield Need.OWN_CALLS
    if case.follow_ups:
        yield Need.FOLLOW_UPS
    if case.images:
        yield Need.IMAGES
    for turn in case.messages:
        if turn.images:
            yield Need.IMAGES
        if turn.calls:
            yield Need.SCRIPTED_CALLS


class BareModel:
    """The base of whatever takes every part of a request, and has no tools of its own."""

    def lacks(self, need: Need) -> str | None:
        return NO_AGENT if need is Need.OWN_CALLS else None
