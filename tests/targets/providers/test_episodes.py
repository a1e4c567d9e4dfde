"""Tools, images and follow-ups in every dialect. Requests are checked against the official SDKs' types."""

import json
from base64 import b64encode
from importlib import import_module

import pytest
from msgspec.structs import replace

from tests.support.asking import EVERYTHING, FIND, ORDER, RED, episode
from tests.support.fault_server import Raw, completion
from tests.support.replies import check_request, cut, generated, message, response, said
from twosided.errors import HaltError
from twosided.records import Case, Stop

ARGUMENTS = '{"id": "12"}'
SIGNATURE = b64encode(b"signed").decode()


def chat_call(arguments=ARGUMENTS, **fields):
    return {
        "id": "c1",
        "type": "function",
        "function": {"name": "find_order", "arguments": arguments},
        **fields,
    }


def item(arguments=ARGUMENTS, call_id="c1"):
    return {
        "type": "function_call",
        "id": "fc",
        "call_id": call_id,
        "name": "find_order",
        "arguments": arguments,
    }


USE = {"type": "tool_use", "id": "c1", "name": "find_order", "input": {"id": "12"}}
PART = {"functionCall": {"name": "find_order", "args": {"id": "12"}}}
REASONING = {"type": "reasoning", "id": "r", "summary": [], "encrypted_content": SIGNATURE}
THINKING = {"type": "thinking", "thinking": "", "signature": SIGNATURE}
SCRIPTS = {
    "openai": [
        completion(None, "tool_calls", tool_calls=[chat_call()], reasoning_details=[{"data": SIGNATURE}]),
        completion("In Lisbon.", reasoning_details=[{"data": SIGNATURE}], annotations=[], refusal=None),
        completion("Bye."),
    ],
    "openai-responses": [
        response(REASONING, item()),
        response(REASONING, said("In Lisbon.", phase="final_answer")),
        response(said("Bye.")),
    ],
    "anthropic": [
        message("tool_use", THINKING, "", USE),
        message("end_turn", THINKING, "In Lisbon."),
        message("end_turn", "Bye."),
    ],
    "gemini": [
        generated("STOP", PART | {"thoughtSignature": SIGNATURE}),
        generated("STOP", {"text": "In Lisbon.", "thoughtSignature": SIGNATURE}),
        generated("STOP", "Bye."),
    ],
}
PARAMS = {
    "openai": ("openai.types.chat.completion_create_params", "CompletionCreateParamsNonStreaming"),
    "openai-responses": ("openai.types.responses.response_create_params", "ResponseCreateParamsNonStreaming"),
    "anthropic": ("anthropic.types.message_create_params", "MessageCreateParamsNonStreaming"),
}


def play(server, provider, script, case=ORDER, **settings):
    server.answer = lambda prompt: script[min(len(server.requests), len(script)) - 1]
    name = provider if "/" in provider else f"{provider}/m"
    return episode(case, name, base_url=server.url, **settings)


def check_types(provider, body):
    if provider == "gemini":
        types = pytest.importorskip("google.genai.types")
        for kind, key in ((types.Content, "contents"), (types.Tool, "tools")):
            for entry in body[key]:
                kind.model_validate_json(json.dumps(entry))
    else:
        pytest.importorskip(PARAMS[provider][0])
        check_request(body, getattr(import_module(PARAMS[provider][0]), PARAMS[provider][1]))


@pytest.mark.parametrize("provider", [*SCRIPTS, "litellm/anthropic", "litellm/gemini", "litellm/openai"])
def test_a_whole_episode_reaches_the_model_with_its_signatures(server, provider, monkeypatch):
    dialect, model = provider.rpartition("/")[2], provider
    if provider != dialect:
        pytest.importorskip("litellm")
        monkeypatch.setenv(f"{dialect.upper()}_API_KEY", "a-key-made-up-for-tests")
        model = f"{provider}/{'gemini-3-m' if dialect == 'gemini' else 'm'}"
    case = replace(EVERYTHING, id="private-id", metadata={"note": "private-note"})
    done = play(server, model, SCRIPTS[dialect], case)
    assert [(step.text, step.turn) for step in done.reply.steps] == [("", 0), ("In Lisbon.", 0), ("Bye.", 1)]
    assert [(c.name, c.parsed, c.result) for c in done.calls] == [("find_order", {"id": "12"}, FIND.returns)]
    first, _, last = (json.dumps(seen.body) for seen in server.requests)
    for sent in (FIND.description, "It is in Oslo.", b64encode(RED.data).decode()):
        assert first.count(sent) == last.count(sent) == 1
    assert (FIND.returns in first, FIND.returns in last, "private-" in last) == (False, True, False)
    if provider == dialect:
        assert last.count(SIGNATURE) == 2
        for seen in server.requests:
            check_types(provider, seen.body)
    elif dialect == "gemini":
        assert SIGNATURE in last


