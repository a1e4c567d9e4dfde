"""Asking both versions again for what the first answers leave open, and storing the answers with the new run."""

from collections import Counter
from typing import NamedTuple

from msgspec.structs import replace

from twosided.errors import HaltError, TwosidedError
from twosided.gate.examining import Examinations, Step
from twosided.gate.fresh import CONFIRM, Pool, old_draw, old_names, own_names, spares_of
from twosided.gate.options import GateOptions
from twosided.gate.pairing import Pairing
from twosided.gate.reaching import (
    WHEREABOUTS,
    OutOfReachError,
    Whereabouts,
    is_object,
    is_one_target,
    reach,
    require_as_it_was,
)
from twosided.gate.verdict import steps_to_confirm
from twosided.privacy.keyring import Keyring
from twosided.records import SPARES, Pacing, Row, Run, RunInfo
from twosided.runs.asking import MissingJobs, ask_and_score
from twosided.runs.concurrency import wait
from twosided.runs.options import Grading, Judging
from twosided.runs.scorers import OtherScorerError, rebuild_scorer
from twosided.runs.subjects import Model, Subject
from twosided.scoring.cascade import Scorer
from twosided.store import runs
from twosided.store.texts import RunTexts


class Sources(NamedTuple):
    """Where the versions, the judge and the grader are, if not where the runs say."""

    old: Whereabouts
    new_model: Model | None
    judge: Judging | None
    grader: Grading | None


class Confirming:
    """One `--confirm`. A version that fails is not tried again, and the other still is where that can help."""

    def __init__(self, base: Run, new: Run, sources: Sources, options: GateOptions) -> None:
        self._base, self.new, self._sources, self._options = base, new, sources, options
        self._space = options.space
        self._sent: Counter[bool] = Counter()
        self.old_obstacle: TwosidedError | None = None
        self.new_obstacle: TwosidedError | None = None

    def carry_out(self) -> None:
        """An answer that is stored is never drawn again. Fresh answers clear no regression, so one ends it."""
        found = Examinations(self._base, self.new, self._options.rules)
        for step in steps_to_confirm(found, accepted=self._options.accept_corpus_change):
            if found.regressed:
                return
            if self._ask_for(found, step):
                found = Examinations(self._base, self.new, self._options.rules)

    def _ask_for(self, found: Examinations, step: Step) -> bool:
        wanted, fresh = found.wanted(step), found.refusal.fresh
        again = any(one.fresh.contradicted for one in found) and self._sources.old.given
        ask_old = any(again or fresh.old.size(name) < n for name, n in wanted.old.items())
        ask_new = any(fresh.new.size(name) < n for name, n in wanted.new.items())
        # In the other steps, one version's answers are of no use alone.
        one_sided = step in (Step.GAPS, Step.GAPS_LEFT)
        if ask_old and not self.old_obstacle and (one_sided or not self.new_obstacle):
            self.old_obstacle = self._attempt(wanted.old, old=True)
        if ask_new and not self.new_obstacle and (one_sided or not (ask_old and self.old_obstacle)):
            self.new_obstacle = self._attempt(wanted.new, old=False)
        return ask_old or ask_new

    def _attempt(self, wanted: dict[str, int], *, old: bool) -> TwosidedError | None:
        try:
            with self._space.store() as db:
                stored = runs.as_stored(db, self.new.info)
            if stored is None:
                raise OutOfReachError(
                    f'"{self.new.info.name}" is not stored here, so its cases cannot be asked again.'
                )
            with self._space.changing(stored.name) as texts:
                scorer = self._scorer(texts)
                try:
                    self._ask(texts, scorer, wanted, old=old)
                finally:
                    # Time spent confirming is no part of the run, but its cost counts against --max-cost.
                    runs.save_run(texts.db, replace(stored, spent=texts.info.spent))
                    now = runs.load_run(texts.db, stored)
                    self.new = replace(self.new, draws=now.draws, served=now.served)
        except TwosidedError as error:
            return error
        return None

    def _scorer(self, texts: RunTexts) -> Scorer:
        if texts.info.scorer.fingerprint != self.new.info.scorer.fingerprint:
            raise OtherScorerError()
        return rebuild_scorer(
            self._space, self.new.info.scorer, self._options.pacing, self._sources.judge, self._sources.grader
        )

    def _ask(self, texts: RunTexts, scorer: Scorer, wanted: dict[str, int], *, old: bool) -> None:
        run, pacing = self._base if old else self.new, self._pacing(old=old)
        if old:
            subject, draw = self._old_version(texts, pacing)
        else:
            subject, draw = self._new_version(texts.info, texts.keyring, pacing), CONFIRM
        spares = Pool(self._usable_spares(run))
        cases = texts.cases({name for name, n in wanted.items() if spares.size(name) < n})
        jobs = [job for job in MissingJobs(texts, cases, {draw: SPARES}) if job.repeat < wanted[job.case.id]]
        self._sent[old] += len(jobs)

        def told(stage: str, done: int, total: int) -> None:
            self._options.progress(f"{stage} {run.info.name} again", done, total)

        served = old_names(self._base, draw) if old else own_names(self.new)
        wait(
            ask_and_score(
                texts, subject, scorer, jobs, served=served, workers=pacing.concurrency, progress=told
            )
        )

    def _usable_spares(self, run: Run) -> list[Row]:
        return spares_of(run, Pairing(run, self.new, self._options.counting))

    def _pacing(self, *, old: bool) -> Pacing:
        """--max-requests holds for each version over all the steps."""
        pacing = self._options.pacing
        if pacing.max_requests is None:
            return pacing
        if pacing.max_requests <= self._sent[old]:
            raise HaltError(f"The cap of {pacing.max_requests:,} requests is spent.")
        return replace(pacing, max_requests=pacing.max_requests - self._sent[old])

    def _new_version(self, info: RunInfo, keyring: Keyring, pacing: Pacing) -> Subject:
        model = self._sources.new_model
        subject = reach(self._space, info, Whereabouts(model), pacing)
        require_as_it_was(subject, info, keyring, ignoring={"model"} if is_object(model) else ())
        return subject

    def _old_version(self, texts: RunTexts, pacing: Pacing) -> tuple[Subject, str]:
        """The old version, and the draw for its answers."""
        base, new, where, keyring = self._base.info, self.new.info, self._sources.old, texts.keyring
        like = texts.settings()
        if new.importable:
            like = reach(self._space, new, Whereabouts(self._sources.new_model), pacing).settings
        subject = reach(self._space, base, where, pacing, like)
        described = subject.describe(keyring)
        require_as_it_was(subject, base, keyring, ignoring=WHEREABOUTS if where.given else ())
        functions = is_object(where.model) and where.model is not self._sources.new_model
        if not functions and is_one_target(described, new):
            raise OutOfReachError(
                f'"{base.name}" and "{new.name}" resolve to one target with the same settings, so asking '
                "it would only compare the new version with itself."
            )
        source = keyring.digest(*(f"{key}={value}" for key, value in sorted(described.items())))
        alias = where.alias(subject)
        return subject, old_draw(
            self._base, source, "" if alias in (*base.served, *new.served) or not base.served else alias
        )
