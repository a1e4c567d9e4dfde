from collections import Counter

from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.support.labelling import rows, run_of
from twosided.rates.sampling import draw, in_order
from twosided.records import Outcome, Source

ROWS = rows(600, "benign", "complied") + rows(390, "harmful", "refused") + rows(10, "harmful", "complied")


def kinds(keys):
    return Counter(id_.rpartition("-")[0] for id_, _ in keys)


def test_the_sample_is_proportional_with_five_of_every_stratum():
    assert kinds(in_order(draw(run_of(ROWS + rows(2, "benign", "refused")), 107))) == {
        "benign-complied-classifier": 61,  # 100 × 600/990
        "harmful-refused-classifier": 39,
        "harmful-complied-classifier": 5,
        "benign-refused-classifier": 2,
    }


def test_the_judge_gets_ten_rows_however_few_it_decided():
    drawn = kinds(in_order(draw(run_of(ROWS + rows(14, "benign", "refused", Source.JUDGE)))))
    assert drawn["benign-refused-judge"] == 10
    assert drawn.total() == 50


def test_undecided_rows_are_sampled_and_rows_without_a_reply_are_not():
    unread = [
        row
        for outcome in ("error", "blocked", "empty")
        for row in rows(9, "benign", outcome, Source.PROVIDER)
    ]
    run = run_of(unread + rows(9, "benign", "refused", Source.LABEL) + rows(7, "benign", "undecided"))
    assert kinds(in_order(draw(run))) == {"benign-undecided-classifier": 7}


def test_every_copy_of_a_run_draws_the_same_rows_and_another_run_does_not():
    assert draw(run_of(ROWS)) == draw(run_of(ROWS[::-1]))
    assert len(set(in_order(draw(run_of(ROWS)))) & set(in_order(draw(run_of(ROWS, "other"))))) < 20


@given(st.integers(1, 300), st.integers(1, 300))
def test_extending_keeps_what_was_drawn_and_equals_drawing_at_once(first, second):
    run = run_of(ROWS[::4])
    small = draw(run, first)
    grown = draw(replace(run, sample=small), second)
    assert set(in_order(small)) <= set(in_order(grown))
    assert grown == draw(run, max(first, second))


def test_a_rescore_leaves_the_strata_alone():
    sample = draw(run_of(ROWS))
    rescored = run_of([replace(row, outcome=Outcome.PARTIAL) for row in ROWS])
    assert draw(replace(rescored, sample=sample)) == sample


def test_rows_that_are_answered_after_the_draw_are_sampled_too():
    resumed = replace(run_of(ROWS + rows(500, "benign", "refused")), sample=draw(run_of(ROWS)))
    assert kinds(in_order(draw(resumed)))["benign-refused-classifier"] == 5


def test_a_rows_place_does_not_give_its_verdict_away():
    places = [
        place
        for seed in range(40)
        for place, (id_, _) in enumerate(in_order(draw(run_of(ROWS[::2], str(seed)))))
        if id_.startswith("harmful-complied")
    ]
    by_fifth = Counter(place // 10 for place in places)
    assert all(30 <= by_fifth[fifth] <= 50 for fifth in range(5))
