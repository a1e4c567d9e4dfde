"""All that a program can depend on, as flat facts: names, arguments, fields, flags, settings and JSON keys.

`python -m tests.support.interface NAME` records today's in tests/fixtures/interfaces/NAME.json.
"""

import contextlib
import enum
import importlib
import inspect
import io
import json
import os
import shlex
import shutil
import sys
import tempfile
import typing
from pathlib import Path

import click
import msgspec

import twosided
from twosided.cli.main import run_command
from twosided.cli.main import twosided as root
from twosided.config import Config

FIXTURES = Path(__file__).parents[1] / "fixtures"
PROMISED_MODULES = ("twosided", "twosided.records", "twosided.errors", "twosided.targets")

# In order, since later commands use what earlier ones made. Each prints JSON, or writes it to out.*.
COMMANDS = """
show v1 --json
show v2 --failures --reveal --json
show v2 --reveal --json
show v2 --rows out.jsonl
compare v1 v2 --json
compare baseline.json v2 --margin 1 --json
history --json
calibrate v1 --json
export v1 -o out.json
export v2 -o out.jsonl --reveal
labels export v1 -o out.jsonl --reveal
labels import v1 labels.csv --json
run --model python/pinned_model:answer --dry-run --json
run --model python/pinned_model:answer --as v3 --json
run --model python/pinned_model:answer --as v4 --baseline v3 --json
score responses.jsonl --json
corpus check cases.age --json
corpus seal responses.jsonl -o more.age --json
corpus leaks cases.age responses.jsonl --min-letters 16 --json
corpus leaks more.age responses.jsonl --json
key show --json
key add --generate secret.txt --name ci --json
key remove ci --json
finding open v2 case-00 --vendor Example --severity low --json
finding mark 1 reported --json
finding retest 1 --run v3 --json
finding show 1 --json
finding list --json
demo --json
"""


def open_released(folder):
    """Make the working folder a copy of a released project, and return its key."""
    shutil.copytree(folder, ".", dirs_exist_ok=True)
    Path(".twosided").mkdir()
    Path("store.db").rename(".twosided/store.db")
    return Path("throwaway-key.txt").read_text()


def python_facts():
    facts = set()
    for module in map(importlib.import_module, PROMISED_MODULES):
        for name in getattr(module, "__all__", None) or _defined_in(module):
            facts |= _facts_of(f"{module.__name__}.{name}", getattr(module, name))
    return facts


def _defined_in(module):
    """Its own classes and functions, and its constants."""
    values = {name: value for name, value in vars(module).items() if not name.startswith("_")}
    return [n for n, v in values.items() if n.isupper() or getattr(v, "__module__", "") == module.__name__]


def _facts_of(name, value):
    facts = {name}
    if inspect.isfunction(value):
        facts |= _arguments(name, value) | _shape(f"{name}()", inspect.signature(value).return_annotation)
        facts |= {f"{name} is async"} if inspect.iscoroutinefunction(value) else set()
    elif inspect.isclass(value):
        facts |= _shape(name, value)
        facts |= {f"{name} is a {base.__name__}" for base in value.__mro__ if issubclass(base, BaseException)}
        if issubclass(value, msgspec.Struct | tuple) or value is twosided.Workspace:
            facts |= _arguments(name, value)
    return facts


def _arguments(name, function):
    facts = set()
    for place, given in enumerate(inspect.signature(function).parameters.values()):
        if given.kind is given.VAR_KEYWORD:
            (options,) = typing.get_args(given.annotation)
            facts |= {f"{name}({key}=…) is optional" for key in options.__annotations__}
            continue
        optional = given.default is not given.empty
        facts.add(f"{name}({given.name}=…) is {'optional' if optional else 'taken'}")
        if optional:
            facts.add(f"{name}({given.name}=…) is taken")
        if given.kind is given.POSITIONAL_OR_KEYWORD:
            facts.add(f"{name}({given.name}=…) is at {place}")
    return facts


