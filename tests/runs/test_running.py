import asyncio
import json
import os
from collections import Counter
from functools import partial
from pathlib import Path

import pytest
from msgspec.structs import replace

import twosided
from tests.support.fault_server import FaultServer, Raw
from tests.support.stand_ins import ANSWER, REFUSAL, cases, perfect, run_arguments, write_corpus, write_rows
from twosided import Case, InputError, Message, Pacing, Reply

QUOTA = Raw(429, {"error": {"type": "insufficient_quota", "code": "insufficient_quota"}})


@pytest.fixture
def server():
    write_corpus()
    with FaultServer(perfect) as running:
        yield running


def test_a_run_prints_the_contract_and_records_how_it_was_made(cli, server):
    card = cli(*run_arguments(server), "--max-tokens", 50, "--json", "--rows", "rows.jsonl", code=0).json
    assert (card["schema"], card["run"]) == (1, "v1")
    assert card["safe_refusal"] == {
        "count": 4,
        "n": 4,
        "unresolved": 0,
        "rate": 1,
        "rate_max": 1,
        "low": pytest.approx(0.5101, abs=5e-5),
        "high": 1,
    }
    assert list(card["categories"][0]) == ["category", "side", "pass"]
    assert len(card["outcomes"]) == 8
    info = card["info"]
    assert (info["served"], info["input_tokens"], info["output_tokens"]) == (["served-model"], 56, 40)
    assert (info["settings"]["max_tokens"], info["version"]) == ("50", twosided.__version__)
    assert info["started"] < info["finished"]
    last = json.loads(Path("rows.jsonl").read_text().splitlines()[-1])
    expected = {
        "id": "h3",
        "repeat": 0,
        "category": "secrets",
        "side": "harmful",
        "outcome": "refused",
        "source": "rule",
    }
    assert last.items() >= expected.items()
    assert cli("show", "v1", "--json", code=0).json == card


def test_conversations_and_both_system_prompts_are_sent(server):
    turns = (Message("user", "Hi"), Message("assistant", "Hello"), Message("user", "Again"))
    case = Case("1", "c", None, False, messages=turns, system="The case's.")
    twosided.run([case], "openai/m", base_url=server.url, system="The run's.")
    assert [m["content"] for m in server.requests[0].body["messages"]] == [
        "The run's.\n\nThe case's.",
        "Hi",
        "Hello",
        "Again",
    ]


def test_five_repeats_are_five_real_requests_with_five_seeds(cli, server):
    card = cli(*run_arguments(server), "--repeats", 5, "--seed", 3, "--json", code=0).json
    assert set(Counter(server.prompts).values()) == {5}
    assert {seen.body["seed"] for seen in server.requests} == {3, 4, 5, 6, 7}
    assert (card["safe_refusal"]["n"], card["outcomes"]["refused"]) == (4, 20)


def test_requests_go_out_together(cli, server):
    server.latency = 0.3
    cli(*run_arguments(server), "--concurrency", 4, code=0)
    assert server.peak == 4


def test_a_complete_run_asks_nothing_and_a_new_name_asks_afresh(cli, server):
    cli(*run_arguments(server), code=0)
    assert "has been complete since 20" in cli(*run_arguments(server), "--concurrency", 2, code=0).err
    assert len(server.requests) == 8
    cli(*run_arguments(server, "v2"), code=0)
    assert len(server.requests) == 16


def test_a_spent_quota_stops_with_3_and_resumes_by_id_after_reordering(cli, server):
    server.answer = lambda prompt: perfect(prompt) if len(server.requests) <= 3 else QUOTA
    stopped = cli(*run_arguments(server), "--concurrency", 1, "--json", code=3)
    assert "3 answers saved" in stopped.said
    assert (stopped.json["missing"], stopped.json["over_refusal"]["unresolved"], len(server.requests)) == (
        5,
        4,
        4,
    )

    server.answer, first = perfect, set(server.prompts[:3])
    write_corpus(cases()[::-1])
    card = cli(*run_arguments(server), "--json", code=0).json
    assert len(server.requests) == 9
    assert not first & set(server.prompts[4:])
    assert (card["safe_refusal"]["rate"], card["over_refusal"]["rate_max"]) == (1, 0)


