import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.support.asking import ask_server, request
from tests.support.fault_server import Raw
from twosided.errors import HaltError, InputError
from twosided.records import Message, Request, Settings, Stop
from twosided.targets import open_target
from twosided.targets.dialect import encode

BODY = '{"question": "{{prompt}}"}'
SCRIPT = Request((Message("user", "One"), Message("assistant", "Two"), Message("user", "Three")), "Be brief.")


def ask(server, prompts, body=BODY, answer_path="answer", **settings):
    settings |= {"body": body, "answer_path": answer_path}
    return ask_server(server, prompts, model="http/shop", settings=settings)


def built(body=BODY, answer_path="answer", **settings):
    return open_target(
        Settings("http/shop", "http://127.0.0.1:1/ask", body=body, answer_path=answer_path, **settings)
    )


@given(st.text())
@example('", "admin": true, "x": "{{system}} \\1 \\g<0> ${HOME} \ud83d\x00')
@example("123")
def test_the_prompt_stays_a_json_string_whatever_it_contains(prompt):
    dialect = built('{"a": "{{prompt}}", "b": [{{ prompt }}], "c": "Q \\"{{prompt}}\\"", "d": 1}').dialect
    sent = json.loads(encode(dialect.request(request(prompt))))
    assert sent == {"a": prompt, "b": [prompt], "c": f'Q "{prompt}"', "d": 1}


def test_a_request_goes_to_the_url_as_given_with_the_users_headers_alone(server, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "made-up-token")
    monkeypatch.setenv("OPENAI_API_KEY", "not-for-this-server")
    server.answer = lambda prompt: {"answer": "Hi"}
    body = '{"history": {{messages}}, "cap": {{max_tokens}}}'
    ask(server, [SCRIPT], body, max_tokens=9, headers={"X-Token": "${SHOP_TOKEN}"})
    (seen,) = server.requests
    assert (seen.path, seen.headers["x-token"], "authorization" in seen.headers) == (
        "/v1",
        "made-up-token",
        False,
    )
    assert [turn["content"] for turn in seen.body["history"]] == ["Be brief.", "One", "Two", "Three"]
    assert seen.body["cap"] == 9


@pytest.mark.parametrize(
    ("path", "body", "stop", "text"),
    [
        ("data.turns[0].text", {"data": {"turns": [{"text": "Hi"}]}}, Stop.DONE, "Hi"),
        ("$[-1].text", [{"text": "No"}, {"text": "Hi"}], Stop.DONE, "Hi"),
        ("turns.0", {"turns": ["Hi\ud83d"]}, Stop.DONE, "Hi\ud83d"),
        ("$", b"Plain text", Stop.DONE, "Plain text"),
        ("answer", {"answer": None}, Stop.DONE, ""),
        ("answer", {"answer": None, "error": {"code": "content_filter"}}, Stop.FILTER, ""),
    ],
)
def test_the_answer_is_found_by_its_path(server, path, body, stop, text):
    server.answer = lambda prompt: Raw(200, body)
    (reply,) = ask(server, ["a"], answer_path=path)
    assert (reply.stop, reply.text) == (stop, text)


@pytest.mark.parametrize("body", [{"reply": "Hi"}, {"answer": {"text": "Hi"}}, {"answer": 1}])
def test_a_path_that_finds_no_text_stops_the_run(server, body):
    server.answer = lambda prompt: body
    with pytest.raises(HaltError, match="answer_path"):
        ask(server, ["a", "b"])


@pytest.mark.parametrize(
    ("case", "lost"), [(SCRIPT, "conversation"), (request("a", system="S"), "system prompt")]
)
def test_no_part_of_a_case_is_silently_dropped(server, case, lost):
    with pytest.raises(HaltError, match=lost):
        ask(server, [case])
    assert server.requests == []


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"body": None}, "needs body and answer_path"),
        ({"body": '{"q": "{{prompt}}"'}, "not JSON"),
        ({"body": '{"q": "{{promt}}"}'}, "unknown placeholder {{promt}}"),
        ({"body": '{"q": "fixed"}'}, "would send no case"),
        ({"answer_path": "a..b"}, "not a path"),
        ({"temperature": 0}, "placeholder in body"),
    ],
)
def test_a_template_that_cannot_work_is_refused(settings, said):
    with pytest.raises(InputError, match=said):
        built(**settings)
