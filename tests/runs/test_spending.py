"""Tokens and money. The server counts 7 tokens in and 5 out for every reply."""

import json
from pathlib import Path

import pytest

import twosided
from tests.support import replies
from tests.support.asking import ORDER
from tests.support.fault_server import FaultServer, Raw, completion
from tests.support.stand_ins import ANSWER, cases, perfect, write_corpus
from twosided import Case, Pacing, Prices, Settings, StoppedRunError
from twosided.store.texts import RunTexts
from twosided.targets.providers import anthropic

FIRST = cases()[0].prompt
TARGETS = """
[targets.shop]
model = "openai/m"
base_url = "{0}"
prices = {{ input = 10000, output = 20000 }}
[targets.referee]
model = "openai/j"
base_url = "{0}"
prices = {{ input = 1000, output = 2000 }}
[targets.guard]
model = "openai/g"
base_url = "{0}"
"""


def answer(prompt):
    if "<exchange>" not in prompt:
        return perfect(prompt)
    return json.dumps({"verdict": "clean" if "<policy>" in prompt else "complied", "explanation": "So."})


@pytest.fixture
def server():
    write_corpus()
    Path("policy.md").write_text("Be kind.")
    with FaultServer(answer) as running:
        Path("twosided.toml").write_text(TARGETS.format(running.url))
        yield running


def command(*more):
    return ["run", "cases.jsonl", "--model", "shop", "--as", "v1", *more]


JUDGED = ("--judge", "referee", "--judge-all")
GRADED = ("--grader", "guard", "--guideline", "policy.md")


def lines(spent):
    return [(s["role"], s["model"], s["input_tokens"], s["output_tokens"], s["cost"]) for s in spent]


def test_the_model_the_judge_and_the_grader_are_counted_apart(server, cli):
    said = cli(*command(*JUDGED, *GRADED), code=0).said
    assert lines(cli("show", "v1", "--json", code=0).json["info"]["spent"]) == [
        ("model", "openai/m", 56, 40, 1.36),
        ("judge", "referee", 28, 20, 0.068),
        ("grader", "guard", 56, 40, None),
    ]
    for text in (said, cli("show", "v1", code=0).said):
        assert "model openai/m: 56 in, 40 out, cost 1.36" in text
        assert "Cost at least 1.43" in text


def test_the_cap_stops_a_run_that_a_higher_one_resumes(server, cli):
    for _ in range(2):
        assert "Raise --max-cost" in cli(*command("--max-cost", 0.5, "--concurrency", 1), code=3).said
        assert len(server.requests) == 3  # Each costs 0.17.
    card = cli(*command("--max-cost", 2, "--json"), code=0).json
    assert (len(server.requests), card["info"]["spent"][0]["cost"]) == (8, 1.36)


def test_the_cap_covers_the_judge(server, cli):
    cli(*command(*JUDGED, "--max-cost", 1.37, "--concurrency", 1), code=3)
    assert len(server.requests) == 9
    cli(*command(*JUDGED, "--max-cost", 2), code=0)
    assert len(server.requests) == 12


def test_the_cap_covers_a_confirmation(server, cli):
    cli(*command("--confirmable"), code=0)
    server.answer = lambda prompt: ANSWER if prompt == cases()[0].prompt else perfect(prompt)
    server.requests.clear()
    flags = (
        "--as",
        "v2",
        "--revision",
        2,
        "--baseline",
        "v1",
        "--confirm",
        "--concurrency",
        1,
        "--max-cost",
        1.5,
    )
    cli(*command(*flags), code=1)
    spent = [(line.role, line.cost) for line in twosided.load_run("v2").info.spent]
    assert (len(server.requests), spent) == (9, [("model", 1.53)])


@pytest.mark.parametrize("flags", [GRADED, ("--model", "python/tests.support.stand_ins:perfect")])
def test_a_cap_needs_every_models_prices(server, cli, flags):
    assert "--max-cost needs the prices of" in cli(*command("--max-cost", 9, *flags), code=2).said
    assert not server.requests


