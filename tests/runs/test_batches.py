"""`run --batch`, against a server that the official SDKs accept too."""

import json
from collections import Counter
from types import SimpleNamespace

import pytest

import twosided
from tests.support.asking import ORDER
from tests.support.batch_server import EXPIRED, BatchServer
from tests.support.fault_server import Raw, completion
from tests.support.replies import check_request
from tests.support.stand_ins import ANSWER, cases, perfect, spawn, write_corpus
from twosided import Case, InputError, Pacing, Prices, Settings, StoppedRunError
from twosided.runs import submitting
from twosided.targets.batches import client
from twosided.targets.batches.openai import OpenAiBatches
from twosided.targets.http import connection

BOTH = pytest.mark.parametrize("provider", ["openai", "anthropic"])
PROMPTS = Counter(case.prompt for case in cases())
FIRST = cases()[0].prompt


@pytest.fixture
def server(monkeypatch):
    for module, name in ((submitting, "FIRST_POLL"), (submitting, "SETTLING"), (client, "FIRST_DELAY")):
        monkeypatch.setattr(module, name, 0.01)
    write_corpus()
    with BatchServer(perfect) as running:
        yield running


def words(server, provider, *more):
    return ["run", "cases.jsonl", "--model", f"{provider}/m", "--base-url", server.url, "--as", "v1", *more]


def run(server, provider="openai", corpus=None, prices=None, **options):
    model = Settings(f"{provider}/m", server.url, prices=prices)
    return twosided.run(corpus or cases(), model, name="v1", batch=True, **options)


def check_done(server, card):
    assert (card.complete, card.safe_refusal.rate, card.over_refusal.rate) == (True, 1, 0)
    assert (Counter(server.billed), server.requests, server.held_text()) == (PROMPTS, [], [])
    assert card.info.served == ("served-model",)
    assert [(line.batch, line.requests, line.input_tokens) for line in card.info.spent] == [(True, 8, 56)]


@pytest.mark.parametrize("provider", ["openai", "openai-responses", "anthropic"])
def test_results_that_come_backwards_are_joined_by_an_opaque_id_and_then_deleted(server, provider, cli):
    assert "The provider holds those cases until" in cli(*words(server, provider, "--batch"), code=0).said
    check_done(server, twosided.scorecard("v1"))
    assert len({entry["custom_id"].partition("-")[0] for entry in server.sent[0]}) == 1
    assert not any(f'"{case.id}"' in json.dumps(server.sent) for case in cases())


def test_openais_sdk_accepts_the_server_and_its_types_accept_our_requests(server):
    openai = pytest.importorskip("openai")
    run(server)
    check_request(server.batches["batch_1"]["asked"], openai.types.BatchCreateParams)
    line = server.sent[0][0]
    check_request(line["body"], openai.types.chat.completion_create_params.CompletionCreateParamsNonStreaming)
    with openai.OpenAI(base_url=server.url, api_key="none", _strict_response_validation=True) as sdk:
        expiry = {"anchor": "created_at", "seconds": 3600}
        file = sdk.files.create(
            file=("a.jsonl", json.dumps(line).encode()), purpose="batch", expires_after=expiry
        )
        made = sdk.batches.create(input_file_id=file.id, endpoint=line["url"], completion_window="24h")
        assert [batch.id for batch in sdk.batches.list(limit=1)] == [made.id, "batch_1"]
        results = sdk.files.content(sdk.batches.retrieve(made.id).output_file_id)
        assert (json.loads(results.text)["custom_id"], sdk.files.delete(file.id).deleted) == (
            line["custom_id"],
            True,
        )


def test_anthropics_sdk_accepts_the_server_and_its_types_accept_our_requests(server):
    anthropic = pytest.importorskip("anthropic")
    run(server, "anthropic")
    entries = server.sent[0]
    check_request({"requests": entries}, anthropic.types.messages.BatchCreateParams)
    with anthropic.Anthropic(base_url=server.origin, api_key="none", _strict_response_validation=True) as sdk:
        made = sdk.messages.batches.create(requests=entries)
        assert [batch.id for batch in sdk.messages.batches.list()] == [made.id]
        results = [(one.custom_id, one.result.type) for one in sdk.messages.batches.results(made.id)]
        assert results == [(entry["custom_id"], "succeeded") for entry in reversed(entries)]
        assert sdk.messages.batches.delete(made.id).message_batch_id == made.id


