"""Plots of a fitted formula. `model` is a fitted SymbolicRegressor, or what `fit_formula` gave.

Each draws on `ax`, or on a new pyplot figure, and returns the axes.
"""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from paratope.data.arrays import per_row
from paratope.data.dates import since
from paratope.data.observations import Observations
from paratope.formula.names import split_unit
from paratope.model.model import Model
from paratope.report.formula_facts import error_name, scores

MAX_DOTS = 2000  # a larger table shows a random sample
_DATA, _FORMULA, _HELD_OUT = "#52708c", "#0b5394", "#e69f00"


def plot_fit(model: Any, X: Any, y: Any, sigma: Any = None, ax: Axes | None = None) -> Axes:
    """The data against the formula: along its one variable, or else measured against predicted."""
    return draw_fit(_axes(ax), *as_fitted(model, X, y, sigma))


def plot_residuals(model: Any, X: Any, y: Any, sigma: Any = None, ax: Axes | None = None) -> Axes:
    """What the formula leaves unexplained, which should show no pattern."""
    return draw_residuals(_axes(ax), *as_fitted(model, X, y, sigma))


def plot_front(model: Any, X: Any = None, y: Any = None, ax: Axes | None = None) -> Axes:
    """Error against size. With X and y that the fit has not seen, their error too."""
    if X is None:
        return draw_front(_axes(ax), getattr(model, "model_", model))
    model, data = as_fitted(model, X, y)
    errors = [scores(model, entry, data).error for entry in model.entries]
    return draw_front(_axes(ax), model, errors, "held out")


def as_fitted(model: Any, X: Any, y: Any, sigma: Any = None) -> tuple[Model, Observations]:
    model = getattr(model, "model_", model)
    inputs = model.inputs(X, whole_front=True)
    rows = len(inputs)
    data = Observations(inputs, per_row(y, "y", rows), model.domain.names, model.domain.target)
    return model, data if sigma is None else data.with_error_bars(per_row(sigma, "sigma", rows))


def draw_fit(ax: Axes, model: Model, data: Observations) -> Axes:
    data = data.sample(MAX_DOTS)
    along, label = _abscissa(model, data)
    _dots(ax, along, data.target, data, label="data")
    if len(columns := model.formula.columns) == 1:
        spacing = np.geomspace if _spans_decades(along) else np.linspace
        grid = np.zeros((400, len(data.names)))
        grid[:, columns[0]] = spacing(along.min(), along.max(), len(grid))
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            curve, band = model.predict(grid), model.predict_interval(grid)
        logarithmic = _spans_decades(along), _spans_decades(data.target)
        ax.set_xscale("log" if logarithmic[0] else "linear")
        ax.set_yscale("log" if all(logarithmic) else "linear")
        ax.set_ylim(ax.get_ylim())  # A pole between two rows must not flatten the data.
        ax.plot(grid[:, columns[0]], curve, color=_FORMULA, label="formula")
        if not data.has_error_bars:
            ax.fill_between(
                grid[:, columns[0]], *band, color=_FORMULA, alpha=0.15, lw=0, label="90% interval"
            )
    else:
        ends = [data.target.min(), data.target.max()]
        ax.plot(ends, ends, color=_FORMULA, label="perfect fit")
        if _spans_decades(along) and _spans_decades(data.target):
            ax.set(xscale="log", yscale="log")
    ax.legend(frameon=False)
    return _finish(ax, label, _title(model, data.target_name))


def draw_residuals(ax: Axes, model: Model, data: Observations) -> Axes:
    data = data.sample(MAX_DOTS)
    along, label = _abscissa(model, data)
    residuals, kind = data.target - model.formula(data.inputs), "measured − predicted"
    if data.has_error_bars and data.weights is not None:
        residuals, kind = residuals * np.sqrt(data.weights), "residual, in error bars"
    elif "relative" in model.family.error_name:
        residuals, kind = model.family.residuals(data, data.target - residuals), "relative residual"
    _dots(ax, along, residuals, replace(data, has_error_bars=False))
    ax.axhline(0, color=_FORMULA, lw=1)
    ax.set_xscale("log" if _spans_decades(along) else "linear")
    return _finish(ax, label, kind)


def draw_front(ax: Axes, model: Model, tested: Sequence[float] = (), label: str = "") -> Axes:
    sizes = [row["size"] for row in model.front_rows()]
    # An exact fit has no place on a logarithmic axis, so it is drawn at the limit of precision.
    floor = max(1e-16 * model.entries[0].error, np.finfo(float).tiny)
    errors = np.maximum([entry.error for entry in model.entries], floor)
    ax.plot(sizes, errors, "o-", color=_FORMULA, ms=4, drawstyle="steps-post", label="fitted rows")
    if len(tested):
        ax.plot(sizes, np.maximum(tested, floor), "x", color=_HELD_OUT, label=label)
    chosen = sizes[model.chosen], errors[model.chosen]
    ax.plot(*chosen, "o", ms=13, mfc="none", color="black", label="chosen")
    ax.set_yscale("log" if errors.max() > 20 * errors.min() else "linear")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend(frameon=False)
    return _finish(ax, "size, in nodes", error_name(model))


def _axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(layout="constrained")[1]


def _abscissa(model: Model, data: Observations) -> tuple[np.ndarray, str]:
    if len(columns := model.formula.columns) == 1:
        return data.inputs[:, columns[0]], _title(model, data.names[columns[0]])
    return model.formula(data.inputs), f"predicted {_title(model, data.target_name)}"


def _dots(ax: Axes, x: np.ndarray, y: np.ndarray, data: Observations, **options: Any) -> None:
    bars = data.weights**-0.5 if data.has_error_bars and data.weights is not None else None
    size, alpha = (4, 0.8) if len(x) < 300 else (2.5, 0.45)
    ax.errorbar(x, y, bars, fmt="o", ms=size, mew=0, alpha=alpha, color=_DATA, lw=0.8, **options)


def _spans_decades(values: np.ndarray) -> bool:
    """Positive, and so skewed that a linear axis would crowd half of them into a corner."""
    return bool(values.min() > 0 and values.max() > 8 * np.median(values) > 40 * values.min())


def _title(model: Model, name: str) -> str:
    if name in model.domain.origins:
        return f"{name} ({since(model.domain.origins[name])})"
    unit = model.domain.units.get(name)
    return name if not unit or split_unit(name)[1] else f"{name} ({unit})"


def _finish(ax: Axes, xlabel: str, ylabel: str) -> Axes:
    for set_label, label in ((ax.set_xlabel, xlabel), (ax.set_ylabel, ylabel)):
        shown = "".join(c if c.isprintable() else " " for c in label)
        set_label(shown if len(shown) <= 50 else shown[:49] + "…", parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    return ax
