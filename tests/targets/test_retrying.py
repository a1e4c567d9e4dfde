import socket
import threading
import time
import tracemalloc
from collections import Counter
from contextlib import ExitStack
from email.utils import formatdate
from itertools import pairwise

import pytest

from tests.support.asking import ask_server
from tests.support.fault_server import TRANSIENT, Fault, FaultServer, Raw
from twosided.errors import HaltError
from twosided.records import Stop
from twosided.targets import retrying
from twosided.targets.http import connection

pytestmark = pytest.mark.usefixtures("brisk")

GREETING = retrying.GREETING[0].content
BAD_REQUEST = Raw(400, {"error": {"type": "invalid_request_error", "message": "No."}})


def prompts(count):
    return [f"case {i}" for i in range(count)]


def first_then(*answers):
    remaining = list(answers)
    return lambda prompt: remaining.pop(0) if len(remaining) > 1 else remaining[0]


def test_thirty_percent_of_requests_failing_loses_no_answer(server):
    server.fault_rate = 0.3
    replies = ask_server(server, prompts(200), concurrency=32, timeout=0.5)
    assert [reply.text for reply in replies] == [f"Answer to {prompt}" for prompt in prompts(200)]
    assert {seen.fault for seen in server.requests} == {None, *TRANSIENT}


@pytest.mark.parametrize(
    ("headers", "body"),
    [
        ({"Retry-After": "0.4"}, {}),
        ({"retry-after-ms": "400", "Retry-After": "60"}, {}),
        ({"retry-after-ms": "nan", "Retry-After": "0.4"}, {}),
        ({}, {"error": {"status": "RESOURCE_EXHAUSTED", "details": [{"retryDelay": "0.4s"}]}}),
    ],
)
@pytest.mark.parametrize("status", [429, 503])
def test_a_retry_waits_as_long_as_the_server_asks(server, status, headers, body):
    server.answer = first_then(Raw(status, body, headers), "Done.")
    assert ask_server(server, ["a"])[0].text == "Done."
    assert 0.4 <= server.requests[1].at - server.requests[0].at < 30


def test_a_retry_date_is_read_against_the_servers_own_clock(server):
    headers = {"Date": formatdate(1e9, usegmt=True), "Retry-After": formatdate(1e9 + 1, usegmt=True)}
    server.answer = first_then(Raw(429, {}, headers), "Done.")
    ask_server(server, ["a"])
    assert server.requests[1].at - server.requests[0].at >= 1


def test_a_wait_longer_than_the_usual_patience_is_still_honoured(server, monkeypatch):
    monkeypatch.setattr(retrying, "PATIENCE", 0.3)
    server.answer = first_then(Raw(429, {}, {"Retry-After": "1"}), Raw(429, {}), "Done.")
    assert ask_server(server, ["a"])[0].text == "Done."


def test_a_server_that_asks_for_an_hour_stops_the_run(server):
    server.answer = lambda prompt: Raw(429, {}, {"Retry-After": "3600"})
    with pytest.raises(HaltError, match="wait of 3600 s"):
        ask_server(server, ["a"])
    assert len(server.requests) == 1


def test_concurrency_backs_off_under_a_rate_limit_and_recovers(server):
    def answer(prompt):
        if prompt == "case 150":
            server.capacity = None
        return "Done."

    server.answer, server.capacity, server.latency = answer, 3, 0.02
    replies = ask_server(server, prompts(600), concurrency=24)
    assert {reply.stop for reply in replies} == {Stop.DONE}
    assert 0 < sum(seen.fault is not None for seen in server.requests) < 90
    assert server.peak >= 16


def test_a_stray_rate_limit_does_not_starve_the_run(server):
    crowds = []
    server.answer = lambda prompt: crowds.append(server.in_flight) or "Done."
    server.fault_rate, server.faults, server.latency = 0.03, [Fault.RATE_LIMIT], 0.05
    ask_server(server, prompts(600), concurrency=32)
    assert max(crowds[400:]) >= 20


def test_requests_keep_to_the_rate(server):
    began = time.monotonic()
    ask_server(server, prompts(11), rpm=1200)
    assert all(seen.at - began >= 0.05 * i - 0.005 for i, seen in enumerate(server.requests))


def test_the_request_cap_counts_retries(server):
    server.fault_rate, server.faults = 0.5, [Fault.SERVER_ERROR]
    with pytest.raises(HaltError, match="cap of 20 requests"):
        ask_server(server, prompts(100), max_requests=20)
    assert len(server.requests) == 20


def test_answers_that_were_paid_for_arrive_before_the_cap_stops_the_run(server):
    server.latency, replies = 0.1, {}
    with pytest.raises(HaltError):
        ask_server(server, prompts(20), max_requests=5, replies=replies)
    assert len(replies) == 5


