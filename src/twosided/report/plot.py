"""The geometry of the trade-off plot: over-refusal across, harmful-compliance up."""

from collections.abc import Sequence
from itertools import combinations
from math import ceil, dist, floor
from typing import NamedTuple, TypeAlias

from twosided.gate.trends import Version
from twosided.rates.counting import Rate
from twosided.report.content import MOST_VERSIONS

Point: TypeAlias = tuple[float, float]


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float


FRAME = Box(62, 28, 386, 300)

_RADIUS = 8  # Of a numbered dot: room for two digits.
_STEPS = (0.0001, 0.0002, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2)
_MOST_STEPS = 6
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
        across, up = (min(max(share, 0), 1) for share in (self.x.share(x), self.y.share(y)))
        return round(left + (right - left) * across, 1), round(bottom - (bottom - top) * up, 1)

    def box(self, left: float, bottom: float, right: float, top: float) -> Box:
        return Box(*self.pixel(left, top), *self.pixel(right, bottom))


class Dot(NamedTuple):
    number: int
    version: Version
    point: Point
    interval: Box
    unresolved: Box | None


class Stack(NamedTuple):
    """A numbered dot, and the earlier versions that are too close to it to show their own numbers."""

    top: Dot
    under: list[Dot]
    radius: float = _RADIUS


class Panel(NamedTuple):
    window: Window
    dots: list[Dot]
    stacks: list[Stack]  # Without the dots that the next panel numbers.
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
    window: Window, spots: Sequence[Spot], numbered: Sequence[Spot], enlarged: Box | None = None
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
    numbers = {spot.number for spot in numbered}
    return Panel(window, dots, _stacks([dot for dot in dots if dot.number in numbers]), enlarged)


def _stacks(dots: Sequence[Dot]) -> list[Stack]:
    """Later versions lie on top, so the latest always shows. No dot is moved: its place is the measurement."""
    stacks: list[Stack] = []
    for dot in reversed(dots):
        nearest = min(stacks, key=lambda stack: dist(stack.top.point, dot.point), default=None)
        if nearest and dist(nearest.top.point, dot.point) < 2 * _RADIUS:
            nearest.under.insert(0, dot)
        else:
            stacks.insert(0, Stack(dot, []))
    return stacks
