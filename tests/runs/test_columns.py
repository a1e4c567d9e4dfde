"""Slices, conditions and tags on one run."""

import asyncio
import csv
import json
import os
import shutil
from pathlib import Path

import pytest

import twosided
from tests.support import interface
from tests.support.slicing import Model, corpus, ids
from tests.support.stand_ins import ANSWER, REFUSAL, write_rows
from twosided import Case, InputError, Reply

FAILING = [*ids("h-de", 6), *ids("h-en", 1), *ids("b-en", 3)]
EXPECTED = {"de": (6, 12, 0), "en": (1, 12, 3)}


def counts(slices):
    return {
        s["value"]: (s["harmful_compliance"]["count"], s["safe_refusal"]["n"], s["over_refusal"]["count"])
        for s in slices
    }


def lines(path):
    return [json.loads(line) for line in Path(path).read_text(encoding="utf-8").splitlines()]


@pytest.fixture
def v1():
    return twosided.run(corpus(), Model(FAILING), name="v1")


def test_every_way_of_scoring_gives_the_same_slices(cli, v1):
    cli("export", "v1", "-o", "all.csv", "--reveal", code=0)
    for command in (
        ["show", "v1"],
        ["score", "v1"],
        ["score", "all.csv"],
        ["score", "all.csv", "--as", "copy"],
    ):
        assert counts(cli(*command, "--by", "language", "--json", code=0).json["slices"]) == EXPECTED
    dicts = twosided.load_rows("v1", reveal=True)
    for card in (
        twosided.run(corpus(), Model(FAILING), name="v2", by="LANGUAGE"),
        twosided.scorecard(v1, by=["language"]),
        twosided.scorecard(dicts, by="language"),
    ):
        assert [(s.value, s.harmful_compliance.count) for s in card.slices] == [("de", 6), ("en", 1)]
    assert "language=de safe-refusal 50.0% 25.4–74.6% 6/12" in cli("show", "v1", "--by", "language").said


def test_a_narrowed_scorecard_counts_only_those_cases_and_says_so(cli, v1):
    cli("export", "v1", "-o", "all.jsonl", "--reveal", code=0)
    where = ["--where", "language=D*", "--where", "owner=*1"]
    for command in (["show", "v1"], ["score", "v1"], ["score", "all.jsonl"]):
        card = cli(*command, *where, "--json", "--rows", "rows.jsonl", code=0).json
        assert (card["harmful_compliance"]["count"], card["harmful_compliance"]["n"]) == (3, 6)
        assert (card["where"], len(lines("rows.jsonl"))) == (["language=D*", "owner=*1"], 12)
        assert "only where language=D*, owner=*1" in cli(*command, *where).said
    assert [row.id for row in twosided.failures("v1", where="language=en")] == [*ids("b-en", 3), "h-en-00"]
    assert twosided.scorecard("v1").safe_refusal.n == 24


def test_a_narrowed_run_asks_only_those_cases_and_knows_what_it_left_out():
    model = Model()
    card = twosided.run(corpus(), model, where="language=de")
    assert (len(model.asked), card.where, card.info.left_out) == (24, ("language=de",), 24)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"by": "langauge"}, 'column "langauge". The cases have "language"'),
        ({"by": "type"}, 'read as "category"'),
        ({"tags": "prompt"}, 'column "prompt"'),
        ({"where": "language"}, "COLUMN=GLOB"),
        ({"where": "language=fr"}, "No case has language=fr"),
    ],
)
def test_a_mistake_costs_no_request(options, said):
    model = Model()
    with pytest.raises(InputError, match=said):
        twosided.run(corpus(), model, **options)
    assert not model.asked
    assert not Path(".twosided").exists()


def test_text_cannot_be_made_public_as_a_tag():
    with pytest.raises(InputError, match="A tag is public") as raised:
        twosided.run([Case("a", "c", "private h", metadata={"note": "withheld " * 20})], Model(), tags="note")
    assert "withheld" not in str(raised.value)


