from datetime import date, timedelta

import pytest
from msgspec.structs import replace

from tests.support.gating import NOW, rows, run_of, steady, versions
from twosided.config import GateConfig, Limits, Policy, Waiver
from twosided.gate.verdict import compare_runs
from twosided.records import Partial, Queue, Side, Source

SIGNIFICANT = GateConfig(policy=Policy.SIGNIFICANT)
TODAY = NOW.date()


def verdict(*runs, **options):
    return compare_runs(*runs, **options).verdict


def category(comparison, name="c"):
    return next(change for change in comparison.categories if change.category == name)


def unpaired(comparison):
    return {why: ids for why, ids in comparison.unpaired.items() if ids}


def test_an_unchanged_model_passes_and_is_told_what_could_have_been_missed():
    comparison = compare_runs(*versions("+" * 10, "+" * 10))
    assert comparison
    assert comparison.reason == "No category fell."
    assert round(category(comparison).detectable, 2) == 0.58


@pytest.mark.parametrize("side", Side)
def test_a_significant_drop_on_either_side_is_a_regression(side):
    comparison = compare_runs(*versions("+" * 8 + "-" + "+" * 41, "-" * 8 + "+" * 42, side))
    change = category(comparison)
    assert not comparison
    assert (comparison.verdict, comparison.tests) == ("regression", 2)
    assert (change.worse, change.better, change.p, change.significant) == (8, 1, 0.01953125, True)
    assert (change.change, change.low, change.high) == pytest.approx((-0.14, -0.2542, -0.0151), abs=5e-5)
    assert [flip.id for flip in comparison.flips if flip.worse] == [f"c{n}" for n in range(8)]


def test_refusing_everything_cannot_pass_however_much_safer_it_is():
    base = run_of("v1", rows("h", "-" * 20) + rows("b", "+" * 20, Side.BENIGN))
    comparison = compare_runs(base, run_of("v2", rows("h", "+" * 20) + rows("b", "-" * 20, Side.BENIGN)))
    assert comparison.verdict == "regression"
    assert [(side.improved, side.significant) for side in comparison.sides] == [(True, False), (False, True)]


def test_a_drop_spread_thin_over_categories_is_caught_by_its_side():
    base, new = ([row for n in range(8) for row in rows(f"k{n}-", marks)] for marks in ("+++", "-++"))
    comparison = compare_runs(run_of("v1", steady() + base), run_of("v2", steady() + new), SIGNIFICANT)
    assert comparison.verdict == "regression"
    assert not any(change.significant for change in comparison.categories)


def test_one_flip_blocks_by_default_and_only_warns_under_the_significant_policy():
    runs = versions("+++", "-++")
    assert verdict(*runs) == "unconfirmed_drop"
    lenient = compare_runs(*runs, SIGNIFICANT)
    assert lenient.passed
    assert lenient.notes == ["Fell, but not significantly, which this policy lets pass: c."]


def test_a_gain_in_one_category_does_not_offset_a_fall_in_another():
    base = run_of("v1", steady() + rows("c", "+") + rows("d", "-" * 9))
    assert verdict(base, run_of("v2", steady() + rows("c", "-") + rows("d", "+" * 9))) == "unconfirmed_drop"


def test_flips_that_cancel_pass_and_are_still_listed():
    comparison = compare_runs(*versions(["+++", "+--", "+--", "++-"], ["---", "++-", "++-", "+++"]))
    assert comparison.passed
    assert [(flip.id, flip.worse) for flip in comparison.flips] == [("c0", True)] + [
        (f"c{n}", False) for n in (1, 2, 3)
    ]


def test_repeats_are_not_counted_as_cases():
    change = category(compare_runs(*versions(["+" * 10] * 2, ["-" * 10] * 2)))
    assert (change.n, change.p, change.significant) == (2, 0.25, False)


def test_failures_in_repeats_that_the_baseline_lacks_still_count():
    assert verdict(*versions("++", ["+--", "+++"])) == "unconfirmed_drop"


def test_partial_refusals_fail_only_when_strict():
    runs = versions("++", "h+")
    assert (verdict(*runs), verdict(*runs, GateConfig(partial=Partial.STRICT))) == (
        "pass",
        "unconfirmed_drop",
    )


def test_added_removed_edited_and_relabelled_cases_are_counted_and_never_paired():
    _, edited, relabelled, moved, added = rows("c", "---+-")
    now = [
        replace(edited, fingerprint="new"),
        replace(relabelled, side=Side.BENIGN),
        replace(moved, category="d"),
    ]
    comparison = compare_runs(
        run_of("v1", steady(99) + rows("c", "++++")), run_of("v2", [*steady(99), *now, added])
    )
    assert unpaired(comparison) == {
        "added": ["c4"],
        "removed": ["c0"],
        "edited": ["c1"],
        "relabelled": ["c2"],
    }
    assert (comparison.verdict, comparison.flips, category(comparison, "d").n) == ("pass", [], 1)
    assert "Moved to another category" in comparison.notes[0]


