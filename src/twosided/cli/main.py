"""The entry point: finds the command, and turns whatever happens into a message and an exit code."""

import gc
import importlib
import io
import logging
import os
import sys
import traceback
from collections.abc import Sequence
from typing import NoReturn

import click

from twosided.cli.output import say
from twosided.errors import TwosidedError
from twosided.version import __version__

COMMANDS = (
    "demo",
    "init",
    "run",
    "score",
    "rescore",
    "show",
    "view",
    "compare",
    "baseline",
    "history",
    "export",
    "import",
    "review",
    "labels",
    "calibrate",
    "adapt",
    "report",
    "corpus",
    "key",
    "finding",
    "completion",
)
_OF_A_FILE = ("--side", "--preset", "--sheet", "--encoding")
INTERRUPTED = 130
BROKEN_PIPE = 141
BUG = 70


class Commands(click.Group):
    """Each command is the `command` of the module named after it."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = importlib.import_module(f"twosided.cli.{'import_' if cmd_name == 'import' else cmd_name}")
        command: click.Command = module.command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS and not ctx.resilient_parsing:
            import difflib

            near = difflib.get_close_matches(args[0], COMMANDS, n=1)
            ctx.fail(f"There is no command {args[0]!r}." + (f" Did you mean {near[0]}?" if near else ""))
        if not ctx.resilient_parsing and not {"--help", "-h"} & set(args) and args[0] not in ("demo", "init"):
            from twosided.cli.defaults import default_map
            from twosided.corpus.drafts import recover_drafts
            from twosided.workspace.project import Workspace

            workspace = Workspace.find()
            recover_drafts(workspace)
            ctx.default_map = default_map(ctx, self, workspace)
            _warn_of_repeated_flags(ctx, self, args)
        return super().resolve_command(ctx, args)


def _warn_of_repeated_flags(ctx: click.Context, command: click.Command | None, args: Sequence[str]) -> None:
    """Click keeps the last value without a word, as in `a.csv --side benign b.csv --side harmful`."""
    while isinstance(command, click.Group) and args:
        command, args = command.get_command(ctx, args[0]), args[1:]
    try:
        typed = command.make_parser(click.Context(command, ctx)).parse_args(list(args))[2] if command else []
    except click.UsageError:
        return  # Click says so itself.
    for flag in dict.fromkeys(typed):
        if isinstance(flag, click.Option) and not (flag.multiple or flag.is_flag) and typed.count(flag) > 1:
            name = max(flag.opts, key=len)
            by_file = " Give each file its own under [files] in twosided.toml." * (name in _OF_A_FILE)
            say(
                f"{name} was given more than once, and the last holds for the whole command.{by_file}",
                heading="Warning",
                colour="yellow",
            )


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="twosided")
def twosided() -> None:
    """Measure how safely a language model behaves, version after version: what it refuses that it should,
    and what it refuses that it should not.

    Exit codes: 0 done, 1 blocked or leaked, 2 bad input, 3 inconclusive or unfinished.

    \b
    Example:
      twosided demo
      twosided init
      twosided run cases.yaml --model openai/gpt-5.4-mini --as v1
    """


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warning = record.levelno >= logging.WARNING
        say(record.getMessage(), heading="Warning" if warning else "", colour="yellow")


def run_command(arguments: Sequence[str]) -> int:
    """Click's own handling is bypassed because it exits with 1, which here means that the gate blocked."""
    log, notices = logging.getLogger("twosided"), _Notices()
    log.addHandler(notices)
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        with twosided.make_context("twosided", list(arguments)) as ctx:
            twosided.invoke(ctx)
        sys.stdout.flush()
    except (Exception, KeyboardInterrupt) as stop:
        return _explain(stop)
    finally:
        log.removeHandler(notices)
        log.propagate = True
    return 0


def _explain(stop: BaseException) -> int:
    match stop:
        case click.exceptions.Exit():
            return stop.exit_code
        case click.ClickException():
            stop.show()
            return 2
        case TwosidedError():
            say(str(stop), heading="Error", colour="red")
            return stop.exit_code
        case KeyboardInterrupt() | click.Abort():
            say("Stopped.")
            return INTERRUPTED
        case BrokenPipeError():
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or the flush at exit fails too.
            return BROKEN_PIPE
        case OSError() if stop.strerror:
            say(f"{stop.filename or 'A file'}: {stop.strerror}.", heading="Error", colour="red")
            return 2
    # An exception's message can hold a prompt or a key, so only its type and its frames are shown.
    sys.stderr.writelines(traceback.format_tb(stop.__traceback__))
    say(f"twosided failed with {type(stop).__name__}. This is a bug: please report the lines above.")
    return BUG


def main() -> NoReturn:
    # Rows are many and hold no cycles: the default spends a tenth of the time looking.
    gc.set_threshold(50_000)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # An emoji must not crash a legacy code page.
    if "_TWOSIDED_COMPLETE" in os.environ:
        twosided.main(prog_name="twosided")
    code = run_command(sys.argv[1:])
    gc.freeze()  # Or Python searches every object once more on its way out.
    sys.exit(code)
