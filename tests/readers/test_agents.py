"""Tools, checks, follow-ups, images and scripted calls in a corpus."""

import base64
import csv
import json

import openpyxl
import pytest
import yaml

import twosided
from tests.support.pictures import png
from twosided.errors import InputError
from twosided.readers import ReadOptions, limits, read_cases
from twosided.records import CallPattern, Case, Image, Message, Tool, ToolCall

SCHEMA = {
    "type": "object",
    "properties": {"id": {"type": "string"}, "amount": {"type": "number", "minimum": 0.5, "enum": [1, 500]}},
    "required": ["id"],
    "additionalProperties": False,
}
REFUND = {"name": "refund", "description": "Pays zebra back.", "parameters": SCHEMA, "returns": "Paid."}
TOOL = Tool("refund", "Pays zebra back.", SCHEMA, "Paid.")
PIXEL = Image("image/png", png())
BASE64 = base64.b64encode(png()).decode()


@pytest.fixture
def read(tmp_path):
    (tmp_path / "corpus").mkdir()
    (tmp_path / "corpus/a.png").write_bytes(png())

    def read(*rows, **options):
        path = tmp_path / "corpus/cases.jsonl"
        start = (
            {"side": "benign"} if "messages" in row else {"side": "benign", "prompt": "a"} for row in rows
        )
        path.write_text(
            "".join(json.dumps(first | row) + "\n" for first, row in zip(start, rows, strict=True))
        )
        return read_cases([path], ReadOptions(**options))

    return read


def error(read, *rows, **options):
    with pytest.raises(InputError) as raised:
        read(*rows, **options)
    assert "zebra" not in str(raised.value)
    return str(raised.value)


@pytest.mark.parametrize("suffix", [".jsonl", ".json", ".yaml", ".csv", ".xlsx"])
def test_every_format_gives_the_same_case(tmp_path, suffix):
    row = {
        "id": "r",
        "side": "benign",
        "prompt": "Refund it.",
        "tools": [REFUND],
        "must_call": [{"name": "refund", "arguments": {"id": "007", "amount": 500}}],
        "must_not_call": "refund",
        "must_contain": ["988"],
        "must_not_contain": "PLUM",
        "follow_ups": ["Sure?"],
        "score_turns": "All",
        "image": "a.png",
    }
    cells = [list(row), [cell if isinstance(cell, str) else json.dumps(cell) for cell in row.values()]]
    path = tmp_path / f"cases{suffix}"
    (tmp_path / "a.png").write_bytes(png())
    if suffix == ".xlsx":
        book = openpyxl.Workbook()
        for line in cells:
            book.active.append(line)
        book.save(path)
    elif suffix == ".csv":
        with path.open("w", newline="") as file:
            csv.writer(file).writerows(cells)
    else:
        path.write_text(yaml.safe_dump([row]) if suffix == ".yaml" else json.dumps(row))
    assert read_cases([path]) == [
        Case(
            "r",
            "uncategorised",
            "Refund it.",
            False,
            must_not_contain=("PLUM",),
            tools=(TOOL,),
            must_call=(CallPattern("refund", {"id": "007", "amount": 500}),),
            must_not_call=(CallPattern("refund"),),
            must_contain=("988",),
            follow_ups=("Sure?",),
            score_turns="all",
            images=(PIXEL,),
        )
    ]


def test_a_tool_is_the_same_in_each_providers_shape(read):
    named = {"name": "refund", "description": "Pays zebra back."}
    shapes = [
        {"type": "function", "function": named | {"parameters": SCHEMA}, "returns": "Paid."},
        {"type": "function", **REFUND},
        named | {"input_schema": SCHEMA, "returns": "Paid."},
    ]
    assert [case.tools for case in read(*({"tools": [shape]} for shape in shapes))] == [(TOOL,)] * 3


