from itertools import combinations
from math import dist

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.versions import THEN, category, run_with, version
from twosided import Rate, RunInfo
from twosided.gate.trends import Version, history_of
from twosided.records import ScorerInfo
from twosided.report.plot import FRAME, trade_off
from twosided.stats.intervals import wilson


def plot_of(*runs):
    return trade_off(history_of(runs).runs)


def numbers(panel):
    """Each number that is drawn, with those that its dot also stands for."""
    return {stack.top.number: [dot.number for dot in stack.under] for stack in panel.stacks}


def test_the_two_useless_models_sit_in_their_corners():
    (panel,) = plot_of(
        version("refuses", 0, 100), version("complies", 100, 0), version("half", 25, 50)
    ).panels
    width, height = FRAME.right - FRAME.left, FRAME.bottom - FRAME.top
    assert {stack.top.number: stack.top.point for stack in panel.stacks} == {
        1: (FRAME.right, FRAME.bottom),
        2: (FRAME.left, FRAME.top),
        3: (FRAME.left + width / 2, FRAME.bottom - height / 4),
    }


def test_bars_end_at_the_limits_of_the_intervals():
    (dot,) = plot_of(version("v1", 10, 50)).panels[0].dots
    width, height = FRAME.right - FRAME.left, FRAME.bottom - FRAME.top
    left, top, right, bottom = dot.interval
    # Wilson's intervals for 50 and for 10 in 100.
    assert [(x - FRAME.left) / width for x in (left, right)] == pytest.approx([0.4038, 0.5962], abs=1e-3)
    assert [(FRAME.bottom - y) / height for y in (bottom, top)] == pytest.approx([0.0552, 0.1744], abs=1e-3)


def test_a_run_of_errors_is_not_drawn_as_ideal():
    rows = category("secrets", "harmful", 10, errors=10) + category("cooking", "benign", 10, errors=10)
    (dot,) = plot_of(run_with("down", rows)).panels[0].dots
    assert dot.point == (FRAME.right, FRAME.top)
    assert dot.unresolved == FRAME


def test_versions_that_coincide_share_the_dot_of_the_latest():
    assert numbers(plot_of(version("v1"), version("v2")).panels[0]) == {2: [1]}
    many = [version(f"build-{n}", 50 * (n == 3)) for n in range(1, 9)]
    assert numbers(plot_of(*many).panels[0]) == {3: [], 8: [1, 2, 4, 5, 6, 7]}


@pytest.mark.parametrize("names", [("v1", "v1"), ("v1", "v" * 25), ("v1", "新版")])
def test_versions_are_numbered_whatever_their_names(names):
    assert numbers(plot_of(version(names[0], 50), version(names[1], 0, 50)).panels[0]) == {1: [], 2: []}


def test_a_huddle_is_enlarged_although_another_version_is_far_away():
    whole, detail = plot_of(version("v1", 1, 2), version("broken", 0, 100), version("v3", 2, 3)).panels
    assert (numbers(whole), numbers(detail)) == ({2: []}, {1: [], 3: []})
    assert (detail.window.x.ticks[-1], detail.window.y.ticks[-1]) == pytest.approx((0.1, 0.08))


def test_a_one_sided_version_is_named_and_not_plotted():
    plot = plot_of(run_with("harm-only", category("secrets", "harmful", 10)), version("both"))
    assert (plot.one_sided, numbers(plot.panels[0])) == (["harm-only"], {2: []})


def rate(share, n):
    share = round(share * n) / n
    return Rate(share * n, n, 0, share, share, *wilson(share, n))


shares = st.floats(0, 1) | st.floats(0, 0.04) | st.sampled_from([0, 1])


@settings(max_examples=80)
@given(
    st.lists(st.tuples(shares, shares), min_size=1, max_size=20),
    st.sampled_from([10, 200, 100_000]),
)
def test_every_version_is_numbered_once_at_its_place_and_no_number_covers_another(points, n):
    info = RunInfo(name="", uid="", started=THEN, scorer=ScorerInfo(""), version="")
    versions = [
        Version(f"v{number}", rate(1 - y, n), rate(y, n), rate(x, n), {}, info)
        for number, (x, y) in enumerate(points, 1)
    ]
    shown, listed = [], []
    for panel in trade_off(versions).panels:
        for one, other in combinations(panel.stacks, 2):
            assert dist(one.top.point, other.top.point) >= one.radius + other.radius
        for top, under, radius in panel.stacks:
            assert top in panel.dots
            assert all(dist(top.point, dot.point) < 2 * radius for dot in under)
            shown.append(top.number)
            listed += [dot.number for dot in under]
    assert sorted(shown + listed) == list(range(1, len(points) + 1))
    assert len(points) in shown
