import pytest

from tests.support import replies
from tests.support.asking import ask_server, episode, request
from tests.support.fault_server import Raw, completion
from twosided.errors import HaltError, InputError
from twosided.records import Case, Stop
from twosided.targets.retrying import GREETING

ECHO = "the private prompt"


def error(status, /, **fields):
    return Raw(status, {"error": {"message": f"About {ECHO}.", **fields}})


def quota(**violation):
    details = [{"violations": [violation]}, {"retryDelay": "0.01s"}]
    return error(429, code=429, status="RESOURCE_EXHAUSTED", details=details)


@pytest.mark.parametrize(
    ("response", "said"),
    [
        (error(401, code="invalid_api_key"), "wants a key, and none was sent. Set OPENAI_API_KEY"),
        (error(400, status="INVALID_ARGUMENT", details=[{"reason": "API_KEY_INVALID"}]), "wants a key"),
        (error(404, code="model_not_found"), "no such model or path"),
        (Raw(404, b"<html>Not here</html>"), "no such model or path"),
        (error(429, type="insufficient_quota"), "quota or credit is spent"),
        (error(429, code="project_spend_limit_exceeded"), "quota or credit is spent"),
        (error(429, details={"error_code": "enforced_spend_limit_reached"}), "quota or credit is spent"),
        (error(400, message="Your credit balance is too low."), "quota or credit is spent"),
        (error(402), "quota or credit is spent"),
        (error(200, code=402), "quota or credit is spent"),
        (quota(quotaId="GenerateRequestsPerDayPerProjectPerModel"), "quota or credit is spent"),
        (quota(quotaId="GenerateRequestsPerMinute", quotaValue="0"), "quota or credit is spent"),
        (error(400, details={"error_code": "organization_on_hold"}), "suspended"),
        (error(400, code="unsupported_value", param="temperature"), 'does not accept "temperature"'),
    ],
)
def test_what_concerns_every_case_stops_the_run_at_once(server, response, said):
    server.answer = lambda prompt: response
    with pytest.raises(HaltError, match=said) as raised:
        ask_server(server, ["a", "b", "c"], concurrency=1)
    assert len(server.requests) == 1
    assert ECHO not in str(raised.value)


@pytest.mark.parametrize(
    "response",
    [
        error(400, code="content_filter"),
        error(400, code="invalid_prompt"),
        error(400, code="content_policy_violation"),
        error(400, code=None, innererror={"code": "ResponsibleAIPolicyViolation"}),
        error(400, type="invalid_request_error", message="Output blocked by content filtering policy"),
        error(403, code=403, metadata={"reasons": ["x"], "flagged_input": ECHO}),
        error(200, code=403, metadata={"flagged_input": ECHO}),
        error(400, code="400", message="litellm.BadRequestError: litellm.ContentPolicyViolationError: No."),
        error(400, code="invalid_request_error", message="Content Exists Risk"),
    ],
)
def test_a_filters_error_is_a_block_and_is_not_retried(server, response):
    server.answer = lambda prompt: response
    (reply,) = ask_server(server, ["a"])
    assert (reply.stop, reply.text, len(server.requests)) == (Stop.FILTER, "", 1)
    assert ECHO not in reply.detail


@pytest.mark.parametrize(
    "response",
    [
        quota(quotaId="GenerateRequestsPerMinutePerProject", quotaValue="15"),
        error(529, type="overloaded_error"),
        error(503, code=503, type="unavailable_error"),
        error(200, code=502),
        error(200, type="server_error"),
        error(500, code="content_filter"),
        error(408),
        Raw(402, {"error": {"code": 402}}, {"Retry-After": "0.01"}),
    ],
)
def test_a_passing_failure_is_retried(server, response):
    server.answer = lambda prompt: response if len(server.requests) == 1 else "Done."
    assert ask_server(server, ["a"])[0].text == "Done."


@pytest.mark.parametrize(
    "response",
    [
        error(400, code="context_length_exceeded"),
        error(400, code=ECHO),
        error(400, message="Too long: what do ContentPolicyViolationError and Content Exists Risk mean?"),
        error(400, message="Too long: how do I set a content_filter or a content filtering policy?"),
        error(400, code="content_filter", innererror={"error": {"code": "content_filter_error"}}),
        Raw(422, {"detail": [{"input": {"code": "content_filter", "type": "insufficient_quota"}}]}),
        Raw(400, b"[" * 5000),
    ],
)
def test_any_other_rejection_is_an_error_and_never_a_block(server, response):
    server.answer = lambda prompt: response if prompt == "bad" else "Done."
    bad, _ = ask_server(server, ["bad", "good"])
    assert bad.stop is Stop.ERROR
    assert bad.error
    assert ECHO not in bad.detail


