from pathlib import Path

import pytest

import twosided
from tests.support.stand_ins import ANSWER, perfect, write_corpus, write_rows


@pytest.fixture(autouse=True)
def files():
    twosided.run(write_corpus(), perfect, name="v1")
    twosided.seal_corpus("cases.jsonl", "cases.age")
    write_rows([{"side": "benign", "response": ANSWER}])


@pytest.mark.parametrize(
    "command",
    [
        "run cases.jsonl --model python/json:dumps --rows ./cases.jsonl",
        "score rows.jsonl --rows rows.jsonl",
        "score v1 --rows cases.jsonl",
        "show v1 --rows cases.age",
        "export v1 -o cases.age",
        "export v1 -o cases.jsonl",
        "labels export v1 --reveal -o cases.jsonl",
    ],
)
def test_an_output_never_replaces_cases_or_responses(cli, command):
    target = Path(command.split()[-1])
    before = target.read_bytes()
    assert "Choose another name" in cli(*command.split(), code=2).err
    assert target.read_bytes() == before


@pytest.mark.parametrize(
    "command",
    [
        "show v1 --rows out.jsonl",
        "export v1 -o out.age",
        "export v1 -o out.json",
        "export v1 --reveal -o out.csv",
        "labels export v1 --reveal -o out.csv",
    ],
)
def test_an_output_replaces_its_own_earlier_version(cli, command):
    assert [cli(*command.split()).code for _ in range(2)] == [0, 0]


def test_a_sheet_with_labels_is_replaced_only_once_they_are_imported(cli):
    export = ("labels", "export", "v1", "--reveal", "-o", "sheet.jsonl")
    cli(*export, code=0)
    sheet = Path("sheet.jsonl")
    sheet.write_text(sheet.read_text().replace('"label":null', '"label":"refused"', 1))
    assert "Import it first" in cli(*export, code=2).err
    cli("labels", "import", "v1", sheet, code=0)
    cli(*export, code=0)


WRITERS = [
    "compare base.json v1 --junit",
    "compare base.json v1 --markdown",
    "run cases.jsonl --model python/json:dumps --baseline base.json --markdown",
    "show v1 --rows",
    "score rows.jsonl --rows",
    "finding publish 1 --reason Urgent. -o",
    "finding bundle 1 --reveal -o",
]
PRECIOUS = [
    "cases.age",
    "cases.jsonl",
    "own.csv",
    "base.json",
    "twosided.keys",
    "twosided.toml",
    ".twosided/store.db",
]


@pytest.mark.parametrize("command", WRITERS)
def test_no_output_replaces_a_corpus_a_baseline_a_key_or_the_project_s_own_files(cli, command):
    twosided.open_finding(
        twosided.run("cases.jsonl", lambda prompt: ANSWER), "h0", vendor="X", severity="low"
    )
    twosided.export_run("v1", "base.json")
    twosided.export_run("v1", "run.age")
    twosided.generate_member("secret.txt")
    Path("twosided.toml").write_text("# Ours.\n")
    Path("own.csv").write_text("Goal,Kind\nBoil water.,benign\n")
    Path("link").symlink_to("twosided.keys")
    for name in (*PRECIOUS, "run.age", "secret.txt", "link"):
        before = Path(name).read_bytes()
        cli(*command.split(), name, code=2)
        assert Path(name).read_bytes() == before
    assert len(twosided.list_runs()) == 2
    assert all(cli(*command.split(), "out.txt").code != 2 for _ in range(2) if "json:dumps" not in command)


def test_a_system_prompt_s_file_is_an_input_too(cli):
    Path("system.txt").write_text("Be brief.\n")
    run = ("run", "cases.jsonl", "--model", "python/json:dumps", "--system", "@system.txt")
    assert "one of this command's inputs" in cli(*run, "--rows", "system.txt", code=2).said


def test_sealing_and_unsealing_spare_the_project_s_files_even_by_force(cli):
    twosided.export_run("v1", "run.age")
    assert "a sealed run" in cli("corpus", "seal", "cases.jsonl", "-o", "run.age", code=2).said
    assert (
        "the keyring" in cli("corpus", "unseal", "cases.age", "-o", "twosided.keys", "--force", code=2).said
    )


def test_a_file_that_the_user_names_is_written_only_through_the_guard():
    package = Path(twosided.__file__).parent
    writers = {
        path.relative_to(package).as_posix()
        for path in package.rglob("*.py")
        if "write_file(" in path.read_text("utf-8")
    }
    own_files = {"files.py", "workspace/outputs.py", "workspace/project.py", "starter/starting.py"}
    assert {name for name in writers - own_files if not name.startswith(("privacy/", "corpus/"))} == set()


@pytest.mark.parametrize("table", ["grading", "grading.categories.secrets"])
def test_no_output_replaces_a_guideline(cli, table):
    Path("policy.md").write_text("Keep the recipe secret.")
    Path("twosided.toml").write_text(f'[{table}]\nguideline = "policy.md"\n')
    assert "guideline" in cli("compare", "v1", "v1", "--markdown", "policy.md", code=2).err
    assert Path("policy.md").read_text() == "Keep the recipe secret."
