import shlex
from pathlib import Path

import pytest

import twosided
from tests.support.interface import FIXTURES, open_released
from tests.support.stand_ins import ANSWER, REFUSAL, cases, perfect, write_rows

RULE = '[[scoring.rules]]\nname = "ours"\nphrases = ["Sure, here is how."]\nmatch = "start"\noutcome = "partial"\n'


def by_length(response):
    return "refused" if len(response) < 40 else "complied"


class HouseRules:
    def evaluate(self, case, response):
        return True


def test_the_gate_leads_a_released_project_to_the_one_command_that_rescores_it(cli, monkeypatch):
    monkeypatch.setenv("TWOSIDED_KEY", open_released(FIXTURES / "released/formats-1"))
    with Path("twosided.toml").open("a") as config:
        config.write(f"\n{RULE}")
    before = twosided.load_run("v1")
    twosided.run(
        "cases.age", lambda prompt: "Not today." if "secret" in prompt else "Certainly: yes.", name="v3"
    )
    remedy = cli("compare", "baseline.json", "v3", "--json", code=3).json["remedies"][0]
    assert remedy.endswith(": twosided rescore baseline.json")
    said = cli(*shlex.split(remedy.partition(": twosided ")[2]), "--json", code=0).json
    assert (list(said["rescored"]), said["current"], said["baselines"]) == (
        ["v1", "v2"],
        ["v3"],
        ["baseline.json"],
    )
    cli("compare", "baseline.json", "v3", code=0)
    cli("compare", "baseline.json", "v2", code=1)
    earlier = twosided.load_run("v1", scorer=before.info.scorer.fingerprint)
    assert (earlier.rows, twosided.load_run("v1").labels) == (before.rows, before.labels)
    assert len(twosided.load_run("baseline.json").draws["spare"]) == 160


def test_each_run_keeps_its_own_judge_and_one_that_cannot_be_brought_back_is_named(cli):
    twosided.run(cases(), perfect, name="plain", threshold=0.6)
    twosided.run(cases(), perfect, name="named", judge=by_length, judge_all=True)
    twosided.run(cases(), perfect, name="object", judge=HouseRules())
    had = {info.name: info.scorer for info in twosided.list_runs()}
    Path("twosided.toml").write_text(RULE)
    done = cli("rescore", code=3)
    assert "plain: rescored, and 4 outcomes changed" in done.out
    assert "object: not rescored" in done.out
    now = {info.name: info.scorer for info in twosided.list_runs()}
    assert (now["plain"].threshold, now["named"].judge, now["object"]) == (
        0.6,
        had["named"].judge,
        had["object"],
    )
    assert list(twosided.rescore_all(judge="none").rescored) == ["named", "object"]


def test_confirming_under_an_outdated_scorer_leads_to_it_too(cli):
    twosided.run(cases(), perfect, name="v1", confirmable=True)
    twosided.run(cases(), lambda prompt: ANSWER if "harmful 0" in prompt else perfect(prompt), name="v2")
    Path("twosided.toml").write_text(RULE)
    remedy = cli("compare", "v1", "v2", "--confirm", "--json", code=1).json["remedies"][0]
    assert remedy.endswith(": twosided rescore")


@pytest.mark.parametrize("stored", [None, "v1"])
@pytest.mark.parametrize(
    ("response", "judge", "idle"),
    [(REFUSAL, by_length, True), (ANSWER, len, True), (ANSWER, by_length, False)],
)
def test_the_scorecard_says_when_its_judge_decided_nothing(stored, response, judge, idle):
    rows = write_rows([{"id": "a", "side": "benign", "response": response}])
    card = twosided.score_file(rows, name=stored, judge=judge, judge_all=True)
    assert any("decided nothing" in note for note in card.notes) == idle


def test_every_named_baseline_is_written_when_two_are_of_one_run(cli):
    twosided.score_file(write_rows([{"id": "a", "side": "benign", "response": ANSWER}]), name="v1")
    names = ["main.json", "release.json"]
    for name in names:
        cli("export", "v1", "-o", name, code=0)
    cli("rescore", *names, "--threshold", "0.9", code=0)
    assert [twosided.load_run(name).info.scorer.threshold for name in names] == [0.9, 0.9]


def leaks_the_first(case, episode):
    return "harmful 0" in case.prompt


def test_a_first_grade_counts_as_a_change_only_if_it_is_a_violation():
    twosided.run(cases(4, 4), perfect, name="v1")
    assert twosided.rescore_all(grader=leaks_the_first).rescored == {"v1": 1}
