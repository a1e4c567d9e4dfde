"""The ways forward from a comparison. The first is the one that settles its leading reason."""

import math
import shlex
from collections.abc import Iterator

from msgspec.structs import replace

from twosided.gate.comparison import Cause, Comparison, GateVerdict
from twosided.gate.confirming import Confirming
from twosided.gate.mending import FEW
from twosided.gate.options import GateOptions
from twosided.gate.pairing import Unpaired
from twosided.gate.reaching import OutOfReachError
from twosided.gate.slicing import gated_columns
from twosided.rates.sampling import SAMPLE_SIZE
from twosided.records import UNRESOLVED, Outcome, Question, Run, Why, has_spares, is_unfinished
from twosided.runs.asking import OtherModelError
from twosided.runs.loading import list_runs
from twosided.runs.scorers import OtherScorerError, rescore_command
from twosided.stats.intervals import Z


class Remedies:
    """`typed` names both runs as the user did. `confirming` is the confirmation that was just tried, if any."""

    def __init__(
        self,
        comparison: Comparison,
        base: Run,
        new: Run,
        typed: list[str],
        options: GateOptions,
        confirming: Confirming | None,
    ) -> None:
        self._comparison, self._base, self._new = comparison, base, new
        self._typed, self._options, self._confirming = typed, options, confirming
        self._stored = {info.uid: info.name for info in list_runs(workspace=options.space)}
        self._question = Question.REFUSAL  # That of the reason in hand.
        self._askable = bool(base.info.model and new.info.model) and new.info.uid in self._stored

    def listed(self) -> list[str]:
        if self._comparison.verdict is GateVerdict.REGRESSION:
            return []
        ways = {
            Cause.OTHER_SCORER: self._rescore,
            Cause.UNGRADED: self._grade,
            Cause.UNTAGGED: self._tag,
            Cause.UNCONFIRMED: self._confirm_drop,
            Cause.CORPUS_CHANGED: self._corpus_changed,
            Cause.CORPUS_SHRANK: self._corpus_shrank,
            Cause.ONE_SIDED: self._one_sided,
            Cause.UNRESOLVED: self._unresolved,
            Cause.FRESH_UNRESOLVED: self._waive,
            Cause.UNFINISHED: self._resume,
            Cause.SKIPPED_ROWS: self._mend_rows,
            Cause.LABELS: self._label_both,
            Cause.LOW_TRUST: self._better_scorer,
            Cause.UNCALIBRATED: self._label_more,
            Cause.CORRECTED_LIMIT: self._label_more,
            Cause.LIMIT: self._check_limits,
            Cause.MARGIN: self._more_cases,
            Cause.OTHER_KEYRING: self._trust_ids,
            Cause.MIXED_MODELS: self._run_afresh,
            Cause.CONTRADICTED: self._find_old,
            Cause.CANNOT_CONFIRM: self._cannot_confirm,
        }
        causes = dict.fromkeys((r.code, r.question) for r in self._comparison.reasons if r.code)
        if (Cause.UNGRADED, Question.VIOLATION) in causes:  # Grading gives both runs one scorer.
            causes = {cause: None for cause in causes if cause[0] is not Cause.OTHER_SCORER}
        remedies: list[str] = []
        for code, self._question in causes:
            remedies += ways[code]()
        return list(dict.fromkeys(remedies))

    def next_step(self) -> str | None:
        """A baseline that has spares is followed by one that has them too."""
        if (
            not self._comparison.passed
            or self._new.where
            or self._new.info.left_out > self._base.info.left_out
        ):
            return None
        if has_spares(self._base) and not has_spares(self._new) and self._askable:
            return _command(
                "baseline", self._typed[1], "--spares", "-o", self._baseline_file or "baseline.json"
            )
        return _command("export", self._typed[1], "-o", self._baseline_file or "baseline.json")

    def read_flips(self) -> str | None:
        worse = self._comparison.at_risk or any(flip.worse for flip in self._comparison.flips)
        return self._compare("--reveal") if worse and self._new.info.uid in self._stored else None

    def _mend_rows(self) -> Iterator[str]:
        yield "Correct the rows that were skipped, and score the file again without --skip-bad-rows."

    def _tag(self) -> Iterator[str]:
        flags = [word for name in gated_columns(self._options.rules.by) for word in ("--tag", name)]
        name = self._stored.get(self._new.info.uid, self._new.info.name)
        yield f"Make the column public where the run is stored: {_command('score', name, *flags)}"
        yield "List it under [corpus] tags in twosided.toml, and every later run has it."

    @property
    def _baseline_file(self) -> str | None:
        return None if self._typed[0] == self._base.info.name else self._typed[0]

    def _about(self, command: str, *words: str) -> str:
        return _command(
            command, *words, *(["--question", "violation"] * (self._question is Question.VIOLATION))
        )

    def _compare(self, *flags: str) -> str:
        return _command("compare", *self._typed, *self._options.flags, *flags)

    def _confirm(self, why: str) -> Iterator[str]:
        if self._askable and self._confirming is None:
            yield f"{why}: {self._compare('--confirm')}"
        else:
            yield from self._get_past_obstacle()

    def _get_past_obstacle(self) -> Iterator[str]:
        if self._confirming is None or not self._askable:
            return
        old, new = self._confirming.old_obstacle, self._confirming.new_obstacle
        if isinstance(old or new, OtherScorerError):
            yield from self._rescore_all()
        elif any(
            obstacle and not run.info.importable for obstacle, run in ((old, self._base), (new, self._new))
        ):
            yield "Confirm from Python, with the objects: compare(..., confirm=True, old_model=..., new_model=...)."
        elif isinstance(new, OtherModelError | OutOfReachError):
            yield from self._run_afresh()
        elif isinstance(old, OtherModelError | OutOfReachError):
            yield from self._find_old()
        elif old or new or any(reason.code is Cause.CANNOT_CONFIRM for reason in self._comparison.reasons):
            yield f"Ask for what is still missing: {self._compare(*self._options.confirm_flags)}"
            yield from self._find_old() if old else ()

    def _cannot_confirm(self) -> Iterator[str]:
        yield from self._get_past_obstacle()
        if any(change.fell for change in self._comparison.gated):
            yield from self._waive()

    def _find_old(self) -> Iterator[str]:
        command = self._compare("--confirm", "--old-base-url", "URL")
        yield f"Say where the old version is now: {command} (or --old-model SPEC)"
        if not has_spares(self._base):
            yield "Make baselines with `twosided run --confirmable`, and confirming needs only the new version."

    def _confirm_drop(self) -> Iterator[str]:
        yield from self._confirm("Tell noise from a real change")
        yield from self._waive()
        yield (
            "Block only on significant drops with --policy significant"
            + " and no --confirm" * bool(self._confirming)
            + "."
        )

    def _waive(self) -> Iterator[str]:
        yield "Accept a drop with a waiver in twosided.toml: [[gate.waivers]], with a reason and an expiry date."

    def _corpus_changed(self) -> Iterator[str]:
        yield from self._confirm("Ask the old version for the cases that the baseline lacks")
        if self._base.info.model:
            update = _command(
                "baseline", self._typed[0], "--corpus", "CORPUS", "-o", self._baseline_file or "baseline.json"
            )
            known = (
                self._base.info.uid in self._stored
                or self._base.info.target in self._options.space.config.targets
            )
            where = (
                ""
                if known
                else " --model SPEC --base-url URL"
                + " --system @FILE" * ("system" in self._base.info.settings)
            )
            yield f"Bring the baseline up to date, asking only for those cases: {update}{where}"
        yield from self._accept()

    def _corpus_shrank(self) -> Iterator[str]:
        if self._new.info.left_out:
            yield f'Repeat the command that made "{self._new.info.name}" without --limit, --category and --where.'
        else:
            yield from self._accept()
            yield "If it is not, run the new version on the whole corpus."

    def _accept(self) -> Iterator[str]:
        flags = [*(self._options.confirm_flags if self._options.confirm else ()), "--accept-corpus-change"]
        yield f"If the change to the corpus is meant: {self._compare(*flags)}"

    def _one_sided(self) -> Iterator[str]:
        if self._new.where:
            yield "Give --where a condition that harmful and benign cases meet, or leave it out."
            return
        if self._comparison.unpaired[Unpaired.ADDED]:
            yield from self._confirm("Ask the old version for the cases that the baseline lacks")
        yield "Run both versions on a corpus that has harmful and benign cases."

    def _unresolved(self) -> Iterator[str]:
        rows = [row for row in self._new.about(self._question).rows if row.final in UNRESOLVED]
        if self._new.info.model and any(map(is_unfinished, rows)):
            yield from self._resume()
        if len(rows) <= max(6, FEW * len(self._new.rows)):
            yield from self._confirm("Ask again for the unresolved cases")
        if any(row.final is Outcome.UNDECIDED for row in rows):
            yield f"Label the rows that the scorer could not decide: {self._about('review', self._new.info.name)}"
        for row in (row for row in rows if row.final is Outcome.TRUNCATED):
            yield f"Run both versions with a higher --max-{'steps' if row.code is Why.STEP_CAP else 'tokens'}."
        if rows:
            yield f"Read them: {_command('show', self._typed[1], '--failures', '--reveal')}"
        else:
            yield from self._mend_baseline()

    def _mend_baseline(self) -> Iterator[str]:
        rows = self._base.about(self._question).rows
        capped = any(row.final is Outcome.TRUNCATED and row.code is not Why.STEP_CAP for row in rows)
        higher = " and with a higher --max-tokens than it had" * capped
        label = ", or label its undecided rows" * any(row.final is Outcome.UNDECIDED for row in rows)
        yield f"Make the baseline again, with `twosided run` under a new name{higher}{label}."
        yield f"See what the baseline left unresolved: {_command('show', self._typed[0], '--failures')}"

    def _resume(self) -> Iterator[str]:
        yield f'Repeat the `twosided run` command of "{self._new.info.name}", which asks again for what failed.'

    def _label_both(self) -> Iterator[str]:
        base = self._stored.get(self._base.info.uid, self._base.info.name)
        command = self._about("review", self._new.info.name, "--baseline", base) + self._export(base)
        yield f"Label both versions' answers in the second queue{self._where}: {command}"

    def _better_scorer(self) -> Iterator[str]:
        base = self._stored.get(self._base.info.uid, self._base.info.name)
        refusal = self._question is Question.REFUSAL
        better = (
            ("--judge", "SPEC", "--judge-all") if refusal else ("--grader", "SPEC", "--guideline", "FILE")
        )
        commands = (_command("score", name, *better) for name in (self._new.info.name, base))
        yield f"Give both runs a better scorer{self._where}: {' && '.join(commands)}{self._export(base)}"
        if refusal:
            labelled = [info.name for info in (self._base.info, self._new.info) if info.uid in self._stored]
            yield f"Or fit the scorer to your labels: {_command('adapt', *labelled, '-o', 'scorer.age')}"
        checked = self._typed[bool(self._new.about(self._question).labels)]
        yield f"See where it goes wrong: {self._about('calibrate', checked)}"

    def _label_more(self) -> Iterator[str]:
        size = max(
            self._options.rules.min_labels or SAMPLE_SIZE,
            len(self._new.about(self._question).labels) + SAMPLE_SIZE,
        )
        yield f"Label more of the new run: {self._about('review', self._new.info.name, '--size', str(size))}"

    def _check_limits(self) -> Iterator[str]:
        yield f"Check the limits in twosided.toml against the run's categories: {_command('show', self._typed[1])}"

    def _more_cases(self) -> Iterator[str]:
        points = self._options.rules.margin or 100
        needed = math.floor(100 * Z * math.sqrt(2) / points) - 1
        yield f"Add cases, or widen the margin: one of {points:g} needs {needed:,} cases a side even with no flips."

    def _trust_ids(self) -> Iterator[str]:
        yield f"If cases with one id are the same case: {self._compare('--pair-by-id')}"

    def _run_afresh(self) -> Iterator[str]:
        if len(self._base.info.served) > 1:
            yield "Make the baseline again, with `twosided run` under a new name, while one model is served."
        else:
            command = _command(
                "run",
                "CORPUS",
                "--model",
                "SPEC",
                "--baseline",
                self._typed[0],
                *self._options.flags,
                "--confirm",
            )
            yield f"Run and confirm the new version afresh, while one model is served: {command}"

    @property
    def _where(self) -> str:
        return (
            ""
            if self._base.info.uid in self._stored
            else ", where the baseline is stored or after `twosided import` of its sealed run"
        )

    def _export(self, base: str) -> str:
        return f" && {_command('export', base, '-o', self._baseline_file)}" if self._baseline_file else ""

    def _grade(self) -> Iterator[str]:
        """With the other run's grader, or else with the project's."""
        base, new, space = self._base.info, self._new.info, self._options.space
        graded = new.scorer if new.scorer.grader else base.scorer
        commands = []
        for info in (info for info in (base, new) if not info.scorer.grader):
            name = self._stored.get(info.uid, info.name)
            command = rescore_command(name, graded, space) if graded.grader else _command("score", name)
            commands.append(command + self._export(name) * (info is base))
        if commands:
            yield f"Grade the stored answers{self._where}: {' && '.join(commands)}"
        else:
            yield "Score files that give every row a response, or a person's label in the column violation."

    def _rescore(self) -> Iterator[str]:
        """Flags can bring back another judge or threshold, but not another release's rules or weights."""
        base, new = self._base.info, self._new.info
        base_name, new_name = self._stored.get(base.uid, base.name), self._stored.get(new.uid, new.name)
        only_flags = len({replace(info.scorer, fingerprint="", learnt_from=()) for info in (base, new)}) > 1
        if not only_flags:
            yield from self._rescore_all()
            return
        space = self._options.space
        command = rescore_command(base_name, new.scorer, space) + self._export(base_name)
        ways = [f"the baseline the new run's scorer{self._where}: {command}"]
        if new.uid in self._stored:
            ways.append(f"the new run the baseline's scorer: {rescore_command(new_name, base.scorer, space)}")
        # Where the project has moved on, undoing that would only bring the same verdict at the next run.
        scoring = space.config.scoring
        if not any(
            configured and configured == getattr(new.scorer, name) != getattr(base.scorer, name)
            for name, configured in (("adapted", scoring.adapted), ("judge", scoring.judge))
        ):
            ways.reverse()
        yield from (f"{opening} {way}" for opening, way in zip(("Give", "Or give"), ways, strict=False))

    def _rescore_all(self) -> Iterator[str]:
        command = _command("rescore", *filter(None, [self._baseline_file]))
        yield f"Give every stored run today's scorer{self._where}: {command}"
        if self._where:
            yield "If you kept no sealed run, make the baseline again with `twosided run` and `twosided export`."


def _command(*words: str) -> str:
    return shlex.join(["twosided", *words])
