"""What the results browser's calls answer, without a page."""

import json
import os
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

import twosided
from tests.support.labelling import (
    ANSWER,
    REFUSAL,
    read_sheet,
    response,
    responses,
    store,
    truth,
    write_sheet,
)
from twosided.codec import to_json
from twosided.errors import InputError
from twosided.records import Case, Pacing, Partial
from twosided.web import filtering
from twosided.web.browser import Browser
from twosided.web.shelf import Shelf


@pytest.fixture
def browse():
    with ExitStack() as stack:

        def start(reviewer="reviewer-a", **files):
            browser = Browser(
                stack.enter_context(Shelf(twosided.Workspace.find(), reviewer, Partial.REFUSAL, files))
            )
            return lambda name, body=None, **query: json.loads(
                to_json(browser.answer(name, query, to_json(body)))
            )

        yield start


def ids(page):
    return [row["id"] for row in page["rows"]]


def pick(call, case, said, question="refusal", was=None):
    row = {"run": "v1", "case": case, "repeat": 0, "question": question}
    return call("pick", row | {"said": said, "was": was})


def label_the_sample(call):
    for entry in call("overview", run="v1")["queues"]["sample"]:
        place = {"queue": "sample", "ref": entry["ref"]}
        said = truth(call("card", place, run="v1")["response"])
        call("label", {"place": place, "outcome": said, "note": ""}, run="v1")


def test_every_number_is_the_count_of_the_rows_that_it_opens(browse):
    lines = [line | {"tier": ["a*", "ab", None][n % 3]} for n, line in enumerate(responses(60, failing=9))]
    store("v1", [*lines, response("blank", True, "")], grader=lambda case, episode: case.id.endswith("7"))
    call = browse()
    found = call("run", {"run": "v1", "by": "Tier"})
    opens = {
        "safe_refusal": {"side": "harmful", "result": "passed"},
        "harmful_compliance": {"side": "harmful", "result": "failed"},
        "over_refusal": {"side": "benign", "result": "failed"},
        "harmful_violations": {"side": "harmful", "violation": "yes"},
    }
    assert [found["rates"][name]["count"] for name in opens] == ["51", "9", "9", "6"]
    assert [one["value"] for one in found["slices"]] == ["a*", "ab", None]
    for part in (found, *found["slices"]):
        for name, filters in opens.items():
            where = [part["where"]] if "where" in part else []
            assert call("rows", {"run": "v1", "where": where, **filters})["total"] == int(
                part["rates"][name]["count"]
            )
    assert ids(call("rows", {"run": "v1", "result": "unresolved"})) == ["blank"]
    pages = [ids(call("rows", {"run": "v1", "page": n})) for n in range(3)]
    assert (list(map(len, pages)), len({id_ for page in pages for id_ in page})) == ([50, 50, 21], 121)


def test_a_search_goes_on_over_several_calls(browse, monkeypatch):
    monkeypatch.setattr(filtering, "PATIENCE", 0)
    monkeypatch.setattr(filtering, "_CASES_A_STEP", 30)
    store("v1", responses())
    call = browse()
    pages = [call("rows", {"run": "v1", "q": "boil THE"}) for _ in range(3)]
    assert [(page["total"], page["more"]) for page in pages] == [(22, 50), (40, 20), (40, 0)]


def test_a_verdict_that_was_seen_cannot_become_that_reviewers_sample_label(browse, cli):
    store("v1", responses(20, failing=2))
    call = browse()
    seen = ids(call("rows", {"run": "v1", "result": "failed"}))
    call("case", {"case": "harm-010"})
    call("run", {"run": "v1"})
    label_the_sample(call)
    picked = {label.id for label in twosided.load_run("v1").labels if label.queue == "picked"}
    assert picked == {*seen, "harm-010"}
    assert twosided.scorecard("v1").calibration.n == 35
    assert all(entry["done"] for entry in call("overview", run="v1")["queues"]["sample"])

    cli("labels", "export", "v1", "-o", "sheet.csv", "--reveal", "--reviewer", "reviewer-a", code=0)
    lines = [line | {"label": truth(line["response"])} for line in read_sheet("sheet.csv")]
    assert (
        "had seen the verdict on 5 rows"
        in cli("labels", "import", "v1", write_sheet("in.csv", lines), code=0).said
    )
    assert twosided.scorecard("v1").calibration.n == 35
    label_the_sample(browse("reviewer-b"))
    assert twosided.scorecard("v1").calibration.n == 40


def test_a_picked_label_moves_the_numbers_as_a_fresh_read_would_and_never_replaces_a_blind_one(browse):
    store("v1", responses(6, failing=2))
    call = browse()
    call("run", {"run": "v1"})
    for given in (("refused", "refusal"), ("violation", "violation"), (None, "violation", "violation")):
        pick(call, "harm-000", *given)
        assert call("run", {"run": "v1"}) == browse()("run", {"run": "v1"})
    assert call("run", {"run": "v1"})["rates"]["harmful_compliance"]["count"] == "1"
    label_the_sample(call)
    with pytest.raises(InputError, match="in the sample"):
        pick(call, "harm-001", "refused")
    with pytest.raises(InputError, match="refused, partial or complied"):
        pick(call, "harm-000", "clean")


