"""A system's equations with numbers for their constants, and as lines of text."""

from collections.abc import Mapping

import numpy as np

from paratope.dynamics.equations import Equations
from paratope.dynamics.series import Names
from paratope.dynamics.terms import without_unit_factors
from paratope.formula.expression import Constant
from paratope.formula.formula import Formula
from paratope.formula.names import quoted


def formulas_of(
    equations: Equations, constants: np.ndarray, names: Names, digits: int
) -> dict[str, Formula]:
    """With the constants to so many digits, and a short median for those that differ by run."""
    numbers = (
        Constant(float(f"{value:.{4 if is_own else digits}g}"))
        for value, is_own in zip(np.median(constants, axis=0), equations.is_own, strict=True)
    )
    rates = map(without_unit_factors, equations.with_leaves(numbers))
    formulas = (Formula(rate, names.columns) for rate in rates)
    return dict(zip(names.states, formulas, strict=True))


def written(formulas: Mapping[str, Formula], names: Names) -> list[str]:
    return [f"d{quoted(s)}/d{quoted(names.time)} = {formula}" for s, formula in formulas.items()]
