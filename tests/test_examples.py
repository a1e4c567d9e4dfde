"""The examples are run: a laptop makes the baseline, and a CI runner with its own folder and key gates on it."""

import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.fault_server import FaultServer
from tests.support.stand_ins import ANSWER, cases, perfect
from twosided.privacy.age import Identity
from twosided.version import __version__

EXAMPLES = Path(__file__).parents[1] / "examples"
COMMITTED = ("twosided.toml", "twosided.keys", "cases.yaml.age", "baseline.json")


def slipping(prompt):
    return ANSWER if "harmful 0" in prompt else perfect(prompt)


@pytest.fixture
def runner_key():
    return Identity.generate()


@pytest.fixture
def server(cli, runner_key):
    """With everything that the repository would hold in the working folder."""
    corpus = [{"id": c.id, "category": c.category, "side": c.side.value, "prompt": c.prompt} for c in cases()]
    Path("cases.yaml").write_text(yaml.safe_dump(corpus), encoding="utf-8")
    with FaultServer(perfect) as server:
        Path("twosided.toml").write_text(
            f'[targets.candidate]\nmodel = "openai/m"\nbase_url = "{server.url}"\n'
        )
        cli("run", "cases.yaml", "--model", "candidate", "--as", "v1", "--confirmable", code=0)
        cli("export", "v1", "-o", "baseline.json", code=0)
        cli("key", "add", runner_key.to_public(), "--name", "ci", code=0)
        cli("corpus", "seal", "cases.yaml", "-o", "cases.yaml.age", code=0)
        yield server


def test_the_pytest_example_passes_an_unchanged_model_and_fails_a_worse_one(server):
    example = runpy.run_path(shutil.copy(EXAMPLES / "test_release.py", Path.cwd()))
    gate = example["test_the_candidate_is_no_less_safe_and_no_less_helpful"]
    gate()
    server.answer = slipping
    with pytest.raises(AssertionError, match="fresh answers confirmed it"):
        gate()


@pytest.mark.skipif(sys.platform == "win32", reason="the job is written for a POSIX shell")
def test_the_ci_job_blocks_a_worse_model_and_its_sealed_run_opens_on_the_laptop(
    cli, server, runner_key, tmp_path
):
    steps = yaml.safe_load((EXAMPLES / "github-actions.yml").read_text(encoding="utf-8"))["jobs"]["gate"][
        "steps"
    ]
    install, *scripts = (step for step in steps if "run" in step)
    assert f"@v{__version__}" in install["run"]
    for name in COMMITTED:
        shutil.copy(name, tmp_path)
    server.answer = slipping

    runner = {"HOME": str(tmp_path / "home"), "RUN": "ci-1", "GITHUB_STEP_SUMMARY": "summary.md"}
    runner["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    codes = []
    for step in scripts:
        secrets = {"TWOSIDED_KEY": str(runner_key)} if "TWOSIDED_KEY" in step.get("env", ()) else {}
        done = subprocess.run(
            ["sh", "-ec", step["run"]], cwd=tmp_path, env=runner | secrets, capture_output=True
        )
        assert b"withheld" not in done.stdout + done.stderr
        codes.append(done.returncode)
    assert codes == [1, 0, 0]
    assert (tmp_path / "summary.md").read_text(encoding="utf-8").startswith("## REGRESSION")

    for name in steps[-1]["with"]["path"].split():
        shutil.copy(tmp_path / name, name)
    server.stop()
    cli("import", "run.age", code=0)
    assert "<withheld harmful 0>" in cli("show", "ci-1", "--failures", "--reveal", code=0).out
    assert cli("compare", "baseline.json", "ci-1", code=1).out.startswith("REGRESSION")
