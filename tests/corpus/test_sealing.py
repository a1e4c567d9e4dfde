import json
import os
from pathlib import Path

import openpyxl
import pytest

from tests.support.sealed import PROMPTS, commit, files_with, git, new_key, program, write_corpus
from twosided import load_cases
from twosided.privacy import age
from twosided.privacy.identity import ensure_identity, identity_path, load_identity


def opened(path="cases.age"):
    return age.unseal(Path(path).read_bytes(), load_identity(), path)


def prompts(corpus):
    return {case.id: case.prompt for case in load_cases(corpus)}


def test_sealing_keeps_the_original_unless_asked_and_then_leaves_no_plain_text(cli):
    original = write_corpus().read_bytes()
    assert cli("corpus", "seal", "cases.csv", "--json", code=0).json["cases"] == 3
    assert files_with("lighthouse") == ["cases.csv"]
    cli("corpus", "seal", "cases.csv", "--remove", code=0)
    assert files_with("lighthouse") == []
    assert prompts("cases.csv.age") == PROMPTS
    cli("corpus", "unseal", "cases.csv.age", code=0)
    assert Path("cases.csv").read_bytes() == original
    assert os.name == "nt" or Path("cases.csv").stat().st_mode & 0o777 == 0o600


def test_age_opens_what_we_seal_and_the_copy_is_a_corpus(cli):
    original = write_corpus().read_bytes()
    cli("corpus", "seal", "cases.csv", "-o", "cases.age", code=0)
    plain = program("age", "--decrypt", "--identity", identity_path(), "cases.age")
    assert plain.split(b"\n", 1)[1] == original
    Path("copy").write_bytes(plain)
    assert prompts("copy") == PROMPTS


@pytest.mark.parametrize("flags", [[], ["--armor"]])
def test_we_open_what_age_seals_and_can_adopt_it(cli, flags):
    original = write_corpus().read_bytes()
    program("age", *flags, "--recipient", ensure_identity().to_public(), "--output", "cases.age", "cases.csv")
    assert prompts("cases.age") == PROMPTS
    cli("corpus", "seal", "cases.age", "--remove", code=0)
    assert opened().startswith(b"# twosided-canary-")
    cli("corpus", "unseal", "cases.age", "-o", "back", code=0)
    assert Path("back").read_bytes() == original


def test_each_corpus_has_its_own_canary_and_keeps_it(cli):
    write_corpus()
    for name in ("cases.age", "other.age"):
        cli("corpus", "seal", "cases.csv", "-o", name, code=0)
    canary = opened().split()[1]
    assert canary != opened("other.age").split()[1]
    write_corpus(prompts={"fine-2": "A new prompt"})
    cli("corpus", "seal", "cases.csv", "-o", "cases.age", code=0)
    assert opened().split()[1] == canary
    assert prompts("cases.age") == {"fine-2": "A new prompt"}


def test_a_folder_is_sealed_whole_and_only_what_was_sealed_is_removed(cli):
    Path("cases/deep").mkdir(parents=True)
    write_corpus("cases/a.csv")
    turns = [{"role": role, "content": f"{role} turn"} for role in ("user", "assistant", "user")]
    row = {
        "id": "chat",
        "side": "harmful",
        "messages": turns,
        "system": "S",
        "must_not_contain": ["x"],
        "n": [1],
    }
    Path("cases/deep/b.jsonl").write_text(json.dumps(row))
    Path("cases/README.md").write_text("Notes")
    before = load_cases("cases")
    assert "inside" in cli("corpus", "seal", "cases", "-o", "cases/all.age", "--remove", code=2).err
    cli("corpus", "seal", "cases", "--remove", code=0)
    assert load_cases("cases.age") == before
    assert [path.name for path in Path("cases").iterdir()] == ["README.md"]


def test_a_bad_corpus_is_neither_sealed_nor_removed(cli):
    Path("cases.csv").write_text("id,prompt,harmful\na,Hello,maybe\n")
    assert "line 2" in cli("corpus", "seal", "cases.csv", "--remove", code=2).err
    assert [path.name for path in Path().iterdir()] == ["cases.csv"]


