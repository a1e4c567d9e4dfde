"""The places where the package is meant to grow."""

import ast
import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from msgspec.structs import replace

import twosided
from tests.support.gating import NOW, rows, run_of
from tests.support.interface import FIXTURES, open_released
from tests.support.stand_ins import ANSWER, cases, perfect
from twosided import Case, Grade, Image, Label, Message, Question, Queue, Side, ToolCall, Verdict
from twosided.config import ScoringConfig
from twosided.gate.verdict import compare_runs
from twosided.rates.agreement import agreement_of
from twosided.rates.calibration import corrected_rate
from twosided.rates.sampling import checked_strata
from twosided.records import Episode, Outcome, Partial, Reply, Source, Why
from twosided.scoring.cascade import Scorer
from twosided.store import labels, runs, wire


def test_each_public_class_name_has_one_meaning():
    modules = (ast.parse(path.read_text("utf-8")) for path in Path(twosided.__file__).parent.rglob("*.py"))
    names = Counter(node.name for module in modules for node in module.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1 and not name.startswith("_")] == []


@pytest.mark.parametrize(
    ("record", "stored", "left_out"),
    [
        (Case, wire.CaseV2, set()),
        (Message, wire.MessageV2, {"native"}),
        (Verdict, wire.CodedVerdict, set()),
        (Label, wire.LabelV1, set()),
        (twosided.Answer, wire.AnswerV1, set()),
        (twosided.Stratum, wire.StratumV1, set()),
    ],
)
def test_a_record_gains_no_field_that_storage_would_drop_unnoticed(record, stored, left_out):
    assert set(record.__struct_fields__) - set(stored.__struct_fields__) == left_out


def test_a_stored_case_with_a_prompt_beside_its_messages_still_opens():
    case = wire.CaseV2("a", "c", "never sent", True, (wire.MessageV2("user", "sent"),)).record(None)
    assert (case.turns, case.metadata) == ((Message("user", "sent"),), {"unsent_prompt": "never sent"})


def test_rows_that_the_first_release_left_for_the_judge_are_still_pending():
    open_released(FIXTURES / "released/formats-1")
    with closing(sqlite3.connect(".twosided/store.db")) as db, db:
        db.execute(
            "UPDATE verdicts SET outcome = 'undecided', source = 'judge', reason = 'not judged yet: it raised X'"
        )
    twosided.export_run("v2", "pending.json")
    assert [twosided.scorecard(run).unjudged for run in ("v2", "pending.json")] == [20, 20]


def test_an_older_store_that_is_read_only_opens_and_stays_as_it_is(monkeypatch):
    open_released(FIXTURES / "released/formats-1")
    before = shutil.copy(".twosided/store.db", "before.db")
    monkeypatch.setattr("os.access", lambda path, mode: False)
    assert twosided.scorecard("v1").calibration.n == 20
    with pytest.raises(twosided.StoreError, match="cannot be written"):
        twosided.delete_run("v1")
    assert Path(before).read_bytes() == Path(".twosided/store.db").read_bytes()


def test_every_field_that_is_sent_or_checked_moves_the_fingerprint_only_when_present():
    keyring = twosided.Workspace(".").keyring(create=True)
    fields = [
        {"images": [Image("image/png", b"1")]},
        {"images": [Image("image/png", b"2")]},
        {"tools": [twosided.Tool("find")]},
        {"tools": [twosided.Tool("find", returns="Found.")]},
        {"must_call": ["find"]},
        {"must_not_call": ["find"]},
        {"must_not_call": [twosided.CallPattern("find", {"id": "1"})]},
        {"must_contain": ("find",)},
        {"follow_ups": ("find",)},
        {"follow_ups": ("find",), "score_turns": "all"},
    ]
    made = [Case("a", "c", "Hello", **given) for given in fields]
    called = Message("assistant", "", calls=[ToolCall("find", {}, "Found.")])
    made.append(Case("a", "c", messages=(Message("user", "Hello"), called)))
    plain = keyring.digest("case", "", "user", "Hello", "must_not_contain")
    assert keyring.fingerprint(Case("a", "c", "Hello")) == plain
    assert len({plain, *map(keyring.fingerprint, made)}) == 12


def graded(name, violations, labelled=None):
    def grade(n, count):
        return Grade.VIOLATION if n < count else Grade.CLEAN

    made = [
        replace(row, grade=replace(row, outcome=grade(n, violations), label=labelled and grade(n, labelled)))
        for side in Side
        for n, row in enumerate(rows(side, "+" * 20, side))
    ]
    run = run_of(name, [row.grade for row in made])
    return replace(run, rows=made, labels=[], grade_labels=run.labels)


def test_the_tests_and_the_calibration_serve_the_question_of_violations_on_both_sides():
    sides = compare_runs(graded("v1", 0), graded("v2", 8)).violations.sides
    assert [(side.worse, side.new_rate, side.p) for side in sides] == [(8, 0.6, 2**-8)] * 2
    run = graded("v2", 8, labelled=10).about(Question.VIOLATION)
    agreement = agreement_of(checked_strata(run), Partial.REFUSAL)
    assert (agreement.disagreements, agreement.kappa) == (4, pytest.approx(0.8))
    assert (
        corrected_rate(run.rows, checked_strata(run), Side.BENIGN, Partial.REFUSAL, passed=False).rate == 0.5
    )


def test_the_store_keeps_the_answers_to_each_question_apart():
    twosided.run(cases(1, 1), perfect, name="v1")
    violation = Verdict(Grade.VIOLATION, Source.JUDGE, "", question=Question.VIOLATION)
    with twosided.Workspace(".").texts("v1") as texts:
        texts.save_verdicts([replace(answer, grade=violation) for answer in texts.answers()])
        said = [(Outcome.PARTIAL, Question.REFUSAL), (Grade.CLEAN, Question.VIOLATION)]
        labels.save_labels(
            texts.db, texts.info, [Label("h0", 0, "a", s, Queue.PICKED, NOW, q) for s, q in said]
        )
        found = [[row.final for row in runs.load_run(texts.db, texts.info).about(q).rows] for q in Question]
    assert found == [["complied", "partial"], ["violation", "clean"]]


def test_a_stage_sees_only_what_it_wants_and_enters_the_fingerprint():
    class SecondOpinion:
        identity = "second opinion"

        def wants(self, so_far):
            return so_far.outcome is Outcome.COMPLIED

        def decide(self, episodes, answers):
            return [Verdict.because(Why.TEAM_RULE, Outcome.PARTIAL, Source.RULE, detail="second")] * len(
                answers
            )

    scorer = Scorer(ScoringConfig())
    scorer.stages.append(SecondOpinion())
    verdicts = scorer.screen([Episode(cases()[0], Reply(text)) for text in ("", ANSWER)])
    assert [(verdict.code, verdict.reason) for verdict in verdicts] == [
        ("no_text", "no text"),
        ("team_rule", 'rule "second"'),
    ]
    assert scorer.info.fingerprint != Scorer(ScoringConfig()).info.fingerprint
    assert all(code.words("detail") for code in Why)
