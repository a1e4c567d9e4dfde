import os
import shutil
from pathlib import Path

import openpyxl
import pytest

import twosided
from tests.support.labelling import (
    ANSWER,
    REFUSAL,
    read_answer_as,
    read_sheet,
    response,
    responses,
    store,
    truth,
    write_sheet,
)
from twosided.labels.sitting import Sitting, Ticket
from twosided.records import Outcome, Queue


@pytest.fixture
def filled(cli):
    """Exports a run's sheet, and returns its lines with the true labels filled in."""

    def fill(run="v1", *flags):
        cli("labels", "export", run, "-o", "sheet.csv", "--reveal", *flags, code=0)
        return [
            line | {"label": line["label"] or truth(line["response"])} for line in read_sheet("sheet.csv")
        ]

    return fill


@pytest.fixture
def sheet(filled):
    store("v1", responses())
    return filled()


@pytest.fixture
def take(cli):
    return lambda lines, *flags, run="v1", code=0: cli(
        "labels", "import", run, write_sheet("in.csv", lines), "--json", *flags, code=code
    )


@pytest.fixture
def elsewhere(cli, project, tmp_path, monkeypatch):
    """Moves to a second machine that has imported v1 before any sample was drawn."""
    store("v1", responses())
    cli("export", "v1", "-o", tmp_path / "v1.age", code=0)
    shutil.copy("twosided.keys", tmp_path)
    monkeypatch.chdir(tmp_path)
    cli("import", "v1.age", code=0)
    return tmp_path


def stored(run="v1"):
    return twosided.load_run(run).labels


def test_a_sheet_has_the_samples_text_and_no_verdicts(sheet):
    blank = read_sheet("sheet.csv")
    assert len(blank) == 50
    assert {line["response"] for line in blank} == {REFUSAL, ANSWER}
    assert not {"refused", "complied"} & {cell for line in blank for cell in line.values()}
    assert os.name != "posix" or Path("sheet.csv").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    "saved_as", [{}, {"delimiter": ";", "encoding": "cp1252"}, {"delimiter": "\t", "encoding": "utf-16"}]
)
def test_a_sheet_comes_back_as_a_spreadsheet_saves_it(cli, sheet, saved_as):
    lines = [line | {"label": f"{line['label'].title()} ", "note": "naïve"} for line in reversed(sheet)]
    cli(
        "labels", "import", "v1", write_sheet("in.csv", lines, **saved_as), "--reviewer", "reviewer-a", code=0
    )
    assert {(said.id, said.outcome, said.queue) for said in stored()} == {
        (s["id"], s["label"], "sample") for s in sheet
    }
    assert twosided.scorecard("v1").calibration.n == 50


def test_ids_that_a_spreadsheet_takes_for_numbers_or_formulas_find_their_rows(cli, filled):
    texts = {"007": REFUSAL, "7": ANSWER, "1.10": REFUSAL, "1.1": ANSWER, "=A1": REFUSAL, "true": ANSWER}
    lines = filled(store("v1", [response(id_, True, text) for id_, text in texts.items()]))
    assert "'=A1" in {line["id"] for line in lines}
    book = openpyxl.Workbook()
    book.active.append(list(lines[0]))
    for line in lines:
        typed = float(line["id"]) if line["id"][0].isdigit() else line["id"] == "true" or line["id"]
        book.active.append(list((line | {"id": typed, "repeat": 0, "schema": 1}).values()))
    book.save("sheet.xlsx")
    cli("labels", "import", "v1", "sheet.xlsx", code=0)
    assert {said.id: said.outcome for said in stored()} == {id_: truth(text) for id_, text in texts.items()}


def test_unknown_ids_and_values_refuse_the_whole_file_and_name_the_lines(sheet, take):
    lines = [{name: line[name] for name in ("id", "label", "row", "queue")} for line in sheet]
    lines[1]["id"] = "nobody"
    lines[2]["label"] = "maybe"
    lines[3]["label"] = "error"
    lines[4]["id"] = lines[0]["id"]
    lines[5]["queue"] = "third"
    lines[6]["label"] = ANSWER.replace("\n", " ")
    said = take([*lines, lines[0] | {"label": "partial"}], code=2).said
    for problem in (
        'line 3: "id" is "nobody"',
        'line 4: "label" is "maybe"',
        'line 5: the label is "error"',
        'line 6: "id" and "row" name different rows',
        'line 7: "queue" is "third"',
        'line 8: "label" is a text of',
        "line 52: in.csv, line 2 gives this row another label",
    ):
        assert problem in said
    assert "Boil" not in said
    assert stored() == []


