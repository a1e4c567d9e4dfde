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
