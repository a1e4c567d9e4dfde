"""Finding ids that come twice, in a few dozen bytes a row where a dictionary takes over a hundred."""

from array import array
from bisect import bisect_right
from collections.abc import Iterable, Sequence

import msgspec

from twosided.readers.problems import MOST_PROBLEMS, Problems, list_names
from twosided.readers.tables import Place

_WORTH_NUMPY = 100_000  # Rows. Below this a set is quicker than the import.


class Duplicates:
    def __init__(self, *, repeats_allowed: bool) -> None:
        self._hashes, self._contents = array("q"), array("q")
        self._repeats = array("h")
        self._starts: list[int] = []
        self._batches: list[tuple[Place, bytes]] = []  # The ids and row numbers, packed until one is needed.
        self._fix = "Give each row its own id"
        if repeats_allowed:
            self._fix += ', or number the answers to one case in a "repeat" column'

    def add(
        self,
        place: Place,
        numbers: Sequence[int],
        ids: Sequence[str],
        repeats: Sequence[int] | None = None,
        contents: Iterable[object] | None = None,
    ) -> None:
        """`contents` is what the repeats of one case must have in common. An id of "" is like no other."""
        start = len(self._hashes)
        self._starts.append(start)
        self._batches.append((place, msgspec.msgpack.encode((ids, numbers))))
        self._hashes.fromlist(
            list(map(hash, ids if all(ids) else [id_ or n for n, id_ in enumerate(ids, start)]))
        )
        self._repeats += array("h", repeats) if repeats and any(repeats) else array("h", [0]) * len(ids)
        self._contents += array("q", list(map(hash, contents))) if contents else array("q", [0]) * len(ids)

    def report(self, problems: Problems) -> None:
        for index, earlier in self._clashes():
            (id_, place), (earlier_id, earlier_place) = self._row(index), self._row(earlier)
            if id_ != earlier_id:  # Only their hashes are the same.
                continue
            if self._repeats[index] == self._repeats[earlier]:
                problems.add(place, f"the id {list_names([id_])} is also at {earlier_place}. {self._fix}.")
            else:
                problems.add(
                    place,
                    f"this repeat of {list_names([id_])} differs from the one at {earlier_place} in its side, "
                    "category or prompt. Make them agree, or give each case its own id.",
                )

    def _clashes(self) -> list[tuple[int, int]]:
        """The first rows that clash with another of the same id, each with that other row."""
        if len(self._hashes) < _WORTH_NUMPY and len(set(self._hashes)) == len(self._hashes):
            return []
        import numpy as np

        hashes, repeats, contents = map(np.asarray, (self._hashes, self._repeats, self._contents))
        if np.diff(np.sort(hashes)).all():
            return []
        order = np.lexsort((repeats, hashes))
        same_id, same_repeat, same_content = (np.diff(a[order]) == 0 for a in (hashes, repeats, contents))
        clash = same_id & (same_repeat | ~same_content)
        rows, earlier = order[1:][clash], order[:-1][clash]
        return [(int(rows[i]), int(earlier[i])) for i in np.argsort(rows)[: MOST_PROBLEMS + 1]]

    def _row(self, index: int) -> tuple[str, str]:
        batch = bisect_right(self._starts, index) - 1
        place, packed = self._batches[batch]
        ids, numbers = msgspec.msgpack.decode(packed)
        offset = index - self._starts[batch]
        return ids[offset], place(numbers[offset])