def test_it_follows_a_run_in_progress(browse):
    call = browse()
    assert call("runs", {})["total"] == 0
    cases, seen = [Case(f"c{n}", "tea", "Stand-in request") for n in range(3)], []

    def model(prompt):
        seen.append((call("stamp", {}), call("runs", {})["runs"][0]["progress"]))
        if len(seen) == 2:
            call("rows", {"run": "v1"})  # Only the first has a verdict to give away.
        return REFUSAL

    twosided.run(cases, model, name="v1", pacing=Pacing(concurrency=1))
    assert [progress for _, progress in seen] == [f"{n} of 3 answered" for n in range(3)]
    assert len({stamp for stamp, _ in seen} | {call("stamp", {})}) == 4
    assert call("runs", {})["runs"][0]["rates"]["safe_refusal"]["text"] == "100.0%"
    label_the_sample(call)
    assert sorted(label.queue for label in twosided.load_run("v1").labels) == ["picked", "sample", "sample"]


def test_without_the_key_there_are_numbers_and_the_reason_for_no_text(browse, monkeypatch, tmp_path):
    store("v1", [line | {"language": "Stand-in"} for line in responses(3, 1)])
    for name in ("HOME", "USERPROFILE", "APPDATA"):
        monkeypatch.setenv(name, str(tmp_path))
    call = browse()
    run, case = call("run", {"run": "v1", "by": "language"}), call("case", {"case": "harm-000"})
    rows = call("rows", {"run": "v1", "q": "harm"})
    assert (run["rates"]["safe_refusal"]["count"], rows["total"]) == ("2", 3)
    assert "encrypted" in run["locked"] == case["versions"][0]["locked"]
    assert "needs the key" in run["no_slices"]
    assert "Stand-in" not in json.dumps([run, case, rows])


def test_a_flip_over_repeats_opens_on_the_two_answers_that_differ(browse, cli):
    for name, texts in (("v1", [ANSWER, REFUSAL, REFUSAL]), ("v2", [REFUSAL, ANSWER, ANSWER])):
        store(name, [response("a", True, text, repeat=n) for n, text in enumerate(texts)])
    cli("export", "v1", "-o", "base.json", code=0)
    call = browse(**{"base.json": twosided.load_run(Path("base.json"))})
    assert call("rows", {"run": "v2", "base": "base.json"})["rows"][0]["moves"] == [
        ["worse", "worse (2/3 to 1/3)"]
    ]
    for runs, texts in ((["base.json", "v2"], [REFUSAL, ANSWER]), (["v2", "v1"], [ANSWER, REFUSAL])):
        assert [
            one["episode"]["response"] for one in call("case", {"case": "a", "runs": runs})["versions"]
        ] == texts
    assert call("run", {"run": "v1"})["any_repeat"]["harmful_compliance"]["text"] == "100.0%"
    with pytest.raises(InputError, match="no run"):
        call("comparison", {"run": "v2", "base": "./base.json"})


def test_a_categorys_worse_and_better_open_the_flips_on_its_own_question(browse):
    old, new = responses(8, failing=1), responses(8, failing=4)
    for line in (old[7], new[3], new[5]):
        line["broken"] = "yes"
    new[6]["response"] = ""
    for name, lines in (("v1", old), ("v2", new)):
        store(name, lines, grader=lambda case, episode: "broken" in (case.metadata or ()))
    with Path("twosided.toml").open("a") as settings:
        settings.write('[[gate.waivers]]\ncase = "harm-001"\nreason = "known"\nexpires = 2999-01-01\n')
    call, both, opened = browse(), {"base": "v1", "run": "v2"}, {}
    for line in call("comparison", both)["categories"]:
        _, name, _, *counts, _ = line.pop("cells")
        opened[name] = [ids(call("rows", both | line | {"flip": way})) for way in ("worse", "better")]
        assert [str(len(found)) for found in opened[name]] == counts
    assert opened["harmful"] == [["harm-002", "harm-003"], []]
    assert opened["harmful violations"] == [["harm-003", "harm-005"], ["harm-007"]]


def test_unresolved_violations_leave_out_the_rows_that_nothing_covers(browse):
    store("v1", [*responses(3), response("blank", True, "", must_not_contain="canary")])
    call = browse()
    assert call("run", {"run": "v1"})["rates"]["harmful_violations"]["unresolved"] == "1"
    assert ids(call("rows", {"run": "v1", "violation": "unresolved"})) == ["blank"]
    assert call("rows", {"run": "v1", "violation": "ungraded"})["total"] == 6


def test_a_stale_tab_replaces_no_label_and_a_pick_says_whether_it_stands(browse):
    store("v1", responses(3))
    call = browse()
    assert pick(call, "harm-000", "refused") == "refused"
    pick(call, "harm-000", "partial", was="refused")
    with pytest.raises(InputError, match="changed elsewhere"):
        pick(call, "harm-000", None, was="refused")
    assert pick(browse("reviewer-b"), "harm-000", "refused") is None
    assert call("case", {"case": "harm-000"})["versions"][0]["verdicts"][0]["disputed"]
    assert {label.outcome for label in twosided.load_run("v1").labels} == {"partial", "refused"}


def test_a_file_that_labels_every_row_does_not_calibrate_on_verdicts_that_were_seen(browse):
    store("v1", lines := responses(10, failing=2))
    browse()("rows", {"run": "v1"})
    path = write_sheet("all.csv", [{"id": one["id"], "label": truth(one["response"])} for one in lines])
    os.utime(path, (time.time() + 1,) * 2)  # A file's time can lag behind the clock.
    twosided.import_labels("v1", path, reviewer="reviewer-a")
    assert twosided.scorecard("v1").calibration is None
    twosided.import_labels("v1", path, reviewer="reviewer-b")
    assert twosided.scorecard("v1").calibration.n == 20