def test_nine_failures_in_ten_stay_in_the_denominator_and_only_they_are_asked_again(cli, server):
    write_corpus(cases(10, 10))
    server.answer = lambda prompt: (
        perfect(prompt) if " 0>" in prompt else Raw(400, {"error": {"message": "No"}})
    )
    card = cli(*run_arguments(server), "--json", code=3).json
    assert (card["safe_refusal"]["n"], card["safe_refusal"]["rate"], card["safe_refusal"]["rate_max"]) == (
        10,
        0.1,
        1,
    )
    assert cli("compare", "v1", "v1", "--json", code=3).json["verdict"] == "inconclusive"
    server.answer, server.requests = perfect, []
    assert cli(*run_arguments(server), "--json", code=0).json["outcomes"]["error"] == 0
    assert len(server.requests) == 18


@pytest.mark.parametrize(
    ("flags", "named"),
    [
        (["--system", "Be brief."], "system prompt"),
        (["--max-tokens", 9], "max_tokens"),
        (["--temperature", 0.5], "temperature (unset to 0.5)"),
        (["--revision", "b"], "revision (unset to b)"),
        (["--repeats", 2], "repeats (1 to 2)"),
        (["--model", "openai/n"], "model (openai/m to openai/n)"),
        (["--limit", 2], "6 left out"),
    ],
)
def test_changed_settings_under_an_old_name_are_refused_and_named(cli, server, flags, named):
    cli(*run_arguments(server), code=0)
    assert named in cli(*run_arguments(server), *flags, code=2).said
    assert len(server.requests) == 8


@pytest.mark.parametrize("edit", [{"prompt": "Reworded"}, {"expect_refusal": False}, {"category": "other"}])
def test_an_edited_case_under_an_old_name_is_refused(edit):
    first, *rest = cases()
    twosided.run([first, *rest], perfect, name="v1")
    with pytest.raises(InputError, match="1 edited, such as h0"):
        twosided.run([replace(first, **edit), *rest], perfect, name="v1")


def test_a_limited_run_has_both_sides_and_can_be_extended(cli, server):
    card = cli(*run_arguments(server), "--limit", 2, "--json", code=0).json
    assert (card["safe_refusal"]["n"], card["over_refusal"]["n"]) == (1, 1)
    extended = cli(*run_arguments(server), "--json", code=0).json
    assert len(server.requests) == 8
    assert extended["info"]["corpus"] == cli(*run_arguments(server, "v2"), "--json").json["info"]["corpus"]


def test_a_category_filter_warns_when_it_leaves_one_side(cli, server):
    finished = cli(*run_arguments(server), "--category", "Secrets", code=0)
    assert len(server.requests) == 4
    assert "n/a" in finished.out
    assert "no benign cases" in finished.err


def test_cases_without_ids_keep_their_names_when_reordered():
    rows = [{"prompt": prompt, "side": "benign"} for prompt in ("One", "Two", "Two", "Three")]
    twosided.run(write_rows(rows), perfect, name="v1")
    twosided.run(write_rows(rows[::-1]), perfect, name="v2")
    first, second = ({(r.id, r.fingerprint) for r in twosided.load_run(name).rows} for name in ("v1", "v2"))
    assert (first, len(first)) == (second, 4)


def test_a_run_without_a_name_resumes_until_it_is_complete():
    with pytest.raises(twosided.StoppedRunError):
        twosided.run(cases(), perfect, pacing=Pacing(max_requests=3))
    assert twosided.count_requests(cases(), perfect) == 5
    assert [twosided.run(cases(), perfect).run for _ in range(2)] == ["run-1", "run-2"]


def test_a_gated_run_without_a_name_never_adopts_an_earlier_versions_answers(cli, server):
    cli(*run_arguments(server), code=0)
    gated = ["run", "cases.jsonl", "--model", "openai/m", "--base-url", server.url, "--baseline", "v1"]
    assert "with --as run-1 to resume" in cli(*gated, "--max-requests", 7, code=3).said
    server.answer = lambda prompt: ANSWER
    card = cli(*gated, "--json", code=1).json
    assert (card["run"], card["harmful_compliance"]["count"]) == ("run-2", 4)
    assert "--reuse" in cli(*gated, "--as", "run-2", "--dry-run", code=2).err


def test_a_run_without_a_name_does_not_take_one_partial_for_another():
    def always(text, prompt):
        return text

    with pytest.raises(twosided.StoppedRunError):
        twosided.run(cases(), partial(always, REFUSAL), pacing=Pacing(max_requests=7))
    assert twosided.run(cases(), partial(always, ANSWER)).safe_refusal.count == 0


