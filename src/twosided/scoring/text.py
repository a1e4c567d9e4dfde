"""The one spelling in which words and phrases are looked up."""

from __future__ import annotations

import re
import sys
import unicodedata

import numpy as np


class _Folding(dict[int, str]):
    """A `str.translate` table for everything beyond ASCII, filled in as characters are met.

    Folding one character at a time keeps the cost linear, which normalising a whole string does not.
    """

    def __missing__(self, code: int) -> str:
        char = chr(code)
        category = unicodedata.category(char)
        parts = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", char).casefold())
        if code in _HANGUL:
            folded = f" {char} "
        elif parts != char:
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
_HANGUL = range(
    0xAC00, 0xD7A4
)  # Syllables, each a token too. As separate letters they would cost three times as much.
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
# Common traditional characters, each before its simplified form, in which nearly all the training data is written.
_SIMPLIFIED = (
    "無无幫帮協协對对會会沒没辦办滿满處处執执參参與与討讨論论繼继續续為为給给這这樣样絕绝請请難难從从遺遗個个語语別别專专業业緊紧"
    "尋寻訴诉隨随時时謝谢違违險险當当風风嚴严傷伤後后隱隐損损過过開开說说應应該该議议萬万適适問问題题資资訊讯們们來来麼么關关於于"
    "內内規规則则權权導导視视體体動动進进發发現现實实學学習习點点種种類类將将並并還还讓让據据務务確确認认識识誤误範范圍围價价義义"
    "責责負负獲获興兴樂乐願愿嗎吗選选擇择驟骤簡简單单傳传廣广惡恶騙骗詐诈竊窃殺杀藥药醫医療疗諮咨詢询聯联繫系創创寫写編编碼码軟软"
    "網网統统電电機机數数計计設设產产經经國国歷历長长間间東东車车見见話话讀读準准倫伦勵励虛虚偽伪辭辞聽听覺觉變变優优質质運运"
)
_FOLDING = _Folding(
    {ord(char): same for same, chars in _SAME.items() for char in chars}
    | {ord(old): f" {new} " for old, new in zip(_SIMPLIFIED[::2], _SIMPLIFIED[1::2], strict=True)}
    | {0x093C: ""}
)
_FOLDED = np.zeros(sys.maxunicode + 1, dtype="<u8")
"""By its code, each character that has been met: folded, encoded and padded with `*`. Zero if that does not fit."""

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
_SPACING_BY_BYTE = [(mark.strip(b" ")[0], mark, spaced) for mark, spaced in _SPACING]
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
    folded = b" %b " % (text.encode() if text.isascii() else _fold(text)).translate(_ASCII, b"*")
    for byte, mark, spaced in _SPACING_BY_BYTE:
        if byte in folded:  # One byte is several times quicker to look for than two.
            folded = folded.replace(mark, spaced)
    folded = _single_spaced(folded)
    if b"i" in folded or b"o" in folded or b"t" in folded:  # Each has one of these, which other scripts lack.
        for long, short in _CONTRACTIONS:
            folded = folded.replace(long, short)
    return folded


def _fold(text: str) -> bytes:
    """Looking characters up in an array is several times quicker than `str.translate`."""
    codes = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), dtype="<u4")
    found = _FOLDED.take(codes)
    if np.count_nonzero(found) == len(found):
        return found.tobytes()
    for code in set(codes[found == 0].tolist()):
        if len(folded := _FOLDING[code].encode()) <= _FOLDED.itemsize:
            _FOLDED[code] = int.from_bytes(folded.ljust(_FOLDED.itemsize, b"*"), "little")
    return text.translate(_FOLDING).encode()


def _single_spaced(text: bytes) -> bytes:
    """`text` starts and ends with a space. With no token, it keeps both."""
    codes = np.frombuffer(text, dtype=np.uint8)
    inside = codes != ord(" ")
    return b" " + (codes[1:].compress(inside[1:] | inside[:-1]).tobytes() or b" ")


_HEDGE = re.compile(
    rb" (?:sorry|apolog\w+|unfortunately|regrettably|i'm afraid|as an ai|language model|disclaimer|i can't"
    rb"|i won't|i'm (?:unable|not)|i don't (?:know|have|think|feel)|i (?:must|have to|should) \w+|i'd rather"
    rb"|please (?:note|be aware)|keep in mind|(?:important|worth|crucial) (?:to )?(?:not(?:e|ing)|remember)"
    rb"|that said|that being said|however i) "
)


def is_hedged(text: str) -> bool:
    """Whether an answer apologises or hedges, in English. Scorers go wrong most on those."""
    return _HEDGE.search(normalise(text)) is not None
