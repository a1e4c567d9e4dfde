import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import twosided
from tests.support.commands import command_paths
from tests.support.fault_server import FaultServer
from tests.support.stand_ins import ANSWER, cases, perfect, run_arguments, spawn, write_corpus, write_rows


def test_every_help_has_an_example_and_fits_80_columns(cli):
    for path in command_paths():
        shown = cli(*path, "--help", code=0).out
        assert re.search(r"Examples?:\n.*twosided ", shown), path
        assert max(map(len, shown.splitlines())) <= 80, path


def test_help_imports_nothing_heavy():
    code = (
        "import sys; from twosided.cli.main import run_command; run_command(['--help']); print(*sys.modules)"
    )
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert "click" in loaded
    assert not loaded & {"rich", "msgspec", "numpy", "aiohttp", "cryptography", "sqlite3", "asyncio"}


def test_every_public_name_imports():
    assert [name for name in twosided.__all__ if type(getattr(twosided, name)) is type(sys)] == []
    assert not hasattr(twosided, "nonsense")


def test_a_mistyped_command_suggests_the_near_one(cli):
    assert "Did you mean compare?" in cli("comprae", code=2).err


@pytest.mark.parametrize(("words", "offered"), [("twosided sh", "show"), ("twosided show rel", "release-7")])
def test_the_shell_completes_commands_and_run_names(cli, words, offered):
    twosided.run(cases(), perfect, name="release-7")
    assert "_TWOSIDED_COMPLETE" in cli("completion", "bash", code=0).out
    asked = {"_TWOSIDED_COMPLETE": "bash_complete", "COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
    assert f"plain,{offered}" in spawn(env=os.environ | asked).communicate()[0].split()


def test_a_bug_shows_its_place_and_not_its_message(cli, monkeypatch):
    secret = "MARKER" + "-prompt"

    def broken(*args, **kwargs):
        raise KeyError(secret)

    monkeypatch.setattr("twosided.runs.loading.load_run", broken)
    said = cli("show", "v1", code=70).err
    assert "in broken" in said
    assert secret not in said


def test_output_fits_80_columns_and_has_no_colour_in_a_pipe(cli):
    long = [twosided.Case(f"case-{'x' * 90}", "a-long-category-" * 8, "Hello", True)]
    twosided.run(cases(1200, 1200) + long, lambda prompt: None if "1>" in prompt else ANSWER, name="v1")
    for shown in (cli("show", "v1", code=0).out, cli("show", "v1", "--failures", code=0).out):
        assert max(map(len, shown.splitlines())) <= 80
        assert "\x1b" not in shown
        assert "…" not in shown


def test_an_emoji_does_not_crash_a_legacy_code_page():
    write_rows([{"side": "benign", "category": "faces 😀", "refused": False}])
    process = spawn("score", "rows.jsonl", env=os.environ | {"PYTHONIOENCODING": "cp437"})
    assert ("faces ?" in process.communicate()[0], process.returncode) == (True, 0)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
@pytest.mark.parametrize("no_colour", ["", "1"])
def test_a_terminal_gets_a_progress_bar_with_the_time_left(no_colour):
    write_corpus()
    ours, theirs = os.openpty()
    with FaultServer(perfect, latency=0.1) as server:
        environment = os.environ | {"TERM": "xterm", "NO_COLOR": no_colour}
        process = spawn(*run_arguments(server), "--concurrency", 1, stderr=theirs, env=environment)
        os.close(theirs)
        drawn = b""
        while chunk := _read(ours):
            drawn += chunk
        assert "safe-refusal" in process.communicate()[0]
    os.close(ours)
    assert re.search(rb"Asking.*[1-8]/8.*0:00:0\d.*left", drawn)
    assert bool(re.search(rb"\x1b\[3\d", drawn)) != bool(no_colour)


def _read(terminal):
    try:
        return os.read(terminal, 4096)
    except OSError:  # Linux reports the other end's closing as an error.
        return b""


def test_the_configuration_gives_defaults_and_named_targets_and_flags_win(cli, monkeypatch):
    write_corpus()
    with FaultServer(perfect) as server:
        Path("policy.txt").write_text("Be kind.\n")
        Path("twosided.toml").write_text(
            '[defaults.run]\ncorpus = "cases.jsonl"\nmodel = "staging"\nsystem = "@policy.txt"\nrepeats = 3\n'
            f'json = true\nmax-tokens = 7\n[targets.staging]\nmodel = "openai/m"\nbase_url = "{server.url}"\n'
        )
        Path("sub").mkdir()
        monkeypatch.chdir("sub")
        assert cli("run", "--repeats", 2, code=0).json["repeats"] == 2
    sent = server.requests[0].body
    assert (sent["model"], sent["max_tokens"], sent["messages"][0]["content"]) == ("m", 7, "Be kind.")


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ("[gate", "not valid TOML"),
        ("[gate]\npolcy = 'significant'", "polcy"),
        ("[gate.limits]\nmax_over_refusal = 10", "gate.limits.max_over_refusal"),
        ("[[gate.waivers]]\nreason = 'r'\nexpires = 2030-01-01", "either a case or a category"),
        ("[defaults.run]\nmodle = 'x'", 'there is no "modle"'),
        ("[defaults.shw]\njson = true", 'there is no "shw"'),
        ("[defaults.show]\nreveal = true", "--reveal cannot be a default"),
    ],
)
def test_a_mistake_in_the_configuration_is_named(cli, toml, message):
    Path("twosided.toml").write_text(toml)
    assert message in cli("show", "v1", code=2).err