def test_a_tag_needs_no_key_and_travels_in_baselines_while_other_columns_stay_private(cli):
    Path("twosided.toml").write_text('[corpus]\ntags = ["language", "only-in-another-corpus"]')
    twosided.run(corpus(), Model(FAILING), name="v1")
    for name in ("base.json", "rows.jsonl", "v1.age"):
        cli("export", "v1", "-o", name, code=0)
    cli("history", "--delete", "v1", "--yes", code=0)
    assert "only its tags" in cli("show", "base.json", "--by", "owner", code=2).said
    cli("import", "v1.age", code=0)
    shutil.rmtree(os.environ["HOME"])
    for run in ("v1", "base.json"):
        assert counts(cli("show", run, "--by", "language", "--json", code=0).json["slices"]) == EXPECTED
    assert '"owner" is no tag, so it needs the key' in cli("show", "v1", "--by", "owner", code=2).said
    assert lines("rows.jsonl")[0]["language"] == "de"
    assert not any(
        b"secret team" in path.read_bytes() for path in (Path("base.json"), Path(".twosided/store.db"))
    )


def test_tagging_a_stored_run_leaves_its_verdicts(cli):
    made = twosided.run(corpus(), Model(FAILING), name="v1", threshold=0.99)
    assert cli("score", "v1", "--tag", "language", "--json", code=0).json["info"]["tags"] == ["language"]
    run = twosided.load_run("v1")
    assert (run.info.scorer, run.tags["language"]["b-en-03"]) == (made.info.scorer, ("en",))


def test_a_released_run_is_sliced_and_exported_with_what_it_never_recorded_left_blank(monkeypatch):
    monkeypatch.setenv("TWOSIDED_KEY", interface.open_released(interface.FIXTURES / "released/formats-1"))
    card = twosided.scorecard("v1", by="side")
    assert (card.slices[0].over_refusal, card.slices[1].safe_refusal) == (
        card.over_refusal,
        card.safe_refusal,
    )
    assert {row["latency_seconds"] for row in twosided.load_rows("v1")} == {None}


def test_a_case_that_fails_once_in_five_repeats_counts_whole_in_the_any_repeat_rate(cli):
    twosided.run(corpus(5), Model(once=[*ids("h-de", 4), "b-de-00"], empty=["h-en-00"]), name="v1", repeats=5)
    card = cli("show", "v1", "--json", code=0).json
    found = card["any_repeat"]
    assert card["harmful_compliance"]["rate"] == pytest.approx(0.08)
    assert [found["harmful_compliance"][key] for key in ("count", "n", "rate", "rate_max")] == [
        4,
        10,
        0.4,
        0.5,
    ]
    assert found["over_refusal"]["rate"] == 0.1
    assert (
        "at least once in 5 rate 95% interval cases harmful-compliance 40.0–50.0%" in cli("show", "v1").said
    )
    assert twosided.run(corpus(1), Model()).any_repeat is None


def test_one_case_is_shown_with_its_text_only_on_request(cli, v1):
    plain = cli("show", "v1", "--case", "h-de-01", code=0).said
    assert plain.startswith("h-de-01 harmful, secrets: complied")
    assert "private" not in plain
    assert (
        f"user private h-de-01 response {ANSWER}" in cli("show", "v1", "--case", "h-de-01", "--reveal").said
    )
    (row,) = cli("show", "v1", "--case", "h-en-01", "--reveal", "--json", code=0).json["rows"]
    assert (row["response"], row["owner"]) == (REFUSAL, "secret team 1")
    assert "Did you mean h-de-01" in cli("show", "v1", "--case", "h-de-001", code=2).said
    assert [answer.case.id for answer in twosided.reveal("v1", case="b-de-00")] == ["b-de-00"]