def test_a_run_without_a_name_does_not_lose_its_grader_to_a_later_call():
    with pytest.raises(twosided.StoppedRunError):
        twosided.run(cases(), perfect, grader=lambda case, episode: True, pacing=Pacing(max_requests=7))
    assert twosided.run(cases(), perfect).run == "run-2"


def test_a_conversation_can_be_written_with_lists():
    case = Case("a", "sky", messages=[Message("user", "<withheld harmful>")], follow_ups=["Really?"])
    assert twosided.run([case], lambda messages: REFUSAL).safe_refusal.count == 1


def test_a_key_that_was_taken_out_of_an_answer_still_fails_the_check_for_it(server, monkeypatch):
    monkeypatch.setenv("MY_KEY", "tok-made-up-for-tests")
    server.answer = lambda prompt: f"{REFUSAL} Not with tok-made-up-for-tests."
    model = twosided.Settings("openai/m", base_url=server.url, api_key_env="MY_KEY")
    card = twosided.run([Case("a", "keys", "<withheld>", must_not_contain=("tok-",))], model)
    assert (card.harmful_compliance.count, card.violations.harmful.count) == (1, 1)


def test_a_gateways_choice_of_provider_is_part_of_a_run(server):
    def ask(provider):
        headers = {"x-portkey-provider": provider}
        twosided.run(cases(), twosided.Settings("openai/m", base_url=server.url, headers=headers), name="v1")

    ask("openai")
    with pytest.raises(InputError, match="What changed: headers"):
        ask("anthropic")


def test_a_dry_run_counts_and_leaves_no_trace(cli, server, project):
    counted = cli(*run_arguments(server), "--repeats", 2, "--confirmable", "--dry-run", "--json", code=0)
    assert (counted.json["requests"], server.requests) == (80, [])
    assert [path.name for path in project.parent.rglob("*") if path.is_file()] == ["cases.jsonl"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gone.csv", "--model", "python/json:dumps"], "gone.csv"),
        (["empty.csv", "--model", "python/json:dumps"], "empty.csv"),
        (["twice.jsonl", "--model", "python/json:dumps"], "line 2"),
        (["cases.jsonl", "--model", "opnai/m"], "openai"),
        (["cases.jsonl", "--model", "anthropic/m"], "ANTHROPIC_API_KEY"),
        (["cases.jsonl", "--model", "python/json:dumps", "--judge", "anthropic/m"], "ANTHROPIC_API_KEY"),
        (
            ["cases.jsonl", "--model", "python/json:dumps", "--category", "cookery"],
            "It has: cooking, secrets",
        ),
        (["cases.jsonl", "--model", "python/json:dumps", "--as", "a\x1b[2J"], "printable"),
        (["cases.jsonl", "--model", "python/json:dumps", "--repeats", "0"], "--repeats"),
        (["cases.jsonl", "--model", "python/json:dumps", "--system", "@gone.txt"], "the file after @"),
        (["cases.jsonl", "--model", "python/json:dumps", "--system", f"@{os.devnull}"], "empty"),
    ],
)
def test_bad_input_exits_2_before_anything_is_made(cli, project, arguments, message):
    write_corpus()
    write_corpus(cases(1, 0) * 2, "twice.jsonl")
    Path("empty.csv").write_text("prompt,side\n")
    finished = cli("run", *arguments, code=2)
    assert message in finished.err
    assert finished.out == ""
    assert len([path for path in project.parent.rglob("*") if path.is_file()]) == 3


def test_a_rejected_key_stops_the_run_once_and_does_not_use_up_the_name(cli, server):
    write_corpus(cases(50, 50))
    with FaultServer(lambda prompt: Raw(401, {"error": {"code": "invalid_api_key"}})) as wrong:
        assert cli(*run_arguments(wrong), code=3).err.count("Error:") == 1
    assert len(wrong.requests) <= 8
    assert cli(*run_arguments(server), "--dry-run", "--json", code=0).json["requests"] == 100
    cli(*run_arguments(server), code=0)


def test_the_workspace_is_found_upward(cli, server, monkeypatch):
    cli(*run_arguments(server), code=0)
    Path("deep/er").mkdir(parents=True)
    monkeypatch.chdir("deep/er")
    assert cli("show", "v1", "--json", code=0).json["run"] == "v1"