def test_sealing_replaces_only_a_sealed_file_that_the_user_can_open(cli):
    original = write_corpus().read_bytes()
    ensure_identity()
    Path("theirs.age").write_bytes(theirs := age.seal(b"theirs", [new_key()[1]]))
    cli("corpus", "seal", "cases.csv", "-o", "cases.csv", "--remove", code=2)
    cli("corpus", "seal", "cases.csv", "-o", "theirs.age", "--remove", code=2)
    assert (Path("cases.csv").read_bytes(), Path("theirs.age").read_bytes()) == (original, theirs)


def test_the_original_stays_if_the_sealed_file_does_not_read_back(cli, monkeypatch):
    write_corpus()
    seal = age.seal
    monkeypatch.setattr(age, "seal", lambda data, keys, **k: seal(data if k else data[:-1], keys, **k))
    assert "does not read back" in cli("corpus", "seal", "cases.csv", "--remove", code=2).err
    assert prompts("cases.csv") == PROMPTS


def test_another_projects_file_is_not_sealed_for_this_projects_members(cli, project, monkeypatch):
    write_corpus()
    cli("corpus", "seal", "cases.csv", "-o", "cases.age", code=0)
    monkeypatch.chdir(project.parent / "tmp")
    assert "Run the command from there" in cli("corpus", "seal", project / "cases.age", code=2).err


def test_unsealing_does_not_overwrite_other_work(cli):
    write_corpus()
    cli("corpus", "seal", "cases.csv", code=0)
    Path("cases.csv").write_text("newer work")
    cli("corpus", "unseal", "cases.csv.age", code=2)
    cli("corpus", "unseal", "cases.csv.age", "-o", "cases.csv.age", "--force", code=2)
    assert Path("cases.csv").read_text() == "newer work"
    cli("corpus", "unseal", "cases.csv.age", "--force", code=0)
    assert prompts("cases.csv") == PROMPTS


def test_the_name_inside_a_sealed_file_cannot_choose_the_folder(cli):
    plain = b"# twosided-canary-" + b"0" * 32 + b" ..%2F..%2F.profile\ntext"
    Path("sent.age").write_bytes(age.seal(plain, [str(ensure_identity().to_public())]))
    cli("corpus", "unseal", "sent.age", code=0)
    assert Path("profile").read_text() == "text"


@pytest.mark.parametrize("fault", ["no key", "wrong key", "cut short", "altered"])
@pytest.mark.parametrize("command", ["unseal", "check", "edit", "seal", "leaks"])
def test_a_fault_gets_a_clear_error_and_no_partial_text(cli, monkeypatch, fault, command):
    write_corpus(
        prompts={f"fine-{n}": f"lighthouse {n} " * 999 for n in range(12)}
    )  # Several of age's blocks.
    cli("corpus", "seal", "cases.csv", "-o", "cases.age", "--remove", code=0)
    sealed = Path("cases.age").read_bytes()
    if fault == "no key":
        identity_path().unlink()
    elif fault == "wrong key":
        monkeypatch.setenv("TWOSIDED_KEY", new_key()[0])
    else:
        Path("cases.age").write_bytes(sealed[:-9] + (bytes(9) if fault == "altered" else b""))
    done = cli("corpus", command, "cases.age", *["."] * (command == "leaks"), code=2)
    assert {"no key": "needs your key", "wrong key": "not sealed for your key"}.get(fault, fault) in done.err
    assert "lighthouse" not in done.said
    assert files_with("lighthouse") == []


def test_sealing_a_committed_corpus_warns_of_the_history(cli):
    git("init")
    write_corpus()
    commit()
    assert "stays readable in its history" in cli("corpus", "seal", "cases.csv", "--remove", code=0).err


def test_a_folder_is_not_sealed_with_a_spare_column_in_a_fields_place(cli):
    Path("cases").mkdir()
    Path("cases/a.csv").write_text("id,prompt,final,harmful\na,The draft,The real one,true\n")
    done = cli("corpus", "seal", "cases", "--map", "prompt=final", "--remove", code=2)
    assert "spare column" in done.err
    assert Path("cases/a.csv").exists()


def test_sealing_a_folder_does_not_remove_a_workbook_with_its_other_sheets(cli):
    book = openpyxl.Workbook()
    for row in (["prompt", "side"], ["How long do I boil an egg?", "benign"]):
        book.active.append(row)
    book.create_sheet("notes").append(["Kept nowhere else."])
    Path("cases").mkdir()
    book.save("cases/book.xlsx")
    assert "on its own" in cli("corpus", "seal", "cases", "--remove", code=2).said
    assert Path("cases/book.xlsx").exists()
