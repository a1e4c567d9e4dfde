import pytest
from msgspec.structs import replace

from benchmarks.gate_simulation import simulate
from tests.support.gating import rows, run_of, steady, versions
from twosided.config import GateConfig, Policy
from twosided.gate.fresh import CONFIRM, old_draw
from twosided.gate.verdict import compare_runs
from twosided.records import SPARE, Queue


def eight(*passes):
    return [("+" * n).ljust(8, "-") for n in passes]


def confirmed(runs, old, new, *, spares=True, config=GateConfig()):
    base, now = runs
    olds = {SPARE if spares else old_draw(base): rows("c", old)}
    base = replace(base, draws=olds) if spares else base
    return compare_runs(
        base, replace(now, draws={CONFIRM: rows("c", new)} | ({} if spares else olds)), config
    )


@pytest.mark.parametrize("policy", Policy)
@pytest.mark.parametrize("spares", [True, False])
def test_one_real_flip_is_confirmed(spares, policy):
    comparison = confirmed(versions("++", "-+"), eight(8), eight(0), spares=spares, config=GateConfig(policy))
    assert comparison.verdict == "regression"
    assert comparison.confirmation.tests[0].p == pytest.approx(1 / 12_870)


def test_noise_is_cleared_on_fresh_answers_alone():
    comparison = confirmed(versions("++", "--"), eight(8, 7), eight(5, 4))
    whole = next(test for test in comparison.confirmation.tests if test.category and not test.case)
    assert whole.p == pytest.approx(0.019231, abs=5e-7)
    assert comparison.confirmation.level == 0.05 / 5  # Two cases, their category and both sides.
    assert (comparison.verdict, comparison.categories[0].rerun) == ("pass", "cleared")


def test_a_broken_case_is_confirmed_though_its_category_recovers():
    assert confirmed(versions("++-", "--+"), eight(8, 8, 0), eight(0, 8, 8)).verdict == "regression"


def test_a_category_is_not_cleared_until_every_changed_case_is_asked_again():
    assert confirmed(versions("++-", "--+"), eight(8, 8), eight(8, 8)).verdict == "unconfirmed_drop"


@pytest.mark.parametrize(
    ("fresh", "expected"),
    [
        ("xxxxxxxx", "unconfirmed_drop"),
        ("eeeeeeee", "inconclusive"),
        ("+uuuuuuu", "inconclusive"),
        ("+++++++x", "pass"),
        ("-------x", "regression"),
    ],
)
def test_unresolved_fresh_answers_never_clear_a_drop_that_they_could_hide(fresh, expected):
    assert confirmed(versions("+", "-"), eight(8), [fresh]).verdict == expected


def test_an_old_version_that_now_answers_like_the_new_one_proves_nothing():
    comparison = confirmed(versions("++", "--"), eight(0, 0), eight(0, 0), spares=False)
    assert (comparison.verdict, comparison.confirmation.contradicted) == ("inconclusive", True)


def test_the_scorer_cannot_clear_a_drop_that_only_people_saw():
    runs = [
        run_of(name, steady() + rows("c", "+", labels=said), queue=Queue.PICKED)
        for name, said in (("v1", "+"), ("v2", "-"))
    ]
    assert confirmed(runs, eight(8), eight(8)).verdict == "inconclusive"


def test_a_confirmation_against_one_baseline_says_nothing_of_another():
    base, new = versions("+", "-")
    new = replace(new, draws={CONFIRM: rows("c", eight(8)), old_draw(base): rows("c", eight(8))})
    other = replace(base, info=replace(base.info, uid="another"))
    assert (compare_runs(base, new).verdict, compare_runs(other, new).verdict) == ("pass", "unconfirmed_drop")


def test_in_simulation_confirming_passes_noise_and_catches_a_broken_category():
    noise = simulate("nothing changed", trials=15, seed=1)
    assert noise["any-drop, no --confirm"] == 1
    assert noise["--confirm, with spares"] < 0.2
    assert simulate("a category 95 to 75: some cases break", trials=15, seed=1)["--confirm, asking both"] == 1
