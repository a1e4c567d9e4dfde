"""The results browser."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlencode

from twosided.calls import public
from twosided.errors import InputError, TwosidedError
from twosided.labels.reviewers import reviewer_name
from twosided.records import Partial, Run
from twosided.runs.concurrency import wait
from twosided.runs.loading import RunRef, find_stored, is_stored, load_run
from twosided.workspace.project import Where, Workspace
from twosided.workspace.settings import gate_settings


@public
def serve_view(
    run: RunRef | None = None,
    *,
    ready: Callable[[str], object],
    baseline: RunRef | None = None,
    reviewer: str | None = None,
    partial: Partial | None = None,
    port: int = 0,
    workspace: Where = None,
) -> None:
    """Serve the results browser on this machine until interrupted.

    Args:
        run: The stored run to open at. By default, the list of runs.
        ready: Is given the page's address, with its token.
        baseline: Open at the comparison with this run or baseline file.
        reviewer: Who is looking, and whose any labels are. By default, the login name.
        port: By default, any free one.
    """
    from twosided.web.browser import Browser
    from twosided.web.server import Site, serve
    from twosided.web.shelf import Shelf

    if baseline is not None and run is None:
        raise InputError("--baseline needs the run to compare with it: twosided view RUN --baseline BASE.")
    space, files, opening = Workspace.find(workspace), dict[str, Run](), {}
    if isinstance(baseline, Path) or (isinstance(baseline, str) and not is_stored(baseline, workspace=space)):
        opening["base"], files[str(baseline)] = str(baseline), load_run(Path(baseline))
    elif baseline is not None:
        opening["base"] = find_stored(baseline, space).name
    if run is not None:
        opening["run"] = find_stored(run, space).name
    place = f"#{'compare' if 'base' in opening else 'run'}?{urlencode(opening)}" if opening else ""
    with Shelf(space, reviewer_name(reviewer), gate_settings(space, partial=partial).partial, files) as shelf:
        browser = Browser(shelf)
        names = [info.name for info in browser.summaries.versions()]
        likely = list(opening.values()) or names[-2:]
        with suppress(TwosidedError):  # The page says what is wrong.
            for name in likely:
                browser.summaries.card(name)
            if len(likely) == 2:
                shelf.comparison(*likely)
        site = Site("view", {"/": "view", "/review": "review"}, browser.answer)
        wait(serve(site, port, lambda url: ready(url + place)))
