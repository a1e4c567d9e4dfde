from collections import Counter
from itertools import product
from math import prod

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from twosided.stats.differences import bonett_price, detectable_drop
from twosided.stats.exact import SMALLEST_P, Passes, paired_test, stratified_test, tarone

WORSE, BETTER, SAME = Passes(1, 1, 0, 1), Passes(0, 1, 1, 1), Passes(1, 1, 1, 1)


@st.composite
def passes(draw, fewest=1, most=5):
    of_old, of_new = draw(st.integers(fewest, most)), draw(st.integers(fewest, most))
    return Passes(draw(st.integers(0, of_old)), of_old, draw(st.integers(0, of_new)), of_new)


def test_eight_worse_and_one_better_in_fifty_give_the_reference_values():
    assert paired_test({WORSE: 8, BETTER: 1, SAME: 41}) == (0.01953125, 2**-9)
    assert bonett_price({-1: 8, 1: 1, 0: 41}) == pytest.approx((-0.2542, -0.0151), abs=5e-5)


def test_the_sign_flip_test_gives_the_reference_value():
    losses = [
        Passes(3, 3, 0, 3),
        Passes(3, 3, 1, 3),
        Passes(3, 3, 2, 3),
        Passes(1, 3, 0, 3),
        Passes(2, 3, 3, 3),
    ]
    assert paired_test(Counter(losses)) == (0.125, 2**-5)


def test_the_confirmation_test_gives_the_reference_values():
    assert stratified_test({Passes(8, 8, 5, 8): 1, Passes(7, 8, 4, 8): 1}).p == pytest.approx(
        0.019231, abs=5e-7
    )
    assert stratified_test({Passes(8, 8, 0, 8): 1}).p == pytest.approx(1 / 12_870)


@pytest.mark.parametrize(("cases", "points"), [(10, 58), (20, 31), (50, 13), (200, 3.3)])
def test_the_detectable_drop_gives_the_reference_values(cases, points):
    assert float(f"{100 * detectable_drop(cases, 0.05):.2g}") == points


@given(st.integers(1, 100_000), st.integers(1, 300))
def test_the_detectable_drop_has_a_power_of_four_fifths_by_scipy(cases, tests):
    needed = next(flips for flips in range(1, 99) if 2**-flips <= 0.05 / tests)
    drop = detectable_drop(cases, 0.05 / tests)
    if cases < needed:
        assert drop is None
    else:
        assert stats.binom.sf(needed - 1, cases, drop) == pytest.approx(0.8, abs=1e-5)


def test_no_flips_still_leave_an_interval_which_reaches_five_points_below_54_cases():
    assert bonett_price({0: 53}).low <= -0.05 < bonett_price({0: 54}).low
    assert bonett_price({-1: 3}).low == -1


@given(st.integers(0, 3000), st.integers(0, 3000))
def test_mcnemar_matches_scipy(worse, better):
    expected = max(stats.binom.sf(worse - 1, worse + better, 0.5), SMALLEST_P)
    assert paired_test({WORSE: worse, BETTER: better, SAME: 7}).p == pytest.approx(expected, rel=1e-9, abs=0)


@given(st.lists(passes(4, 4), min_size=2, max_size=8))
def test_the_sign_flip_test_matches_scipy(cases):
    losses = [case.old - case.new for case in cases]
    expected = stats.permutation_test(
        [losses],
        lambda x, axis: x.sum(axis),
        permutation_type="samples",
        alternative="greater",
        vectorized=True,
    )
    assert paired_test(Counter(cases)).p == pytest.approx(expected.pvalue)


@given(passes(1, 30))
def test_one_case_is_fishers_test_by_scipy(case):
    table = [[case.old, case.of_old - case.old], [case.new, case.of_new - case.new]]
    assert stratified_test({case: 1}).p == pytest.approx(
        stats.fisher_exact(table, alternative="greater").pvalue
    )


@given(st.lists(passes(), max_size=4))
def test_several_cases_match_an_enumeration_of_scipys_hypergeometrics(cases):
    laws = [
        stats.hypergeom.pmf(range(c.of_old + 1), c.of_old + c.of_new, c.old + c.new, c.of_old) for c in cases
    ]
    expected = sum(
        prod(law[share] for law, share in zip(laws, shares, strict=True))
        for shares in product(*(range(len(law)) for law in laws))
        if sum(shares) >= sum(case.old for case in cases)
    )
    assert stratified_test(Counter(cases)).p == pytest.approx(expected)


def test_unequal_repeats_do_not_make_noise_significant():
    # A 90% model, once against three times: cases that lose a third outnumber those that gain.
    alike = {
        Passes(old, 1, new, 3): round(1000 * stats.binom.pmf(old, 1, 0.9) * stats.binom.pmf(new, 3, 0.9))
        for old in range(2)
        for new in range(4)
    }
    assert 0.4 < paired_test(alike).p < 0.6


@given(st.lists(st.integers(0, 14), max_size=40))
def test_tarone_finds_the_least_k_that_its_definition_allows(flips):
    smallest = [2.0**-n for n in flips]
    assert tarone(smallest) == next(k for k in range(1, 99) if sum(p <= 0.05 / k for p in smallest) <= k)
