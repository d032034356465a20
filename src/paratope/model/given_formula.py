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
from paratope.discovery.given import fit_constants
from paratope.errors import InputError, MisfitWarning
from paratope.fitting.solver import Solver
from paratope.fitting.uncertainty import assessed
from paratope.formula.expression import Expression, columns
from paratope.formula.implicit import has_nearer_solution, solution_in
from paratope.formula.known_form import check_names, target_in
from paratope.formula.parameters import level_constants, parameters_in
from paratope.formula.parse import left_hand_side
from paratope.laws.typed import TypedForm
from paratope.model.domain import Domain
from paratope.model.findings import own_copy, with_units
from paratope.model.model import Model
from paratope.model.problems import check_constants, no_columns, read_form, typed_form
from paratope.problem.arguments import as_laws
from paratope.problem.knowledge import Knowledge
from paratope.problem.problem import Problem
from paratope.problem.settings import Settings
from paratope.problem.shapes import Shapes
from paratope.wording import counted, listed


def fit_formula(
    formula: str,
    X: Any,
    y: Any,
    *,
    start: Mapping[str, float] | None = None,
    sigma: Any = None,
    input_sigma: Any = None,
    input_correlation: Any = None,
    sample_weight: Any = None,
    loss: str = "squared",
    tolerance: float | str | None = None,
    units: Units = None,
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
    functions: Mapping[str, str] | None = None,
    laws: bool | Sequence[str] = True,
    categorical: Sequence[str] | None = None,
    quantile: float | None = None,
    increasing: Sequence[str] = (),
    decreasing: Sequence[str] = (),
    output_range: tuple[float | None, float | None] | None = None,
    domain: Mapping[str, tuple[float, float]] | None = None,
) -> Model:
    """Fit the constants of a formula, with their standard errors.

    Parameters
    ----------
    formula : str
        Such as ``"b1*(1 - exp(-b2*x))"``. Every name that is no column is a constant. One written
        as ``b1[batch]`` has a value for each level of that column. It may call named laws, as in
        ``"hill(dose, bottom=0)"`` or ``"line(x) + voigt(x) + voigt(x)"``. With the target on both
        sides, as in ``"i = i0*(exp((v - r*i)/vt) - 1)"``, it is solved in each row.
    X : array-like, data frame or dict of columns
        The inputs. An array's columns are called x0, x1, ..., and a single one may be called x.
    y : array-like
        The measured values.
    start : dict of str to float, optional
        Starting values. Any that are missing are searched for.
    sigma : float or array-like, optional
        The error bar of each row, or of all: one standard deviation.
    input_sigma : dict of str to float or array-like, optional
        The error bars of some inputs, as in ``{"x": dx}``. They need ``sigma`` too.
    input_correlation : dict of str to float or array-like, optional
        The correlation of such an input's error with the target's.
    sample_weight : array-like, optional
        The relative weight of each row. Under the Poisson loss, a count of copies of it.
    loss : str, default "squared"
        Any loss of `SymbolicRegressor`, such as ``"huber"``; or ``"auto"``, to learn the noise.
    tolerance : float or str, optional
        In place of a loss, make the worst error least, and warn if it is beyond this: a number in
        the target's unit, or a share such as ``"0.5%"``.
    units : dict of str to str, or "headers", optional
        A unit for each column and for the target, by name. ``"headers"`` takes them from names
        such as ``F (N)``.
    bounds : dict of str to (float or None, float or None), optional
        The least and the greatest value of some constants, as in ``{"b": (0, None)}``.
    functions : dict of str to str, optional
        Functions of your own, as in ``{"gate(z)": "1/(1 + exp(-z))"}``.
    laws : sequence of str, optional
        Laws of your own for the formula to call, as in ``["bend(x) = a*x/(b + x**2)"]``.
    categorical : sequence of str, optional
        Columns by whose levels any constant may vary, if the rows show that it does.
    quantile : float, optional
        For the loss ``"quantile"``, the share of the rows that lie below the formula.
    increasing, decreasing : sequence of str
        Columns in which the fitted formula must never fall, or never rise.
    output_range : (float or None, float or None), optional
        The least and the greatest value of the formula, as in ``(0, None)``.
    domain : dict of str to (float, float), optional
        The ranges over which those shapes are proved, as in ``{"T": (200, 600)}``. By default,
        the ranges of the rows.

    Returns
    -------
    Model
        The fitted formula.

    Raises
    ------
    InputError
        If the input is bad, or the fitted formula cannot be proved to have the shapes.

    See Also
    --------
    SymbolicRegressor : Search for the formula itself.

    Examples
    --------
    >>> from paratope import fit_formula
    >>> fit = fit_formula("a*x + b", [1, 2, 3, 4], [3.1, 4.9, 7.1, 8.9])
    >>> round(fit.constants["a"], 2), round(fit.standard_errors["a"], 2)
    (1.96, 0.06)
    """
    settings = Settings(
        loss=loss,
        quantile=quantile,
        functions=functions,
        operators=(),
        laws=as_laws(laws),
        tolerance=tolerance,
    )
    named = named_columns(X)
    if named is None and (categorical is not None or "[" in str(formula)):
        named = columns_by_place(X)
    unknown = _unknown_in(formula, named or {}, y, settings)
    declared: list[str] = []
    if named is not None:  # Columns that the formula lacks may hold anything.
        declared = [
            *declared_columns(categorical, [*named]),
            *marked_columns(formula, [*named], settings),
        ]
        used = {*columns_in(formula, [*named], target_name(y, ()), settings), *declared} - {unknown}
        X = {name: values for name, values in named.items() if name in used}
        if isinstance(units, Mapping):
            unused = named.keys() - used - {unknown}
            units = {name: unit for name, unit in units.items() if name not in unused}
    elif (X := as_matrix(X)).shape[1] == 1 and "x" in parameters_in(
        read_form(formula, (), settings, False).expression
    ):
        X = {"x": X[:, 0]}
    data = observations(
        X, y, sample_weight, sigma, units, declared, input_sigma, input_correlation, unknown
    )
    if named is not None:
        data = replace(data, places=tuple(map([*named].index, X)))
    knowledge = Knowledge.of(None, increasing, decreasing, output_range, domain, bounds)
    return fit_given(formula, data, settings, knowledge, start)


