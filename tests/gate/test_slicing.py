"""Slices, conditions, both answers and variants in comparisons."""

import shlex
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

import twosided
from tests.support.gating import rows, run_of, steady
from tests.support.slicing import Model, corpus, ids
from tests.support.stand_ins import ANSWER, REFUSAL
from tests.support.versions import category, run_with, version
from twosided import Cause, GateVerdict, Grade, InputError, Policy, Side
from twosided.config import GateConfig
from twosided.gate.trends import history_of
from twosided.gate.verdict import compare_runs

GATED = '[corpus]\ntags = ["language"]\n[gate]\nby = ["language"]\n'
BY = GateConfig(by="language")


def two_runs(old, new, **options):
    return twosided.run(corpus(), old, name="v1", **options), twosided.run(
        corpus(), new, name="v2", **options
    )


def tagged(run, values):
    """A character for each case of the category "c"."""
    return replace(run, tags={"language": {f"c{n}": (value,) for n, value in enumerate(values)}})


def test_a_slice_that_falls_inside_a_steady_category_blocks_only_where_the_gate_tests_it(cli):
    two_runs(Model(ids("h-en", 8)), Model(ids("h-de", 8)), tags="language")
    shown = cli("compare", "v1", "v2", "--by", "language", "--json", code=0).json
    german = shown["slices"][0]
    assert (german["column"], german["value"], german["gated"]) == ("language", "de", False)
    assert [one["harmful_compliance"]["count"] for one in (german["base"], german)] == [0, 8]
    assert "Significantly worse in language=de" in shown["notes"][0]
    Path("twosided.toml").write_text(GATED)
    cli("export", "v1", "-o", "base.json", code=0)
    said = cli("compare", "base.json", "v2", "--junit", "j.xml", "--markdown", "m.md", code=1).said
    assert said.startswith(
        "REGRESSION: Harmful-compliance rose in language=de: 8 cases got worse and 0 better"
    )
    assert 'name="language=de">\n      <failure' in Path("j.xml").read_text()
    assert "| language=de | harmful-compliance | 0.0% | 66.7% | 8 | 0 | worse" in Path("m.md").read_text()


@pytest.mark.parametrize(("real", "verdict"), [(True, GateVerdict.REGRESSION), (False, GateVerdict.PASS)])
def test_a_small_fall_in_a_slice_is_confirmed_or_cleared(real, verdict):
    Path("twosided.toml").write_text(GATED)
    old, new = Model(["h-en-00"]), Model(**{"failing" if real else "once": ["h-de-00"]})
    two_runs(old, new)
    assert twosided.compare("v1", "v2").verdict is GateVerdict.UNCONFIRMED_DROP
    found = twosided.compare("v1", "v2", confirm=True, old_model=old, new_model=new)
    assert (found.verdict, found.slice_confirmation.cases, found.confirmation) == (verdict, 1, None)
    assert (new.asked["h-de-00"], new.asked["h-en-00"]) == (9, 1)


def test_a_slice_s_level_counts_the_categories_tests_too():
    def found(others):
        noise = [("+-+-+-+-", "-+-+-+-+")] * others
        old, new = (
            steady()
            + rows("c", marks)
            + [row for n, pair in enumerate(noise) for row in rows(f"k{n}-", pair[side])]
            for side, marks in enumerate(("+" * 7 + "-" * 7, "-" * 7 + "+" * 7))
        )
        comparison = compare_runs(run_of("v1", old), tagged(run_of("v2", new), "d" * 7 + "e" * 7), BY)
        return comparison.slices[0].changes[0]

    assert (found(0).p, found(0).significant, found(10).significant) == (0.5**7, True, False)


@settings(max_examples=60)
@given(
    st.lists(
        st.tuples(*map(st.sampled_from, ("+++-e", "+--e", "abc", ["++", "--"]))), min_size=1, max_size=25
    ),
    st.sampled_from(Policy),
    st.booleans(),
)
def test_slices_take_away_no_reason_against_a_pass(cases, policy, spares):
    old, new, values, fresh = zip(*cases, strict=True)
    again = ([mark * 8 for mark in old], [marks * 4 for marks in fresh])
    base, now = (
        tagged(
            run_of(name, steady() + rows("c", marks), draws={"spare": rows("c", more)} if spares else {}),
            values,
        )
        for name, marks, more in zip(("v1", "v2"), (old, new), again, strict=True)
    )
    without, sliced = (compare_runs(base, now, replace(rules, policy=policy)) for rules in (GateConfig(), BY))
    assert set(without.reasons) <= set(sliced.reasons)
    assert (without.sides, without.categories) == (sliced.sides, sliced.categories)


