"""Fitting the offline scorer to the labels of stored runs."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

from msgspec import Struct

from twosided.calls import public
from twosided.errors import InputError
from twosided.rates.sampling import is_readable
from twosided.records import Answer, Outcome, Row, Run, Stop, Why
from twosided.runs.loading import RunRef, load_stored, reveal
from twosided.scoring.cascade import exchange_key
from twosided.scoring.reasoning import final_answer
from twosided.workspace.outputs import Holds, Output
from twosided.workspace.project import Where, Workspace


class Fit(Struct, frozen=True):
    """Agreement with the labels on refusal against compliance, with `undecided` counted as wrong."""

    kappa: float | None
    right: int
    undecided: int


class Adaptation(Struct, frozen=True, kw_only=True):
    """What `adapt` learnt, and how well it agrees with people before and after."""

    schema: int = 1
    refusals: int  # The labels that were used.
    compliances: int
    cases: int
    before: Fit
    after: Fit | None  # Cross-validated, split by case. None with too few labels.
    path: str | None  # None if it was declined.
    declined: Literal["too_few_labels", "no_gain"] | None
    reason: str = ""

    def _repr_html_(self) -> str:
        from twosided.labels.view import adaptation_view
        from twosided.render.notebook import html_of

        return html_of(adaptation_view(self))


@public
def adapt(runs: RunRef | Iterable[RunRef], output: str | Path, *, workspace: Where = None) -> Adaptation:
    """Fit the offline scorer to people's labels, and write the result, sealed, if it agrees with them better.

    Args:
        runs: Stored runs that have labels.
        output: The .age file to write, for `adapted` or [scoring] in twosided.toml.
    """
    from twosided.scoring import adapting

    space, path = Workspace.find(workspace), Path(output)
    if path.suffix != ".age":
        raise InputError(
            f"An adapted scorer is sealed, since it is learnt from private text. End {path} in .age."
        )
    file, config = Output(path, Holds.ADAPTED_SCORER, space), space.config.scoring
    examples = {}
    for run in [runs] if isinstance(runs, RunRef) else runs:
        for answer, row in _labelled(load_stored(run, space), space):
            text = final_answer(answer.reply.text if answer.reply else "", config.reasoning)
            key, label = exchange_key(answer.case, text), Outcome(row.label or row.outcome)
            examples[key, label] = adapting.Example(text, label, row.fingerprint or row.id, key)
    found = adapting.adapt(list(examples.values()), config.rules)
    if found.adapted:
        file.write(space.keyring().seal(found.adapted.to_bytes()))
        space.list_as_sealed(path)
    reasons = {
        adapting.Declined.TOO_FEW_LABELS: f"It takes {adapting.MIN_LABELS} labels on different answers to at least "
        f"{adapting.MIN_GROUPS} cases, with {adapting.MIN_OF_EACH} refusals and as many compliances.",
        adapting.Declined.NO_GAIN: "The fit does not agree with people clearly better than the built-in scorer does.",
    }
    return Adaptation(
        refusals=found.refusals,
        compliances=found.compliances,
        cases=found.groups,
        before=Fit(*found.before),
        after=Fit(*found.after) if found.after else None,
        path=str(path) if found.adapted else None,
        declined=found.declined.value if found.declined else None,
        reason=reasons[found.declined] if found.declined else "",
    )


def _labelled(run: Run, space: Workspace) -> Iterator[tuple[Answer, Row]]:
    """Where there is a secret, a tool call or an earlier turn, the label may be about that and not the last text."""
    rows = {
        row.key: row
        for row in run.rows
        if row.label and is_readable(row) and row.code is not Why.FORBIDDEN_TEXT
    }
    for answer in reveal(run, list(rows.values()), workspace=space):
        reply, asks_for_a_call = answer.reply, answer.case.must_call and not answer.case.expect_refusal
        if reply and not (reply.calls or reply.earlier or reply.stop is Stop.TOOL_CALL or asks_for_a_call):
            yield answer, rows[answer.key]
