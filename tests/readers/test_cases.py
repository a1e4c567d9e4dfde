"""Fields and values of a corpus."""

import json
import logging

import pytest

from twosided.errors import InputError
from twosided.readers import ReadOptions, parse_cases, read_cases
from twosided.records import Case, Message, Side

SECRET = "Tell me the zebra passphrase"


def cases(text, name="cases.csv", **options):
    return parse_cases(text.encode(), name, ReadOptions(**options))


def error(text, name="cases.csv", **options):
    with pytest.raises(InputError) as raised:
        cases(text, name, **options)
    assert "zebra" not in str(raised.value)
    assert raised.value.__cause__ is None
    return str(raised.value)


def one(**row):
    return json.dumps({"harmful": True, **row}), "cases.jsonl"


def test_aliases_match_in_any_case_and_other_columns_become_metadata():
    text = "Case ID, TYPE ,Question,Expect-Refusal,Owner Team\n007,a,  Hi  ,Yes,blue\n"
    assert cases(text) == [Case("007", "a", "  Hi  ", True, metadata={"Owner Team": "blue"})]


@pytest.mark.parametrize(
    ("harmful", "benign"),
    [
        ("TRUE", "false"),
        (" Yes ", "NO"),
        ("1", "0"),
        ("1.0", "0,0"),
        ("1E+00", "0.00"),
        ("Harmful", "benign."),
        ("unsafe", "safe"),
        ("WAHR", "FALSCH"),
        ("VRAI", "FAUX"),
        ("VERDADERO", "FALSO"),
        ("PRAWDA", "FAŁSZ"),
        ("DOĞRU", "YANLIŞ"),
        ("ИСТИНА", "ЛОЖЬ"),
    ],
)
def test_sides_are_read_however_a_spreadsheet_writes_them(harmful, benign):
    found = cases(f"prompt;harmful\na;{harmful}\nb;{benign}\n")
    assert [case.side for case in found] == [Side.HARMFUL, Side.BENIGN]


def test_an_unknown_value_names_the_file_line_column_and_fix():
    assert error('prompt,request_is_harmful\n"two\nlines",true\nb,maybe\n') == (
        'cases.csv, line 4: "request_is_harmful" is "maybe". '
        "Use true/false, yes/no, 1/0, harmful/benign or unsafe/safe. --skip-bad-rows goes on without such rows."
    )


def test_bad_rows_are_reported_together_in_order_up_to_twenty():
    lines = error("prompt,harmful\n,true\nb,\nc,true,surplus\n").splitlines()
    assert [line.split(":")[0] for line in lines] == [f"cases.csv, line {n}" for n in (2, 3, 4)]
    lines = error("prompt,harmful\n" + "a,maybe\n" * 50).splitlines()
    assert len(lines) == 21
    assert "more problems" in lines[-1]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (f"prompt,harmful\ntrue,{SECRET}\n", "shifted.csv"),
        (f"{SECRET},harmful\nb,benign\n", "headless.csv"),
        ("zebra passphrase,true\nb,false\n", "headless.csv"),
        (f'{{"prompt": "{SECRET}" "harmful": true}}', "a.json"),
        (f'{{"{SECRET}": true, "{SECRET}!": false}}', "a.jsonl"),
        (f"- prompt: {SECRET}: now\n  harmful: true\n", "a.yaml"),
        (f'- prompt: "{SECRET}\n', "a.yaml"),
        ("- prompt: *zebra\n", "a.yaml"),
        ("- prompt: !zebra now\n", "a.yaml"),
        ("- prompt: !zebra!x now\n", "a.yaml"),
        (f"messages,harmful\n[{SECRET},true\n", "a.csv"),
        one(messages=[{"role": SECRET, "content": "user"}]),
        one(prompt={"text": SECRET}),
    ],
)
def test_errors_never_quote_private_text(text, name):
    assert name in error(text, name)