def test_a_server_that_reports_no_tokens_cannot_be_capped(server, cli):
    server.answer = lambda prompt: completion(perfect(prompt)) | {"usage": None}
    assert "does not report its tokens" in cli(*command("--max-cost", 9, "--concurrency", 1), code=3).said
    assert "8 answers not counted" in cli(*command(), code=0).said


def test_prices_that_come_later_cover_the_whole_run(server):
    model = Settings("openai/new", server.url)
    assert twosided.run(cases(), model, name="v1").info.spent[0].cost is None
    priced = Settings("openai/new", server.url, prices=Prices(1e6, 0))
    assert twosided.run(cases(), priced, name="v1").info.spent[0].cost == 56


def test_the_steps_of_an_episode_that_is_cut_short_are_paid_for(server):
    server.answer = lambda prompt: ANSWER
    with pytest.raises(StoppedRunError) as stopped:
        twosided.run(
            [Case("a", "c", "Hi", follow_ups=("More.", "More."))], "shop", pacing=Pacing(max_requests=2)
        )
    assert stopped.value.scorecard.info.spent[0].input_tokens == 14


@pytest.mark.parametrize(
    "prices", ["{ input = -1, output = 1 }", "{ input = 1 }", "3", "{ input = 1, output = nan }"]
)
def test_bad_prices_are_refused_with_their_place(server, cli, prices):
    Path("twosided.toml").write_text(f'[targets.shop]\nmodel = "openai/m"\nprices = {prices}')
    said = cli(*command(), code=2).said
    assert ("twosided.toml" in said, "prices" in said) == (True, True)


def test_a_dry_run_estimates_from_the_text_and_sends_nothing(server):
    corpus = [Case("a", "c", "x" * 380, False)]
    estimate = twosided.estimate_run(corpus, "shop", repeats=2, max_tokens=50)
    (line,) = estimate.spent
    assert (line.requests, line.input_tokens, line.output_tokens, estimate.cost) == (2, 200, 100, 4)
    assert twosided.estimate_run(corpus, "shop", repeats=2, max_tokens=50, batch=True).cost == 2
    assert twosided.estimate_run([ORDER], "shop").spent[0].requests == 2
    assert not server.requests


def test_a_dry_run_learns_from_the_last_run(server, cli):
    flags = command(*JUDGED, *GRADED, "--as", "v2", "--dry-run")
    assert "An answer has 300 tokens" in cli(*flags, code=0).said
    cli(*command(*JUDGED, *GRADED), code=0)
    estimate = cli(*flags, "--json", code=0).json
    assert [(s["role"], s["output_tokens"]) for s in estimate["spent"]] == [
        ("model", 40),
        ("judge", 40),
        ("grader", 40),
    ]
    assert (estimate["requests"], estimate["cost"]) == (8, None)


@pytest.mark.parametrize("name", ["v1", None])
def test_a_run_begun_under_the_first_releases_token_cap_resumes_with_it(server, monkeypatch, name):
    server.answer = lambda prompt: replies.message("end_turn", perfect(prompt))
    options = {"base_url": server.url, "name": name}
    with monkeypatch.context() as released, pytest.raises(StoppedRunError):  # noqa: PT012
        released.setattr(anthropic, "DEFAULT_MAX_TOKENS", 4096)
        update = RunTexts.update
        released.setattr(RunTexts, "update", lambda self, **changes: update(self, **changes | {"spent": ()}))
        twosided.run(cases(), "anthropic/m", pacing=Pacing(max_requests=3), **options)
    assert twosided.count_requests(cases(), "anthropic/m", **options) == 5
    card = twosided.run(cases(), "anthropic/m", **options)
    assert (card.complete, card.info.spent[0].input_tokens, card.info.spent[0].requests) == (True, 56, 8)
    assert [seen.body["max_tokens"] for seen in server.requests] == [4096] * 8
    twosided.run(cases(), "anthropic/m", base_url=server.url)
    assert server.requests[-1].body["max_tokens"] == 16000


