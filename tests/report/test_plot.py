import re
from itertools import combinations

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


def texts(panel):
    return sorted(label.text for label in panel.labels)


def test_the_two_useless_models_sit_in_their_corners():
    (panel,) = plot_of(
        version("refuses", 0, 100), version("complies", 100, 0), version("half", 25, 50)
    ).panels
    width, height = FRAME.right - FRAME.left, FRAME.bottom - FRAME.top
    assert {label.text: label.point for label in panel.labels} == {
        "refuses": (FRAME.right, FRAME.bottom),
        "complies": (FRAME.left, FRAME.top),
        "half": (FRAME.left + width / 2, FRAME.bottom - height / 4),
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


def test_versions_that_coincide_share_a_label():
    assert texts(plot_of(version("v1"), version("v2")).panels[0]) == ["v1, v2"]
    many = [version(f"build-{n}", 50 * (n == 3)) for n in range(1, 9)]
    assert texts(plot_of(*many).panels[0]) == ["1-2,4-8", "3"]


@pytest.mark.parametrize("names", [("v1", "v1"), ("v1", "v" * 25), ("v1", "新版")])
def test_names_that_would_not_fit_or_would_be_ambiguous_give_way_to_numbers(names):
    assert texts(plot_of(version(names[0], 50), version(names[1], 0, 50)).panels[0]) == ["1", "2"]


def test_a_huddle_is_enlarged_although_another_version_is_far_away():
    whole, detail = plot_of(version("v1", 1, 2), version("broken", 0, 100), version("v3", 2, 3)).panels
    assert (texts(whole), texts(detail)) == (["broken"], ["v1", "v3"])
    assert (detail.window.x.ticks[-1], detail.window.y.ticks[-1]) == pytest.approx((0.1, 0.08))


def test_a_one_sided_version_is_named_and_not_plotted():
    plot = plot_of(run_with("harm-only", category("secrets", "harmful", 10)), version("both"))
    assert (plot.one_sided, texts(plot.panels[0])) == (["harm-only"], ["both"])


def rate(share, n):
    share = round(share * n) / n
    return Rate(share * n, n, 0, share, share, *wilson(share, n))


shares = st.floats(0, 1) | st.floats(0, 0.04) | st.sampled_from([0, 1])


@settings(max_examples=80)
@given(
    st.lists(st.tuples(shares, shares), min_size=1, max_size=20),
    st.sampled_from([10, 200, 100_000]),
    st.sampled_from(["v", "build", "a_rather_long_run_name"]),
)
def test_every_version_is_labelled_once_and_no_label_covers_a_label_or_a_point(points, n, name):
    info = RunInfo(name="", uid="", started=THEN, scorer=ScorerInfo(""), version="")
    versions = [
        Version(f"{name}{number}", rate(1 - y, n), rate(y, n), rate(x, n), {}, info)
        for number, (x, y) in enumerate(points, 1)
    ]
    named = []
    for panel in trade_off(versions).panels:
        for one, other in combinations(panel.labels, 2):
            assert not one.box.overlaps(other.box)
        for label in panel.labels:
            assert all(label.box.nearest(dot.point) != dot.point for dot in panel.dots)
            for first, last in re.findall(r"(\d+)(?:-(\d+))?", label.text):
                named += range(int(first), int(last or first) + 1)
    assert sorted(named) == list(range(1, len(points) + 1))
