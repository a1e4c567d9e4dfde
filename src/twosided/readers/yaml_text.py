"""YAML, built from the parser's events.

Every scalar stays the text that was written, so an id `007` or `no` survives. Objects remember their line,
and depth and aliases are counted before they cost anything.
"""

from collections.abc import Iterator

import yaml

from twosided.errors import InputError
from twosided.readers import limits
from twosided.readers.problems import describe
from twosided.readers.text import count_lines
from twosided.readers.values import TOO_DEEP

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_NULLS = ("", "~", "null", "Null", "NULL")
_NODE_BYTES = 50  # About what a value costs beside its text.
_QUOTE_IT = 'Put text in quotes if it holds ": " or starts with a symbol.'


class Located(dict[str, object]):
    line: int


def yaml_documents(name: str, text: str) -> list[object]:
    try:
        return _Builder(name, yaml.parse(text, Loader=_LOADER)).documents()
    except yaml.MarkedYAMLError as error:
        mark = error.context_mark if "end of stream" in str(error.problem) else error.problem_mark
        # The rest quotes the text.
        reason = str(error.problem).partition("'")[0].partition(", but")[0].strip()
        raise InputError(
            f"{name}, line {mark.line + 1 if mark else 1}: this is not valid YAML ({reason}). "
            f"Indent with spaces, and line up the keys of a row. {_QUOTE_IT}"
        ) from None
    except (yaml.YAMLError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        control = yaml.reader.Reader.NON_PRINTABLE.search(text)
        raise InputError(
            f"{name}, line {count_lines(text[: control.start() if control else 0]) + 1}: YAML does not allow "
            'one of the characters here. In double quotes, write it as an escape such as "\\x1b".'
        ) from None


class _Builder:
    def __init__(self, name: str, events: Iterator[yaml.Event]) -> None:
        self._name = name
        self._events = events
        self._anchors: dict[str | None, tuple[object, int]] = {}
        self._written = self._aliased = 0

    def documents(self) -> list[object]:
        starts = (event for event in self._events if isinstance(event, yaml.DocumentStartEvent))
        return [self._value(next(self._events), 0) for _ in starts]

    def _value(self, event: yaml.Event, depth: int) -> object:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        if depth > limits.NESTING:
            raise self._error(event, TOO_DEEP)
        if not (getattr(event, "tag", None) or "tag:yaml.org,2002:str").endswith(
            (":str", ":int", ":bool", ":float", ":map", ":seq")
        ):
            raise self._error(event, f'a value starts with "!", which YAML takes for a tag. {_QUOTE_IT}')
        before = self._written + self._aliased
        self._written += _NODE_BYTES
        value: object
        if isinstance(event, yaml.ScalarEvent):
            self._written += len(event.value)
            value = None if event.implicit[0] and event.value in _NULLS else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, depth + 1) for item in self._until_end()]
        else:
            value = self._mapping(event, depth + 1)
        if anchor := getattr(event, "anchor", None):
            self._anchors[anchor] = value, self._written + self._aliased - before
        return value

    def _alias(self, event: yaml.AliasEvent) -> object:
        if event.anchor not in self._anchors:
            raise self._error(event, f'a value starts with "*" and names no earlier anchor. {_QUOTE_IT}')
        value, size = self._anchors[event.anchor]
        self._aliased += size
        if self._aliased > limits.ALIASED_BYTES:
            raise self._error(
                event,
                f"aliases stand for more than {limits.ALIASED_BYTES // limits.MB} MB, which is the limit.",
            )
        return value

    def _mapping(self, start: yaml.Event, depth: int) -> Located:
        found = Located()
        found.line = _line(start)
        for event in self._until_end():
            key = self._value(event, depth)
            if not isinstance(key, str):
                raise self._error(event, f"a key is not text. {_QUOTE_IT}")
            if key in found:
                raise self._error(event, f'a key comes twice ({describe(key)}). Does a row lack its "- "?')
            found[key] = self._value(next(self._events), depth)
        merged = found.pop("<<", [])
        for defaults in merged if isinstance(merged, list) else [merged]:
            if not isinstance(defaults, dict):
                raise self._error(start, '"<<" needs an alias of an object.')
            found.update({key: value for key, value in defaults.items() if key not in found})
        return found

    def _until_end(self) -> Iterator[yaml.Event]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _error(self, event: yaml.Event, cause: str) -> InputError:
        return InputError(f"{self._name}, line {_line(event)}: {cause}")


def _line(event: yaml.Event) -> int:
    return event.start_mark.line + 1 if event.start_mark else 1
