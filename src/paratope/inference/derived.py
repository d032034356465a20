"""A quantity that follows from a fit: a formula of its constants, and of its curve.

In the quantity's tree, a `Parameter` is the fit's constant of that name. A `Hole` is one of the
`CURVE_FUNCTIONS`, along the column that is its first operand, or else it comes from `at_level`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from paratope.fitting.fit import Fit
from paratope.formula.expression import (
    Constant,
    Expression,
    Hole,
    Parameter,
    Variable,
    call,
    columns,
    operator_of,
)
from paratope.formula.numbers import ONE
from paratope.formula.template import Template
from paratope.inference.curve import CURVE_FUNCTIONS, FittedCurve, Linearised
from paratope.inference.errors import standard_error

_AT_LEVEL = "at level"


def derived(fit: Fit, expression: Expression, row: np.ndarray | None = None) -> tuple[float, float]:
    """The value and the standard error of a formula of the fit's constants.

    A `row` of inputs gives the level of any constant that has several, and any columns' values.
    """
    template = fit.loose
    quantity = Quantity(expression, template, np.empty(0) if row is None else row)
    value, gradient = quantity(template.values)
    return value, standard_error(template, fit.covariance, gradient)


def probability(log_odds: Expression) -> Expression:
    return call("/", ONE, call("+", ONE, call("exp", call("negative", log_odds))))


def at_level(expression: Expression, column: int, code: float) -> Expression:
    """The expression for one level of a category, whatever that of the row."""
    return Hole(_AT_LEVEL, (expression, Variable(column), Constant(code, fitted=False)))


def needed_columns(node: Expression, template: Template) -> set[int]:
    """Those whose values a quantity takes from its row."""
    if isinstance(node, Variable):
        return {node.column}
    if isinstance(node, Parameter):
        return columns(template.parameters[node.name])
    parts = [needed_columns(operand, template) for operand in node.operands]
    if isinstance(node, Hole) and node.name == _AT_LEVEL:
        return parts[0] - parts[1]
    if isinstance(node, Hole):
        parts[0] = columns(template.keyed) - parts[0]
    return set().union(*parts)


@dataclass(frozen=True)
class Quantity:
    """As a function of the template's vector."""

    expression: Expression
    template: Template
    row: np.ndarray
    ranges: Sequence[tuple[float, float]] = ()  # of the fitted inputs, for the curve's functions
    is_log_odds: bool = False  # The curve is then the probability.

    def __call__(self, values: np.ndarray) -> Linearised:
        with np.errstate(all="ignore"):
            value, gradient = self._linearised(self.expression, values, self.row)
        return Linearised(float(value), gradient + np.zeros(len(values)))

    @cached_property
    def _curve(self) -> Template:
        return (
            Template(probability(self.template.expression)) if self.is_log_odds else self.template
        )

    def _linearised(self, node: Expression, values: np.ndarray, row: np.ndarray) -> Linearised:
        match node:
            case Constant(value):
                return Linearised(np.float64(value), 0.0)
            case Variable(column):
                return Linearised(row[column], 0.0)
            case Parameter(name):
                own, place = self.template.parameters[name], self.template.spans[name].start
                if own.column is not None:
                    place += own.levels.places(row[own.column])
                return Linearised(values[place], np.eye(1, len(values), place)[0])
            case Hole(name, (inner, Variable(column), Constant(code))) if name == _AT_LEVEL:
                return self._linearised(
                    inner, values, np.where(np.arange(len(row)) == column, code, row)
                )
            case Hole(name, (Variable(column), *rest)):
                function, fitted = CURVE_FUNCTIONS[name], self.ranges[column]
                arguments = [self._linearised(each, values, row) for each in rest]
                if function.has_range and len(rest) == len(function.arguments):
                    arguments += [Linearised(end, 0.0) for end in fitted]
                curve = FittedCurve(self._curve, values, row, column, fitted)
                return function.compute(curve, *arguments)
        operator = operator_of(node.operator)  # type: ignore[union-attr]
        operands = [self._linearised(each, values, row) for each in node.operands]
        value = operator.function(*(each.value for each in operands))
        partials = operator.partials(*(each.value for each in operands), value)
        pairs = zip(partials, operands, strict=True)
        return Linearised(
            value, sum(s * each.gradient for s, each in pairs if np.any(each.gradient))
        )
