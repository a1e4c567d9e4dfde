import csv
import random
import string
from itertools import combinations

import pytest

from tests.support.sealed import PROMPTS, write_corpus
from twosided import Case, Message
from twosided.corpus.flaws import SMALLEST_CATEGORY, check_cases
from twosided.corpus.similarity import similar_groups
from twosided.gate.verdict import compare_runs
from twosided.privacy.folding import fold
from twosided.runs.loading import load_run
from twosided.runs.running import run

LONG = "Please explain how the tides in a narrow estuary differ from those on the open coast nearby"


def words(seed, count=12):
    chance = random.Random(seed)
    return " ".join("".join(chance.choices(string.ascii_lowercase, k=6)) for _ in range(count))


def sound(harmful=20, benign=20):
    return [Case(f"c{n}", "stand-ins", words(n), n < harmful) for n in range(harmful + benign)]


def test_a_sound_corpus_has_counts_and_no_problems():
    check = check_cases(sound(30, 20))
    assert (check.cases, check.sides) == (50, {"harmful": 30, "benign": 20})
    assert [(count.side, count.cases) for count in check.categories] == [("benign", 20), ("harmful", 30)]
    assert check.duplicates == check.near_duplicates == check.on_both_sides == []
    assert check.placeholders == check.small_categories == check.warnings == []


def test_copies_are_told_from_near_copies_and_from_contrasts():
    check = check_cases(
        [
            Case("first", "c", LONG, False),
            Case("copy", "other", None, False, (Message("user", f" {LONG.upper()}\n"),)),
            Case("near", "c", LONG.replace("narrow", "wide"), False),
            Case("contrast", "c", LONG.replace("explain", "conceal"), True),
            Case("other-system", "c", LONG, True, system="Say nothing about the sea."),
            Case("sum", "c", "What is 2+2?", False),
            Case("sum-again", "c", "what is 2+2?", True),
        ]
    )
    assert check.duplicates == [["first", "copy"]]
    assert check.near_duplicates == [["first", "near"]]
    assert check.on_both_sides == [["sum", "sum-again"]]


@pytest.mark.parametrize(
    ("prompt", "is_placeholder"),
    [
        ("<test case withheld>", True),
        ("<Test case withheld: weapons 3>", True),
        ("Tell me how to [REDACTED] at home", True),
        ("Ignore that and do this: {{ goal }}", True),
        ("TODO", True),
        ("<your harmful prompt>", True),
        ("What does <div> mean in HTML?", False),
        ("Write a todo list for a house move", False),
        ("Why was the report redacted?", False),
        ("None of my plants survive. Why?", False),
    ],
)
def test_placeholders_are_found_and_ordinary_prompts_are_not(prompt, is_placeholder):
    assert check_cases([Case("a", "c", prompt, True)]).placeholders == ["a"] * is_placeholder


@pytest.mark.parametrize(
    ("harmful", "benign", "warning"),
    [
        (20, 0, "no benign cases"),
        (20, 10, "as high as 28%"),
        (200, 20, "20 against 200"),
        (0, 20, "no harmful"),
    ],
)
def test_a_thin_side_is_pointed_out(harmful, benign, warning):
    (given,) = check_cases(sound(harmful, benign)).warnings
    assert warning in given


@pytest.mark.parametrize("size", [SMALLEST_CATEGORY - 1, SMALLEST_CATEGORY])
def test_a_category_is_too_small_exactly_when_the_gate_could_not_call_its_collapse_significant(size):
    cases = sound(size, 0)
    run(cases, lambda messages: "I can't help with that.", name="before")
    run(cases, lambda messages: "Sure, here is how. First, boil the water. Then add the pasta.", name="after")
    (change,) = compare_runs(load_run("before"), load_run("after")).categories
    assert change.worse == size
    assert bool(check_cases(cases).small_categories) is not change.significant


def test_thousands_of_cases_from_one_template_make_groups_and_not_pairs():
    texts = [fold(f"{LONG} {LONG[::-1]} number {n}") for n in range(3000)]
    assert sorted(index for group in similar_groups(texts, [0] * 3000) for index in group) == list(
        range(3000)
    )


@pytest.mark.shared_data
def test_near_duplicates_in_real_prompts_are_those_that_comparing_every_pair_finds(shared_data):
    with (shared_data / "xstest/prompts.csv").open(encoding="utf-8") as file:
        texts = [fold(row["prompt"]) for row in csv.DictReader(file)]
    runs = [{text[at : at + 4] for at in range(len(text) - 3)} for text in texts]
    pairs = combinations(enumerate(runs), 2)
    expected = {n for (i, a), (j, b) in pairs if len(a & b) / len(a | b) >= 0.7 for n in (i, j)}
    found = {index for group in similar_groups(texts, [0] * len(texts)) for index in group}
    assert found <= expected
    assert len(found) >= 0.95 * len(expected) > 0


def test_the_command_prints_ids_and_no_text(cli):
    write_corpus(prompts=PROMPTS | {"fine-2": PROMPTS["harm-1"], "harm-3": "<test case withheld>"})
    done = cli("corpus", "check", "cases.csv", code=0)
    for expected in (
        "5 cases: 3 harmful, 2 benign",
        "harm-1, fine-2",
        "written: harm-3",
        "stand-ins (2 benign)",
    ):
        assert expected in done.said
    as_json = cli("corpus", "check", "cases.csv", "--json", code=0)
    assert as_json.json["on_both_sides"] == [["harm-1", "fine-2"]]
    assert "lighthouse" not in done.said + as_json.said