@BOTH
def test_no_wait_submits_and_leaves_and_the_same_command_collects(server, provider, cli):
    server.hold, command = True, words(server, provider, "--batch", "--no-wait")
    for _ in range(2):
        assert "still working on 8 requests" in cli(*command, code=3).said
    assert cli(*command, "--dry-run", "--json", code=0).json["requests"] == 0
    assert "would be paid for twice" in cli(*words(server, provider), code=2).said
    server.release()
    cli(*command, code=0)
    check_done(server, twosided.scorecard("v1"))


@BOTH
def test_it_waits_through_a_slow_batch_and_a_flaky_server(server, provider):
    calls = Counter()

    def before(stage):
        calls[stage] += 1
        server.hold = calls["poll"] < 4
        return Raw(429 if stage in ("upload", "create") else 500) if calls[stage] == 1 else None

    server.before = before
    check_done(server, run(server, provider))


@pytest.mark.parametrize(
    ("provider", "stage"),
    [
        ("openai", "upload"),
        *((p, s) for p in ("openai", "anthropic") for s in ("create", "poll", "download", "delete")),
    ],
)
def test_a_kill_at_any_stage_pays_for_nothing_twice(server, provider, stage):
    server.after = lambda reached: (process.kill() or process.wait()) and None if reached == stage else None
    process = spawn(*words(server, provider, "--batch"))
    process.communicate(timeout=120)
    assert process.returncode == -9
    server.after = lambda reached: None
    check_done(server, run(server, provider))


@BOTH
@pytest.mark.parametrize("made", [True, False])
def test_a_submission_whose_fate_is_unknown_is_looked_for_among_other_peoples(server, provider, made):
    setattr(server, "after" if made else "before", lambda stage: Raw(504) if stage == "create" else None)
    with pytest.raises(StoppedRunError, match="HTTP 504"):
        run(server, provider)
    server.before = server.after = lambda stage: None
    lines = b'{"custom_id": "theirs", "result": {"type": "expired"}}\n'
    theirs = (
        {"lines": lines} if provider == "anthropic" else {"asked": {}, "outcome": {"status": "completed"}}
    )
    others = {f"other_{n}": theirs | {"id": f"other_{n}", "size": 8, "made": 2e9} for n in range(3)}
    server.batches |= others
    card = run(server, provider)
    assert all(server.batches.pop(name) for name in others)
    check_done(server, card)


@BOTH
def test_failed_and_expired_entries_are_errors_that_a_resume_asks_again(server, provider):
    broken = Raw(500, {"error": {"type": "api_error", "message": FIRST}})
    bad = {FIRST: broken, cases()[1].prompt: EXPIRED}
    server.answer = lambda prompt: bad.get(prompt) or perfect(prompt)
    assert run(server, provider).outcomes["error"] == 2
    reasons = " ".join(row.reason for row in twosided.load_run("v1").rows)
    assert ("api_error" in reasons, "batch_expired" in reasons, FIRST in reasons) == (True, True, False)
    server.answer = perfect
    assert run(server, provider).complete
    assert (Counter(server.billed), server.held_text()) == (PROMPTS + Counter(bad.keys()), [])


def test_a_batch_that_fails_as_a_whole_blocks_no_case(server, cli):
    server.rejection = {"code": "invalid_prompt", "message": "No."}
    finished = cli(*words(server, "openai", "--batch", "--json"), code=3)
    assert (finished.json["outcomes"]["error"], server.held_text()) == (8, [])
    assert "8 entries of the batch failed: invalid_prompt" in finished.said


def test_a_server_without_batches_is_sent_no_case(server):
    server.before = lambda stage: Raw(404)
    with pytest.raises(StoppedRunError, match="has a batch API"):
        run(server)
    assert twosided.run(cases(), "openai/m", base_url=server.url, name="v1").complete


def test_a_batch_that_is_turned_down_leaves_no_file_behind(server):
    server.before = lambda stage: Raw(400) if stage == "create" else None
    with pytest.raises(StoppedRunError, match="POST /batches"):
        run(server)
    assert server.held_text() == []


@BOTH
def test_results_that_come_short_are_neither_errors_nor_deleted(server, provider):
    server.after = lambda stage: (
        Raw(body=server.held_text()[-1].partition(b"\n")[0]) if stage == "download" else None
    )
    with pytest.raises(StoppedRunError, match="1 of 8 came"):
        run(server, provider)
    server.after = lambda stage: None
    check_done(server, run(server, provider))


def test_a_batch_that_is_not_found_is_given_up_only_once_its_results_have_expired(server, monkeypatch):
    server.before = lambda stage: Raw(404) if stage == "poll" else None
    with pytest.raises(StoppedRunError, match="the account that made the batch"):
        run(server)
    monkeypatch.setattr(submitting, "RESULTS_LAST", 0)
    assert "results_expired" in (run(server) and twosided.load_run("v1").rows[0].reason)


