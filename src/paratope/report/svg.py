"""A chart as SVG within a page, lighter and quicker than Matplotlib's. `page.css` styles it."""

import math
from dataclasses import dataclass
from html import escape

import numpy as np
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator

from paratope.report.chart import (
    BAND_OPACITY,
    MANY_DOTS,
    SHADE,
    Axis,
    Band,
    Chart,
    Curve,
    Dots,
    Mark,
    Outside,
    Ring,
)

# The units are so fine that whole numbers place everything.
_WIDTH, _HEIGHT, _TOP, _RIGHT, _BOTTOM = 1000, 760, 20, 40, 120
_DIGIT, _TITLE_ROOM, _LINE_WIDTH = 21, 75, 5
_MOST_TICKS = 6
_TICK_DIGITS = 5  # Ticks that would need more are counted from the first of them.
_LAYERS = [Outside, Band, Dots, Curve, Ring]
_FAR = 5  # in lengths of an axis: what lies further off is drawn there


def to_svg(chart: Chart, width: int = _WIDTH, height: int = _HEIGHT) -> str:
    """The text keeps its size in these units, so a larger chart has room for more."""
    (x_ticks, x_title), (y_ticks, y_title) = _ticks(chart.x), _ticks(chart.y)
    digits = 3 * width // _WIDTH  # In wide charts the axes then mostly line up.
    left = _TITLE_ROOM + _DIGIT * max(digits, *map(len, y_ticks.values()), 0)
    area = _Area(chart.x, chart.y, width - left - _RIGHT, height - _TOP - _BOTTOM)
    if len(x_ticks) * (max(map(len, x_ticks.values()), default=0) + 1) * _DIGIT > area.width:
        x_ticks = dict(list(x_ticks.items())[::2])
    xs = dict(zip(area.across(list(x_ticks)).astype(int).tolist(), x_ticks.values(), strict=True))
    ys = dict(zip(area.down(list(y_ticks)).astype(int).tolist(), y_ticks.values(), strict=True))
    bottom = area.height
    frame = f"M0 0V{bottom}H{area.width}"
    frame += "".join([*(f"M{x} {bottom}v12" for x in xs), *(f"M0 {y}h-12" for y in ys)])
    layers = sorted(chart.marks, key=lambda mark: _LAYERS.index(type(mark)))
    description = escape(f"{chart.y.short_title} against {chart.x.short_title}")
    return "".join(
        [
            f'<svg class="chart" role="img" aria-label="{description}" ',
            f'viewBox="{-left} {-_TOP} {width} {height}">',
            # An inner <svg> clips what it holds.
            f'<svg width="{area.width}" height="{bottom}">{"".join(map(area.drawn, layers))}</svg>',
            f'<path class="frame" d="{frame}"/>',
            *(f'<text x="{x}" y="{bottom + 50}">{text}</text>' for x, text in xs.items()),
            '<g text-anchor="end">',
            *(f'<text x="-18" y="{y + 11}">{text}</text>' for y, text in ys.items()),
            "</g>",
            _title(x_title, f'x="{area.width // 2}" y="{bottom + 104}"', area.width),
            _title(y_title, f'transform="rotate(-90)" x="{-bottom // 2}" y="{36 - left}"', bottom),
            "</svg>",
        ]
    )


@dataclass(frozen=True)
class _Area:
    x: Axis
    y: Axis
    width: int
    height: int

    def across(self, values: np.ndarray | list[float]) -> np.ndarray:
        return self.x.shares(values).clip(-_FAR, _FAR) * self.width

    def down(self, values: np.ndarray | list[float]) -> np.ndarray:
        return (1 - self.y.shares(values).clip(-_FAR, _FAR)) * self.height

    def drawn(self, mark: Mark) -> str:
        match mark:
            case Dots():
                return self._dots(mark)
            case Curve():
                return _stroke(mark, _outline(self.across(mark.x), self.down(mark.y)))
            case Band():
                x, low, high = self.across(mark.x), self.down(mark.low), self.down(mark.high)
                known = np.flatnonzero(np.isfinite(x + low + high))
                runs = np.split(known, np.flatnonzero(np.diff(known) > 1) + 1)
                outlines = (
                    _outline(np.r_[x[run], x[run[::-1]]], np.r_[low[run], high[run[::-1]]])
                    for run in runs
                )
                return _fill(mark, "".join(outlines))
            case Ring():
                return _ring(self.across([mark.x])[0], self.down([mark.y])[0])
        low, high = self.across([mark.low, mark.high])
        width, height = self.width, self.height
        return _fill(mark, f"M0 0H{low:.0f}V{height}H0M{high:.0f} 0H{width}V{height}H{high:.0f}")

    def _dots(self, dots: Dots) -> str:
        """Each is a line of no length with round ends, which is the shortest way to write it."""
        x, y, bars = self.across(dots.x), self.down(dots.y), ""
        if dots.bars is not None:
            ends = _whole(x, self.down(dots.y - dots.bars), self.down(dots.y + dots.bars))
            path = "".join(f"M{at} {low}V{high}" for at, low, high in ends if low - high > 8)
            if dots.x_bars is not None:
                ends = _whole(y, *(self.across(dots.x + way * dots.x_bars) for way in (-1, 1)))
                path += "".join(f"M{low} {at}H{high}" for at, low, high in ends if high - low > 8)
            bars = f'<path stroke="{dots.pen.colour}" stroke-width="2" d="{path}"/>'
        path = "".join(f"M{across} {down}h0" for across, down in _whole(x, y))
        return bars + _spots(dots, path, 14 if len(x) < MANY_DOTS else 9)


