"""How many nats it takes to send a formula: its form and its constants."""

import math
from collections.abc import Iterator

import numpy as np

from paratope.choice.exact_numbers import FITTED_NATS, exact_nats
from paratope.formula.expression import Call, Constant, Expression, Variable, columns, nodes

# Minus the log of how often laws hold each thing.
_OPERATOR_NATS = {"*": 1.0, "/": 1.3, "+": 1.5, "-": 1.5, "**": 1.0, "negative": 0.5, "sqrt": 2.5}
_FUNCTION_NATS = {"exp": 2.8, "log": 3.0, "tanh": 6.0, "abs": 6.0}
_OTHER_FUNCTION_NATS = 3.5
_NESTING_NATS = 2.0  # for a function within a function
_REPEAT_NATS = 0.8  # for using a column again
_FREE_POWER_NATS = 2.5
_STEEP_NATS = 2.5  # for each factor of e by which an exponent passes 3


def formula_nats(expression: Expression, width: int, precision: np.ndarray) -> float:
    """`precision` is each fitted constant's size over its standard error."""
    digits = iter(np.log(np.clip(np.nan_to_num(precision), 1.0, 1e17)).tolist())
    uses = sum(isinstance(node, Variable) for node in nodes(expression))
    total, linear = _REPEAT_NATS * (uses - len(columns(expression))) - _OPERATOR_NATS["+"], 0
    for term in _terms(expression):
        nats = _OPERATOR_NATS["+"]
        for node in nodes(term):
            match node:
                case Variable():
                    nats += 0.7 + math.log(width)
                case Constant(value, fitted):
                    nats += FITTED_NATS + next(digits) if fitted else exact_nats(value)
                case Call("**", (_, Constant(power, fitted))):
                    nats += _OPERATOR_NATS["**"] + _FREE_POWER_NATS * fitted
                    nats += _STEEP_NATS * math.log(max(abs(power) / 3, 1.0))
                case Call(operator) if operator in _OPERATOR_NATS:
                    nats += _OPERATOR_NATS[operator]
                case Call(function, (operand,)):
                    nats += _FUNCTION_NATS.get(function, _OTHER_FUNCTION_NATS)
                    nats += _NESTING_NATS * _has_function(operand)
        # A plain linear term is no surprise, and the less so the more of them there are.
        match term:
            case Call("*", (Constant(), Variable())):
                nats *= max(0.7 * 0.65**linear, 0.15)
                linear += 1
        total += nats
    return total


def _has_function(expression: Expression) -> bool:
    return any(isinstance(n, Call) and n.operator not in _OPERATOR_NATS for n in nodes(expression))


def _terms(expression: Expression) -> Iterator[Expression]:
    if isinstance(expression, Call) and expression.operator in ("+", "-"):
        for operand in expression.operands:
            yield from _terms(operand)
    else:
        yield expression
