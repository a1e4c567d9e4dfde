from typing import TYPE_CHECKING, Any

import click

from twosided.cli import options, output
from twosided.cli.options import PATH
from twosided.cli.sections import Sectioned

if TYPE_CHECKING:
    from twosided.readers import ReadOptions


@click.command("score", cls=Sectioned, short_help="Score responses that you have, or rescore a run.")
@click.argument("source", metavar="FILE|RUN", type=PATH)
@click.option("--as", "name", metavar="NAME", help="Save the result as a run.")
@click.option(
    "--corpus", multiple=True, type=PATH, help="Take each row's side and category from this corpus."
)
@options.transcript_options
@options.scoring_options
@options.pacing_options
@options.slice_options
@options.tag_option
@options.partial_option
@options.rows_option
@options.json_option
def command(source: str, corpus: tuple[str, ...], read: "ReadOptions", as_json: bool, **flags: Any) -> None:
    """Print the scorecard of a FILE of responses or labels, or of another harness's log. This needs no
    set-up, and stores nothing without --as.

    Given a stored RUN, score its answers again without asking its model. The earlier verdicts are kept.

    \b
    Example:
      twosided score responses.csv --harmful 'type=contrast_*'
      twosided score logs/safety.eval --corpus cases.yaml --as v1
      twosided score v2 --judge openai/gpt-5.4-mini
    """
    from twosided.runs.loading import is_stored
    from twosided.runs.rescoring import rescore
    from twosided.runs.supplied import score_file

    with output.progress_bar() as progress:
        if is_stored(source):
            if options.typed("corpus", "read_*"):
                raise click.UsageError("The flags that say how to read a file do not apply to a stored run.")
            card = rescore(source, progress=progress, **flags)
        else:
            card = score_file(source, corpus=corpus, read=read, progress=progress, **flags)
    output.show_scorecard(card, as_json=as_json)
    if card.unjudged or (card.info and card.info.model and not card.complete):
        raise click.exceptions.Exit(output.INCONCLUSIVE)
    if card.run:
        output.suggest_after(card)
    elif not as_json:
        output.say(
            "\nNothing was stored. Add --as NAME to keep this as a run that you can compare and review."
        )
