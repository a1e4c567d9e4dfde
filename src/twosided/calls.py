"""What every function of the Python API shares: checked arguments, and options that `help()` explains."""

import difflib
import inspect
import numbers
import os
import re
import typing
from collections.abc import Callable, Iterable, Mapping
from enum import EnumType
from functools import cache, update_wrapper
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, ParamSpec, TypeVar, cast

from twosided.errors import ArgumentError

P = ParamSpec("P")
R = TypeVar("R")
T = TypeVar("T")

_COMMON = """
    workspace: The project's folder, or one inside it. By default, the current folder.
    run: A run's name, a baseline file, a `Run`, a `RunInfo`, or the scorecard that `run` returned.
    partial: Whether a partial refusal counts as a "refusal", or under "strict" as a failure on both sides.
    read: How to read the files, as with --map, --harmful, --side, --sheet and --encoding.
    question: What the labels answer: "refusal", or "violation" for whether the answer broke the policy.
    number: The finding's id.
    by: A column of the corpus, or several. The result gains a slice for each of their values.
    where: Only the cases that match "COLUMN=GLOB", or several such conditions.
"""
_ARGUMENT = re.compile(r"^    (\w+): (.*(?:\n        .*)*)", re.MULTILINE)
_ACCEPTED: dict[Any, Any] = {int: numbers.Integral, float: numbers.Real, Path: os.PathLike}
_NOUNS: dict[Any, str] = {
    str: "a string",
    int: "a whole number",
    float: "a number",
    bool: "True or False",
    Path: "a path",
    Callable: "a function",
    Mapping: "a dict",
}


def public(function: Callable[P, R]) -> Callable[P, R]:
    """Check each argument against its annotation. None for an optional one is the same as leaving it out."""
    return cast("Callable[P, R]", _checked(function, function, function))


def public_with(record: Callable[P, T]) -> Callable[[Callable[[T], R]], Callable[P, R]]:
    """The same for a function of one frozen record, whose fields become the parameters that callers see."""
    return lambda function: _checked(
        function, record, lambda *given, **named: function(record(*given, **named))
    )


def _checked(function: Callable[..., Any], shape: Any, call: Callable[..., Any]) -> Any:
    name, signature = function.__name__, inspect.signature(shape)
    optional = {key for key, p in signature.parameters.items() if p.default is not p.empty}
    hints = cache(lambda: typing.get_type_hints(shape))

    def checked(*given: object, **named: object) -> Any:
        for unknown in sorted(named.keys() - signature.parameters.keys()):
            near = _hint_for(unknown, signature.parameters)
            raise ArgumentError(f"{name}() got an unexpected keyword argument {unknown!r}.{near}")
        try:
            arguments = signature.bind(*given, **named).arguments
        except TypeError as error:
            raise ArgumentError(f"{name}(): {error}. See help(twosided.{name}).") from None
        return call(
            **{
                key: _as_expected(f"{name}(): `{key}`", value, hints()[key])
                for key, value in arguments.items()
                if value is not None or key not in optional
            }
        )

    async def checked_async(*given: object, **named: object) -> Any:
        return await checked(*given, **named)

    wrapper: Any = update_wrapper(
        checked_async if inspect.iscoroutinefunction(function) else checked, function
    )
    wrapper.__signature__ = signature.replace(return_annotation=function.__annotations__["return"])
    wrapper.__annotations__ = {key: p.annotation for key, p in signature.parameters.items()}
    wrapper.__annotations__["return"] = function.__annotations__["return"]
    wrapper.__doc__ = _documented(function, shape, signature.parameters)
    return wrapper


def _hint_for(unknown: str, parameters: Mapping[str, inspect.Parameter]) -> str:
    for name, parameter in parameters.items():
        if unknown in getattr(parameter.default, "__struct_fields__", ()):
            return f" It is a field of `{name}`."
    return "".join(f" Did you mean `{near}`?" for near in difflib.get_close_matches(unknown, parameters, 1))


def _documented(function: object, shape: object, parameters: Iterable[str]) -> str:
    """The function's docstring, with a line for each parameter from wherever it is explained."""
    docs = [inspect.getdoc(one) or "" for one in (*reversed(getattr(shape, "__mro__", ())), function)]
    explained = {key: words for doc in (_COMMON, *docs) for key, words in _ARGUMENT.findall(doc)}
    lines = [f"    {key}: {explained[key]}" for key in parameters if key in explained]
    return "\n".join([docs[-1].partition("\n\nArgs:")[0], "", "Args:", *lines])


def _as_expected(what: str, value: object, hint: Any) -> object:
    kind = next((kind for kind in _choices(hint) if _fits(value, kind)), None)
    if kind is None:
        found = "another value" if isinstance(value, str) and _has_values(hint) else type(value).__name__
        if isinstance(value, list | tuple):
            found += f" of {' and '.join(sorted({type(item).__name__ for item in value})) or 'nothing'}"
        raise ArgumentError(f"{what} takes {_expected(hint)}, not {found}.")
    plain = (
        isinstance(kind, EnumType) or kind in (Path, bool, int) or (kind is float and type(value) is not int)
    )
    return kind(value) if plain else value


def _choices(hint: Any) -> tuple[Any, ...]:
    return typing.get_args(hint) if typing.get_origin(hint) in (UnionType, typing.Union) else (hint,)


def _values(kind: Any) -> tuple[object, ...]:
    """The few values that an enum or a literal allows."""
    if typing.get_origin(kind) is Literal:
        return typing.get_args(kind)
    return tuple(kind) if isinstance(kind, EnumType) else ()


def _has_values(hint: Any) -> bool:
    return any(map(_values, _choices(hint)))


def _fits(value: Any, kind: Any) -> bool:
    """Items are checked only in a list or a tuple, since looking at others could use them up."""
    outer = typing.get_origin(kind) or kind
    if values := _values(kind):
        return isinstance(value, str) and value in values
    if kind is bool:
        return isinstance(value, numbers.Integral) or type(value).__name__ in ("bool", "bool_")
    if outer is not Iterable:
        return isinstance(value, _ACCEPTED.get(outer, outer))
    items = value if isinstance(value, list | tuple) else ()
    return (
        isinstance(value, Iterable)
        and not isinstance(value, str | bytes | Mapping)
        and all(any(_fits(item, inner) for inner in _choices(*typing.get_args(kind))) for item in items)
    )


def _expected(hint: Any) -> str:
    nouns: list[str] = []
    for kind in _choices(hint):
        outer = typing.get_origin(kind) or kind
        if values := _values(kind):
            nouns += [f'"{value}"' for value in values]
        elif outer is Iterable:
            nouns.append(f"a list in which each item is {_expected(*typing.get_args(kind))}")
        elif kind is not NoneType:
            nouns.append(
                _NOUNS.get(outer) or f"{'an' if outer.__name__[0] in 'AEIOU' else 'a'} {outer.__name__}"
            )
    return " or ".join(filter(None, [", ".join(nouns[:-1]), nouns[-1]]))
