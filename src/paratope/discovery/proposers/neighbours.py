"""Formulas one step from a good one. The search ranks by a rougher measure, and may have passed
them over."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice

import numpy as np

from paratope.formula.expression import (
    Call,
    Constant,
    Expression,
    Variable,
    call,
    columns,
    evaluate,
    is_function,
)
from paratope.formula.numbers import ONE, ZERO
from paratope.scoring.coincidences import coincidences

_MOST_SIMPLER = 12
_FLAT = 1e-6  # of a part's size: its whole range, if it only passes for a number


def neighbours(
    formula: Expression, inputs: np.ndarray, dimensions: Sequence[float]
) -> Iterator[Expression]:
    """With constants for its coincidences; then also with other powers, or with a part less."""
    yield (loose := coincidences(formula, dimensions)[1])
    yield _with_free_powers(loose, inputs.min(axis=0) > 0)
    yield _with_growth(loose, inputs)
    yield _without_flat_parts(formula, inputs)
    yield from islice(chain(_changed(loose, _unbent), _changed(loose, _halves)), _MOST_SIMPLER)


def _without_flat_parts(node: Expression, inputs: np.ndarray) -> Expression:
    if not isinstance(node, Call):
        return node
    values = evaluate(node, inputs)
    if np.ptp(values) < _FLAT * abs(values[0]):
        return Constant(float(values[0]))
    return Call(node.operator, tuple(_without_flat_parts(each, inputs) for each in node.operands))


def _with_growth(node: Expression, inputs: np.ndarray) -> Expression:
    """A steep power of a narrow range is an exponential."""
    if not isinstance(node, Call):
        return node
    match [_with_growth(operand, inputs) for operand in node.operands]:
        case [base, Constant(power)] if node.operator == "**" and abs(power) > 3:
            middle = float(np.median(evaluate(base, inputs)))
            if middle > 0 and abs(scale := power * (math.log(middle) - 1)) < 500:
                growth = call("exp", call("*", Constant(power / middle), base))
                return call("*", Constant(math.exp(scale)), growth)
            return node
        case operands:
            return Call(node.operator, tuple(operands))


def _changed(
    node: Expression, change: Callable[[Call], Iterator[Expression]]
) -> Iterator[Expression]:
    """Each with one node changed."""
    if isinstance(node, Call):
        yield from change(node)
        for place, operand in enumerate(node.operands):
            for other in _changed(operand, change):
                yield Call(
                    node.operator, (*node.operands[:place], other, *node.operands[place + 1 :])
                )


def _unbent(node: Call) -> Iterator[Expression]:
    if is_function(node) or (node.operator == "**" and isinstance(node.operands[0], Call)):
        yield node.operands[0]
        if is_function(node) and is_function(node.operands[0]):  # One may undo the other.
            yield node.operands[0].operands[0]


def _halves(node: Call) -> Iterator[Expression]:
    """A sum without one term, or a product without one factor that is no mere number."""
    if node.operator in ("+", "-", "*", "/"):
        (left, right), is_sum = node.operands, node.operator in ("+", "-")
        if is_sum or columns(right):
            yield left
        if is_sum or columns(left):
            yield call(node.operator, ZERO if is_sum else ONE, right)


def _with_free_powers(node: Expression, is_positive: np.ndarray) -> Expression:
    """With a fitted exponent on every column that is positive."""
    match node:
        case Variable(column) if is_positive[column]:
            return call("**", node, Constant(1.0))
        case Call("**", (Variable(column) as base, Constant(power))) if is_positive[column]:
            return call("**", base, Constant(power))
        case Call(operator, operands):
            return Call(operator, tuple(_with_free_powers(each, is_positive) for each in operands))
    return node
