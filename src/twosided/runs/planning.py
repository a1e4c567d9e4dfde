"""What a run is to ask, and whom, checked before anything is made or sent."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from pathlib import Path

from msgspec.structs import replace

from twosided.corpus.loading import Corpus, select, spool_cases, with_ids
from twosided.privacy.keyring import Keyring
from twosided.readers.fields import counting_skips
from twosided.records import (
    Case,
    RunInfo,
    Settings,
)
from twosided.runs.batching import check_batchable
from twosided.runs.columns import choose, sliceable, tags_for
from twosided.runs.loading import RETEST_NAME
from twosided.runs.options import RunOptions
from twosided.runs.scorers import build_scorer, check_categories, keeping_grader
from twosided.runs.subjects import Model, Subject, former_defaults, open_subject
from twosided.store import runs
from twosided.store.batches import load_batches
from twosided.store.database import Database
from twosided.workspace.exposure import warn_if_exposed
from twosided.workspace.outputs import rows_output


@dataclass(frozen=True, repr=False)
class RunCall(RunOptions):
    """What to ask, and whom.

    Args:
        corpus: A file or folder of cases, plain or sealed; several of them; or the cases themselves.
        model: A spec such as "openai/NAME", a target's name in twosided.toml, `Settings`, a `Target`, or a
            function from a prompt to an answer.
    """

    corpus: Corpus
    model: Model

    @cached_property
    def sources(self) -> list[str | Path | Case]:
        return [self.corpus] if isinstance(self.corpus, str | Path | Case) else list(self.corpus)

    @property
    def inputs(self) -> list[object]:
        """What no output of this call may replace."""
        return [*(source for source in self.sources if not isinstance(source, Case)), self.system]


class RunPlan:
    """Everything that the user asked for, checked before anything is made or sent."""

    def __init__(self, call: RunCall, *further_inputs: object) -> None:
        self.call, self.repeats = call, call.repeats or 1
        read, self.skipped = counting_skips(replace(call.read, number_rows=False))
        cases = spool_cases(call.sources, read, call.space)
        categories = [call.categories] if isinstance(call.categories, str) else list(call.categories)
        chosen = list(compress(cases, choose(cases, call.conditions))) if call.conditions else cases
        self.cases = select(chosen, categories, call.limit)
        self.tags = tags_for(cases, call.tagged, call.space)
        sliceable(self.cases, call.columns)
        self.left_out = len(cases) - len(self.cases)
        self.rows = rows_output(call.rows, call.space, *call.inputs, *further_inputs)
        warn_if_exposed(source for source in call.sources if not isinstance(source, Case))
        retest = RETEST_NAME.fullmatch(call.name or "")
        self.subject = open_subject(call.space, call.model, call.pacing, **call.overrides)
        self.subject.check_needs(self.cases)
        if call.batch:
            check_batchable(self.subject, self.cases)
        with call.space.store() as db:
            info = runs.find_run(db, call.name or "")
            resumed = info.scorer if info and not never_answered(db, info) else None
        self.scorer = build_scorer(call.space, keeping_grader(call.space, call, resumed), call.pacing)
        check_categories(call.space, self.scorer, {case.category for case in cases}, whole=not retest)

    @property
    def resumes(self) -> bool:
        """Whether the same call picks its unfinished run up. Without a name, that needs care.

        The next gated call is usually about the next version, and two lambdas or partials look alike.
        """
        return bool(self.call.name or (self.call.reuse and self.subject.importable))

    def named_cases(self, keyring: Keyring) -> Collection[Case]:
        return self.cases if all(case.id for case in self.cases) else with_ids(list(self.cases), keyring)

    def subject_of(self, info: RunInfo) -> Subject:
        """The model with the defaults that this run began under."""
        call, former = self.call, former_defaults(self.subject.settings, info)
        if not (former and isinstance(call.model, str | Settings)):
            return self.subject
        return open_subject(call.space, call.model, call.pacing, **call.overrides | former)


def never_answered(db: Database, info: RunInfo) -> bool:
    """Such a run starts afresh, so that a mistyped address does not use up its name."""
    paid = any(line.cost for line in info.spent)
    return bool(info.model) and not (paid or runs.count_answers(db, info) or load_batches(db, info))
