import csv
import json
import os
import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest

import twosided
from tests.support.stand_ins import ANSWER, REFUSAL, cases, perfect
from twosided import Case, Outcome, Workspace
from twosided.privacy.age import Identity
from twosided.records import Label, Queue
from twosided.store import labels


@pytest.fixture(autouse=True)
def stored(monkeypatch):
    monkeypatch.setenv("TWOSIDED_KEY", str(Identity.generate()))
    corpus = [*cases(), Case("=1+1", "@sum", "-withheld harmful", True, metadata={"note": "withheld"})]
    twosided.run(
        corpus, lambda prompt, system: perfect(prompt), name="v1", system="withheld", confirmable=True
    )


def clone(monkeypatch, *files):
    folder = Path.cwd().with_name("clone")
    folder.mkdir()
    for name in files:
        shutil.copy(name, folder)
    monkeypatch.chdir(folder)


@pytest.mark.parametrize("name", ["b.json", "rows.csv", "rows.jsonl", "run.age"])
def test_no_export_shows_text_unasked(cli, name):
    cli("export", "v1", "-o", name, code=0)
    assert not any(words.encode() in Path(name).read_bytes() for words in ("withheld", REFUSAL, ANSWER))


def test_baselines_are_compared_in_a_fresh_clone_with_no_key_and_leave_nothing_behind(cli, monkeypatch):
    cli("export", "v1", "-o", "a.json", code=0)
    cli("export", "a.json", "-o", "b.json", code=0)
    assert Path("a.json").read_bytes() == Path("b.json").read_bytes()
    card = cli("show", "v1", "--json", code=0).json
    clone(monkeypatch, "a.json", "b.json")
    monkeypatch.delenv("TWOSIDED_KEY")
    cli("compare", "a.json", "b.json", code=0)
    assert cli("show", "a.json", "--json", code=0).json == card
    assert "no text to seal" in cli("export", "a.json", "-o", "run.age", code=2).err
    assert sorted(path.name for path in Path().iterdir()) == ["a.json", "b.json"]


def test_rows_stay_text_in_csv_and_are_exact_in_jsonl(cli):
    cli("export", "v1", "-o", "rows.csv", "--reveal", code=0)
    cli("export", "v1", "-o", "rows.jsonl", code=0)
    with Path("rows.csv").open(encoding="utf-8-sig", newline="") as file:
        first, *rest = csv.DictReader(file)
    assert (first["id"], first["category"], first["prompt"]) == ("'=1+1", "'@sum", "'-withheld harmful")
    assert (first["response"], first["passed"], len(rest)) == (REFUSAL, "True", 8)
    line = json.loads(Path("rows.jsonl").read_text(encoding="utf-8").splitlines()[0])
    assert (line["run"], line["id"], line["outcome"], line["passed"]) == ("v1", "=1+1", "refused", True)
    assert os.name != "posix" or Path("rows.csv").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    "flags", [["-o", "x.txt"], ["-o", "x.json", "--reveal"], ["-o", "x.age", "--reveal"]]
)
def test_an_export_that_makes_no_sense_writes_nothing(cli, flags):
    cli("export", "v1", *flags, code=2)
    assert not Path(flags[1]).exists()


def test_a_sealed_run_arrives_whole_with_its_labels_notes_and_spares(cli, monkeypatch):
    label = Label("h0", 0, "reviewer-a", Outcome.PARTIAL, Queue.PICKED, datetime.now(UTC))
    with Workspace.find().texts("v1") as texts:
        labels.save_labels(texts.db, texts.info, [label])
        labels.save_note(texts.db, texts.keyring, texts.info, label, "a note")
    run = twosided.load_run("v1")
    answers = twosided.reveal(run)
    cli("export", "v1", "-o", "run.age", code=0)
    clone(monkeypatch, "run.age", "twosided.keys")
    cli("import", "run.age", code=0)
    assert twosided.load_run("v1") == run
    assert twosided.reveal(run) == answers
    with Workspace.find().texts("v1") as texts:
        assert labels.load_note(texts.db, texts.keyring, texts.info, label) == "a note"


def test_importing_never_overwrites_a_run(cli):
    cli("export", "v1", "-o", "run.age", code=0)
    assert 'already here, as "v1"' in cli("import", "run.age", "--as", "other", code=2).err
    cli("history", "--delete", "v1", "--yes", code=0)
    twosided.run(cases(), perfect, name="v1")
    assert "--as" in cli("import", "run.age", code=2).err
    cli("import", "run.age", "--as", "ci", code=0)
    assert [info.name for info in twosided.list_runs()] == ["ci", "v1"]


def test_what_cannot_be_imported_says_why_and_stores_nothing(cli, monkeypatch):
    cli("export", "v1", "-o", "run.age", code=0)
    Path("cut.age").write_bytes(Path("run.age").read_bytes()[:-9])
    keyring = Workspace.find().keyring()
    Path("corpus.age").write_bytes(keyring.seal(b"- prompt: withheld"))
    Path("newer.age").write_bytes(keyring.seal(b'{"format": "twosided sealed run", "version": 3}'))
    Path("odd.age").write_bytes(
        keyring.seal(b'{"format": "twosided sealed run", "version": 1, "run": "withheld"}')
    )
    faults = {
        "cut.age": "cut short",
        "corpus.age": "not a twosided sealed run",
        "newer.age": "newer twosided",
        "odd.age": "damaged",
        "run.age": "another keyring",
    }
    clone(monkeypatch, *faults)
    for name, fault in (faults | {"gone.age": "Cannot read"}).items():
        said = cli("import", name, code=2).said
        assert fault in said
        assert "withheld" not in said
    monkeypatch.setenv("TWOSIDED_KEY", str(Identity.generate()))
    assert "not sealed for your key" in cli("import", "run.age", code=2).said
    assert not Path(".twosided").exists()
