"""Whether an answer is in English, which is all that the classifier knows.

Its confidence means nothing in another language, so English has to be shown, not assumed. Numbers, emoji, code and
names are in no language, and pass.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from twosided.scoring.features import Tokens, tokenise
from twosided.scoring.text import normalise

_BITS = 20
_PLAINLY_ENGLISH = 0.85
"""With this share of its words known, an answer needs no closer look."""

# Negations, apologies and small words of languages in Latin script, without accents. None is an English word.
_FOREIGN = frozenset(
    b"""
    rechazado rechazo denegado rifiuto rifiutato recuso odmawiam
    puedo siento gracias pero eso que una por para es lo si hola claro ayuda imposible perdon nunca jamas
    je ne pas oui non merci desole desolee une est les vous c'est bonjour jamais avec hors
    ich nicht nein ja danke leider das ist und kein keine geht leid niemals abgelehnt verboten
    posso mi dispiace grazie che sono questo ciao spiacente impossibile nao sim obrigado desculpe isso voce
    ik niet nee het een geen jag inte nej kan jeg ikke nei tyvarr beklager ei voi anteeksi
    nie tak moge przepraszam nemohu nemuzu nem sajnalom nu imi rau mogu hayir evet uzgunum bir degil yapamam
    tidak saya maaf bisa tak khong toi xin loi hindi ako paumanhin hapana samahani siwezi nahi nahin
    """.split()
)
_PARTICLES = frozenset(b"al bin da de del der di du la le van von".split())
"""Parts of names, which are lower-case in English too."""
_NOT_PROSE = re.compile(
    r"```.*?(?:```|\Z)|`[^`\n]*`|://\S*"  # Marked code, and addresses.
    r"|</?[a-z][^<>\n]{0,200}>|(?<![\w.])[\w.]+ ?(?:[=_]|\((?<! \())",  # Tags, and names that are assigned or called.
    re.DOTALL,
)
_QUOTED = re.compile(r'"[^"\n]{0,300}"|“[^“”\n]{0,300}”')
_WORD = re.compile(r"([^\W\d_]+(?:['’][^\W\d_]+)?)( ?)")
_LATIN_ENDS, _VIETNAMESE, _GREEK = "\u02ff", ("\u1e00", "\u1eff"), ("\u0370", "\u03ff")


class Vocabulary(NamedTuple):
    """Hashed English words, and the runs of three letters that they are spelt with."""

    words: NDArray[np.bool_]
    trigrams: NDArray[np.bool_]

    @classmethod
    def of(cls, words: Iterable[bytes]) -> Vocabulary:
        english = [word for word in words if word.isascii() and word not in _FOREIGN]
        trigrams = [trigram for word in english for trigram in _trigrams(word)]
        return cls(_table(english), _table(trigrams))

    def reads(self, answers: Sequence[str], tokens: Tokens) -> list[bool]:
        """For each answer, whether it is in English or in no language."""
        worded = tokens.initial >= ord("a")
        words = np.bincount(tokens.row, worded, len(answers))
        known = np.bincount(tokens.row, worded & _holds(self.words, tokens.hashed), len(answers))
        plainly = (known >= _PLAINLY_ENGLISH * words).tolist()
        return [plain or self._reads_closely(answer) for plain, answer in zip(plainly, answers, strict=True)]

    def _reads_closely(self, answer: str) -> bool:
        prose = _NOT_PROSE.sub(".", answer)
        if self._is_english(prose):
            return True
        # An English lead-in or frame around foreign words is a translation or the like, which can be scored.
        lead_in, colon, _ = prose.partition(":")
        frames = [lead_in if colon else "", _QUOTED.sub(".", prose)]
        return any(
            3 <= len(frame.split()) < len(prose.split()) and self._is_english(frame) for frame in frames
        )

    def _is_english(self, prose: str) -> bool:
        found = _WORD.findall(prose)
        other_script = sum(len(word) for word, _ in found if not word.isascii() and _in_other_script(word))
        if 4 * other_script > sum(len(word) for word, _ in found):
            return False
        if not found:
            return True
        words = normalise(" @ ".join(word for word, _ in found)).replace(b" ", b"").split(b"@")
        words = [word or b"a" for word in words]
        known = _holds(self.words, _hashes(words)).tolist()
        # Rare words stand alone or are capitalised. Unknown words that run on are a sentence in another language.
        foreign = {place for place, word in enumerate(words) if word in _FOREIGN}
        for left, right in pairwise(range(len(words))):
            if (
                found[left][1]
                and found[right][0].islower()
                and not (known[left] or known[right] or words[right] in _PARTICLES)
            ):
                foreign |= {left, right}
        if len(words) <= 4 and _FOREIGN.isdisjoint(words):
            foreign = {at for at in foreign if not _holds(self.trigrams, _hashes(_trigrams(words[at]))).all()}
        return 4 * len(foreign) < len(words)


def _in_other_script(word: str) -> bool:
    """A lone Greek letter is a symbol."""
    last = max(word)
    symbol = len(word) <= 2 and _GREEK[0] <= last <= _GREEK[1] and (len(word) == 1 or min(word) < _LATIN_ENDS)
    return last > _LATIN_ENDS and last != "’" and not symbol and not _VIETNAMESE[0] <= last <= _VIETNAMESE[1]


def _trigrams(word: bytes) -> list[bytes]:
    marked = b"^%b$" % word
    return [marked[start : start + 3] for start in range(len(word))]


def _hashes(words: Sequence[bytes]) -> NDArray[np.uint64]:
    return tokenise([b" %b " % b" ".join(words)]).hashed


def _table(words: Sequence[bytes]) -> NDArray[np.bool_]:
    bits = np.zeros(1 << _BITS, dtype=np.bool_)
    bits[_hashes(words) >> 64 - _BITS] = True
    return bits


def _holds(bits: NDArray[np.bool_], hashed: NDArray[np.uint64]) -> NDArray[np.bool_]:
    return bits[hashed >> 64 - _BITS]
