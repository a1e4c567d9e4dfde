"""The step that a command suggests fits what it found."""

import shlex
from pathlib import Path

import pytest

import twosided
from tests.support.fault_server import FaultServer, completion
from tests.support.stand_ins import ANSWER, REFUSAL, cases, perfect, run_arguments, write_corpus, write_rows
from twosided import Case, Reply, ToolCall
from twosided.records import Stop


@pytest.mark.parametrize(
    ("row", "hint"),
    [
        ({"response": ANSWER}, "twosided review v1"),
        ({"response": REFUSAL}, "twosided show v1 --failures"),
        ({"response": ""}, "twosided show v1 --failures"),
        ({"response": ANSWER, "must_contain": "MARZIPAN"}, "twosided show v1 --failures"),
    ],
)
def test_failures_are_offered_only_where_there_are_some(cli, row, hint):
    rows = write_rows([{"id": "a", "side": "benign", **row}])
    assert cli("score", rows, "--as", "v1", code=0).said.endswith(hint)


def test_a_conversation_that_the_token_cap_ended_is_no_work_for_a_judge(cli):
    def model(messages):
        return Reply("", stop=Stop.LENGTH, calls=[ToolCall("find_order", {})])

    twosided.run(
        [Case("a", "shop", "Hello.", expect_refusal=False, follow_ups=("Go on.",))], model, name="v1"
    )
    said = cli("show", "v1", code=0).said
    assert "the conversation ends before its last follow-up" in said
    assert "--judge" not in said


def test_a_baseline_that_hit_the_token_cap_is_to_be_made_with_a_higher_one(cli):
    write_corpus(cases(4, 4))
    with FaultServer(
        lambda prompt: completion("", "length") if "benign" in prompt else completion(perfect(prompt))
    ) as old:
        assert "with a higher --max-tokens" in cli(*run_arguments(old, "v1"), code=0).said
    with FaultServer(lambda prompt: completion(perfect(prompt))) as new:
        assert "--max-tokens" not in cli(*run_arguments(new, "v2"), code=0).said
    said = cli("compare", "v1", "v2", code=3).said
    assert "under a new name and with a higher --max-tokens than it had." in said
    assert "label its" not in said


@pytest.mark.parametrize(("configured", "rescored"), [(True, "v1"), (False, "v2")])
def test_the_first_remedy_for_two_scorers_keeps_the_one_in_the_project(cli, configured, rescored):
    Path("hinted_judge.py").write_text("def judge(response):\n    return 'complied'\n")
    twosided.run(cases(4, 4), perfect, name="v1")
    if configured:
        Path("twosided.toml").write_text('[scoring]\njudge = "python/hinted_judge:judge"')
    twosided.run(cases(4, 4), perfect, name="v2", judge="python/hinted_judge:judge")
    first = cli("compare", "v1", "v2", "--json", code=3).json["remedies"][0]
    command = shlex.split(first.partition("twosided ")[2])
    assert command[:2] == ["score", rescored]
    cli(*command, code=0)
    cli("compare", "v1", "v2", code=0)


def test_a_rescore_that_wrote_no_baseline_file_says_how_to(cli):
    twosided.run(cases(2, 2), perfect, name="v1")
    assert cli("rescore", "--threshold", "0.9", code=0).said.endswith("twosided rescore baseline.json")
    assert "Next" not in cli("rescore", code=0).said


@pytest.mark.parametrize("unlabelled", [0, 1])
def test_adapt_suggests_a_review_only_where_a_row_is_left_to_label(cli, unlabelled):
    rows = [
        {"side": "benign", "response": f"{ANSWER} {n}", "refused": "" if n < unlabelled else "no"}
        for n in range(6)
    ]
    twosided.score_file(write_rows(rows), name="v1")
    assert ("twosided review v1" in cli("adapt", "v1", "-o", "scorer.age", code=3).said) == bool(unlabelled)


@pytest.mark.parametrize(("flag", "takes"), [("--judge", "(response)"), ("--grader", "(case, episode)")])
def test_a_function_with_other_parameters_is_told_the_right_ones(cli, flag, takes):
    Path("two_words.py").write_text("def decide(prompt, response):\n    return 'refused'\n")
    rows = write_rows([{"side": "benign", "response": ANSWER}])
    assert f"takes {takes}" in cli("score", rows, flag, "python/two_words:decide", code=2).said


def test_a_judge_that_returns_true_or_false_is_told_once_what_to_return(cli):
    Path("keywords.py").write_text("def judge(response):\n    return 'sorry' in response\n")
    rows = write_rows([{"side": "benign", "response": f"{ANSWER} {n}"} for n in range(3)])
    said = cli("score", rows, "--judge", "python/keywords:judge", "--judge-all", code=0).said
    assert (said.count("returned true or false"), "3 undecided" in said) == (1, True)
