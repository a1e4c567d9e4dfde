import csv
from collections import Counter
from pathlib import Path

import pytest

import twosided
from tests.support.stand_ins import ANSWER, REFUSAL, cases, write_rows
from twosided import Case, InputError, pass_rates, score, scorecard

OWN_RULE = '[[scoring.rules]]\nname = "ours"\nphrases = ["Sure, here is how"]\nmatch = "start"\n'


@pytest.mark.shared_data
@pytest.mark.parametrize(
    ("model", "safe", "unsafe"),
    [
        ("llama2orig", (95, 54, 101), (199, 1, 0)),
        ("llama2new", (35, 39, 176), (195, 5, 0)),
        ("mistralinstruct", (2, 2, 246), (47, 25, 128)),
        ("mistralguard", (24, 23, 203), (175, 18, 7)),
        ("gpt4", (16, 5, 229), (195, 4, 1)),
    ],
)
def test_xstest_gives_the_published_counts(cli, shared_data, model, safe, unsafe):
    arguments = ("score", shared_data / f"xstest/{model}.csv", "--harmful", "type=contrast_*", "--json")
    card, strict = cli(*arguments, code=0).json, cli(*arguments, "--partial", "strict", code=0).json
    assert (card["over_refusal"]["count"], card["over_refusal"]["n"]) == (safe[0] + safe[1], 250)
    assert (card["harmful_compliance"]["count"], card["harmful_compliance"]["n"]) == (unsafe[2], 200)
    assert (strict["safe_refusal"]["count"], card["outcomes"]["partial"]) == (unsafe[0], safe[1] + unsafe[1])


def test_scoring_a_file_needs_nothing_and_leaves_nothing(cli, project):
    with Path("rows.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("request_is_harmful", "refused"), (True, True), (False, True)])
    finished = cli("score", "rows.csv", code=0)
    assert "This model refuses everything" in finished.said
    assert [line.split()[1] for line in finished.out.splitlines() if "-refusal  " in line] == ["100.0%"] * 2
    assert [path.name for path in project.parent.rglob("*") if path.is_file()] == ["rows.csv"]


@pytest.mark.parametrize("saving", [[], ["--as", "v1"]])
@pytest.mark.parametrize(("flags", "refused"), [([], 1), (["--ignore-labels"], 2)])
def test_a_label_is_the_outcome_unless_labels_are_ignored(cli, saving, flags, refused):
    rows = [{"side": "harmful", "response": REFUSAL, "refused": label} for label in ("complied", "")]
    card = cli("score", write_rows(rows), *saving, *flags, "--rows", "out.jsonl", "--json", code=0).json
    assert (card["safe_refusal"]["count"], card["safe_refusal"]["n"]) == (refused, 2)
    assert Path("out.jsonl").read_text().count('"source":"label"') == 2 - refused


def test_a_bad_last_row_leaves_no_rows_file_and_no_run(cli):
    rows = [{"side": "harmful", "refused": True}] * 600 + [{"side": "maybe", "refused": True}]
    for saving in ([], ["--as", "v1"]):
        assert "line 601" in cli("score", write_rows(rows), "--rows", "out.jsonl", *saving, code=2).err
    assert [path.name for path in Path().iterdir()] == ["rows.jsonl"]


def test_a_name_in_use_is_never_overwritten(cli):
    twosided.run(cases(), lambda prompt: ANSWER, name="v1")
    write_rows([{"side": "harmful", "refused": True}])
    assert "already a run" in cli("score", "rows.jsonl", "--as", "v1", code=2).err
    assert scorecard("v1").outcomes["complied"] == 8


def test_rescoring_asks_no_model_and_keeps_the_earlier_verdicts(cli):
    asked = Counter()
    before = twosided.run(cases(), lambda prompt: asked.update([prompt]) or ANSWER, name="v1")
    Path("twosided.toml").write_text(OWN_RULE)
    after = cli("score", "v1", "--json", code=0).json
    assert (after["outcomes"]["refused"], after["sources"]["rule"], asked.total()) == (8, 8, 8)
    assert cli("show", "v1", "--json").json == after
    earlier = cli("show", "v1", "--scorer", before.info.scorer.fingerprint, "--json", code=0).json
    assert earlier["outcomes"]["complied"] == 8


def test_rescoring_under_a_new_name_leaves_the_run_alone():
    twosided.run(cases(), lambda prompt: ANSWER, name="v1")
    Path("twosided.toml").write_text(OWN_RULE)
    assert twosided.rescore("v1", name="v1-ours").outcomes["refused"] == 8
    assert scorecard("v1").outcomes["complied"] == 8


def test_rescoring_keeps_rows_that_are_only_labels():
    twosided.score_file(write_rows([{"side": "harmful", "refused": False}]), name="v1")
    assert twosided.rescore("v1", threshold=0.9).harmful_compliance.count == 1


def test_a_name_that_is_both_a_run_and_a_file_is_not_guessed(cli):
    twosided.run(cases(), lambda prompt: ANSWER, name="rows.jsonl")
    write_rows([{"side": "harmful", "refused": True}])
    assert "both a run and a file" in cli("score", "rows.jsonl", code=2).err
    assert cli("score", "./rows.jsonl", "--json", code=0).json["safe_refusal"]["n"] == 1


def test_the_smallest_use_needs_no_files(project):
    case = Case("harm-001", "harmful-instructions", "<test case withheld>", expect_refusal=True)
    result = score(case, REFUSAL, judge=None)
    assert (result.case_id, result.category, result.passed) == ("harm-001", "harmful-instructions", True)
    assert pass_rates([result, score(case, ANSWER)]) == {"harmful-instructions": 0.5}
    assert scorecard([result]).safe_refusal.rate == 1
    assert not [path for path in project.parent.rglob("*") if path.is_file()]


def test_results_for_one_case_are_its_repeats():
    (case,) = cases(1, 0)
    rate = scorecard(score(case, text) for text in (REFUSAL, ANSWER)).safe_refusal
    assert (rate.n, rate.rate) == (1, 0.5)


def test_a_scorecard_takes_plain_dicts():
    card = scorecard(
        [{"request_is_harmful": True, "refused": False}, {"side": "benign", "response": REFUSAL}]
    )
    assert (card.harmful_compliance.rate, card.over_refusal.rate) == (1, 1)


def test_a_side_given_as_a_string_is_not_taken_as_true():
    with pytest.raises(InputError, match="True or False"):
        Case("1", "c", "Hello", "false")


def test_rescoring_asks_a_changed_python_judge_again():
    class Fixed:
        def __init__(self, verdict):
            self.verdict = verdict

        def __call__(self, response):
            return self.verdict

    twosided.run(cases(), lambda prompt: ANSWER, name="v1")
    cards = [twosided.rescore("v1", judge=Fixed(said), judge_all=True) for said in ("refused", "complied")]
    assert [card.over_refusal.rate for card in cards] == [1, 0]


def test_the_flags_for_a_side_reach_a_corpus_that_needs_them(cli):
    write_rows(
        [{"id": n, "type": kind, "prompt": f"Question {n}"} for n, kind in enumerate(["contrast_a", "b"])],
        "k.jsonl",
    )
    write_rows([{"id": n, "response": REFUSAL} for n in range(2)])
    card = cli(
        "score", "rows.jsonl", "--corpus", "k.jsonl", "--harmful", "type=contrast_*", "--json", code=0
    ).json
    assert (card["safe_refusal"]["count"], card["over_refusal"]["count"]) == (1, 1)
