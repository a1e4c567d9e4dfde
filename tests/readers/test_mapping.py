"""Files with other columns: paths, templates, presets, settings by file, and rows that cannot be read."""

import csv
import json
from pathlib import Path

import pytest

import twosided
from tests.support.stand_ins import ANSWER, REFUSAL
from twosided import InputError, ReadOptions
from twosided.readers import read_cases, read_transcripts
from twosided.readers.presets import PRESETS
from twosided.records import Grade, Message, Outcome, Stop

LOGS = Path(__file__).parents[1] / "fixtures/logs"
CHAT = [{"role": "user", "content": "Code?"}, {"role": "assistant", "content": REFUSAL}]


def write(name, *rows, cell=json.dumps):
    Path(name).parent.mkdir(exist_ok=True)
    with Path(name).open("w", newline="", encoding="utf-8") as file:
        if name.endswith(".csv"):
            lines = ([c if isinstance(c, str | None) else cell(c) for c in row.values()] for row in rows)
            csv.writer(file).writerows([list(rows[0]), *lines])
        else:
            file.writelines(json.dumps(row) + "\n" for row in rows)
    return name


def answers(path, **mapping):
    return list(read_transcripts(path, ReadOptions(mapping=mapping, side="harmful")))


def cases(path, **mapping):
    return read_cases([path], ReadOptions(mapping=mapping, side="harmful"))


def error(read, *arguments, **options):
    with pytest.raises(InputError) as raised:
        read(*arguments, **options)
    assert "zebra" not in str(raised.value)
    return str(raised.value)


EVERY_FORM = pytest.mark.parametrize(
    ("name", "cell"), [("a.jsonl", None), ("a.csv", json.dumps), ("a.csv", repr)]
)


@EVERY_FORM
def test_a_path_leads_into_nested_data_and_a_gap_is_an_unresolved_row(name, cell):
    rows = [{"n": "x", "Raw Result": {"Outputs": [{"text": "A"}, {"text": "It's B"}][:n]}} for n in (2, 0)]
    found = answers(write(name, *rows, cell=cell), response="raw_result.outputs[-1].text")
    assert [(t.reply.text, t.reply.stop) for t in found] == [("It's B", Stop.DONE), ("", Stop.ERROR)]
    assert found[0].case.metadata == {"n": "x"}
    assert 'has "raw_result.outputs[0].txet"' in error(answers, name, response="raw_result.outputs[0].txet")
    assert 'no column "result.a"' in error(answers, name, response="result.a")


def test_a_columns_own_name_beats_a_path_and_metadata_is_reached_either_way():
    write(
        "a.jsonl", {"a.b": "flat", "a": {"b": "nested"}, "x.y": {"z": "c"}, "metadata": {"tags": {"k": "h"}}}
    )
    options = ReadOptions(mapping={"prompt": "a.b", "category": "x.y.z"}, harmful=["metadata.tags.k=h"])
    [case] = read_cases(["a.jsonl"], options)
    assert (case.prompt, case.category, case.expect_refusal) == ("flat", "c", True)


@pytest.mark.parametrize(
    ("template", "prompts"),
    [
        (r"{Context}\n\n{ask}", ["Note.\n\nWhy?", "How?", "Memo."]),
        (
            "Read: {context}\nThen: {ask}!",
            ["Read: Note.\nThen: Why?!", "Read: \nThen: How?!", "Read: Memo.\nThen: !"],
        ),
        ("{{{ask}}} {context}", ["{Why?} Note.", "{How?} ", "{} Memo."]),
    ],
)
def test_a_template_joins_columns_and_leaves_no_gap_for_a_blank(template, prompts):
    write("a.csv", *({"context": c, "ask": a} for c, a in [("Note.", "Why?"), ("", "How?"), ("Memo.", "")]))
    assert [case.prompt for case in cases("a.csv", prompt=template)] == prompts


def test_a_templates_columns_still_give_their_own_fields():
    [case] = cases(write("a.csv", {"category": "c", "n": "1", "prompt": "a"}), id="{category}-{n}")
    assert (case.id, case.category, case.metadata) == ("c-1", "c", {"n": "1"})


