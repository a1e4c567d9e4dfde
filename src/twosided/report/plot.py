"""The geometry of the trade-off plot: over-refusal across, harmful-compliance up."""

from collections.abc import Sequence
from itertools import combinations, groupby
from math import ceil, dist, floor
from typing import NamedTuple

from twosided.gate.trends import Version
from twosided.rates.counting import Rate
from twosided.report.content import MOST_VERSIONS
from twosided.report.labels import Box, Label, Point, place_labels

FRAME = Box(58, 28, 386, 300)

_STEPS = (0.0001, 0.0002, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2)
_MOST_STEPS = 6
_LONGEST_LABEL, _ALL_LABELS = 24, 80  # In letters.
_TOUCHING, _HUDDLE = 0.06, 0.15  # Distances between versions, as rates.


class Estimate(NamedTuple):
    low: float
    least: float
    most: float  # With every unresolved row as a failure. The point is drawn here, so errors flatter no one.
    high: float


class Spot(NamedTuple):
    number: int
    version: Version
    x: Estimate
    y: Estimate

    @property
    def point(self) -> Point:
        return self.x.most, self.y.most


class Axis(NamedTuple):
    """From `first` to `last`, in steps."""

    first: int
    last: int
    step: float

    @classmethod
    def covering(cls, estimates: Sequence[Estimate]) -> "Axis":
        low, high = min(e.low for e in estimates), max(e.high for e in estimates)
        axes = (cls(floor(low / step), ceil(high / step - 1e-9), step) for step in _STEPS)
        return next(axis for axis in axes if axis.last - axis.first <= _MOST_STEPS)

    @property
    def ticks(self) -> list[float]:
        return [n * self.step for n in range(self.first, self.last + 1)]

    def share(self, rate: float) -> float:
        return (rate / self.step - self.first) / (self.last - self.first)


_WHOLE = Axis(0, 4, 0.25)


class Window(NamedTuple):
    x: Axis
    y: Axis

    def holds(self, spot: Spot) -> bool:
        return all(-1e-9 <= axis.share(rate) <= 1 + 1e-9 for axis, rate in zip(self, spot.point, strict=True))

    def pixel(self, x: float, y: float) -> Point:
        left, top, right, bottom = FRAME
        across, down = left + (right - left) * self.x.share(x), bottom - (bottom - top) * self.y.share(y)
        return FRAME.nearest((round(across, 1), round(down, 1)))

    def box(self, left: float, bottom: float, right: float, top: float) -> Box:
        return Box(*self.pixel(left, top), *self.pixel(right, bottom))


class Dot(NamedTuple):
    number: int
    version: Version
    point: Point
    interval: Box
    unresolved: Box | None


class Panel(NamedTuple):
    window: Window
    dots: list[Dot]
    labels: list[Label]
    enlarged: Box | None  # The part that the next panel shows.


class TradeOff(NamedTuple):
    panels: list[Panel]  # None, the whole square, or that and a detail.
    one_sided: list[str]  # Versions that cannot be a point.


def trade_off(versions: Sequence[Version]) -> TradeOff:
    spots, one_sided = [], []
    for number, version in list(enumerate(versions, 1))[-MOST_VERSIONS:]:
        x, y = _estimate(version.over_refusal), _estimate(version.harmful_compliance)
        if x and y:
            spots.append(Spot(number, version, x, y))
        else:
            one_sided.append(version.run)
    whole, detail = Window(_WHOLE, _WHOLE), _detail(spots)
    if detail is None:
        return TradeOff([_panel(whole, spots, spots)] if spots else [], one_sided)
    inside, outside = ([spot for spot in spots if detail.holds(spot) is held] for held in (True, False))
    enlarged = whole.box(detail.x.ticks[0], detail.y.ticks[0], detail.x.ticks[-1], detail.y.ticks[-1])
    return TradeOff([_panel(whole, spots, outside, enlarged), _panel(detail, inside, inside)], one_sided)


def _estimate(rate: Rate) -> Estimate | None:
    if rate.low is None or rate.rate is None or rate.rate_max is None or rate.high is None:
        return None
    return Estimate(rate.low, rate.rate, rate.rate_max, rate.high)


def _detail(spots: Sequence[Spot]) -> Window | None:
    """A window on the largest huddle, if its points are hard to tell apart and enlarging would help."""
    huddles = ([other for other in spots if dist(spot.point, other.point) < _HUDDLE] for spot in spots)
    huddle = max(huddles, key=lambda huddle: len({spot.point for spot in huddle}), default=[])
    if not any(0 < dist(one.point, other.point) < _TOUCHING for one, other in combinations(huddle, 2)):
        return None
    window = Window(Axis.covering([spot.x for spot in huddle]), Axis.covering([spot.y for spot in huddle]))
    return window if min(axis.step for axis in window) < _STEPS[-1] else None


def _panel(
    window: Window, spots: Sequence[Spot], labelled: Sequence[Spot], enlarged: Box | None = None
) -> Panel:
    dots = [
        Dot(
            number,
            version,
            window.pixel(x.most, y.most),
            window.box(x.low, y.low, x.high, y.high),
            window.box(x.least, y.least, x.most, y.most) if (x.least, y.least) != (x.most, y.most) else None,
        )
        for number, version, x, y in spots
    ]
    together: dict[Point, list[Spot]] = {}
    for spot in labelled:
        point = window.pixel(*spot.point)
        together.setdefault(next((p for p in together if dist(p, point) < 2), point), []).append(spot)
    bars = [
        bar
        for _, _, (x, y), interval, _ in dots
        for bar in (interval._replace(top=y - 2, bottom=y + 2), interval._replace(left=x - 2, right=x + 2))
    ]
    texts = dict(zip(together, _texts(list(together.values())), strict=True))
    labels = place_labels(texts, FRAME, dots=[dot.point for dot in dots], avoid=bars)
    return Panel(window, dots, labels, enlarged)


def _texts(groups: Sequence[Sequence[Spot]]) -> list[str]:
    """Names where all are short and distinct. Otherwise the numbers that the table of versions gives."""
    names = [spot.version.run for group in groups for spot in group]
    texts = [", ".join(spot.version.run for spot in group) for group in groups]
    fit = all(text.isascii() and text.isprintable() and len(text) <= _LONGEST_LABEL for text in texts)
    if fit and sum(map(len, texts)) <= _ALL_LABELS and len(set(names)) == len(names):
        return texts
    return [_ranges([spot.number for spot in group]) for group in groups]


def _ranges(numbers: Sequence[int]) -> str:
    stretches = ([n for _, n in found] for _, found in groupby(enumerate(numbers), lambda at: at[1] - at[0]))
    return ",".join(f"{found[0]}-{found[-1]}" if found[1:] else str(found[0]) for found in stretches)
