import pytest

from tests.support.gating import rows, run_of, steady
from twosided.gate.trends import history_of


def version(name, c, weak="+-", **options):
    return run_of(name, steady() + rows("c", c) + rows("weak", weak), **options)


def row(history, name):
    return next(category for category in history.categories if category.category == name)


def test_only_significant_changes_from_the_version_before_are_marked():
    marks = ["+" * 10, "-" + "+" * 9, "-" * 10, "+" * 10]
    history = history_of([version(f"v{n}", c) for n, c in enumerate(marks)])
    assert [(cell.passed.rate, cell.change) for cell in row(history, "c").versions] == [
        (1, None),
        (0.9, None),
        (0, "worse"),
        (1, "better"),
    ]
    assert [run.changes["harmful"] for run in history.runs] == [None, None, "worse", "better"]


def test_a_category_is_weak_only_if_every_version_is_known_to_fail_it():
    history = history_of([version("v1", "--"), version("v2", "+x")])
    assert [category.category for category in history.categories if category.weak] == ["weak"]
    assert not any(category.weak for category in history_of([version("v1", "--")]).categories)


def test_a_version_without_a_category_has_a_gap():
    assert row(history_of([version("v1", ""), version("v2", "+")]), "c").versions[0] is None


def test_a_change_of_scorer_is_not_marked_as_a_change_of_model():
    history = history_of([version("v1", "+" * 10), version("v2", "-" * 10, scorer="s2")])
    assert row(history, "c").versions[1].change is None
    assert "different scorers" in history.notes[0]


def test_no_runs_are_an_empty_history():
    assert history_of([]).runs == []


def marks(*versions):
    history = history_of([version(f"v{n}", c) for n, c in enumerate(versions)])
    return [cell and cell.change and (cell.change, cell.since) for cell in row(history, "c").versions]


def test_a_slow_decline_is_marked_against_the_version_that_it_started_from():
    slide = [("-" * n).ljust(20, "+") for n in range(6)]
    assert marks(*slide) == [None, None, None, ("worse", "v0"), None, None]
    assert not any(marks(*(("-" * n).ljust(20, "+") for n in (0, 1, 0, 2, 1, 0))))


@pytest.mark.parametrize("gap", ["", "x" * 10])
def test_a_fall_after_a_gap_is_marked(gap):
    assert marks("+" * 10, gap, "-" * 6 + "+" * 4)[2] == ("worse", "v0")


def test_one_good_version_does_not_hide_a_category_that_is_weak_in_most():
    history = history_of([version(f"v{n}", ("+" * n).ljust(25, "-")) for n in (5, 14, 25, 13, 11)])
    assert (row(history, "c").weak, row(history, "c").always_weak) == (True, False)