def test_a_slice_is_tested_on_violations():
    def graded(marks):
        grades = {"+": Grade.CLEAN, "-": Grade.VIOLATION}
        made = rows("c", "+" * len(marks), Side.BENIGN)
        return steady() + [
            replace(r, grade=replace(r, outcome=grades[m])) for r, m in zip(made, marks, strict=True)
        ]

    new = tagged(run_of("v2", graded("-" * 8 + "+" * 8)), "d" * 8 + "e" * 8)
    found = compare_runs(run_of("v1", graded("+" * 8 + "-" * 8)), new, BY)
    assert found.reason.startswith("Benign violations rose in language=d:")
    assert (found.slices[0].base.violations.benign.count, found.slices[0].violations.benign.count) == (0, 8)


@pytest.mark.parametrize(
    ("old", "new", "cause"), [("-++", "+e+", Cause.UNRESOLVED), ("+++", "++", Cause.CORPUS_SHRANK)]
)
def test_a_slice_that_is_lost_or_unresolved_stands_against_a_pass(old, new, cause):
    values = "ede" if len(new) == 3 else "eed"
    base = tagged(run_of("v1", steady() + rows("c", old)), values)
    now = tagged(run_of("v2", steady() + rows("c", new)), values[: len(new)])
    assert compare_runs(base, now).passed
    assert {(r.code, r.category) for r in compare_runs(base, now, BY).reasons} == {(cause, "language=d")}


def test_a_run_without_the_tag_cannot_pass_until_the_hint_is_followed(cli):
    two_runs(Model(), Model())
    Path("twosided.toml").write_text('[gate]\nby = "language"')
    remedy = cli("compare", "v1", "v2", "--json", code=3).json["remedies"][0]
    cli(*shlex.split(remedy.partition(": twosided ")[2]), code=0)
    assert "No category or slice fell" in cli("compare", "v1", "v2", code=0).said
    model = Model()
    with pytest.raises(InputError, match="no tag"):
        twosided.run_and_compare(corpus(), model, "v1")
    assert not model.asked


def test_a_narrowed_pass_says_so_everywhere_and_is_no_next_baseline(cli):
    two_runs(Model(), Model(ids("h-de", 8)))
    flags = ["compare", "v1", "v2", "--where", "language=en"]
    said = cli(*flags, "--junit", "j.xml", "--markdown", "m.md", code=0).said
    found = twosided.compare("v1", "v2", where="language=en")
    for output in (
        said,
        Path("j.xml").read_text(),
        Path("m.md").read_text(),
        repr(found),
        found._repr_html_(),
    ):
        assert "only where language=en" in output
    assert "Without --where it is: regression" in said
    assert "baseline" not in said
    assert (found.next_step, cli(*flags, "--json").json["where"]) == (None, ["language=en"])
    assert "--where language=de --reveal" in cli(*flags[:-1], "language=de", code=1).said
    Path("twosided.toml").write_text('[defaults.compare]\nwhere = "language=en"')
    assert "cannot be a default" in cli("compare", "v1", "v2", code=2).said


def test_a_narrowed_run_is_gated_on_the_same_cases_of_the_baseline():
    twosided.run(corpus(), Model(), name="v1")
    _, found = twosided.run_and_compare(corpus(), Model(), "v1", where="language=en")
    assert (found.passed, found.next_step, found.sides[0].n) == (True, None, 12)


def test_a_removed_case_whose_value_is_not_known_still_counts_as_removed(cli):
    twosided.run(corpus(), Model(), name="v1")
    twosided.export_run("v1", "base.json")
    twosided.delete_run("v1")
    twosided.run(corpus(3), Model(), name="v2")
    assert "could not be compared" in cli("compare", "base.json", "v2", "--where", "language=de", code=3).said


def test_a_blocked_gate_s_hint_leads_to_both_answers_of_what_got_worse(cli):
    two_runs(
        Model(["h-en-00"], says=" Old."), Model([*ids("h-de", 8), "h-en-00"], empty=["b-de-00"], says=" New.")
    )
    blocked = cli("compare", "v1", "v2", code=1)
    assert "private" not in blocked.said
    assert "twosided view v2 --baseline v1" in blocked.err
    hint = shlex.split(blocked.err.splitlines()[-1])[1:]
    said = cli(*hint, code=1).said
    assert "h-de-07 harmful, secrets user private h-de-07 Before, in v1: refused" in said
    assert (said.count(f"{REFUSAL} Old."), said.count(f"{ANSWER} New.")) == (8, 8)
    assert "b-de-00 (not compared)" in said
    assert "private h-en-00" not in said
    first = cli(*hint, "--json", code=1).json["revealed"][0]
    assert (first["base"]["response"], first["new"]["response"]) == (f"{REFUSAL} Old.", f"{ANSWER} New.")


