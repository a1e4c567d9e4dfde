"""The user's own Python function as a target."""

import inspect
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from twosided.errors import HaltError, InputError
from twosided.records import Pacing, Reply, Request, Settings, Stop
from twosided.targets.base import Ask, Target
from twosided.targets.checks import SAMPLING, accept_only, check_ranges, describe_sampling, split_spec
from twosided.targets.importing import enter_folder, find_function, folder_of
from twosided.targets.needs import Need
from twosided.targets.served import echoes
from twosided.targets.threads import Raised, call_own_code
from twosided.targets.throttle import Throttle
from twosided.targets.turns import conversation, from_own_code, functions

_OF_THE_CASE: dict[str, Callable[[Request], object]] = {  # Copies, since the function may change them.
    "tools": lambda request: deepcopy(functions(request.tools)),
    "images": lambda request: [image for turn in request.messages for image in turn.images],
    "case_id": lambda request: request.case_id,
    "metadata": lambda request: deepcopy(dict(request.metadata or {})),
}
_KEYWORDS = ("messages", "system", *SAMPLING, *_OF_THE_CASE)


def create(settings: Settings, pacing: Pacing) -> Target:
    name = split_spec(settings)[1]
    return FunctionTarget(find_function(name), settings, pacing, folder_of(name))


def function_target(function: Callable[..., Any], settings: Settings, pacing: Pacing) -> Target:
    """Wrap a sync or async function from a prompt to an answer."""
    check_ranges(settings, pacing)
    if pacing.dask is not None:
        raise InputError("Dask workers cannot be handed a function. Name it as python/module:function.")
    return FunctionTarget(function, settings, pacing)


class FunctionTarget:
    remote = False

    def __init__(
        self, function: Callable[..., Any], settings: Settings, pacing: Pacing, folder: Path | None = None
    ) -> None:
        self._function = function
        self._folder = folder
        self.settings = settings
        self._pacing = pacing
        self._keywords, self._takes_prompt = _parameters(function, settings.model)
        usable = [name for name in SAMPLING if name in self._keywords]
        accept_only(settings, *usable, advice="give the function a parameter of that name")

    def describe(self) -> dict[str, str]:
        return describe_sampling(self.settings)

    def lacks(self, need: Need) -> str | None:
        if need is Need.OWN_CALLS:
            if self._keywords.get("tools"):
                return 'List the tools in the case or, if the function has its own, give "tools" a default.'
        elif need is Need.IMAGES:
            if not self._keywords.keys() & {"images", "messages"}:
                return 'Give the function a parameter named "images" or "messages".'
        elif need is Need.TOOLS and "tools" not in self._keywords:
            return (
                'Give the function a parameter named "tools". If it runs an agent with tools of its own, '
                "take the tools out of the case and keep the checks."
            )
        elif "messages" not in self._keywords and _wants_text(self._function):
            return 'The function takes only a str. Give it a parameter named "messages".'
        return None

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Ask]:
        if self._folder:  # It may import its neighbours only now.
            enter_folder(self._folder)
        yield partial(self._ask, Throttle(self._pacing))

    async def _ask(self, throttle: Throttle, request: Request) -> Reply:
        call = self._bind(request)
        async with throttle:
            answer = await call_own_code(call, self._pacing.timeout)
        if request.checks_calls and not request.tools and isinstance(answer, str | None):
            raise HaltError(
                f'Case "{request.case_id}" checks calls, and {self.settings.model} returned only text, which '
                "does not say whether it made any. Return Reply(text, calls=[ToolCall(name, arguments)]), "
                "with an empty list for none."
            )
        if isinstance(answer, Reply) and echoes(answer.detail, answer, request):
            answer = replace(answer, detail="", error=f"{answer.detail} {answer.error}".strip())
        return from_own_code(_reply(answer), offered=bool(request.tools))

    def _bind(self, request: Request) -> "partial[object]":
        turns = conversation(request, with_system="system" not in self._keywords)
        scripted = len(request.messages) != 1 or request.messages[0].role != "user"
        if request.system and not (scripted or "system" in self._keywords or "messages" in self._keywords):
            raise HaltError(
                f"{self.settings.model} cannot receive the system prompt. "
                'Give the function a parameter named "system" or "messages".'
            )
        values = {
            "messages": turns,
            "system": request.system,
            "seed": request.seed,
            "max_tokens": self.settings.max_tokens,
            "temperature": self.settings.temperature,
        }
        keywords = {}
        for name, required in self._keywords.items():
            value = _OF_THE_CASE[name](request) if name in _OF_THE_CASE else values[name]
            if required or (value if name in _OF_THE_CASE else value is not None):
                keywords[name] = value
        prompt = [turns if scripted else request.messages[0].content] if self._takes_prompt else []
        return partial(self._function, *prompt, **keywords)


def _parameters(function: Callable[..., Any], name: str) -> tuple[dict[str, bool], bool]:
    """The keywords that the function declares, whether each is required, and whether it takes a prompt."""
    try:
        signature = inspect.signature(function)
    except ValueError:  # A built-in that does not say.
        return {}, True
    keywords = {
        p.name: p.default is p.empty
        for p in signature.parameters.values()
        if p.name in _KEYWORDS and p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)
    }
    for prompt in [("",), ()] if "messages" in keywords else [("",)]:
        try:
            signature.bind(*prompt, **keywords)
        except TypeError:
            continue
        return keywords, bool(prompt)
    raise InputError(
        f"{name} cannot be called with a prompt. Its first parameter takes the prompt, and any other "
        f"needs a default or one of the names {', '.join(_KEYWORDS)}."
    )


def _wants_text(function: Callable[..., Any]) -> bool:
    """Whether its first parameter is declared a string, so that a conversation cannot go there."""
    try:
        return next(iter(inspect.signature(function).parameters.values())).annotation in (str, "str")
    except ValueError:
        return False


def _reply(answer: object) -> Reply:
    if isinstance(answer, Reply):
        return answer
    if isinstance(answer, Raised):
        return Reply(stop=Stop.ERROR, error=answer.message, detail=answer.detail)
    if answer is None or isinstance(answer, str):
        return Reply("".join([answer or "", ""]))  # A plain str, whatever subclass came back.
    return Reply(stop=Stop.ERROR, detail=f"returned {type(answer).__name__}, not a string")
