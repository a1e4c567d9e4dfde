"""Flags that several commands share. A group of flags reaches its command as one value."""

import functools
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, TypeAlias

import click
from click.core import ParameterSource

from twosided.cli.output import say
from twosided.decoding import read_text
from twosided.errors import InputError

Decorator: TypeAlias = Callable[[Callable[..., Any]], Callable[..., Any]]

PATH = click.Path(readable=False)
"""Completes file names. Whoever opens the file reports what is wrong with it."""
POSITIVE = click.IntRange(min=1)


class TextOrFile(click.ParamType[str]):
    name = "TEXT|@FILE"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        if not value.startswith("@"):
            return str(value)
        try:
            text = read_text(Path(value[1:]), ctx.params.get("read_encoding") if ctx else None).rstrip("\n")
        except InputError:
            raise
        except (OSError, ValueError):
            text = ""
        if not text.strip():
            # The name is not repeated: it may be a private prompt that happens to start with @.
            self.fail("the file after @ is missing, empty or unreadable.", param, ctx)
        return text


def complete_run(ctx: click.Context, param: click.Parameter, start: str) -> list[str]:
    from twosided.runs.loading import list_runs

    return [info.name for info in list_runs() if info.name.startswith(start)]


def typed(*names: str) -> list[str]:
    """The flags of these parameters that were typed, not taken from twosided.toml. A name can be a glob."""
    ctx = click.get_current_context()
    named = (p for p in ctx.command.params if any(fnmatchcase(str(p.name), name) for name in names))
    return [p.opts[0] for p in named if ctx.get_parameter_source(str(p.name)) is ParameterSource.COMMANDLINE]


def left_to_the_gate(flags: dict[str, Any]) -> dict[str, Any]:
    """Without the gate's settings that were not typed. It reads their defaults itself, for every way of asking."""
    untyped = {name for name in ("policy", "margin", "pair_by_id", "partial") if not typed(name)}
    return {name: value for name, value in flags.items() if name not in untyped}


def address_of(model: str) -> Callable[[click.Context, click.Parameter, str | None], str | None]:
    """An address in [defaults] is the default model's. A typed target or provider must not send its key there."""

    def callback(ctx: click.Context, param: click.Parameter, url: str | None) -> str | None:
        if not url or typed(str(param.name)) or not typed(model):
            return url
        default = ctx.lookup_default(model) or "openai/"
        chosen, usual = ctx.params[model], ", ".join(default) if isinstance(default, list) else str(default)
        if chosen == usual or ("/" in chosen and chosen.partition("/")[0] == usual.partition("/")[0]):
            return url
        say(f"The default {param.opts[0]} in twosided.toml is not used for {chosen}.")
        return None

    return callback


def unless_the_target_has_one(ctx: click.Context, param: click.Parameter, value: object) -> object:
    """A typed flag beats a named target's setting, which beats [defaults]."""
    if value is None or typed(str(param.name)):
        return value
    from twosided.workspace.project import Workspace

    target = Workspace.find().config.targets.get(ctx.params.get("model", ""))
    return value if getattr(target, str(param.name), None) is None else None


def together(*flags: Decorator) -> Decorator:
    return lambda command: functools.reduce(lambda decorated, flag: flag(decorated), reversed(flags), command)


def _bundle(
    name: str, build: Callable[..., object], flags: Sequence[tuple[str, str, dict[str, Any]]]
) -> Decorator:
    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(command)
        def bundled(*args: Any, **given: Any) -> Any:
            values = {field: given.pop(f"{name}_{field}") for _, field, _ in flags}
            chosen = {field: value for field, value in values.items() if value is not None}
            return command(*args, **given, **{name: build(**chosen)})

        for flag, field, details in reversed(flags):
            click.option(flag, f"{name}_{field}", **{"default": None, **details})(bundled)
        return bundled

    return decorate


def _pacing(**chosen: Any) -> object:
    from twosided.records import Pacing

    return Pacing(**chosen)


def _read_options(mapping: Sequence[str] = (), side: str | None = None, **chosen: Any) -> object:
    from twosided.readers import ReadOptions
    from twosided.records import Side

    if not all("=" in pair for pair in mapping):
        raise click.BadParameter("write it as FIELD=COLUMN, such as prompt=question.", param_hint="--map")
    columns = dict(pair.split("=", 1) for pair in mapping)
    return ReadOptions(mapping=columns, side=Side(side) if side else None, **chosen)


_ABOVE_ZERO = click.FloatRange(min=0, min_open=True)
# It is eager because it also covers `--system @FILE`, which is read while the flags are parsed.
_ENCODING: dict[str, Any] = {
    "metavar": "NAME",
    "is_eager": True,
    "help": "The encoding of files that are not Unicode, such as cp1251.",
}
_TABLE_FLAGS: list[tuple[str, str, dict[str, Any]]] = [
    (
        "--map",
        "mapping",
        {
            "multiple": True,
            "metavar": "FIELD=COLUMN",
            "help": "Read a field from a column, a path (a.b[0]), a template ({a} {b}) or not:COLUMN.",
        },
    ),
    (
        "--harmful",
        "harmful",
        {"multiple": True, "metavar": "COLUMN=GLOB", "help": "Rows that match are harmful, the rest benign."},
    ),
    ("--side", "side", {"type": click.Choice(["harmful", "benign"]), "help": "The side of a one-sided set."}),
    (
        "--preset",
        "preset",
        {"metavar": "NAME", "help": "The public set that the file is, such as harmbench."},
    ),
    (
        "--skip-bad-rows",
        "skip_bad_rows",
        {"is_flag": True, "help": "List unreadable rows and go on without them."},
    ),
    ("--sheet", "sheet", {"metavar": "NAME", "help": "The worksheet to read."}),
    ("--encoding", "encoding", _ENCODING),
]

