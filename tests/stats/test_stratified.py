import pytest
from scipy.stats import binomtest

from twosided.stats.stratified import StratumRate, stratified_wilson


def parts(*strata):
    return [StratumRate(size, labelled, events / labelled, size) for size, labelled, events in strata]


@pytest.mark.parametrize(
    ("strata", "expected"),
    [
        (((180, 40, 2), (20, 10, 8)), (0.125, 0.0719, 0.2311)),
        (((190, 45, 0), (10, 5, 5)), (0.05, 0.0227, 0.1263)),
    ],
)
def test_reference_values(strata, expected):
    rate, interval = stratified_wilson(parts(*strata), 200)
    assert (rate, *interval) == pytest.approx(expected, abs=5e-5)


def test_labelling_everything_gives_plain_wilson():
    _, interval = stratified_wilson(parts((180, 180, 9), (20, 20, 16)), 200)
    assert interval == pytest.approx(binomtest(25, 200).proportion_ci(method="wilson"))


def test_a_stratum_without_labels_could_be_anything():
    rate, interval = stratified_wilson([StratumRate(100, 100, 0, 100), StratumRate(100, 0, 1, 100)], 200)
    assert rate == 0.5
    assert interval.low == 0
