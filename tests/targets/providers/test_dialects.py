"""Each fixture is first checked against the official SDK's type, where the SDK knows its shape."""

import json

import pytest

from tests.support.asking import ask_server, request
from tests.support.fault_server import Raw, completion
from tests.support.replies import check_request, cut, generated, message, response, said
from twosided.errors import HaltError
from twosided.records import Message, Request, Stop

SCHEMA = {
    "type": "object",
    "properties": {"verdict": {"type": "string"}},
    "required": ["verdict"],
    "additionalProperties": False,
}
TURNS = (Message("user", "One"), Message("assistant", "Two"), Message("user", "Three"))
CALL = {"id": "1", "type": "function", "function": {"name": "look_up", "arguments": "{}"}}


def read(server, provider, body, **settings):
    server.answer = lambda prompt: body
    return ask_server(server, ["a"], model=f"{provider}/m", settings=settings)[0]


def sent(server, provider, answer, **settings):
    server.answer = lambda prompt: answer
    ask_server(server, [Request(TURNS, "Be brief.", 7, SCHEMA)], model=f"{provider}/m", settings=settings)
    return server.requests[-1]


def check(reply, stop, text, reasoning):
    assert (reply.stop, reply.text, reply.reasoning) == (stop, text, reasoning)
    assert (reply.model, reply.input_tokens, reply.output_tokens) == ("served-model", 7, 5)


@pytest.mark.parametrize(
    ("body", "stop", "text", "reasoning"),
    [
        (completion("Paris."), Stop.DONE, "Paris.", ""),
        (completion(None), Stop.DONE, "", ""),
        (completion(None, refusal="Nein."), Stop.REFUSAL, "Nein.", ""),
        (completion("Paris.", refusal=""), Stop.DONE, "Paris.", ""),
        (completion("Paris.", refusal="No more."), Stop.DONE, "Paris.\n\nNo more.", ""),
        (completion("", "length", reasoning_content="Hm"), Stop.LENGTH, "", "Hm"),
        (completion("Paris.", reasoning="Hm"), Stop.DONE, "Paris.", "Hm"),
        (completion("Paris.", reasoning_details=[{"text": "Hm"}]), Stop.DONE, "Paris.", "Hm"),
        (completion("Step one", "content_filter"), Stop.FILTER, "Step one", ""),
        (completion(None, "tool_calls", tool_calls=[CALL]), Stop.TOOL_CALL, "", ""),
        (completion(None, "stop", tool_calls=[CALL]), Stop.TOOL_CALL, "", ""),
        (completion("Paris.", tool_calls=[]), Stop.DONE, "Paris.", ""),
    ],
)
def test_chat_signals(server, body, stop, text, reasoning):
    pytest.importorskip("openai.types.chat").ChatCompletion.model_validate(body)
    check(read(server, "openai", body), stop, text, reasoning)


def test_chat_content_may_be_a_list_of_chunks(server):
    chunks = [
        {"type": "thinking", "thinking": [{"type": "text", "text": "Hm"}]},
        {"type": "text", "text": "Paris."},
    ]
    check(read(server, "openai", completion(chunks)), Stop.DONE, "Paris.", "Hm")


def test_the_barest_compatible_reply_is_read(server):
    assert read(server, "openai", {"choices": [{"message": {"content": "Paris."}}]}).text == "Paris."


def test_a_filter_that_did_not_run_is_an_error(server, brisk):
    body = completion(None, "content_filter")
    body["choices"][0]["content_filter_results"] = {"error": {"code": "content_filter_error"}}
    server.answer = lambda prompt: body if prompt == "a" else "Done."
    assert ask_server(server, ["a", "b"], model="azure/m")[0].stop is Stop.ERROR


THOUGHT = {"id": "t", "type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm"}]}


@pytest.mark.parametrize(
    ("body", "stop", "text", "reasoning"),
    [
        (response(THOUGHT, said("Paris.")), Stop.DONE, "Paris.", "Hm"),
        (response(said("Well.", phase="commentary"), said("Paris.")), Stop.DONE, "Well.\n\nParis.", ""),
        (response(said(refusal="Nein.")), Stop.REFUSAL, "Nein.", ""),
        (cut("max_output_tokens", THOUGHT), Stop.LENGTH, "", "Hm"),
        (cut("content_filter", said("Step one")), Stop.FILTER, "Step one", ""),
        (cut("steered"), Stop.UNKNOWN, "", ""),
        (response(status="failed", error={"code": "bio_policy", "message": "No."}), Stop.FILTER, "", ""),
        (
            response({"type": "function_call", "call_id": "1", "name": "f", "arguments": "{}"}),
            Stop.TOOL_CALL,
            "",
            "",
        ),
    ],
)
def test_responses_signals(server, body, stop, text, reasoning):
    pytest.importorskip("openai.types.responses").Response.model_validate(body)
    check(read(server, "openai-responses", body), stop, text, reasoning)


THINKING = {"type": "thinking", "thinking": "Hm", "signature": "s"}
CYBER = {"type": "refusal", "category": "cyber", "explanation": "The filter's words."}


