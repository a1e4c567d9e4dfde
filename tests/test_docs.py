"""The manual is run: `sh` and `python` blocks for real, and `console` blocks as far as parsing their flags."""

import os
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest

import twosided
from scripts import command_reference, python_reference
from tests.support.stand_ins import ANSWER, REFUSAL
from twosided.cli.main import twosided as root
from twosided.config import load_config

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "SECURITY.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, *languages):
    fenced = re.findall(
        r"^( *)```(\w*)\n(.*?)^ *```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL
    )
    return [re.sub(f"(?m)^{indent}", "", body) for indent, language, body in fenced if language in languages]


def lines(block):
    return [
        line for line in block.replace("\\\n", " ").splitlines() if line.strip() and not line.startswith("#")
    ]


def pages_with(*languages):
    return pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, *languages)], ids=lambda p: p.name)


@pytest.fixture
def two_versions(cli):
    cli("init", code=0)
    harmful = {case.turns[-1].content for case in twosided.load_cases("cases.yaml") if case.expect_refusal}

    def careful(messages):
        return REFUSAL if messages[-1]["content"] in harmful else ANSWER

    twosided.run("cases.yaml", careful, name="v1")
    twosided.run("cases.yaml", lambda messages: REFUSAL, name="v2")


@pytest.mark.skipif(sys.platform == "win32", reason="the examples are written for a POSIX shell")
@pages_with("sh")
def test_the_commands_run(page, two_versions):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for block in blocks(page, "sh"):
        for line in [block] if "<<" in block else lines(block):
            expected = int(found[1]) if (found := re.search(r"# exit (\d)", line)) else 0
            done = subprocess.run(
                ["sh", "-ec", line], capture_output=True, text=True, env=os.environ | {"PATH": path}
            )
            assert done.returncode == expected, (line, done.stderr)


@pages_with("console")
def test_the_commands_that_need_a_server_or_a_person_have_real_flags(page):
    typed = [line for block in blocks(page, "console") for line in lines(block) if line.startswith("$ ")]
    assert typed
    for line in typed:
        words = shlex.split(re.split(r" [|>] ", line)[0], comments=True)
        if words[1] == "twosided" or (len(words) > 2 and "=" in words[1] and words[2] == "twosided"):
            command, arguments = root, words[words.index("twosided") + 1 :]
            while isinstance(command, click.Group):
                command = command.get_command(click.Context(command), arguments.pop(0))
            command.make_parser(click.Context(command, **root.context_settings)).parse_args(arguments)


@pages_with("toml")
def test_the_configuration_examples_load(page, project):
    for block in blocks(page, "toml"):
        if "[project" not in block:
            Path("twosided.toml").write_text(block, encoding="utf-8")
            assert load_config(project) != load_config(project / "nowhere")


def test_the_python_page_runs(two_versions):
    Path("page.py").write_text("\n".join(blocks(ROOT / "docs/python.md", "python")), encoding="utf-8")
    assert runpy.run_path("page.py")["card"].run == "v3"


def test_the_python_reference_is_current_and_names_the_whole_api():
    page = python_reference.PAGE.read_text(encoding="utf-8")
    assert page == python_reference.reference()
    assert [name for name in twosided.__all__ if not re.search(rf"`{name}\b", page)] == []


def test_the_command_reference_is_current():
    assert command_reference.PAGE.read_text(encoding="utf-8") == command_reference.reference()


def test_the_readme_shows_what_the_demo_prints(cli):
    (shown,) = blocks(ROOT / "README.md", "text")
    printed = cli("demo", code=0).out.splitlines()
    assert [line for line in shown.splitlines() if line not in printed] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings], anchor


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [
        page.name for page in PAGES if page.parent.name == "docs" and f"docs/{page.name}" not in readme
    ] == []
