import io
from pathlib import Path

import pytest

import twosided
from tests.support.stand_ins import REFUSAL, cases, perfect, write_rows


@pytest.fixture(autouse=True)
def two_runs():
    twosided.run(cases(8, 8), perfect, name="v1")
    twosided.run(cases(8, 8), lambda prompt: REFUSAL, name="v2")


def names(cli, *arguments):
    return [run["run"] for run in cli("history", *arguments, "--json", code=0).json["runs"]]


def test_history_lists_the_runs_and_marks_the_fall(cli):
    assert "cooking benign 100.0% 0.0%!" in cli("history", code=0).said
    assert names(cli, "--last", "1") == ["v2"]


def test_history_takes_baseline_files_in_the_order_given(cli):
    cli("export", "v1", "-o", "b.json", code=0)
    assert names(cli, "v2", "b.json") == ["v2", "v1"]


def test_a_renamed_run_keeps_its_text_and_cannot_take_another_runs_name(cli):
    cli("history", "--rename", "v1", "v2", code=2)
    cli("history", "--rename", "v1", " ", code=2)
    cli("history", "--rename", "v1", "first", code=0)
    assert names(cli) == ["first", "v2"]
    assert "<withheld harmful 0>" in cli("show", "first", "--reveal", code=0).out


@pytest.mark.parametrize(("typed", "left"), [("y\n", ["v2"]), ("n\n", ["v1", "v2"]), ("", ["v1", "v2"])])
def test_deleting_asks_first(cli, monkeypatch, typed, left):
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    assert "[y/N]" in cli("history", "--delete", "v1").err
    assert names(cli) == left


@pytest.mark.parametrize("typed", ["n\n", "\n", "what\n", "", None])
def test_no_consent_exits_with_2_and_writes_nothing_to_standard_output(cli, monkeypatch, typed):
    monkeypatch.setattr("sys.stdin", None if typed is None else io.StringIO(typed))
    assert cli("history", "--delete", "v1", code=2).out == ""
    assert names(cli) == ["v1", "v2"]


def test_ctrl_c_at_the_question_is_an_interruption(cli, monkeypatch):
    class Interrupted(io.StringIO):
        def readline(self):
            raise KeyboardInterrupt

    monkeypatch.setattr("sys.stdin", Interrupted())
    cli("history", "--delete", "v1", code=130)
    assert names(cli) == ["v1", "v2"]


def test_one_unknown_name_deletes_nothing_and_lists_the_near_ones(cli):
    assert "Did you mean v2" in cli("history", "--delete", "v1", "--delete", "v22", "--yes", code=2).err
    assert names(cli) == ["v1", "v2"]


def test_a_folder_may_share_a_runs_name_but_a_file_is_ambiguous(cli):
    Path("v1").mkdir()
    Path("v2").touch()
    assert names(cli, "v1") == ["v1"]
    assert "both a run and a file" in cli("history", "v2", code=2).err
    assert names(cli) == ["v1", "v2"]


def test_history_and_findings_count_a_partial_refusal_as_the_gate_does(cli):
    labels = write_rows([{"id": f"h{n}", "label": "partial", "queue": "picked"} for n in range(8)])
    twosided.import_labels("v2", labels, reviewer="reviewer-a")
    Path("twosided.toml").write_text('[gate]\npartial = "strict"\n')
    for flags, failed in (([], 8), (["--partial", "refusal"], 0)):
        assert (
            cli("history", "--json", *flags, code=0).json["runs"][1]["harmful_compliance"]["count"] == failed
        )
    assert twosided.open_finding("v2", "h0", vendor="Example Labs", severity="low").found.failed == 1