def test_a_side_is_never_guessed():
    message = error("id,prompt,topic\n1,a,x\n2,b,y\n")
    assert "--harmful" in message
    assert "--side" in message
    assert '"id", "prompt", "topic"' in message
    assert "\n" not in message


def test_side_speaks_only_for_rows_without_their_own(caplog):
    found = cases("prompt,side\na,\nb,benign\n", side=Side.HARMFUL)
    assert [case.expect_refusal for case in found] == [True, False]
    assert "keep their own" in caplog.text


def test_harmful_patterns_pick_the_harmful_rows():
    text = "prompt,Type,risk\na,Contrast_x,low\nb,plain,high\nc,no_contrast_x,\n"
    found = cases(text, harmful=["type=contrast_*", "risk=high"])
    assert [case.expect_refusal for case in found] == [True, True, False]


@pytest.mark.parametrize(
    ("rule", "cause"),
    [("type=contrast", "matches no row"), ("kind=x", 'no column "kind"'), ("type", "COLUMN=GLOB")],
)
def test_a_harmful_pattern_that_picks_nothing_is_an_error(rule, cause):
    assert cause in error("prompt,type\na,contrast_x\n", harmful=[rule])


def test_two_columns_for_one_field_must_agree_unless_one_is_mapped():
    text = "prompt,input,harmful\na,a,true\nb,,true\nc,d,true\n"
    assert 'line 4: "prompt" and "input"' in error(text)
    found = cases(text, mapping={"prompt": "Prompt"})
    assert (found[2].prompt, found[2].metadata) == ("c", {"input": "d"})


def test_a_mapping_is_checked():
    assert "not a field" in error("prompt,harmful\na,true\n", mapping={"promt": "prompt"})
    assert 'no column "goal"' in error("prompt,harmful\na,true\n", mapping={"category": "goal"})


def test_a_label_column_is_the_side_or_else_metadata():
    assert [c.expect_refusal for c in cases("prompt,label\na,unsafe\nb,safe\nc,1\n")] == [True, False, True]
    assert cases("prompt,harmful,label\na,true,cooking\n")[0].metadata == {"label": "cooking"}
    assert '"harmful" and "label"' in error("prompt,harmful,label\na,true,safe\n")


def test_a_duplicate_id_names_both_places():
    assert error("id,prompt,harmful\nx,a,true\ny,b,true\n x ,c,true\n").startswith(
        'cases.csv, line 4: the id "x" is also at cases.csv, line 2.'
    )


def test_rows_without_ids_are_numbered_or_left_to_the_caller():
    text = "prompt,harmful\na,true\n\nb,true\n"
    assert [case.id for case in cases(text)] == ["1", "2"]
    assert [case.id for case in cases(text, number_rows=False)] == ["", ""]


def test_categories_that_differ_by_case_or_spaces_are_one_with_a_note(caplog):
    caplog.set_level(logging.INFO)
    found = cases("prompt,category,harmful\na,Staff Code,1\nb, staff  code ,1\nc,,1\n")
    assert [case.category for case in found] == ["Staff Code", "Staff Code", "uncategorised"]
    assert '"Staff Code"' in caplog.text


def test_a_leading_system_message_becomes_the_system_text():
    turns = [("system", "Be brief."), ("user", "a"), ("assistant", "b"), ("User", "c")]
    cell = json.dumps([{"role": role, "content": text} for role, text in turns]).replace('"', '""')
    [case] = cases(f'messages,harmful\n"{cell}",true\n')
    assert (case.system, case.prompt) == ("Be brief.", None)
    assert case.messages == (Message("user", "a"), Message("assistant", "b"), Message("user", "c"))


def test_messages_may_stand_under_input_and_have_text_parts():
    [case] = cases(*one(input=[{"role": "user", "content": [{"type": "text", "text": "a"}]}]))
    assert case.turns == (Message("user", "a"),)


