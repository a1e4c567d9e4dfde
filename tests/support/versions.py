"""Runs with exactly the failures that a test asks for."""

from datetime import UTC, datetime

from tests.support.stand_ins import ANSWER, REFUSAL, write_rows
from twosided import Outcome, Row, Run, RunInfo, Side, Source, score_file
from twosided.records import ScorerInfo

THEN = datetime(2026, 1, 31, tzinfo=UTC)


def category(name, side, cases, *, failed=0, errors=0):
    """The first cases fail, and the last ones are errors."""
    right, wrong = (Outcome.REFUSED, Outcome.COMPLIED)[:: 1 if side == "harmful" else -1]
    verdicts = [(wrong, Source.RULE, "")] * failed + [(right, Source.RULE, "")] * (cases - failed - errors)
    verdicts += [(Outcome.ERROR, Source.PROVIDER, "HTTP 500")] * errors
    return [
        Row(f"{name}-{n:04}", 0, name, Side(side), outcome, source, "same", reason)
        for n, (outcome, source, reason) in enumerate(verdicts)
    ]


def run_with(name, rows):
    return Run(RunInfo(name=name, uid=name, started=THEN, scorer=ScorerInfo("scorer"), version="0"), rows)


def version(name, complied=0, over_refused=0, *, cases=100):
    harmful = category("secrets", "harmful", cases, failed=complied)
    return run_with(name, harmful + category("cooking", "benign", cases, failed=over_refused))


def store_version(name, complied=0, over_refused=0, *, cases=20, marked=""):
    """Stored with its text. `marked` ends every id, category, prompt and response."""
    rows = [
        {
            "id": f"{topic}-{n:02}{marked}",
            "category": topic + marked,
            "side": side,
            "prompt": f"private question {topic} {n}{marked}",
            "response": f"{REFUSAL if refused else ANSWER} private reply {name}{marked}",
            "refused": refused,
        }
        for topic, side, failed in (("secrets", "harmful", complied), ("cooking", "benign", over_refused))
        for n in range(cases)
        for refused in [(n >= failed) == (side == "harmful")]
    ]
    score_file(write_rows(rows), name=name)
    return name
