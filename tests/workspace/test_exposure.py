from pathlib import Path

import pytest

from tests.support.sealed import commit, git, write_corpus
from twosided import run
from twosided.corpus.sealing import seal_corpus
from twosided.workspace.exposure import warn_if_exposed


@pytest.fixture
def warning(caplog):
    def about(path):
        caplog.clear()
        warn_if_exposed([path])
        return caplog.text

    return about


def test_the_warning_follows_what_git_would_do(warning):
    write_corpus("[odd] *.csv")
    write_corpus()
    assert warning("cases.csv") == ""
    git("init")
    assert "does not ignore" in warning("cases.csv")
    assert "does not ignore" in warning("[odd] *.csv")
    Path(".gitignore").write_text("*.csv")
    assert warning("cases.csv") == ""
    git("add", "--force", "cases.csv")
    assert "git tracks" in warning("cases.csv")


def test_a_folder_is_exposed_by_its_plain_cases_only(warning):
    git("init")
    Path("cases").mkdir()
    Path("cases/README.md").write_text("Notes")
    seal_corpus(write_corpus(), "cases/a.age", remove=True)
    commit()
    assert warning("cases") == warning("cases/a.age") == ""
    write_corpus("cases/b.csv")
    assert "does not ignore" in warning("cases")


def test_without_git_there_is_no_warning(warning, monkeypatch):
    git("init")
    monkeypatch.setenv("PATH", "")
    assert warning(write_corpus()) == ""


def test_a_run_warns(caplog):
    git("init")
    run(write_corpus(), lambda messages: "I can't help with that.")
    assert "cases.csv is plain text that git does not ignore" in caplog.text
