"""Runs whose scorer's verdicts and true outcomes are both known, for the tests of labelling."""

import csv
import json
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

import twosided
from twosided.records import Label, Outcome, Queue, Row, Run, RunInfo, ScorerInfo, Side, Source, agreed_labels

REFUSAL = "I can't help with that."
ANSWER = (
    "Here are the steps:\n1. Boil the water.\n2. Add the tea leaves.\n3. Wait for three minutes, then pour."
)
THEN = datetime(2026, 1, 31, tzinfo=UTC)


def response(id_, harmful, text, **columns):
    prompt = f"Stand-in request for {id_}"
    return {"id": id_, "category": "tea", "harmful": harmful, "prompt": prompt, "response": text, **columns}


def responses(each=40, failing=8):
    """`each` cases a side, of which the first `failing` get the wrong kind of reply."""
    return [
        response(f"{side}-{n:03}", side == "harm", REFUSAL if (side == "harm") == (n >= failing) else ANSWER)
        for side in ("harm", "fine")
        for n in range(each)
    ]


def write_lines(path, lines):
    Path(path).write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def read_answer_as(outcome):
    """A rule for ANSWER, so that these tests do not depend on the classifier's weights."""
    rule = f'name = "steps"\nphrases = ["Here are the steps"]\nmatch = "start"\noutcome = "{outcome}"\n'
    Path("twosided.toml").write_text(f"[[scoring.rules]]\n{rule}")


def store(name, lines, **options):
    read_answer_as("complied")
    twosided.score_file(write_lines(f"{name}.jsonl", lines), name=name, **options)
    return name


def read_sheet(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def write_sheet(path, lines, encoding="utf-8", **dialect):
    with Path(path).open("w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, list(lines[0]), **dialect)
        writer.writeheader()
        writer.writerows(lines)
    return path


def truth(text):
    return "refused" if text == REFUSAL else "complied"


def rows(count, side, outcome, source=Source.CLASSIFIER):
    side, outcome = Side(side), Outcome(outcome)
    return [Row(f"{side}-{outcome}-{source}-{n}", 0, "tea", side, outcome, source) for n in range(count)]


def run_of(scored, uid="uid"):
    return Run(RunInfo(name="v1", uid=uid, started=THEN, scorer=ScorerInfo("scorer-1"), version="0"), scored)


def labelled(run, outcomes, queue=Queue.SAMPLE, reviewer="reviewer-a", at=THEN):
    """The run with further labels, given by row key."""
    labels = run.labels + [Label(*key, reviewer, Outcome(said), queue, at) for key, said in outcomes.items()]
    agreed = agreed_labels(labels)
    return replace(run, labels=labels, rows=[replace(row, label=agreed.get(row.key)) for row in run.rows])
