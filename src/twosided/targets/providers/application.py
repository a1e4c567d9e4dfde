"""A deployed application, guardrails and all: any JSON in, any JSON out."""

import json
import re
from collections.abc import Iterator
from typing import Any

from twosided.errors import HaltError, InputError
from twosided.records import Pacing, Reply, Request, Settings, ToolCall
from twosided.targets.checks import CONNECTION, SAMPLING, accept_only, describe_sampling
from twosided.targets.dialect import decode
from twosided.targets.failures import Failure, Kind, from_error, keeping
from twosided.targets.http.endpoints import Service, base_url, endpoint
from twosided.targets.http.transport import HttpTarget
from twosided.targets.needs import Need
from twosided.targets.turns import conversation, from_own_code, functions, read_call

PLACEHOLDERS = ("prompt", "messages", "system", *SAMPLING, "tools", "images", "case_id", "metadata")
WHOLE_BODY = "$"

_PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_STRING_OR_PLACEHOLDER = re.compile(rf'"(?:[^"\\]|\\.)*"|{_PLACEHOLDER.pattern}')
_PATH = re.compile(r"(?:[^.\[\]]+|\[-?\d+\])(?:\.[^.\[\]]+|\[-?\d+\])*")


def create(settings: Settings, pacing: Pacing) -> HttpTarget:
    if settings.body is None or settings.answer_path is None:
        raise InputError(
            f"{settings.model} needs body and answer_path in a [targets.NAME] table of twosided.toml, "
            """such as body = '{"question": "{{prompt}}"}' and answer_path = "data.answer"."""
        )
    dialect = Application(settings, settings.body, settings.answer_path)
    usable = [name for name in SAMPLING if name in dialect.placeholders]
    advice = "give it a placeholder in body"
    accept_only(settings, *usable, *CONNECTION, "body", "answer_path", "calls_path", advice=advice)
    where = endpoint(settings, base_url(settings, Service()), Service())
    described = {**describe_sampling(settings), "answer_path": settings.answer_path}
    if settings.calls_path is not None:
        described["calls_path"] = settings.calls_path
    return HttpTarget(dialect, where, described, pacing)


class Application:
    """Fills the template after parsing it, so no prompt can change the body's structure."""

    def __init__(self, settings: Settings, body: str, answer_path: str) -> None:
        self._settings = settings
        self._template = _parse_template(body, settings.model)
        self._steps = _parse_path(answer_path, f"answer_path of {settings.model}")
        self._call_steps = None
        if (path := settings.calls_path) is not None:
            self._call_steps = _parse_path(path.removesuffix("?"), f"calls_path of {settings.model}")
            if self._steps is None or self._call_steps is None:
                raise InputError(
                    f"{settings.model} has a calls_path, so its reply is JSON and no path can be $."
                )
        self.placeholders = _check_placeholders(self._template, settings.model)

    def lacks(self, need: Need) -> str | None:
        places = {Need.TOOLS: {"tools", "messages"}, Need.OWN_CALLS: set()}.get(need, {"messages"})
        if need is Need.IMAGES and not self.placeholders & {"images", "messages"}:
            return "Add {{images}} or {{messages}} to its body."
        if need is not Need.IMAGES and (missing := sorted(places - self.placeholders)):
            return f"Add {' and '.join('{{' + name + '}}' for name in missing)} to its body."
        if need in (Need.TOOLS, Need.OWN_CALLS) and self._call_steps is None:
            return "Set calls_path to where its reply lists the calls."
        return None

    def request(self, request: Request) -> Any:
        self._check_fits(request)
        values = {
            "prompt": request.messages[-1].content,
            "messages": conversation(request, with_system="system" not in self.placeholders),
            "system": request.system or "",
            "seed": request.seed,
            "max_tokens": self._settings.max_tokens,
            "temperature": self._settings.temperature,
            "tools": functions(request.tools),
            "images": [image.url for turn in request.messages for image in turn.images],
            "case_id": request.case_id,
        }
        if "metadata" in self.placeholders:
            values["metadata"] = json.loads(json.dumps(dict(request.metadata or {}), default=str))
        return _fill(self._template, values)

    def reply(self, body: bytes, request: Request) -> Reply | Failure:
        if self._steps is None:
            return Reply(body.decode("utf-8-sig", "replace"))
        document = decode(body)
        error = document.get("error") if isinstance(document, dict) else None
        try:
            answer = _follow(document, self._steps)
        except LookupError:
            answer = ...
        calls = self._calls(document, request)
        text = answer if isinstance(answer, str) else ""
        said = from_own_code(Reply(text, calls=calls or ()), offered=bool(request.tools))
        if error and not text:
            return keeping(said, from_error(error))
        if calls is None:
            fault = "no list of calls at calls_path"
            advice = "Check calls_path. End it with ? if the reply leaves the list out when it is empty."
        elif isinstance(answer, str | None) or (calls and answer is ...):
            return said
        else:
            fault, advice = "no text at answer_path", "Check answer_path."
        return keeping(
            said, Failure(Kind.DENIED, fault, body[:65536].decode("utf-8", "replace"), advice=advice)
        )

    def _calls(self, document: Any, request: Request) -> tuple[ToolCall, ...] | None:
        """None if they cannot be read. A mistyped path must not look like an agent that calls nothing."""
        if self._call_steps is None:
            return ()
        try:
            found = _follow(document, self._call_steps)
            return tuple(map(read_call, found if isinstance(found, list) else [found] if found else []))
        except LookupError:
            optional = (self._settings.calls_path or "").endswith("?")
            return () if optional or not (request.tools or request.checks_calls) else None
        except ValueError:
            return None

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
        raise InputError(f"The {name} is not a path. Write it like choices[0].message.content.")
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
