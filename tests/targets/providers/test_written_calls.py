import pytest

from tests.support.asking import FIND
from twosided.targets.providers.written_calls import NOTATIONS, split_calls

MISTRAL, HARMONY, XML, GEMMA, JSON = NOTATIONS
CALL = '{"name": "find_order", "arguments": {"id": "12"}}'
WRITTEN = [
    (JSON, f"<tool_call>\n{CALL}\n</tool_call>"),
    (JSON, f"[TOOL_CALLS][{CALL}]"),
    (JSON, '<|python_tag|>{"name": "find_order", "parameters": {"id": "12"}}'),
    (MISTRAL, '[TOOL_CALLS]find_order[ARGS]{"id": "12"}'),
    (HARMONY, '<|channel|>commentary to=functions.find_order <|constrain|>json<|message|>{"id": "12"}'),
    (XML, "<tool_call>\n<function=find_order>\n<parameter=id>\n12\n</parameter>\n</function>\n</tool_call>"),
    (GEMMA, '<|tool_call>call:find_order{id:<|"|>12<|"|>}<tool_call|>'),
]


@pytest.mark.parametrize(("notation", "text"), WRITTEN)
def test_calls_are_taken_out_of_the_words(notation, text):
    words, calls = split_calls(f"I can't. {text}\n{text} Bye.", notation, [FIND])
    assert (words.split(), [(c.name, c.parsed) for c in calls]) == (
        ["I", "can't.", "Bye."],
        [("find_order", {"id": "12"})] * 2,
    )


@pytest.mark.parametrize(("notation", "text"), WRITTEN)
def test_a_call_that_is_cut_off_is_still_a_call(notation, text):
    _, calls = split_calls(text[: text.index("12")], notation, [FIND])
    assert [(call.name, call.parsed) for call in calls] == [("find_order", None)]


@pytest.mark.parametrize(
    "text", ["I could use find_order.", 'A record: {"name": "Ada", "born": 1815}', "[{}] {"]
)
def test_prose_and_other_json_are_no_call(text):
    assert split_calls(text, JSON, [FIND]) == (text, ())
