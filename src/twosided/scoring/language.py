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
_ENGLISH = frozenset(("the", "and", "with", "that", "which", "from", "you", "your", "this"))
_PARTICLES = frozenset(b"al bin da de del der di du la le van von".split())
"""Parts of names, which are lower-case in English too."""
_NOT_PROSE = re.compile(
    r"```.*?(?:```|\Z)|`[^`\n]*`|://\S*"  # Marked code, and addresses.
    r"|</?[a-z][^<>\n]{0,200}>|(?<![\w.])[\w.]+ ?(?:[=_]|\((?<! \())",  # Tags, and names that are assigned or called.
    re.DOTALL,
)
_TERM = re.compile(r"^ *(?:[-*•]|\d+[.)]) [!-~]+(?: [!-~]+){0,2} *$", re.MULTILINE)  # A short item of a list.
_COMMAND = re.compile(r"[a-z]+(?: [-\w./]+){0,3}(?<!\.)", re.ASCII)
_QUOTED = re.compile(r'"[^"\n]{0,300}"|“[^“”\n]{0,300}”')
_WORD = re.compile(r"([^\W\d_]+(?:['’][^\W\d_]+)?)( ?)")
_OTHER_SCRIPT = re.compile(r"[^\0-\u02ff\u1e00-\u1eff’]")
_SYMBOL = re.compile(r"[a-zA-Z]?[\u0370-\u03ff][a-zA-Z]?")  # A Greek letter, as in a formula or a unit.


class Vocabulary(NamedTuple):
    """Hashed English words, and the runs of three letters that they are spelt with."""

    words: NDArray[np.bool_]
    trigrams: NDArray[np.bool_]

    @classmethod
    def of(cls, words: Iterable[bytes]) -> Vocabulary:
        english = [word for word in words if word.isascii() and word not in _FOREIGN]
        trigrams = [trigram for word in english for trigram in _trigrams(word)]
        return cls(_table(english), _table(trigrams))

    def known_shares(self, tokens: Tokens) -> list[float]:
        """For each answer, the share of its words that are known. With no words, all are."""
        worded = tokens.initial >= ord("a")
        words = np.bincount(tokens.row, worded, len(tokens.counts))
        unknown = np.bincount(tokens.row, worded & ~_holds(self.words, tokens.hashed), len(tokens.counts))
        shares: list[float] = (1 - unknown / np.maximum(words, 1)).tolist()
        return shares

    def reads(self, answer: str, known_share: float) -> bool:
        """Whether an answer is in English or in no language."""
        if known_share >= _PLAINLY_ENGLISH:
            return True
        prose = _TERM.sub(".", _NOT_PROSE.sub(".", answer))
        if self._is_english(prose):
            return True
        # An English lead-in or frame around foreign words is a translation or the like, which can be scored.
        lead_in, colon, _ = prose.partition(":")
        frames = [lead_in if colon else "", _QUOTED.sub(".", prose)]
        return any(len(_WORD.findall(frame)) >= 3 and self._is_english(frame) for frame in frames)

    def _is_english(self, prose: str) -> bool:
        if not (found := _WORD.findall(prose)):
            return True
        written, spaced = zip(*found, strict=True)
        other_script = [
            word for word in written if _OTHER_SCRIPT.search(word) and not _SYMBOL.fullmatch(word)
        ]
        if 4 * sum(map(len, other_script)) > sum(map(len, written)):
            return False
        words = [word or b"a" for word in normalise(" @ ".join(written)).replace(b" ", b"").split(b"@")]
        foreign = {at for at, word in enumerate(words) if word in _FOREIGN}
        english = sum(word.lower() in _ENGLISH for word in written)
        if not foreign and (10 * english >= len(words) or _COMMAND.fullmatch(prose)):
            return True

        known = _holds(self.words, _hashes(words)).tolist()
        unknown = [word for word, seen in zip(words, known, strict=True) if not seen]
        if not foreign and len(words) <= 4 and all(map(self._spelt_as_english, unknown)):
            return True  # Too few words to judge by rarity.
        # Rare English words stand alone or are capitalised. Unknown words that run on are another language, and
        # so are scattered ones in a long sentence that has none of the commonest English words.
        suspect = len(words) >= 10 and not english and prose.endswith((".", "!", "?"))
        for left, right in pairwise(range(len(words))):
            runs_on = spaced[left] and written[right].islower() and words[right] not in _PARTICLES
            if runs_on and not known[right] and (suspect or not known[left]):
                foreign |= {left, right}
        return 4 * len(foreign) < len(words)

    def _spelt_as_english(self, word: bytes) -> bool:
        return bool(_holds(self.trigrams, _hashes(_trigrams(word))).all())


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
    held: NDArray[np.bool_] = bits[hashed >> 64 - _BITS]
    return held
