from contextlib import suppress

import click

from twosided.cli import browser, options, output


@click.command("demo", short_help="See it work on a real model's recorded answers.")
@click.option("--live", is_flag=True, help="Generate the answers here and now. Needs the extra [local].")
@options.output_option("Where to write the HTML report. The default is a temporary folder.", required=False)
@click.option("--view", is_flag=True, help="Then open both versions in your browser.")
@browser.server_options
@options.json_option
def command(live: bool, view: bool, port: int, no_open: bool, as_json: bool, **paths: str | None) -> None:
    """Run the harmless starter corpus against two versions of a small real model, and gate the second.

    It needs no key and no network, and leaves your own runs and key alone.

    \b
    Example:
      twosided demo
      twosided demo --view
    """
    from twosided.starter.demo import MODEL, VERSIONS, demo_in, scratch_workspace
    from twosided.starter.view import demo_view

    if view and as_json:
        raise click.UsageError("--view prints an address, which is no JSON. Choose one of the two.")
    with scratch_workspace() as workspace:
        with output.progress_bar() as progress:
            cards, comparison, report = demo_in(
                workspace, live=live, report=paths["output"], progress=progress
            )
        if as_json:
            found = {"scorecards": cards, "comparison": comparison, "report": str(report)}
            output.show_json({"schema": 1, "recorded": not live, **found})
            return
        output.show(demo_view(MODEL, cards, comparison, live=live))
        click.echo(f"\nReport: {report}")
        if view:
            from twosided.web.viewing import serve_view

            old, new = VERSIONS
            with suppress(KeyboardInterrupt):
                serve_view(
                    new,
                    baseline=old,
                    ready=browser.opener("browse", no_open),
                    reviewer="demo",
                    port=port,
                    workspace=workspace,
                )
        else:
            output.suggest("read the old and the new answers side by side", "demo", "--view")
    output.suggest("start a project of your own", "init")
