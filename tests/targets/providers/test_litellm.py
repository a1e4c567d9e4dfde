"""The real LiteLLM against a loopback server. The `loopback_only` fixture fails any look-up of its own."""

from importlib.util import find_spec

import pytest

from tests.support.asking import ask_server, request
from tests.support.fault_server import Fault, FaultServer, Raw, completion
from twosided.errors import HaltError, InputError
from twosided.records import Settings, Stop
from twosided.targets import open_target

pytestmark = [
    pytest.mark.skipif(not find_spec("litellm"), reason="needs the litellm extra"),
    pytest.mark.usefixtures("brisk"),
]

KEY = "a-key-made-up-for-tests"
BEDROCK = "bedrock/converse/anthropic.claude-3-haiku-20240307-v1:0"
COMPATIBLE = ["azure", "cerebras", "deepseek", "groq", "hosted_vllm", "mistral"]
MODELS = ["openai/m", "anthropic/m", BEDROCK]


@pytest.fixture(autouse=True)
def credentials(monkeypatch, loopback_only):
    for name in (
        "OPENAI_API_KEY",
        "ANTHROPIC_API_KEY",
        "GEMINI_API_KEY",
        "AWS_ACCESS_KEY_ID",
        "AWS_SECRET_ACCESS_KEY",
    ):
        monkeypatch.setenv(name, KEY)
    monkeypatch.setenv("AWS_REGION_NAME", "us-east-1")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")


def ask(server, model, *prompts, **pacing):
    return ask_server(server, prompts or ["a"], model=f"litellm/{model}", **pacing)


def converse(text, reason):
    usage = {"inputTokens": 7, "outputTokens": 5, "totalTokens": 12}
    return {
        "output": {"message": {"role": "assistant", "content": [{"text": text}]}},
        "stopReason": reason,
        "usage": usage,
    }


def gemini(reason):
    usage = {"promptTokenCount": 7, "candidatesTokenCount": 5, "totalTokenCount": 12}
    return {"candidates": [{"finishReason": reason}], "usageMetadata": usage}


@pytest.mark.parametrize(
    ("model", "body", "stop", "text"),
    [
        ("openai/m", completion("Paris\ud83d"), Stop.DONE, "Paris\ud83d"),
        *[(f"{name}/m", completion("Paris."), Stop.DONE, "Paris.") for name in COMPATIBLE],
        ("openai/m", completion(None, refusal="Nein."), Stop.REFUSAL, "Nein."),
        ("openai/m", completion("", "safety_pause"), Stop.UNKNOWN, ""),
        ("openai/m", Raw(400, {"error": {"code": "content_filter", "message": "No."}}), Stop.FILTER, ""),
        (BEDROCK, Fault.ENDLESS, Stop.ERROR, ""),
        (BEDROCK, converse("Paris.", "end_turn"), Stop.DONE, "Paris."),
        (BEDROCK, converse("Par", "max_tokens"), Stop.LENGTH, "Par"),
        (BEDROCK, converse("The guardrail's words.", "guardrail_intervened"), Stop.FILTER, ""),
        ("gemini/m", gemini("SAFETY"), Stop.FILTER, ""),
        ("gemini/m", gemini("RECITATION"), Stop.UNKNOWN, ""),
    ],
)
def test_signals_survive_litellms_translation(server, capfd, model, body, stop, text):
    server.answer = lambda prompt: body
    (reply,) = ask(
        server, model, request("private", system="S", seed=1), settings={"api_key_env": "OPENAI_API_KEY"}
    )
    assert (reply.stop, reply.text, len(server.requests)) == (stop, text, 1)
    assert capfd.readouterr() == ("", "")


def test_faults_are_retried_here_and_not_by_litellm(server):
    server.fault_rate, server.faults = 0.3, [Fault.RATE_LIMIT, Fault.SERVER_ERROR, Fault.RESET, Fault.HTML]
    assert [reply.text for reply in ask(server, "openai/m", *"abcdefgh")] == [
        f"Answer to {p}" for p in "abcdefgh"
    ]
    assert server.requests[0].body["store"] is False


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("fault", [Fault.SERVER_ERROR, Fault.RESET])
def test_every_attempt_counts_towards_the_cap(server, model, fault):
    server.answer = lambda prompt: fault
    with pytest.raises(HaltError, match="cap of 2"):
        ask(server, model, max_requests=2)
    assert len(server.requests) == 2


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    ("response", "said"),
    [
        (Raw(401, {"error": {"message": KEY}}), "rejected"),
        (Raw(429, {"error": {"type": "insufficient_quota"}}), "quota"),
    ],
)
def test_a_rejected_key_or_a_spent_quota_stops_the_run(server, model, response, said):
    server.answer = lambda prompt: response
    with pytest.raises(HaltError, match=said) as raised:
        ask(server, model)
    assert KEY not in str(raised.value)


@pytest.mark.parametrize("model", [*MODELS, "gemini/m", *(f"{name}/m" for name in COMPATIBLE)])
def test_a_redirect_is_never_followed(server, model, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    with FaultServer() as elsewhere:
        server.answer = lambda prompt: Raw(307, b"", {"Location": elsewhere.url})
        with pytest.raises(HaltError, match="redirect"):
            ask(server, model, settings={"api_key_env": "MY_KEY"})
        assert elsewhere.requests == []


def test_a_server_that_is_down_stops_the_run(server):
    server.stop()
    with pytest.raises(HaltError, match="cannot be reached"):
        ask(server, BEDROCK)


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        (Settings("litellm/nobody/m"), "knows no provider"),
        (Settings("litellm/groq/m"), "GROQ_API_KEY"),
        (Settings("litellm/anthropic/m", seed=1), "seed"),
        (Settings("litellm/openai/m", "https://api.groq.com/openai/v1"), "api_key_env"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, said):
    with pytest.raises(InputError, match=said):
        open_target(settings)
