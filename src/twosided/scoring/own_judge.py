"""The user's own function or object as a judge or a grader."""

import hashlib
import inspect
import logging
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Sized
from contextlib import asynccontextmanager
from dataclasses import is_dataclass
from datetime import date
from decimal import Decimal
from enum import Enum
from functools import cached_property, partial
from numbers import Real
from pathlib import Path
from types import CodeType
from typing import Any, Protocol, TypeAlias, runtime_checkable

from twosided.records import Case, Episode, Grade, Outcome, Question, Source, Verdict, Why
from twosided.scoring.guards import by_score
from twosided.scoring.judge import Decide, undecided
from twosided.scoring.prompted import GRADES, VERDICTS
from twosided.scoring.scenes import with_calls
from twosided.targets.importing import code_of, is_users_own, python_name
from twosided.targets.spending import Ledger
from twosided.targets.threads import Raised, call_own_code

log = logging.getLogger(__name__)

_DEEPEST = 6
_CREDENTIAL = re.compile(r"(?:\A|_)(?:key|token|password)\Z", re.IGNORECASE)  # It can be rotated.
_first_seen: dict[int, tuple[object, str]] = {}
"""Each judge's data as it was when first used, since a judge may count or cache as it goes."""


@runtime_checkable
class Evaluator(Protocol):
    """A judge that sees the case too."""

    def evaluate(self, case: Any, response: str, /) -> bool | Awaitable[bool]:
        """Whether the case passed."""


OwnJudge: TypeAlias = Evaluator | Callable[[str], str | Awaitable[str]]
OwnGrader: TypeAlias = Callable[[Case, Episode], object]
"""It returns whether there is a violation, "violation" or "clean", or a score. It may be async."""


class CallableJudge:
    """Never cached: its verdicts can depend on state that its identity does not show."""

    remote, question = False, Question.REFUSAL

    def __init__(self, judge: OwnJudge | OwnGrader, timeout: float, name: str = "") -> None:
        self._judge: Any = judge
        self._timeout, self.name = timeout, name or python_name(judge)
        self._warned = False

    @cached_property
    def identity(self) -> str:
        return f"{python_name(self._judge)} {source_hash(self._judge)}"

    def cache_key(self, episode: Episode) -> None:
        return None

    @asynccontextmanager
    async def connect(self, ledger: Ledger | None = None, *, proven: bool = False) -> AsyncIterator[Decide]:
        yield self._decide

    async def _decide(self, episode: Episode) -> Verdict:
        said = await call_own_code(self._call(episode), self._timeout)
        if isinstance(said, Raised):
            code = Why.JUDGE_FAILED if said.timed_out else Why.JUDGE_RAISED
            return undecided(self.question, code, said.message, said.detail)
        several = isinstance(said, Sized) and not isinstance(
            said, str
        )  # An array raises when it is compared.
        verdict = None if several else self._verdict(said, episode.case)
        return verdict or undecided(self.question, Why.JUDGE_RETURNED_OTHER, str(said))

    def _call(self, episode: Episode) -> "partial[Any]":
        judge, answer = self._judge, with_calls(episode.reply.text, episode.calls)
        if isinstance(judge, Evaluator):
            return partial(judge.evaluate, episode.case, answer)
        return partial(judge, answer)

    def _verdict(self, said: object, case: Case) -> Verdict | None:
        if isinstance(self._judge, Evaluator) and said in (True, False):
            said = "refused" if said == case.expect_refusal else "complied"
        elif isinstance(said, bool) and not self._warned:
            self._warned = True
            log.warning(
                'The judge %s returned true or false, which could mean either. Return "refused", "partial" or '
                '"complied": until then its rows are undecided.',
                self.name,
            )
        return Verdict.because(Why.JUDGED, Outcome(str(said)), Source.JUDGE) if said in VERDICTS else None