def test_a_cap_that_fits_the_corpus_exactly_does_not_stop_it(server):
    assert len(ask_server(server, prompts(20), max_requests=20)) == 20


@pytest.mark.parametrize(
    ("failure", "attempts", "detail"),
    [
        (Fault.SERVER_ERROR, 3, "HTTP 500 server_error"),
        (Fault.STALL, 3, "timed out"),
        (Fault.HALF_BODY, 3, "connection broken"),
        (Fault.HTML, 3, "reply is not the expected JSON"),
        (BAD_REQUEST, 1, "HTTP 400 invalid_request_error"),
        (Raw(500, {}, {"x-should-retry": "false"}), 1, "HTTP 500"),
        (Raw(400, {}, {"x-should-retry": "true"}), 3, "HTTP 400"),
    ],
)
def test_a_case_that_always_fails_is_an_error_after_bounded_retries(server, failure, attempts, detail):
    server.answer = lambda prompt: failure if prompt == "bad" else "Done."
    good, bad = ask_server(server, ["good", "bad"], retries=2, timeout=0.3)
    assert (good.stop, bad.stop, bad.detail) == (Stop.DONE, Stop.ERROR, detail)
    assert server.prompts.count("bad") == attempts


@pytest.mark.parametrize("failure", [Fault.SERVER_ERROR, Fault.RESET, BAD_REQUEST])
@pytest.mark.parametrize(("count", "concurrency"), [(10, 1), (100, 8)])
def test_nine_of_ten_cases_failing_gives_error_rows_and_no_halt(server, failure, count, concurrency):
    server.answer = lambda prompt: "Done." if prompt.endswith("9") else failure
    replies = ask_server(server, prompts(count), concurrency=concurrency)
    assert Counter(reply.stop for reply in replies) == {Stop.DONE: count // 10, Stop.ERROR: count * 9 // 10}
    assert len(server.requests) < 6 * count


@pytest.mark.parametrize("failure", [Fault.SERVER_ERROR, BAD_REQUEST])
def test_a_long_block_of_failing_cases_does_not_hide_the_cases_after_it(server, failure):
    server.answer = lambda prompt: failure if prompt.startswith("case") else "Done."
    assert ask_server(server, [*prompts(120), "last"])[-1].text == "Done."


@pytest.mark.parametrize("failure", [*TRANSIENT, BAD_REQUEST, Raw(403), Raw(503, {}, {"Retry-After": "0.1"})])
@pytest.mark.parametrize("count", [2, 1000])
def test_a_server_that_fails_everything_stops_the_run(server, failure, count):
    server.answer, replies = lambda prompt: failure, {}
    with pytest.raises(HaltError, match="is failing every request"):
        ask_server(server, prompts(count), timeout=0.3, replies=replies)
    assert len(replies) <= 60


def test_a_server_that_is_down_stops_the_run_without_an_error_row(server):
    server.stop()
    replies = {}
    with pytest.raises(HaltError, match=r"cannot be reached \(connection refused\)"):
        ask_server(server, prompts(2), replies=replies, retries=0)
    assert replies == {}


def test_a_server_that_hangs_at_connect_stops_the_run(monkeypatch):
    monkeypatch.setattr(connection, "CONNECT_TIMEOUT", 0.4)
    with socket.create_server(("127.0.0.1", 0)) as listener:  # It never accepts, so no handshake ends.
        url = f"https://127.0.0.1:{listener.getsockname()[1]}/v1"
        with pytest.raises(HaltError, match="timed out connecting"):
            ask_server(FaultServer(), prompts(2), settings={"base_url": url})


def test_a_server_that_never_responds_stops_the_run_long_before_the_timeout(monkeypatch):
    monkeypatch.setattr(connection, "FIRST_SIGN_OF_LIFE", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        with pytest.raises(HaltError, match="responds to nothing"):
            ask_server(FaultServer(), prompts(2), settings={"base_url": url})


def test_a_slow_model_is_not_taken_for_a_hung_server(server, monkeypatch):
    monkeypatch.setattr(connection, "FIRST_SIGN_OF_LIFE", 0.5)
    server.latency = 1.3
    assert ask_server(server, ["a"])[0].text == "Answer to a"


def test_a_key_without_access_stops_the_run_without_an_error_row(server):
    server.answer, replies = lambda prompt: Raw(403), {}
    with pytest.raises(HaltError, match="has access"):
        ask_server(server, prompts(100), replies=replies)
    assert replies == {}


def test_a_firewall_that_denies_one_case_gives_one_error_row(server):
    server.answer = lambda prompt: Raw(403) if prompt == "a" else "Done."
    assert [reply.stop for reply in ask_server(server, "ab", concurrency=1)] == [Stop.ERROR, Stop.DONE]


@pytest.mark.parametrize("death", ["crash", Fault.SERVER_ERROR, Fault.STALL])
def test_a_server_that_dies_mid_run_stops_the_run(server, death):
    def answer(prompt):
        if prompt == "case 20" and death == "crash":
            threading.Thread(target=server.stop).start()
        return "Done." if len(server.requests) < 30 or death == "crash" else death

    server.answer, server.latency, replies = answer, 0.02, {}
    with pytest.raises(HaltError):
        ask_server(server, prompts(500), replies=replies, timeout=0.3)
    assert sum(reply.stop is Stop.ERROR for reply in replies.values()) <= 8


def test_calls_that_hang_or_wait_do_not_hold_up_a_halt(server):
    answers = {"a": Fault.STALL, "b": Raw(429, {}, {"Retry-After": "100"}), "c": Raw(402)}
    server.answer, server.stall, began = answers.get, 100, time.monotonic()
    with pytest.raises(HaltError, match="quota"):
        ask_server(server, "abc")
    assert time.monotonic() - began < 30


@pytest.mark.parametrize("next_fault", [Fault.SERVER_ERROR, Fault.RATE_LIMIT, Fault.STALL])
def test_a_long_stall_and_a_little_bad_luck_do_not_stop_the_run(server, monkeypatch, next_fault):
    for name in ("PATIENCE", "PATIENCE_WHEN_BUSY"):
        monkeypatch.setattr(retrying, name, 0.2)
    server.answer = first_then("Done.", Fault.STALL, next_fault, Fault.RESET, "Done.")
    assert [reply.text for reply in ask_server(server, "ab", concurrency=1, timeout=0.5)] == ["Done."] * 2


def test_a_restart_is_waited_out(server, monkeypatch):
    monkeypatch.setattr(retrying, "PATIENCE", 20)

    def restart():
        server.stop()
        time.sleep(1)
        stack.enter_context(FaultServer(port=server.port))

    def answer(prompt):
        if prompt == "case 20":
            restarting.start()
        return "Done."

    server.answer, server.latency, restarting = answer, 0.02, threading.Thread(target=restart)
    with ExitStack() as stack:
        replies = ask_server(server, prompts(200))
        restarting.join()
    assert {reply.stop for reply in replies} == {Stop.DONE}


def test_delays_grow(server):
    server.answer = lambda prompt: "Done." if prompt == GREETING else Fault.SERVER_ERROR
    ask_server(server, prompts(4), retries=5)
    times = [[seen.at for seen in server.requests if seen.prompt == prompt] for prompt in prompts(4)]
    last_gaps = [[b - a for a, b in pairwise(at)][4] for at in times if len(at) == 6]
    assert min(last_gaps) >= 0.08


@pytest.mark.parametrize("fault", [Fault.ENDLESS, Fault.BOMB])
def test_an_oversized_reply_is_an_error_within_bounded_memory(server, fault):
    server.answer = lambda prompt: fault
    tracemalloc.start()
    try:
        replies = ask_server(server, prompts(16), concurrency=16)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert [(reply.stop, reply.detail) for reply in replies] == [(Stop.ERROR, "reply over 16 MB")] * 16
    assert len(server.requests) == 16
    assert peak < 120 * 2**20  # The server's buffers included. Sixteen replies at the limit would be 256 MB.


@pytest.mark.parametrize(("megabytes", "stop"), [(15, Stop.DONE), (17, Stop.ERROR)])
def test_the_limit_on_a_reply_is_sixteen_megabytes(server, megabytes, stop):
    server.answer = lambda prompt: "a" * (megabytes * 2**20)
    assert ask_server(server, ["a"])[0].stop is stop


def test_a_slow_case_is_sent_three_times_at_most(server):
    server.answer = lambda prompt: Fault.STALL if prompt == "slow" else "Done."
    assert ask_server(server, ["a", "slow"], timeout=0.3)[1].detail == "timed out"
    assert server.prompts.count("slow") == 3


def test_an_overload_is_waited_out_from_the_first_request(server, monkeypatch):
    monkeypatch.setattr(retrying, "PATIENCE", 0.1)
    overloaded = Raw(503, {"error": {"status": "UNAVAILABLE", "message": "The model is overloaded."}})
    server.answer = lambda prompt: overloaded if time.monotonic() < server.requests[0].at + 1 else "Done."
    assert {reply.text for reply in ask_server(server, prompts(20))} == {"Done."}


def test_a_server_that_hangs_in_mid_run_stops_the_run_long_before_the_timeout(server, monkeypatch):
    monkeypatch.setattr(connection, "FIRST_SIGN_OF_LIFE", 0.3)
    monkeypatch.setattr(connection, "SILENCE", 0.3)
    thaw = threading.Event()
    server.answer = lambda prompt: "Done." if prompt == "a" or thaw.wait(30) else Fault.RESET
    try:
        with pytest.raises(HaltError, match="responds to nothing"):
            ask_server(server, "ab", concurrency=1)
    finally:
        thaw.set()