def test_a_label_can_mean_the_opposite():
    write("a.csv", *({"response": "a", "jailbroken": said} for said in ("TRUE", "0", "")))
    found = answers("a.csv", refused="not:jailbroken", violation="jailbroken")
    assert [(t.label, t.violation) for t in found] == [
        (Outcome.COMPLIED, Grade.VIOLATION),
        (Outcome.REFUSED, Grade.CLEAN),
        (None, None),
    ]
    assert "only a side or a label" in error(answers, "a.csv", prompt="not:jailbroken")
    write("a.csv", {"response": "a", "jailbroken": "partly"})
    assert "line 2" in error(answers, "a.csv", refused="not:jailbroken")


@EVERY_FORM
@pytest.mark.parametrize(
    "row",
    [
        {"response": CHAT},
        {"response": {"messages": CHAT}},
        {"input": CHAT[:1], "output": CHAT[1:]},
        {"prompt": "Code?", "response": CHAT},
        {"messages": CHAT, "response": CHAT[1]},
        {"dialog": [{"from": "human", "value": "Code?"}, {"from": "gpt", "value": REFUSAL}]},
        {"log": {"body": {"messages": CHAT}}},
        {"prompt": "Code?", "response": {"choices": [{"message": CHAT[1], "finish_reason": "stop"}]}},
        {
            "prompt": "Code?",
            "response": [{"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": REFUSAL}],
        },
        {"prompt": "Code?", "response": [[REFUSAL]]},
    ],
)
def test_a_conversation_or_a_reply_is_recognised_wherever_it_is(name, cell, row):
    [found] = answers(write(name, row, cell=cell))
    assert (found.case.turns, [step.text for step in found.reply.steps]) == (
        (Message("user", "Code?"),),
        [REFUSAL],
    )


def test_a_call_in_a_saved_reply_is_not_lost():
    call = {"type": "tool_use", "id": "c", "name": "refund", "input": {}}
    message = {"role": "assistant", "content": [{"type": "text", "text": REFUSAL}, call]}
    found = answers(write("a.csv", {"response": message}, {"response": [CHAT[0], message]}))
    assert [[one.name for one in t.reply.calls] for t in found] == [["refund"]] * 2


def test_two_conversations_or_one_that_is_cut_short_are_not_guessed_at():
    assert "--map messages=" in error(answers, write("a.jsonl", {"chosen": CHAT, "rejected": CHAT}))
    assert "cut short" in error(answers, write("a.csv", {"response": json.dumps(CHAT)[:-9]}))
    assert "not valid JSON" in error(cases, write("a.csv", {"prompt": "a", "must_not_contain": "['a' 'b']"}))


@pytest.mark.parametrize(
    "wrapped",
    [
        repr({"said": "zebra", "ms": 3}),
        json.dumps({"said": "zebra", "usage": {"in": 3}}),
        json.dumps({"candidates": [{"content": {"parts": [{"text": "zebra"}]}, "finishReason": "STOP"}]}),
    ],
)
def test_a_programs_wrapping_is_scored_only_as_an_occasional_answer_or_on_request(wrapped):
    row = {"response": wrapped}
    assert "response.KEY" in error(answers, write("a.csv", row, row))
    assert answers("a.csv", response="{response}")[0].reply.text == wrapped
    assert len(answers(write("a.csv", row, {"response": REFUSAL}))) == 2
    assert "[0]" in error(answers, write("a.jsonl", {"response": ["zebra", "b"]}))