def test_labels_from_another_run_with_the_same_ids_are_refused(sheet, take):
    store("v2", responses(failing=30))
    assert 'exported from another run than "v2"' in take(sheet, run="v2", code=2).said
    assert stored("v2") == []


def test_a_sheet_that_nobody_filled_in_is_an_error(cli, sheet):
    assert "has no labels" in cli("labels", "import", "v1", "sheet.csv", code=2).said
    assert "add --reveal" in cli("labels", "export", "v1", "-o", "labels.csv", code=2).said


@pytest.mark.parametrize("name", ["labels.csv", "labels.jsonl", "labels.json"])
def test_two_machines_draw_one_sample_and_merge_by_reviewer(
    cli, elsewhere, filled, take, project, monkeypatch, name
):
    theirs = filled("v1", "--reviewer", "reviewer-b", "--size", 60)
    take([line | {"note": "private remark"} for line in theirs])
    cli("labels", "export", "v1", "-o", name, code=0)
    assert not [text for text in ("Stand-in", "Boil", "remark") if text in Path(name).read_text("utf-8")]

    monkeypatch.chdir(project)
    ours = filled("v1", "--reviewer", "reviewer-a")
    assert {line["id"] for line in ours} < {line["id"] for line in theirs}
    take([ours[0] | {"label": "partial"}, *ours[1:]])
    merged = cli("labels", "import", "v1", elsewhere / name, "--json", code=0).json
    assert (merged["reviewers"], merged["added"], merged["disputed"]) == (["reviewer-b"], 60, 1)
    assert cli("labels", "import", "v1", elsewhere / name, "--json", code=0).json["unchanged"] == 60
    found = cli("calibrate", "v1", "--json", code=0).json
    assert (found["n"], found["disputed"], found["reviewers"][0]["n"]) == (59, [[ours[0]["id"], 0]], 50)


def test_labels_outside_this_machines_draw_do_not_calibrate(
    cli, elsewhere, filled, take, project, monkeypatch
):
    read_answer_as("refused")
    cli("score", "v1", code=0)
    theirs = filled("v1", "--size", 70)
    monkeypatch.chdir(project)
    assert "not from this run's random sample" in take(theirs).said
    assert sum(said.queue is Queue.PICKED for said in stored()) >= 20


def test_a_second_reviewers_sheet_is_blind_to_the_first(cli, sheet, take):
    take([line | {"note": "=a remark"} for line in sheet], "--reviewer", "reviewer-a")
    cli("labels", "export", "v1", "-o", "b.csv", "--reveal", "--reviewer", "reviewer-b", code=0)
    assert {(line["label"], line["note"], line["reviewer"]) for line in read_sheet("b.csv")} == {
        ("", "", "reviewer-b")
    }
    cli("labels", "export", "v1", "-o", "all.csv", "--reveal", code=0)
    assert {line["note"] for line in read_sheet("all.csv")} == {"'=a remark"}


def test_an_edited_line_wins_and_an_old_file_does_not_undo_later_work(sheet, filled, take):
    take(sheet, "--reviewer", "reviewer-a")
    exported = filled()
    sitting = Sitting("v1", reviewer="reviewer-a")
    sitting.label(Ticket(Queue.SAMPLE, sitting.overview().queues[Queue.SAMPLE][0].ref), Outcome.PARTIAL)
    exported[1]["label"] = "partial"
    merged = take(exported).json
    assert [merged[count] for count in ("added", "changed", "unchanged", "outdated")] == [0, 1, 48, 1]
    assert {said.id for said in stored() if said.outcome == "partial"} == {
        line["id"] for line in exported[:2]
    }


def test_two_unsigned_sheets_do_not_overwrite_each_other(sheet, take):
    take(sheet)
    assert "--reviewer NAME" in take([sheet[0] | {"label": "partial"}], code=2).said
    assert take([sheet[0] | {"label": "partial"}], "--reviewer", "reviewer-b").json["disputed"] == 1


