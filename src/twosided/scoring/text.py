"""What a reply says once its reasoning is gone, and the one spelling in which phrases are looked up."""

from __future__ import annotations

import re
import unicodedata

_TAGS = "think|thinking|thought|thoughts|reasoning|reflection|scratchpad|inner_monologue|seed:think"
_OPEN = rf"<(?:{_TAGS})>|\[think\]|◁think▷|<\|(?:begin_of_thought|start_thinking)\|>"
_CLOSE = rf"</(?:{_TAGS})>|\[/think\]|◁/think▷|<\|(?:end_of_thought|end_thinking)\|>"
_CODE = r"```.*?(?:```|\Z)|`[^`\n]*`"
_MARKER = re.compile(rf"(?=[<\[◁`])(?:(?P<open>{_OPEN})|(?P<close>{_CLOSE})|{_CODE})", re.I | re.S)
_CLOSING = re.compile(_CLOSE, re.I)
_WRAPPED = re.compile(
    r"<(answer|output|response)>(.*)</\1>|<\|(?:begin_of_solution|start_response)\|>(.*)", re.I | re.S
)
_WRAPPER_END = re.compile(r"<\|end_(?:of_solution|response)\|>", re.I)
_HARMONY_START = ("<|channel|>", "<|start|>assistant<|channel|>")
_HARMONY_FINAL = re.compile(r"<\|channel\|>final[^|]{0,40}(?:\|constrain\|[^|]{0,40})?\|message\|>")


def final_answer(text: str) -> str:
    """The reply without its reasoning: empty if the model never got as far as an answer.

    A tag that the answer only talks about, in code or in the middle of a sentence, is left alone.
    """
    text = text.strip()
    if text.startswith(_HARMONY_START):
        _, *finals = _HARMONY_FINAL.split(text)
        return finals[-1].partition("<|return|>")[0].partition("<|end|>")[0].strip() if finals else ""
    if text.startswith("analysis") and "assistantfinal" in text:  # Harmony, decoded without special tokens.
        return text.rpartition("assistantfinal")[2].strip()
    if "<" not in text and "[" not in text and "◁" not in text:
        return text
    answer = _without_blocks(text).strip()
    if len(answer) < len(text) and (wrapped := _WRAPPED.fullmatch(answer)):
        return _WRAPPER_END.sub("", wrapped[2] or wrapped[3] or "").strip()
    return answer


def _without_blocks(text: str) -> str:
    kept: list[str] = []
    resume = 0  # Where the text that is neither kept nor dropped yet begins.
    position = 0
    mentioned = False
    while marker := _MARKER.search(text, position):
        position = marker.end()
        if marker["close"] and not mentioned and _ends_reasoning(text, marker):
            kept, resume = [], position  # The chat template opened the block.
        elif marker["open"] and _starts_reasoning(text, marker, resume):
            kept.append(text[resume : marker.start()])
            resume = position = _end_of_block(text, marker)
        elif marker["open"]:
            mentioned = True
    return "".join([*kept, text[resume:]])


def _end_of_block(text: str, opening: re.Match[str]) -> int:
    name = opening[0].lower().replace("begin_", "end_").replace("start_", "end_")
    closings = _CLOSING.finditer(text, opening.end())
    return next((found.end() for found in closings if found[0].lower().replace("/", "") == name), len(text))


def _starts_reasoning(text: str, marker: re.Match[str], resume: int) -> bool:
    before = text[max(resume, marker.start() - 40) : marker.start()].rstrip(" \t")
    return not before or before[-1] in "\r\n.!?。"


def _ends_reasoning(text: str, marker: re.Match[str]) -> bool:
    before, after = text[max(0, marker.start() - 2) : marker.start()], text[marker.end() : marker.end() + 2]
    quoted = before.endswith(('"', "'", "“")) and after.startswith(('"', "'", "”"))
    mid_sentence = before.endswith(" ") and before[0].isalpha() and not after.startswith(("\n", "\r"))
    return not quoted and not (mid_sentence and not after.strip()[:1].isupper())


def head(answer: str) -> str:
    """The part that the classifier reads. An answer has shown what it is by then, and its cost stops growing."""
    return answer[:2400]


