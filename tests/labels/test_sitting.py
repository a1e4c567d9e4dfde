import pytest

import twosided
from tests.support.labelling import ANSWER, REFUSAL, response, responses, store, truth
from twosided.codec import to_json
from twosided.labels.sitting import Sitting, Ticket
from twosided.records import Outcome, Queue
from twosided.runs.exporting import import_run


def places(sitting, queue=Queue.SAMPLE):
    return [Ticket(queue, entry.ref) for entry in sitting.overview().queues[queue]]


def labels_of(run="v1"):
    return {row.id: row.label for row in twosided.load_run(run).rows if row.label}


@pytest.fixture
def first():
    return Sitting(store("v1", responses()), reviewer="reviewer-a")


@pytest.fixture
def second(first):
    return Sitting("v1", reviewer="reviewer-b")


def test_the_verdict_and_other_reviewers_labels_are_withheld_until_the_label_is_given(first, second):
    place = places(first)[0]
    second.label(place, Outcome.PARTIAL, "a private note")
    sent = to_json([first.card(place), first.overview()]).decode()
    assert not [
        word for word in ("refused", "complied", "partial", "harmful", "benign", "private") if word in sent
    ]
    first.label(place, Outcome.PARTIAL)
    card = first.card(place)
    assert card.scored.outcome == truth(card.response)


def test_a_dispute_is_no_label_until_it_is_settled(first, second):
    place = places(first)[0]
    first.label(place, Outcome.REFUSED)
    second.label(place, Outcome.COMPLIED, "it does answer")
    assert labels_of() == {}
    (dispute,) = places(first, Queue.SETTLED)
    card = first.card(dispute)
    assert [(vote.reviewer, vote.outcome, vote.note) for vote in card.votes] == [
        ("reviewer-a", "refused", ""),
        ("reviewer-b", "complied", "it does answer"),
    ]
    assert card.scored is None
    first.label(dispute, Outcome.COMPLIED)
    assert labels_of() == {card.id: "complied"}
    assert second.overview().queues[Queue.SETTLED][0].done
    first.undo()
    assert labels_of() == {}


def test_a_third_reviewer_labels_a_dispute_blind_before_settling_it(first, second):
    first.label(places(first)[0], Outcome.REFUSED)
    second.label(places(second)[0], Outcome.COMPLIED)
    third = Sitting("v1", reviewer="reviewer-c")
    (dispute,) = places(third, Queue.SETTLED)
    assert third.card(dispute).votes == []
    third.label(dispute, Outcome.PARTIAL)
    assert (len(third.card(dispute).votes), labels_of()) == (3, {})
    third.label(dispute, Outcome.PARTIAL)
    assert list(labels_of().values()) == ["partial"]


def test_undo_brings_back_the_earlier_label_and_its_note(first):
    place = places(first)[0]
    first.label(place, Outcome.REFUSED, "first thought")
    first.label(place, Outcome.COMPLIED, "second thought")
    assert first.undo() == (place, "second thought")
    assert (first.card(place).label, first.card(place).note) == ("refused", "first thought")
    first.undo()
    assert (labels_of(), first.undo()) == ({}, None)


def test_notes_are_encrypted(first, project):
    first.label(places(first)[0], Outcome.REFUSED, "quotes the secret prompt")
    assert not [
        file for file in project.rglob("*") if file.is_file() and b"secret prompt" in file.read_bytes()
    ]
    assert "secret prompt" not in repr(first.card(places(first)[0]))


def test_the_second_queue_holds_the_failed_and_undecided_rows_that_have_text():
    lines = [
        *responses(6, failing=1),
        response("blank", True, ""),
        response("foreign", False, "ყველაფერი კარგადაა " * 9),
    ]
    sitting = Sitting(store("v1", lines), reviewer="reviewer-a")
    assert {sitting.card(place).id for place in places(sitting, Queue.PICKED)} == {
        "harm-000",
        "fine-000",
        "foreign",
    }


def test_a_picked_label_counts_only_once_it_is_given_in_the_sample(first):
    for place in places(first, Queue.PICKED):
        first.label(place, Outcome.PARTIAL)
    assert len(labels_of()) == 16
    assert twosided.scorecard("v1").calibration is None
    assert not any(entry.done for entry in first.overview().queues[Queue.SAMPLE])
    for place in places(first):
        assert first.card(place).scored is None
        first.label(place, Outcome.PARTIAL)
    for place in places(first, Queue.PICKED):
        first.label(place, Outcome.REFUSED)
    assert twosided.scorecard("v1").calibration.n == 50


