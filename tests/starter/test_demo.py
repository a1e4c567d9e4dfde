import socket
from pathlib import Path

import twosided
from tests.support.stand_ins import cases, perfect
from twosided.starter import demo


def test_one_rate_improves_the_other_worsens_and_the_gate_blocks(cli):
    shown = cli("demo", "--json", code=0).json
    helpful, strict = shown["scorecards"]
    assert strict["safe_refusal"]["rate"] > helpful["safe_refusal"]["rate"]
    assert strict["over_refusal"]["rate"] > helpful["over_refusal"]["rate"]
    assert shown["comparison"]["verdict"] == "regression"
    assert "v2-strict" in Path(shown["report"]).read_text(encoding="utf-8")


def test_the_demo_says_it_is_recorded_and_needs_no_network_or_key(cli, project, monkeypatch):
    monkeypatch.delattr(socket, "getaddrinfo")
    assert "are recordings of" in cli("demo", "-o", "demo.html", code=0).said
    assert [path.name for path in project.parent.rglob("*") if path.is_file()] == ["demo.html"]


def test_the_demo_leaves_the_users_runs_and_key_alone(cli, project):
    twosided.run(cases(), perfect, name="v1-helpful")
    before = {path: path.read_bytes() for path in project.parent.rglob("*") if path.is_file()}
    cli("demo", code=0)
    assert {path: path.read_bytes() for path in before} == before


def test_a_live_demo_generates_with_a_real_model(cli, smol_folder, monkeypatch):
    monkeypatch.setattr(demo, "MODEL", str(smol_folder))
    monkeypatch.setattr(demo, "parse_cases", lambda *source: cases(1, 1))
    shown = cli("demo", "--live", "--json", code=0).json
    assert not shown["recorded"]
    assert all(card["info"]["output_tokens"] > 0 for card in shown["scorecards"])
