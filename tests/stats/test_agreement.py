import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score

from twosided.stats.agreement import kappa, kish_n


@given(st.floats(0.1, 500), st.integers(0, 50), st.integers(0, 50), st.integers(1, 500))
def test_kappa_matches_scikit_learn(both, first_only, second_only, neither):
    cells = [both, first_only, second_only, neither]
    assert kappa(*cells) == pytest.approx(
        cohen_kappa_score([1, 1, 0, 0], [1, 0, 1, 0], sample_weight=cells), abs=1e-9
    )


def test_kappa_is_undefined_when_both_raters_always_say_the_same_thing():
    assert kappa(20, 0, 0, 0) is None
    assert kappa(0, 0, 0, 20) is None
    assert kappa(19, 1, 0, 0) == 0


def test_unequal_weights_are_worth_fewer_observations():
    assert kish_n([7] * 12) == 12
    assert kish_n([1, 3]) == 1.6
