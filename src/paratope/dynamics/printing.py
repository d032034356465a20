"""A system's equations with numbers for their constants, and as lines of text."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from paratope.dynamics.equations import Equations
from paratope.dynamics.series import Names
from paratope.dynamics.terms import without_unit_factors
from paratope.fitting.exact_numbers import Gaussian, rounded
from paratope.fitting.fit import Fit
from paratope.formula.expression import Constant, Expression, Parameter
from paratope.formula.formula import Formula
from paratope.formula.names import quoted
from paratope.formula.printing import number_text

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


@dataclass(frozen=True, repr=False)
class RightSide(Formula):
    """Its last columns may be delayed inputs, whose names, such as `u(t - 2)`, need no quotes."""

    delays: int = 0

    def __str__(self) -> str:
        text = super().__str__()
        for name in self.names[len(self.names) - self.delays :]:
            text = text.replace(quoted(name), name)
        return text

    __repr__ = __str__


def formulas_of(system: Expression, names: Names, digits: int = 17) -> dict[str, Formula]:
    """With `digits` in each constant, and a short median for those that differ by run."""
    return _right_sides(with_numbers(system, digits), names)


def with_numbers(system: Expression, digits: int = 17) -> Equations:
    equations = Equations.of(system)
    numbers = (
        Constant(float(f"{np.median(each.values):.{digits if each.column is None else 4}g}"))
        for each in equations.parameters.values()
    )
    return equations.with_leaves(numbers).mapped(without_unit_factors)


def template_of(system: Expression, names: Names) -> dict[str, Formula]:
    return _right_sides(Equations.of(system), names)


def _right_sides(equations: Equations, names: Names) -> dict[str, Formula]:
    """Over the system's columns, any named constants, and then the delayed inputs."""
    columns = [*names.columns, *equations.labels]
    for column, time in equations.delays:
        lag = time.name if isinstance(time, Parameter) else number_text(time)
        columns.append(f"{quoted(names.columns[column])}({quoted(names.time)} - {lag})")
    sides = (
        RightSide(each, tuple(columns), len(equations.delays)) for each in equations.symbolic.sides
    )
    return dict(zip(names.variables, sides, strict=True))


def left_side(name: str, names: Names) -> str:
    return quoted(name) if name in names.outputs else f"d{quoted(name)}/d{quoted(names.time)}"


def written(formulas: Mapping[str, Formula], names: Names) -> list[str]:
    return [f"{left_side(name, names)} = {formula}" for name, formula in formulas.items()]
