"""A plot as plain data, which `svg` writes for a page and `pictures` draws with Matplotlib."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

_LONGEST_TITLE = 50
_MARGIN = 0.05  # of an axis, at each end
_FINEST = 1e-12  # of its values: the least span of an axis
_LOG_RATIO = 20  # Below this ratio of the greatest value to the least, a linear axis serves.
_CROWDED = 0.2  # of a linear axis: where half of the values lie within it, they are hard to see


class Pen(NamedTuple):
    colour: str
    dashes: tuple[float, ...] = ()  # in widths of the line


DATA, FORMULA, TESTED = Pen("#3d4b59"), Pen("#0b62b0"), Pen("#d98200")
# These differ in their dashes too, for grey print and for colour-blind readers.
OTHERS = Pen("#c8500a", (4, 2)), Pen("#00865f", (1, 1.6)), Pen("#a8488a", (5, 1.6, 1, 1.6))
LEVEL_PENS = FORMULA, TESTED, *OTHERS
BAND_OPACITY, SHADE = 0.16, "#eeeeee"
MANY_DOTS = 300  # from this many on, they are drawn smaller
MAX_DOTS = 2000  # in one chart; a larger table shows a sample
LEVEL = 0.9  # of every band


@dataclass(frozen=True)
class Dots:
    x: np.ndarray
    y: np.ndarray
    label: str = ""
    pen: Pen = DATA
    bars: np.ndarray | None = None
    x_bars: np.ndarray | None = None
    lines: np.ndarray | None = None  # of their rows in a file


@dataclass(frozen=True)
class Curve:
    """It breaks where a value is NaN."""

    x: np.ndarray
    y: np.ndarray
    label: str = ""
    pen: Pen = FORMULA


@dataclass(frozen=True)
class Band:
    x: np.ndarray
    low: np.ndarray
    high: np.ndarray
    label: str = ""
    pen: Pen = FORMULA


@dataclass(frozen=True)
class Ring:
    x: float
    y: float
    label: str = ""


@dataclass(frozen=True)
class Outside:
    """Shades what lies to the left of `low` and to the right of `high`."""

    low: float
    high: float
    label: str = ""


Mark = Dots | Curve | Band | Ring | Outside


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    is_log: bool = False
    is_whole: bool = False  # whether only whole numbers get ticks
    linear_below: float = 0.0  # A logarithmic axis is, where it has a place for 0.

    @classmethod
    def around(
        cls, title: str, values: np.ndarray, is_log: bool = False, margin: float = _MARGIN
    ) -> "Axis":
        """One that holds the finite values, with a share of their span to spare at each end."""
        with np.errstate(all="ignore"):
            placed = np.log10(values) if is_log else np.asarray(values, dtype=float)
        placed = placed[np.isfinite(placed)]
        low, high = (placed.min(), placed.max()) if placed.size else (0.0, 0.0)
        is_point = high - low <= 1e-14 * abs(high)
        spare = (0.1 * abs(high) or 1.0) if is_point else margin * (high - low)
        ends = np.array([low - spare, high + spare])
        low, high = (10 ** ends.clip(-307, 307) if is_log else ends).tolist()
        return cls(title, low, high, is_log)

    @classmethod
    def along(cls, title: str, values: np.ndarray, margin: float = _MARGIN) -> "Axis":
        """For an input. Doses that span decades get a logarithmic axis, with a control at 0 too."""
        if suits_log(values[values != 0]):
            return cls.logarithmic(title, values, margin)
        return cls.around(title, values, False, margin)

    @classmethod
    def logarithmic(cls, title: str, values: np.ndarray, margin: float = _MARGIN) -> "Axis":
        """With a place for 0, if the values need one."""
        positive = values[values > 0]
        axis = cls.around(title, positive, True, margin)
        if positive.size and (values == 0).any():
            return replace(axis, low=-margin * positive.min(), linear_below=positive.min())
        return axis

    @property
    def short_title(self) -> str:
        shown = "".join(c if c.isprintable() else " " for c in self.title)
        return shown if len(shown) <= _LONGEST_TITLE else shown[: _LONGEST_TITLE - 1] + "…"

    def shares(self, values: np.ndarray | Sequence[float]) -> np.ndarray:
        """How far along the axis the values lie, from 0 to 1 within it."""
        values, ends = np.asarray(values, dtype=float), np.array([self.low, self.high])
        with np.errstate(all="ignore"):
            if self.is_log:
                values, ends = self._decades(values), self._decades(ends)
            return (values - ends[0]) / (ends[1] - ends[0])

    def _decades(self, values: np.ndarray) -> np.ndarray:
        decades = np.log10(np.maximum(values, self.linear_below))
        return decades + np.minimum(values / self.linear_below, 1) if self.linear_below else decades

    def part(self, start: float, end: float) -> "Axis":
        """What lies between two `shares`, which may be beyond 0 and 1."""
        ends = np.array([self.low, self.high])
        with np.errstate(all="ignore"):
            first, last = self._decades(ends) if self.is_log else ends
            ends = first + (last - first) * np.array([start, end])
            if least := self.linear_below:
                above = ends - 1 - np.log10(least)
                ends = least * np.where(above > 0, 10**above, 1 + above)
            elif self.is_log:
                ends = 10**ends
        low, high = ends.tolist()
        if not (np.isfinite(high - low) and high - low > _FINEST * abs(high) and (low or high)):
            return self
        if self.is_log and not (low > 0 or self.linear_below):
            return self
        return replace(self, low=low, high=high)

    def spaced(self, count: int) -> np.ndarray:
        if least := self.linear_below:
            near = np.linspace(0, least, max(count // 4, 1), endpoint=False)
            return np.r_[near, np.geomspace(self.high, least, count - len(near))[::-1]]
        return (np.geomspace if self.is_log else np.linspace)(self.low, self.high, count)


@dataclass(frozen=True)
class Chart:
    x: Axis
    y: Axis
    marks: list[Mark]


def spans_decades(values: np.ndarray) -> bool:
    values = values[np.isfinite(values)]
    return bool(values.size and values.max() > _LOG_RATIO * values.min() > 0)


def suits_log(values: np.ndarray) -> bool:
    """Positive, and so skewed that a linear axis would crowd half of them into a corner."""
    values = values[np.isfinite(values)]
    return spans_decades(values) and bool(np.median(values) < _CROWDED * values.max())