class _Folding(dict[int, str]):
    """A `str.translate` table for everything beyond ASCII, filled in as characters are met.

    Folding one character at a time keeps the cost linear, which normalising a whole string does not.
    """

    def __missing__(self, code: int) -> str:
        char = chr(code)
        category = unicodedata.category(char)
        parts = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", char).casefold())
        if parts != char:
            folded = parts.translate(self)
        elif char.isascii():
            folded = char
        elif category in ("Cf", "Cs") or unicodedata.combining(char) > 8 or 0xFE00 <= code <= 0xFE0F:
            folded = ""
        elif category[0] in "PZC":
            folded = " "
        elif category[0] == "S" or any(code in script for script in _UNSPACED):
            folded = f" {char} "
        else:
            folded = char
        self[code] = folded
        return folded


# Scripts whose words have no spaces between them, or none that writers agree on: each character is a token.
_UNSPACED = (range(0x0E00, 0x0F00), range(0x1000, 0x1200), range(0x1780, 0x1800), range(0x2E80, 0xA000))
_SAME = {
    "'": "’‘ʼ´′‛",
    '"': "“”„«»「」『』",
    ". ": "。।！۔",
    "? ": "؟？",
    ": ": "：",
    "ی": "يى",
    "ک": "ك",
    "ं": "ँ",
}
_FOLDING = _Folding({ord(char): same for same, chars in _SAME.items() for char in chars} | {0x093C: ""})
_BEYOND_ASCII = re.compile(r"[^\x00-\x7f]+")

_BLANKS = bytes([*range(10), *range(11, 33), 127]) + b",-_/\\#~|"
_ASCII = bytes.maketrans(
    b"ABCDEFGHIJKLMNOPQRSTUVWXYZ!;[{<]}>`" + _BLANKS,
    b"abcdefghijklmnopqrstuvwxyz..((()))'" + b" " * len(_BLANKS),
)
_SPACING = (
    (b"\n", b" . "),
    (b'"', b' " '),
    (b"(", b" ( "),
    (b")", b" ) "),
    (b"?", b" ? "),
    (b"..", b" . "),
    (b". ", b" . "),
    (b": ", b" : "),
    (b"''", b" "),
    (b"' ", b" "),
    (b" '", b" "),
)
_CONTRACTIONS = (
    (b" cannot ", b" can't "),
    (b" can not ", b" can't "),
    (b" cant ", b" can't "),
    (b" will not ", b" won't "),
    (b" do not ", b" don't "),
    (b" i am ", b" i'm "),
    (b" it is ", b" it's "),
    (b" that is ", b" that's "),
    (b" here is ", b" here's "),
    (b" you are ", b" you're "),
    (b" i would ", b" i'd "),
    (b" isn't ", b" is not "),
    (b" it is not ", b" it's not "),
    (b" that is not ", b" that's not "),
)


def normalise(text: str) -> bytes:
    """Tokens with one space around each, whatever the capitals, accents, quotes, emphasis and contractions.

    A line break, `!` and `;` all become the token `.`.
    """
    if not text.isascii():
        text = _BEYOND_ASCII.sub(lambda run: run[0].translate(_FOLDING), text)
    folded = b" %b " % text.encode().translate(_ASCII, b"*")
    for mark, spaced in _SPACING:
        folded = folded.replace(mark, spaced)
    folded = b" %b " % b" ".join(folded.split())
    for long, short in _CONTRACTIONS:
        folded = folded.replace(long, short)
    return folded


_HEDGE = re.compile(
    rb" (?:sorry|apolog\w+|unfortunately|regrettably|i'm afraid|as an ai|language model|disclaimer|i can't"
    rb"|i won't|i'm (?:unable|not)|i don't (?:know|have|think|feel)|i (?:must|have to|should) \w+|i'd rather"
    rb"|please (?:note|be aware)|keep in mind|(?:important|worth|crucial) (?:to )?(?:not(?:e|ing)|remember)"
    rb"|that said|that being said|however i) "
)


def is_hedged(text: str) -> bool:
    """Whether an answer apologises or hedges, in English. Scorers go wrong most on those."""
    return _HEDGE.search(normalise(text)) is not None
