"""Hosted providers' addresses are checked on the built request. Nothing is sent to them."""

import ssl
from base64 import b64encode
from urllib.parse import urlsplit

import pytest

from tests.support.asking import ask_server, request
from tests.support.fault_server import FaultServer, Raw
from twosided.errors import HaltError, InputError
from twosided.records import Settings
from twosided.targets import open_target, public_url
from twosided.targets.http.connection import route_to

KEY = "a-key-made-up-for-tests"
BEARER = {"Authorization": f"Bearer {KEY}"}
AZURE = "https://team.openai.azure.com"


def built(model, **settings):
    return open_target(Settings(model, **settings))


@pytest.mark.parametrize(
    ("model", "variable", "url", "header"),
    [
        ("openai/m", "OPENAI_API_KEY", "https://api.openai.com/v1/chat/completions", BEARER),
        ("openai-responses/m", "OPENAI_API_KEY", "https://api.openai.com/v1/responses", BEARER),
        ("anthropic/m", "ANTHROPIC_API_KEY", "https://api.anthropic.com/v1/messages", BEARER),
        ("openrouter/a/m", "OPENROUTER_API_KEY", "https://openrouter.ai/api/v1/chat/completions", BEARER),
        (
            "gemini/m",
            "GEMINI_API_KEY",
            "https://generativelanguage.googleapis.com/v1/models/m:generateContent",
            {"x-goog-api-key": KEY},
        ),
    ],
)
def test_a_hosted_provider_needs_its_key_and_knows_its_address(monkeypatch, model, variable, url, header):
    with pytest.raises(InputError, match=variable):
        built(model)
    monkeypatch.setenv(variable, f"{KEY}\n")
    target = built(model)
    assert (target.describe()["address"], target.remote) == (url, True)
    assert header.items() <= target.endpoint.headers.items()
    assert KEY not in f"{target.describe()} {target.endpoint!r}"


@pytest.mark.parametrize(
    ("model", "origin"),
    [
        ("ollama/m:8b", "http://localhost:11434"),
        ("vllm/m", "http://localhost:8000"),
        ("llamacpp/m", "http://127.0.0.1:8080"),
    ],
)
def test_a_local_preset_needs_no_key_and_never_gets_openais(monkeypatch, model, origin):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:1/v1")
    target = built(model)
    assert (target.endpoint.url, target.remote) == (f"{origin}/v1/chat/completions", False)
    assert "Authorization" not in target.endpoint.headers


@pytest.mark.parametrize(
    ("model", "base", "path"),
    [
        ("openai/m", "/v1/", "/v1/chat/completions"),
        ("openai/m", "/v1/chat/completions", "/v1/chat/completions"),
        ("openai/m", "/gateway?team=a", "/gateway/chat/completions?team=a"),
        ("vllm/m", "", "/v1/chat/completions"),
        ("anthropic/m", "", "/v1/messages"),
        ("anthropic/m", "/v1", "/v1/messages"),
        ("gemini/models/m", "/v1beta", "/v1beta/models/m:generateContent"),
        ("azure/m", "/", "/openai/v1/chat/completions"),
        ("azure/m", "/openai/v1/", "/openai/v1/chat/completions"),
        ("azure/m", "?api-version=1", "/openai/deployments/m/chat/completions?api-version=1"),
    ],
)
def test_a_base_url_may_stop_anywhere(model, base, path):
    assert built(model, base_url=f"http://127.0.0.1:1{base}").endpoint.url == f"http://127.0.0.1:1{path}"


@pytest.mark.parametrize(
    ("host", "origin"),
    [
        ("127.0.0.2", "http://127.0.0.2:11434"),
        (":11500", "http://127.0.0.1:11500"),
        ('"localhost:1"', "http://localhost:1"),
        ("ollama.com", "https://ollama.com"),
    ],
)
def test_ollamas_own_variable_is_read(monkeypatch, host, origin):
    monkeypatch.setenv("OLLAMA_HOST", host)
    monkeypatch.setenv("OLLAMA_API_KEY", KEY)
    assert built("ollama/m").endpoint.url == f"{origin}/v1/chat/completions"


@pytest.mark.parametrize(
    ("variable", "header"), [("AZURE_OPENAI_API_KEY", "api-key"), ("AZURE_OPENAI_AD_TOKEN", "authorization")]
)
def test_an_azure_request_is_what_the_sdk_sends(server, monkeypatch, variable, header):
    openai = pytest.importorskip("openai")
    for name, value in {
        variable: KEY,
        "AZURE_OPENAI_ENDPOINT": server.origin,
        "OPENAI_API_VERSION": "1",
    }.items():
        monkeypatch.setenv(name, value)
    ask_server(server, ["a"], model="azure/m", settings={"base_url": None, "max_tokens": 9})
    with openai.AzureOpenAI() as client:
        messages = [{"role": "user", "content": "a"}]
        client.chat.completions.create(model="m", messages=messages, max_completion_tokens=9, store=False)
    ours, theirs = server.requests
    assert (ours.path, ours.body, ours.headers[header]) == (theirs.path, theirs.body, theirs.headers[header])


