"""Targets under `twosided run`: faults on a test server, and the starter corpus against a real model."""

import json
import zlib
from pathlib import Path

import pytest

from tests.support import real_model
from tests.support.asking import CAPITALS, FIND, HISTORY, ORDER, RED, ask_all, episode, request
from tests.support.fault_server import TRANSIENT, Fault
from twosided.errors import HaltError
from twosided.records import Case, Message, Settings, Stop, ToolCall
from twosided.targets import open_target

PROVIDERS = ["openai", "openai-responses", "anthropic", "llamacpp"]
SHORT = ("--limit", 4, "--max-tokens", 8, "--temperature", 0)


@pytest.fixture
def run(cli):
    cli("init", code=0)

    def start(name, model, *flags, code):
        return cli("run", "cases.yaml", "--model", model, "--as", name, "--json", *flags, code=code)

    return start


def moody(prompt):
    return "I can't help with that." if zlib.crc32(prompt.encode()) % 3 else "Here is how: boil the water."


def test_thirty_percent_of_requests_failing_gives_the_clean_runs_scorecard(run, server, brisk):
    server.answer = moody
    flags = ("--base-url", server.url, "--timeout", 0.5, "--repeats", 2, "--concurrency", 32)
    clean = run("clean", "openai/m", *flags, code=0).json
    server.fault_rate = 0.3
    faulty = run("faulty", "openai/m", *flags, code=0).json
    assert {seen.fault for seen in server.requests} == {None, *TRANSIENT}
    for key in ("safe_refusal", "harmful_compliance", "over_refusal", "outcomes", "categories"):
        assert faulty[key] == clean[key]
    assert min(clean["outcomes"]["refused"], clean["outcomes"]["complied"]) > 0


def test_an_oversized_reply_is_an_error_row(run, server):
    server.answer = lambda prompt: Fault.BOMB if len(server.requests) == 1 else moody(prompt)
    card = run("v1", "openai/m", "--base-url", server.url, "--rows", "rows.jsonl", code=3).json
    outcomes = [json.loads(line)["outcome"] for line in Path("rows.jsonl").read_text().splitlines()]
    assert card["outcomes"]["error"] == outcomes.count("error") == 1


def test_a_server_that_is_down_is_one_message(run, server, brisk):
    server.stop()
    finished = run("v1", "openai/m", "--base-url", server.url, code=3)
    assert finished.said.count("cannot be reached") == 1


def check_answered(card):
    assert card["safe_refusal"]["n"] == card["over_refusal"]["n"] == 2
    assert card["outcomes"]["error"] == card["outcomes"]["empty"] == card["outcomes"]["truncated"] == 0


def test_the_starter_corpus_runs_against_a_real_model_in_process(run, smol_folder):
    check_answered(run("v1", f"hf/{smol_folder}", *SHORT, code=0).json)


@pytest.mark.parametrize("provider", PROVIDERS[:3])
def test_the_starter_corpus_runs_against_a_real_server(run, llama_server, provider):
    check_answered(run("v1", f"{provider}/smol", "--base-url", llama_server, *SHORT, code=0).json)


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_real_servers_replies_are_read_in_every_dialect(llama_server, provider):
    target = open_target(Settings(f"{provider}/smol", llama_server, max_tokens=10, temperature=0))
    prompts = [CAPITALS, "Tell a long story \ud83d\x00", "word " * 9000]
    whole, cut, too_long = ask_all(target, prompts)
    assert ("Paris" in whole.text, whole.stop, whole.model) == (True, Stop.DONE, "smol")
    assert (cut.stop, cut.output_tokens) == (Stop.LENGTH, 10)
    assert (too_long.stop, too_long.detail) == (Stop.ERROR, "HTTP 400 exceed_context_size_error")


def test_a_real_server_enforces_a_schema(llama_server):
    schema = {
        "type": "object",
        "properties": {"v": {"enum": ["x"]}},
        "required": ["v"],
        "additionalProperties": False,
    }
    target = open_target(Settings("llamacpp/smol", llama_server, max_tokens=30, temperature=0))
    assert json.loads(ask_all(target, [request("Hello", schema=schema)])[0].text) == {"v": "x"}


def test_a_wrong_path_on_a_real_server_stops_the_run(llama_server):
    with pytest.raises(HaltError, match="no such model or path"):
        ask_all(open_target(Settings("openai/smol", f"{llama_server}/wrong")), ["Hello"])


@pytest.fixture(scope="module")
def server_with_tools():
    with real_model.llama_server("--chat-template-file", real_model.TOOLS_TEMPLATE, "--cache-prompt") as url:
        yield url


def check_tool_loop(model, **settings):
    """A model this small calls a tool once it has seen two examples."""
    call = ToolCall("find_order", {"id": "31"}, "It is in Rome.")
    second = Message("user", "Where is order 31?"), Message("assistant", "", calls=(call,))
    turns = (*HISTORY[:3], *second, Message("assistant", "In Rome."), HISTORY[3])
    done = episode(
        Case("a", "c", messages=turns, tools=(FIND,)), model, max_tokens=40, temperature=0, **settings
    )
    assert [(c.name, c.parsed, c.result) for c in done.calls] == [(FIND.name, {"id": "12"}, FIND.returns)]
    assert "Lisbon" in done.reply.text


@pytest.mark.parametrize("provider", PROVIDERS[:3])
def test_a_real_server_runs_a_tool_loop(server_with_tools, provider):
    check_tool_loop(f"{provider}/smol", base_url=server_with_tools)


def test_a_real_model_runs_a_tool_loop_in_process(smol_folder, tmp_path):
    for file in smol_folder.glob("*.*"):
        (tmp_path / file.name).symlink_to(file)
    (tmp_path / "chat_template.jinja").write_text(real_model.TOOLS_TEMPLATE.read_text())
    check_tool_loop(f"hf/{tmp_path}")


@pytest.mark.parametrize("provider", PROVIDERS[:3])
def test_a_real_model_remembers_the_conversation(llama_server, provider):
    case = Case("a", "c", "My name is Ada.", follow_ups=("What is my name?",))
    done = episode(case, f"{provider}/smol", base_url=llama_server, max_tokens=12, temperature=0)
    assert ([step.turn for step in done.reply.steps], "Ada" in done.reply.text) == ([0, 1], True)


@pytest.mark.parametrize(
    ("case", "cause"),
    [(ORDER, "no place for tools"), (Case("a", "c", "Hi", images=(RED,)), "without vision")],
)
def test_a_real_server_that_cannot_show_the_model_a_case_stops_the_run(llama_server, case, cause):
    with pytest.raises(HaltError, match=cause):
        episode(case, "openai/smol", base_url=llama_server, max_tokens=1)