def _unknown_in(formula: str, named: Mapping[str, Any], y: Any, settings: Settings) -> str | None:
    """The target's name, if it stands on both sides. The table may hold the target too."""
    column = left_hand_side(str(formula), [*named])
    name = target_in(formula, [*named], target_name(y, ()))
    if column and np.array_equal(named[column], y):
        name = column
    if name is None:
        return None
    names = [*dict.fromkeys([*named, name])]
    form = read_form(formula, names, settings, False).expression
    return name if names.index(name) in columns(form) else None


def marked_columns(formula: str | None, names: Sequence[str], settings: Settings) -> list[str]:
    """The categories that a formula or a template names, as in `a[batch]`."""
    if "[" not in str(formula):
        return []
    varying = level_constants(read_form(formula or "", names, settings, has_holes=True).expression)
    return [names[each.category_column] for each in varying]


def columns_in(formula: str, names: list[str], target: str, settings: Settings) -> list[str]:
    """The names that the formula uses. It must use some, or a slip would fit a mere number."""
    every = [*names, *filter(None, [target_in(formula, names, target)])]
    form = read_form(formula, every, settings, False, target).expression
    if not (used := [names[at] for at in sorted(columns(form)) if at < len(names)]):
        raise no_columns(names)
    check_names(formula, form, every, target)
    return used


def fit_given(
    formula: str,
    data: Observations,
    settings: Settings,
    knowledge: Knowledge,
    start: Mapping[str, float] | None = None,
) -> Model:
    form = typed_form(formula, data, settings, knowledge.bounds, has_holes=False)
    return fit_form(form, data, settings, knowledge, start)


def fit_form(
    typed: TypedForm,
    data: Observations,
    settings: Settings,
    knowledge: Knowledge,
    start: Mapping[str, float] | None = None,
) -> Model:
    check_start(start := start or {}, typed.expression)
    shapes = Shapes.of(knowledge, data, settings.likelihood) if knowledge.has_shapes else None
    problem = Problem(
        data, settings, known=typed.expression, components=typed.components, shapes=shapes
    )
    fit, likelihood = fit_constants(problem, start)
    if shapes and not shapes.hold(fit.expression):
        raise InputError(
            f"With the constants that fit best, the formula cannot be proved to be "
            f"{knowledge.shapes_in_words}. Give bounds that keep it so."
        )
    # Log-odds that part the classes cleanly could be made steeper for ever.
    is_unbounded = likelihood.is_log_odds and fit.error < 1e-6
    # Weights that follow the fit may keep it moving by a little.
    is_reweighted = likelihood.is_reweighted and not likelihood.has_known_size
    if is_unbounded or not (fit.has_converged or is_reweighted):
        message = "The constants did not settle. Try other starting values, or a simpler formula."
        warnings.warn(message, RuntimeWarning, stacklevel=4)
    fit = assessed(fit, Solver(data, likelihood), len(data.target), doubts=False)
    model = Model(Domain.of(data), likelihood, (with_units(fit, data),), data=own_copy(data))
    model.warn_of_bounds(stacklevel=5)
    if model.misfit:
        warnings.warn(model.misfit, MisfitWarning, stacklevel=4)
    if solution_in(fit.expression):
        _warn_of_other_solutions(fit.expression, data)
    return model


def _warn_of_other_solutions(equation: Expression, data: Observations) -> None:
    if (rows := np.flatnonzero(has_nearer_solution(equation, data.inputs, data.target))).size:
        message = (
            f"The equation has several solutions, and in {counted(len(rows), 'row')} another lies "
            f"nearer to the measurement, as where {data.in_words(rows[0])}. Fit one branch at a "
            "time."
        )
        warnings.warn(message, RuntimeWarning, stacklevel=5)


def check_start(start: Mapping[str, float], form: Expression) -> None:
    """Refuses values that are for no constant of the form, or lie outside its bounds."""
    named = parameters_in(form)
    if not isinstance(start, Mapping):
        raise InputError(f"start must be a dict with values for some of {listed([*named])}.")
    check_constants(start, [*named])
    for name, value in start.items():
        if not (isinstance(value, Real) and math.isfinite(value)):
            raise InputError(f"The start of {name!r} must be a finite number, not {value!r}.")
        if not named[name].bounds[0] <= float(value) <= named[name].bounds[1]:
            raise InputError(f"The start of {name!r}, {value:g}, lies outside its bounds.")
