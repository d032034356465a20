"""Exact derivatives of a formula, in NumPy."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from paratope.formula.expression import Call, Constant, Expression, Variable, operator_of


def jacobian(expression: Expression, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The formula's values, and their slopes as a matrix of rows × fitted constants."""
    values, slopes = _forward(expression, inputs.T, lambda leaf: getattr(leaf, "fitted", False))
    matrix = np.empty((len(inputs), len(slopes)), order="F")
    for column, slope in enumerate(slopes):
        matrix[:, column] = slope
    return np.broadcast_to(values, len(inputs)).astype(float), matrix


def slope_by_input(expression: Expression, inputs: Sequence[Any] | np.ndarray, column: int) -> Any:
    """The slope by one column, where column i is the number or the array `inputs[i]`."""
    return sum(_forward(expression, inputs, lambda leaf: leaf == Variable(column))[1], 0.0)


def _forward(
    expression: Expression,
    inputs: Sequence[Any] | np.ndarray,
    varies: Callable[[Constant | Variable], bool],
) -> tuple[Any, list[Any]]:
    """The value, and its slope by each leaf that varies, from left to right."""

    def forward(node: Expression) -> tuple[Any, list[Any]]:
        if not isinstance(node, Call):
            value = inputs[node.column] if isinstance(node, Variable) else np.float64(node.value)
            return value, [1.0] * varies(node)
        values, below = zip(*map(forward, node.operands), strict=True)
        operator = operator_of(node.operator)
        result = operator.function(*values)
        if not any(below):
            return result, []
        outer = operator.slopes(*values, result)
        return result, [_chain(a, b) for a, inner in zip(outer, below, strict=True) for b in inner]

    with np.errstate(all="ignore"):
        return forward(expression)


def _chain(outer: Any, inner: Any) -> Any:
    """The chain rule, in which 0 beats infinity: sqrt(c*x) does not move with c where x is 0."""
    product = outer * inner
    undefined = np.isnan(product)
    return np.where((outer == 0) | (inner == 0), 0.0, product) if undefined.any() else product
