"""A range that holds a formula's slope by one column, for many boxes at once.

Where the formula is finite throughout a box, the range holds. Its ends may be infinite, as for a
root at 0, and are so wherever nothing is known.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from itertools import product
from typing import Any

import numpy as np

from paratope.formula.expression import (
    Call,
    Expression,
    Variable,
    call,
    columns,
    interval_at,
    nodes,
    operator_of,
    rewritten,
    written_out,
)
from paratope.formula.intervals import Interval, Monotone, corners, quotient
from paratope.formula.numbers import ONE
from paratope.formula.operators import Operator, Shape

_ZERO, _ONE, _UNKNOWN = Interval(0.0, 0.0), Interval(1.0, 1.0), Interval(-math.inf, math.inf)


def slope_range(expression: Expression, column: int) -> Callable[[Sequence[Interval]], Interval]:
    """As a function of the columns' ranges.

    A range widens wherever a quantity occurs twice. So factors that are free of the column are
    taken out, and the chain rule is applied at each part through which all of its uses pass.
    """
    chain = [_factored(written_out(expression), column)]
    while chain[-1] != Variable(column) and column in columns(chain[-1]):
        chain.append(_gateway(chain[-1], column))

    def over(inputs: Sequence[Interval]) -> Interval:
        if chain[-1] != Variable(column):
            return _ZERO
        with np.errstate(all="ignore"):
            links = zip(chain, chain[1:], strict=False)  # noqa: RUF007
            return reduce(_times, (_forward(*link, inputs)[1] or _ZERO for link in links), _ONE)

    return over


def _gateway(expression: Expression, column: int) -> Expression:
    """The largest part that holds every use of the column, in one or more copies."""

    def holds_all(part: Expression) -> bool:
        rest = rewritten(expression, lambda node: ONE if node == part else None)
        return column not in columns(rest)

    parts = (part for part in nodes(expression) if part is not expression)
    return next(part for part in parts if column in columns(part) and holds_all(part))


def _factored(node: Expression, column: int) -> Expression:
    if not isinstance(node, Call) or column not in columns(node):
        return node
    if node.operator not in ("*", "/"):
        return Call(node.operator, tuple(_factored(each, column) for each in node.operands))
    parts: list[Expression] = [ONE, ONE]
    for operator, factor in _factors(node, "*"):
        uses = column in columns(factor)
        parts[uses] = call(operator, parts[uses], _factored(factor, column))
    return call("*", *parts)


def _factors(node: Expression, operator: str) -> Iterator[tuple[str, Expression]]:
    if isinstance(node, Call) and node.operator in ("*", "/"):
        yield from _factors(node.operands[0], operator)
        yield from _factors(node.operands[1], "*" if node.operator == operator else "/")
    else:
        yield operator, node


def _forward(
    node: Expression, by: Expression, inputs: Sequence[Interval]
) -> tuple[Interval, Interval | None]:
    """The ranges of the value and of its slope by a part, if it holds that part."""
    if node == by or not isinstance(node, Call):
        return interval_at(node, inputs), _ONE if node == by else None
    values, inner = zip(*(_forward(each, by, inputs) for each in node.operands), strict=True)
    operator = operator_of(node.operator)
    result = operator.interval(*values)
    if not any(inner):
        return result, None
    if operator.name == "where":
        return result, _of_conditional(values[0], *inner)
    outer = _slopes(operator, values, result)
    terms = [_times(a, b) for a, b in zip(outer, inner, strict=True) if b]
    return result, _known(sum(t.low for t in terms), sum(t.high for t in terms))


def _slopes(operator: Operator, operands: Sequence[Interval], result: Interval) -> list[Interval]:
    """By each operand. Most slopes are monotone on either side of 0, and so lie at the corners."""
    first, bound = operands[0], operator.bound
    if operator.name == "**":
        exponent = operands[1]
        lower = _hull(a ** (b - 1) for a in _with_zero(first) for b in exponent)
        return [_times(exponent, lower), _times(result, _hull(map(np.log, first)))]
    if operator.shape == Shape.JUMP:  # It steps up at 0.
        return [Interval(0.0, np.where(first.holds(0.0), math.inf, 0.0))]
    slopes = partial(_slopes_at, operator)
    if isinstance(bound, Monotone) and bound.spacing:
        turning = Monotone(bound.turn + bound.spacing / 2, bound.spacing)
        return [_known(*turning(lambda x: slopes(x)[0], first))]
    if isinstance(bound, Monotone):
        return [_hull(slopes(x)[0] for x in _with_zero(first))]
    if bound in (corners, quotient):
        return [*map(_hull, zip(*(slopes(*corner) for corner in product(*operands)), strict=True))]
    return [_UNKNOWN] * len(operands)


def _slopes_at(operator: Operator, *operands: Any) -> tuple[Any, ...]:
    return operator.partials(*operands, operator.function(*operands))


def _of_conditional(test: Interval, moves: Any, then: Any, otherwise: Any) -> Interval:
    a, b = then or _ZERO, otherwise or _ZERO
    first = (np.where(test.high > 0, *ends) for ends in zip(a, b, strict=True))
    second = (np.where(test.low > 0, *ends) for ends in zip(a, b, strict=True))
    may_jump = (test.low <= 0) & (test.high > 0) & (moves is not None)
    return _known(*_hull([*first, *second]).unless(may_jump))


def _with_zero(x: Interval) -> tuple[Any, ...]:
    return *x, np.clip(0.0, *x)


def _hull(values: Any) -> Interval:
    values = list(values)
    return _known(reduce(np.minimum, values), reduce(np.maximum, values))


def _known(low: Any, high: Any) -> Interval:
    return Interval(
        *(np.where(np.isnan(e), u, e) for e, u in zip((low, high), _UNKNOWN, strict=True))
    )


def _times(a: Interval, b: Interval) -> Interval:
    """In which 0 beats infinity."""
    return _hull(np.where((x == 0) | (y == 0), 0.0, x * y) for x in a for y in b)
