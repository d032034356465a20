"""The picture of a tracker's run: error or value, and position, over time."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from paratope.errors import InputError
from paratope.tracking.history import Trace

DEFAULT_VARIABLES = 8
MAX_DOTS = 5000  # in a panel; a longer run shows an even sample of its trials
_TRIAL, _BEST, _TRUTH, _FAILURE = "#9db4c8", "#0b5394", "#e69f00", "#c0392b"


def plot_history(history: Trace, variables: Sequence[str] | None = None) -> Figure:
    """Draw a tracker's run: its error, or its value where the truth is unknown, and each variable.

    Parameters
    ----------
    history : Trace
        What `record` returned.
    variables : sequence of str, optional
        Those to show. By default, the first eight that ever moved.

    Returns
    -------
    matplotlib.figure.Figure
        The figure.

    Examples
    --------
    >>> from paratope import Tracker
    >>> from paratope.report.tracking import plot_history
    >>> from paratope.tracking.history import record
    >>> history = record(Tracker([(0, 10)], seed=0), lambda x: (x[0] - 3) ** 2, 50)
    >>> plot_history(history).savefig("history.png")
    """
    if not len(history.values):
        raise InputError("There is nothing to draw: the history has no evaluation.")
    if unknown := [name for name in variables or () if name not in history.names]:
        raise InputError(f"There is no variable {unknown[0]!r}; there are {history.names}.")
    stuck = (history.trials == history.trials[0]).all(axis=0)
    moved = [name for name, fixed in zip(history.names, stuck, strict=True) if not fixed]
    shown = variables or moved[:DEFAULT_VARIABLES]

    figure = Figure(figsize=(8, 2.6 + 1.3 * len(shown)), layout="constrained")
    heights = [1.6] + [1] * len(shown)
    grid = figure.subplots(len(heights), sharex=True, squeeze=False, height_ratios=heights)
    top, *panels = grid.ravel()
    _draw_score(top, history)
    for panel, name in zip(panels, shown, strict=True):
        _draw_position(panel, history, name)
    for panel in figure.axes:
        panel.spines[["top", "right"]].set_visible(False)
    left_out = f" ({len(shown)} of {len(moved)} variables)" if len(shown) < len(moved) else ""
    figure.axes[-1].set_xlabel(f"evaluation{left_out}")
    lines = {line.get_label(): line for panel in figure.axes for line in panel.lines}
    named = [line for label, line in lines.items() if not str(label).startswith("_")]
    figure.legend(handles=named, loc="outside upper right", ncols=4, frameon=False, markerscale=2)
    return figure


def _draw_score(panel: Axes, history: Trace) -> None:
    clock = _clock(history.values)
    if history.errors is None:
        _draw_trials(panel, history.values, history.best_values, "value")
    else:
        panel.plot(clock, history.errors, color=_BEST, linewidth=1)
        panel.set(ylabel="error", yscale="log" if (history.errors > 0).any() else "linear")
    if (failed := clock[~np.isfinite(history.values)]).size:
        failed = failed[_sample(failed)]
        floor, height = panel.get_xaxis_transform(), np.full(failed.size, 0.02)
        panel.plot(failed, height, "|", color=_FAILURE, transform=floor, label="failed", ms=4)


def _draw_position(panel: Axes, history: Trace, name: str) -> None:
    column = history.names.index(name)
    _draw_trials(panel, history.trials[:, column], history.best[:, column], name)
    if texts := history.choices.get(name):
        panel.set(yscale="linear", ylim=(-0.5, len(texts) - 0.5))
        panel.set_yticks(range(len(texts)), texts, parse_math=False)
    if history.optimum is not None:
        truth = history.optimum[:, column]
        panel.plot(_clock(truth), truth, "--", color=_TRUTH, linewidth=1.2, label="true optimum")


def _draw_trials(panel: Axes, trials: np.ndarray, best: np.ndarray, label: str) -> None:
    clock, sample = _clock(trials), _sample(trials)
    panel.plot(clock[sample], trials[sample], ".", color=_TRIAL, markersize=2.5, label="trial")
    panel.plot(clock, best, color=_BEST, linewidth=1.4, label="believed best")
    panel.set_ylabel(label, parse_math=False)
    measured = trials[np.isfinite(trials)]
    if measured.size and measured.min() > 0 and measured.max() > 100 * np.median(measured):
        panel.set_yscale("log")


def _clock(series: np.ndarray) -> np.ndarray:
    return np.arange(1, len(series) + 1)


def _sample(series: np.ndarray) -> slice:
    return slice(None, None, 1 + len(series) // MAX_DOTS)