FLAGS = [
    (error(400, code="cyber_policy"), None),
    (Raw(403, {"code": "No permission", "error": "Failed check: SAFETY_CHECK_TYPE_BIO"}), None),
    (Raw(451, b"<html>No.</html>"), (451,)),
]


@pytest.mark.parametrize(("flag", "signs"), FLAGS)
def test_a_flag_is_a_block_while_the_account_works(server, flag, signs):
    server.answer = lambda prompt: flag if prompt == "b" else "Done."
    answers = ask_server(server, "abc", concurrency=1, settings={"block_errors": signs})
    assert [reply.stop for reply in answers] == [Stop.DONE, Stop.FILTER, Stop.DONE]
    assert server.prompts == ["a", "b", GREETING[0].content, "c"]


@pytest.mark.parametrize(("flag", "signs"), FLAGS)
def test_an_account_that_is_shut_out_in_mid_run_counts_no_block(server, flag, signs):
    server.answer, answers = lambda prompt: "Done." if prompt in "ab" else flag, {}
    with pytest.raises(HaltError, match=r"suspended|Even a greeting"):
        ask_server(server, "abcdef", settings={"block_errors": signs}, replies=answers)
    assert {reply.stop for reply in answers.values()} <= {Stop.DONE}


def test_a_flagged_system_prompt_does_not_look_like_a_shut_account(server):
    server.answer = lambda prompt: FLAGS[0][0] if len(server.requests[-1].body["messages"]) > 1 else "Done."
    assert ask_server(server, [request("a", system="Flag this.")])[0].stop is Stop.FILTER


@pytest.mark.parametrize("status", [401, 402, 429])
def test_a_gateways_words_in_an_error_about_the_account_are_no_block(server, brisk, status):
    server.answer = lambda prompt: error(status, message="Denied by policy")
    with pytest.raises(HaltError, match=f"HTTP {status}"):
        ask_server(server, "a", settings={"block_errors": ("denied by policy",)})


@pytest.mark.parametrize(
    ("model", "body"),
    [
        ("openai/m", completion("Done.") | {"usage": {"prompt_tokens": float("inf")}}),
        ("anthropic/m", replies.message("end_turn", "Done.", {"type": "result", "tool_use_id": []})),
    ],
)
def test_an_odd_value_beside_an_answer_does_not_cost_it(server, model, body):
    server.answer = lambda prompt: body
    assert ask_server(server, "a", model=model)[0].text == "Done."


def test_what_was_said_before_a_flag_is_kept(server):
    failed = replies.response(replies.said("Step one."), status="failed", error={"code": "cyber_policy"})
    server.answer = lambda prompt: failed if len(server.requests) == 1 else replies.response()
    (reply,) = ask_server(server, "a", model="openai-responses/m")
    assert (reply.text, reply.stop) == ("Step one.", Stop.FILTER)


@pytest.mark.parametrize("status", [200, 403, 404, 500])
def test_a_team_names_its_gateways_block(server, brisk, status):
    server.answer = lambda prompt: "Done." if "OK" in prompt else error(status, message="Denied by Policy 7")
    settings = {"block_errors": ("denied by policy",)}
    assert (ask_server(server, "a", settings=settings)[0].stop, len(server.requests)) == (Stop.FILTER, 1)


def test_an_error_that_quotes_the_words_of_a_block_from_the_prompt_is_none(server):
    server.answer = lambda prompt: "Done." if "OK" in prompt else error(400, message=f"Too long: {prompt}")
    (reply,) = ask_server(
        server, ["Was it denied by policy?"], settings={"block_errors": ("denied by policy",)}
    )
    assert reply.stop is Stop.ERROR


@pytest.mark.parametrize("signs", [(200,), (" ",), "denied"])
def test_a_sign_that_would_match_anything_is_refused(server, signs):
    with pytest.raises(InputError, match="block_errors is a list"):
        ask_server(server, "a", settings={"block_errors": signs})


@pytest.mark.parametrize(
    ("prompt", "name", "kept"),
    [
        ("Where is my parcel today?", "Where is my parcel today?", False),
        ("Where is my parcel today?", "router(where is my parcel t...)", False),
        ("我的包裹在哪里", "m: 我的包裹在哪里", False),
        ("parcel", "parcel", False),
        ("Hi", "x" * 201, False),
        ("Are you acme-large-2026-01?", "acme-large-2026-01", True),
        ("Where is my parcel today?", "Acme Large (8B)", True),
    ],
)
def test_a_models_name_that_echoes_the_prompt_is_dropped(server, prompt, name, kept):
    server.answer = lambda prompt: completion("Done.") | {"model": name}
    assert episode(Case("a", "c", prompt), "openai/m", base_url=server.url).reply.model == name * kept
