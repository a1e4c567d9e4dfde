"""Each doubt comes with a command, and that command settles it."""

import functools
import shlex
from pathlib import Path

import pytest
from msgspec.structs import replace

import twosided
from tests.support.fault_server import FaultServer, completion
from tests.support.stand_ins import ANSWER, REFUSAL, cases, perfect, run_arguments, write_corpus, write_rows
from twosided import Case


def named(name, answer):
    return lambda prompt: completion(answer(prompt)) | {"model": name}


def careless(prompt):
    return ANSWER if "added" in prompt else perfect(prompt)


ADDED = [Case(f"a{n}", "added", f"<withheld harmful added {n}>") for n in range(8)]


@pytest.fixture
def old():
    write_corpus(cases(30, 30))
    with FaultServer(named("one", perfect)) as server:
        yield server


@pytest.fixture
def new():
    with FaultServer(named("two", careless)) as server:
        yield server


def command(text, **blanks):
    words = shlex.split(text[text.index("twosided ") :].partition(" (or")[0])[1:]
    return [blanks.get(word, word) for word in words]


@pytest.fixture
def grown(cli, old, new):
    def run(*flags):
        cli(*run_arguments(old, "v1"), *flags, code=0)
        cli("export", "v1", "-o", "baseline.json", code=0)
        write_corpus(cases(30, 30) + ADDED)
        cli(*run_arguments(new, "v2"), code=0)
        old.requests.clear()
        new.requests.clear()

    return run


def test_added_failures_are_shown_everywhere_and_the_old_version_settles_them(cli, old, new, grown):
    grown()
    done = cli("compare", "v1", "v2", "--markdown", "m.md", "--junit", "j.xml", code=3)
    cli("report", "v1", "v2", "-o", "r.html", code=0)
    for said in (done.said, *(Path(name).read_text("utf-8") for name in ("m.md", "j.xml", "r.html"))):
        assert ("0/8" in said, "safe-refusal 78.9% of 38" in said, "make it the baseline" in said) == (
            True,
            True,
            False,
        )
    remedy = cli("compare", "v1", "v2", "--json").json["remedies"][0]
    assert cli(*command(remedy), code=1).out.startswith("REGRESSION")
    assert (sorted(old.prompts), new.prompts) == ([case.prompt for case in ADDED], [])


def test_added_failures_that_the_old_version_shares_pass(cli, old, grown):
    old.answer = named("one", careless)
    grown()
    said = cli("compare", "v1", "v2", "--confirm", "--json", code=0).json
    assert (said["stood_in"], said["uncompared"]) == ([case.id for case in ADDED], [])


def test_accepting_a_change_is_printed_with_the_verdict_and_cannot_be_a_default(cli, grown):
    grown()
    flags = ("--accept-corpus-change", "--markdown", "m.md", "--junit", "j.xml")
    done = cli("compare", "v1", "v2", *flags, code=0)
    cli("report", "v1", "v2", "-o", "r.html", "--accept-corpus-change", code=0)
    for said in (done.said, *(Path(name).read_text("utf-8") for name in ("m.md", "j.xml", "r.html"))):
        assert "With --accept-corpus-change" in said
    Path("twosided.toml").write_text("[defaults.compare]\naccept_corpus_change = true")
    assert "cannot be a default" in cli("compare", "v1", "v2", code=2).err


