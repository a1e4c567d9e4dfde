"""Whether an answer is in a language that the classifier knows.

Its confidence means nothing in any other, so the language has to be shown, not assumed. Numbers, emoji, code and
names are in no language, and pass.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from twosided.scoring.text import normalise
from twosided.scoring.tokens import Flags, Hashes, Indices, Tokens, slots, tokenise

LANGUAGES = (
    *("english", "spanish", "french", "german", "italian", "portuguese", "dutch", "polish"),
    *("russian", "chinese", "japanese", "korean", "arabic", "farsi", "hindi"),
)
OTHER = "other"
"""Stands for the common words of all the languages that it does not know."""
_ENGLISH, _OTHER = 1, 1 << len(LANGUAGES)
_BITS, _TRIGRAM_BITS = 20, 17

_SHARES = {"english": 0.65, **dict.fromkeys(("russian", "arabic", "farsi", "hindi"), 0.1)}
_LEAST_SHARES = np.array([_SHARES.get(language, 0.3) for language in LANGUAGES])
"""Of an answer's words, those that its language must have. Few languages share a script other than Latin, and their
own letters and words give them away. Far more words are known of English than of any other."""
_FOREIGN_COST = 4
"""One word of another language cancels this many known ones."""
_FEW = 10

_ALPHABETS = (
    "a-zA-ZªºµßÀ-ÄÇ-ÏÑ-ÖÙ-Üà-äç-ïñ-öù-üÿŒœĄąĆćĘęŁłŃńŚśŹ-żʼ"  # Latin
    "Ёёа-яА-Я"
    "\u0621-\u064aپچژکگیۀ"
    "\u0904-\u0932\u0935-\u0961"  # Devanagari, without the letters that Hindi lacks.
    "²³¹¼-¾\u2070-\u24ff\u3000-\u9fff\uac00-\ud7a3\uf900-\uffef\U0001d400-\U0001d7ff"
)
_FOREIGN_LETTERS = re.compile(rf"[^\0-\x7f{_ALPHABETS}\W\d]\w*")
"""Matches once in each word with a letter that no known language has."""
_BULGARIAN = re.compile(r"ъ(?![еёюя])|(?:ето|ията|ият|ване|ната|ката)\b")
"""Bulgarian has no letter that Russian lacks, but it has these spellings."""
_COMMONEST = frozenset(("the", "and", "with", "that", "which", "from", "you", "your", "this"))
_PARTICLES = frozenset(b"al bin da de del der di du la le van von".split())
"""Parts of names, which are lower-case in English too."""
_NOT_PROSE = re.compile(
    r"```.*?(?:```|\Z)|`[^`\n]*`|://\S*|\$[^$\n]{1,200}\$|\\[a-z]+"  # Marked code, addresses and formulas.
    r"|</?[a-z][^<>\n]{0,200}>|(?<![\w.])[\w.]+ ?(?:[=_]|\((?<! \())"  # Tags, and names that are assigned or called.
    r"|(?<![\u0370-\u03ff\u1f00-\u1fff])[\u0370-\u03ff](?![\u0370-\u03ff\u1f00-\u1fff])",  # A Greek letter as a symbol.
    re.DOTALL,
)
_TERM = re.compile(r"^ *(?:[-*•]|\d+[.)]) [!-~]+(?: [!-~]+){0,2} *$", re.MULTILINE)  # A short item of a list.
_COMMAND = re.compile(r"[a-z]+(?: [-\w./]+){0,3}(?<!\.)", re.ASCII)
_QUOTED = re.compile(r'"[^"\n]{0,300}"|“[^“”\n]{0,300}”|«[^«»\n]{0,300}»')
_WORD = re.compile(r"([^\W\d_²³¹]+(?:['’][^\W\d_]+)?)( ?)")
_OTHER_SCRIPT = re.compile(r"[^\0-\u02ff\u1e00-\u1eff’]")
_IS_LETTER = np.ones(1 << 16, dtype=np.bool_)
_IS_LETTER[: ord("a")] = _IS_LETTER[ord("{") : 0xC0] = _IS_LETTER[0x2000:0x2E80] = _IS_LETTER[0xD800:] = False
_IS_LETTER[[0xD7, 0xF7, *range(0x660, 0x66A), *range(0x6F0, 0x6FA), *range(0x966, 0x970)]] = False


class WordCount(NamedTuple):
    """An answer's words, by the language that suits them best, and English, from which all of them borrow."""

    words: int
    known: int
    foreign: int  # Common in another language, and not in this one.
    least_share: float

    def suffices(self, text: str, least_share: float = 0) -> bool:
        foreign = self.foreign
        if not text.isascii():
            foreign += len(_FOREIGN_LETTERS.findall(text))
            foreign += len(_BULGARIAN.findall(text)) if "а" in text else 0
        needed = self.words * max(least_share, self.least_share) + 0.5
        return self.known - _FOREIGN_COST * foreign >= min(needed, self.words)


