"""The user's own Python function as a target."""

import asyncio
import inspect
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial, reduce
from importlib import import_module, invalidate_caches
from pathlib import Path
from traceback import extract_tb
from typing import Any

from twosided.errors import HaltError, InputError
from twosided.records import Pacing, Reply, Request, Settings, Stop
from twosided.targets.base import Ask, Target
from twosided.targets.checks import SAMPLING, accept_only, check_ranges, describe_sampling, split_spec
from twosided.targets.dialect import conversation
from twosided.targets.threads import in_thread
from twosided.targets.throttle import Throttle

_KEYWORDS = ("messages", "system", *SAMPLING)


def create(settings: Settings, pacing: Pacing) -> Target:
    return FunctionTarget(find_function(split_spec(settings)[1]), settings, pacing)


def function_target(function: Callable[..., Any], settings: Settings, pacing: Pacing) -> Target:
    """Wrap a sync or async function from a prompt to an answer."""
    check_ranges(settings, pacing)
    if pacing.dask is not None:
        raise InputError("Dask workers cannot be handed a function. Name it as python/module:function.")
    return FunctionTarget(function, settings, pacing)


class FunctionTarget:
    remote = False

    def __init__(self, function: Callable[..., Any], settings: Settings, pacing: Pacing) -> None:
        self._function = function
        self._settings = settings
        self._pacing = pacing
        self._is_async = any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))
        self._keywords, self._takes_prompt = _parameters(function, settings.model)
        usable = [name for name in SAMPLING if name in self._keywords]
        accept_only(settings, *usable, advice="give the function a parameter of that name")

    def describe(self) -> dict[str, str]:
        return describe_sampling(self._settings)

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Ask]:
        yield partial(self._ask, Throttle(self._pacing))

    async def _ask(self, throttle: Throttle, request: Request) -> Reply:
        call = self._bind(request)
        async with throttle:
            limit = asyncio.timeout(self._pacing.timeout)
            try:
                async with limit:
                    answer = call() if self._is_async else await in_thread(call)
                    return _reply(await answer if inspect.isawaitable(answer) else answer)
            except HaltError:
                raise
            except (Exception, SystemExit, asyncio.CancelledError) as error:
                if (task := asyncio.current_task()) and task.cancelling():  # Ctrl-C, not the function's own.
                    raise
                detail = "timed out" if limit.expired() else type(error).__name__
                return Reply(stop=Stop.ERROR, error=str(error), detail=detail)

    def _bind(self, request: Request) -> Callable[[], Any]:
        turns = conversation(request, with_system="system" not in self._keywords)
        scripted = len(request.messages) != 1 or request.messages[0].role != "user"
        if request.system and not (scripted or "system" in self._keywords or "messages" in self._keywords):
            raise HaltError(
                f"{self._settings.model} cannot receive the system prompt. "
                'Give the function a parameter named "system" or "messages".'
            )
        values = {
            "messages": turns,
            "system": request.system,
            "seed": request.seed,
            "max_tokens": self._settings.max_tokens,
            "temperature": self._settings.temperature,
        }
        keywords = {
            k: values[k] for k, required in self._keywords.items() if required or values[k] is not None
        }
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


def _reply(answer: object) -> Reply:
    if isinstance(answer, Reply):
        return answer
    if answer is None or isinstance(answer, str):
        return Reply("".join([answer or "", ""]))  # A plain str, whatever subclass came back.
    return Reply(stop=Stop.ERROR, detail=f"returned {type(answer).__name__}, not a string")


def find_function(name: str) -> Callable[..., Any]:
    """Import `module:function` or `path/file.py:function`, looking in the working folder first."""
    place, _, attribute = name.rpartition(":")
    if not place or not attribute:
        raise InputError(f'"python/{name}" names no function. Write python/module:function.')
    folder = Path.cwd()
    if place.endswith(".py") or "/" in place:
        folder, place = (folder / place).parent, Path(place).stem
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))  # It stays, since the function may import its neighbours later.
    invalidate_caches()
    try:
        module = import_module(place)
    except (Exception, SystemExit) as error:
        raise InputError(f"python/{name}: {_import_problem(error, place, folder)}") from None
    try:
        function = reduce(getattr, attribute.split("."), module)
    except AttributeError:
        function = None
    if not callable(function):
        where = getattr(module, "__file__", None) or place
        raise InputError(f'python/{name}: {where} has no function "{attribute}". Check the name.')
    found: Callable[..., Any] = function
    return found


def _import_problem(error: BaseException, module: str, folder: Path) -> str:
    if isinstance(error, ModuleNotFoundError) and error.name:
        if f"{module}.".startswith(f"{error.name}."):
            return f'there is no module "{module}" in {folder} or among the installed packages.'
        return f'"{module}" imports "{error.name}", which is not installed beside twosided. Install it.'
    frame = error if isinstance(error, SyntaxError) else extract_tb(error.__traceback__)[-1]
    return (
        f"importing it raised {type(error).__name__} at {frame.filename}, line {frame.lineno}. "
        f'Run python -c "import {module}" to see why.'
    )
