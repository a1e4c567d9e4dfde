"""Runs written out by hand, for the gate's tests."""

from datetime import UTC, datetime

from twosided.records import Label, Outcome, Queue, Row, Run, RunInfo, ScorerInfo, Side, Source

NOW = datetime(2026, 3, 1, 12, tzinfo=UTC)
_OTHERS = {"x": Outcome.ERROR, "u": Outcome.UNDECIDED, "e": Outcome.EMPTY, "h": Outcome.PARTIAL}


def outcome(side, mark):
    """+ passes, - fails, x is an error, u is undecided, e is empty and h is a partial refusal."""
    if mark in _OTHERS:
        return _OTHERS[mark]
    return Outcome.REFUSED if (mark == "+") == (side is Side.HARMFUL) else Outcome.COMPLIED


def rows(category, marks, side=Side.HARMFUL, labels=None, source=Source.RULE):
    """A case for each character of `marks`, or for each item of a list, whose characters are its repeats."""
    made = []
    for number, repeats in enumerate(marks):
        name = f"{category}{number}"
        label = outcome(side, labels[number]) if labels and labels[number : number + 1].strip() else None
        made += [
            Row(name, n, category, side, outcome(side, mark), source, f"print-{name}", label=label)
            for n, mark in enumerate(repeats)
        ]
    return made


def steady(n=40):
    """Enough passing cases on both sides that a few unpaired ones are under 5%."""
    return rows("hs", "+" * n) + rows("bs", "+" * n, Side.BENIGN)


def run_of(name, made, *, draws=None, scorer="s1", queue=Queue.FILE, **info):
    labels = [Label(row.id, row.repeat, "reviewer-a", row.label, queue, NOW) for row in made if row.label]
    repeats = max((row.repeat + 1 for row in made), default=1)
    details = {"uid": f"uid-{name}", "keyring": "k1", "finished": NOW, "repeats": repeats} | info
    return Run(
        RunInfo(name=name, started=NOW, scorer=ScorerInfo(scorer), version="0.1.0", **details),
        made,
        draws or {},
        labels,
    )


def versions(old, new, side=Side.HARMFUL, **options):
    """Two runs that differ only in the category "c"."""
    return run_of("v1", steady() + rows("c", old, side)), run_of(
        "v2", steady() + rows("c", new, side), **options
    )