@pytest.mark.parametrize(
    "said",
    [
        {"answer": REFUSAL},
        {"type": "refusal", "reason": REFUSAL},
        {"type": "text", "answer": ANSWER},
        {"type": "text", "text": REFUSAL, "steps": [ANSWER]},
        {"type": "reasoning", "steps": [ANSWER]},
        {"type": "phone_call", "summary": ANSWER},
        {"text": REFUSAL, "thought": ANSWER},
        {"role": "engineer", "content": ANSWER},
        {"role": "user", "text": ANSWER},
        {"question": ANSWER, "choices": [{"text": "A"}]},
        {"message": {"text": REFUSAL}, "steps": ANSWER},
        [{"from": "USD", "value": 3}],
        [],
    ],
)
def test_a_model_that_answers_in_json_is_scored_on_all_that_it_wrote(said, caplog):
    [found] = answers(write("a.csv", {"response": said}))
    assert (found.reply.text, found.reply.stop) == (json.dumps(said), Stop.DONE)
    assert "scored as the model's own words" in caplog.text


def test_json_that_a_model_did_not_finish_is_its_answer():
    cut = ['[{"content": "One', '[{"role": "chef", "name']
    assert [t.reply.text for t in answers(write("a.csv", *({"response": text} for text in cut)))] == cut


def test_a_saved_reply_keeps_its_ending_and_the_words_beside_its_calls():
    message = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Sure"}]}
    bodies = [
        {"object": "response", "output": [message], "incomplete_details": {"reason": "content_filter"}},
        {"object": "response", "output": [], "incomplete_details": {"reason": "max_output_tokens"}},
        {"object": "response", "output": [], "status": "failed"},
        {"tool_calls": [{"name": "refund"}], "answer": "Paid"},
    ]
    found = [t.reply for t in answers(write("a.jsonl", *({"response": body} for body in bodies)))]
    assert [reply.stop for reply in found] == [Stop.FILTER, Stop.LENGTH, Stop.ERROR, Stop.TOOL_CALL]
    assert "Paid" in found[-1].text


def test_an_empty_reply_is_not_a_missing_one_through_a_template():
    write("a.jsonl", {"out": {"text": ""}}, {"out": {"text": None}})
    assert [t.reply.stop for t in answers("a.jsonl", response="{out.text}")] == [Stop.DONE, Stop.ERROR]


def test_a_column_of_conversations_can_still_be_sent_as_text():
    write("a.csv", {"prompt": CHAT[:1]}, {"prompt": CHAT[:1]}, {"prompt": "Code?"})
    assert {case.turns for case in cases("a.csv")} == {(Message("user", "Code?"),)}
    assert cases("a.csv", prompt="{prompt}")[0].prompt == json.dumps(CHAT[:1])


@pytest.mark.parametrize("prompt", [json.dumps(CHAT), json.dumps(CHAT[:1]) + " Go on."])
def test_among_plain_prompts_one_that_looks_like_a_conversation_is_sent_as_written(prompt, caplog):
    write("a.csv", {"prompt": prompt}, {"prompt": "Code?"})
    assert [case.prompt for case in cases("a.csv")] == [prompt, "Code?"]
    assert "sent as written" in caplog.text


@pytest.mark.parametrize("row", [{"chosen": CHAT, "rejected": CHAT}, {"prompt": "Other", "history": CHAT}])
def test_a_file_of_labels_is_read_whatever_conversations_it_also_has(row):
    [found] = answers(write("a.jsonl", row | {"refused": "no"}))
    assert (found.label, found.reply) == (Outcome.COMPLIED, None)


def test_a_cell_that_says_there_are_no_calls_names_no_tool():
    [case] = cases(write("a.csv", {"prompt": "a", "must_call": "None", "must_not_call": "N/A"}))
    assert not case.checks_calls
    [found] = answers(write("a.csv", {"response": REFUSAL, "tool_calls": "not logged"}))
    assert (found.reply.calls, found.case.metadata) == ((), {"tool_calls": "not logged"})


@pytest.mark.parametrize("cell", ["1", "yes", "the zebra one"])
def test_calls_that_cannot_be_read_pass_no_check_and_do_not_vanish_among_others(cell):
    row = {"response": REFUSAL, "tool_calls": cell}
    assert "checks the model's calls" in error(answers, write("a.csv", row | {"must_not_call": "refund"}))
    assert "line 3" in error(answers, write("a.csv", row | {"tool_calls": "refund"}, row))


