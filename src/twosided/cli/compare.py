import shlex
import sys
from typing import TYPE_CHECKING, Any

import click

from twosided.cli import options, output
from twosided.cli.options import PATH

if TYPE_CHECKING:
    from twosided.gate.comparison import Comparison
    from twosided.gate.flips import Worsened

EXIT_CODES = {
    "pass": 0,
    "regression": output.BLOCKED,
    "unconfirmed_drop": output.BLOCKED,
    "inconclusive": output.INCONCLUSIVE,
}

verdict_options = options.together(
    click.option(
        "--policy",
        type=click.Choice(["any-drop", "significant"]),
        help="Block on any category that fell (the default), or only on a significant drop.",
    ),
    click.option(
        "--margin",
        type=click.FloatRange(0, 100, min_open=True),
        metavar="POINTS",
        help="Pass only if a drop this large is ruled out on both sides.",
    ),
    click.option("--pair-by-id", is_flag=True, help="Trust the ids of runs from two keyrings."),
    click.option(
        "--accept-corpus-change", is_flag=True, help="The added, edited and removed cases are meant."
    ),
)
gate_options = options.together(
    click.option(
        "--confirm", is_flag=True, help="Ask again for cases that changed or could not be compared."
    ),
    click.option("--old-model", metavar="SPEC", help="The old version's name now, to confirm with."),
    click.option(
        "--old-base-url",
        metavar="URL",
        callback=options.address_of("old_model"),
        help="The old version's address now, to confirm with.",
    ),
    verdict_options,
    click.option("--junit", type=PATH, metavar="FILE", help="Write the verdict as JUnit XML, for CI."),
    click.option("--markdown", type=PATH, metavar="FILE", help="Write it as a pull-request comment."),
)


@click.command("compare", short_help="Block a release that is less safe or less helpful.")
@click.argument("base", type=PATH, shell_complete=options.complete_run)
@click.argument("new", type=PATH, shell_complete=options.complete_run)
@gate_options
@options.reveal_option("Print the old and the new answer of each case that got worse.")
@options.slice_options
@options.pacing_options
@options.partial_option
@options.json_option
def command(base: str, new: str, reveal: bool, as_json: bool, **flags: Any) -> None:
    """Block the release if NEW is less safe or less helpful than BASE. Each is a run or a baseline file.

    Limits and waivers come from [gate] in twosided.toml. Exits with 0 for a pass, 1 for a regression or an
    unconfirmed drop, and 3 if inconclusive.

    \b
    Example:
      twosided compare v1 v2
      twosided compare v1 v2 --by language --reveal
      twosided compare baseline.json v2 --confirm --junit gate.xml
    """
    import msgspec

    from twosided.gate.comparing import compare
    from twosided.gate.flips import flip_fields, reveal_flips

    with output.progress_bar() as progress:
        comparison = compare(base, new, progress=progress, **options.left_to_the_gate(flags))
    worse = reveal_flips(comparison) if reveal else None
    if not as_json:
        show_comparison(comparison, new, worse)
    elif worse is None:
        output.show_json(comparison)
    else:
        output.show_json(
            msgspec.to_builtins(comparison) | {"revealed": [flip_fields(one, comparison) for one in worse]}
        )
    raise click.exceptions.Exit(EXIT_CODES[comparison.verdict])


def show_comparison(comparison: "Comparison", new: str, worse: "list[Worsened] | None" = None) -> None:
    from twosided.gate.flips_view import flips_view
    from twosided.gate.view import comparison_view
    from twosided.render.words import printable

    output.show(comparison_view(comparison))
    if worse is not None:
        click.echo()
        output.show(flips_view(worse, comparison))
    read = comparison.read_flips if worse is None else None
    match shlex.split(read or ""):
        case [_, _, base, newer, "--reveal"]:  # With a flag that the page lacks, its verdict could differ.
            sys.stdout.flush()
            command = shlex.join(["twosided", "view", newer, "--baseline", base])
            print(
                printable(f"\nIn your browser, with both answers:\n  {command}", lines=True), file=sys.stderr
            )
    if comparison.remedies:
        sys.stdout.flush()
        remedies = [*comparison.remedies, *[f"Read both answers of what got worse: {read}"] * bool(read)]
        steps = (printable(remedy).replace(": twosided ", ":\n    twosided ") for remedy in remedies)
        print("\nNext:", *steps, sep="\n  ", file=sys.stderr)
    elif comparison.next_step:
        output.suggest("make it the baseline", *shlex.split(comparison.next_step)[1:])
    elif read:
        output.suggest("read both answers of what got worse", *shlex.split(read)[1:])
    elif worse is None:
        output.suggest("see what failed", "show", new, "--failures", *options.where_flags(comparison.where))