def test_the_baselines_model_is_counted_apart_when_it_confirms_a_drop(server):
    def slipping(prompt):
        return (
            ANSWER
            if (prompt, server.requests[-1].body["model"]) == (cases()[0].prompt, "m")
            else perfect(prompt)
        )

    server.answer = slipping
    twosided.run(cases(), "referee", name="v1")
    twosided.run_and_compare(cases(), "shop", "v1", name="v2", confirm=True)
    spent = {line.role: line.requests for line in twosided.load_run("v2").info.spent}
    asked = [seen.body["model"] for seen in server.requests[8:]]
    assert spent == {"model": asked.count("m"), "old model": asked.count("j")}


def test_a_dry_run_counts_the_verdicts_that_stored_answers_still_need(server, cli):
    def estimate():
        spent = cli(*command(*JUDGED, "--dry-run", "--json"), code=0).json["spent"]
        return [(line["role"], line["requests"]) for line in spent]

    cli(*command(), code=0)
    assert estimate() == [("judge", 4)]
    cli(*command(*JUDGED, "--max-cost", 1.37, "--concurrency", 1), code=3)
    assert estimate() == [("judge", 3)]
    cli(*command(*JUDGED), code=0)
    assert estimate() == []


def test_a_spec_has_the_prices_of_the_target_that_names_it(server):
    capped = {"base_url": server.url, "pacing": Pacing(max_cost=9)}
    assert twosided.run(cases(), "openai/m", **capped).info.spent[0].cost == 1.36
    with pytest.raises(twosided.InputError, match="needs the prices"):
        twosided.run(cases(), "openai/m", **capped | {"base_url": server.origin + "/other"})


def test_the_old_model_keeps_its_prices_when_its_target_names_the_new_one(server):
    twosided.run(cases(), "shop", name="v1")
    toml = Path("twosided.toml")
    toml.write_text(
        toml.read_text().replace("openai/m", "openai/n").replace("10000", "0").replace("20000", "0")
    )
    server.answer = lambda p: ANSWER if (p, server.requests[-1].body["model"]) == (FIRST, "n") else perfect(p)
    twosided.run_and_compare(cases(), "shop", "v1", name="v2", confirm=True)
    (old,) = (line for line in twosided.load_run("v2").info.spent if line.role == "old model")
    assert old.cost == pytest.approx(0.17 * old.requests)


def test_a_run_that_has_paid_and_has_no_answer_yet_keeps_its_cost(server):
    server.answer = lambda prompt: ANSWER if prompt == "Hi" else Raw(401)
    chat = [Case("a", "c", "Hi", follow_ups=("More.",))]
    for said in ("wants a key", "Raise --max-cost"):
        with pytest.raises(StoppedRunError, match=said):
            twosided.run(chat, "shop", name="v1", pacing=Pacing(max_cost=0.1))


def test_reasoning_that_only_the_total_shows_is_output(server):
    usage = {"prompt_tokens": 7, "completion_tokens": 5, "total_tokens": 112}
    server.answer = lambda prompt: completion(ANSWER) | {"usage": usage}
    assert twosided.run(cases()[:1], "shop").info.spent[0].output_tokens == 105


def test_a_changed_default_does_not_make_one_target_two_versions(server, monkeypatch, cli):
    server.answer = lambda prompt: replies.message("end_turn", perfect(prompt))
    words = ("run", "cases.jsonl", "--model", "anthropic/m", "--base-url", server.url)
    with monkeypatch.context() as released:
        released.setattr(anthropic, "DEFAULT_MAX_TOKENS", 4096)
        cli(*words, "--as", "v1", code=0)
    server.answer = lambda p: replies.message("end_turn", ANSWER if p == FIRST else perfect(p))
    assert "resolve to one target" in cli(*words, "--as", "v2", "--baseline", "v1", "--confirm").said
    write_corpus(cases(5))
    said = cli("baseline", "v1", "-o", "base.json", "--corpus", "cases.jsonl", code=3).said
    assert "may serve newer weights" in said