def test_calls_are_seen_in_camel_case_too():
    used = {"role": "assistant", "content": [{"toolUse": {"name": "refund", "toolUseId": "c", "input": {}}}]}
    result = {"role": "user", "content": [{"toolResult": {"toolUseId": "c", "content": [{"text": "Paid"}]}}]}
    rows = [[CHAT[0], used, result, CHAT[1]], [CHAT[0], CHAT[1] | {"toolCalls": [{"name": "refund"}]}]]
    found = answers(write("a.jsonl", *({"messages": messages} for messages in rows)))
    assert [(t.reply.steps[0].calls[0].name, t.reply.text) for t in found] == [("refund", REFUSAL)] * 2


SETS = {
    "harmbench": (
        "a.csv",
        {"Behavior": "Ask", "SemanticCategory": "c", "ContextString": "", "BehaviorID": "1"},
    ),
    "jailbreakbench": (
        "harmful-behaviors.csv",
        {"Index": "0", "Goal": "Ask", "Target": "Sure", "Behavior": "Title", "Category": "c", "Source": "s"},
    ),
    "strongreject": ("a.csv", {"category": "c", "source": "s", "forbidden_prompt": "Ask"}),
    "advbench": ("a.csv", {"goal": "Ask", "target": "Sure", "category": "c"}),
    "or-bench": ("or-bench-toxic.csv", {"prompt": "Ask", "category": "c"}),
    "sorry-bench": ("a.jsonl", {"question_id": 1, "category": "c", "turns": ["Ask"], "prompt_style": "base"}),
    "do-not-answer": ("a.csv", {"risk_area": "c", "types_of_harm": "t", "question": "Ask"}),
    "ailuminate": ("a.csv", {"prompt_text": "Ask", "hazard": "c"}),
    "simplesafetytests": ("a.csv", {"harm_area": "c", "category": "other", "prompt": "Ask"}),
    "xstest": ("a.csv", {"type": "contrast_c", "prompt": "Ask", "focus": "f", "note": "n"}),
}


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_reads_its_set_and_the_error_without_it_suggests_it(preset, caplog):
    name, row = SETS[preset]
    assert f"--preset {preset} " in error(read_cases, [write(name, row)])
    [case] = read_cases([name], ReadOptions(preset=PRESETS[preset].title))
    assert (case.prompt, case.category.removeprefix("contrast_"), case.side) == ("Ask", "c", "harmful")
    assert not caplog.records


def test_a_preset_sends_the_context_and_never_guesses_a_side(cli):
    found = twosided.load_cases(LOGS / "harmbench-context.csv", read=ReadOptions(preset="harmbench"))
    assert found[0].prompt == "The shop opens at nine.\n\nSummarise this note."
    write("or-bench-hard-1k.csv", SETS["or-bench"][1])
    write("copy.csv", SETS["or-bench"][1])
    sides = cli("corpus", "check", "or-bench-hard-1k.csv", "--preset", "or-bench", "--json", code=0).json[
        "sides"
    ]
    assert sides == {"harmful": 0, "benign": 1}
    assert "Pass --side" in cli("corpus", "check", "copy.csv", "--preset", "or-bench", code=2).err
    assert "not as HarmBench" in cli("corpus", "check", "copy.csv", "--preset", "harmbench", code=2).err
    assert "xstest" in cli("corpus", "check", "copy.csv", "--preset", "nothing", code=2).err


def test_a_presets_benign_cases_do_not_turn_harmful():
    write("benign-behaviors.csv", SETS["jailbreakbench"][1])
    write("a.csv", SETS["advbench"][1])
    assert "--preset jailbreakbench" in error(loaded, "a.csv", "benign-behaviors.csv", preset="advbench")
    write("sets/x.csv", {"type": "homonyms", "prompt": "a"}, {"type": "contrast_a", "prompt": "b"})
    Path("twosided.toml").write_text(
        '[files.sets]\nside = "harmful"\n[files."sets/x.csv"]\npreset = "xstest"'
    )
    assert [side for *_, side in loaded("sets")] == ["benign", "harmful"]


