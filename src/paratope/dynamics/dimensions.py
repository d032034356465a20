"""Whether a term keeps to the units of its arguments."""

import numpy as np

from paratope.formula.expression import (
    Call,
    Constant,
    Expression,
    UserFunction,
    Variable,
    operator_of,
    written_out,
)
from paratope.formula.operators import Units


class UnitClashError(Exception):
    """It adds unlike quantities, or takes a function of one that is no pure number."""


def dimension_of(node: Expression, known: np.ndarray) -> np.ndarray:
    """Exponents of the base units, from those of the columns. NaN where a constant decides."""
    pure = np.zeros(known.shape[1])
    if isinstance(node, Variable):
        return known[node.column]
    if isinstance(node, Constant):
        return pure + (np.nan if node.fitted else 0.0)
    assert isinstance(node, Call)
    if isinstance(node.operator, UserFunction):
        return dimension_of(written_out(node), known)
    operands = [dimension_of(operand, known) for operand in node.operands]
    match operator_of(node.operator).units, node.operands[-1]:
        case Units.PRODUCT, _:
            return operands[0] + operands[1]
        case Units.QUOTIENT, _:
            return operands[0] - operands[1]
        case Units.ROOT, _:
            return operands[0] / 2
        case Units.POWER, Constant(power, fitted):
            return operands[0] * (np.nan if fitted and operands[0].any() else power)
        case Units.SAME, _:
            return _shared(operands)
        case Units.BRANCHES, _:
            return _shared(operands[1:])
        case Units.COMPARED, _:
            _shared(operands)
            return pure
    return _shared([pure, *operands])


def _shared(dimensions: list[np.ndarray]) -> np.ndarray:
    fixed = [each for each in dimensions if not np.isnan(each).any()]
    if any(not np.allclose(each, fixed[0]) for each in fixed[1:]):
        raise UnitClashError
    return (fixed or dimensions)[0]