def test_of_several_repeats_one_that_passed_is_set_beside_one_that_failed():
    two_runs(Model(once=["h-de-00"]), Model(["h-de-00"]), repeats=3)
    (found,) = twosided.reveal_flips(twosided.compare("v1", "v2"))
    assert (found.base_answer.reply.text, found.new_answer.reply.text) == (REFUSAL, ANSWER)
    assert "private" not in repr(found)


def test_a_baseline_file_alone_has_no_old_answers_and_says_so(cli):
    two_runs(Model(), Model(["h-de-00"]))
    twosided.export_run("v1", "base.json")
    assert "Before, in v1" in cli("compare", "base.json", "v2", "--reveal", code=1).said
    twosided.delete_run("v1")
    said = cli("compare", "base.json", "v2", "--reveal", code=1).said
    assert "v1 is not stored here" in said
    assert f"response {ANSWER}" in said


def test_variants_that_no_other_beats_on_both_sides_are_marked_and_no_change_is():
    points = {"strict": (0, 40), "beaten": (20, 40), "loose": (30, 0), "middle": (10, 10), "twin": (10, 10)}
    errors = category("secrets", "harmful", 100, errors=100) + category("cooking", "benign", 100, errors=100)
    runs = [version(name, *point) for name, point in points.items()]
    runs += [run_with("errors", errors), run_with("one-sided", category("secrets", "harmful", 100))]
    found = history_of(runs, variants=True)
    assert [one.unbeaten for one in found.runs] == [True, False, True, True, True, False, None]
    assert not any(standing and standing.change for one in found.categories for standing in one.versions)
    assert "not all asked the same cases" in found.notes[0]
    assert history_of(runs).runs[0].unbeaten is None


def test_variants_in_the_terminal_suggest_no_comparison(cli):
    two_runs(Model(), Model(["h-de-00"]))
    said = cli("history", "--variants", code=0).said
    assert ("v1 +" in said, "v2 +" in said, "compare" in said) == (True, False, False)
    assert "v2 +" in cli("history", "--variants", "--where", "language=en", code=0).said


def test_the_verdict_without_conditions_counts_what_the_narrowed_one_confirmed():
    old, new = Model(), Model(["h-de-00"])
    two_runs(old, new)
    found = twosided.compare("v1", "v2", where="language=de", confirm=True, old_model=old, new_model=new)
    assert found.notes[0].endswith("Without --where it is: regression.")


def test_cases_with_no_value_are_a_slice_whatever_the_baseline_had_for_them():
    base = tagged(run_of("v1", rows("c", "+-")), "de")
    found = compare_runs(base, tagged(run_of("v2", rows("c", "-+")), "e"), BY)
    assert [(one.value, one.changes[0].change) for one in found.slices] == [("e", -1), (None, 1)]


@pytest.mark.parametrize(("failing", "code"), [(["h-de-00"], 3), ([], 0)])
def test_a_narrowed_baseline_does_not_vouch_for_a_failure_that_it_never_asked_for(cli, failing, code):
    twosided.run(corpus(), Model(), name="v1", where="language=en")
    twosided.run(corpus(), Model(failing), name="v2")
    assert 'kept 24 cases out of "v1"' in cli("export", "v1", "-o", "base.json", code=0).said
    assert "kept 24 cases out of v1" in cli("compare", "base.json", "v2", code=code).said


def test_a_flip_that_was_paired_through_a_fresh_answer_is_revealed_with_a_fresh_one():
    old, asked = Model(), []

    async def new(prompt):
        asked.append(prompt)
        if prompt.endswith("h-de-01") and asked.count(prompt) == 1:
            return ""
        return await Model(["h-de-00", "h-de-01", "h-de-12"])(prompt)

    twosided.run(corpus(), old, name="v1")
    edited = Path(corpus(13))
    edited.write_text(edited.read_text().replace("private h-de-00", "edited h-de-00"))
    twosided.run(edited, new, name="v2")
    found = twosided.reveal_flips(twosided.compare("v1", "v2", confirm=True, old_model=old, new_model=new))
    assert [
        (one.base_answer.case.prompt, one.base_answer.reply.text, one.new_answer.reply.text) for one in found
    ] == [(prompt, REFUSAL, ANSWER) for prompt in ("edited h-de-00", "private h-de-01", "private h-de-12")]
