import click

from twosided.cli import options, output


@click.command("demo", short_help="See it work on a real model's recorded answers.")
@click.option("--live", is_flag=True, help="Generate the answers here and now. Needs the extra [local].")
@options.output_option("Where to write the HTML report. The default is a temporary folder.", required=False)
@options.json_option
def command(live: bool, as_json: bool, **paths: str | None) -> None:
    """Run the harmless starter corpus against two versions of a small real model, and gate the second.

    It needs no key and no network, and leaves your own runs and key alone.

    \b
    Example:
      twosided demo
    """
    from twosided.starter.demo import MODEL, demo
    from twosided.starter.view import demo_view

    with output.progress_bar() as progress:
        cards, comparison, report = demo(live=live, report=paths["output"], progress=progress)
    if as_json:
        found = {"scorecards": cards, "comparison": comparison, "report": str(report)}
        output.show_json({"schema": 1, "recorded": not live, **found})
        return
    output.show(demo_view(MODEL, cards, comparison, live=live))
    click.echo(f"\nReport: {report}")
    output.suggest("start a project of your own", "init")
