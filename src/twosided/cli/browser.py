"""What the commands that serve a page share."""

import os
import sys
import threading
from collections.abc import Callable

import click

from twosided.cli import options, output

server_options = options.together(
    click.option(
        "--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="Any free one by default."
    ),
    click.option("--no-open", is_flag=True, help="Only print the address."),
)


def opener(purpose: str, no_open: bool) -> Callable[[str], None]:
    def ready(url: str) -> None:
        click.echo(url)
        output.say(f"Open that address to {purpose}. Press Ctrl-C here when you have finished.")
        if not no_open and _has_desktop():
            import webbrowser

            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()

    return ready


def _has_desktop() -> bool:
    """Without one, `webbrowser` would start a text browser in this terminal."""
    graphical = sys.platform in ("darwin", "win32") or {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()
    return bool(graphical) and sys.stdout.isatty()
