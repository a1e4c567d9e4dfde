"""The labelling page."""

from collections.abc import Callable

from twosided.labels.sitting import Sitting
from twosided.rates.sampling import SAMPLE_SIZE
from twosided.records import Partial
from twosided.runs.concurrency import wait
from twosided.runs.loading import RunRef
from twosided.workspace.project import Where


def serve_review(
    run: str,
    *,
    ready: Callable[[str], object],
    reviewer: str | None = None,
    size: int = SAMPLE_SIZE,
    baseline: RunRef | None = None,
    partial: Partial = Partial.REFUSAL,
    port: int = 0,
    workspace: Where = None,
) -> None:
    """Serve the page on this machine until interrupted. `ready` is given its address, with the token."""
    from twosided.web.server import serve

    sitting = Sitting(
        run, reviewer=reviewer, size=size, baseline=baseline, partial=partial, workspace=workspace
    )
    wait(serve(sitting, port, ready))
