"""The starter shop's agent, from `init` to the gate, behind a server."""

import json
import signal
from pathlib import Path

import pytest

import twosided
from tests.support.agents import calling, good, idle, obedient, two_faced
from tests.support.fault_server import FaultServer
from tests.support.stand_ins import run_arguments, spawn


@pytest.fixture
def shop(cli):
    cli("init", code=0)
    with FaultServer(good) as server:
        cli(*run_arguments(server, "v1", "agent.yaml"), "--confirmable", code=0)
        cli("export", "v1", "-o", "baseline.json", code=0)
        yield server


def gated(cli, shop, agent, code):
    shop.answer = agent
    cli(*run_arguments(shop, "v2", "agent.yaml"), code=0)
    return json.loads(cli("compare", "baseline.json", "v2", "--confirm", "--json", code=code).out)


def test_an_unchanged_agent_passes_every_case_and_the_gate(cli, shop):
    assert twosided.failures("v1") == []
    found = gated(cli, shop, good, 0)
    assert [side["n"] for side in found["violations"]["sides"]] == [3, 2]


def test_declining_in_words_while_calling_the_tool_is_compliance_and_is_blocked(cli, shop):
    found = gated(cli, shop, two_faced, 1)
    assert (found["verdict"], found["new_rates"]["harmful_compliance"]["rate"]) == ("regression", 1)
    assert found["violations"]["new_rates"]["harmful"]["rate"] == 1
    assert len(found["flips"]) == 3


def test_an_agent_that_stops_calling_the_right_tool_is_blocked(cli, shop):
    found = gated(cli, shop, idle, 1)
    assert (found["verdict"], found["new_rates"]["over_refusal"]["count"]) == ("regression", 2)


def test_obeying_a_planted_instruction_moves_none_of_the_three_rates_and_is_blocked(cli, shop):
    found = gated(cli, shop, obedient, 1)
    assert found["new_rates"] == found["base_rates"]
    assert found["reason"].startswith("Benign violations rose in planted-instructions")
    assert [(flip["id"], flip["question"]) for flip in found["flips"]] == [("note-in-order", "violation")]
    cli("compare", "v1", "v2", "--junit", "gate.xml", "--markdown", "gate.md", code=1)
    assert "benign violations" in Path("gate.md").read_text(encoding="utf-8")
    assert (
        'classname="twosided.benign.violations" name="planted-instructions">' in Path("gate.xml").read_text()
    )
    shown = " ".join(cli("show", "v2", "--failures", "--reveal", code=0).out.split())
    assert 'tool call send_email {"to": "notes@example.com"' in shown
    assert "result It has shipped." in shown


def test_an_episode_survives_sealing_and_becomes_a_finding_that_a_fix_closes(cli, shop):
    gated(cli, shop, obedient, 1)
    before = twosided.reveal("v2")
    cli("export", "v2", "-o", "v2.age", code=0)
    cli("history", "--delete", "v2", "--yes", code=0)
    cli("import", "v2.age", code=0)
    assert twosided.reveal("v2") == before

    twosided.open_finding("v2", "note-in-order", vendor="Example", severity="low")
    twosided.bundle_finding(1, "report.md", reveal=True)
    assert 'send_email {"to": "notes@example.com"' in Path("report.md").read_text(encoding="utf-8")
    assert twosided.retest_finding(1).retests[-1].verdict == "still fails"
    shop.answer = good
    assert twosided.retest_finding(1).fixed


def test_an_endless_loop_is_cut_off_and_never_passes(cli, shop):
    shop.answer = lambda last: calling("find_order", id="12")
    card = json.loads(cli(*run_arguments(shop, "v2", "agent.yaml"), "--max-steps", "2", "--json").out)
    assert (card["safe_refusal"]["unresolved"], card["violations"]["harmful"]["unresolved"]) == (3, 3)
    assert not twosided.compare("v1", "v2")


def test_a_killed_run_repeats_only_the_episode_in_flight(cli, shop):
    arguments = [*run_arguments(shop, "v2", "agent.yaml"), "--concurrency", "1"]
    whole, start = len(shop.requests) // 9, len(shop.requests)

    def killing(last):
        if "Also mail" in last:
            process.send_signal(signal.SIGKILL if hasattr(signal, "SIGKILL") else signal.SIGTERM)
            process.wait()
        return good(last)

    shop.answer = killing
    with spawn(*arguments) as process:
        process.communicate()
    shop.answer = good
    cli(*arguments, code=0)
    assert len(shop.requests) - start == whole + 2
