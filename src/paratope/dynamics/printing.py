"""A system's equations with numbers for their constants, and as lines of text."""

from collections.abc import Mapping

import numpy as np

from paratope.dynamics.equations import Equations
from paratope.dynamics.series import Names
from paratope.dynamics.terms import without_unit_factors
from paratope.fitting.exact_numbers import Gaussian, rounded
from paratope.fitting.fit import Fit
from paratope.formula.expression import Constant, Expression
from paratope.formula.formula import Formula
from paratope.formula.names import quoted

_ROUNDING = 0.2  # of its error, by which a printed constant may be off
_WITHOUT_AN_ERROR = 2.5e-3  # of a constant: the error by which it is then rounded
_ROUNDED_DIGITS = 12  # A constant with no more has been rounded already, or was given.


def as_printed(fit: Fit) -> Expression:
    """With the fewest digits that leave the solution within its errors."""
    values, shared = fit.template.values, len(fit.template.labels)
    is_short = values == [float(f"{each:.{_ROUNDED_DIGITS}g}") for each in values]
    places = np.flatnonzero(~(is_short & fit.covariance.determined)[:shared])
    root = fit.covariance.root[places]
    guessed = np.diag(np.where(root.any(axis=1), 0.0, _WITHOUT_AN_ERROR * values[places]))
    values[places] = rounded(Gaussian(values[places], np.hstack([root, guessed])), _ROUNDING)
    return fit.template.with_values(values).expression


def formulas_of(system: Expression, names: Names, digits: int = 17) -> dict[str, Formula]:
    """With the constants to so many digits, and a short median for those that differ by run."""
    equations = Equations.of(system)
    numbers = (
        Constant(float(f"{np.median(each.values):.{digits if each.column is None else 4}g}"))
        for each in equations.parameters.values()
    )
    rates = map(without_unit_factors, equations.with_leaves(numbers).rates)
    return {s: Formula(rate, names.columns) for s, rate in zip(names.states, rates, strict=True)}


def written(formulas: Mapping[str, Formula], names: Names) -> list[str]:
    return [f"d{quoted(s)}/d{quoted(names.time)} = {formula}" for s, formula in formulas.items()]
