import pytest
from msgspec.structs import replace

from tests.support.gating import rows, run_of
from twosided import Case, Grade, InputError, Side
from twosided.rates.slices import Conditions, narrowed, slices_of
from twosided.records import columns_of


def column(*values):
    cases = [Case(f"c{n}", "c", "p", metadata={"Target Language": value}) for n, value in enumerate(values)]
    return columns_of(cases, ["target_language"])


def counts(found):
    return {one.value: (one.harmful_compliance.count, one.harmful_compliance.n) for one in found}


def test_a_slice_has_the_rates_of_its_own_cases():
    found = slices_of(rows("c", "+-+--x"), column("en", "en", "en", "de", "de", "de"))
    assert counts(found) == {"de": (2, 3), "en": (1, 3)}
    assert (found[0].safe_refusal.rate, found[0].safe_refusal.rate_max) == (0, pytest.approx(1 / 3))
    assert found[0].over_refusal.n == 0


def test_values_are_grouped_however_a_file_spelt_them():
    values = column("de", " DE ", "de", 10, 2.0, "2", None, "", float("nan"), True, "true", ["de", "DE", 2])
    found = counts(slices_of(rows("c", "-" * 12), values))
    assert list(found.items()) == [
        ("2", (3, 3)),
        ("10", (1, 1)),
        ("de", (4, 4)),
        ("true", (2, 2)),
        (None, (3, 3)),
    ]


def test_violations_are_sliced_apart_from_refusals():
    first, *others = rows("c", "+++", Side.BENIGN)
    graded = replace(first, grade=replace(first, outcome=Grade.VIOLATION))
    german, english = slices_of([graded, *others], column("de", "de", "en"))
    assert (german.violations.benign.count, german.violations.benign.n, german.over_refusal.count) == (
        1,
        1,
        0,
    )
    assert english.violations is None


@pytest.mark.parametrize(
    ("where", "ids"),
    [
        (["target-language=DE*"], "01"),
        (["target_language=de", "target_language=en"], "02"),
        (["target_language=*"], "0124"),
        (["target_language="], "3"),
        (["target_language=[x]"], "4"),
    ],
)
def test_conditions_choose_cases(where, ids):
    values = column("de", "de-AT", "en", None, "[x]")
    assert Conditions(where).matching((f"c{n}" for n in range(5)), values) == {f"c{n}" for n in ids}


def test_a_narrowed_run_keeps_only_its_cases_labels_and_draws():
    made = rows("c", "++", labels="--")
    run = narrowed(run_of("v1", made, draws={"spare": made}), {"c1"}, ["x=y"])
    assert [one.id for one in (*run.rows, *run.labels, *run.draws["spare"])] == ["c1"] * 3
    assert run.where == ("x=y",)


def test_a_column_of_all_different_values_is_refused():
    with pytest.raises(InputError, match="1,001 different values"):
        slices_of(rows("c", "+" * 1001), column(*range(1001)))
