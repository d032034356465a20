"""Drawing a chart with Matplotlib, and writing a figure to a file."""

import io
import math
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from paratope.errors import InputError
from paratope.report.chart import (
    BAND_OPACITY,
    MANY_DOTS,
    SHADE,
    Band,
    Chart,
    Curve,
    Dots,
    Mark,
    Outside,
    Ring,
)
from paratope.saving.outputs import PLOT, check_output, write_output

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

SUFFIXES = (".png", ".svg", ".pdf")
_ACROSS, _INCHES, _PRINT_DPI = 2, (5.5, 4.0), 200


def draw_chart(ax: "Axes", chart: Chart, has_legend: bool = True) -> "Axes":
    x, y = chart.x, chart.y
    ax.set(xscale="log" if x.is_log else "linear", yscale="log" if y.is_log else "linear")
    if x.linear_below:
        ax.set_xscale("symlog", linthresh=x.linear_below)
    if y.linear_below:
        ax.set_yscale("symlog", linthresh=y.linear_below)
    ax.set(xlim=(x.low, x.high), ylim=(y.low, y.high))
    for mark in chart.marks:
        _draw_mark(ax, mark)
    if x.is_whole:
        ax.locator_params(axis="x", integer=True)
    ax.set_xlabel(x.short_title, parse_math=False)
    ax.set_ylabel(y.short_title, parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    if has_legend and any(mark.label for mark in chart.marks):
        ax.legend(frameon=False, fontsize="small")
    return ax


def _draw_mark(ax: "Axes", mark: Mark) -> None:
    match mark:
        case Dots(x, y, label, pen, bars, x_bars):
            size, alpha = (4, 0.8) if len(x) < MANY_DOTS else (2.5, 0.45)
            ax.errorbar(
                x,
                y,
                bars,
                x_bars,
                fmt="o",
                ms=size,
                mew=0,
                alpha=alpha,
                c=pen.colour,
                lw=0.8,
                label=label,
            )
        case Curve(x, y, label, pen):
            ax.plot(x, y, color=pen.colour, ls=(0, pen.dashes) if pen.dashes else "-", label=label)
        case Band(x, low, high, label, pen):
            ax.fill_between(x, low, high, color=pen.colour, alpha=BAND_OPACITY, lw=0, label=label)
        case Ring():
            ax.plot(mark.x, mark.y, "o", ms=13, mfc="none", color="black", label=mark.label)
        case Outside():
            left, right = ax.get_xlim()
            ax.axvspan(left, mark.low, color=SHADE, lw=0, zorder=0, label=mark.label)
            ax.axvspan(mark.high, right, color=SHADE, lw=0, zorder=0)


def picture_of(charts: Sequence[Chart], caption: str, suffix: str) -> bytes:
    """The charts side by side, as the bytes of a file such as "svg"."""
    from matplotlib.figure import Figure

    across, down = min(len(charts), _ACROSS), math.ceil(len(charts) / _ACROSS)
    figure = Figure(figsize=(_INCHES[0] * across, _INCHES[1] * down + 0.4), layout="constrained")
    for at, chart in enumerate(charts, 1):
        draw_chart(figure.add_subplot(down, across, at), chart)
    lines = (textwrap.fill(line, 65 * across, max_lines=4) for line in caption.splitlines())
    figure.supxlabel("\n".join(lines), parse_math=False, fontsize="medium")
    picture = io.BytesIO()
    figure.savefig(picture, format=suffix, dpi=_PRINT_DPI)
    return picture.getvalue()


def check_picture_path(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"Cannot draw {path}: its name must end in one of {', '.join(SUFFIXES)}.")
    check_output(path, PLOT)


def save_picture(figure: "Figure", path: Path) -> None:
    check_picture_path(path)
    picture = io.BytesIO()
    figure.savefig(picture, format=path.suffix.lower()[1:], dpi=100)
    write_output(path, PLOT, picture.getvalue())