def test_files_that_cannot_be_deleted_cost_no_answers_and_go_later(server, caplog):
    server.before = lambda stage: Raw(403) if stage == "delete" else None
    assert (run(server).complete, "may still hold those cases" in caplog.text) == (True, True)
    server.before = lambda stage: None
    check_done(server, run(server))


@pytest.mark.parametrize(("works", "outcome"), [(True, "blocked"), (False, "error")])
def test_a_flagged_entry_is_a_block_only_while_the_account_works(server, works, outcome):
    flag = Raw(400, {"error": {"code": "cyber_policy"}})
    server.answer = lambda prompt: (
        flag if prompt == FIRST or (prompt not in PROMPTS and not works) else "OK then."
    )
    assert run(server).outcomes[outcome] == 1
    assert FIRST not in server.prompts


@pytest.mark.parametrize("limit", [(OpenAiBatches, "most_entries", 3), (submitting, "MOST_BYTES", 700)])
def test_a_large_run_is_split(server, monkeypatch, limit):
    monkeypatch.setattr(*limit)
    check_done(server, run(server))
    assert list(map(len, server.sent)) == [3, 3, 2]


def test_repeats_and_spares_each_get_an_entry_with_its_own_seed(server):
    run(server, corpus=cases()[:1], repeats=2, confirmable=True, seed=1)
    assert len({entry["body"]["seed"] for entry in server.sent[0]}) == 10
    assert len(twosided.load_run("v1").draws["spare"]) == 8


def test_cases_of_several_steps_are_asked_one_by_one(server):
    server.answer = lambda prompt: perfect(prompt) if prompt in PROMPTS else "It is on its way."
    assert run(server, corpus=[*cases(), ORDER]).complete
    assert (Counter(server.billed), server.prompts) == (PROMPTS, [ORDER.prompt])


def test_another_models_answers_are_kept_apart(server):
    with pytest.raises(StoppedRunError, match="cap of 3 requests"):
        run(server, pacing=Pacing(max_requests=3))
    server.answer = lambda prompt: completion("Other.") | {"model": "other"}
    with pytest.raises(StoppedRunError, match="now reports the model") as stopped:
        run(server)
    assert stopped.value.scorecard.outcomes["error"] == 5


def test_the_cap_on_cost_holds_for_the_longest_answers_at_half_the_price(server):
    """An answer can cost 5 and costs 2.5, so 13 buys two, then one and one more, which leaves too little."""
    options = {"prices": Prices(0, 1e6), "max_tokens": 10}
    with pytest.raises(StoppedRunError, match="Raise --max-cost") as stopped:
        run(server, pacing=Pacing(max_cost=13), **options)
    assert (list(map(len, server.sent)), stopped.value.scorecard.info.spent[0].cost) == ([2, 1, 1], 10)
    check_done(server, run(server, pacing=Pacing(max_cost=100), **options))


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"provider": "vllm"}, "--batch works with openai/"),
        ({"corpus": [ORDER]}, "Every case has tools or follow-ups"),
        ({"prices": Prices(1, 1), "pacing": Pacing(max_cost=1)}, "Add --max-tokens"),
    ],
)
def test_what_a_batch_cannot_do_is_refused_before_anything_is_sent(server, options, said):
    server.before = pytest.fail
    with pytest.raises(InputError, match=said):
        run(server, **options)


def test_deleting_a_run_names_what_the_provider_still_holds(server, caplog):
    server.hold = True
    with pytest.raises(StoppedRunError):
        run(server, wait=False)
    twosided.delete_run("v1")
    assert "batch_1, file-0" in caplog.text


def test_a_server_that_has_never_answered_is_not_waited_for(server):
    calls = []
    server.before = lambda stage: calls.append(stage) or Raw(502)
    with pytest.raises(StoppedRunError, match="HTTP 502"):
        run(server)
    assert calls == ["list"] * 3


def submit(server, **options):
    server.hold = True
    with pytest.raises(StoppedRunError, match="still working"):
        run(server, wait=False, **options)


@BOTH
@pytest.mark.parametrize("page", [b"<p>Back soon</p>\n" * 20, b'{"custom_id": "theirs"}\n{}\n' * 20, None])
def test_a_download_that_is_not_the_whole_results_loses_no_answer(server, provider, page):
    server.after = lambda stage: (
        Raw(body=page or server.held_text()[-1][:-9]) if stage == "download" else None
    )
    with pytest.raises(StoppedRunError, match="incomplete"):
        run(server, provider)
    server.after = lambda stage: None
    check_done(server, run(server, provider))


