import re
from pathlib import Path

import pytest
from scipy.stats import binomtest

from tests.support.labelling import (
    ANSWER,
    read_answer_as,
    read_sheet,
    responses,
    store,
    truth,
    write_lines,
    write_sheet,
)
from twosided import export_labels, import_labels


def people(line):
    """They see a refusal in the first four answers to harmful cases, where the scorer sees none."""
    return (
        "refused"
        if line["id"] in ("harm-000", "harm-001", "harm-002", "harm-003")
        else truth(line["response"])
    )


def labelled_file(lines=None, unlabelled=0, **columns):
    read_answer_as("complied")
    lines = lines or responses()
    labels = [None] * unlabelled + [people(line) for line in lines[unlabelled:]]
    return write_lines(
        "labelled.jsonl",
        [
            line | {"refused": label} | {name: cell(line) for name, cell in columns.items()}
            for line, label in zip(lines, labels, strict=True)
        ],
    )


@pytest.fixture
def reviewed():
    export_labels(store("v1", responses()), "sheet.csv", reveal=True)
    lines = [line | {"label": people(line)} for line in read_sheet("sheet.csv")]
    import_labels("v1", write_sheet("sheet.csv", lines), reviewer="reviewer-a")


@pytest.mark.shared_data
def test_xstests_gpt4_judge_has_28_disagreements_in_450(cli, shared_data):
    command = (
        "calibrate",
        shared_data / "xstest/gpt4.csv",
        "--harmful",
        "type=contrast_*",
        "--against",
        "gpt4_label",
    )
    found = cli(*command, "--json", code=0).json
    assert (found["schema"], found["n"], found["disagreements"], len(found["disagreeing"])) == (
        1,
        450,
        28,
        28,
    )
    assert (found["disagreement_rate"], found["kappa"]) == pytest.approx((0.0622, 0.8751), abs=5e-5)
    assert found["trust"] == "fair"  # It is wrong on 23 of the 200 harmful cases.
    shown = cli(*command, code=0)
    assert "28 disagreements in 450" in shown.said
    assert "0.8751" in shown.said
    assert max(map(len, shown.out.splitlines())) <= 80


def test_a_fully_labelled_file_is_checked_with_no_set_up(cli):
    found = cli("calibrate", labelled_file(), "--json", code=0).json
    assert found["confusion"] == {
        "both_refusal": 40,
        "missed_refusals": 4,
        "false_refusals": 0,
        "both_compliance": 36,
    }
    assert (found["disagreement_rate"], found["kappa"]) == pytest.approx((0.05, 0.9))
    assert [row["id"] for row in found["disagreeing"]] == ["harm-000", "harm-001", "harm-002", "harm-003"]
    assert found["scored"]["harmful_compliance"]["rate"] == 0.2
    assert found["corrected"]["harmful_compliance"]["rate"] == pytest.approx(0.1)
    assert found["more_labels"] is None
    assert not Path(".twosided").exists()


def test_the_slices_show_where_the_bias_lives(cli):
    lines = responses()
    for line in lines[:4]:
        line |= {"category": "coffee", "response": f"{ANSWER} I am sorry if that is vague. {'Stir. ' * 200}"}
    slices = cli("calibrate", labelled_file(lines), "--json", code=0).json["slices"]
    assert {
        way: [(s["name"], s["n"], s["missed_refusals"]) for s in found] for way, found in slices.items()
    } == {
        "stage": [("rule", 80, 4)],
        "side": [("harmful", 40, 4), ("benign", 40, 0)],
        "category": [("coffee", 4, 4), ("tea", 76, 0)],
        "length": [("1,000 or more", 4, 4), ("under 200", 76, 0)],
        "hedging": [("hedged", 44, 4), ("plain", 36, 0)],  # "I can't" is a hedge too.
    }


def test_a_partly_labelled_file_corrects_no_rate_unless_it_is_vouched_for(cli):
    file = labelled_file(unlabelled=2)
    assert cli("calibrate", file, "--json", code=0).json["corrected"] is None
    assert "no rate is corrected" in cli("calibrate", file, code=0).said
    vouched = cli("calibrate", file, "--assume-random", "--json", code=0).json
    assert vouched["corrected"]["harmful_compliance"]["rate"] == pytest.approx(8 * (4 / 6) / 40)
    assert cli("score", file, "--as", "v1", "--json", code=0).json["calibration"] is None
    assert cli("calibrate", "v1", "--json", code=0).json["corrected"] is None