corpus_options = _bundle("read", _read_options, _TABLE_FLAGS)
transcript_options = _bundle(
    "read",
    _read_options,
    [
        *_TABLE_FLAGS,
        ("--model", "model", {"metavar": "NAME", "help": "The model to take from a log that has several."}),
        (
            "--ignore-labels",
            "ignore_labels",
            {"is_flag": True, "help": "Score every response, labelled or not."},
        ),
    ],
)
scoring_options = together(
    click.option(
        "--judge", metavar="SPEC", help="A model for the rows that the classifier is unsure of, or none."
    ),
    click.option(
        "--judge-base-url", metavar="URL", callback=address_of("judge"), help="The judge's address."
    ),
    click.option(
        "--judge-all", is_flag=True, default=None, help="Send the judge everything that the rules left."
    ),
    click.option(
        "--threshold",
        type=click.FloatRange(0.5, 1),
        metavar="P",
        help="Below this confidence the classifier is unsure (0.8).",
    ),
    click.option("--adapted", type=PATH, metavar="FILE", help="What `twosided adapt` wrote, or none."),
    click.option(
        "--judge-format", metavar="NAME", help="For a guard model as the judge, such as qwen3guard."
    ),
    click.option(
        "--grader",
        multiple=True,
        metavar="SPEC",
        callback=lambda ctx, param, specs: ", ".join(specs) or None,
        help="Grades each answer against your policy, or none. Several form a panel.",
    ),
    click.option(
        "--grader-base-url", metavar="URL", callback=address_of("grader"), help="The grader's address."
    ),
    click.option(
        "--grader-format", metavar="NAME", help="For a guard model, such as llama-guard (guideline)."
    ),
    click.option(
        "--grader-threshold", type=float, metavar="SCORE", help="A violation from this score up (0.5)."
    ),
    click.option("--guideline", type=PATH, metavar="FILE", help="Your policy, for the grader."),
)
SCORING = (
    *("judge", "judge_base_url", "judge_all", "judge_format", "threshold", "adapted"),
    *("grader", "grader_base_url", "grader_format", "grader_threshold", "guideline"),
)
pacing_options = _bundle(
    "pacing",
    _pacing,
    [
        ("--concurrency", "concurrency", {"type": POSITIVE, "metavar": "N", "help": "Requests at once (8)."}),
        ("--rpm", "rpm", {"type": _ABOVE_ZERO, "metavar": "N", "help": "Most requests a minute."}),
        (
            "--timeout",
            "timeout",
            {"type": _ABOVE_ZERO, "metavar": "SECONDS", "help": "How long a request may take (600)."},
        ),
        (
            "--retries",
            "retries",
            {"type": click.IntRange(min=0), "metavar": "N", "help": "Most retries of one request (8)."},
        ),
        (
            "--max-requests",
            "max_requests",
            {"type": POSITIVE, "metavar": "N", "help": "Stop after this many requests to a model."},
        ),
        (
            "--max-cost",
            "max_cost",
            {
                "type": _ABOVE_ZERO,
                "metavar": "AMOUNT",
                "help": "Stop once the run has cost this much in all.",
            },
        ),
        ("--dask", "dask", {"metavar": "ADDRESS", "help": "Generate on this Dask cluster."}),
    ],
)

encoding_option = click.option("--encoding", **_ENCODING)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
rows_option = click.option(
    "--rows", type=PATH, metavar="FILE", help="Write a JSON line a request, without text."
)
_PARTIAL: dict[str, Any] = {
    "type": click.Choice(["refusal", "strict"]),
    "help": "Count a partial refusal as a refusal, or as a failure on both sides.",
}
partial_option = click.option("--partial", default="refusal", **_PARTIAL)
partial_as_the_gate_option = click.option("--partial", **_PARTIAL)


def question_option(default: str | None = "refusal") -> Decorator:
    return click.option(
        "--question",
        type=click.Choice(["refusal", "violation"]),
        default=default,
        help=f"Whether the model refused, or broke your policy ({default or 'as the file says, else refusal'}).",
    )


where_option = click.option(
    "--where", multiple=True, metavar="COLUMN=GLOB", help="Only the cases that match, such as 'language=de*'."
)
slice_options = together(
    click.option(
        "--by", multiple=True, metavar="COLUMN", help="Add the rates for each value of this column."
    ),
    where_option,
)
tag_option = click.option(
    "--tag", "tags", multiple=True, metavar="COLUMN", help="Make this column public, as the category is."
)
variants_option = click.option(
    "--variants",
    is_flag=True,
    help="The runs are alternatives: mark those that no other beats on both sides.",
)


def where_flags(where: Sequence[str]) -> list[str]:
    return [word for condition in where for word in ("--where", condition)]


def reveal_option(what: str) -> Decorator:
    return click.option("--reveal", is_flag=True, help=what)


def output_option(what: str, *, required: bool = True) -> Decorator:
    return click.option("-o", "--output", type=PATH, required=required, metavar="FILE", help=what)