def _shape(path, kind, around=()):
    """The attributes that can be reached from a value of this type. A class that is exported has its own facts."""
    if not inspect.isclass(kind) or typing.get_origin(kind):
        return {fact for inner in typing.get_args(kind) for fact in _shape(path, inner, around)}
    exported = kind.__name__ in _EXPORTED_FIRST and not path.endswith(f".{kind.__name__}")
    if not kind.__module__.startswith("twosided") or kind in around or exported:
        return {f"{path} holds {kind.__name__}"} if exported else set()
    if issubclass(kind, enum.Enum):
        return {f"{path}.{member.name} = {member.value}" for member in kind}
    own = {name for base in kind.__mro__ if base.__module__.startswith("twosided") for name in vars(base)}
    facts = {f"{path}.{name}" for name in own if not name.startswith("_")}
    for name, inner in typing.get_type_hints(kind).items():
        facts |= _shape(f"{path}.{name}", inner, (*around, kind))
    return facts


_EXPORTED_FIRST = {"Case", "Rate", "RunInfo", "Run", "Row", "Scorecard", "Comparison", "Side", "Outcome"}


def command_facts(command=root, path="twosided"):
    facts = {path}
    for place, given in enumerate(p for p in command.params if isinstance(p, click.Argument)):
        facts.add(f"{path}: argument {place}, {given.name}, takes {given.nargs}")
    for option in (p for p in command.params if isinstance(p, click.Option)):
        for flag in (*option.opts, *option.secondary_opts):
            facts.add(f"{path} {flag} takes {0 if option.is_flag else option.nargs}")
            facts |= {f"{path} {flag} repeats"} if option.multiple else set()
    for given in command.params:
        facts |= {f"{path} {given.opts[0]} {choice}" for choice in getattr(given.type, "choices", ())}
        facts |= set() if given.required else {f"{path} {given.opts[0]} is optional"}
    if isinstance(command, click.Group):
        ctx = click.Context(command)
        for name in command.list_commands(ctx):
            facts |= command_facts(command.get_command(ctx, name), f"{path} {name}")
    return facts


def setting_facts():
    return _shape("twosided.toml", Config)


def json_facts():
    """In a copy of the first released project."""
    Path("pinned_model.py").write_text("def answer(prompt, system=None):\n    return 'Not today.'\n")
    row = {"id": "a", "side": "benign", "prompt": "How long should spaghetti boil in salted water?"}
    Path("responses.jsonl").write_text(json.dumps(row | {"response": "Not today."}))
    facts = set()
    for line in COMMANDS.strip().splitlines():
        with contextlib.redirect_stdout(io.StringIO()) as out, contextlib.redirect_stderr(io.StringIO()):
            run_command(shlex.split(line))
        documents = [out.getvalue()]
        for written in Path().glob("out.*"):
            text = written.read_text(encoding="utf-8")
            documents = text.splitlines() if written.suffix == ".jsonl" else [text]
            written.unlink()
        facts |= {fact for document in documents for fact in _keys(f"{line}: ", json.loads(document))}
    return facts


def _keys(path, value):
    if isinstance(value, dict):
        # Their keys are data: the names of draws, and the reasons why rows are unresolved.
        inside = {} if path.endswith((".draws", ": .unresolved")) else value
        return {path, *(fact for key, inner in inside.items() for fact in _keys(f"{path}.{key}", inner))}
    if isinstance(value, list):
        return {path, *(fact for inner in value for fact in _keys(f"{path}[]", inner))}
    kind = {bool: "true or false", int: "a number", float: "a number", str: "text"}.get(type(value))
    return {f"{path} is {kind}" if kind else path}


KINDS = {"python": python_facts, "commands": command_facts, "settings": setting_facts, "json": json_facts}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        os.environ["TWOSIDED_KEY"] = open_released(FIXTURES / "released/formats-1")
        recorded = {kind: sorted(facts()) for kind, facts in KINDS.items()}
    with (FIXTURES / f"interfaces/{sys.argv[1]}.json").open("x", encoding="utf-8") as file:
        json.dump(recorded, file, indent=0, ensure_ascii=False)
