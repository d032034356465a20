"""Where a formula does without a constant that measured quantities would need.

`a + b` says that two columns happen to share a unit and a weight, and `exp(-t)` that a rate happens
to be 1. Laws of theory do say such things. But the search has tried thousands of them, and on a few
noisy rows some fit by luck.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from paratope.formula.expression import (
    Call,
    Constant,
    Expression,
    Variable,
    call,
    operator_of,
)
from paratope.formula.operators import Shape, Units


class _Part(NamedTuple):
    loosened: Expression  # with a fitted constant in place of each coincidence
    lucky: int  # of those
    dimension: float | None  # None if a constant within it can give it any


def unrelated_dimensions(count: int) -> list[float]:
    """Numbers for `count` units that have nothing in common.

    A dimension is one number, and that of a product the sum of its factors'. No sum of small
    multiples of the powers of a transcendental number is 0, so these never match by chance.
    """
    return [math.exp(at % 53 / 17) for at in range(count)]


def coincidences(expression: Expression, dimensions: Sequence[float]) -> tuple[int, Expression]:
    """How many it has, and the formula without them. The last dimension is the target's."""
    whole = _matched(_part(expression, dimensions), dimensions[-1])
    return whole.lucky, whole.loosened


def _matched(part: _Part, dimension: float | None) -> _Part:
    if part.dimension is None or dimension is None or abs(part.dimension - dimension) < 1e-7:
        return part
    return _Part(call("*", Constant(1.0), part.loosened), part.lucky + 1, None)


def _part(node: Expression, dimensions: Sequence[float]) -> _Part:
    match node:
        case Variable(column):
            return _Part(node, 0, dimensions[column])
        case Constant(value, fitted):
            is_number = not fitted and abs(value) != 1
            return _Part(
                Constant(value) if is_number else node,
                is_number,
                None if fitted or is_number else 0.0,
            )
        case Call("**", (base, Constant(power) as exponent)):
            inner = _part(base, dimensions)
            dimension = inner.dimension and inner.dimension * power
            is_steep = not exponent.fitted and abs(power) > 4
            exponent = Constant(power) if is_steep else exponent
            return _Part(call("**", inner.loosened, exponent), inner.lucky + is_steep, dimension)
    assert isinstance(node, Call), "a body has numbers in place of its parameters here"
    operator, parts = (
        operator_of(node.operator),
        [_part(each, dimensions) for each in node.operands],
    )
    known = [part.dimension for part in parts if part.dimension is not None]
    dimension = None
    if operator.units in (Units.PRODUCT, Units.QUOTIENT):
        if len(known) == 2:
            dimension = known[0] + known[1] * (1 if operator.units == Units.PRODUCT else -1)
    elif operator.units == Units.ROOT:
        dimension = known[0] / 2 if known else None
    elif operator.units in (Units.SAME, Units.BRANCHES):
        dimension = known[0] if known else None
        parts = [_matched(part, dimension) for part in parts]
    else:  # The unit of a logarithm's operand only adds a constant.
        is_pure = operator.units != Units.COMPARED and operator.shape != Shape.ONE_SIDED
        parts, dimension = [_matched(part, 0.0 if is_pure else None) for part in parts], 0.0
    loosened = Call(node.operator, tuple(part.loosened for part in parts))
    return _Part(loosened, sum(part.lucky for part in parts), dimension)
