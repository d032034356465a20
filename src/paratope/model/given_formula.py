"""Fitting the constants of a formula that the user gives."""

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from paratope.data.arrays import Units, as_matrix, named_columns, observations, target_name
from paratope.data.observations import Observations
from paratope.errors import InputError
from paratope.formula.expression import columns
from paratope.formula.names import split_unit
from paratope.formula.parse import parse_template
from paratope.formula.template import Template
from paratope.model.domain import Domain
from paratope.model.entry import make_entry
from paratope.model.least_squares import has_converged, refit
from paratope.model.losses import loss_error
from paratope.model.model import Model
from paratope.model.starts import best_start
from paratope.task.settings import Loss, Settings
from paratope.wording import listed

MAX_CONSTANTS = 100


def fit_formula(
    formula: str,
    X: Any,
    y: Any,
    *,
    start: Mapping[str, float] | None = None,
    sigma: Any = None,
    sample_weight: Any = None,
    loss: Loss = "squared",
    units: Units = None,
) -> Model:
    """Fit the constants of a formula, with their standard errors.

    Parameters
    ----------
    formula : text such as "b1*(1 - exp(-b2*x))". Every name that is no column is a constant.
    X : a DataFrame or a dict of columns; or an array, whose columns are x0, x1, ..., or just x.
    y : the measured values.
    start : starting values, by name. Any that are missing are searched for.
    sigma : the error bar of each row, or of all.
    sample_weight : the relative weight of each row's squared error.
    loss : "squared", "relative", "absolute" or "huber".
    units : a unit for each column and for y, by name; or "headers", for names like "F (N)".

    Examples
    --------
    >>> fit = fit_formula("a*x + b", [1, 2, 3, 4], [3.1, 4.9, 7.1, 8.9])
    >>> round(fit.constants["a"], 2), round(fit.standard_errors["a"], 2)
    (1.96, 0.06)
    """
    named = named_columns(X)
    if named is not None:  # Columns that the formula lacks may hold anything.
        X = {name: named[name] for name in columns_in(formula, [*named], target_name(y, ()))}
        if isinstance(units, Mapping):
            units = {name: unit for name, unit in units.items() if name in X or name not in named}
    elif (X := as_matrix(X)).shape[1] == 1 and "x" in parse_template(formula, ())[1]:
        X = {"x": X[:, 0]}
    data = observations(X, y, sample_weight, sigma, units)
    if named is not None:
        data = replace(data, places=tuple(map([*named].index, X)))
    return fit_given(formula, data, start or {}, loss)


def columns_in(formula: str, names: list[str], target: str) -> list[str]:
    """The names that the formula uses. It must use some, or a slip would fit a mere number."""
    template = Template.typed(formula, names)
    used = [names[column] for column in sorted(columns(template.expression))]
    if not used:
        raise _no_columns(names)
    unused = {split_unit(name)[0].casefold(): name for name in names if name not in (*used, target)}
    for label in template.labels:
        if (name := unused.get(label.casefold())) and split_unit(name)[0] != target:
            message = f"{label!r} is fitted as a constant. For the column, write {name!r}."
            warnings.warn(message, UserWarning, stacklevel=3)
    return used


def fit_given(formula: str, data: Observations, start: Mapping[str, float], loss: Loss) -> Model:
    Settings(loss=loss)  # refuses an unknown loss
    template = Template.typed(formula, data.names)
    if not columns(template.expression):
        raise _no_columns(data.names)
    _check_constants(template.labels, start, data)
    if template.places:
        template = template.with_values(best_start(template, data, loss, start))
    if (undefined := np.flatnonzero(~np.isfinite(template.evaluate(data.inputs)))).size:
        row = zip(data.names, data.inputs[undefined[0]], strict=True)
        where = ", ".join(f"{name} = {value:g}" for name, value in row)
        advice = " Give other starting values." if template.places else ""
        raise InputError(f"The formula has no value where {where}.{advice}")
    template = refit(template, data, loss)
    if not has_converged(template, data, loss):
        message = "The constants did not settle. Try other starting values, or a simpler formula."
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    error = loss_error(data, template.evaluate(data.inputs), loss)
    entry = make_entry(template, error, data, loss, len(data.target))
    return Model(Domain.of(data), loss, (entry,))


def _no_columns(names: Sequence[str]) -> InputError:
    return InputError(f"The formula uses none of the columns, which are {listed(names)}.")


def _check_constants(labels: list[str], start: Mapping[str, float], data: Observations) -> None:
    if len(labels) > MAX_CONSTANTS:
        raise InputError(f"The formula is over the limit of {MAX_CONSTANTS} constants.")
    if len(labels) > len(data.target):
        raise InputError(f"{len(data.target)} rows cannot settle the constants {listed(labels)}.")
    if not isinstance(start, Mapping):
        raise InputError(f"start must be a dict with values for some of {listed(labels)}.")
    for name, value in start.items():
        if name not in labels:
            raise InputError(f"{name!r} is none of the formula's constants: {listed(labels)}.")
        if not (isinstance(value, Real) and math.isfinite(value)):
            raise InputError(f"The start of {name!r} must be a finite number, not {value!r}.")
