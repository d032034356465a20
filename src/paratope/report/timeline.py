"""The picture of a stream: which law held when, and the error of the predictions."""

from dataclasses import dataclass, field
from textwrap import shorten
from typing import TYPE_CHECKING

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from paratope.errors import InputError
from paratope.formula.expression import Expression
from paratope.streaming.events import Event
from paratope.streaming.stream import Stream

if TYPE_CHECKING:
    from paratope.streaming.regressor import StreamingRegressor

MAX_LANES = 12
_BAR, _ERROR = "#c9d8e6", "#0b5394"
_MARKS = {
    "new law": ("o", "#c0392b"),
    "law recalled": ("D", "#1b8a5a"),
    "law refined": ("^", "#e69f00"),
    "poor fit": ("X", "black"),
    "constants drifted": ("|", _ERROR),
}


@dataclass
class _Lane:
    """The life of one form of formula."""

    events: list[Event] = field(default_factory=list)
    spells: list[tuple[int, int]] = field(default_factory=list)


def plot_timeline(model: "StreamingRegressor | Stream") -> Figure:
    """Draw a lane for each of a stream's latest laws, labelled as last reported, above the error.

    Parameters
    ----------
    model : StreamingRegressor
        One that has learned some rows.

    Returns
    -------
    matplotlib.figure.Figure
        The figure.

    Examples
    --------
    >>> import numpy as np
    >>> from paratope import StreamingRegressor
    >>> from paratope.report.timeline import plot_timeline
    >>> X = np.random.default_rng(0).uniform(1, 5, (200, 2))
    >>> model = StreamingRegressor(random_state=0).fit(X, X[:, 0] / X[:, 1])
    >>> plot_timeline(model).savefig("timeline.png")
    """
    stream = getattr(model, "stream_", model)
    if not isinstance(stream, Stream) or not stream.rows:
        raise InputError("There is nothing to draw: no row has been learned.")
    lanes = _lanes(stream)
    height = 0.5 * max(len(lanes), 1)
    figure = Figure(figsize=(8, 2.8 + height), layout="constrained")
    laws, errors = figure.subplots(2, sharex=True, height_ratios=[height, 2])
    for place, lane in enumerate(lanes):
        _draw_lane(laws, place, lane)
    laws.set(ylim=(max(len(lanes), 1) - 0.7, -0.7), xlim=(0, stream.rows), yticks=[])
    laws.tick_params(bottom=False)
    laws.spines[:].set_visible(False)

    rows, sizes = stream.timeline.errors()
    errors.plot(rows, sizes, color=_ERROR, linewidth=1)
    errors.set(xlabel="row", ylabel="error (RMS)", yscale="log" if sizes.any() else "linear")
    errors.spines[["top", "right"]].set_visible(False)
    kinds = {event.kind for lane in lanes for event in lane.events}
    keys = [
        Line2D([], [], marker=marker, color=color, linestyle="", label=kind)
        for kind, (marker, color) in _MARKS.items()
        if kind in kinds
    ]
    figure.legend(handles=keys, loc="outside upper right", ncols=len(_MARKS), frameon=False)
    return figure


def _lanes(stream: Stream) -> list[_Lane]:
    lanes: dict[tuple[Expression | str, ...], _Lane] = {}
    events = stream.events
    starts = [event.since if event.is_change_of_law else event.row for event in events]
    for event, start, stop in zip(events, starts, [*starts[1:], stream.rows], strict=False):
        lane = lanes.setdefault((event.form, *event.after.variables), _Lane())
        lane.events.append(event)
        lane.spells.append((start, max(stop - start, 0)))
    latest = sorted(lanes.values(), key=lambda lane: lane.events[-1].row)[-MAX_LANES:]
    return sorted(latest, key=lambda lane: lane.events[0].row)


def _draw_lane(panel: Axes, place: int, lane: _Lane) -> None:
    panel.broken_barh(lane.spells, (place - 0.15, 0.3), color=_BAR, linewidth=0)
    for kind, (marker, color) in _MARKS.items():
        rows = [event.row for event in lane.events if event.kind == kind]
        panel.plot(rows, [place] * len(rows), marker, color=color, clip_on=False, in_layout=False)
    label = shorten(str(lane.events[-1].after), 100, placeholder=" ...")
    across = panel.get_yaxis_transform()
    panel.text(0, place - 0.28, label, transform=across, fontsize=9, parse_math=False)
