"""Groups of nearly equal texts, in time proportional to their total length.

Similarity is the Jaccard index of the texts' four-letter runs. MinHash proposes one partner for each text, and
only that pair is measured exactly, so a corpus made from one template costs no more than any other.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

SIMILAR = 0.7
_RUN = 4
_BANDS, _ROWS = 24, 4  # A pair at the threshold shares a band 99.9% of the time.
_BATCH = 500


def similar_groups(texts: Sequence[bytes], kinds: Sequence[int]) -> list[list[int]]:
    """The indexes of folded texts that are each similar to another of their group. Only one kind is grouped."""
    usable = [index for index, text in enumerate(texts) if len(text) >= _RUN]
    if len(usable) < 2:
        return []
    batches = (usable[start : start + _BATCH] for start in range(0, len(usable), _BATCH))
    signatures = np.concatenate([_signatures([texts[index] for index in batch]) for batch in batches])
    leader = list(range(len(texts)))

    def leader_of(index: int) -> int:
        while leader[index] != index:
            leader[index] = leader[leader[index]]
            index = leader[index]
        return index

    for row, partner in enumerate(_partners(signatures, np.array(kinds)[usable]).tolist()):
        one, other = usable[row], usable[partner]
        if leader_of(one) != leader_of(other) and _similarity(texts[one], texts[other]) >= SIMILAR:
            leader[leader_of(one)] = leader_of(other)
    groups = defaultdict(list)
    for index in usable:
        groups[leader_of(index)].append(index)
    return [group for group in groups.values() if len(group) > 1]


def _similarity(one: bytes, other: bytes) -> float:
    first, second = ({text[at : at + _RUN] for at in range(len(text) - _RUN + 1)} for text in (one, other))
    return len(first & second) / len(first | second)


def _signatures(texts: Sequence[bytes]) -> NDArray[np.uint16]:
    runs = [np.ndarray(len(text) - _RUN + 1, "<u4", text, strides=(1,)) for text in texts]
    starts = np.cumsum([0, *map(len, runs[:-1])])
    mixed = np.concatenate(runs) * np.uint32(0x9E3779B1)
    mixed ^= mixed >> 15
    factors = np.random.RandomState(0).randint(1 << 32, size=_BANDS * _ROWS, dtype=np.uint32) | 1
    least = [np.minimum.reduceat(mixed * factor, starts) for factor in factors]
    return np.stack(least, axis=1).astype(np.uint16)


def _partners(signatures: NDArray[np.uint16], kinds: NDArray[np.intp]) -> NDArray[np.intp]:
    """For each text, the likeliest of its neighbours in any band, or itself."""
    partners, best = np.arange(len(kinds)), np.full(len(kinds), int(0.5 * _BANDS * _ROWS))
    bands = signatures.view(np.uint64).T
    for band in range(_BANDS):
        # Within a crowded bucket, the next two bands bring the most alike together.
        order = np.lexsort((bands[band - 2], bands[band - 1], bands[band], kinds))
        left, right = order[:-1], order[1:]
        together = (bands[band][left] == bands[band][right]) & (kinds[left] == kinds[right])
        left, right = left[together], right[together]
        agreed = (signatures[left] == signatures[right]).sum(axis=1)
        for one, other in ((left, right), (right, left)):
            better = agreed > best[one]
            partners[one[better]], best[one[better]] = other[better], agreed[better]
    return partners
