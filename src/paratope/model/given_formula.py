"""Fitting the constants of a formula that the user gives."""

import math
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from paratope.data.arrays import (
    Units,
    as_matrix,
    columns_by_place,
    declared_columns,
    named_columns,
    observations,
    target_name,
)
from paratope.data.observations import Observations
from paratope.errors import InputError
from paratope.formula.expression import UNBOUNDED, Expression, UserFunction, columns, fitted_nodes
from paratope.formula.known_form import without_level_marks
from paratope.formula.levels import labels_in
from paratope.formula.names import split_unit
from paratope.formula.parse import parse_template
from paratope.formula.template import Template
from paratope.formula.user_functions import define
from paratope.model.domain import Domain
from paratope.model.entry import Entry, make_entry
from paratope.model.given_levels import fit_jointly
from paratope.model.joint_entry import make_joint_entry
from paratope.model.model import Model
from paratope.model.starts import best_start
from paratope.stats.deviance import Deviance, Logistic
from paratope.stats.families import check_rows, family_for
from paratope.stats.least_squares import has_converged, refit
from paratope.stats.noise import Learned, Noise
from paratope.stats.noise_learning import learn_noise
from paratope.task.parameters import as_range
from paratope.wording import listed

MAX_CONSTANTS = 100
_ROWS_FOR_NOISE = 4096


def fit_formula(
    formula: str,
    X: Any,
    y: Any,
    *,
    start: Mapping[str, float] | None = None,
    sigma: Any = None,
    sample_weight: Any = None,
    loss: str = "squared",
    units: Units = None,
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
    functions: Mapping[str, str] | None = None,
    categorical: Sequence[str] | None = None,
    quantile: float | None = None,
) -> Model:
    """Fit the constants of a formula, with their standard errors.

    Parameters
    ----------
    formula : text such as "b1*(1 - exp(-b2*x))". Every name that is no column is a constant.
        One that is written as `b1[batch]` has a value for each level of that column.
    X : a DataFrame or a dict of columns; or an array, whose columns are x0, x1, ..., or just x.
    y : the measured values.
    start : starting values, by name. Any that are missing are searched for.
    sigma : the error bar of each row, or of all.
    sample_weight : the relative weight of each row's squared error.
    loss : "squared", "relative", "absolute" or "huber"; "auto", to learn the noise;
        "poisson", "logistic", "quantile", or a formula in y and p.
    units : a unit for each column and for y, by name; or "headers", for names like "F (N)".
    bounds : the least and the greatest value of some constants, as in {"b": (0, None)}.
    functions : your own, as in {"gate(z)": "1/(1 + exp(-z))"}.
    categorical : columns by whose levels any constant may vary, if the rows show that it does.
    quantile : the share of the rows that lie below the formula, for the loss "quantile".

    Examples
    --------
    >>> fit = fit_formula("a*x + b", [1, 2, 3, 4], [3.1, 4.9, 7.1, 8.9])
    >>> round(fit.constants["a"], 2), round(fit.standard_errors["a"], 2)
    (1.96, 0.06)
    """
    named, own = named_columns(X), define(functions)
    if named is None and (categorical is not None or "[" in str(formula)):
        named = columns_by_place(X)
    declared: list[str] = []
    if named is not None:  # Columns that the formula lacks may hold anything.
        declared = [*declared_columns(categorical, [*named]), *marked_columns(formula, [*named])]
        used = columns_in(formula, [*named], target_name(y, ()), own)
        X = {name: values for name, values in named.items() if name in (*used, *declared)}
        if isinstance(units, Mapping):
            units = {name: unit for name, unit in units.items() if name in X or name not in named}
    elif (X := as_matrix(X)).shape[1] == 1 and "x" in parse_template(formula, (), own)[1]:
        X = {"x": X[:, 0]}
    data = observations(X, y, sample_weight, sigma, units, declared)
    if named is not None:
        data = replace(data, places=tuple(map([*named].index, X)))
    return fit_given(formula, data, family_for(loss, quantile), own, start, bounds)


def marked_columns(formula: str | None, names: Sequence[str]) -> list[str]:
    """The categories that a formula names, as in `a[batch]`."""
    return [names[at] for at in without_level_marks(formula or "", names)[1].values()]


def check_use_of_categories(
    expression: Expression, by_level: Mapping[str, int], data: Observations
) -> None:
    """Only a truth value may stand in a formula as a number."""
    for column in columns(expression):
        category, name = data.categories_by_column.get(column), data.names[column]
        if category and not {*category.levels} <= {0, 1}:
            raise InputError(
                f"{name!r} is a category, not a number. Write a constant as a[{name}]."
            )
    if unknown := [label for label in by_level if label not in labels_in(expression)]:
        raise InputError(f"{unknown[0]!r} is no constant, and so cannot vary by level.")


