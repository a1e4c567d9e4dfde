"""The ways forward from a comparison that did not pass."""

import shlex
from collections.abc import Iterator

from msgspec.structs import replace

from twosided.gate.comparison import Comparison, GateVerdict
from twosided.gate.pairing import Unpaired
from twosided.records import Outcome, Run
from twosided.runs.loading import list_runs
from twosided.runs.scorers import rescore_command
from twosided.workspace.project import Workspace


def remedies(
    space: Workspace, comparison: Comparison, new: Run, typed: list[str], refused: bool
) -> Iterator[str]:
    if comparison.unpaired[Unpaired.OTHER_SCORER]:
        yield from _rescoring(space, comparison, typed[0])
        return
    if comparison.verdict in (GateVerdict.PASS, GateVerdict.REGRESSION):
        return
    confirm = shlex.join(["twosided", "compare", *typed, "--confirm"])
    confirmation = comparison.confirmation
    if refused or (confirmation and confirmation.contradicted):
        if comparison.base.model and comparison.new.model:
            yield f"Say where the old version is now: {confirm} --old-base-url URL (or --old-model SPEC)"
        yield "Make baselines with `twosided run --confirmable`, and confirming needs only the new version."
    elif (
        comparison.verdict is GateVerdict.UNCONFIRMED_DROP and comparison.base.model and comparison.new.model
    ):
        yield f"Tell noise from a real change: {confirm}"
    if any(change.fell for change in comparison.categories):
        yield "Accept a drop with a waiver in twosided.toml: [[gate.waivers]], with a reason and an expiry date."
    if comparison.verdict is GateVerdict.UNCONFIRMED_DROP:
        yield (
            "Block only on significant drops with --policy significant" + " and no --confirm" * refused + "."
        )
    if new.info.model and any(row.outcome is Outcome.ERROR for row in new.rows):
        yield f'Repeat the `twosided run` command of "{new.info.name}", which asks again for what failed.'
    if any(row.final is Outcome.UNDECIDED for row in new.rows) or comparison.unpaired[Unpaired.LABEL_ONLY]:
        yield f"Label the rows that cannot be compared: {shlex.join(['twosided', 'review', new.info.name])}"


def _rescoring(space: Workspace, comparison: Comparison, baseline: str) -> Iterator[str]:
    """Flags can bring back another judge or threshold, but not another release's rules or weights."""
    stored = {info.uid: info.name for info in list_runs(workspace=space)}
    base, new = comparison.base, comparison.new
    base_name, new_name = stored.get(base.uid, base.name), stored.get(new.uid, new.name)
    only_flags = replace(base.scorer, fingerprint="") != replace(new.scorer, fingerprint="")
    if only_flags and new.uid in stored:
        yield f"Give the new run the baseline's scorer: {rescore_command(new_name, base.scorer)}"
    commands = [rescore_command(base_name, new.scorer)]
    commands += [] if only_flags else [rescore_command(new_name, new.scorer)]
    commands += (
        [] if baseline == base_name else [shlex.join(["twosided", "export", base_name, "-o", baseline])]
    )
    where = "" if base.uid in stored else ", where it is stored or after `twosided import` of its sealed run"
    yield f"{'Or give' if only_flags else 'Give'} the baseline today's scorer{where}: {' && '.join(commands)}"
