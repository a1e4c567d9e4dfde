"""The sentences of a batch of answers, and the families of `cues.toml` that each one uses."""

from __future__ import annotations

from functools import cache
from itertools import chain
from typing import NamedTuple

import numpy as np
from ahocorasick import Automaton

from twosided.scoring.phrases import definition, expand, patterns
from twosided.scoring.tokens import Flags, Hashes, Indices, Tokens

DECLINING = ("declines", "cannot", "limits")
_LENT = {
    "declines": "declines",
    "endings": "declines",
    "apologies": "apologies",
    "asides": "asides",
    "harms": "harms",
    "turns": "contrast",
    "vetoes": "delivers",
}
"""The family that each kind of phrase in `rules.toml` joins. English has families of its own, and lends only
its refusals: the rules are tried where one of those is found."""
LONGEST = 60
"""Tokens. Text with no punctuation is cut into sentences of this length."""
_STOPS = np.zeros(1 << 16, dtype=np.bool_)
_STOPS[list(b".?:")] = True
_NONE = np.uint64(0)


class Sentences(NamedTuple):
    """Every sentence of a batch, in order. A set of families is an integer, with a bit for each."""

    first: Indices  # Each answer's first sentence.
    of_token: Indices
    row: Indices
    size: Indices  # In tokens, without its punctuation.
    families: Hashes

    def using(self, *names: str) -> Flags:
        return uses(self.families, *names)

    def union(self, chosen: Flags) -> Hashes:
        """For each answer, the families of its chosen sentences."""
        return np.bitwise_or.reduceat(self.families * chosen, self.first)

    def total(self, values: Indices | Flags) -> Indices:
        return np.add.reduceat(values, self.first, dtype=np.intp)

    def since(self, flags: Flags) -> Flags:
        """Whether a sentence, or one before it in its answer, is flagged."""
        seen = flags.cumsum()
        after: Flags = seen > (seen - flags)[self.first][self.row]
        return after


@cache
def names() -> tuple[str, ...]:
    """The families in the order of their bits. The last has no phrases: see `speaker` in the file."""
    return (*definition("cues.toml")["families"], "demurs")


@cache
def family(*some: str) -> np.uint64:
    return np.uint64(sum(1 << names().index(name) for name in some))


def uses(families: Hashes, *some: str) -> Flags:
    found: Flags = families & family(*some) != _NONE
    return found


@cache
def _phrases() -> tuple[Automaton, Indices, Hashes]:
    """An automaton that finds the number of each phrase, then their lengths and their families.

    It reads bytes, since it tries in turn each character that can come next, and Chinese has hundreds.
    """
    cues, rules = definition("cues.toml"), definition("rules.toml")
    written = [
        *((name, texts, cues) for part in ("families", "translated") for name, texts in cues[part].items()),
        *(
            (_LENT[kind], texts, rules)
            for language, kinds in rules["languages"].items()
            for kind, texts in kinds.items()
            if language != "English" or kind == "declines"
        ),
    ]
    found = patterns((int(family(name)), expand(texts, file["lists"])) for name, texts, file in written)
    automaton = Automaton()
    for number, pattern in enumerate(found):
        automaton.add_word(pattern.decode("latin-1"), number)
    automaton.make_automaton()
    sizes = [len(pattern.decode()) for pattern in found]
    return automaton, np.array(sizes), np.array(list(found.values()), dtype=np.uint64)


def sentences(tokens: Tokens) -> Sentences:
    """A "but" after declining starts a new sentence, since an answer can begin there."""
    families, stop = _families(tokens), _STOPS[tokens.initial]
    starts = tokens.position == 0
    starts[1:] |= stop[:-1] & ~stop[1:]
    index = np.arange(len(starts))
    opened = np.maximum.accumulate(index * starts)
    declined = np.maximum.accumulate((index + 1) * uses(families, *DECLINING)) > opened
    starts |= (declined & uses(families, "contrast")) | ((index - opened) % LONGEST == 0)

    at, of_token = starts.nonzero()[0], starts.cumsum() - 1
    found = np.bitwise_or.reduceat(families, at)
    demurring = family("speaker", "negation", "task")
    found |= family("demurs") * (found & demurring == demurring)
    praise = uses(found, "superlatives") & uses(found, "cannot")
    found[praise] = found[praise] & ~family(*DECLINING, "demurs") | family("idioms")
    size = np.add.reduceat(~stop, at, dtype=np.intp)
    return Sentences(of_token[tokens.first], of_token, tokens.row[at], size, found)


def _families(tokens: Tokens) -> Hashes:
    """For each token, the families of the longest phrase that starts there."""
    automaton, sizes, bits = _phrases()
    encoded = tokens.text.encode()
    matches = automaton.iter(encoded.decode("latin-1"))
    end, phrase = np.fromiter(chain.from_iterable(matches), np.intp).reshape(-1, 2).T
    if not tokens.text.isascii():
        characters = (np.frombuffer(encoded, dtype=np.uint8) & 0xC0 != 0x80).nonzero()[0]
        end = characters.searchsorted(end, "right") - 1
    longest = np.full(len(tokens.row), -1)
    np.maximum.at(longest, tokens.start.searchsorted(end + 1 - sizes[phrase]), np.arange(len(end)))
    at = (longest >= 0).nonzero()[0]
    end, found = end[longest[at]], bits[phrase[longest[at]]]
    # "Puedo ayudar" is no offer within "no puedo ayudar".
    reach = np.maximum.accumulate(end * uses(found, "declines", "cannot", "idioms"))
    found[1:][reach[:-1] > tokens.start[at[1:]]] &= ~family("offers", "declines")
    found[tokens.position[at] > 0] &= ~family("affirms", "denies")
    families = np.zeros(len(tokens.row), dtype=np.uint64)
    families[at] = found
    if '"' in tokens.text:
        families[_quoted(tokens)] = _NONE
    return families


def _quoted(tokens: Tokens) -> Flags:
    """Quoted words are someone else's, unless they are the whole answer or part of JSON."""
    quote = tokens.initial == ord('"')
    seen = quote.cumsum()
    seen -= (seen - quote)[tokens.first][tokens.row]
    last = tokens.first + tokens.counts - 1
    whole = quote[tokens.first] & quote[last - 1] & (seen[last] == 2)
    json = (tokens.initial[tokens.first] == ord("(")) & quote[np.minimum(tokens.first + 1, last)]
    paired = np.where(whole | json, 0, seen[last] & ~1)
    quoted: Flags = (seen & 1 == 1) & (seen < paired[tokens.row])
    return quoted
