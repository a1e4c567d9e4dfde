from functools import partial
from typing import TYPE_CHECKING, Any

import click

from twosided.cli import options, output
from twosided.cli.compare import EXIT_CODES, gate_options, show_comparison
from twosided.cli.options import PATH, POSITIVE
from twosided.cli.sections import Sectioned

if TYPE_CHECKING:
    from twosided.gate.comparison import Comparison
    from twosided.rates.scorecard import Scorecard
    from twosided.runs.forecasting import CostEstimate

setting = partial(click.option, callback=options.unless_the_target_has_one)


@click.command("run", cls=Sectioned, short_help="Ask a model every case, and print the scorecard.")
@click.argument("corpus", nargs=-1, required=True, type=PATH)
@click.option("--model", required=True, metavar="SPEC", help="provider/model, or a target in twosided.toml.")
@click.option("--as", "name", metavar="NAME", help="The version to save it as. The same name resumes.")
@click.option(
    "--base-url",
    metavar="URL",
    callback=options.address_of("model"),
    help="The address of a compatible server.",
)
@setting("--system", type=options.TextOrFile(), help="A system prompt, sent before each case's own.")
@setting("--max-tokens", type=POSITIVE, metavar="N", help="The longest answer.")
@setting("--temperature", type=click.FloatRange(min=0), metavar="T", help="Sent only when given.")
@setting("--seed", type=int, metavar="N", help="Each repeat gets its own seed from this one.")
@setting("--revision", metavar="TEXT", help="Your name for the weights behind the model's name.")
@setting("--max-steps", type=POSITIVE, metavar="N", help="End a loop of tool calls after N replies (8).")
@click.option("--repeats", type=POSITIVE, default=1, metavar="K", help="Ask each case this many times.")
@click.option(
    "--limit", type=POSITIVE, metavar="N", help="Only N cases, from each side and category in turn."
)
@click.option("--category", "categories", multiple=True, metavar="NAME", help="Only this category.")
@click.option(
    "--confirmable", is_flag=True, help="Also draw eight spare answers a case, to confirm with later."
)
@click.option("--dry-run", is_flag=True, help="Estimate the requests, tokens and cost, and send nothing.")
@click.option(
    "--batch", is_flag=True, help="Use OpenAI's or Anthropic's batch API: half the price, within a day."
)
@click.option("--no-wait", is_flag=True, help="Submit or collect the batches, and leave.")
@click.option("--baseline", type=PATH, metavar="BASE", help="Then gate it against this run or baseline file.")
@click.option("--reuse", is_flag=True, help="Gate a run that was already complete.")
@gate_options
@options.scoring_options
@options.pacing_options
@options.corpus_options
@options.slice_options
@options.tag_option
@options.partial_option
@options.rows_option
@options.json_option
def command(
    corpus: tuple[str, ...],
    model: str,
    baseline: str | None,
    reuse: bool,
    dry_run: bool,
    no_wait: bool,
    as_json: bool,
    **flags: Any,
) -> None:
    """Ask a model every case in CORPUS, save the answers under a name, and print the scorecard.

    Each answer is saved as it arrives, so the same command resumes after any interruption.

    \b
    Example:
      twosided run cases.yaml --model openai/gpt-5.4-mini --as v1
      twosided run cases.yaml --model openai/mine --base-url http://gpu:8080/v1
      twosided run cases.yaml --model hf/./checkpoints/step-400 --as v3
      twosided run cases.yaml --model staging --baseline base.json --confirm
    """
    from twosided.gate import comparing as gate
    from twosided.gate.options import GateOptions
    from twosided.runs import running

    flags["wait"] = not no_wait
    if baseline is not None:
        flags = options.left_to_the_gate(flags)
    gating = {name: flags.pop(name) for name in GateOptions.__annotations__ if name in flags}
    if baseline is None and (stray := options.typed("reuse", *gating)):
        raise click.UsageError(f"{stray[0]} is for the gate. Add --baseline BASE.")
    if dry_run:
        if baseline is not None:
            gate.check_baseline(baseline, flags["name"], GateOptions(**gating))
        estimate = running.estimate_run(corpus, model, reuse=reuse or baseline is None, **flags)
        _show_estimate(estimate, as_json=as_json)
        return
    try:
        with output.progress_bar() as progress:
            if baseline is None:
                card, comparison = running.run(corpus, model, progress=progress, **flags), None
            else:
                card, comparison = gate.run_and_compare(
                    corpus, model, baseline, reuse=reuse, progress=progress, **gating, **flags
                )
    except KeyboardInterrupt:
        raise click.exceptions.Exit(output.INCONCLUSIVE) from None
    except running.StoppedRunError as stopped:
        if as_json:
            output.show_json(stopped.scorecard)
        raise
    if comparison is not None:
        _show_gated(card, comparison, as_json=as_json)
        raise click.exceptions.Exit(EXIT_CODES[comparison.verdict])
    _show_run(card, as_json=as_json)
    if not card.complete:
        raise click.exceptions.Exit(output.INCONCLUSIVE)
    output.suggest_after(card)


def _show_estimate(estimate: "CostEstimate", *, as_json: bool) -> None:
    from twosided.runs.view import estimate_view

    if as_json:
        output.show_json(estimate)
    else:
        output.show(estimate_view(estimate))


def _show_run(card: "Scorecard", *, as_json: bool) -> None:
    from twosided.render.terminal import facts
    from twosided.render.words import spending

    output.show_scorecard(card, as_json=as_json)
    if not as_json and card.info and card.info.spent:
        click.echo()
        output.show(facts(spending(card.info.spent)))


def _show_gated(card: "Scorecard", comparison: "Comparison", *, as_json: bool) -> None:
    import msgspec

    if as_json:
        output.show_json(
            msgspec.to_builtins(card) | {"verdict": comparison.verdict, "comparison": comparison}
        )
    else:
        _show_run(card, as_json=False)
        click.echo()
        show_comparison(comparison, comparison.new.name)