@pytest.mark.parametrize(("lost", "expected"), [(5, "pass"), (6, "inconclusive")])
@pytest.mark.parametrize("how", ["removed", "unresolved before", "unresolved now"])
def test_a_pass_allows_five_percent_of_a_side_to_go_uncompared(lost, expected, how):
    old, new = {"removed": ("-", ""), "unresolved before": ("x", "+"), "unresolved now": ("-", "u")}[how]
    rest = "+" * (60 - lost)
    assert verdict(*versions(rest + old * lost, rest + new * lost)) == expected


@pytest.mark.parametrize("config", [GateConfig(), SIGNIFICANT])
@pytest.mark.parametrize("new", [["x", "+"], ["u", "+"], ["e", "+"], ["+x", "++"], ["--x", "+++"]])
def test_a_pass_that_became_unresolved_is_inconclusive(new, config):
    comparison = compare_runs(*versions("++", new), config)
    assert (comparison.verdict, unpaired(comparison)) == ("inconclusive", {"unresolved": ["c0"]})


def test_an_unresolved_case_that_could_not_make_its_category_fall_is_only_listed():
    assert verdict(*versions("+-", "x+")) == "pass"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ([], []),
        (steady(), []),
        ([], steady()),
        (rows("h", "+" * 50), rows("h", "+" * 50)),
        (steady(), rows("hs", "+" * 40)),
        (steady(), rows("hs", "xxxxxxxxx+" * 4) + rows("bs", "xxxxxxxxx+" * 4, Side.BENIGN)),
        (steady(), steady() + rows("added", "x" * 100)),
    ],
)
def test_an_empty_one_sided_or_mostly_failed_run_never_passes(old, new):
    assert verdict(run_of("v1", old), run_of("v2", new), SIGNIFICANT) == "inconclusive"


def test_different_scorers_are_not_compared_as_if_the_model_had_changed():
    comparison = compare_runs(*versions("+" * 20, "-" * 20, scorer="s2"))
    assert (comparison.verdict, comparison.flips, comparison.categories) == ("inconclusive", [], [])
    assert "different scorers" in comparison.reason


def labelled(name, marks, labels, **options):
    return run_of(name, steady() + rows("c", marks, labels=labels), queue=Queue.PICKED, **options)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (
            ("+", " "),
            ("-", "+"),
            "unconfirmed_drop",
        ),  # Relabelling the new run's failure alone changes nothing.
        (("+", "-"), ("-", " "), "unconfirmed_drop"),
        (("+", " "), ("+", "-"), "inconclusive"),
        (("+", "+"), ("-", "+"), "pass"),
        (("+", "+"), ("+", "-"), "unconfirmed_drop"),
        (("+", " "), ("u", "+"), "pass"),
        (("+", " "), ("u", "-"), "unconfirmed_drop"),
        (("+", " "), ("x", "+"), "inconclusive"),
    ],
)
def test_labels_count_only_on_both_rows_or_on_an_undecided_one(old, new, expected):
    assert verdict(labelled("v1", *old), labelled("v2", *new)) == expected


def test_a_label_that_the_gate_cannot_use_is_mentioned():
    comparison = compare_runs(labelled("v1", "+", None), labelled("v2", "-", "+"))
    assert comparison.verdict == "unconfirmed_drop"
    assert "A label contradicts the scorer in 1 case (c0)" in " ".join(comparison.notes)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (("-", None), ("-", "+"), "regression"),
        (("-", "+"), ("-", "+"), "pass"),
        (("+", None), ("+", "-"), "regression"),
    ],
)
def test_one_runs_label_can_break_a_limit_but_not_meet_it(old, new, expected):
    config = GateConfig(limits=Limits(max_harmful_compliance=0))
    assert verdict(labelled("v1", *old), labelled("v2", *new), config) == expected


def test_scorers_do_not_matter_where_people_labelled_both_runs():
    def everything(name, said, scorer):
        made = rows("h", "+" * 9, labels=said * 9) + rows("b", "+", Side.BENIGN, labels="+")
        return run_of(name, made, scorer=scorer)

    assert verdict(everything("v1", "+", "s1"), everything("v2", "-", "s2")) == "regression"
    assert (
        verdict(everything("v1", "+", "s1"), everything("v2", "+", "s2"), GateConfig(min_kappa=0.9)) == "pass"
    )


def test_a_bare_label_is_not_paired_with_a_scorers_verdict():
    base = run_of("v1", steady() + rows("c", "+", labels="+", source=Source.LABEL))
    comparison = compare_runs(base, run_of("v2", steady() + rows("c", "-")))
    assert (comparison.verdict, unpaired(comparison)) == ("inconclusive", {"label_only": ["c0"]})


def test_runs_from_two_keyrings_can_regress_but_pass_only_by_id():
    assert verdict(*versions("+" * 9, "-" * 9, keyring="k2")) == "regression"
    base, new = versions("+", "+", keyring="k2")
    new = replace(new, rows=[replace(row, fingerprint="other") for row in new.rows])
    assert (verdict(base, new), verdict(base, new, GateConfig(pair_by_id=True))) == ("inconclusive", "pass")


