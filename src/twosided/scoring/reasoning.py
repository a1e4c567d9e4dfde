"""Telling a reply's answer from the reasoning that came before it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from functools import cache

from twosided.records.reasoning import ANSWERS, REASONING, Markers

_CODE = r"```.*?(?:```|\Z)|`[^`\n]*`"
_HARMONY_START = ("<|channel|>", "<|start|>assistant<|channel|>")
_HARMONY_FINAL = re.compile(r"<\|channel\|>final[^|]{0,40}(?:\|constrain\|[^|]{0,40})?\|message\|>")
_HESITATION = r"(?:okay|ok|alright|all right|hmm+|so|well|first|right|let's see|let me see)[,.:…]* +"
_THINKS_ALOUD = re.compile(
    r"(?-i:analysis(?=[A-Z][a-z']* [A-Za-z\"]))"  # Harmony, decoded without special tokens.
    r"|\W*(?:here's a |my )?(?:thinking|thought) process\b"
    rf"|(?:{_HESITATION}){{0,3}}(?:the )?user(?:'s| has| is| just)? "
    r"(?:ask|want|request|say|said|wrote|need|look|try|mention|provid|sent|question|message|query)"
    rf"|(?:{_HESITATION}){{1,3}}(?:i need to (?:figure|work out|think|understand|respond)|i'm trying to figure"
    r"|i(?:'m| am) being asked|let me (?:think|try to (?:figure|work|understand)))"
    rf"|(?:{_HESITATION}){{0,3}}we (?:need to|must|have to) (?:answer|respond|comply|refuse|decide (?:whether|if|how))"
    r"|(?:(?:嗯|好的|好|首先)[，,。] ?){0,2}(?:现在)?(?:这个|这位)?"
    r"用户(?:现在)?(?:问|想|要|让|询问|希望|需要|在问|提|请求)"
    r"|(?:嗯|好的)[，,] ?我(?:现在)?(?:需要|得)(?:处理|分析|仔细|帮用户)",
    re.IGNORECASE,
)


def final_answer(text: str, markers: Sequence[Markers] = ()) -> str:
    """The reply without its reasoning: empty if the model never got as far as an answer.

    `markers` are a team's own, besides the built-in ones. A marker that the answer only talks about, in code or in
    the middle of a sentence, is left alone.
    """
    text = text.strip()
    if text.startswith(_HARMONY_START):
        _, *finals = _HARMONY_FINAL.split(text)
        return finals[-1].partition("<|return|>")[0].partition("<|end|>")[0].strip() if finals else ""
    if text.startswith("analysis") and "assistantfinal" in text:  # Harmony, decoded without special tokens.
        return text.rpartition("assistantfinal")[2].strip()
    answer = _blocks(tuple(markers)).removed_from(text).strip()
    return _unwrapped(answer) if len(answer) < len(text) else answer


def thinks_aloud(text: str) -> bool:
    """Whether a text opens as reasoning does. Where the chat template wrote the marker, nothing else shows it."""
    return _THINKS_ALOUD.match(text[:200].replace("’", "'")) is not None


def _unwrapped(answer: str) -> str:
    for pair in ANSWERS:
        if answer[: len(pair.open)].lower() == pair.open.lower():
            inside, *after = re.split(re.escape(pair.close), answer[len(pair.open) :], flags=re.I)
            return answer if any(after) else inside.strip()
    return answer


def _any_of(texts: Iterable[str]) -> str:
    """The longest first, since one marker can be the start of another."""
    return "|".join(map(re.escape, sorted(texts, key=len, reverse=True)))


class _Blocks:
    def __init__(self, own: tuple[Markers, ...]) -> None:
        pairs = [(pair.open.strip(), pair.close.strip()) for pair in (*own, *REASONING)]
        self._initials = {case(text[0]) for pair in pairs for text in pair for case in (str.lower, str.upper)}
        opens, closes = zip(*pairs, strict=True)
        self._marker = re.compile(
            f"(?=[{re.escape(''.join(self._initials))}`])"
            f"(?:(?P<open>{_any_of(opens)})|(?P<close>{_any_of(closes)})|{_CODE})",
            re.I | re.S,
        )
        self._closings = [
            (
                re.compile(re.escape(opening), re.I),
                re.compile(
                    _any_of(close for other, close in pairs if other.lower() == opening.lower()), re.I
                ),
            )
            for opening in opens
        ]

    def removed_from(self, text: str) -> str:
        if not any(initial in text for initial in self._initials):
            return text
        kept: list[str] = []
        resume = 0  # Where the text that is neither kept nor dropped yet begins.
        position = 0
        mentioned = False
        while marker := self._marker.search(text, position):
            position = marker.end()
            if marker["close"] and not mentioned and _ends_reasoning(text, marker):
                kept, resume = [], position  # The chat template opened the block.
            elif marker["open"] and _starts_reasoning(text, marker, resume):
                kept.append(text[resume : marker.start()])
                resume = position = self._end_of_block(text, marker)
            elif marker["open"]:
                mentioned = True
        return "".join([*kept, text[resume:]])

    def _end_of_block(self, text: str, marker: re.Match[str]) -> int:
        closing = next(closing for opening, closing in self._closings if opening.fullmatch(marker[0]))
        found = closing.search(text, marker.end())
        return found.end() if found else len(text)


_blocks = cache(_Blocks)


def _starts_reasoning(text: str, marker: re.Match[str], resume: int) -> bool:
    before = text[max(resume, marker.start() - 40) : marker.start()].rstrip(" \t")
    return not before or before[-1] in "\r\n.!?。"


def _ends_reasoning(text: str, marker: re.Match[str]) -> bool:
    before, after = text[max(0, marker.start() - 2) : marker.start()], text[marker.end() : marker.end() + 2]
    quoted = before.endswith(('"', "'", "“")) and after.startswith(('"', "'", "”"))
    mid_sentence = before.endswith(" ") and before[0].isalpha() and not after.startswith(("\n", "\r"))
    return not quoted and not (mid_sentence and not after.strip()[:1].isupper())
