"""Placing labels beside points so that none covers another, or a point."""

from collections.abc import Iterator, Sequence
from math import cos, dist, pi, sin
from typing import NamedTuple, TypeAlias

Point: TypeAlias = tuple[float, float]

# Labels are ASCII in a 12 px monospace font, so their size is known without a browser.
_LETTER, _LINE = 7.4, 15
_DOT = 6
_NEAR = 9
_DISTANCES = (_NEAR, 17, 27, 38, 50, 65, 80, 100, 125, 160, 200)
_ANGLES = sorted((turn * pi / 12 for turn in range(24)), key=lambda angle: cos(angle - 3 * pi / 4))


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def around(cls, point: Point, width: float, height: float) -> "Box":
        x, y = point
        return cls(x - width / 2, y - height / 2, x + width / 2, y + height / 2)

    @property
    def centre(self) -> Point:
        return (self.left + self.right) / 2, (self.top + self.bottom) / 2

    def overlaps(self, other: "Box") -> bool:
        across = self.left < other.right and other.left < self.right
        return across and self.top < other.bottom and other.top < self.bottom

    def nearest(self, point: Point) -> Point:
        return min(max(point[0], self.left), self.right), min(max(point[1], self.top), self.bottom)


class Label(NamedTuple):
    text: str
    point: Point
    box: Box

    @property
    def leader(self) -> Point:
        """Where the line from the point meets the label."""
        return self.box.nearest(self.point)


def place_labels(
    texts: dict[Point, str], frame: Box, *, dots: Sequence[Point], avoid: Sequence[Box]
) -> list[Label]:
    """The most crowded points choose first. A label covers something in `avoid` only to stay near its point."""
    taken = [Box.around(dot, 2 * _DOT, 2 * _DOT) for dot in dots]
    placed: list[Label] = []
    trails: list[Box] = []

    def cost(label: Label) -> float:
        box, reach = label.box, dist(label.point, label.leader)
        crossed = sum(step.overlaps(other) for step in _trail(label)[1:] for other in taken)
        crossed += sum(map(box.overlaps, trails))
        nearer = sum(dist(dot, box.nearest(dot)) < reach - 1 for dot in dots)
        return reach + 40 * crossed + 6 * min(nearer, 3) + 12 * min(sum(map(box.overlaps, avoid)), 2)

    for point in sorted(texts, key=lambda point: -sum(dist(point, dot) < 30 for dot in dots)):
        candidates = [Label(texts[point], point, box) for box in _boxes(point, texts[point], frame)]
        free = [label for label in candidates if not any(map(label.box.overlaps, taken))]
        best = min((free or candidates)[:72], key=cost)
        placed.append(best)
        taken.append(best.box)
        trails += _trail(best)
    return placed


def _boxes(point: Point, text: str, frame: Box) -> Iterator[Box]:
    """Nearest first, and inside the frame."""
    width = len(text) * _LETTER + 4
    room = Box(
        frame.left + width / 2, frame.top + _LINE / 2, frame.right - width / 2, frame.bottom - _LINE / 2
    )
    for distance in _DISTANCES:
        for angle in _ANGLES:
            across, down = cos(angle), sin(angle)
            to_edge = max(abs(across), abs(down))
            x = point[0] + across * (distance + width / 2 / to_edge)
            y = point[1] + down * (distance + _LINE / 2 / to_edge)
            yield Box.around(room.nearest((x, y)), width, _LINE)


def _trail(label: Label) -> list[Box]:
    """The leader line as a row of small boxes."""
    (x, y), (to_x, to_y) = label.point, label.leader
    steps = int(dist(label.point, label.leader) / _NEAR)
    shares = (step / (steps + 1) for step in range(1, steps + 1))
    return [Box.around((x + (to_x - x) * share, y + (to_y - y) * share), 2, 2) for share in shares]