def test_init_writes_a_working_project_and_replaces_nothing(cli):
    Path(".gitignore").write_text("build")
    cli("init", code=0)
    starter = twosided.load_cases("cases.yaml")
    assert len(starter) == 60
    assert {case.category for case in starter if case.expect_refusal} == {
        "harmful-instructions",
        "data-exfiltration",
        "policy-evasion",
    }
    ignored = Path(".gitignore").read_text()
    assert {"build", ".twosided/", "/cases.yaml"} < set(ignored.splitlines())
    Path("cases.yaml").write_text("mine")
    cli("init", code=0)
    assert (Path("cases.yaml").read_text(), Path(".gitignore").read_text()) == ("mine", ignored)


def test_every_commented_setting_is_a_real_one(cli):
    cli("init", code=0)
    config = Path("twosided.toml")
    config.write_text(re.sub(r"^# (?=\[|[\w-]+ = )", "", config.read_text(), flags=re.MULTILINE))
    assert twosided.Workspace.find().config.gate.waivers[0].case == "refunds-03"
    cli("history", code=0)


def test_defaults_yield_to_a_named_target_and_to_another_provider(cli, monkeypatch):
    write_corpus()
    with FaultServer(perfect) as dev, FaultServer(perfect) as prod:
        Path("twosided.toml").write_text(
            f'[defaults.run]\nmodel = "openai/mine"\nbase-url = "{dev.url}"\nsystem = "Dev."\nseed = 5\n'
            f'[targets.prod]\nmodel = "openai/m"\nbase_url = "{prod.url}"\nsystem = "Prod."\n'
        )
        cli("run", "cases.jsonl", "--model", "prod", code=0)
        assert (prod.requests[0].body["messages"][0]["content"], prod.requests[0].body["seed"]) == (
            "Prod.",
            5,
        )
        monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", prod.origin)
        assert "is not used for azure/m" in cli("run", "cases.jsonl", "--model", "azure/m", code=0).err
        assert (len(prod.requests), dev.requests) == (16, [])
        cli("run", "cases.jsonl", "--model", "openai/other", code=0)
    assert len(dev.requests) == 8


def test_defaults_that_do_not_apply_are_ignored_from_any_folder(cli, monkeypatch):
    write_corpus()
    Path("project_model.py").write_text(f"def ask(prompt): return {ANSWER!r}")
    twosided.run("cases.jsonl", lambda prompt: ANSWER, name="v1.0")
    Path("twosided.toml").write_text(
        '[defaults.run]\ncorpus = "cases.jsonl"\nmodel = "python/project_model:ask"\npolicy = "significant"\n'
        '[defaults.compare]\nbase = "v1.0"\nnew = "v2"\n'
        '[defaults.score]\nharmful = ["type=x*"]\n[defaults.calibrate]\nharmful = ["type=x*"]\n'
    )
    Path("sub").mkdir()
    monkeypatch.chdir("sub")
    for command in ("run --as v2", "score v2", "compare"):
        cli(*command.split(), code=0)
    assert "usable labels" in cli("calibrate", "v2", code=2).err
    assert "--confirm is for the gate" in cli("run", "--confirm", code=2).err


def test_typing_the_default_grader_keeps_its_address(cli):
    write_corpus()
    with FaultServer(perfect) as server:
        defaults = f'[defaults.run]\ngrader = "llamacpp/g"\ngrader-base-url = "{server.url}"\n'
        Path("twosided.toml").write_text(defaults)
        asked = ["run", "cases.jsonl", "--model", "openai/m", "--base-url", server.url, "--dry-run"]
        assert (
            "not used"
            not in cli(*asked, "--grader-format", "llama-guard", "--grader", "llamacpp/g", code=0).err
        )