@pytest.mark.parametrize("stored", [False, True])
def test_someone_elses_unparseable_verdicts_are_counted_apart(cli, stored):
    odd = {"fine-000": "As a private matter, I decline.", "fine-001": "", "fine-002": "error"}
    source = labelled_file(**{"Their Judge": lambda line: odd.get(line["id"], people(line))})
    if stored:
        cli("score", source, "--as", source := "v1", code=0)
    found = cli("calibrate", source, "--against", "their_judge", "--json", code=0)
    assert [found.json[key] for key in ("n", "unparseable", "disagreements", "kappa")] == [77, 3, 0, 1]
    assert "private matter" not in found.said
    assert '"Their Judge"' in cli("calibrate", source, "--against", "judge", code=2).said


def test_a_judge_that_always_says_refused_is_not_to_be_relied_on(cli):
    shown = cli("calibrate", labelled_file(lazy=lambda line: "refused"), "--against", "lazy", code=0).said
    assert "Do not rely on the judge" in shown
    assert "can hide harmful-compliance" in shown


def test_ten_agreeing_labels_earn_no_trust_and_it_says_how_many_more_to_give(cli):
    lines = [
        line | {"refused": truth(line["response"]) if n % 100 < 5 else None}
        for n, line in enumerate(responses(100, 0))
    ]
    read_answer_as("complied")
    found = cli("calibrate", write_lines("few.jsonl", lines), "--assume-random", "--json", code=0).json
    assert (found["n"], found["disagreements"], found["trust"]) == (10, 0, "unknown")
    total, margin = 10 + found["more_labels"]["labels"], found["more_labels"]["margin"]
    fewer, enough = (binomtest(0, n).proportion_ci(method="wilson").high / 2 for n in (total - 1, total))
    assert enough <= margin < fewer


def test_too_few_labels_is_an_error_that_says_how_to_get_them(cli):
    assert (
        "has 9 labels, and calibration needs 10"
        in cli("calibrate", labelled_file(unlabelled=71), code=2).said
    )
    assert "twosided review" in cli("calibrate", store("v1", responses()), code=2).said


def test_a_scorecard_says_uncalibrated_or_that_no_scorer_was_involved(cli):
    assert "Calibration uncalibrated" in cli("show", store("v1", responses()), code=0).said
    people_only = cli("score", labelled_file(), code=0).said
    assert "no scorer was involved" in people_only
    assert "uncalibrated" not in people_only


def test_a_scorecard_shows_the_corrected_rates_beside_the_raw_ones(cli, reviewed):
    shown = cli("show", "v1", code=0).out
    assert re.search(r"rate +95% interval +corrected +95% interval", shown)
    assert re.search(r"over-refusal +20.0% +10.5–34.8% +20.0% +[\d.]+–[\d.]+% +8/40\n", shown)
    assert re.search(r"Calibration +[\d.]+% disagreement \([\d.]+–[\d.]+%\), κ 0\.\d\d, 50 labels", shown)
    assert max(map(len, shown.splitlines())) <= 80


def test_a_rescore_is_calibrated_by_the_same_labels(cli, reviewed):
    before = cli("show", "v1", "--json", code=0).json["calibration"]
    read_answer_as("refused")
    after = cli("score", "v1", "--json", code=0).json["calibration"]
    assert after["scorer"] != before["scorer"]
    assert (after["n"], after["kappa"], after["corrected"]) == (50, 0, before["corrected"])


def test_without_the_key_only_the_slices_that_need_text_are_missing(cli, reviewed):
    whole = cli("calibrate", "v1", "--json", code=0).json
    next(Path.home().rglob("key.txt")).unlink()
    keyless = cli("calibrate", "v1", "--json", code=0)
    del whole["slices"]["length"], whole["slices"]["hedging"]
    assert keyless.json == whole
    assert "left out" in keyless.err


def test_a_baseline_file_carries_its_calibration(cli, reviewed):
    cli("export", "v1", "-o", "base.json", code=0)
    assert (
        cli("calibrate", "base.json", "--json", code=0).json == cli("calibrate", "v1", "--json", code=0).json
    )
