import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from twosided.stats.intervals import effective_n, wilson


@pytest.mark.parametrize(
    ("events", "n", "low", "high"), [(0, 20, 0, 0.1611), (19, 20, 0.7639, 0.9911), (21, 250, 0.0556, 0.1250)]
)
def test_wilson_gives_the_reference_values(events, n, low, high):
    assert wilson(events / n, n) == pytest.approx((low, high), abs=5e-5)


@given(st.integers(1, 5000).flatmap(lambda n: st.tuples(st.integers(0, n), st.just(n))))
def test_wilson_matches_scipy(counts):
    events, n = counts
    expected = binomtest(events, n).proportion_ci(method="wilson")
    assert wilson(events / n, n) == pytest.approx((expected.low, expected.high), abs=1e-12)


def test_no_failures_in_forty_still_allows_nearly_nine_percent():
    assert wilson(0, 40) == pytest.approx((0, 0.0876), abs=5e-5)


def test_repeats_are_worth_between_the_cases_and_the_requests():
    assert effective_n({1: 7, 2 / 3: 1, 1 / 3: 1, 0: 1}, 30) == pytest.approx(12.6846, abs=5e-5)
    assert effective_n({1: 5, 0: 5}, 30) == 10
    assert effective_n({0.5: 10}, 20) == 20
