"""Plots of a fitted formula. `model` is a fitted SymbolicRegressor, or what `fit_formula` gave.

Each draws on `ax`, or on a new pyplot figure, and returns the axes.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from paratope.data.arrays import matched_inputs, per_row
from paratope.data.observations import Observations
from paratope.errors import InputError
from paratope.formula.names import find_column
from paratope.model.model import Model
from paratope.model.several import Classes, Outputs
from paratope.report import formula_charts as charts
from paratope.report.chart import MAX_DOTS
from paratope.report.pictures import draw_chart
from paratope.report.validation import metrics

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PLOTS_ACROSS = 3


def plot_fit(model: Any, X: Any, y: Any, sigma: Any = None, ax: "Axes | None" = None) -> "Axes":
    """Draw the rows and the formula along its one input, or else measured against predicted.

    Parameters
    ----------
    model : SymbolicRegressor, SymbolicClassifier or Model
        A fitted estimator, or what `fit_formula` returned.
    X : array-like, data frame or dict of columns
        The inputs of the rows to draw.
    y : array-like
        Their target.
    sigma : float or array-like, optional
        Their error bars.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> from paratope import fit_formula
    >>> from paratope.report.formula_plots import plot_fit
    >>> x, y = [1, 2, 3, 4, 5, 6], [3.1, 4.9, 7.2, 8.8, 11.1, 12.9]
    >>> plot_fit(fit_formula("a*x + b", x, y), x, y).figure.savefig("plot.png")
    """
    model, data = as_fitted(model, X, y, sigma)
    data = data.sample(MAX_DOTS)
    columns = charts.shown_columns(model, data)
    if len(columns) == 1 and model.chosen_fit.template.varying:
        chart = charts.level_chart(model, data, columns[0])
    elif len(columns) == 1:
        chart = charts.input_chart(model, data, columns[0], charts.typical_row(model, data))
    else:
        chart = charts.agreement_chart(model, data)
    return draw_chart(ax or _new_axes(1)[0], chart)


def plot_inputs(
    model: Any,
    X: Any,
    y: Any,
    sigma: Any = None,
    ax: "Axes | Sequence[Axes] | None" = None,
    inputs: str | Sequence[str] | None = None,
) -> "list[Axes]":
    """Draw the formula's curve and its 90% band along each of its inputs.

    The others are held at a typical row, and the data are adjusted to match (partial residuals).

    Parameters
    ----------
    model : SymbolicRegressor, SymbolicClassifier or Model
        A fitted estimator, or what `fit_formula` returned.
    X : array-like, data frame or dict of columns
        The inputs of the rows to draw.
    y : array-like
        Their target.
    sigma : float or array-like, optional
        Their error bars.
    ax : matplotlib.axes.Axes or sequence of them, optional
        Axes for each input. By default, those of a new pyplot figure.
    inputs : str or sequence of str, optional
        The inputs to draw. By default, all of the formula's.

    Returns
    -------
    list of matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> from paratope import fit_formula
    >>> from paratope.report.formula_plots import plot_inputs
    >>> x, y = [1, 2, 3, 4, 5, 6], [3.1, 4.9, 7.2, 8.8, 11.1, 12.9]
    >>> len(plot_inputs(fit_formula("a*x + b", x, y), x, y))
    1
    """
    model, data = as_fitted(model, X, y, sigma)
    data = data.sample(MAX_DOTS)
    columns = charts.shown_columns(model, data)
    if inputs is not None:
        names = [data.names[column] for column in columns]
        wanted = [inputs] if isinstance(inputs, str) else inputs
        columns = [columns[find_column(name, names)] for name in wanted]
    if not columns:
        raise InputError("There is no input to draw the formula against.")
    axes = _new_axes(len(columns)) if ax is None else np.ravel(np.array(ax, dtype=object)).tolist()
    if len(axes) < len(columns):
        raise InputError(f"There are {len(columns)} inputs to draw, and axes for {len(axes)}.")
    typical = charts.typical_row(model, data)
    return [
        draw_chart(each, charts.input_chart(model, data, column, typical), has_legend=at == 0)
        for at, (each, column) in enumerate(zip(axes, columns, strict=False))
    ]


def plot_components(model: Any, X: Any, y: Any, ax: "Axes | None" = None) -> "Axes":
    """Draw a sum of named laws with each of its peaks, decays or waves, and its baseline.

    Parameters
    ----------
    model : SymbolicRegressor or Model
        A fitted estimator, or what `fit_formula` returned.
    X : array-like, data frame or dict of columns
        The inputs of the rows to draw.
    y : array-like
        Their target.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> import numpy as np
    >>> from paratope import fit_formula
    >>> from paratope.report.formula_plots import plot_components
    >>> x = np.linspace(0, 10, 100)
    >>> y = 1 + 3*np.exp(-(x - 4)**2) + 2*np.exp(-(x - 7)**2)
    >>> fit = fit_formula("constant(x) + gaussian(x) + gaussian(x)", x, y)
    >>> plot_components(fit, x, y).figure.savefig("plot.png")
    """
    model, data = as_fitted(model, X, y)
    if (chart := charts.components_chart(model, data.sample(MAX_DOTS))) is None:
        raise InputError("The formula is no sum of named laws along one input.")
    return draw_chart(ax or _new_axes(1)[0], chart)


def plot_residuals(
    model: Any, X: Any, y: Any, sigma: Any = None, ax: "Axes | None" = None
) -> "Axes":
    """Draw what the formula leaves unexplained, which should show no pattern.

    Parameters
    ----------
    model : SymbolicRegressor, SymbolicClassifier or Model
        A fitted estimator, or what `fit_formula` returned.
    X : array-like, data frame or dict of columns
        The inputs of the rows to draw.
    y : array-like
        Their target.
    sigma : float or array-like, optional
        Their error bars.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> from paratope import fit_formula
    >>> from paratope.report.formula_plots import plot_residuals
    >>> x, y = [1, 2, 3, 4, 5, 6], [3.1, 4.9, 7.2, 8.8, 11.1, 12.9]
    >>> plot_residuals(fit_formula("a*x + b", x, y), x, y).figure.savefig("plot.png")
    """
    model, data = as_fitted(model, X, y, sigma)
    return draw_chart(ax or _new_axes(1)[0], charts.residual_chart(model, data.sample(MAX_DOTS)))


def plot_front(model: Any, X: Any = None, y: Any = None, ax: "Axes | None" = None) -> "Axes":
    """Draw the front's errors against its sizes.

    Parameters
    ----------
    model : SymbolicRegressor, SymbolicClassifier or Model
        A fitted estimator, or what `fit_formula` returned.
    X : array-like, data frame or dict of columns, optional
        Rows whose errors to draw too. They should be rows that the fit never saw.
    y : array-like, optional
        Their target.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new pyplot figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes drawn on.

    Examples
    --------
    >>> from paratope import fit_formula
    >>> from paratope.report.formula_plots import plot_front
    >>> x, y = [1, 2, 3, 4, 5, 6], [3.1, 4.9, 7.2, 8.8, 11.1, 12.9]
    >>> plot_front(fit_formula("a*x + b", x, y)).figure.savefig("plot.png")
    """
    model, errors = getattr(model, "model_", model), []
    if X is not None:
        model, data = as_fitted(model, X, y)
        errors = [metrics(model, fit, data).error for fit in model.fits]
    elif isinstance(model, Outputs):
        model = _only(model)
    # Nothing here can know whether they were held out.
    return draw_chart(ax or _new_axes(1)[0], charts.front_chart(model, errors, "given rows"))


def as_fitted(model: Any, X: Any, y: Any, sigma: Any = None) -> tuple[Model, Observations]:
    model = getattr(model, "model_", model)
    if isinstance(model, Classes) and len(model.models) == 1:
        model, y = model.models[0], model.places(y) == 0
    elif isinstance(model, Outputs):
        model = _only(model)
    inputs, domain = model.inputs(X, whole_front=True).copy(), model.domain
    # Columns that the front does without are 0 so far. They are drawn too, if X has them.
    wanted = {at for fit, _ in model.contenders for at in model.formula_of(fit).columns}
    wanted.update(range(min(charts.INPUTS_OF_A_CONSTANT, len(domain.names))))
    for at in wanted.difference(np.flatnonzero(inputs.any(axis=0)).tolist()):
        with suppress(InputError):
            found = matched_inputs(
                X, domain.names, [at], domain.origins, domain.units, domain.categories
            )
            inputs[:, at] = found[:, at]
    rows = len(inputs)
    target = per_row(y, "y", rows)
    data = Observations(inputs, target, domain.names, domain.target, categories=domain.categories)
    return model, data if sigma is None else data.with_error_bars(per_row(sigma, "sigma", rows))


def _only(found: Outputs) -> Model:
    if len(found.models) > 1:
        raise InputError("A plot shows one formula. Pass one of `model.model_.models`.")
    return found.models[0]


def _new_axes(count: int) -> "list[Axes]":
    from matplotlib import pyplot

    across, down = min(count, _PLOTS_ACROSS), math.ceil(count / _PLOTS_ACROSS)
    size = (3.6 * across, 3.0 * down) if count > 1 else None
    figure = pyplot.figure(figsize=size, layout="constrained")
    return [figure.add_subplot(down, across, at + 1) for at in range(count)]
