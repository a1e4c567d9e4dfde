"""Scoring a stored run again."""

import uuid
from dataclasses import KW_ONLY, dataclass
from pathlib import Path

from msgspec.structs import replace

from twosided.calls import public_with
from twosided.rates.scorecard import Scorecard
from twosided.rates.slices import slices_of
from twosided.records import (
    RunInfo,
)
from twosided.runs.columns import load_columns, narrow, tags_for
from twosided.runs.concurrency import wait
from twosided.runs.judging import apply_scorer, judge_stored
from twosided.runs.loading import RETEST_NAME, RunRef, find_stored, load_stored, report_on
from twosided.runs.options import ScoringOptions, TagOptions, WorkOptions
from twosided.runs.scorers import build_scorer, check_categories, keeping_grader
from twosided.store import runs
from twosided.store.database import transaction
from twosided.store.snapshots import restore, take
from twosided.store.texts import RunTexts
from twosided.workspace.outputs import rows_output
from twosided.workspace.project import check_run_name


@dataclass(frozen=True, repr=False)
class RescoreCall(WorkOptions, ScoringOptions, TagOptions):
    """Which run to score again.

    Args:
        name: Leave the run as it is, and score a copy under this name.
        rows: A file to write a JSON line for each request to, without text.
    """

    run: RunRef
    _: KW_ONLY
    name: str | None = None
    rows: str | Path | None = None


@public_with(RescoreCall)
def rescore(call: RescoreCall) -> Scorecard:
    """Score a stored run again without asking its model. The earlier verdicts are kept.

    With `tags`, and neither a scorer's options nor a `name`, it only tags the run. `where` narrows only the result.
    """
    space, info = call.space, find_stored(call.run, call.space)
    rows = rows_output(call.rows, space, call.run)
    with space.texts(info.name) as texts:
        tags = tags_for(texts.bare_cases(), call.tagged, space)
    if call.columns or call.conditions:  # What is wrong with them shows before a judge is paid.
        (before,) = narrow([load_stored(info, space)], call.conditions.written, space)
        slices_of(before.rows, load_columns(before, call.columns, space))
    only_tags = call.tagged and not call.chooses_a_scorer and call.name in (None, info.name)
    name = info.name if only_tags else _rescore(call, info)
    with space.changing(name) as texts:
        texts.add_tags(tags)
        (run,) = narrow([runs.load_run(texts.db, texts.info)], call.conditions.written, space)
    return report_on(run, space, call.counting, rows, call.columns)


def _rescore(call: RescoreCall, info: RunInfo) -> str:
    """Returns the name of the run that has the new verdicts."""
    space = call.space
    name, scorer = info.name, build_scorer(space, keeping_grader(space, call, info.scorer), call.pacing)
    with space.store() as db:
        categories = runs.categories(db, info)
        # The corpus may have grown since.
        newer = runs.categories(db).issuperset(space.config.grading.categories)
    check_categories(
        space, scorer, categories, whole=not (newer or info.left_out or RETEST_NAME.fullmatch(name))
    )
    copying = call.name is not None and call.name != name
    if call.name is not None and copying:
        check_run_name(call.name)
        with space.texts(name) as original, transaction(original.db):  # No copy is left with the old scorer.
            copy = replace(original.info, name=call.name, uid=uuid.uuid4().hex)
            restore(original.db, original.keyring, replace(take(original), info=copy))
            apply_scorer(RunTexts(original.db, original.keyring, copy), scorer)
        name = call.name
    with space.changing(name) as texts:
        if not copying:
            apply_scorer(texts, scorer)
        wait(judge_stored(texts, scorer, call.pacing.concurrency, call.progress))
    return name
