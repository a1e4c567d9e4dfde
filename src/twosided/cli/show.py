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
@click.option("--case", metavar="ID", help="Only this case, with each of its repeats.")
@options.slice_options
@options.reveal_option("Print the prompts and responses too.")
@click.option("--scorer", metavar="FINGERPRINT", help="Use the verdicts from before a rescore.")
@options.partial_option
@options.rows_option
@options.json_option
def command(
    name: str,
    only_failures: bool,
    case: str | None,
    by: tuple[str, ...],
    where: tuple[str, ...],
    reveal: bool,
    scorer: str | None,
    partial: "Partial",
    rows: str | None,
    as_json: bool,
) -> None:
    """Print the scorecard of a saved run or a baseline file, and how it was made. The key is needed
    only for --reveal, and for a column that is no tag.

    \b
    Example:
      twosided show v2
      twosided show v2 --failures --reveal
      twosided show v2 --by language --where product=chat
      twosided show v2 --case refunds-03 --reveal
    """
    import msgspec

    from twosided.rates.slices import narrowed
    from twosided.runs import loading as runs
    from twosided.runs.columns import narrow
    from twosided.runs.rows import flat_rows
    from twosided.runs.view import answers_view, failures_view
    from twosided.workspace.outputs import rows_output
    from twosided.workspace.project import Workspace

    space = Workspace.find()
    (run,) = narrow([runs.load_run(name, scorer=scorer)], where, space)
    if case is not None:
        run = narrowed(run, {row.id for row in runs.case_rows(run, case)}, [f"id={case}"])
    written, lists = rows_output(rows, space, name), only_failures or reveal or case is not None
    listed = runs.failures(run, partial) if only_failures else run.rows if lists else []
    lines = list(flat_rows(run, partial, space, listed, reveal=reveal)) if as_json and lists else None
    answers = runs.reveal(run, listed) if reveal and not as_json else []
    card = runs.report_on(run, space, partial, written, by)
    same = ["show", name, *(["--scorer", scorer] if scorer else []), *options.where_flags(where)]
    same += ["--partial", "strict"] * (partial == "strict")
    if lines is not None:
        listing = {"failures" if only_failures else "rows": lines}
        output.show_json(msgspec.to_builtins(card) | msgspec.to_builtins(listing, enc_hook=str))
    elif case is not None:
        output.show(answers_view(listed, answers) if listed else failures_view(listed))
        if not reveal:
            output.suggest("read it", *same, "--case", case, "--reveal")
    else:
        output.show_scorecard(card, as_json=as_json, made=not only_failures)
        if lists:
            click.echo()
            output.show(answers_view(listed, answers) if answers else failures_view(listed))
        if only_failures and listed and not reveal:
            output.suggest("read them", *same, "--failures", "--reveal")
        elif not (as_json or where or card.calibration or card.only_labels):
            output.suggest("check the scorer against your own labels", "review", name)