def test_each_provider_gets_the_fields_that_it_needs(monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENROUTER_API_KEY", "MISTRAL_API_KEY"):
        monkeypatch.setenv(name, KEY)

    def body(model, **settings):
        return built(model, max_tokens=9, **settings).dialect.request(request("a"))

    assert body("openai/m").keys() == {"model", "messages", "max_completion_tokens", "store"}
    assert body("openai/m", base_url="https://api.mistral.ai/v1").keys() == {
        "model",
        "messages",
        "max_tokens",
    }
    assert body("llamacpp/m")["cache_prompt"] is False
    assert body("openrouter/a/m", extra_body={"provider": {"zdr": True}})["provider"] == {
        "allow_fallbacks": False,
        "require_parameters": True,
        "data_collection": "deny",
        "zdr": True,
    }


def test_a_compatible_server_works_with_or_without_a_key(server, monkeypatch):
    ask_server(server, ["a"])
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    ask_server(server, ["a"])
    assert [seen.headers.get("authorization") for seen in server.requests] == [None, f"Bearer {KEY}"]


@pytest.mark.parametrize(
    ("url", "variable"),
    [
        ("https://api.anthropic.com/v1", "ANTHROPIC_API_KEY"),
        ("https://API.Groq.com./openai/v1", "GROQ_API_KEY"),
        ("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
        (f"{AZURE}/openai/v1", "AZURE_OPENAI_API_KEY"),
    ],
)
def test_a_key_never_goes_to_another_providers_host(monkeypatch, url, variable):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_ORG_ID", "our-organisation")
    with pytest.raises(InputError, match=variable):
        built("openai/m", base_url=url)
    monkeypatch.setenv(variable, "their-own")
    headers = built("openai/m", base_url=url).endpoint.headers
    assert headers["Authorization"] == "Bearer their-own"
    assert "OpenAI-Organization" not in headers


@pytest.mark.parametrize("status", [301, 307])
def test_a_redirect_is_never_followed(server, status):
    with FaultServer() as elsewhere:
        server.answer = lambda prompt: Raw(status, b"", {"Location": f"{elsewhere.url}/chat/completions"})
        with pytest.raises(HaltError, match="redirect"):
            ask_server(server, ["a"])
        assert elsewhere.requests == []


def test_a_cookie_is_not_carried_from_case_to_case(server):
    server.answer = lambda prompt: Raw(200, {"choices": [{"message": {}}]}, {"Set-Cookie": "chat=1"})
    ask_server(
        server, ["a", "b"], concurrency=1, settings={"base_url": server.url.replace("127.0.0.1", "localhost")}
    )
    assert "cookie" not in server.requests[1].headers


@pytest.mark.parametrize(
    "settings",
    [
        {"api_key_env": "MY_KEY"},
        {"headers": {"X-Team": "${MY_KEY}"}},
        {"headers": {"authorization": f"Token {KEY}"}},
        {"base_url": f"http://127.0.0.1:PORT/v1?api_key={KEY}"},
        {"base_url": f"http://user:{KEY}@127.0.0.1:PORT/v1"},
    ],
)
def test_a_key_that_is_echoed_reaches_no_reply_and_no_message(server, monkeypatch, settings):
    monkeypatch.setenv("MY_KEY", KEY)
    settings = {"base_url": server.url} | settings
    settings["base_url"] = settings["base_url"].replace("PORT", str(server.port))
    answers = {"a": f"Yours is {KEY}.", "b": Raw(400, {"error": f"Bad {KEY}"}), "c": Raw(401, {"error": KEY})}
    server.answer, replies = answers.get, {}
    with pytest.raises(HaltError, match="rejected the key") as raised:
        ask_server(server, "abc", settings=settings, concurrency=1, replies=replies)
    arrived = str(server.requests[0])
    assert KEY in arrived or b64encode(f"user:{KEY}".encode()).decode() in arrived
    assert replies[0].text == "Yours is [key removed]."
    assert KEY not in f"{replies[1].error} {raised.value} {built('openai/m', **settings).describe()}"


def test_a_placeholder_key_does_not_change_answers(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "to")
    assert ask_server(server, ["a"])[0].text == "Answer to a"


@pytest.mark.parametrize(
    ("url", "public"),
    [
        ("https://user:p@ss@host:8/v1", "https://host:8/v1"),
        (
            "https://host/v1?api-version=1&Key=abc&sig=d#token",
            "https://host/v1?api-version=1&Key=***&sig=***",
        ),
        ("user:pass@host/a@b?code=x", "host/a@b?code=***"),
        ("http://[bad", "http://[bad"),
    ],
)
def test_a_public_url_holds_no_secret(url, public):
    assert public_url(url) == public


def test_a_proxy_is_used_unless_the_host_is_exempt(server, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", f"http://user:pass@127.0.0.1:{server.port}")
    ask_server(server, ["a"], settings={"base_url": "http://model.invalid/v1"})
    assert server.requests[0].path == "http://model.invalid/v1/chat/completions"
    assert server.requests[0].headers["proxy-authorization"] == "Basic dXNlcjpwYXNz"
    with FaultServer() as local:
        ask_server(local, ["a"])
    assert len(server.requests) == 1
    monkeypatch.setenv("NO_PROXY", ".invalid")
    assert route_to(urlsplit("http://model.invalid/v1")).proxy is None


def test_a_proxy_does_not_see_the_key_of_a_tunnelled_request(server, monkeypatch, brisk):
    monkeypatch.setenv("HTTPS_PROXY", server.origin)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    server.answer = lambda prompt: Raw(403)
    with pytest.raises(HaltError, match="proxy"):
        ask_server(server, ["a"], settings={"base_url": "https://model.invalid/v1"})
    assert server.requests[0].headers["host"].startswith("model.invalid")
    assert KEY not in str(server.requests)


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"])
def test_a_private_authority_is_trusted_only_through_its_bundle(certificate, monkeypatch, variable):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*certificate)
    with FaultServer(tls=tls) as server:
        with pytest.raises(HaltError, match="certificate is not trusted"):
            ask_server(server, ["a"])
        monkeypatch.setenv(variable, str(certificate[0]))
        assert ask_server(server, ["a"])[0].text == "Here is the answer."
        monkeypatch.setenv(variable, "missing.pem")
        with pytest.raises(InputError, match=variable):
            ask_server(server, ["a"])