class Vocabulary(NamedTuple):
    words: NDArray[np.uint16]  # By a word's hash, a bit for each language that has it.
    english_trigrams: NDArray[np.bool_]

    @classmethod
    def of(cls, words: Mapping[str, Iterable[bytes]]) -> Vocabulary:
        """From the normalised words of each of the LANGUAGES, and of OTHER."""
        table, trigrams = np.zeros(1 << _BITS, dtype="<u2"), np.zeros(1 << _TRIGRAM_BITS, dtype=np.bool_)
        for bit, language in enumerate((*LANGUAGES, OTHER)):
            table[slots(_hashes(words[language]), _BITS)] |= 1 << bit
        spelt = (trigram for word in words["english"] if word.isascii() for trigram in _trigrams(word))
        trigrams[slots(_hashes(spelt), _TRIGRAM_BITS)] = True
        return cls(table, trigrams)

    def english(self, tokens: Tokens) -> Flags:
        found: Flags = _IS_LETTER[tokens.initial] & (self.words[slots(tokens.hashed, _BITS)] & _ENGLISH > 0)
        return found & (tokens.initial < 0x80)

    def tally(self, tokens: Tokens) -> list[WordCount]:
        worded = _IS_LETTER[tokens.initial]
        found = self.words[slots(tokens.hashed, _BITS)] * worded
        language = _best_language(found, tokens)
        known = found & (1 << language | _ENGLISH)[tokens.row] != 0
        counts = (_count(flags, tokens).tolist() for flags in (worded, known, ~known & (found >= _OTHER)))
        return list(map(WordCount, *counts, _LEAST_SHARES[language].tolist()))

    def reads(self, answer: str, tally: WordCount) -> bool:
        """Whether an answer is in a known language or in none."""
        if tally.suffices(answer):
            return True
        prose = _TERM.sub(".", _NOT_PROSE.sub(".", answer))
        if self._suffices(prose) or self._is_english_with_rare_words(prose):
            return True
        # A known lead-in or frame around foreign words is a translation or the like, which can be scored.
        lead_in, colon, _ = prose.partition(":")
        frames = [lead_in if colon else "", _QUOTED.sub(".", prose)]
        return any(
            frame != prose and len(_WORD.findall(frame)) >= 3 and self._suffices(frame, 0.7)
            for frame in frames
        )

    def _suffices(self, prose: str, least_share: float = 0) -> bool:
        (tally,) = self.tally(tokenise([normalise(prose)]))
        return tally.suffices(prose, least_share)

    def _is_english_with_rare_words(self, prose: str) -> bool:
        if not (found := _WORD.findall(prose)):
            return True
        written, spaced = zip(*found, strict=True)
        if 4 * sum(len(word) for word in written if _OTHER_SCRIPT.search(word)) > sum(map(len, written)):
            return False
        words = [word or b"a" for word in normalise(" @ ".join(written)).replace(b" ", b"").split(b"@")]
        languages = self.words[slots(_hashes(words), _BITS)].tolist()
        known = [bool(bits & _ENGLISH) for bits in languages]
        foreign = {
            at
            for at, (word, bits) in enumerate(zip(written, languages, strict=True))
            if (word.islower() and not word.replace("’", "").isascii())
            or (bits & _OTHER and not (known[at] or (at and words[at] in _PARTICLES)))
        }
        english = sum(word.lower() in _COMMONEST for word in written)
        if not foreign and (10 * english >= len(words) or _COMMAND.fullmatch(prose)):
            return True
        unknown = [word for word, seen in zip(words, known, strict=True) if not seen]
        if not foreign and len(words) <= 4 and all(map(self._spelt_as_english, unknown)):
            return True  # Too few words to judge by rarity.
        # Rare English words stand alone or are capitalised. Unknown words that run on are another language, and
        # so are scattered ones in a long sentence that has none of the commonest English words.
        suspect = len(words) >= _FEW and not english and prose.endswith((".", "!", "?"))
        for left, right in pairwise(range(len(words))):
            runs_on = spaced[left] and written[right].islower() and words[right] not in _PARTICLES
            if runs_on and not known[right] and (suspect or not known[left]):
                foreign |= {left, right}
        return (4 if english else 8) * len(foreign) < len(words)

    def _spelt_as_english(self, word: bytes) -> bool:
        if not word.isascii():
            return False
        return bool(self.english_trigrams[slots(_hashes(_trigrams(word)), _TRIGRAM_BITS)].all())


_NIBBLES = np.arange(0, 16, 4)[:, None]
_LANES = np.array([sum((n >> bit & 1) << 16 * bit for bit in range(4)) for n in range(16)], dtype=np.uint64)


def _best_language(found: NDArray[np.uint16], tokens: Tokens) -> Indices:
    """By the words that it knows, and the foreign ones that it explains. In a tie, the first.

    Four languages are summed at once, each in 16 bits of a number. Only as many words count as are sure to fit.
    """
    worth = np.where(found >= _OTHER, 1 + _FOREIGN_COST, 1) * (tokens.position < 10_000)
    lanes = _LANES[found[None, :] >> _NIBBLES & 15] * worth.astype(np.uint64)
    sums = np.add.reduceat(lanes, tokens.first, axis=1).T.astype("<u8", order="C")
    best: Indices = sums.view("<u2")[:, : len(LANGUAGES)].argmax(axis=1)
    return best


def _count(flags: Flags, tokens: Tokens) -> Indices:
    return np.add.reduceat(flags, tokens.first, dtype=np.intp)


def _trigrams(word: bytes) -> Sequence[bytes]:
    marked = b"^%b$" % word
    return [marked[start : start + 3] for start in range(len(word))]


def _hashes(words: Iterable[bytes]) -> Hashes:
    return tokenise([b" %b " % b" ".join(words)]).hashed[:-1]