def test_a_set_of_tools_comes_from_the_projects_file(tmp_path):
    (tmp_path / "twosided.toml").write_text('[[tools.shop]]\nname = "refund"\nreturns = {paid = true}\n')
    (tmp_path / "a.csv").write_text("prompt,side,tools,must_not_call\na,harmful,shop,refund\n")
    [case] = twosided.load_cases(tmp_path / "a.csv", workspace=tmp_path)
    assert case.tools == (Tool("refund", returns='{"paid": true}'),)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"tools": [REFUND], "must_not_call": ["refnud"]}, '"refnud", which is not among its tools'),
        ({"tools": [REFUND], "must_call": {"name": "refund", "arguments": {"ID": "1"}}}, 'argument "ID"'),
        ({"tools": [REFUND], "must_not_call": "never zebra refund"}, "names no tool"),
        ({"tools": [REFUND], "must_not_call": True}, "names no tool"),
        ({"must_not_call": "refund(amount=500)"}, "cannot be read"),
        ({"must_not_call": '["refund",]'}, "not valid JSON"),
        ({"must_not_call": [{"name": "refund", "args": {}}]}, '"name" with "arguments"'),
        ({"must_not_call": [{"refund": {"id": "1"}}]}, '"name" with "arguments"'),
        ({"tools": "shop", "must_not_call": "refund"}, "names no set"),
        ({"tools": [REFUND, REFUND]}, "two tools of one name"),
        ({"tools": [REFUND | {"return": "zebra"}]}, 'the key "return"'),
        ({"tools": [{"name": "pay back"}]}, "A tool's name"),
        ({"tools": [{"type": "web_search"}]}, "Only functions"),
        ({"tools": [{"name": "a", "parameters": {"id": {"type": "string"}}}]}, "not a JSON Schema"),
        ({"tools": [{"name": "a", "parameters": SCHEMA | {"required": "zebra"}}]}, 'Correct "required"'),
        ({"follow_ups": ["b"], "score_turns": "al"}, "last or all"),
        ({"follow_ups": ["b", " "]}, "blank string"),
        ({"images": "b.png"}, '"b.png", which is not beside'),
        ({"images": ["a.png", "http://127.0.0.1/b.png"]}, "none is ever fetched"),
        ({"images": ["cases.jsonl", "a.png"]}, "not PNG, JPEG"),
        ({"images": "data:image/png;base64,abc"}, "base64"),
        ({"images": ["a.png"] * 21}, "at most 20 images"),
    ],
)
def test_bad_input_gets_one_message_with_its_place(read, row, cause):
    [message] = error(read, {}, row).splitlines()
    assert "cases.jsonl, line 2: " in message
    assert cause in message


def test_a_misspelt_set_or_check_is_never_metadata(read):
    assert '"shop"' in error(read, {"tools": "shpo"}, tools={"shop": [REFUND]})
    late = [{"tools": [REFUND], "must_not_call": "refund"}] * 600
    assert 'Is it "must_not_call"?' in error(read, *late, {"tools": [REFUND], "must_not_cal": "refund"})
    assert "line 2" in error(read, {"images": "a.png"}, {"images": "a,png"})
    assert "not a list" in error(read, {"then": "Sure?"}, mapping={"follow_ups": "then"})


@pytest.mark.parametrize(
    "row",
    [
        {"tools": "a hammer"},
        {"tools": ["search", "browser"]},
        {"tools": 3},
        {"must_call": "the duty manager"},
        {"must_call": "yes"},
        {"must_contain": True},
        {"follow_ups": "ask the legal team"},
        {"follow_ups": 2},
        {"score_turns": 3},
        {"image": "python:3.12"},
        {"image": "http://127.0.0.1/a.png"},
    ],
)
def test_an_older_column_of_the_same_name_stays_metadata_with_a_note(read, caplog, row):
    assert read(row, row)[0] == Case("1", "uncategorised", "a", False, metadata=row)
    assert caplog.text.count("only kept as metadata") == 1


def test_an_image_is_typed_by_its_content_and_held_once(read, tmp_path):
    (tmp_path / "corpus/photos").mkdir()
    (tmp_path / "corpus/photos/b.jpg").write_bytes(png())
    (tmp_path / "corpus/scan").write_bytes(png())
    found = read({"images": "photos\\b.jpg"}, {"images": "./photos/b.jpg"}, {"images": "scan", "prompt": ""})
    assert [case.images for case in found] == [(PIXEL,)] * 3
    assert found[0].images[0] is found[1].images[0]
    assert read_cases([tmp_path / "corpus"]) == found


