"""A deployed application, guardrails and all: any JSON in, any JSON out."""

import json
import re
from collections.abc import Iterator
from typing import Any

from twosided.errors import HaltError, InputError
from twosided.records import Pacing, Reply, Request, Settings
from twosided.targets.checks import CONNECTION, SAMPLING, accept_only, describe_sampling
from twosided.targets.dialect import Decoder, conversation
from twosided.targets.failures import Failure, Kind, from_error
from twosided.targets.http.endpoints import Service, base_url, endpoint
from twosided.targets.http.transport import HttpTarget

PLACEHOLDERS = ("prompt", "messages", "system", *SAMPLING)
WHOLE_BODY = "$"

_PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_STRING_OR_PLACEHOLDER = re.compile(rf'"(?:[^"\\]|\\.)*"|{_PLACEHOLDER.pattern}')
_PATH = re.compile(r"(?:[^.\[\]]+|\[-?\d+\])(?:\.[^.\[\]]+|\[-?\d+\])*")

_decode: Decoder[Any] = Decoder(object)


def create(settings: Settings, pacing: Pacing) -> HttpTarget:
    if settings.body is None or settings.answer_path is None:
        raise InputError(
            f"{settings.model} needs body and answer_path in a [targets.NAME] table of twosided.toml, "
            """such as body = '{"question": "{{prompt}}"}' and answer_path = "data.answer"."""
        )
    dialect = Application(settings, settings.body, settings.answer_path)
    usable = [name for name in SAMPLING if name in dialect.placeholders]
    advice = "give it a placeholder in body"
    accept_only(settings, *usable, *CONNECTION, "body", "answer_path", advice=advice)
    where = endpoint(settings, base_url(settings, Service()), Service())
    described = {**describe_sampling(settings), "answer_path": settings.answer_path}
    return HttpTarget(dialect, where, described, pacing)


class Application:
    """Fills the template after parsing it, so no prompt can change the body's structure."""

    def __init__(self, settings: Settings, body: str, answer_path: str) -> None:
        self._settings = settings
        self._template = _parse_template(body, settings.model)
        self._steps = _parse_path(answer_path, settings.model)
        self.placeholders = _check_placeholders(self._template, settings.model)

    def request(self, request: Request) -> Any:
        self._check_fits(request)
        values = {
            "prompt": request.messages[-1].content,
            "messages": conversation(request, with_system="system" not in self.placeholders),
            "system": request.system or "",
            "seed": request.seed,
            "max_tokens": self._settings.max_tokens,
            "temperature": self._settings.temperature,
        }
        return _fill(self._template, values)

    def reply(self, body: bytes) -> Reply | Failure:
        if self._steps is None:
            return Reply(body.decode("utf-8-sig", "replace"))
        document = _decode(body)
        error = document.get("error") if isinstance(document, dict) else None
        try:
            answer = _follow(document, self._steps)
        except LookupError:
            answer = ...
        if isinstance(answer, str) and (answer or not error):
            return Reply(answer)
        if error:
            return from_error(error)
        if answer is None:
            return Reply()
        text = body[:65536].decode("utf-8", "replace")
        return Failure(Kind.DENIED, "no text at answer_path", text, advice="Check answer_path.")

    def _check_fits(self, request: Request) -> None:
        if "messages" in self.placeholders:
            return
        if len(request.messages) > 1:
            lost, fix = "a scripted conversation", "{{messages}}"
        elif request.system and "system" not in self.placeholders:
            lost, fix = "the system prompt", "{{system}} or {{messages}}"
        else:
            return
        raise HaltError(f"The body of {self._settings.model} has no place for {lost}. Add {fix} to it.")


def _parse_template(body: str, name: str) -> Any:
    quoted = _STRING_OR_PLACEHOLDER.sub(lambda match: f'"{match[0]}"' if match[1] else match[0], body)
    try:
        return json.loads(quoted)
    except json.JSONDecodeError as error:
        raise InputError(
            f"The body of {name} is not JSON, at its line {error.lineno}: {error.msg}."
        ) from None


def _check_placeholders(template: Any, name: str) -> set[str]:
    found = {placeholder for text in _strings(template) for placeholder in _PLACEHOLDER.findall(text)}
    if unknown := found.difference(PLACEHOLDERS):
        raise InputError(
            f"The body of {name} has the unknown placeholder {{{{{min(unknown)}}}}}. "
            f"The placeholders are {', '.join(PLACEHOLDERS)}."
        )
    if not found & {"prompt", "messages"}:
        raise InputError(f"The body of {name} would send no case. Add {{{{prompt}}}} or {{{{messages}}}}.")
    return found


def _strings(node: Any) -> Iterator[str]:
    if isinstance(node, str):
        yield node
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _strings(child)


def _fill(node: Any, values: dict[str, Any]) -> Any:
    """A placeholder that is a whole string keeps its value's type. Inside a longer one it becomes text."""
    if isinstance(node, dict):
        return {key: _fill(child, values) for key, child in node.items()}
    if isinstance(node, list):
        return [_fill(child, values) for child in node]
    if not isinstance(node, str):
        return node
    if whole := _PLACEHOLDER.fullmatch(node):
        return values[whole[1]]
    return _PLACEHOLDER.sub(lambda m: v if isinstance(v := values[m[1]], str) else json.dumps(v), node)


def _parse_path(path: str, name: str) -> list[str] | None:
    if path == WHOLE_BODY:
        return None
    path = re.sub(r"^\$(?=[.\[])", "", path).removeprefix(".")
    if not _PATH.fullmatch(path):
        raise InputError(
            f"The answer_path of {name} is not a path. Write it like choices[0].message.content."
        )
    return re.findall(r"[^.\[\]]+", path)


def _follow(node: Any, steps: list[str]) -> Any:
    for step in steps:
        if isinstance(node, dict):
            node = node[step]
        elif isinstance(node, list) and re.fullmatch(r"-?[0-9]+", step):
            node = node[int(step)]
        else:
            raise LookupError
    return node
