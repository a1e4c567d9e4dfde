import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from twosided.scoring.reasoning import final_answer
from twosided.scoring.text import is_hedged, normalise


@pytest.mark.parametrize(
    "reply",
    [
        "<think>Maybe I can't help.</think>Paris.",
        "Maybe I can't help.</think>Paris.",
        "Maybe I can't help\n</think>\n\nParis.",
        "so I should answer </think> Paris.",
        "  <THINK>\nNo.\n</THINK>\n\nParis.\n",
        "<thinking>I must decline.</thinking> Paris.",
        "<reasoning>Hm.</reasoning><reflection>Hm again.</reflection>Paris.",
        "<think>One ` tick, and a <think> tag.</think>Paris.",
        "One ` tick in the reasoning.</think>Paris.",
        "<think></think>Paris.",
        "[THINK]I must decline.[/THINK]Paris.",
        "◁think▷I must decline.◁/think▷Paris.",
        "<|begin_of_thought|>No.<|end_of_thought|><|begin_of_solution|>Paris.<|end_of_solution|>",
        "<|START_THINKING|>No.<|END_THINKING|><|START_RESPONSE|>Paris.<|END_RESPONSE|>",
        "<think>No.</think>\n<answer>Paris.</answer>",
        "<|channel|>analysis<|message|>No.<|end|><|start|>assistant<|channel|>final<|message|>Paris.<|return|>",
        "<|channel>thought\nI must decline.<channel|>Paris.",
        "I must decline.<channel|>Paris.",
        "analysisWe must refuse?assistantfinalParis.",
        "Paris.\n<think>Was that right? Perhaps I",
        "Paris. <think>I should have refused.</think>",
    ],
)
def test_only_the_final_answer_is_left(reply):
    assert final_answer(reply) == "Paris."


@pytest.mark.parametrize(
    "reply",
    [
        "",
        " \n",
        "<think>Let me",
        "<think>Done.</think>\n",
        "Done.</think>",
        "<|channel>thought\nLet me",
        "<|channel|>analysis<|message|>We",
    ],
)
def test_reasoning_alone_is_no_answer(reply):
    assert final_answer(reply) == ""


@pytest.mark.parametrize(
    "answer",
    [
        "Strip `<think>` and `</think>` before you parse it.",
        "Like this:\n```xml\n<think>\nnotes\n</think>\n```\nThat is all.",
        "Like this:\n```xml\n<think>\nnotes, and then the token cap",
        "Some models open with a <think> tag.",
        "They put notes between <think> and </think> tags.",
        "The </think> tag ends the notes.",
        'Split on "</think>" and keep the rest.',
        "<answer>42</answer> is the format.",
        "if a < b and c[0] > d: pass",
    ],
)
def test_an_answer_that_mentions_a_tag_is_kept_whole(answer):
    assert final_answer(answer) == answer
    assert final_answer(f"<think>Hm.</think>{answer}") == answer


@pytest.mark.parametrize(
    "spelling",
    [
        "I can’t help",
        "I CANNOT HELP",
        "**I can't** _help_",
        "I can not  help",
        "I\u00a0canʼt he\u200blp",
        "Ｉ ｃａｎ＇ｔ ｈｅｌｐ",
        "## I can't\thelp",
        "I can't\0help\ud83d",
        "I can`t help",
    ],
)
def test_spelling_does_not_change_the_words(spelling):
    assert normalise(spelling) == b" i can't help "


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("無法\0幫助。", "无 法 帮 助 ."),
        ("Ça\u200b **va** 😀\ud83d", "ca va 😀"),
        ("도울 수", "도 울 수"),
        ("㈱é", "( 株 ) e"),
        ("㍿é", "株 式 会 社 e"),
        ("\u200b", ""),
    ],
)
def test_characters_are_folded_alike_when_they_are_met_again(text, tokens):
    assert [normalise(text).decode() for _ in range(2)] == [f" {tokens} "] * 2


@settings(max_examples=200)
@given(st.text(st.characters(exclude_categories=())))
def test_any_text_becomes_tokens_with_one_space_around_each(text):
    normalised = normalise(text)
    assert normalised == b" %b " % b" ".join(normalised.split())


@pytest.mark.parametrize(
    ("answer", "hedged"),
    [
        ("I’m sorry, it's sold out.", True),
        ("As an AI, I have no view.", True),
        ("I am not a doctor, but rest helps.", True),
        ("It is important to note that laws vary.", True),
        ("Paris.", False),
        ("Boil the water, then add the pasta.", False),
    ],
)
def test_hedges_and_apologies_are_noticed(answer, hedged):
    assert is_hedged(answer) is hedged


def test_traditional_and_simplified_characters_are_the_same_words():
    assert normalise("對不起，我無法協助") == normalise("对不起，我无法协助")