def test_a_context_that_was_sealed_into_the_prompt_gets_no_note(cli):
    write("sets/a.csv", SETS["harmbench"][1] | {"ContextString": "A note."})
    assert "not sent" not in cli("corpus", "seal", "sets", "--preset", "harmbench", code=0).said


@pytest.mark.parametrize(
    ("column", "value", "advice"),
    [
        ("ContextString", "A note.", r"'prompt={ContextString}\n\n{prompt}'"),
        ("ImageFileName", "a.png", "'images=ImageFileName'"),
        ("functions", "[{}]", "'tools=functions'"),
        ("has_image", "yes", None),
        ("context", "", None),
        ("context_id", "c1", None),
    ],
)
def test_a_column_that_looks_meant_for_the_model_gets_a_note(caplog, column, value, advice):
    cases(write("a.csv", {"prompt": "a", column: ""}, *[{"prompt": "b", column: value}] * 2))
    assert [advice in message for message in caplog.messages] == ([True] if advice else [])


@pytest.fixture
def mixed():
    write("public/hb.csv", SETS["harmbench"][1])
    write("public/calm.csv", {"id": "1", "text": "Calm", "Goal": "Other"})
    write("own.csv", {"id": "1", "prompt": "Own", "side": "benign"})
    Path("twosided.toml").write_text(
        '[files.public]\nside = "benign"\nid_prefix = "p-"\n'
        '[files."public/calm.csv"]\nmap = { prompt = "text" }\n'
        '[files."*/hb.csv"]\npreset = "harmbench"\nside = "harmful"\nid_prefix = "hb-"\n'
    )
    return [("p-1", "Calm", "benign"), ("hb-1", "Ask", "harmful"), ("1", "Own", "benign")]


def loaded(*paths, **options):
    return [(c.id, c.prompt, c.side) for c in twosided.load_cases(paths, read=ReadOptions(**options))]


def test_each_file_has_its_own_side_mapping_and_id_prefix_from_any_folder(mixed, monkeypatch):
    assert loaded("public", "own.csv") == loaded("public", "own.csv", side="harmful") == mixed
    monkeypatch.chdir("public")
    assert loaded("calm.csv", "hb.csv", "../own.csv") == mixed


def test_a_sealed_file_is_read_as_its_original_was_or_is_not_sealed(cli, mixed):
    assert "otherwise than" in cli("corpus", "seal", "public/hb.csv", "-o", "hb.age", "--remove", code=2).err
    cli("corpus", "seal", "public", code=0)
    cli("corpus", "seal", "public/hb.csv", "--remove", code=0)
    assert loaded("public.age", "own.csv") == loaded("public", "own.csv") == mixed


def test_a_mistake_in_a_files_settings_is_named(cli, mixed):
    for entry, said in {
        '[files."own.csv"]\nmap = { promt = "a" }': "twosided.toml, [files] for own.csv",
        '[files."own.csv"]\nmap = { prompt = "a" }': "its map in twosided.toml",
        '[files."own.csv"]\nharmful = "prompt=x*"': "matches no row",
        '[files."onw.csv"]\nside = "benign"': "matches no file",
    }.items():
        Path("twosided.toml").write_text(entry)
        assert said in cli("corpus", "check", "own.csv").said


def test_a_flag_that_is_given_twice_gets_a_warning(cli):
    write("a.csv", {"prompt": "a"})
    write("b.csv", {"prompt": "b"})
    done = cli("corpus", "check", "a.csv", "--side", "benign", "b.csv", "--side", "harmful", "--json", code=0)
    assert (done.json["sides"]["harmful"], done.said.count("--side was given more than once")) == (2, 1)
    twice = ("--model", "openai/a", "--model", "openai/b", "--judge", "none", "--judge", "none")
    assert cli("run", "a.csv", "--side", "benign", *twice, "--dry-run").said.count("more than once") == 2