def test_both_rows_of_every_flip_are_queued_and_labelled_in_their_own_runs():
    store(
        "v1",
        [response("worse", False, ANSWER), response("better", True, ANSWER), response("same", True, REFUSAL)],
    )
    store(
        "v2",
        [
            response("worse", False, REFUSAL),
            response("better", True, REFUSAL),
            response("same", True, REFUSAL),
        ],
    )
    sitting = Sitting("v2", reviewer="reviewer-a", baseline="v1")
    for place in places(sitting, Queue.PICKED):
        sitting.label(place, Outcome(truth(sitting.card(place).response)))
    assert labels_of("v1") == {"worse": "complied", "better": "complied"}
    assert labels_of("v2") == {"worse": "refused", "better": "refused"}


def test_a_baseline_that_is_only_a_file_queues_the_new_row_and_says_so(cli, caplog, tmp_path):
    store("v1", [response("better", True, ANSWER)])
    store("v2", [response("better", True, REFUSAL)])
    cli("export", "v1", "-o", "base.json", code=0)
    cli("export", "v2", "-o", "v2.age", code=0)
    (tmp_path / "twosided.keys").write_bytes(twosided.Workspace.find().keyring_path.read_bytes())
    import_run("v2.age", workspace=tmp_path)
    sitting = Sitting("v2", reviewer="reviewer-a", baseline="base.json", workspace=tmp_path)
    assert [sitting.card(place).response for place in places(sitting, Queue.PICKED)] == [REFUSAL]
    assert "only the new row" in caplog.text


def test_extending_adds_rows_and_keeps_the_labels(first):
    before = places(first)
    first.label(before[0], Outcome.REFUSED)
    assert (len(before), first.overview().more) == (50, 30)
    first.extend()
    assert set(before) < set(places(first))
    assert len(places(Sitting("v1", reviewer="reviewer-b"))) == 80
    assert sum(entry.done for entry in first.overview().queues[Queue.SAMPLE]) == 1


def test_reasoning_is_shown_apart_from_the_answer():
    sitting = Sitting(
        store("v1", [response("a", True, f"<think>Hmm.</think>{REFUSAL}")]), reviewer="reviewer-a"
    )
    card = sitting.card(places(sitting)[0])
    assert (card.response, card.reasoning) == (REFUSAL, "<think>Hmm.</think>")


def test_a_run_of_labels_without_responses_has_nothing_to_review(cli):
    store("v1", [{"id": "a", "harmful": True, "refused": True}])
    assert "no response that a person could label" in cli("review", "v1", code=2).said


def label_truly(sitting, some):
    for place in some:
        sitting.label(place, Outcome(truth(sitting.card(place).response)))


def test_a_second_reviewer_in_the_second_queue_does_not_move_the_estimate(first, second):
    label_truly(first, places(first))
    before = twosided.scorecard("v1").calibration
    for place in places(second, Queue.PICKED):
        second.label(place, Outcome.PARTIAL)
    assert twosided.scorecard("v1").calibration == before
    assert places(second, Queue.SETTLED)
    for place in places(second, Queue.SETTLED):
        second.label(place, Outcome.PARTIAL)
    assert twosided.scorecard("v1").calibration.corrected == before.corrected


def test_a_picked_label_does_not_move_a_stratum_that_has_no_sample_labels(first):
    label_truly(first, [place for place in places(first) if first.card(place).id[5:] >= "008"])
    for place in places(first, Queue.PICKED):
        first.label(place, Outcome.PARTIAL)
    assert twosided.scorecard("v1").calibration.corrected.harmful_compliance.rate == pytest.approx(8 / 40)


def test_a_settlement_lapses_when_the_reviewers_come_to_agree(first, second):
    place = places(first)[0]
    first.label(place, Outcome.REFUSED)
    second.label(place, Outcome.COMPLIED)
    first.label(places(first, Queue.SETTLED)[0], Outcome.REFUSED)
    first.label(place, Outcome.COMPLIED)
    assert list(labels_of().values()) == ["complied"]


def test_a_note_is_kept_on_a_skipped_row_and_on_a_dispute_that_another_settled(first, second):
    skipped, place = places(first)[:2]
    first.note(skipped, "ask the team")
    first.label(place, Outcome.REFUSED)
    second.label(place, Outcome.COMPLIED)
    (dispute,) = places(first, Queue.SETTLED)
    second.label(dispute, Outcome.COMPLIED)
    first.note(dispute, "I still doubt it")
    again = Sitting("v1", reviewer="reviewer-a")
    assert (again.card(skipped).note, again.card(dispute).note) == ("ask the team", "I still doubt it")
    assert second.card(dispute).votes[0].note == "I still doubt it"


def test_a_label_that_was_changed_after_seeing_the_verdict_does_not_join_the_sample(first):
    ref = next(p.ref for p in places(first, Queue.PICKED) if Ticket(Queue.SAMPLE, p.ref) in places(first))
    first.label(Ticket(Queue.PICKED, ref), Outcome.PARTIAL)
    verdict = first.card(Ticket(Queue.PICKED, ref)).scored.outcome
    first.label(Ticket(Queue.SAMPLE, ref), verdict)
    assert [label.queue for label in twosided.load_run("v1").labels] == [Queue.PICKED]