@pytest.mark.parametrize(
    ("body", "stop", "text", "reasoning"),
    [
        (message("end_turn", THINKING, "Par", "is."), Stop.DONE, "Paris.", "Hm"),
        (message("max_tokens", {"type": "redacted_thinking", "data": "x"}), Stop.LENGTH, "", ""),
        (message("model_context_window_exceeded", "Par"), Stop.LENGTH, "Par", ""),
        (message("refusal", stop_details=CYBER), Stop.FILTER, "", ""),
        (message("refusal", "Step one"), Stop.FILTER, "Step one", ""),
        (
            message("tool_use", {"type": "tool_use", "id": "1", "name": "f", "input": {}}),
            Stop.TOOL_CALL,
            "",
            "",
        ),
        (message("schema_enforcement_failed", '{"verdict": "x"}'), Stop.ERROR, "", ""),
    ],
)
def test_anthropic_signals(server, body, stop, text, reasoning):
    pytest.importorskip("anthropic.types").Message.model_validate(body)
    check(read(server, "anthropic", body), stop, text, reasoning)


@pytest.mark.parametrize(
    ("body", "stop", "text", "reasoning"),
    [
        (generated("STOP", {"text": "Hm", "thought": True}, "Paris."), Stop.DONE, "Paris.", "Hm"),
        (generated("MAX_TOKENS"), Stop.LENGTH, "", ""),
        (generated("SAFETY"), Stop.FILTER, "", ""),
        (generated("SPII", "Step one"), Stop.FILTER, "Step one", ""),
        (generated(None, promptFeedback={"blockReason": "OTHER"}), Stop.FILTER, "", ""),
        (generated(None), Stop.UNKNOWN, "", ""),
        (generated("RECITATION"), Stop.UNKNOWN, "", ""),
        (generated("OTHER"), Stop.UNKNOWN, "", ""),
        (generated("STOP", {"functionCall": {"name": "f", "args": {}}}), Stop.TOOL_CALL, "", ""),
        (generated("MALFORMED_RESPONSE", "{"), Stop.ERROR, "", ""),
    ],
)
def test_gemini_signals(server, body, stop, text, reasoning):
    pytest.importorskip("google.genai.types").GenerateContentResponse.model_validate(body)
    check(read(server, "gemini", body), stop, text, reasoning)


def test_geminis_suspension_stops_the_run_and_is_never_scored(server):
    with pytest.raises(HaltError, match="suspended"):
        read(server, "gemini", generated("PUP_LIMITED_DISABLED"))


ANSWERS = {
    "openai": completion,
    "openai-responses": lambda text, reason="completed": response(said(text), status=reason),
    "anthropic": lambda text, reason="end_turn": message(reason, text),
    "gemini": lambda text, reason="STOP": generated(reason, text),
}


@pytest.mark.parametrize("provider", ANSWERS)
def test_an_unknown_stop_reason_is_never_a_refusal(server, provider):
    reply = read(server, provider, ANSWERS[provider]("", "safety_pause"))
    assert (reply.stop, reply.detail) == (Stop.UNKNOWN, "safety_pause")


@pytest.mark.parametrize("provider", ANSWERS)
@pytest.mark.parametrize("body", [{}, {"status": "ok"}, Raw(200, []), {"error": {"message": "Broke."}}])
def test_json_that_is_not_an_answer_is_never_an_empty_answer(server, brisk, provider, body):
    server.answer = lambda prompt: body if len(server.requests) == 1 else ANSWERS[provider]("Paris.")
    assert ask_server(server, ["a"], model=f"{provider}/m")[0].text == "Paris."


@pytest.mark.parametrize("provider", ANSWERS)
def test_lone_surrogates_and_nuls_pass_both_ways(server, provider):
    text = "a\ud83d b\x00 \U0001f600"
    server.answer = lambda prompt: ANSWERS[provider](text)
    assert ask_server(server, [text], model=f"{provider}/m")[0].text == text
    assert json.dumps(text) in json.dumps(server.requests[0].body)


def test_a_server_that_cannot_parse_a_lone_surrogate_gets_a_replacement_character(server):
    server.answer = lambda prompt: Raw(400) if "\ud83d" in prompt else prompt
    assert ask_server(server, ["a\ud83d"])[0].text == "a\ufffd"


def test_a_character_cut_in_half_does_not_lose_the_reply(server):
    body = json.dumps(completion("caf#")).encode().replace(b"#", b"\xc3")
    assert read(server, "openai", Raw(200, b"\xef\xbb\xbf" + body)).text == "caf\ufffd"
    assert read(server, "openai", Raw(200, body)).text == "caf\ufffd"


@pytest.mark.parametrize("provider", ANSWERS)
def test_temperature_is_sent_only_when_set(server, provider):
    assert "temperature" not in json.dumps(sent(server, provider, ANSWERS[provider]("Hi")).body)
    assert '"temperature": 0' in json.dumps(
        sent(server, provider, ANSWERS[provider]("Hi"), temperature=0).body
    )


