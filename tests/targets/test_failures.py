import pytest

from tests.support.asking import ask_server
from tests.support.fault_server import Raw
from twosided.errors import HaltError
from twosided.records import Stop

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
        (error(400, code="cyber_policy"), "suspended"),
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
