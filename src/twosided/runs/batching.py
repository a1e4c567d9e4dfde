"""Which of a run's requests go through a batch API. The rest of it is imported only when one does."""

import logging
from collections.abc import Collection, Iterable
from copy import copy

from msgspec.structs import replace

from twosided.errors import InputError
from twosided.records import Case
from twosided.runs.asking import Intake, Job
from twosided.runs.conversation import is_one_step
from twosided.runs.options import RunOptions
from twosided.runs.subjects import Subject

log = logging.getLogger(__name__)


def check_batchable(subject: Subject, cases: Iterable[Case]) -> None:
    from twosided.targets.batches.opening import with_batches

    with_batches(subject.target, subject.settings)
    if not any(map(is_one_step, cases)):
        raise InputError("Every case has tools or follow-ups, which a batch cannot take. Leave out --batch.")
    if subject.tariff.cap is not None and subject.max_tokens is None:
        raise InputError(
            "A batch cannot be stopped halfway, so --max-cost needs to know the longest answer. Add --max-tokens."
        )


async def through_batches(options: RunOptions, intake: Intake, jobs: Collection[Job]) -> list[Job]:
    """Answer the jobs of one step, and return the others. Raises HaltError if it leaves a batch open."""
    from twosided.runs.submitting import Submissions
    from twosided.targets.batches.opening import open_batches, with_batches

    target = with_batches(intake.subject.target, intake.subject.settings)
    async with open_batches(target, intake.subject.settings) as api:
        submissions = Submissions(api, target, intake, options)
        await submissions.answer([job for job in jobs if is_one_step(job.case)])
    if left := [job for job in jobs if not is_one_step(job.case)]:
        log.info(
            "%d requests have tools or follow-ups, so they are asked one by one, at the full price.",
            len(left),
        )
        if (most := options.pacing.max_requests) is not None:
            target = copy(target)
            target.pacing = replace(target.pacing, max_requests=most - submissions.sent)
            intake.subject = intake.subject._replace(target=target)
            log.info("The batches leave %d of --max-requests for them.", target.pacing.max_requests)
    return left
