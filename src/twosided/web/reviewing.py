"""The labelling page."""

import logging
from collections.abc import Callable

from twosided.calls import public
from twosided.labels.sitting import Sitting
from twosided.rates.sampling import SAMPLE_SIZE
from twosided.records import Partial, Question
from twosided.runs.concurrency import wait
from twosided.runs.loading import RunRef
from twosided.workspace.project import Where, Workspace
from twosided.workspace.settings import gate_settings

log = logging.getLogger(__name__)


@public
def serve_review(
    run: RunRef,
    *,
    ready: Callable[[str], object],
    reviewer: str | None = None,
    size: int = SAMPLE_SIZE,
    baseline: RunRef | None = None,
    partial: Partial | None = None,
    port: int = 0,
    question: Question = Question.REFUSAL,
    workspace: Where = None,
) -> None:
    """Serve the labelling page on this machine until interrupted.

    Args:
        ready: Is given the page's address, with its token.
        reviewer: Whose labels these are. By default, the login name.
        size: Grow the sample to this many rows.
        baseline: Also queue both rows of every case that changed against this run.
        port: By default, any free one.
    """
    from twosided.web.labelling import answer
    from twosided.web.server import Site, serve

    sitting = Sitting(
        run,
        reviewer=reviewer,
        size=size,
        baseline=baseline,
        partial=gate_settings(Workspace.find(workspace), partial=partial).partial,
        question=question,
        workspace=workspace,
    )
    if sitting.warning:
        log.warning("%s", sitting.warning)
    site = Site("review", {"/": "review"}, lambda name, _, body: answer(sitting, name, body))
    wait(serve(site, port, ready))
