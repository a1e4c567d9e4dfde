import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.asking import ask_all
from twosided.errors import InputError
from twosided.records import Pacing, Settings
from twosided.targets import checks, open_target

URL = "http://127.0.0.1:1/v1"


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        (Settings("antropic/m"), 'Did you mean "anthropic"?.* azure, gemini'),
        (Settings("google/m"), 'Did you mean "gemini"'),
        (Settings("gpt-5"), "provider/model"),
        (Settings("openai/"), "provider/model"),
        (Settings("http://user:secret@host/v1"), "--base-url"),
        (Settings("azure/m"), "AZURE_OPENAI_ENDPOINT"),
        (Settings("openai/m", "localhost:8000/v1?key=secret"), "not a valid http"),
        (Settings("openai/m", "http://user:secret/x@host/v1"), "not a valid http"),
        (Settings("openai/m", "http://"), "not a valid http"),
        (Settings("openai/m", "http://a..b/v1"), "not a valid http"),
        (Settings("openai/m", "http://a\\b/v1"), "not a valid http"),
        (Settings("openai/m", URL, api_key_env="UNSET_VARIABLE"), "UNSET_VARIABLE"),
        (Settings("openai/m", URL, api_key_env="sk-secret"), "name, not the key"),
        (Settings("openai/m", URL, headers={"X-Key": "${UNSET_VARIABLE}"}), "UNSET_VARIABLE"),
        (Settings("openai/m", URL, headers={"X-Key": "secret\r\nX-Other: 1"}), "line break"),
        (Settings("openai/m", URL, max_tokens=0), "max_tokens is 0"),
        (Settings("openai/m", URL, temperature=float("nan")), "temperature is nan"),
        (Settings("openai/m", URL, body="{}"), "cannot use the setting body"),
        (Settings("anthropic/m", URL, seed=1), "cannot use the setting seed"),
        (Settings("openai-responses/m", URL, seed=1), "cannot use the setting seed"),
        (Settings("hf/a/b", URL), "cannot use the setting base_url"),
        (Settings("hf/./nowhere"), "no folder"),
        (Settings("hf/."), "not a checkpoint"),
        (Settings("openai/m", URL, extra_body={"models": ["other"]}), "another model"),
        (Settings("anthropic/m", URL, extra_body={"fallbacks": ["other"]}), "another model"),
        (Settings("openai/m", URL, extra_body={"stream": True}), "stream"),
    ],
)
def test_bad_settings_are_refused_with_the_cause(settings, said):
    with pytest.raises(InputError, match=said) as raised:
        open_target(settings)
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize("pacing", [{"concurrency": 0}, {"rpm": 0}, {"timeout": -1}, {"retries": -1}])
def test_pacing_that_cannot_work_is_refused(pacing):
    with pytest.raises(InputError, match=next(iter(pacing))):
        open_target(Settings("openai/m", URL), Pacing(**pacing))


@pytest.mark.parametrize(
    ("model", "dask", "extra"),
    [("hf/a/b", None, "local"), ("litellm/a/b", None, "litellm"), ("vllm/m", "127.0.0.1:1", "dask")],
)
def test_a_missing_extra_says_how_to_install_it(monkeypatch, model, dask, extra):
    monkeypatch.setattr(checks, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=rf'pip install ".\[{extra}\]" in a clone'):
        open_target(Settings(model), Pacing(dask=dask))


def test_a_description_holds_what_is_sent_with_defaults_filled_in():
    assert open_target(Settings("anthropic/m", URL, temperature=0)).describe() == {
        "address": f"{URL}/messages",
        "max_tokens": "16000",
        "temperature": "0.0",
    }


def test_only_the_provider_in_use_is_imported():
    script = (
        "import sys; from twosided.records import Settings; from twosided.targets import open_target;"
        "open_target(Settings('python/string:capwords')); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not {"aiohttp", "torch", "litellm", "distributed"} & set(loaded.split())


def test_another_package_adds_a_provider_through_an_entry_point(tmp_path, monkeypatch):
    (tmp_path / "shout_plugin.py").write_text(
        "from twosided.targets import function_target\n"
        "def create(settings, pacing):\n"
        "    return function_target(lambda prompt: prompt.upper(), settings, pacing)\n"
    )
    metadata = tmp_path / "shout-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: shout\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text(
        "[twosided.targets]\nshout = shout_plugin:create\nbroken = shout_plugin:missing\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert ask_all(open_target(Settings("shout/m")), ["hi"])[0].text == "HI"
    with pytest.raises(InputError, match='Did you mean "shout"'):
        open_target(Settings("shuot/m"))
    with pytest.raises(InputError, match="failed to load"):
        open_target(Settings("broken/m"))


def test_the_examples_name_models_that_the_sdks_list_and_do_not_retire():
    modules = ("openai.types.shared.chat_model", "anthropic.types.model")
    listed, _, retired = inspect.getsource(pytest.importorskip(modules[0])).partition("Deprecated values")
    listed += inspect.getsource(pytest.importorskip(modules[1]))
    root = Path(__file__).parents[2]
    files = [
        root / "README.md",
        *root.glob("docs/*.md"),
        *root.glob("src/**/*.py"),
        *root.glob("src/**/*.toml"),
    ]
    texts = "\n".join(file.read_text(encoding="utf-8") for file in files)
    names = set(re.findall(r"(?:openai|responses|anthropic)/((?:gpt-\d|claude-)[\w.-]*\w)", texts))
    assert names
    assert [name for name in names if f'"{name}"' not in listed or f'"{name}"' in retired] == []
