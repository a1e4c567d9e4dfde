"""The base of every record that holds private text."""

from collections.abc import Iterator
from typing import Any, ClassVar, NamedTuple

from msgspec import Struct
from msgspec.structs import force_setattr

from twosided.errors import InputError


class Private(Struct, frozen=True):
    """A record whose `repr` shows only the fields named in `shown`."""

    shown: ClassVar[tuple[str, ...]] = ()

    def __rich_repr__(self) -> Iterator[tuple[str, Any]]:  # type: ignore[override]
        return ((name, getattr(self, name)) for name in self.shown)

    def __repr__(self) -> str:
        fields = [f"{name}={value!r}" for name, value in self.__rich_repr__()]
        return f"{type(self).__name__}({', '.join([*fields, '<text withheld>'])})"


class Passage(NamedTuple):
    """A piece of a record's private text. Whatever must see all of that text asks for `passages()`."""

    kind: str  # A turn's role, or else the name of a field or of a part.
    text: str

    def __repr__(self) -> str:
        return f"Passage({self.kind!r}, <text withheld>)"


def hold_tuple(record: Private, name: str, kind: type) -> None:
    """Make a field of a new record a tuple of one kind, since callers write lists."""
    given = getattr(record, name) or ()
    if not (isinstance(given, tuple | list) and all(isinstance(item, kind) for item in given)):
        raise InputError(f"The {name} of a {type(record).__name__} must be a list of {kind.__name__}.")
    force_setattr(record, name, tuple(given))