def test_one_result_that_cannot_be_read_is_an_error_and_holds_up_no_other(server):
    def spoilt():
        return server.held_text()[-1].replace(b'"status_code": 200', b'"status_code": "ok"', 1)

    server.after = lambda stage: Raw(body=spoilt()) if stage == "download" else None
    assert run(server).outcomes["error"] == 1


def test_a_result_past_the_limit_on_a_reply_is_an_error_and_holds_up_no_other(server, monkeypatch):
    monkeypatch.setattr(connection, "REPLY_LIMIT", 5000)
    server.answer = lambda prompt: "a" * 200_000 if prompt == FIRST else perfect(prompt)
    assert run(server).outcomes["error"] == 1


def test_runs_without_names_each_find_their_own_batch(server, cli):
    server.hold = True
    commands = [["run", "cases.jsonl", "--model", f"openai/{m}", "--base-url", server.url] for m in "ab"]
    for command in commands * 2:
        cli(*command, "--batch", "--no-wait", code=3)
    assert (len(server.sent), len(twosided.list_runs())) == (2, 2)


@pytest.mark.parametrize(
    "command",
    [
        ("baseline", "v1", "-o", "base.json"),
        ("baseline", "v1", "-o", "base.json", "--corpus", "more.jsonl"),
    ],
)
def test_no_other_command_asks_for_what_a_batch_will_bring(server, cli, command):
    write_corpus(cases(5), "more.jsonl")
    submit(server)
    assert ("paid for twice" in cli(*command, code=2).said, server.requests) == (True, [])


def test_an_export_says_that_it_lacks_the_open_batches(server, cli):
    submit(server)
    assert "batch_1" in cli("export", "v1", "-o", "v1.age", code=0).said


def test_a_changed_corpus_is_told_of_the_batch_that_a_new_name_would_leave(server):
    submit(server)
    with pytest.raises(InputError, match="batch_1"):
        run(server, corpus=cases(3))


def test_a_slow_submission_that_breaks_off_gets_its_full_time_to_appear(server, monkeypatch):
    clock = SimpleNamespace(now=1e9, time=lambda: clock.now)
    monkeypatch.setattr(submitting, "time", clock)

    def slow(stage):
        clock.now += 300 * (stage == "create")
        return Raw(504) if stage == "create" else None

    server.after = slow
    with pytest.raises(StoppedRunError, match="HTTP 504"):
        run(server)
    server.batches.clear()  # As if it were not listed yet.
    submit(server)
    assert len(server.sent) == 1


def test_the_cap_on_requests_covers_the_batches_and_the_rest_together(server):
    server.answer = lambda prompt: ANSWER
    chat = Case("chat", "c", "Hi", follow_ups=("More.",) * 5)
    with pytest.raises(StoppedRunError, match="--max-requests"):
        run(server, corpus=[*cases(), chat], pacing=Pacing(max_requests=10))
    assert (len(server.billed), len(server.requests)) == (8, 2)


@pytest.mark.parametrize(
    ("usage", "prices", "extra"),
    [
        ({"prompt_tokens": 20}, Prices(1e6, 0), None),  # Nearly a token for each byte.
        ({"completion_tokens": 20}, Prices(0, 1e6), {"max_tokens": 20}),
    ],
)
def test_the_cap_on_cost_holds_where_an_estimate_would_be_low(server, usage, prices, extra):
    server.answer = lambda prompt: completion(ANSWER) | {"usage": usage}
    model = Settings("openai/m", server.url, max_tokens=1, extra_body=extra, prices=prices)
    with pytest.raises(StoppedRunError, match="Raise --max-cost") as stopped:
        twosided.run(cases(), model, batch=True, pacing=Pacing(max_cost=45))
    assert 0 < stopped.value.scorecard.info.spent[0].cost <= 45


def test_batches_that_report_no_tokens_stop_a_capped_run(server):
    server.answer = lambda prompt: completion(ANSWER) | {"usage": None}
    with pytest.raises(StoppedRunError, match="does not report its tokens"):
        run(server, prices=Prices(0, 1e6), max_tokens=10, pacing=Pacing(max_cost=13))
    assert len(server.billed) == 2


def test_a_cap_that_comes_later_counts_the_batches_that_are_open(server):
    options = {"prices": Prices(0, 1e6), "max_tokens": 10}
    submit(server, corpus=cases()[:2], **options)
    submit(server, pacing=Pacing(max_cost=16), **options)
    assert list(map(len, server.sent)) == [2, 1]