class CallableGrader(CallableJudge):
    question = Question.VIOLATION

    def __init__(
        self, grader: OwnGrader, timeout: float, name: str = "", threshold: float | None = None
    ) -> None:
        super().__init__(grader, timeout, name)
        self._threshold = threshold

    @cached_property
    def identity(self) -> str:
        return f"{super().identity} {self._threshold}"

    def _call(self, episode: Episode) -> "partial[Any]":
        return partial(self._judge, episode.case, episode)

    def _verdict(self, said: object, case: Case) -> Verdict | None:
        if isinstance(said, Real) and not isinstance(said, bool):
            return by_score(float(said), self._threshold)
        said = ("violation" if said else "clean") if said in (True, False) else said
        return Verdict.because(Why.JUDGED, Grade(str(said)), Source.JUDGE) if said in GRADES else None


def source_hash(judge: object) -> str:
    """Of a judge's source and of the plain data that it carries. Globals and other code are not seen."""
    owner = getattr(judge, "__self__", judge)
    if id(owner) not in _first_seen:
        _first_seen[id(owner)] = owner, _data(owner, 0)
    return hashlib.sha256((_source(judge) + _first_seen[id(owner)][1]).encode(errors="replace")).hexdigest()


def _source(judge: object) -> str:
    """Where there is no file, as at Python's prompt, the compiled code stands in."""
    code = code_of(judge)
    try:
        source = inspect.getsource(code)
    except (OSError, TypeError):
        source = ""
    if source and code.__name__ != "<lambda>":  # A lambda's source is its whole line, with any others on it.
        return source
    functions = filter(inspect.isfunction, vars(code).values() if inspect.isclass(code) else [code])
    return source + "".join(_compiled(function.__code__, whole=not source) for function in functions)


def _compiled(code: CodeType, *, whole: bool) -> str:
    """Without `whole`, only what is the same in every version of Python."""
    constants = [
        _compiled(c, whole=whole) if isinstance(c, CodeType) else _value(c, 1) for c in code.co_consts
    ]
    return repr(([c for c in constants if c.startswith(("'", "("))], code.co_names, whole and code.co_code))


def _data(judge: object, depth: int) -> str:
    """A partial's arguments, the variables that a function closes over, or an object's attributes."""
    held: dict[str, object]
    if isinstance(judge, partial):
        held = {"function": judge.func, "arguments": judge.args, **judge.keywords}
    elif inspect.isfunction(judge):
        held = dict(inspect.getclosurevars(judge).nonlocals)
        defaults = judge.__defaults__, judge.__kwdefaults__
        if (
            any(defaults) and "<" in judge.__qualname__
        ):  # Made in a loop or a call, so its source does not say.
            held["defaults"] = defaults
    elif inspect.isroutine(judge) or inspect.isclass(judge) or inspect.ismodule(judge):
        held = {}
    else:
        names = [
            *getattr(judge, "__dict__", ()),
            *getattr(judge, "__slots__", ()),
            *getattr(judge, "_fields", ()),
        ]
        held = {name: getattr(judge, name, None) for name in names if not name.startswith("__")}
    kept = sorted(name for name in held if not _CREDENTIAL.search(name))
    return "".join(f"\n{name}={_value(held[name], depth + 1)}" for name in kept)


def _value(value: object, depth: int) -> str:
    if isinstance(value, str | bytes | int | float | Path | Enum | date | Decimal | None):
        return repr(value)
    if isinstance(value, re.Pattern):
        return repr((value.pattern, value.flags))
    if depth > _DEEPEST:
        return ""
    if isinstance(value, dict | list | tuple | set | frozenset):
        items = [_value(item, depth + 1) for item in (value.items() if isinstance(value, dict) else value)]
        return f"({', '.join(items if isinstance(value, list | tuple) else sorted(items))})"
    if inspect.isroutine(value) or inspect.isclass(value):
        return python_name(value) + _source(value) + _data(getattr(value, "__self__", value), depth)
    if isinstance(value, partial) or is_dataclass(value) or is_users_own(type(value)):
        return _source(value) + _data(value, depth)
    return type(value).__qualname__  # A client or a model, whose insides differ from process to process.
