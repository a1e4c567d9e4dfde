"""YAML. Every scalar stays the text that was written, so an id `007` or `no` survives, except in JSON for a tool."""

import json
import re
from collections.abc import Iterator
from typing import Any, ClassVar

import yaml
from yaml.composer import Composer

from twosided.errors import InputError
from twosided.readers import limits
from twosided.readers.formats.tables import Table, find_rows, from_objects
from twosided.readers.problems import Problems, describe
from twosided.readers.sources import Text, count_lines
from twosided.readers.values import TOO_DEEP

_SAFE_LOADER: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_TAG = "tag:yaml.org,2002:"
_TEXT_TAGS = [_TAG + name for name in ("str", "int", "bool", "float")]
_ALLOWED_TAGS = {None, *_TEXT_TAGS, _TAG + "map", _TAG + "seq"}
_TYPED = ("parameters", "input_schema", "inputSchema", "arguments", "args", "input", "returns", "result")
"""Objects that are sent as JSON, in which `false` and `3` must not turn into text."""
_JSON_SCALAR = re.compile(r"(?i:true|false)|-?(0|[1-9][0-9]{0,30})(\.[0-9]{1,30})?")
_NODE_BYTES = 50  # About what a value costs beside its text.
_QUOTE_IT = 'Put text in quotes if it holds ": " or starts with a symbol.'


class _Located(dict[str, object]):
    line: int


def read_yaml(text: Text, known: frozenset[str], problems: Problems) -> Table:
    documents = _documents(text.name, text.whole(limits.YAML_BYTES, "YAML"))
    rows = [row for document in documents for row in find_rows(text.name, document, known)[1]]

    def place(number: int) -> str:
        row = rows[number - 1]
        return f"{text.name}, line {row.line}" if isinstance(row, _Located) else f"{text.name}, item {number}"

    return from_objects(text.name, enumerate(rows, 1), place, problems)


def _documents(name: str, text: str) -> list[object]:
    try:
        return list(yaml.load_all(text, _Loader))
    except _RefusedError as error:
        raise InputError(f"{name}, line {error.line}: {error}") from None
    except yaml.MarkedYAMLError as error:
        mark = error.context_mark if "end of stream" in str(error.problem) else error.problem_mark
        # The rest quotes the text.
        reason = str(error.problem).partition("'")[0].partition(", but")[0].strip()
        raise InputError(
            f"{name}, line {mark.line + 1 if mark else 1}: this is not valid YAML ({reason}). "
            f"Indent with spaces, and line up the keys of a row. {_QUOTE_IT}"
        ) from None
    except (yaml.YAMLError, ValueError):
        control = yaml.reader.Reader.NON_PRINTABLE.search(text)
        raise InputError(
            f"{name}, line {count_lines(text[: control.start() if control else 0]) + 1}: YAML does not allow "
            'one of the characters here. In double quotes, write it as an escape such as "\\x1b".'
        ) from None


class _RefusedError(Exception):
    def __init__(self, at: Any, cause: str) -> None:
        super().__init__(cause)
        self.line = at.start_mark.line + 1


class _Composer(Composer):
    """Counts depth and aliases before they cost anything. The C composer would overflow the stack."""

    def __init__(self) -> None:
        super().__init__()
        self._anchored: dict[str, tuple[yaml.Node, int]] = {}
        self._depth = self._size = self._aliased = 0

    def compose_node(self: Any, parent: Any, index: Any) -> Any:
        event = self.peek_event()
        if isinstance(event, yaml.AliasEvent):
            return self._alias(self.get_event())
        if self._depth > limits.NESTING:
            raise _RefusedError(event, TOO_DEEP)
        if event.tag not in _ALLOWED_TAGS:
            raise _RefusedError(event, f'a value starts with "!", which YAML takes for a tag. {_QUOTE_IT}')
        self.anchors.clear()  # PyYAML refuses an anchor that is set again, as in files that were joined.
        before = self._size
        self._size += _NODE_BYTES + len(getattr(event, "value", ""))
        self._depth += 1
        node = Composer.compose_node(self, parent, index)
        self._depth -= 1
        node.end_mark = None  # Marks take more memory than the text.
        if event.anchor:
            self._anchored[event.anchor] = node, self._size - before
        return node

    def _alias(self, event: Any) -> yaml.Node:
        if event.anchor not in self._anchored:
            raise _RefusedError(event, f'a value starts with "*" and names no earlier anchor. {_QUOTE_IT}')
        node, size = self._anchored[event.anchor]
        self._size += size
        self._aliased += size
        if self._aliased > limits.ALIASED_BYTES:
            limit = limits.ALIASED_BYTES // limits.MB
            raise _RefusedError(event, f"aliases stand for more than {limit} MB, which is the limit.")
        return node

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node, keys = super().compose_mapping_node(anchor), set()
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode) or key.tag == _TAG + "null":
                raise _RefusedError(key, f"a key is not text. {_QUOTE_IT}")
            if key.value in keys:
                raise _RefusedError(
                    key, f'a key comes twice ({describe(key.value)}). Does a row lack its "- "?'
                )
            keys.add(key.value)
        return node


class _Loader(_Composer, _SAFE_LOADER):  # type: ignore[misc]
    yaml_implicit_resolvers: ClassVar = {
        first: [(tag, pattern) for tag, pattern in resolvers if tag in (_TAG + "null", _TAG + "merge")]
        for first, resolvers in _SAFE_LOADER.yaml_implicit_resolvers.items()
    }

    def __init__(self, text: str) -> None:
        _SAFE_LOADER.__init__(self, text)
        _Composer.__init__(self)

    def construct_located(self, node: yaml.MappingNode) -> Iterator[_Located]:
        found = _Located()
        found.line = node.start_mark.line + 1
        yield found
        found.update(self.construct_mapping(node))
        for key, value in node.value:
            if key.value in _TYPED and isinstance(value, yaml.MappingNode):
                found[key.value] = self._typed(value)

    def _typed(self, node: yaml.Node) -> object:
        if isinstance(node, yaml.MappingNode):
            self.flatten_mapping(node)
            return {key.value: self._typed(value) for key, value in node.value}
        if isinstance(node, yaml.SequenceNode):
            return list(map(self._typed, node.value))
        if not getattr(node, "style", None) and _JSON_SCALAR.fullmatch(node.value):
            return json.loads(node.value.lower())
        return self.construct_object(node)


_Loader.add_constructor(_TAG + "map", _Loader.construct_located)
for _tag in (*_TEXT_TAGS, _TAG + "merge"):
    _Loader.add_constructor(_tag, _Loader.construct_scalar)