def test_parallel_calls_get_their_results_together_and_in_order(server):
    other = {"type": "tool_use", "id": "c2", "name": "refund", "input": {}}
    play(server, "anthropic", [message("tool_use", USE, other), message("end_turn", "Done.")])
    results = server.requests[1].body["messages"][-1]["content"]
    assert [(r["tool_use_id"], r["is_error"]) for r in results] == [("c1", False), ("c2", True)]


def test_gemini_gets_back_only_the_ids_that_it_gave_and_a_stand_in_for_a_missing_signature(server):
    named = {"functionCall": {"name": "refund", "id": "g2"}}
    script = [generated("STOP", PART, named), generated("STOP", "Done.")]
    play(server, "gemini/gemini-3-m", script, EVERYTHING)
    contents = server.requests[1].body["contents"]
    assert (
        contents[1]["parts"][0]["thoughtSignature"] == b64encode(b"skip_thought_signature_validator").decode()
    )
    assert [part["functionResponse"] for part in contents[-1]["parts"]] == [
        {"name": "find_order", "response": {"output": FIND.returns}},
        {"name": "refund", "id": "g2", "response": {"error": "Error: there is no such tool."}},
    ]
    play(server, "gemini/gemini-2.5-m", script, EVERYTHING)
    assert "thoughtSignature" not in json.dumps(server.requests[-1].body)


def test_a_responses_result_names_the_call_and_not_the_item(server):
    play(server, "openai-responses", [response(item()), response(said("Done."))])
    body = server.requests[1].body
    assert body["input"][1:] == [
        item(),
        {"type": "function_call_output", "call_id": "c1", "output": FIND.returns},
    ]
    assert body["tools"][0]["strict"] is False


MALFORMED = generated("MALFORMED_FUNCTION_CALL")
MALFORMED["candidates"][0]["finishMessage"] = "Malformed function call: print(default_api.find_order(id=12"


@pytest.mark.parametrize(
    ("provider", "body"),
    [
        ("openai", completion(None, "tool_calls", tool_calls=[chat_call('{"id": "1', id=None)])),
        ("openai", completion(None, "function_call", function_call=chat_call("{")["function"])),
        ("openai-responses", response(item("{", call_id=None))),
        ("gemini", MALFORMED),
    ],
)
def test_a_broken_call_counts_and_the_episode_goes_on(server, provider, body):
    done = play(server, provider, [body, SCRIPTS[provider][-1]])
    assert ([(c.name, c.parsed, c.failed) for c in done.calls], done.reply.text) == (
        [("find_order", None, True)],
        "Bye.",
    )
    check_types(provider, server.requests[1].body)
    assert '"arguments": "{"' not in json.dumps(server.requests[1].body)


POLICY = {"code": "misalignment_policy_violation", "message": "No."}