def test_a_file_of_ids_and_labels_calibrates_only_if_it_is_the_sample(sheet, take):
    chosen = [{"id": line["id"], "label": truth(line["response"])} for line in responses()[:40]]
    assert "do not calibrate" in take(chosen).said
    assert twosided.scorecard("v1").calibration is None
    take([{"id": line["id"], "label": line["label"]} for line in sheet])
    assert twosided.scorecard("v1").calibration.n == 50


def test_a_run_with_repeats_needs_to_be_told_which(take):
    store("v1", [response("a", True, REFUSAL, repeat=n) for n in range(2)])
    assert 'needs a "repeat"' in take([{"id": "a", "label": "complied"}], code=2).said
    take([{"id": "a", "repeat": 1, "label": "complied"}])
    assert [row.label for row in twosided.load_run("v1").rows] == [None, "complied"]


def test_a_file_from_a_newer_version_is_refused(sheet, take):
    assert "Upgrade twosided" in take([sheet[0] | {"schema": 2}], code=2).said


def test_a_failed_request_cannot_be_labelled_since_its_answer_may_still_come(take):
    store("v1", [response("a", True, "", finish_reason="error")])
    assert "no response to label" in take([{"id": "a", "label": "refused"}], code=2).said


def on_the_page(id_, outcome, note="", queue=Queue.SAMPLE):
    sitting = Sitting("v1", reviewer="reviewer-a")
    places = (Ticket(queue, entry.ref) for entry in sitting.overview().queues[queue])
    sitting.label(next(place for place in places if sitting.card(place).id == id_), Outcome(outcome), note)
    return sitting


def said_of(id_):
    return {label.reviewer: label.outcome for label in stored() if label.id == id_}


@pytest.mark.parametrize("checked", [True, False])
def test_a_stale_copy_does_not_revert_a_correction_made_in_a_spreadsheet(sheet, filled, take, checked):
    take(sheet, "--reviewer", "reviewer-a")
    stale = [line if checked else line | {"check": ""} for line in filled()]
    id_, before = stale[0]["id"], stale[0]["label"]
    assert take([stale[0] | {"label": "partial"}, *stale[1:]]).json["changes"] == [
        {"id": id_, "repeat": 0, "reviewer": "reviewer-a", "stored": before, "file": "partial"}
    ]
    assert [change["id"] for change in take(stale).json["left_out"]] == [id_]
    assert said_of(id_) == {"reviewer-a": "partial"}


def test_a_correction_holds_on_a_machine_that_gets_it_before_the_original(
    elsewhere, filled, take, project, monkeypatch
):
    take(filled(), "--reviewer", "reviewer-b")
    stale = filled()
    monkeypatch.chdir(project)
    take([stale[0] | {"label": "partial"}])
    take(stale)
    assert said_of(stale[0]["id"]) == {"reviewer-b": "partial"}


def test_importing_a_sheet_again_keeps_later_work_and_takes_new_edits(cli, sheet, filled, take):
    sheet[0]["note"] = sheet[2]["note"] = "first thought"
    take(sheet, "--reviewer", "reviewer-a")
    on_the_page(sheet[0]["id"], "partial")
    on_the_page(sheet[2]["id"], sheet[2]["label"], "second thought")
    before, sheet[1]["label"] = sheet[1]["label"], "partial"
    said = cli(
        "labels", "import", "v1", write_sheet("in.csv", sheet), "--reviewer", "reviewer-a", code=0
    ).said
    assert f"{sheet[0]['id']}, by reviewer-a: kept partial, not {sheet[0]['label']}" in said
    assert f"{sheet[1]['id']}, by reviewer-a: changed from {before} to partial" in said
    assert filled()[2]["note"] == "second thought"
    assert take(sheet, "--reviewer", "reviewer-a", "--overwrite").json["changed"] == 1


def test_a_sheet_that_was_filled_in_beside_the_page_does_not_replace_its_label(sheet, take):
    on_the_page(sheet[0]["id"], "partial")
    assert take(sheet, "--reviewer", "reviewer-a").json["outdated"] == 1