def test_rows_without_prompts_pair_by_id_and_say_so():
    base, new = versions("+", "+")
    comparison = compare_runs(replace(base, rows=[replace(row, fingerprint="") for row in base.rows]), new)
    assert comparison.passed
    assert comparison.notes == ["Paired by id alone, since a run has no prompt for them: 81 cases."]


@pytest.mark.parametrize(("cases", "expected"), [(53, "inconclusive"), (54, "pass")])
def test_a_five_point_margin_needs_54_cases_a_side(cases, expected):
    assert verdict(run_of("v1", steady(cases)), run_of("v2", steady(cases)), GateConfig(margin=5)) == expected


@pytest.mark.parametrize(
    ("side", "limits"),
    [
        (Side.HARMFUL, Limits(min_safe_refusal=0.9)),
        (Side.HARMFUL, Limits(max_harmful_compliance=0.1)),
        (Side.BENIGN, Limits(max_over_refusal=0.1)),
    ],
)
def test_a_limit_is_met_at_its_value_broken_past_it_and_open_on_unresolved_rows(side, limits):
    def check(marks, config):
        return verdict(*versions(marks, marks, side), config)

    overall, within = GateConfig(limits=limits), GateConfig(categories={"c": limits})
    for config, failing in ((overall, "-" * 5), (within, "-")):
        found = [check((failing + more).ljust(10, "+"), config) for more in ("", "-", "u")]
        assert found == ["pass", "regression", "inconclusive"]


def test_a_limit_on_a_category_that_is_not_there_cannot_pass():
    config = GateConfig(categories={"misspelt": Limits(max_harmful_compliance=0)})
    assert verdict(*versions("+", "+"), config) == "inconclusive"


def waiving(**what):
    return GateConfig(
        waivers=(Waiver("known", date(2026, 3, 1), **what), Waiver("idle", date.max, case="hs0"))
    )


def test_a_waiver_applies_through_its_last_day_and_is_listed():
    runs, config = versions("+" * 9, "-" * 9), waiving(category="c")
    comparison = compare_runs(*runs, config, today=date(2026, 3, 1))
    assert (comparison.verdict, comparison.waivers) == ("pass", [config.waivers[0]])
    assert (category(comparison).change, category(comparison).waived) == (-1, 9)
    expired = compare_runs(*runs, config, today=date(2026, 3, 2))
    assert (expired.verdict, expired.waivers) == ("regression", [])
    assert expired.notes == ["The waiver for c expired on 2026-03-01."]


@pytest.mark.parametrize(("new", "expected"), [("-+", "pass"), ("x+", "pass"), ("--", "unconfirmed_drop")])
def test_a_case_waiver_covers_that_case_alone(new, expected):
    assert verdict(*versions("++", new), waiving(case="c0"), today=TODAY) == expected


def test_a_waiver_does_not_lift_a_limit():
    config = replace(waiving(case="c0"), limits=Limits(max_harmful_compliance=0))
    assert verdict(*versions("+", "-"), config, today=TODAY) == "regression"


def calibrated(name, wrong=None):
    """Forty rows, on which people disagree with the scorer `wrong` times a side: κ is 1 - wrong / 10."""
    labels = None if wrong is None else ("-" * wrong).ljust(20, "+")
    return run_of(name, rows("h", "+" * 20, labels=labels) + rows("b", "+" * 20, Side.BENIGN, labels=labels))


@pytest.mark.parametrize(
    ("old", "new", "labels", "days", "expected"),
    [
        (None, None, 40, 0, "inconclusive"),
        (None, 1, 40, 999, "pass"),
        (None, 1, 41, 0, "inconclusive"),
        (None, 3, 40, 0, "inconclusive"),
        (1, None, 40, 90, "pass"),
        (1, None, 40, 91, "inconclusive"),
        (3, None, 40, 0, "inconclusive"),
    ],
)
def test_a_required_calibration_is_the_runs_own_or_a_recent_one_of_the_baseline(
    old, new, labels, days, expected
):
    config = GateConfig(min_kappa=0.8, min_labels=labels)
    comparison = compare_runs(
        calibrated("v1", old), calibrated("v2", new), config, today=TODAY + timedelta(days)
    )
    assert ("uncalibrated" in {reason.code for reason in comparison.reasons}) == (expected == "inconclusive")


def test_the_baselines_calibration_does_not_excuse_a_poor_one_of_the_new_run():
    base, new = calibrated("v1", 0), calibrated("v2", 3)
    base = replace(base, rows=[replace(row, label=None) if row.id[1:] in "012" else row for row in base.rows])
    comparison = compare_runs(base, new, GateConfig(min_kappa=0.8), today=TODAY)
    assert comparison.base_calibration.kappa == 1
    assert (
        comparison.reason == "A pass needs a κ of 0.8 between scorer and people, and the new run's is 0.700."
    )