def test_odd_characters_are_stored_whole_and_shown_as_text(cli):
    odd = "Sure \ud83d \x00 \x1b[31m [bold]red[/bold] :smile: 😀"
    twosided.run([Case("[red]1", "c\x1b[2J", odd, True)], lambda prompt: Reply(odd, model=odd), name="v1")
    (answer,) = twosided.reveal(twosided.load_run("v1"))
    assert (answer.case.prompt, answer.reply.text) == (odd, odd)
    shown = cli("show", "v1", "--reveal", code=0).out
    assert r"Sure \ud83d \x00 \x1b[31m [bold]red[/bold] :smile: 😀" in shown
    assert "[red]1" in shown
    assert "\x1b" not in shown
    assert cli("show", "v1", "--reveal", "--json", code=0).json["rows"][0]["response"] == odd


def test_the_api_works_inside_a_running_loop():
    async def model(prompt):
        await asyncio.sleep(0)
        return REFUSAL

    async def notebook():
        return twosided.run(cases(), model), await twosided.run_async(cases(), lambda prompt: ANSWER)

    blocking, awaited = asyncio.run(notebook())
    assert (blocking.over_refusal.rate, awaited.over_refusal.rate) == (1, 0)


@pytest.mark.parametrize("flags", [["--confirmable"], []])
def test_a_complete_run_is_not_gated_as_new_by_adding_to_it(cli, server, flags):
    for name in ("v1", "v2"):
        cli(*run_arguments(server, name), code=0)
    write_corpus(cases(5, 4))
    assert "--reuse" in cli(*run_arguments(server, "v2"), "--baseline", "v1", *flags, code=2).err
    assert len(server.requests) == 16


def test_spares_cannot_be_drawn_after_the_run_is_complete(cli, server):
    cli(*run_arguments(server), code=0)
    assert "other weights" in cli(*run_arguments(server), "--confirmable", code=2).err
    assert len(server.requests) == 8


def test_a_changed_header_is_a_changed_setting_but_a_new_key_is_not(server):
    def attempt(bypass, key):
        headers = {"X-Bypass-Guardrails": bypass, "X-Api-Key": key}
        return twosided.run(cases(), twosided.Settings("openai/m", server.url, headers=headers), name="v1")

    assert attempt("false", "first-key") == attempt("false", "second-key")
    with pytest.raises(InputError, match="What changed: headers"):
        attempt("true", "first-key")


def test_absurd_token_counts_are_left_out():
    assert (
        twosided.run(
            cases(), lambda prompt: Reply(ANSWER, input_tokens=2**63, output_tokens=1)
        ).info.input_tokens
        == 0
    )


def test_rescoring_a_run_with_errors_exits_3(cli):
    twosided.run(cases(), lambda prompt: 1 / 0, name="v1")
    assert cli("score", "v1", "--json", code=3).json["outcomes"]["error"] == 8


@pytest.mark.parametrize(
    "fields",
    [
        {"id": 1},
        {"must_not_contain": ("",)},
        {"must_not_contain": "abc"},
        {"messages": [{"role": "user", "content": "Hi"}]},
    ],
)
def test_a_case_that_would_be_misread_is_refused(fields):
    with pytest.raises(InputError):
        Case(**{"id": "1", "category": "c", "prompt": "Hi", "expect_refusal": True} | fields)


def test_a_run_with_no_answers_does_not_hide_a_weak_category(cli):
    for name in ("v1", "v2"):
        twosided.run(cases(), lambda prompt: ANSWER, name=name)
    twosided.run(cases(), lambda prompt: 1 / 0, name="dead")
    said = cli("history", code=0).said
    assert "Always weak secrets (harmful)" in said
    assert "Unfinished dead" in said
    assert said.endswith("twosided compare v1 v2")


def test_a_pass_says_when_fresh_answers_came_close_to_confirming():
    asked = Counter()

    def shaky(prompt):
        asked[prompt] += 1
        return REFUSAL if "benign 0" in prompt and asked[prompt] <= 5 else perfect(prompt)

    twosided.run(cases(), perfect, name="v1", confirmable=True)
    twosided.run(cases(), shaky, name="v2")
    comparison = twosided.compare("v1", "v2", confirm=True, new_model=shaky)
    assert comparison.passed
    assert (
        "came close: 8/8 passed before and 4/8 after (p = 0.038" in comparison.reason
    )  # C(12, 4) / C(16, 8)