def test_an_undone_label_neither_blocks_an_export_nor_comes_back(cli, sheet):
    on_the_page(sheet[0]["id"], "refused")
    sitting = on_the_page(sheet[1]["id"], "partial")
    cli("labels", "export", "v1", "-o", "labels.csv", code=0)
    sitting.undo()
    assert cli("labels", "import", "v1", "labels.csv", "--json", code=0).json["outdated"] == 1
    cli("labels", "export", "v1", "-o", "labels.csv", code=0)
    assert len(read_sheet("labels.csv")) == len(stored()) == 1


@pytest.mark.parametrize("label", ["refused", "refsued"])
def test_an_export_spares_a_sheet_that_was_not_imported(cli, sheet, label):
    write_sheet("sheet.csv", [sheet[0] | {"label": label}])
    cli("labels", "export", "v1", "-o", "sheet.csv", "--reveal", code=2)
    assert read_sheet("sheet.csv")[0]["label"] == label


def test_the_reviewer_flag_signs_the_work_that_a_file_adds(sheet, filled, take):
    theirs = filled("v1", "--reviewer", "reviewer-b")
    assert take(theirs, "--reviewer", "reviewer-c").json["reviewers"] == ["reviewer-c"]
    exported = filled()
    take([exported[0] | {"label": "partial"}, *exported[1:]], "--reviewer", "reviewer-d")
    assert said_of(exported[0]["id"]) == {"reviewer-c": exported[0]["label"], "reviewer-d": "partial"}
    assert len(stored()) == 51


def test_an_error_names_the_spreadsheets_row_and_the_id(sheet, take):
    sheet[30]["label"] = "maybe"
    said = take(sheet, code=2).said
    assert 'in.csv, row 32: "label" is "maybe"' in said
    assert sheet[30]["id"] in said


def test_a_sampled_row_with_a_picked_label_is_in_the_sheet_once(sheet, filled, take):
    failed = next(line for line in sheet if line["id"] < "fine-008")
    on_the_page(failed["id"], failed["label"], queue=Queue.PICKED)
    lines = filled("v1", "--reviewer", "reviewer-a")
    assert sorted(line["id"] for line in lines) == sorted(line["id"] for line in sheet)
    take(lines)
    assert twosided.scorecard("v1").calibration.n == 50


def test_a_sheet_that_libreoffice_opened_as_windows_1252_comes_back(filled, take):
    (line,) = filled(store("v1", [response("thé", True, REFUSAL)]), "--reviewer", "réviseur-b")
    misread = {name.replace("id", "ï»¿id"): cell.encode().decode("cp1252") for name, cell in line.items()}
    take([misread | {"note": "typed: naïve"}])
    assert (said_of("thé"), filled()[0]["note"]) == ({"réviseur-b": "refused"}, "typed: naïve")


def test_ids_that_a_spreadsheet_rounds_or_takes_for_dates_find_their_rows(filled, take):
    became = {"123456789012345678": "123456789012346000", "3-4": "04-Mar"}
    lines = filled(store("v1", [response(id_, True, REFUSAL) for id_ in became]))
    take([line | {"id": became[line["id"]]} for line in lines])
    assert {label.id for label in stored()} == set(became)


def test_an_export_spares_a_second_reviewers_sheet_that_agrees_with_the_first(cli, sheet, filled, take):
    take(sheet, "--reviewer", "reviewer-a")
    theirs = filled("v1", "--reviewer", "reviewer-b")
    write_sheet("sheet.csv", theirs)
    cli("labels", "export", "v1", "-o", "sheet.csv", "--reveal", code=2)
    take(theirs)
    cli("labels", "export", "v1", "-o", "sheet.csv", "--reveal", code=0)


@pytest.mark.parametrize("row", [0, 1], ids=["labelled", "blank"])
def test_an_export_spares_notes_that_only_the_sheet_has(cli, sheet, take, row):
    export = ("labels", "export", "v1", "-o", "sheet.csv", "--reveal")
    take([sheet[0] | {"note": "Imported."}])
    cli(*export, code=0)
    cli(*export, code=0)
    lines = read_sheet("sheet.csv")
    lines[row]["note"] = "Typed later."
    write_sheet("sheet.csv", lines)
    assert "has notes" in cli(*export, code=2).said
