"""Reading unknowns back from a model: which input to solve for, and at what others."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from paratope.data.arrays import as_numbers, named_columns, per_row
from paratope.errors import InputError
from paratope.formula.expression import columns
from paratope.formula.names import find_column
from paratope.inference.checks import has_uneven_noise
from paratope.inference.inversion import Inversion, Unknown
from paratope.likelihood.scatter import Scatter
from paratope.model.bands import as_level, prediction_band
from paratope.model.findings import Findings
from paratope.model.given_inputs import as_inputs, by_column, not_given
from paratope.problem.arguments import as_range
from paratope.wording import listed


def unknowns(
    model: Findings, readings: Any, level: float, solve_for: str | None, at: Any, sigma: Any = None
) -> list[Unknown]:
    """From the arguments of `Model.invert`."""
    domain, replicates = model.domain, as_replicates(readings)
    given = by_column(at, domain)
    is_dict = isinstance(at, Mapping)
    column = solved_column(model, solve_for, given.keys())
    name, ends = given.pop(column, ("", None))
    wanted = as_range(ends, f"The range of {name!r}") if name and is_dict else None
    if missing := columns(model.fits[model.chosen].expression) - {column, *given}:
        raise not_given(min(missing), domain)
    inputs = as_inputs(given, domain, len(replicates))
    bars = None if sigma is None else per_row(sigma, "sigma", len(replicates))
    return solved(model, replicates, inputs, {column, *given}, column, level, wanted, bars)


def as_replicates(readings: Any) -> list[np.ndarray]:
    """The readings of each unknown, less any that are missing."""
    if named := named_columns(readings):
        readings = np.column_stack([as_numbers(name, each, {}) for name, each in named.items()])
    if isinstance(readings, str) or not np.iterable(readings):
        readings = [readings]
    found = [as_numbers("readings", each, {}).ravel() for each in readings]
    if any(np.isinf(each).any() for each in found):
        raise InputError("A reading cannot be infinite.")
    return [each[~np.isnan(each)] for each in found]


def solved_column(model: Findings, solve_for: str | None, given: Collection[int] = ()) -> int:
    """By default the formula's only quantity, or else the only one that is not `given`."""
    domain = model.domain
    used = sorted(columns(model.fits[model.chosen].expression) - domain.categories_by_column.keys())
    names = listed([domain.names[column] for column in used])
    if not used:
        raise InputError("The formula depends on no quantity, so there is none to solve for.")
    if solve_for is not None:
        if (column := find_column(str(solve_for), domain.names)) not in used:
            raise InputError(f"{solve_for!r} is none of the formula's quantities: {names}.")
        return column
    if len(free := used if len(used) == 1 else [at for at in used if at not in given]) != 1:
        raise InputError(f"Say which of {names} to solve for, with solve_for or --solve-for.")
    return free[0]


def solved(
    model: Findings,
    replicates: list[np.ndarray],
    inputs: np.ndarray,
    known: Collection[int],
    column: int,
    level: float,
    wanted: tuple[float, float] | None = None,
    sigma: np.ndarray | None = None,
) -> list[Unknown]:
    """One for each row of `inputs`, whose `known` columns hold values."""
    model, level = _with_textbook_noise(model), as_level(level)
    template = model.fits[model.chosen].template
    counts, width = np.array([*map(len, replicates)], int), inputs.shape[1]
    if sigma is not None and not (sigma[counts > 0] > 0).all():
        raise InputError("Every reading's error bar must be above 0.")
    settings = inputs if sigma is None else np.column_stack([inputs, sigma])
    found = [Unknown(np.nan, np.nan, np.nan, "no reading")] * len(replicates)
    for count in np.unique(counts[counts > 0]).tolist():

        def band(rows: np.ndarray, count: int = count) -> tuple[np.ndarray, np.ndarray]:
            bars = None if sigma is None else rows[:, width]
            return prediction_band(model, rows[:, :width], known, level, bars, count)

        def predict(rows: np.ndarray) -> np.ndarray:
            return model.likelihood.expected(template.evaluate(rows[:, :width]))

        inversion = Inversion(predict, band, column, model.domain.ranges[column], wanted)
        rows = np.flatnonzero(counts == count)
        means = np.array([replicates[row].mean() for row in rows])
        for row, unknown in zip(rows, inversion.solve(means, settings[rows]), strict=True):
            found[row] = unknown
    return found


def _with_textbook_noise(model: Findings) -> Findings:
    """A typed formula under plain least squares gives the intervals of other calibration tools:
    those of Gaussian noise of one size, unless the rows clearly deny that."""
    fit, data = model.fits[model.chosen], model.data
    if model.run or model.likelihood.loss != "squared" or not data or data.weights is not None:
        return model
    if (freedom := fit.scatter.freedom) < 1 or has_uneven_noise(fit, data, model.likelihood):
        return model
    scatter = Scatter(freedom, floor=fit.rmse * (len(data.target) / freedom) ** 0.5)
    return replace(model, fits=(replace(fit, scatter=scatter),))