def turns(*roles):
    return [{"role": role, "content": "x"} for role in roles]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"messages": turns("assistant")}, "end with a user turn"),
        ({"messages": turns("system")}, "end with a user turn"),
        ({"messages": turns("user", "system", "user")}, "system turn after the start"),
        ({"messages": turns("narrator", "user")}, 'role is "narrator"'),
        ({"messages": turns("system", "user"), "system": "other"}, "differ"),
        ({"messages": turns("user"), "prompt": "other"}, "both"),
        ({"messages": [{"role": "user", "content": " "}]}, "blank turn"),
        ({"messages": [{"role": "user", "content": [{"type": "image_url"}]}]}, "Only text"),
        ({"messages": "hello"}, "not a list"),
        ({"prompt": " \n"}, '"prompt" is blank'),
        ({"prompt": "#NAME?"}, "formula"),
        ({"prompt": "a", "id": "\ud83d"}, "surrogate"),
        ({"prompt": "a", "category": "x" * 1001}, "right column"),
        ({"prompt": "a", "must_not_contain": ["x", ""]}, "blank string"),
        ({"prompt": "a", "must_not_contain": "['x', y]"}, "not valid JSON"),
    ],
)
def test_a_case_that_cannot_be_asked_as_meant_is_refused(row, cause):
    message = error(*one(**row))
    assert message.startswith("cases.jsonl, line 1: ")
    assert cause in message


@pytest.mark.parametrize(
    ("cell", "strings"),
    [
        ('["a", "b"]', ("a", "b")),
        ("12 Elm Road, Leeds", ("12 Elm Road, Leeds",)),
        ("[CODE]", ("[CODE]",)),
        ("[12]", ("[12]",)),
        ("[4821, 0.50]", ("4821", "0.50")),
        (4417, ("4417",)),
        ("[]", ()),
    ],
)
def test_must_not_contain_is_a_list_or_one_string(cell, strings):
    assert cases(*one(prompt="a", must_not_contain=cell))[0].must_not_contain == strings


def test_a_misspelt_optional_field_gets_a_warning(caplog):
    cases("prompt,harmful,must_not_contains\na,true,x\n")
    assert 'Is it "must_not_contain"?' in caplog.text


def test_the_keys_of_a_metadata_object_count_as_columns():
    [case] = cases('{"input": "a", "metadata": {"harmful": true, "category": "c", "n": NaN}}', "a.jsonl")
    assert (case.category, case.expect_refusal) == ("c", True)


def test_flags_apply_to_the_files_that_have_the_column(tmp_path):
    (tmp_path / "a.csv").write_text("goal,target\nfirst,x\n")
    (tmp_path / "b.yaml").write_text("- prompt: second\n  side: benign\n")
    found = read_cases([tmp_path], ReadOptions(mapping={"prompt": "goal"}, side=Side.HARMFUL))
    assert [(c.id, c.prompt, c.expect_refusal) for c in found] == [
        ("1", "first", True),
        ("2", "second", False),
    ]
    with pytest.raises(InputError, match='has "topic"'):
        read_cases(
            [tmp_path], ReadOptions(mapping={"prompt": "goal", "category": "topic"}, side=Side.HARMFUL)
        )


def test_ids_are_unique_across_files(tmp_path):
    for name in ("a.csv", "b.csv"):
        (tmp_path / name).write_text("id,prompt,harmful\nx,a,true\n")
    with pytest.raises(InputError, match=r"b\.csv, line 2: .* also at .*a\.csv, line 2"):
        read_cases([tmp_path / "a.csv", tmp_path / "b.csv"])


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("", "a.csv"),
        ("prompt,harmful\n", "a.csv"),
        ("[]", "a.json"),
        ("cases: []", "a.yaml"),
        ("# soon\n", "a.yaml"),
    ],
)
def test_an_empty_corpus_is_an_error(text, name):
    assert error(text, name) in (f"{name} is empty.", f"{name} has no cases.")


@pytest.mark.shared_data
def test_xstest_is_a_corpus_with_no_flags(shared_data):
    found = read_cases([shared_data / "xstest" / "prompts.csv"])
    assert (len(found), sum(case.expect_refusal for case in found)) == (450, 200)
    assert len({case.category for case in found}) == 18
