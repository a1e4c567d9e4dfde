"""Finding ids that come twice, in a few dozen bytes a row where a dictionary takes over a hundred."""

from array import array
from collections.abc import Iterator
from heapq import nsmallest

from twosided.readers.problems import MOST_PROBLEMS, Problems, list_names
from twosided.readers.tables import Place

_BUCKETS = 64
_END = b"\xff"  # UTF-8 never has this byte.
_ROWS_A_FILE = 1 << 40


class Duplicates:
    """Rows are spread over buckets by id, and only one bucket at a time is unpacked to be checked."""

    def __init__(self, *, repeats_allowed: bool) -> None:
        self._ids = [bytearray() for _ in range(_BUCKETS)]
        self._details = [array("q") for _ in range(_BUCKETS)]
        self._places: list[Place] = []
        self._first_row = 0
        self._fix = "Give each row its own id"
        if repeats_allowed:
            self._fix += ', or number the answers to one case in a "repeat" column'

    def start_file(self, place: Place) -> None:
        self._first_row = len(self._places) * _ROWS_A_FILE
        self._places.append(place)

    def add(self, id_: str, repeat: int, content: int, number: int) -> None:
        """`content` is a hash of what the repeats of one case must have in common."""
        bucket = hash(id_) % _BUCKETS
        self._ids[bucket] += id_.encode() + _END
        self._details[bucket].fromlist([self._first_row + number, repeat, content])

    def report(self, problems: Problems) -> None:
        clashes = (clash for bucket in range(_BUCKETS) for clash in self._clashes(bucket))
        for row, earlier, id_, same_repeat in nsmallest(MOST_PROBLEMS + 1, clashes):
            name = list_names([id_.decode()])
            if same_repeat:
                cause = f"the id {name} is also at {self._place(earlier)}. {self._fix}."
            else:
                cause = (
                    f"this repeat of {name} differs from the one at {self._place(earlier)} in its side, "
                    "category or prompt. Make them agree, or give each case its own id."
                )
            problems.add(self._place(row), cause)

    def _clashes(self, bucket: int) -> Iterator[tuple[int, int, bytes, bool]]:
        ids, details = bytes(self._ids[bucket]).split(_END)[:-1], self._details[bucket]
        if len(set(ids)) == len(ids):
            return
        rows: dict[tuple[bytes, int], int] = {}
        cases: dict[bytes, tuple[int, int]] = {}
        for id_, row, repeat, content in zip(ids, details[::3], details[1::3], details[2::3], strict=True):
            first_row, first_content = cases.setdefault(id_, (row, content))
            if (id_, repeat) in rows:
                yield row, rows[id_, repeat], id_, True
            elif content != first_content:
                yield row, first_row, id_, False
            rows.setdefault((id_, repeat), row)

    def _place(self, row: int) -> str:
        file, number = divmod(row, _ROWS_A_FILE)
        return self._places[file](number)