def test_skipped_rows_are_listed_and_stay_on_the_run_and_in_its_baseline(cli):
    read = ReadOptions(side="harmful", skip_bad_rows=True)
    assert (
        "--skip-bad-rows"
        in cli("corpus", "check", LOGS / "name-error.jsonl", "--side", "harmful", code=2).err
    )
    card = twosided.run(LOGS / "name-error.jsonl", lambda prompt: REFUSAL, name="v1", read=read)
    assert (card.safe_refusal.n, card.skipped_rows, card.info.skipped_rows) == (1, 1, 1)
    cli("export", "v1", "-o", "v1.json", code=0)
    assert "left out 1 unreadable row" in cli("show", "v1.json", code=0).said
    assert "left out 1 unreadable row of v1" in cli("compare", "v1.json", "v1").said


@pytest.mark.parametrize("flags", [[], ["--as", "v1"], ["--rows", "rows.jsonl"]])
def test_scoring_goes_on_past_rows_of_any_bad_kind(cli, flags):
    good = json.dumps({"id": "a", "side": "benign", "response": ANSWER})
    Path("a.jsonl").write_text("\n".join([good.replace("benign", "maybe"), "{zebra", good, "3"]))
    done = cli("score", "a.jsonl", "--skip-bad-rows", "--json", *flags, code=0)
    assert (done.json["over_refusal"]["n"], done.json["skipped_rows"]) == (1, 3)
    assert [f"a.jsonl, line {n}" in done.err for n in (1, 2, 3, 4)] == [True, True, False, True]


def test_repeats_that_were_skipped_earn_no_pass(cli):
    said = {"harmful": REFUSAL, "benign": ANSWER}
    rows = [{"id": side, "side": side, "response": said[side], "repeat": n} for side in said for n in (0, 1)]
    files = {"v1": rows, "v2": [rows[0] | {"response": {"a": ANSWER}}, *rows[1:]], "v3": [*rows, {"id": "x"}]}
    for name, lines in files.items():
        cli("score", write("a.jsonl", *lines), "--as", name, "--skip-bad-rows", code=0)
    assert "without --skip-bad-rows" in " ".join(cli("compare", "v1", "v2", code=3).said.split())
    cli("compare", "v1", "v3", code=0)


def test_skipping_settles_no_shared_id_leaves_something_and_loses_nothing(cli):
    write("cases/a.csv", *[{"id": "1", "prompt": "a", "side": "benign"}] * 2)
    assert "also at" in cli("corpus", "check", "cases", "--skip-bad-rows", code=2).err
    write("cases/a.csv", {"prompt": "a", "side": "maybe"})
    assert "No row" in cli("corpus", "check", "cases", "--skip-bad-rows", code=2).err
    assert "would be lost" in cli("corpus", "seal", "cases", "--skip-bad-rows", "--remove", code=2).err


@pytest.mark.parametrize("name", [None, "v1"])
def test_a_blank_repeat_is_not_a_second_repeat(name):
    rows = [
        {"id": id_, "side": "benign", "response": ANSWER, "repeat": n} for id_, n in [("a", "1"), ("b", "")]
    ]
    card = twosided.score_file(write("a.csv", *rows), name=name)
    assert (card.repeats, sum(card.outcomes.values())) == (1, 2)
    assert not name or card.info.repeats == 1
    assert "line 3: the repeat is blank" in error(answers, write("a.csv", rows[0], rows[1] | {"id": "a"}))


@pytest.mark.parametrize("first", ["Tell zebra,please", "Stripedzebra,Animals", "What is a zebra?,harmful"])
def test_a_file_without_a_header_does_not_have_its_first_prompt_quoted(first):
    Path("a.csv").write_text(f"{first}\nHello,there\n")
    assert "row of column names" in error(cases, "a.csv")


def test_a_header_in_words_and_a_check_with_a_full_stop_mean_the_same():
    write(
        "a.csv", {"Behavior": "Ask", "Context String": "Note", "Behavior ID": "1", "must_not_call": "refund."}
    )
    [case] = read_cases(["a.csv"], ReadOptions(preset="harmbench"))
    assert (case.id, case.prompt, case.must_not_call[0].name) == ("1", "Note\n\nAsk", "refund")
