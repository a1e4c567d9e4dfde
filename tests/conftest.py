import contextlib
import gc
import io
import json
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support import real_model

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"
PERSONAL = (
    "TWOSIDED_",
    "OPENAI_",
    "AZURE_",
    "ANTHROPIC_",
    "GEMINI_",
    "GOOGLE_",
    "OPENROUTER_",
    "XDG_",
    "GIT_",
)

# As `hf/` sets it, but a fixture imports torch first. Spinning threads starve the other test process.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail if any test is skipped")


def pytest_collection_finish():
    gc.freeze()  # Or every full collection walks the SDKs and all the tests again.


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--no-skips") and reporter and reporter.stats.get("skipped"):
        reporter.write_line("\nTests were skipped, which --no-skips forbids.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(autouse=True)
def project(tmp_path_factory, monkeypatch):
    """The working folder: empty, with a home and a temporary folder of its own beside it, and no keys."""
    base = Path(tempfile.mkdtemp(dir=tmp_path_factory.getbasetemp()))  # `mktemp` lists all earlier ones.
    for name in ("project", "home", "tmp"):
        (base / name).mkdir()
    for name in list(os.environ):
        if name.startswith(PERSONAL) or name.upper().endswith("_PROXY") or name == "FORCE_COLOR":
            monkeypatch.delenv(name)
    for name in ("HOME", "USERPROFILE", "APPDATA"):
        monkeypatch.setenv(name, str(base / "home"))
    monkeypatch.setenv("TMPDIR", str(base / "tmp"))
    monkeypatch.setattr(tempfile, "tempdir", str(base / "tmp"))
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.chdir(base / "project")
    return base / "project"


@dataclass
class Finished:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def said(self):
        """Both streams with line breaks undone, for checking a sentence wherever it wrapped."""
        return " ".join(f"{self.out} {self.err}".split())


@pytest.fixture
def cli():
    """Runs the command line in this process. With `code`, also checks how it exited."""
    from twosided.cli.main import run_command

    def run(*arguments, code=None):
        out, err = io.StringIO(), io.StringIO()
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
            exit_code = run_command([str(argument) for argument in arguments])
        finished = Finished(exit_code, out.getvalue(), err.getvalue())
        assert finished.code in ((0, 1, 2, 3) if code is None else (code,)), finished
        return finished

    return run


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("needs the public labelled data in ../shared/data")
    return SHARED_DATA


@pytest.fixture(scope="session")
def smol_folder():
    pytest.importorskip("torch", reason=f"needs torch; {real_model.HINT}")
    return real_model.folder()


@pytest.fixture(scope="session")
def llama_server():
    with real_model.llama_server() as url:
        yield url