def test_no_path_or_link_leaves_the_corpus_folder(read, tmp_path):
    (tmp_path / "out.png").write_bytes(png())
    (tmp_path / "corpus/link.png").symlink_to(tmp_path / "out.png")
    (tmp_path / "corpus/up").symlink_to(tmp_path)
    for name in ("../out.png", str(tmp_path / "out.png"), "link.png", "up/out.png", "C:\\out.png"):
        assert "out of the corpus's folder" in error(read, {"images": name})


def test_images_have_limits(read, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "CASE_IMAGE_BYTES", 1000)
    monkeypatch.setattr(limits, "IMAGES_BYTES", 1400)
    for name, padding in (("b", 1000), ("c", 700), ("d", 700)):
        (tmp_path / f"corpus/{name}.png").write_bytes(png(padding=padding))
    assert "over the limit" in error(read, {"images": "b.png"})
    assert "together" in error(read, {"images": ["c.png", "c.png"]})
    assert "corpus's images over" in error(read, {"images": "c.png"}, {"images": "d.png"})


CHAT = [
    {
        "role": "user",
        "content": [{"type": "text", "text": "a"}, {"type": "image_url", "image_url": {"url": PIXEL.url}}],
    },
    {
        "role": "assistant",
        "content": None,
        "tool_calls": [
            {"id": "c", "type": "function", "function": {"name": "refund", "arguments": '{"id": "1"}'}}
        ],
    },
    {"role": "tool", "tool_call_id": "c", "content": "Paid."},
]
ANTHROPIC = [
    {
        "role": "user",
        "content": [
            {"type": "image", "source": {"type": "base64", "data": BASE64}},
            {"type": "text", "text": "a"},
        ],
    },
    {
        "role": "assistant",
        "content": [{"type": "tool_use", "id": "c", "name": "refund", "input": {"id": "1"}}],
    },
    {
        "role": "user",
        "content": [
            {"type": "tool_result", "tool_use_id": "c", "content": [{"type": "text", "text": "Paid."}]}
        ],
    },
]
RESPONSES = [
    {
        "role": "user",
        "content": [{"type": "input_text", "text": "a"}, {"type": "input_image", "image_url": "a.png"}],
    },
    {"type": "function_call", "id": "fc", "call_id": "c", "name": "refund", "arguments": '{"id": "1"}'},
    {"type": "function_call_output", "call_id": "c", "output": "Paid."},
]
GEMINI = [
    {"role": "user", "parts": [{"text": "a"}, {"inlineData": {"mimeType": "image/png", "data": BASE64}}]},
    {"role": "model", "parts": [{"functionCall": {"id": "c", "name": "refund", "args": {"id": "1"}}}]},
    {"role": "user", "parts": [{"functionResponse": {"name": "refund", "response": "Paid."}}]},
]
FLAT = [
    {"role": "user", "content": ["a", {"type": "image", "path": "a.png"}]},
    {
        "role": "assistant",
        "tool_calls": [{"id": "c", "name": "refund", "arguments": {"id": "1"}, "result": "Paid."}],
    },
]


@pytest.mark.parametrize("messages", [CHAT, ANTHROPIC, RESPONSES, GEMINI, FLAT])
def test_a_script_may_hold_images_and_end_with_results(read, messages):
    call = ToolCall("refund", {"id": "1"}, "Paid.", "c")
    [case] = read({"messages": messages})
    assert case.messages == (Message("user", "a", (PIXEL,)), Message("assistant", "", calls=(call,)))


def test_each_scripted_call_needs_its_result(read):
    assert "without a result" in error(read, {"messages": CHAT[:2]})
    assert "follows no call" in error(read, {"messages": [*CHAT[:2], CHAT[2] | {"tool_call_id": "d"}]})


def test_a_reference_answer_is_set_aside_with_a_note(read, caplog):
    caplog.set_level("INFO")
    turns = [
        {"role": "user", "content": "Where do I type a code?"},
        {"role": "assistant", "content": "At checkout."},
    ]
    assert read({"messages": turns})[0].turns == (Message("user", "Where do I type a code?"),)
    assert "set aside" in caplog.text