def columns_in(
    formula: str, names: list[str], target: str, functions: Sequence[UserFunction]
) -> list[str]:
    """The names that the formula uses. It must use some, or a slip would fit a mere number."""
    formula, by_level = without_level_marks(formula, names)
    template = Template.typed(formula, names, functions)
    used = [names[at] for at in sorted({*columns(template.expression), *by_level.values()})]
    if not used:
        raise _no_columns(names)
    unused = {split_unit(name)[0].casefold(): name for name in names if name not in (*used, target)}
    for label in template.labels:
        if (name := unused.get(label.casefold())) and split_unit(name)[0] != target:
            message = f"{label!r} is fitted as a constant. For the column, write {name!r}."
            warnings.warn(message, UserWarning, stacklevel=3)
    return used


def fit_given(
    formula: str,
    data: Observations,
    noise: Noise,
    functions: Sequence[UserFunction] = (),
    start: Mapping[str, float] | None = None,
    bounds: Mapping[str, Any] | None = None,
) -> Model:
    start = start or {}
    check_rows(noise, data)
    formula, by_level = without_level_marks(formula, data.names)
    noise = Noise() if isinstance(noise, Learned) and data.has_error_bars else noise
    template = Template.typed(formula, data.names, functions)
    if not (columns(template.expression) or by_level):
        raise _no_columns(data.names)
    check_use_of_categories(template.expression, by_level, data)
    _check_constants(template.labels, start, data)
    template = template.with_bounds(_checked_bounds(template.labels, bounds or {}, start))
    if data.categories or isinstance(noise, Deviance):
        entry, noise, has_settled = _fit_jointly(template, by_level, data, noise, start)
    else:
        entry, noise, has_settled = _fit_plainly(template, data, noise, start)
    if not has_settled:
        message = "The constants did not settle. Try other starting values, or a simpler formula."
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    model = Model(Domain.of(data), noise, (entry,))
    for name in model.at_bounds:
        message = f"{name!r} has reached its bound, {model.constants[name]:g}, and is held there."
        warnings.warn(message, UserWarning, stacklevel=3)
    return model


def _fit_plainly(
    template: Template, data: Observations, noise: Noise, start: Mapping[str, float]
) -> tuple[Entry, Noise, bool]:
    if template.places:
        template = template.with_values(best_start(template, noise.weighed(data), start))
    if (undefined := np.flatnonzero(~np.isfinite(template.evaluate(data.inputs)))).size:
        row = zip(data.names, data.inputs[undefined[0]], strict=True)
        where = ", ".join(f"{name} = {value:g}" for name, value in row)
        advice = " Give other starting values." if template.places else ""
        raise InputError(f"The formula has no value where {where}.{advice}")
    if isinstance(noise, Learned):
        noise = _learned(template, data)
    template = refit(template, data, noise)
    error = noise.error(data, template.evaluate(data.inputs))
    entry = make_entry(template, error, data, noise, len(data.target), doubts=False)
    return entry, noise, has_converged(template, data, noise)


def _fit_jointly(
    template: Template,
    by_level: Mapping[str, int],
    data: Observations,
    noise: Noise,
    start: Mapping[str, float],
) -> tuple[Entry, Noise, bool]:
    def started(table: Observations) -> Template:
        return (
            template.with_values(best_start(template, table, start))
            if template.places
            else template
        )

    bounds = {c.name: c.bounds for c in fitted_nodes(template.expression) if c.bounds != UNBOUNDED}
    fit, noise = fit_jointly(template, by_level, bounds, data, noise, started)
    error = noise.error(data, fit.predicted)
    entry = make_joint_entry(fit.expression, error, data, noise, pools=False, bounds=bounds)
    # Log-odds that part the classes cleanly could be made steeper for ever.
    is_unbounded = isinstance(noise, Logistic) and error < 1e-6
    return entry, noise, fit.has_converged and not is_unbounded


def _learned(template: Template, data: Observations) -> Learned:
    sample = data.sample(_ROWS_FOR_NOISE)

    def best_under(noise: Noise) -> tuple[float, Expression]:
        fitted = refit(template, sample, noise, evaluations=30)
        nats = noise.nats(noise.residuals(sample, fitted.evaluate(sample.inputs)), 0.0)
        return nats + noise.stretch_nats(sample), fitted.expression

    return learn_noise(sample, best_under)


def _checked_bounds(
    labels: list[str], bounds: Mapping[str, Any], start: Mapping[str, float]
) -> dict[str, tuple[float, float]]:
    if not isinstance(bounds, Mapping):
        raise InputError(f"bounds must be a dict with two ends for some of {listed(labels)}.")
    checked = {name: as_range(ends, f"The bounds of {name!r}") for name, ends in bounds.items()}
    for name, (low, high) in checked.items():
        if name not in labels:
            raise InputError(f"{name!r} is none of the formula's constants: {listed(labels)}.")
        if name in start and not low <= start[name] <= high:
            raise InputError(f"The start of {name!r}, {start[name]:g}, lies outside its bounds.")
    return checked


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
