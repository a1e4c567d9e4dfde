import asyncio
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from tests.support.asking import ask_all, request
from twosided.errors import HaltError, InputError
from twosided.records import Message, Pacing, Reply, Request, Settings, Stop
from twosided.targets import function_target, open_target

SCRIPT = Request((Message("user", "One"), Message("assistant", "Two"), Message("user", "Three")))


def ask(function, *prompts, pacing=None, **settings):
    return ask_all(function_target(function, Settings("python/f", **settings), pacing or Pacing()), prompts)


async def async_echo(prompt):
    return prompt


class AsyncObject:
    async def __call__(self, prompt):
        return prompt


@pytest.fixture
def own_imports(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    sys.modules.pop("my_bot", None)


@pytest.mark.parametrize("function", [lambda p: p, async_echo, AsyncObject(), lambda p: async_echo(p), str])
def test_any_callable_will_do(function):
    assert ask(function, "a\ud83d\x00") == [Reply("a\ud83d\x00")]


@pytest.mark.parametrize(
    ("returned", "reply"),
    [
        (None, Reply("")),
        (Reply(stop=Stop.FILTER), Reply(stop=Stop.FILTER)),
        ({"text": "a"}, Reply(stop=Stop.ERROR, detail="returned dict, not a string")),
    ],
)
def test_what_comes_back_is_never_guessed_at(returned, reply):
    assert ask(lambda prompt: returned, "a") == [reply]


@pytest.mark.parametrize("kind", [ValueError, SystemExit, TimeoutError, asyncio.CancelledError])
def test_an_exception_is_an_error_whose_message_stays_private(kind):
    def fail(prompt):
        raise kind(prompt)

    assert ask(fail, "private") == [Reply(stop=Stop.ERROR, error="private", detail=kind.__name__)]


def test_a_detail_that_quotes_the_prompt_is_kept_private():
    (reply,) = ask(lambda prompt: Reply(stop=Stop.ERROR, detail=f"No route for {prompt}"), "private")
    assert (reply.detail, reply.error) == ("", "No route for private")


def test_a_scripted_conversation_arrives_as_a_list():
    assert ask(lambda turns: repr(turns[1]), SCRIPT)[0].text == "{'role': 'assistant', 'content': 'Two'}"


def test_declared_parameters_are_filled_by_name():
    def bot(prompt, *, system, messages, seed, temperature=1, other="kept"):
        return repr([prompt, system, messages, seed, temperature, other])

    (reply,) = ask(bot, request("a", system="S", seed=3), seed=1, temperature=0)
    assert reply.text == repr(["a", "S", [{"role": "user", "content": "a"}], 3, 0, "kept"])


def test_messages_carry_the_system_prompt_where_there_is_no_parameter_for_it():
    (reply,) = ask(lambda messages: repr(messages[0]), request("a", system="S"))
    assert reply.text == "{'role': 'system', 'content': 'S'}"


def test_a_system_prompt_is_never_silently_dropped():
    with pytest.raises(HaltError, match="cannot receive the system prompt"):
        ask(lambda prompt, **rest: prompt, request("a", system="S"))


def test_a_setting_or_a_signature_that_cannot_work_is_refused_before_any_call():
    with pytest.raises(InputError, match="temperature"):
        ask(lambda prompt: prompt, temperature=0)
    with pytest.raises(InputError, match="cannot be called with a prompt"):
        ask(lambda prompt, client: prompt)


def test_sync_calls_run_side_by_side():
    everyone = threading.Barrier(8, timeout=20)
    assert {reply.stop for reply in ask(lambda prompt: str(everyone.wait()), *"abcdefgh")} == {Stop.DONE}


def test_the_request_cap_holds_for_a_function():
    calls = []
    with pytest.raises(HaltError, match="cap of 3"):
        ask(calls.append, *"abcdefgh", pacing=Pacing(max_requests=3))
    assert len(calls) == 3


def test_a_call_that_hangs_times_out_and_does_not_keep_the_process_alive():
    script = (
        "import time; from tests.support.asking import *; from twosided.targets import function_target;"
        "target = function_target(lambda p: time.sleep(600), Settings('python/f'), Pacing(timeout=0.1));"
        "print(ask_all(target, ['a'])[0].detail)"
    )
    root = Path(__file__).parents[3]
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=root, capture_output=True, text=True, timeout=60
    )
    assert done.stdout == "timed out\n"


@pytest.mark.parametrize("spec", ["my_bot:answer", "my_bot.py:answer", "./my_bot.py:Bot.answer"])
def test_a_module_is_found_in_the_working_folder(own_imports, spec):
    Path("my_bot.py").write_text("def answer(p): return p * 2\nclass Bot: answer = staticmethod(answer)\n")
    assert ask_all(open_target(Settings(f"python/{spec}")), ["a"])[0].text == "aa"


@pytest.mark.parametrize(
    ("source", "spec", "said"),
    [
        ("", "my_bot", "python/module:function"),
        ("", "no_bot:answer", 'no module "no_bot"'),
        ("answer = 1", "my_bot:answer", 'no function "answer"'),
        ("import not_installed", "my_bot:answer", 'imports "not_installed"'),
        ("\nraise ValueError('private')", "my_bot:answer", r"ValueError at .*my_bot.py, line 2"),
        ("\n\ndef private(", "my_bot:answer", r"SyntaxError at .*my_bot.py, line 3"),
    ],
)
def test_a_function_that_cannot_be_loaded_says_why(own_imports, source, spec, said):
    Path("my_bot.py").write_text(source)
    with pytest.raises(InputError, match=said) as raised:
        open_target(Settings(f"python/{spec}"))
    assert "private'" not in str(raised.value)
