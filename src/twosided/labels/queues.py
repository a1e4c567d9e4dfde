"""The rows that deserve a person's look although chance did not choose them."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from twosided.gate.pairing import Pairing
from twosided.records import Label, Partial, Queue, Row, RowKey, Run, passes


def is_doubtful(row: Row, partial: Partial) -> bool:
    """Undecided, unsure or failed. By the scorer's verdict, so that labelling a row does not move it."""
    return row.unsure or not passes(row.side, row.outcome, partial)


def flipped(base: Run, new: Run, partial: Partial) -> set[str]:
    """The cases that changed in either direction, by the scorers' verdicts or by the labels so far."""
    base = replace(base, info=replace(base.info, scorer=new.info.scorer))  # People can compare any two.
    pairings = [Pairing(base, new, partial), Pairing(_unlabelled(base), _unlabelled(new), partial)]
    changed = {pair.id for found in pairings for pair in (*found.pairs, *found.at_risk) if pair.passes.change}
    return changed | {pair.id for pair in pairings[0].by_labels}


def _unlabelled(run: Run) -> Run:
    return replace(run, rows=[replace(row, label=None) if row.label else row for row in run.rows])


def disputed(labels: Iterable[Label]) -> set[RowKey]:
    """The rows on which reviewers differ, whether or not someone has settled them since."""
    said = defaultdict(set)
    for label in labels:
        if label.queue is not Queue.SETTLED:
            said[label.key].add(label.outcome)
    return {key for key, outcomes in said.items() if len(outcomes) > 1}