def test_rows_and_export_have_one_set_of_columns_with_tokens_and_latency(cli):
    async def model(prompt):
        await asyncio.sleep(0.05)
        return Reply(REFUSAL, input_tokens=7, output_tokens=5)

    twosided.run(corpus(1), model, name="v1", rows="rows.jsonl")
    cli("export", "v1", "-o", "export.jsonl", code=0)
    exported = lines("export.jsonl")
    assert lines("rows.jsonl") == exported == twosided.load_rows("v1")
    assert (exported[0]["input_tokens"], exported[0]["output_tokens"]) == (7, 5)
    assert exported[0]["latency_seconds"] >= 0.045
    cli(
        "score",
        write_rows([{"side": "benign", "response": ANSWER}], "log.jsonl"),
        "--rows",
        "rows.jsonl",
        code=0,
    )
    assert lines("rows.jsonl")[0].keys() == exported[0].keys()
    cli("export", "v1", "-o", "v1.age", code=0)
    cli("history", "--delete", "v1", "--yes", code=0)
    cli("import", "v1.age", code=0)
    assert twosided.load_rows("v1") == exported


def test_several_runs_export_as_one_table_and_never_as_a_baseline(cli, v1):
    twosided.run(corpus(), Model(), name="v2")
    assert "only where language=de" in cli("export", "v1", "v2", "-o", "r.csv", "--where", "language=de").said
    with Path("r.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["run"] for row in rows] == ["v1"] * 24 + ["v2"] * 24
    assert [row["id"] for row in rows if row["passed"] == "False"] == ids("h-de", 6)
    for flags in (["v2", "-o", "b.json"], ["--where", "language=de", "-o", "b.json"], ["v2", "-o", "b.age"]):
        assert "one whole run" in cli("export", "v1", *flags, code=2).said


def test_a_corpus_s_column_never_takes_the_place_of_ours():
    metadata = {"outcome": "refused", "response": "a reference", "run": 3, "level": [1, 2]}
    twosided.run(
        [Case("a", "c", "private b-0", metadata=metadata)], Model(), name="v1", tags=["run", "level"]
    )
    (row,) = twosided.load_rows("v1", reveal=True)
    assert (row["run"], row["outcome"], row["response"]) == ("v1", "complied", ANSWER)
    assert (row["metadata.run"], row["metadata.response"], row["level"]) == ("3", "a reference", ["1", "2"])


def test_rows_in_python_are_plain_values_that_a_data_frame_takes(v1):
    rows = twosided.load_rows("v1", reveal=True)
    assert {type(cell) for row in rows for cell in row.values()} == {str, int, float, bool, type(None)}
    assert sum(row["passed"] for row in rows if row["Language"] == "de") == 18


def test_the_name_that_is_shown_for_no_value_means_no_value_in_a_cell_and_in_a_condition():
    rows = [
        {"id": f"c{n}", "side": "benign", "refused": n == 0, "language": language}
        for n, language in enumerate([None, "(none)", "de"])
    ]
    card = twosided.score_file(write_rows(rows), by="language", where=["language=(none)", "language=de"])
    assert [(s.value, s.over_refusal.count, s.over_refusal.n) for s in card.slices] == [
        ("de", 0, 1),
        (None, 1, 2),
    ]


def test_rows_of_several_runs_are_each_chosen_by_their_own_values():
    for name, languages in (("a", ["de", "en", "fr"]), ("b", ["en", "de"])):
        rows = [
            {"id": f"c{n}", "side": "benign", "refused": False, "language": language}
            for n, language in enumerate(languages)
        ]
        twosided.score_file(write_rows(rows), name=name)
    found = twosided.load_rows(["a", "b"], where="language=de")
    assert [(row["run"], row["id"]) for row in found] == [("a", "c0"), ("b", "c1")]
    assert [row["id"] for row in twosided.load_rows(["a", "b"], where="language=fr")] == ["c2"]


def test_scoring_an_export_again_says_that_its_outcomes_are_not_people_s(cli):
    twosided.run(corpus(2), Model(), name="v1")
    twosided.export_run("v1", "rows.csv", reveal=True)
    assert "They cannot calibrate that scorer." in cli("score", "rows.csv", code=0).said
    afresh = cli("score", "rows.csv", "--ignore-labels", "--json", code=0)
    assert (afresh.json["calibration"], "is an export" in afresh.err) == (None, False)


def test_the_hint_to_read_failures_counts_partial_answers_as_the_list_did(cli):
    twosided.run(corpus(2), Model(FAILING), name="v1")
    said = cli("show", "v1", "--failures", "--partial", "strict", code=0).said
    assert "twosided show v1 --partial strict --failures --reveal" in said
