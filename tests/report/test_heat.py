import pytest

from tests.support.versions import category, run_with
from twosided import Rate
from twosided.gate.trends import history_of
from twosided.report import heat


@pytest.mark.parametrize(
    ("passed", "of", "unresolved", "text", "shade"),
    [
        (10, 10, 0, "100", 4),
        (9999, 10000, 0, "99", 4),
        (29, 100, 0, "29", 0),
        (9, 10, 0, "90", 3),
        (8, 10, 2, "80+", 2),
        (0, 10, 10, "0+", 0),
    ],
)
def test_a_cell_never_looks_better_than_it_is(passed, of, unresolved, text, shade):
    rate = Rate(passed, of, unresolved, passed / of, (passed + unresolved) / of)
    assert (heat.short_percent(rate), heat.shade(rate)) == (text, shade)


def test_a_category_that_just_fell_outlasts_weaker_ones_when_the_list_is_cut():
    weak = [row for n in range(60) for row in category(f"weak-{n}", "benign", 2, failed=1)]
    runs = [run_with(f"v{n}", weak + category("fell", "benign", 100, failed=n)) for n in (0, 20)]
    (block,) = heat.blocks(history_of(runs).categories)
    assert (len(block.categories), block.total, block.categories[-1].category) == (50, 61, "fell")
