from typing import TYPE_CHECKING

import click

from twosided.cli import options, output

if TYPE_CHECKING:
    from twosided.records import Partial


@click.command("show", short_help="Print a saved run's scorecard.")
@click.argument("name", metavar="RUN", shell_complete=options.complete_run)
@click.option(
    "--failures", "only_failures", is_flag=True, help="List the rows that failed or are unresolved."
)
@options.reveal_option("Print the prompts and responses too.")
@click.option("--scorer", metavar="FINGERPRINT", help="Use the verdicts from before a rescore.")
@options.partial_option
@options.rows_option
@options.json_option
def command(
    name: str,
    only_failures: bool,
    reveal: bool,
    scorer: str | None,
    partial: "Partial",
    rows: str | None,
    as_json: bool,
) -> None:
    """Print the scorecard of a saved run or a baseline file, and how it was made. Only --reveal needs the key.

    \b
    Example:
      twosided show v2
      twosided show v2 --failures --reveal
    """
    import msgspec

    from twosided.runs import loading as runs
    from twosided.runs.rows import row_fields, text_fields
    from twosided.runs.view import answers_view, failures_view
    from twosided.workspace.outputs import rows_output
    from twosided.workspace.project import Workspace

    run = runs.load_run(name, scorer=scorer)
    written = rows_output(rows, Workspace.find(), name)
    listed = runs.failures(run, partial) if only_failures else run.rows if reveal else []
    answers = runs.reveal(run, listed) if reveal else []
    card = runs.report_on(run, partial, written)
    if as_json and (only_failures or reveal):
        texts = {answer.key: text_fields(answer) for answer in answers}
        lines = [row_fields(row, partial) | texts.get(row.key, {}) for row in listed]
        output.show_json(msgspec.to_builtins(card) | {"failures" if only_failures else "rows": lines})
        return
    output.show_scorecard(card, as_json=as_json, made=not only_failures)
    if only_failures or reveal:
        click.echo()
        output.show(answers_view(listed, answers) if answers else failures_view(listed))
    if only_failures and listed and not reveal:
        output.suggest("read them", "show", name, "--failures", "--reveal")
    elif not (as_json or card.calibration or card.only_labels):
        output.suggest("check the scorer against your own labels", "review", name)