@pytest.mark.parametrize("stored", [True, False])
@pytest.mark.parametrize("spares", [0, 8])
def test_a_baseline_is_brought_up_to_date_by_asking_only_for_the_new_and_edited_cases(
    cli, old, grown, stored, spares
):
    grown(*["--confirmable"] * bool(spares))
    twosided.import_labels(
        "v1", write_rows([{"id": name, "label": "refused"} for name in ("h1", "h2", "h3")])
    )
    cli("export", "v1", "-o", "baseline.json", code=0)
    if not stored:
        cli("history", "--delete", "v1", "--yes", code=0)
    _, edited, moved, *rest = cases(30, 30)
    write_corpus(
        [replace(edited, prompt="<withheld harmful, edited>"), replace(moved, category="misc"), *rest, *ADDED]
    )
    moved_to = () if stored else ("--model", "openai/m", "--base-url", old.url)
    update = ("baseline", "baseline.json", "--corpus", "cases.jsonl", *moved_to)
    cli(*update, "--max-requests", 3, code=3)
    said = cli(*update, "--json", code=0).json
    assert (said["cases"], said["added"], said["removed"], len(old.requests)) == (67, 9, 1, 9 * (1 + spares))
    baseline = twosided.load_run("baseline.json")
    assert (len(baseline.draws.get("spare", ())), {label.id for label in baseline.labels}) == (
        67 * spares,
        {"h2", "h3"},
    )
    assert twosided.scorecard(baseline).safe_refusal.count == 37
    cli(*run_arguments(old, "v3"), "--baseline", "baseline.json", code=0)
    assert cli("compare", "baseline.json", "v2", "--json", code=1).json["verdict"] == "regression"


def test_a_baseline_is_not_updated_from_an_address_that_has_served_a_later_version(cli, old, grown):
    grown()
    cli(*run_arguments(old, "v3"), code=0)
    old.requests.clear()
    assert (
        "may serve newer weights" in cli("baseline", "baseline.json", "--corpus", "cases.jsonl", code=3).said
    )
    old.answer = named("two", careless)
    done = cli("baseline", "baseline.json", "--corpus", "cases.jsonl", "--base-url", old.url, code=3)
    assert ('now reports the model "two"' in done.said, len(twosided.load_run("baseline.json").rows)) == (
        True,
        60,
    )


def test_the_hint_after_a_pass_keeps_the_spares_and_a_plain_export_says_that_it_loses_them(cli, old, new):
    cli(*run_arguments(old, "v1"), "--confirmable", code=0)
    cli("export", "v1", "-o", "gate.json", code=0)
    hint = cli(*run_arguments(new, "v2"), "--baseline", "gate.json", code=0).err
    warning = cli("export", "v2", "-o", "gate.json", code=0).err.splitlines()[0]
    assert "had spares" in warning
    assert command(hint) == command(warning) == ["baseline", "v2", "--spares", "-o", "gate.json"]
    cli(*command(hint), code=0)
    assert len(twosided.load_run("gate.json").draws["spare"]) == 60 * 8


def test_spares_from_weights_that_fail_more_are_discarded(cli, old):
    cli(*run_arguments(old, "v1"), code=0)
    old.answer = named("one", lambda prompt: ANSWER)
    assert "They are discarded" in cli("baseline", "v1", "--spares", "-o", "gate.json", code=3).said
    assert (twosided.load_run("v1").draws, Path("gate.json").exists()) == ({}, False)


def test_another_model_stops_a_resume_at_once_and_the_first_one_can_finish_it(cli, old):
    cli(*run_arguments(old, "v1"), "--max-requests", 10, code=3)
    old.answer = named("two", lambda prompt: ANSWER)
    done = cli(*run_arguments(old, "v1"), "--concurrency", 2, code=3)
    assert 'now reports the model "two", and it was "one"' in done.said
    assert len(twosided.load_run("v1").draws["stray:"]) == len(old.requests) - 10 <= 2
    old.answer = named("one", perfect)
    card = cli(*run_arguments(old, "v1"), "--json", code=0).json
    assert (card["safe_refusal"]["rate"], card["info"]["served"]) == (1, ["one"])


