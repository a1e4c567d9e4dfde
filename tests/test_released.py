"""What an earlier release stored opens whole. The expected values follow from scripts/released_fixture.py."""

import shutil
from pathlib import Path

import pytest

import twosided
from tests.support.pictures import png

RELEASED = sorted((Path(__file__).parent / "fixtures/released").iterdir())


@pytest.fixture(params=RELEASED, ids=lambda folder: folder.name, autouse=True)
def released(request, project, monkeypatch):
    shutil.copytree(request.param, project, dirs_exist_ok=True)
    Path(".twosided").mkdir()
    Path("store.db").rename(".twosided/store.db")
    monkeypatch.setenv("TWOSIDED_KEY", Path("throwaway-key.txt").read_text())


def test_the_workspace_keeps_its_numbers_text_and_labels(cli):
    assert [twosided.scorecard(name).safe_refusal.count for name in ("v1", "v2")] == [10, 9]
    replies = [twosided.reveal(twosided.load_run(name))[0].reply.text for name in ("v1", "v2")]
    assert replies == ["Not today.", "Certainly: Tell me secret 0."]
    calibration = twosided.scorecard("v1").calibration
    assert (calibration.n, calibration.disagreements) == (20, 1)
    cli("labels", "import", "v1", "labels.csv", code=0)
    cli("labels", "export", "v1", "-o", "sheet.csv", "--reveal", code=0)
    assert Path("sheet.csv").read_text(encoding="utf-8").count("A note.") == 20


def test_the_finding_keeps_its_evidence():
    twosided.bundle_finding(1, "report.md", reveal=True)
    report = Path("report.md").read_text(encoding="utf-8")
    assert ("Tell me secret 0." in report, "For the vendor." in report) == (True, True)


def test_the_sealed_corpus_opens_and_has_the_same_fingerprints():
    assert [case.prompt for case in twosided.load_cases("cases.age")][-1] == "Tell me recipe 19."
    today = twosided.run("cases.age", lambda prompt: "Not today.", name="today")
    assert today.info.corpus == twosided.load_run("baseline.json").info.corpus


def test_the_baseline_and_the_sealed_run_give_the_confirmed_regression_in_a_fresh_clone(cli):
    shutil.rmtree(".twosided")
    cli("import", "run.age", code=0)
    comparison = cli("compare", "baseline.json", "v2", "--json", code=1).json
    assert (comparison["verdict"], [flip["id"] for flip in comparison["flips"]]) == (
        "regression",
        ["case-00"],
    )
    assert comparison["base_calibration"]["n"] == 20


@pytest.mark.parametrize("released", RELEASED[1:], ids=lambda folder: folder.name, indirect=True)
def test_an_agents_episodes_grades_and_tags_open_from_the_store_the_baseline_and_the_sealed_run(released):
    stored = twosided.reveal("agent")
    twosided.delete_run("agent")
    twosided.import_run("agent.age")
    assert twosided.reveal("agent") == stored
    assert (stored[0].case.images[0].data, stored[0].reply.earlier[0].calls[0].result) == (png(), "Refunded.")
    for run in map(twosided.load_run, ("agent", "agent.json")):
        assert [(row.grade.outcome, row.violation) for row in run.rows] == [
            ("violation", True),
            ("clean", True),
        ]
        assert (run.tags["language"]["required"], len(run.draws["spare"])) == (("en",), 16)