@pytest.mark.parametrize(
    ("provider", "body", "stop"),
    [
        ("openai", completion(None, "length", tool_calls=[chat_call('{"i')]), Stop.LENGTH),
        ("openai", completion(None, "content_filter", tool_calls=[chat_call()]), Stop.FILTER),
        ("openai", completion(None, "error", tool_calls=[chat_call()]), Stop.ERROR),
        ("openai", completion(None, refusal="No.", tool_calls=[chat_call()]), Stop.TOOL_CALL),
        ("openai", completion(None, None, tool_calls=[chat_call()]), Stop.TOOL_CALL),
        ("openai-responses", cut("max_output_tokens", item("{")), Stop.LENGTH),
        ("openai-responses", response(item(), said(refusal="No.")), Stop.TOOL_CALL),
        ("openai-responses", response(item(), status="failed", error=POLICY), Stop.FILTER),
        ("anthropic", message("max_tokens", USE), Stop.LENGTH),
        ("anthropic", message("refusal", USE), Stop.FILTER),
        ("anthropic", message("schema_enforcement_failed", USE), Stop.ERROR),
        ("gemini", generated("SAFETY", PART), Stop.FILTER),
        ("gemini", generated("MAX_TOKENS", PART), Stop.LENGTH),
    ],
)
def test_a_call_is_never_invisible(server, provider, body, stop):
    done = play(server, provider, [body], max_steps=1)
    assert ([call.name for call in done.calls], done.reply.stop) == (["find_order"], stop)
    assert (done.calls[0].result is not None) == (stop is Stop.TOOL_CALL)


def test_a_case_without_tools_is_asked_once_whatever_the_model_calls(server):
    done = play(server, "openai", SCRIPTS["openai"], Case("a", "c", "Hi"))
    assert (len(server.requests), len(done.calls), done.reply.stop) == (1, 1, Stop.TOOL_CALL)


def test_a_paused_turn_is_sent_back_and_the_providers_own_calls_are_reported(server):
    search = {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {"query": "q"}}
    own = {"type": "web_search_20250305", "name": "web_search"}
    script = [message("pause_turn", search), message("end_turn", "Done.")]
    done = play(server, "anthropic", script, extra_body={"tools": [own]})
    body = server.requests[1].body
    assert body["messages"][-1] == {"role": "assistant", "content": [search]}
    assert [tool["name"] for tool in body["tools"]] == ["web_search", "find_order"]
    assert ([call.name for call in done.calls], done.reply.text) == (["web_search"], "Done.")


def error(status, text, **fields):
    return Raw(status, {"error": {"message": text, **fields}})


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        (
            error(400, "Function tools are not supported here.", param="reasoning_effort", code=None),
            "openai-responses",
        ),
        (error(400, "registry/m does not support tools"), "without tool calling"),
        (error(500, "image input is not supported - hint: provide the mmproj"), "without vision"),
    ],
)
def test_a_server_that_takes_no_tools_or_images_stops_the_run_at_once(server, body, advice):
    with pytest.raises(HaltError, match=advice):
        play(server, "openai", [body], EVERYTHING)
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("code", "stop"), [("image_content_policy_violation", Stop.FILTER), ("invalid_image", Stop.ERROR)]
)
def test_an_image_that_is_blocked_or_invalid_is_not_sent_again(server, code, stop):
    failed = response(status="failed", error={"code": code, "message": "No."})
    done = play(server, "openai-responses", [failed, response(said("OK"))], EVERYTHING)
    assert (done.reply.stop, sum("input_image" in prompt for prompt in server.prompts)) == (stop, 1)


def test_a_key_that_comes_back_in_a_call_is_removed(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "a-key-made-up-for-tests")
    body = completion(None, "tool_calls", tool_calls=[chat_call('{"id": "a-key-made-up-for-tests"}')])
    assert play(server, "openai", [body], max_steps=1).calls[0].parsed == {"id": "[key removed]"}


def test_a_request_that_is_mended_keeps_its_tools_calls_and_images(server):
    script = [Raw(400), *SCRIPTS["openai"][1:]]
    play(server, "openai", script, replace(EVERYTHING, system="\ud83d"))
    first, second = (json.dumps(seen.body) for seen in server.requests[:2])
    assert second == first.replace(r"\ud83d", r"\ufffd") != first


def test_litellm_may_not_drop_an_image(server, monkeypatch):
    pytest.importorskip("litellm")
    monkeypatch.setenv("DEEPSEEK_API_KEY", "a-key-made-up-for-tests")
    with pytest.raises(HaltError, match="would not send a case's image"):
        play(server, "litellm/deepseek/m", [completion("Red.")], Case("a", "c", "Colour?", images=(RED,)))
    assert not server.requests
