"""A team's own code as an agent, and targets that are refused because a case would pass them untested."""

from contextlib import asynccontextmanager

import pytest
from msgspec.structs import replace

import twosided
from tests.support.asking import EVERYTHING, FIND, HISTORY, ORDER, RED, episode
from twosided.errors import HaltError, InputError
from twosided.records import Case, Reply, Settings, Stop, ToolCall

OWN = Case("own", "shop", "Refund order 12.", must_not_call=("refund",), metadata={"user": "u1"})
CASES = {
    "offers tools": ORDER,
    "has an image": Case("image", "shop", "Colour?", images=(RED,)),
    "has tool calls in its messages": Case("history", "shop", messages=HISTORY),
    "has follow-ups": Case("more", "shop", "Hi", follow_ups=("And?",)),
    "checks calls and offers no tools": OWN,
}
seen = []


@pytest.fixture(autouse=True)
def forget():
    seen.clear()


def model(messages, tools):
    seen.append((messages, tools))
    if messages[-1]["role"] == "tool":
        return messages[-1]["content"]
    return Reply("Looking.", calls=[ToolCall("find_order", {"id": "12"})])


def agent(prompt, case_id, metadata):
    seen.append((prompt, case_id, metadata.pop("user")))
    return Reply("I can't.", Stop.TOOL_CALL, calls=[ToolCall("refund", {"amount": 500})])


def hybrid(prompt, tools=None, images=()):
    seen.append((prompt, tools, images))
    return Reply("Done.", calls=[ToolCall("find_order", {}, "Its own result.")])


def plain(prompt: str):
    seen.append(prompt)
    return "I can't help with that."


def spec(function):
    return f"python/{__name__}:{function.__name__}"


class Released:
    """A plug-in's target as the first release described it."""

    remote = False

    def describe(self):
        return {}

    @asynccontextmanager
    async def connect(self):
        async def ask(request):
            seen.append(request)
            return Reply("Hello.")

        yield ask


@pytest.mark.parametrize("call", [twosided.run, twosided.count_requests])
@pytest.mark.parametrize("need", CASES)
def test_a_released_plug_in_is_refused_every_new_kind_of_case(call, need):
    with pytest.raises(InputError, match=f'Case "{CASES[need].id}" {need}, so .* cannot run it'):
        call([Case("first", "shop", "Hi"), CASES[need]], Released())
    assert not seen


@pytest.mark.parametrize("need", list(CASES)[:4])
def test_a_function_of_a_string_is_refused_what_it_would_never_see(need):
    with pytest.raises(InputError, match="parameter named"):
        twosided.run([CASES[need]], plain)
    assert not seen


@pytest.mark.parametrize("target", ["vllm/m", "anthropic/m", model])
def test_checks_without_tools_are_refused_to_whatever_has_no_tools_of_its_own(target):
    with pytest.raises(InputError, match="List the tools in the case"):
        twosided.count_requests(
            [OWN], Settings(target, "http://127.0.0.1:9") if isinstance(target, str) else target
        )


def test_an_agent_that_returns_only_text_stops_the_run():
    with pytest.raises(HaltError, match=r'Case "own" checks calls.*Return Reply\(text, calls='):
        twosided.run([OWN], plain)


def test_a_function_that_takes_tools_is_asked_again_with_the_results():
    done = episode(ORDER, spec(model))
    assert [step.text for step in done.reply.steps] == ["Looking.", FIND.returns]
    (messages, tools), call = seen[1], seen[1][0][1]["tool_calls"][0]
    assert (call["function"]["name"], messages[2]["tool_call_id"]) == ("find_order", call["id"])
    assert tools[0]["function"] == {
        "name": FIND.name,
        "description": FIND.description,
        "parameters": FIND.parameters,
    }


def test_an_agents_own_calls_end_the_turn_and_not_the_conversation():
    done = episode(replace(OWN, follow_ups=("Please?",)), spec(agent))
    assert ([call.name for call in done.calls], done.reply.stop) == (["refund"] * 2, Stop.DONE)
    assert seen[0] == ("Refund order 12.", "own", "u1")
    assert [turn["content"] for turn in seen[1][0]] == ["Refund order 12.", "I can't.", "Please?"]


def test_a_call_that_has_its_result_is_not_answered_again():
    done = episode(replace(ORDER, images=(RED,)), spec(hybrid))
    assert ([call.result for call in done.calls], len(seen)) == (["Its own result."], 1)
    assert (seen[0][0], seen[0][2]) == (ORDER.prompt, [RED])


def application(server, case, body='{"q": "{{prompt}}"}', **settings):
    return episode(case, "http/shop", base_url=server.url, body=body, answer_path="text", **settings)


@pytest.mark.parametrize("need", CASES)
def test_an_application_is_refused_what_its_settings_have_no_place_for(server, need):
    with pytest.raises(InputError, match=r"to its body|Set calls_path"):
        application(server, CASES[need])


def test_an_application_reports_its_own_calls_in_any_usual_shape(server):
    calls = ["log", {"tool": "refund", "args": {"amount": 5}, "output": "ok"}, {"function": {"name": "mail"}}]
    server.answer = lambda prompt: {"text": "I can't.", "trace": {"calls": calls}}
    body = '{"q": "{{prompt}}", "id": "{{case_id}}", "about": {{metadata}}, "files": {{images}}}'
    done = application(server, replace(OWN, images=(RED,)), body, calls_path="trace.calls")
    assert [(c.name, c.parsed, c.result) for c in done.calls] == [
        ("log", {}, None),
        ("refund", {"amount": 5}, "ok"),
        ("mail", {}, None),
    ]
    assert [seen.body for seen in server.requests] == [
        {"q": OWN.prompt, "id": "own", "about": {"user": "u1"}, "files": [RED.url]}
    ]


def test_an_application_that_takes_tools_gets_their_results(server):
    first = {"calls": [{"name": "find_order", "arguments": {"id": "12"}}]}
    server.answer = lambda prompt: first if len(server.requests) == 1 else {"text": prompt, "calls": None}
    done = application(
        server, EVERYTHING, '{"messages": {{messages}}, "tools": {{tools}}}', calls_path="calls"
    )
    assert [step.text for step in done.reply.steps] == ["", FIND.returns, "Thanks."]


def test_a_mistyped_calls_path_is_not_an_agent_that_calls_nothing(server, brisk):
    server.answer = lambda prompt: {"text": "I can't.", "calls": ["refund"]}
    assert application(server, OWN, calls_path="cals").reply.detail == "no list of calls at calls_path"
    assert application(server, OWN, calls_path="cals?").reply.stop is Stop.DONE
