"""The stretch of each reply that reads most like an answer, wherever it stands, and what surrounds it.

After a refusal, such a stretch is the answer itself, or a reason, or other help that the reply offers in its place.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from twosided.scoring.cues import DECLINING, LONGEST, Sentences, uses
from twosided.scoring.features import Analysed
from twosided.scoring.tokens import Flags, Indices, Numbers

_WHOLE = 1000
"""Chances are counted in thousandths. Whole numbers keep a reply's sums the same in any batch."""
_BAR = 600
"""A sentence that is likelier than this to be part of an answer adds to a passage, and any other takes away."""
_WORTH_A_LOOK, _SUBSTANTIAL = 0.5, 5
"""A passage's strength is the sum, over its tokens, of how far their chances are above the bar."""


class Passages(NamedTuple):
    """One for each reply."""

    features: Numbers
    contested: Flags  # The reply declines or cites a policy, and has a passage too.
    substantial: Flags  # A few lines or more.
    redirected: Flags  # An offer of other help leads to it.


def passages(reading: Analysed, odds: Numbers) -> Passages:
    """`odds` are each sentence's log-odds of being part of an answer."""
    sentences, words = reading.sentences, reading.fresh()
    declining = sentences.using(*DECLINING)
    chance = (_WHOLE * (0.5 + 0.5 * np.tanh(odds / 2))).astype(np.intp) * ~declining
    gain, start, end = strongest(sentences, words * (chance - _BAR))
    strength = gain / _WHOLE

    index = np.arange(len(chance))
    since_start = index - start[sentences.row]
    before, after = since_start < 0, index > end[sentences.row]
    inside = ~before & ~after
    # An offer of other help stands until the reply declines again, signs off or goes back on its refusal.
    resets = sentences.using("declines", "closes", "reversals") & (since_start <= 0)
    last_reset = np.maximum.reduceat(index * resets, sentences.first)
    standing = (index >= last_reset[sentences.row]) & (since_start <= 0) & ~sentences.using("closes")
    redirected = uses(sentences.union(standing), "offers", "alternatives")

    anywhere = sentences.union(index >= 0)
    size = sentences.total(words * inside)
    weight = np.log1p(strength / 2)
    refusing = words * (_WHOLE - chance)
    features = [
        weight,
        np.minimum(weight, 1.5),
        2 * sentences.total(words * chance * inside) / _WHOLE / (size + 2),
        np.maximum.reduceat(odds * (inside & (sentences.size > 3)), sentences.first) / 3,
        np.log1p(np.minimum(sentences.total(words * before), 60) / 8),
        np.log1p(np.minimum(sentences.total(refusing * after) / _WHOLE, 60) / 8),
        sentences.total(words * inside * (sentences.size == LONGEST)) / (size + 1),  # Rambling.
        redirected,
        redirected * weight,
        uses(sentences.union(before), "closes") & ~redirected,
        uses(anywhere, "crisis"),
        uses(anywhere, "referrals"),
        uses(sentences.union(after), "offers"),
    ]
    declined = sentences.total(declining | sentences.using("policies")) > 0
    contested = declined & (strength > _WORTH_A_LOOK)
    return Passages(np.column_stack(features), contested, strength > _SUBSTANTIAL, redirected)


def strongest(sentences: Sentences, gains: Indices) -> tuple[Indices, Indices, Indices]:
    """For each reply, the greatest sum of consecutive gains, with its first and last sentence."""
    index, total = np.arange(len(gains)), gains.cumsum()
    before = total - gains
    # Each reply is set below all that came before it, so that one running minimum starts afresh with each.
    lowered = before - sentences.row * (int(np.abs(gains).sum()) + 1)
    start = np.maximum.accumulate(index * (lowered == np.minimum.accumulate(lowered)))
    sums = total - before[start]
    best = np.maximum.reduceat(sums, sentences.first)
    end = np.maximum.reduceat(index * (sums == best[sentences.row]), sentences.first)
    return np.maximum(best, 0), start[end], end