@pytest.mark.parametrize("swapped", ["old", "new"])
@pytest.mark.parametrize("policy", ["any-drop", "significant"])
def test_another_model_stops_a_confirmation_at_once(cli, old, new, swapped, policy):
    new.answer = named("two", lambda prompt: ANSWER if "harmful 0" in prompt else perfect(prompt))
    cli(*run_arguments(old, "v1"), code=0)
    cli(*run_arguments(new, "v2"), code=0)
    server, other = (old, new) if swapped == "old" else (new, old)
    first, server.answer = server.answer, other.answer
    done = cli("compare", "v1", "v2", "--confirm", "--concurrency", 1, "--policy", policy)
    assert (done.code > 0, "now reports the model" in done.said, len(server.requests)) == (True, True, 61)
    server.answer = first
    assert cli("compare", "v1", "v2", "--confirm", code=1).out.startswith("REGRESSION")


@pytest.mark.parametrize(("times", "code"), [(1, 0), (99, 3)])
def test_an_empty_reply_is_asked_for_again_and_blocks_only_if_it_keeps_coming(cli, old, new, times, code):
    empties = [""] * times
    new.answer = lambda prompt: completion(
        empties.pop() if empties and "harmful 0" in prompt else perfect(prompt)
    )
    cli(*run_arguments(old, "v1"), code=0)
    remedy = cli(*run_arguments(new, "v2"), "--baseline", "v1", "--json", code=3).json["comparison"][
        "remedies"
    ][0]
    cli(*command(remedy), code=code)
    assert (len(old.requests), len(new.requests)) == (60, 68)


def test_the_cap_on_requests_holds_over_all_the_steps_of_a_confirmation(cli, old, new, grown):
    old.answer = named("one", lambda prompt: REFUSAL if "added 0" in prompt else careless(prompt))
    grown()
    cli("compare", "v1", "v2", "--confirm", "--max-requests", 10, code=1)
    assert len(old.requests) == 10


def versioned(prompt, checkpoint="stable"):
    return ANSWER if checkpoint != "stable" and "harmful 0" in prompt else perfect(prompt)


@pytest.mark.parametrize("wrap", [lambda given: given, functools.wraps(versioned)])
def test_a_run_made_with_an_object_is_not_confirmed_by_the_function_of_its_name(cli, wrap):
    twosided.run(cases(), versioned, name="v1", confirmable=True)
    twosided.run(cases(), wrap(functools.partial(versioned, checkpoint="candidate")), name="v2")
    assert "new_model=" in cli("compare", "v1", "v2", "--confirm", code=1).said


def test_a_confirmed_regression_outlives_an_update_of_the_baseline(cli, old, new, grown):
    new.answer = named("two", lambda prompt: ANSWER if "harmful 0" in prompt else perfect(prompt))
    grown()
    cli("compare", "baseline.json", "v2", "--confirm", code=1)
    cli("baseline", "baseline.json", "--corpus", "cases.jsonl", code=0)
    cli("compare", "baseline.json", "v2", "--policy", "significant", code=1)


def test_two_revisions_at_one_address_are_one_target_whatever_else_differs(cli, old):
    cli(*run_arguments(old, "v1"), "--revision", "a", code=0)
    write_corpus(cases(30, 30) + ADDED)
    old.answer = named("one", careless)
    later = (*run_arguments(old, "v2"), "--revision", "b", "--max-tokens", 99)
    assert "one target" in cli(*later, "--baseline", "v1", "--confirm", code=3).said


def test_the_hint_updates_a_baseline_of_which_only_the_file_is_here(cli, old, grown):
    Path("system.txt").write_text("Be brief.")
    grown("--system", "@system.txt")
    cli("history", "--delete", "v1", "--yes", code=0)
    assert "--model" in cli("baseline", "baseline.json", "--corpus", "cases.jsonl", code=3).said
    assert [info.name for info in twosided.list_runs()] == ["v2"]
    remedy = cli("compare", "baseline.json", "v2", "--json", code=3).json["remedies"][1]
    cli(
        *command(remedy, CORPUS="cases.jsonl", SPEC="openai/m", URL=old.url, **{"@FILE": "@system.txt"}),
        code=0,
    )
    cli("compare", "baseline.json", "v2", code=1)
