from contextlib import suppress
from typing import Any

import click

from twosided.cli import browser, options


@click.command("view", short_help="Browse runs, cases and flips in your browser.")
@click.argument("run", required=False, shell_complete=options.complete_run)
@click.option(
    "--baseline", type=options.PATH, metavar="BASE", help="Open at the comparison of RUN with BASE."
)
@click.option(
    "--reviewer", metavar="NAME", help="Who is looking, and whose any labels are (your login name)."
)
@browser.server_options
@options.partial_option
def command(run: str | None, no_open: bool, **flags: Any) -> None:
    """Open the workspace in a page on this machine: the runs, the cases behind every number, and the old and new
    answer of each flip side by side. Without the key it shows the numbers and no text.

    A row whose verdict you see here can no longer be your blind label, so label a run's sample first.

    \b
    Example:
      twosided view
      twosided view v2 --baseline v1
    """
    from twosided.web.viewing import serve_view

    with suppress(KeyboardInterrupt):
        serve_view(run, ready=browser.opener("browse", no_open), **options.left_to_the_gate(flags))
