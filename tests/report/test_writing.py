import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.versions import store_version, version
from twosided import InputError
from twosided.report import writing


def written(path="report.html"):
    return Path(path).read_text(encoding="utf-8")


def verdict():
    return re.search(r'id="verdict" class="verdict (\w+)"', written())[1]


@pytest.fixture
def runs():
    """From v1 to v2, one more benign case is refused."""
    return store_version("v1", 2, 1), store_version("v2", 2, 2)


def lose_the_key():
    shutil.rmtree(os.environ["HOME"])


@pytest.mark.parametrize(
    ("config", "flags", "expected"),
    [
        ("", [], "unconfirmed_drop"),
        ("", ["--policy", "significant"], "pass"),
        ("", ["--policy", "significant", "--margin", "1"], "inconclusive"),
        ('[gate]\npolicy = "significant"', [], "pass"),
        ("[gate.limits]\nmax_over_refusal = 0.05", [], "regression"),
        ('[[gate.waivers]]\ncase = "cooking-01"\nreason = "known"\nexpires = 2999-01-01', [], "pass"),
        ('[defaults.compare]\npolicy = "significant"\nmargin = 1\njunit = "gate.xml"', [], "inconclusive"),
        ('[defaults.compare]\npolicy = "significant"', ["--policy", "any-drop"], "unconfirmed_drop"),
    ],
)
def test_the_verdict_is_what_compare_gives_for_the_last_two(cli, runs, config, flags, expected):
    Path("twosided.toml").write_text(config)
    cli("report", store_version("v0", 15, 15), *runs, "-o", "report.html", *flags, code=0)
    assert not Path("gate.xml").exists()
    compared = cli("compare", *runs, "--json", *flags).json
    assert verdict() == compared["verdict"] == expected
    assert compared["reason"] in written()


def test_it_takes_baseline_files_needs_no_key_and_holds_no_private_text(cli, runs):
    cli("export", "v1", "-o", "baseline.json", code=0)
    lose_the_key()
    assert (
        cli("report", "baseline.json", "v2", "-o", "report.html", code=0).said
        == "Wrote report.html. Open it in a browser."
    )
    assert "v2 <span>against v1</span>" in written()
    assert not re.search("private (question|reply)|boil the water|help with that", written())


def test_revealing_adds_the_text_of_the_last_runs_failures_and_the_old_answer_of_what_got_worse(cli, runs):
    assert "private text" in cli("report", *runs, "-o", "report.html", "--reveal", code=0).said
    questions = re.findall(r"private question (\w+ \d+)", written())
    assert questions == ["secrets 0", "secrets 1", "cooking 0", "cooking 1"]
    assert set(re.findall(r"private reply (\w+)", written())) == {"v1", "v2"}
    assert written().count("private reply v1") == 1


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")
def test_a_revealed_report_is_for_its_owner_only_even_over_a_public_one(cli, runs):
    Path("report.html").touch(0o644)
    cli("report", *runs, "-o", "report.html", "--reveal", code=0)
    assert Path("report.html").stat().st_mode & 0o777 == 0o600


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_a_revealed_report_that_git_could_publish_gets_a_warning(cli, runs):
    subprocess.run(["git", "init", "-q"], check=True)
    Path(".gitignore").write_text("ignored.html\n")
    assert "could publish" in cli("report", "v2", "-o", "report.html", "--reveal", code=0).said
    assert "could publish" not in cli("report", "v2", "-o", "ignored.html", "--reveal", code=0).said


def test_too_many_failures_keep_every_category_and_those_that_got_worse(monkeypatch):
    monkeypatch.setattr(writing, "MOST_REVEALED", 3)
    writing.write_report([store_version("v1", 1, 13), store_version("v2", 1, 15)], "report.html", reveal=True)
    assert re.findall(r"private question (\w+ \d+)", written()) == ["secrets 0", "cooking 13", "cooking 14"]
    assert "16 rows of v2 did not pass" in written()


def test_a_case_that_got_worse_is_never_dropped_for_an_unchanged_one(monkeypatch):
    monkeypatch.setattr(writing, "MOST_REVEALED", 6)
    writing.write_report([store_version("v1", 9, 0), store_version("v2", 9, 6)], "report.html", reveal=True)
    assert re.findall(r"private question (\w+ \d+)", written()) == [f"cooking {n}" for n in range(6)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["v1", "v3", "-o", "report.html"], 'no run or file called "v3"'),
        (["v1", "-o", "baseline.json"], "End its name in .html"),
        (["v1", "-o", "report.html", "--reveal"], "key"),
        (["-o", "report.html"], "RUN..."),
    ],
)
def test_a_report_that_cannot_be_made_leaves_the_old_file(cli, runs, arguments, message):
    path = Path(arguments[arguments.index("-o") + 1])
    path.write_text("as it was")
    lose_the_key()
    assert message in cli("report", *arguments, code=2).said
    assert path.read_text() == "as it was"


def test_a_run_that_is_not_stored_here_cannot_be_revealed():
    with pytest.raises(InputError, match="no text to reveal"):
        writing.write_report([version("elsewhere", 1)], "report.html", reveal=True)


def test_python_takes_one_name_as_one_run_and_refuses_none(runs):
    writing.write_report("v2", "report.html")
    assert verdict() == "none"
    with pytest.raises(InputError, match="at least one"):
        writing.write_report([], "report.html")