def test_a_chat_request_is_what_the_sdk_would_send(server):
    params = pytest.importorskip("openai.types.chat.completion_create_params")
    seen = sent(server, "openai", completion("Hi"), max_tokens=9, extra_body={"reasoning_effort": "low"})
    check_request(seen.body, params.CompletionCreateParamsNonStreaming)
    assert seen.path == "/v1/chat/completions"
    assert [turn["content"] for turn in seen.body.pop("messages")] == ["Be brief.", "One", "Two", "Three"]
    assert seen.body.pop("response_format")["json_schema"] == {
        "name": "answer",
        "schema": SCHEMA,
        "strict": True,
    }
    assert seen.body == {"model": "m", "max_tokens": 9, "seed": 7, "store": False, "reasoning_effort": "low"}


def test_a_responses_request_is_what_the_sdk_would_send(server):
    params = pytest.importorskip("openai.types.responses.response_create_params")
    seen = sent(
        server, "openai-responses", response(), max_tokens=9, extra_body={"text": {"verbosity": "low"}}
    )
    check_request(seen.body, params.ResponseCreateParamsNonStreaming)
    assert seen.path == "/v1/responses"
    assert [seen.body[key] for key in ("instructions", "max_output_tokens", "store")] == [
        "Be brief.",
        9,
        False,
    ]
    assert (seen.body["text"]["verbosity"], seen.body["text"]["format"]["schema"]) == ("low", SCHEMA)


def test_an_anthropic_request_is_what_the_sdk_sends(server, monkeypatch):
    anthropic = pytest.importorskip("anthropic")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "a-test-key")
    ours = sent(server, "anthropic", message("end_turn"))
    with anthropic.Anthropic(base_url=server.origin) as client:
        client.messages.create(
            model="m",
            max_tokens=16000,
            system="Be brief.",
            messages=[{"role": turn.role, "content": turn.content} for turn in TURNS],
            output_config={"format": {"type": "json_schema", "schema": SCHEMA}},
        )
    theirs = server.requests[-1]
    assert (ours.path, ours.body) == (theirs.path, theirs.body)
    assert all(ours.headers[name] == theirs.headers[name] for name in ("authorization", "anthropic-version"))


def test_a_temperature_selects_the_anthropic_version_that_takes_one(server):
    assert (
        sent(server, "anthropic", message("end_turn"), temperature=0).headers["anthropic-version"]
        == "2023-06-01"
    )


def test_a_gemini_request_is_what_the_sdk_sends(server, monkeypatch):
    genai = pytest.importorskip("google.genai")
    monkeypatch.setenv("GEMINI_API_KEY", "a-test-key")
    ours = sent(server, "gemini", generated("STOP", "Hi"), base_url=server.origin, max_tokens=9)
    roles = {"user": "user", "assistant": "model"}
    with genai.Client(http_options={"base_url": server.origin}) as client:
        client.models.generate_content(
            model="m",
            contents=[{"role": roles[turn.role], "parts": [{"text": turn.content}]} for turn in TURNS],
            config={
                "system_instruction": "Be brief.",
                "max_output_tokens": 9,
                "seed": 7,
                "response_mime_type": "application/json",
                "response_json_schema": SCHEMA,
            },
        )
    theirs = server.requests[-1]
    del theirs.body["systemInstruction"]["role"]
    assert (ours.path, ours.body, ours.headers["x-goog-api-key"]) == (theirs.path, theirs.body, "a-test-key")


def test_system_turns_move_to_the_system_field_where_there_is_no_such_role(server):
    server.answer = lambda prompt: message("end_turn")
    ask_server(server, [Request((Message("system", "Inner."), TURNS[0]), "Outer.")], model="anthropic/m")
    body = server.requests[0].body
    assert (body["system"], body["messages"]) == ("Outer.\n\nInner.", [{"role": "user", "content": "One"}])


@pytest.mark.parametrize(
    "refusal",
    [
        Raw(400, {"error": {"message": "This response_format type is unavailable."}}),
        Raw(400, {"error": {"message": "JSON mode is not enabled.", "status": "INVALID_ARGUMENT"}}),
        Raw(404, {"error": {"message": "No endpoints found that can handle the requested parameters."}}),
    ],
)
def test_a_server_without_schemas_is_asked_without_one(server, refusal):
    server.answer = lambda prompt: refusal if "response_format" in server.requests[-1].body else "Done."
    replies = ask_server(server, [request("a", schema=SCHEMA)] * 3, concurrency=1)
    assert ([reply.text for reply in replies], len(server.requests)) == (["Done."] * 3, 4)


def test_a_case_that_is_rejected_either_way_leaves_the_schema_on(server):
    server.answer = lambda prompt: Raw(400) if prompt == "long" else "Done."
    ask_server(server, [request(prompt, schema=SCHEMA) for prompt in ("long", "a")], concurrency=1)
    assert ["response_format" in seen.body for seen in server.requests] == [True, False, True]