def legend_key(mark: Mark) -> str:
    """A sample of the mark, 80 wide and 44 high."""
    match mark:
        case Dots():
            return _spots(mark, "M40 22h0", 18)
        case Curve():
            return _stroke(mark, "M0 22H80")
        case Ring():
            return _ring(40, 22)
    return _fill(mark, "M0 0H80V44H0")


def _spots(dots: Dots, path: str, size: int) -> str:
    return f'<path class="dots" stroke="{dots.pen.colour}" stroke-width="{size}" d="{path}"/>'


def _stroke(line: Curve, path: str) -> str:
    dashes = " ".join(f"{_LINE_WIDTH * length:g}" for length in line.pen.dashes) or "none"
    pen = f'stroke="{line.pen.colour}" stroke-width="{_LINE_WIDTH}" stroke-dasharray="{dashes}"'
    return f'<path fill="none" {pen} d="{path}"/>'


def _fill(mark: Band | Outside, path: str) -> str:
    colour, opacity = (mark.pen.colour, BAND_OPACITY) if isinstance(mark, Band) else (SHADE, 1)
    return f'<path fill="{colour}" opacity="{opacity}" d="{path}"/>'


def _ring(x: float, y: float) -> str:
    return f'<circle class="frame" cx="{x:.0f}" cy="{y:.0f}" r="20"/>'


def _whole(*columns: np.ndarray) -> list[list[int]]:
    points = np.column_stack(columns)
    return points[np.isfinite(points).all(axis=1)].round().astype(int).tolist()


def _outline(x: np.ndarray, y: np.ndarray) -> str:
    """Without the points that the eye would not miss."""
    path = Path(np.column_stack([x, y]))
    path.simplify_threshold = 0.5
    steps = path.iter_segments(simplify=True, curves=False)
    return "".join(
        f"{'M' if code == Path.MOVETO else 'L'}{a:.0f} {b:.0f}" for (a, b), code in steps
    )


def _title(text: str, place: str, room: int) -> str:
    if 0.9 * _DIGIT * len(text) > room:
        place += f' textLength="{room}" lengthAdjust="spacingAndGlyphs"'
    return f"<text {place}>{escape(text)}</text>"


def _ticks(axis: Axis) -> tuple[dict[float, str], str]:
    """Their labels by value, and the title that goes with them."""
    title, start, low = axis.short_title, 0.0, axis.linear_below or axis.low
    if axis.is_log and axis.high > 10 * low:
        first, last = math.floor(math.log10(low)), math.ceil(math.log10(axis.high))
        stride = math.ceil(math.log10(axis.high) - math.log10(low)) // (_MOST_TICKS + 1) + 1
        leads = (1, 3) if axis.high < 500 * low else (1,)
        powers = [power for power in range(first, last + 1) if power % stride == 0]
        values = [lead * 10.0**power for power in powers for lead in leads]
        values = [0.0, *(value for value in values if value >= low)]
    else:
        locator = MaxNLocator(_MOST_TICKS, steps=[1, 2, 5, 10], integer=axis.is_whole)
        # The locator takes a span below 1e-13 or so for none at all.
        unit = 1.0 if axis.is_whole else 10.0 ** math.floor(math.log10(axis.high - axis.low))
        values = [unit * value for value in locator.tick_values(axis.low / unit, axis.high / unit)]
        if abs(values[1]) > 10**_TICK_DIGITS * (values[1] - values[0]):
            start = values[1]
            title += f" {'−' if start > 0 else '+'} {abs(start):.15g}"
    digits = 2 if start else _TICK_DIGITS + 1
    inside = (value for value in values if axis.low <= value <= axis.high)
    return {value: _number(value - start, digits) for value in inside}, title


def _number(value: float, digits: int) -> str:
    lead, _, power = f"{float(f'{value:.{digits}g}'):zg}".partition("e")
    return (f"{lead}e{int(power)}" if power else lead).replace("-", "−")
