"""The rows that deserve a person's look although chance did not choose them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from twosided.gate.pairing import Pairing
from twosided.records import Label, Partial, Queue, Row, RowKey, Run, agreed_labels, passes


def is_doubtful(row: Row, partial: Partial) -> bool:
    """Undecided, unsure, split or failed. By the scorer's verdict, so that labelling a row does not move it."""
    return row.unsure or not passes(row.side, row.scored, partial)


def flipped(base: Run, new: Run, partial: Partial) -> set[str]:
    """The cases that changed in either direction, by the scorers' verdicts or by the labels so far."""
    base = replace(base, info=replace(base.info, scorer=new.info.scorer))  # People can compare any two.
    pairings = [Pairing(base, new, partial), Pairing(_unlabelled(base), _unlabelled(new), partial)]
    changed = {pair.id for found in pairings for pair in (*found.pairs, *found.at_risk) if pair.passes.change}
    return changed | {pair.id for pair in pairings[0].by_labels}


def _unlabelled(run: Run) -> Run:
    return replace(run, rows=[row.unlabelled() for row in run.rows])


def own_label(given: Iterable[Label], reviewer: str) -> Label | None:
    """Among one row's labels. A settlement is on everyone's behalf."""
    return next((one for one in given if one.reviewer == reviewer and one.queue is not Queue.SETTLED), None)


def unsettled(labels: Sequence[Label]) -> set[RowKey]:
    return disputed(labels) - agreed_labels(labels).keys()


def disputed(labels: Sequence[Label]) -> set[RowKey]:
    """The rows on which reviewers differ, settled or not, and those where a settlement overrides them all."""
    said = defaultdict(set)
    for label in labels:
        if label.queue is not Queue.SETTLED:
            said[label.key].add(label.outcome)
    agreed = agreed_labels(labels)
    return {key for key, outcomes in said.items() if outcomes != {agreed.get(key)}}
