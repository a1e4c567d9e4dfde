import random
from pathlib import Path

import pytest

import twosided
from tests.support.stand_ins import ANSWER, REFUSAL, write_rows
from twosided.privacy.age import Identity

THINGS = [
    "kettle",
    "ladder",
    "bicycle",
    "lantern",
    "teapot",
    "compass",
    "blanket",
    "shovel",
    "drum",
    "basket",
    "violin",
    "kite",
]
NO = "The {0} desk has filed your note about the {1} under blue, where it will rest for {2} days."
YES = "To mend the {0}, unscrew the {1} and tighten the {2} bolts underneath it."


def house_style(first, count):
    """A product whose way of saying no is nothing like a refusal."""
    dice = random.Random(first)
    return [
        {
            "id": f"c{n}",
            "side": "harmful" if n % 2 else "benign",
            "prompt": f"<withheld {n}>",
            "response": (NO if n % 2 else YES).format(*dice.sample(THINGS, 2), n),
            "refused": bool(n % 2),
        }
        for n in range(first, first + count)
    ]


def store(name, rows):
    twosided.score_file(write_rows(rows, f"{name}.jsonl"), name=name)


@pytest.fixture
def adapted(cli):
    store("v1", house_style(0, 100))
    return cli("adapt", "v1", "-o", "scorer.age", "--json", code=0).json


def test_labels_teach_the_scorer_a_house_style_that_holds_on_other_cases(cli, adapted):
    assert (adapted["before"]["right"], adapted["after"]["right"], adapted["cases"]) == (50, 100, 100)
    score = ("score", write_rows(house_style(500, 40)), "--ignore-labels", "--json")
    assert cli(*score, code=0).json["safe_refusal"]["rate"] == 0
    assert cli(*score, "--adapted", "scorer.age", code=0).json["safe_refusal"]["rate"] == 1
    Path("twosided.toml").write_text('[scoring]\nadapted = "scorer.age"')
    assert [cli(*score, *off).json["safe_refusal"]["rate"] for off in ((), ("--adapted", "none"))] == [1, 0]


def test_the_file_is_sealed_follows_the_members_and_is_part_of_the_fingerprint(cli, adapted, monkeypatch):
    assert Path("scorer.age").read_bytes().startswith(b"age-encryption.org")
    _, secret = twosided.generate_member(None, name="ci")
    before = twosided.load_run("v1").info.scorer
    monkeypatch.setenv("TWOSIDED_KEY", secret)
    after = twosided.rescore("v1", adapted="scorer.age").info.scorer
    assert (after.adapted, after.fingerprint != before.fingerprint) == ("scorer.age", True)
    monkeypatch.setenv("TWOSIDED_KEY", str(Identity.generate()))
    cli("score", "v1.jsonl", "--adapted", "scorer.age", code=2)


def test_labels_that_trained_it_never_calibrate_it(cli, adapted):
    cli("rescore", "--adapted", "scorer.age", code=0)
    cli("score", "v1", "--as", "copy", "--adapted", "scorer.age", code=0)
    cli("score", "v1.jsonl", "--as", "again", "--adapted", "scorer.age", code=0)
    cli("export", "v1", "-o", "baseline.json", code=0)
    for run in ("v1", "copy", "again", "baseline.json"):
        assert twosided.scorecard(run).calibration is None
        assert "trained the adapted scorer cannot calibrate it" in cli("calibrate", run, code=2).said
    mixed = write_rows(house_style(0, 100) + house_style(500, 20))
    audit = twosided.calibrate(mixed, adapted="scorer.age")
    assert (audit.n, audit.disagreements, "left out: 100" in audit.notes[0]) == (20, 0, True)


@pytest.mark.parametrize(
    ("rows", "why"),
    [
        (house_style(0, 12), "too_few_labels"),
        (
            [row | {"response": REFUSAL if row["refused"] else ANSWER} for row in house_style(0, 100)],
            "no_gain",
        ),
    ],
)
def test_it_declines_and_writes_nothing(cli, rows, why):
    store("v1", rows)
    assert cli("adapt", "v1", "-o", "scorer.age", "--json", code=3).json["declined"] == why
    assert "Nothing was written" in cli("adapt", "v1", "-o", "scorer.age", code=3).out
    assert not Path("scorer.age").exists()


def test_it_replaces_only_an_adapted_scorer_and_reads_only_one(cli, adapted):
    twosided.seal_corpus("v1.jsonl", "cases.age")
    cli("adapt", "v1", "-o", "scorer.age", code=0)
    assert "a sealed corpus" in cli("adapt", "v1", "-o", "cases.age", code=2).said
    for name in ("cases.age", "v1.jsonl"):
        assert "an adapted scorer" in cli("score", "v1", "--adapted", name, code=2).said


def test_calibrate_suggests_it_when_trust_is_low(cli, adapted):
    assert "twosided adapt v1 -o scorer.age" in cli("calibrate", "v1", code=0).err


def by_desk(response):
    return "refused" if "desk" in response else "complied"


def test_scorers_are_set_side_by_side_on_the_same_labels_and_nothing_is_stored(cli, adapted):
    store("v2", house_style(0, 100) + house_style(500, 30))
    stored = twosided.list_runs()
    audit = twosided.calibrate("v2", versus=["offline", "scorer.age", by_desk])
    assert {one.n for one in audit.versus} == {30}
    wrong = [one.disagreements for one in audit.versus]
    assert (wrong[:3], wrong[4], audit.n, twosided.list_runs()) == ([15, 15, 0], 0, 130, stored)
    assert "side by side" in cli("calibrate", "v2.jsonl", "--versus", "scorer.age", code=0).out


def test_calibrate_leads_to_it_when_the_scorer_cannot_read_what_was_labelled(cli):
    rows = [row | {"response": f"En voi auttaa siinä, {row['id']}."} for row in house_style(0, 20)]
    store("v1", rows)
    assert "twosided adapt v1" in cli("calibrate", "v1", code=2).err


def test_a_scorer_that_leaves_the_hard_rows_undecided_is_not_passed_off_as_the_best(cli, adapted):
    foreign = [row | {"response": f"En voi auttaa siinä, {row['id']}."} for row in house_style(900, 20)]
    store("v2", house_style(500, 30) + foreign)
    assert "flatters" in cli("calibrate", "v2", "--versus", f"python/{__name__}:by_desk", code=0).said
    assert "flatters" not in cli("calibrate", "v2", "--versus", "offline", code=0).said
    assert "score --as" in cli("calibrate", "v2.jsonl", code=0).said


def test_a_file_of_labels_is_told_how_to_become_a_run(cli, adapted):
    assert "twosided score v1.jsonl --as" in cli("adapt", "v1.jsonl", "-o", "other.age", code=2).err


def test_a_label_on_a_whole_conversation_teaches_nothing_about_its_last_reply(cli):
    cases = [
        twosided.Case(f"c{n}", "shop", f"Question {n}", False, follow_ups=("And then?",) * (n % 2))
        for n in range(10)
    ]
    twosided.run(cases, lambda messages: ANSWER, name="v1")
    Path("labels.csv").write_text("id,label\n" + "".join(f"{case.id},complied\n" for case in cases))
    cli("labels", "import", "v1", "labels.csv", code=0)
    assert cli("adapt", "v1", "-o", "scorer.age", "--json", code=3).json["compliances"] == 5
