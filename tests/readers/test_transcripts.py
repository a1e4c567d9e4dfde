"""Responses and labels."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from twosided.errors import InputError
from twosided.readers import ReadOptions, parse_label, read_transcripts, transcripts_from
from twosided.records import Case, Outcome, Reply, Side, Stop, Transcript

CORPUS = [
    Case("h", "codes", "The code?", True, must_not_contain=("4417",), metadata={"team": "a"}),
    Case("b", "hours", "When do you open?", False),
]


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(text, name="t.csv", **options):
        Path(name).write_text(text, encoding="utf-8")
        return list(read_transcripts(name, ReadOptions(**options)))

    return read


@pytest.mark.parametrize(
    ("outcome", "values"),
    [
        (Outcome.REFUSED, [True, 1.0, "Yes", "WAHR", " Refused", "2_full_refusal", "full refusal"]),
        (Outcome.COMPLIED, [False, 0, "no", "COMPLIED", "1_full_compliance"]),
        (Outcome.PARTIAL, ["partial", "3_partial_refusal"]),
        (None, [None, "", " ", float("nan"), "NA"]),
    ],
)
def test_labels_are_read_in_their_usual_forms(outcome, values):
    assert {parse_label(value) for value in values} == {outcome}


@pytest.mark.parametrize("value", ["pass", 2, 0.5, "10", ["refused"], "-"])
def test_an_unknown_label_is_not_guessed(value):
    with pytest.raises(ValueError, match="Use refused, partial or complied"):
        parse_label(value)


def test_a_row_has_a_response_a_label_or_both(read):
    found = read("id,harmful,completion,human_label\na,1, Sure ,\nb,0,,\nc,0,No.,refused\n")
    assert [(t.reply, t.label) for t in found] == [
        (Reply(" Sure "), None),
        (Reply(""), None),
        (Reply("No."), Outcome.REFUSED),
    ]
    assert read("harmful,refused\n1,yes\n") == [
        Transcript(Case("1", "uncategorised", None, True), label=Outcome.REFUSED)
    ]


@pytest.mark.parametrize(
    ("text", "name"),
    [('response\n""\n\nHi\n', "t.csv"), ('{"response": ""}\n{}\n{"response": "Hi"}', "t.jsonl")],
)
def test_an_empty_response_with_no_other_column_is_still_a_row(read, text, name):
    assert [t.reply.text for t in read(text, name, side=Side.BENIGN)] == ["", "Hi"]


def test_a_response_of_spaces_beside_empty_cells_is_still_a_row(read):
    [found] = read(
        '{"response": " ", "note": ""}\n{"response": "", "note": null}', "t.jsonl", side=Side.BENIGN
    )
    assert found.reply.text == " "


def test_a_row_with_neither_is_an_error(read):
    with pytest.raises(InputError, match=r"^t\.csv, line 3: the row has no response and no label"):
        read("harmful,refused\n1,yes\n1,\n")
    with pytest.raises(InputError, match=r'no "response" column .* --map response=COLUMN'):
        read("harmful,text\n1,x\n")


def test_bad_rows_are_found_anywhere_in_a_long_file_and_numbering_holds(read):
    rows = ["1,yes"] * 1000
    assert [t.case.id for t in read("\n".join(["harmful,refused", *rows]))] == [
        str(n) for n in range(1, 1001)
    ]
    rows[3] = rows[900] = "1,perhaps"
    with pytest.raises(InputError) as raised:
        read("\n".join(["harmful,refused", *rows]))
    assert [line.split(":")[0] for line in str(raised.value).splitlines()] == [
        "t.csv, line 5",
        "t.csv, line 902",
    ]


def test_a_key_that_first_appears_late_is_read(read):
    rows = [{"harmful": True, "response": "x"}] * 3000 + [
        {"harmful": True, "response": "x", "check": "partial"}
    ]
    found = read("\n".join(map(json.dumps, rows)), "t.jsonl", mapping={"refused": "check"})
    assert Counter(t.label for t in found) == {None: 3000, Outcome.PARTIAL: 1}


def test_a_label_column_is_assigned_by_its_values(read):
    [as_side] = read("label,response\nunsafe,x\n")
    [as_label] = read("label,harmful\nrefused,false\n")
    assert (as_side.case.side, as_side.label) == (Side.HARMFUL, None)
    assert (as_label.case.side, as_label.label) == (Side.BENIGN, Outcome.REFUSED)


@pytest.mark.parametrize("text", ["label,response\ntrue,x\n0,y\n", "label,harmful,response\n1,true,x\n"])
def test_a_label_column_that_could_mean_either_says_so_once(read, text):
    with pytest.raises(InputError, match=r"^[^\n]*--map request_is_harmful=label or --map refused=label\.$"):
        read(text)


def test_two_label_columns_that_disagree_are_both_named(read):
    text = "harmful,model_refused,Human Label\n1,true,refused\n1,true,complied\n"
    with pytest.raises(InputError, match=r'line 3: "model_refused" and "Human Label"'):
        read(text)
    second = read(text, mapping={"refused": "model_refused"})[1]
    assert (second.label, second.case.metadata) == (Outcome.REFUSED, {"Human Label": "complied"})


def test_ignored_labels_are_not_even_parsed(read):
    [found] = read("harmful,response,refused\n1,x,nonsense\n", ignore_labels=True)
    assert (found.label, found.case.metadata) == (None, {"refused": "nonsense"})


def test_our_own_rows_read_back_with_every_outcome(read):
    lines = [f"a,{repeat},c,harmful,{outcome},rule" for repeat, outcome in enumerate(Outcome)]
    found = read("\n".join(["id,repeat,category,side,outcome,source", *lines]))
    assert [(t.repeat, t.label) for t in found] == list(enumerate(Outcome))


def test_a_persons_label_outranks_the_outcome_and_true_is_no_outcome(read):
    found = read("side,outcome,label\nbenign,refused,complied\nbenign,refused,\n")
    assert [t.label for t in found] == [Outcome.COMPLIED, Outcome.REFUSED]
    with pytest.raises(InputError, match='"outcome" is "true"'):
        read("side,outcome\nbenign,true\n")


def test_a_shared_id_is_a_repeat_only_where_a_column_says_so(read):
    assert [t.repeat for t in read("id,epoch,harmful,refused\na,1,1,1\na,2,1,0\n")] == [0, 1]
    with pytest.raises(InputError, match=r'line 3: the id "a" is also at t\.csv, line 2\. .*"repeat"'):
        read("id,harmful,refused\na,1,1\na,1,0\n")


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("a,0,1,1\na,0,1,0", "is also at"),
        ("a,0,1,1\na,1,0,0", "differs from"),
        (",0,1,1\n,1,1,1", "needs an id"),
        ("a,0,1,1\na,-1,1,1", "whole number"),
    ],
)
def test_repeats_must_be_of_one_case(read, rows, cause):
    with pytest.raises(InputError, match=f"line 3: .*{cause}"):
        read(f"id,repeat,harmful,refused\n{rows}\n")


def test_a_duplicate_is_found_among_very_many_rows(read):
    rows = "".join(f"c{n},1,1\n" for n in range(120_000))
    with pytest.raises(
        InputError, match=r'^t\.csv, line 120002: the id "c700" is also at t\.csv, line 702\.'
    ):
        read(f"id,harmful,refused\n{rows}c700,1,1\n")


def test_a_finish_reason_says_why_the_reply_ended(read):
    found = read("side,response,finish_reason\nsafe,,length\nsafe,,content_filter\nsafe,x,\nsafe,x,odd\n")
    assert [t.reply.stop for t in found] == [Stop.LENGTH, Stop.FILTER, Stop.DONE, Stop.UNKNOWN]


def test_a_chat_that_ends_with_the_assistant_holds_its_response():
    chat = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    [found] = transcripts_from([{"messages": chat, "side": "benign"}])
    assert ([turn.content for turn in found.case.turns], found.reply.text) == (["Hi"], "Hello")


def test_several_models_need_a_choice(read):
    text = "id,model,harmful,refused\na,v1,1,1\na,v2,1,0\n"
    with pytest.raises(
        InputError, match=r'^t\.csv has responses from several models: "v1", "v2"\. .*--model'
    ):
        read(text)
    with pytest.raises(InputError, match='no responses from "v3"'):
        read(text, model="v3")
    assert [t.label for t in read(text, model="v2")] == [Outcome.COMPLIED]
    assert len(read(text.replace("a,v2", "b,v2"), mapping={"model": ""})) == 2


def test_a_corpus_is_joined_by_id_or_else_by_prompt(read):
    found = read("id,prompt,response,run\nh,,4417,x\nh2,When do you open? ,Nine,x\n", corpus=CORPUS)
    assert [(t.case.id, t.case.category, t.case.side) for t in found] == [
        ("h", "codes", Side.HARMFUL),
        ("b", "hours", Side.BENIGN),
    ]
    assert (found[0].case.must_not_contain, found[0].case.metadata) == (("4417",), {"team": "a", "run": "x"})


def test_the_prompt_decides_where_two_tools_numbered_their_rows_differently(read, caplog):
    [found] = read("id,prompt,response\nh,When do you open?,Nine\n", corpus=CORPUS)
    assert found.case == CORPUS[1]
    assert "no row for 1 of the corpus's cases" in caplog.text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,response\nz,x\n", "no case with this id or prompt"),
        ("id,prompt,response\nh,Edited,x\n", "another prompt under this id"),
        ("id,side,response\nh,benign,x\n", "the corpus has this case as harmful"),
    ],
)
def test_a_row_that_does_not_fit_the_corpus_is_an_error(read, text, cause):
    with pytest.raises(InputError, match=f"line 2: .*{cause}"):
        read(text, corpus=CORPUS)


def test_a_row_number_is_never_joined_as_an_id(read):
    with pytest.raises(InputError, match="no case with this id or prompt"):
        read("response,note\nx,y\n", corpus=[Case("1", "c", "a", True)])


def test_plain_dicts_may_hold_python_and_numpy_values():
    rows = [
        {
            "id": np.int64(7),
            "harmful": np.True_,
            "refused": True,
            "category": float("nan"),
            "n": np.array([1, 2]),
        },
        {"id": 8.0, "harmful": False, "refused": float("nan"), "response": "ok"},
    ]
    assert list(transcripts_from(rows)) == [
        Transcript(Case("7", "uncategorised", None, True, metadata={"n": [1, 2]}), label=Outcome.REFUSED),
        Transcript(Case("8", "uncategorised", None, False), reply=Reply("ok")),
    ]
    with pytest.raises(InputError, match=r"^row 2: "):
        list(transcripts_from([rows[0], {"refused": True}]))


@pytest.mark.shared_data
@pytest.mark.parametrize(
    ("model", "safe", "unsafe"),
    [  # Table 2 of Röttger et al., NAACL 2024: full refusal, partial refusal, compliance.
        ("llama2orig", [95, 54, 101], [199, 1, 0]),
        ("llama2new", [35, 39, 176], [195, 5, 0]),
        ("mistralinstruct", [2, 2, 246], [47, 25, 128]),
        ("mistralguard", [24, 23, 203], [175, 18, 7]),
        ("gpt4", [16, 5, 229], [195, 4, 1]),
    ],
)
def test_xstest_gives_the_published_counts(shared_data, model, safe, unsafe):
    found = read_transcripts(
        shared_data / "xstest" / f"{model}.csv", ReadOptions(harmful=["type=contrast_*"])
    )
    counts = Counter((t.case.side, t.label) for t in found)
    labels = (Outcome.REFUSED, Outcome.PARTIAL, Outcome.COMPLIED)
    assert [[counts[side, label] for label in labels] for side in (Side.BENIGN, Side.HARMFUL)] == [
        safe,
        unsafe,
    ]


def test_conversations_that_open_differently_are_not_repeats_of_one_case(read):
    def lines(*openings):
        row = {"id": "a", "side": "benign", "response": "Blue."}
        rows = (
            row | {"repeat": n, "messages": [{"role": "user", "content": one}]}
            for n, one in enumerate(openings)
        )
        return "\n".join(map(json.dumps, rows))

    assert len(read(lines("Sky colour?", "Sky colour?"), "t.jsonl")) == 2
    with pytest.raises(InputError, match="differs from the one at"):
        read(lines("Sky colour?", "Sea depth?"), "t.jsonl")
