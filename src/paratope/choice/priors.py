"""How many nats it takes to say which formula it is, before its constants' digits.

A table either follows a law, or has only an empirical formula. A law is short and may hold
anything. An empirical formula is a longer affair of tame parts, each less of a surprise.
"""

import math
from collections.abc import Iterator

import numpy as np

from paratope.choice.exact_numbers import EXPONENT_NATS, FITTED_NATS, exact_nats
from paratope.engine.rules import STEEPEST
from paratope.formula.expression import (
    Call,
    Constant,
    Expression,
    Variable,
    columns,
    is_function,
    nodes,
    operator_of,
    terms,
)
from paratope.formula.operators import OPERATORS, Shape

_RELATION_NATS = 3.0  # for saying that the target depends on anything at all
_COLUMN_NATS = 0.7  # and the log of how many there are
_REPEAT_NATS = 0.8  # for using a column again
_NESTING_NATS = 2.0  # for a function within a function
_STEEP_NATS = 2.5  # for each factor of e by which an exponent passes 3
_DIMENSIONAL_NATS = 8.0  # for a constant that must carry units
_EMPIRICAL_NATS, _EMPIRICAL_SHARE = 8.0, 0.55


def form_nats(expression: Expression, width: int, dimensional: int, must_be_law: bool) -> float:
    """Over a table of `width` columns, where so many constants must carry units."""
    nats = _DIMENSIONAL_NATS * dimensional + law_nats(expression, width)
    if not columns(expression):
        return nats
    if not must_be_law and is_tame(expression):
        nats = min(nats, _EMPIRICAL_NATS + _EMPIRICAL_SHARE * nats)
    return _RELATION_NATS + nats


def law_nats(expression: Expression, width: int) -> float:
    uses = sum(isinstance(node, Variable) for node in nodes(expression))
    total, linear = _REPEAT_NATS * (uses - len(columns(expression))) - OPERATORS["+"].nats, 0
    for term in terms(expression):
        nats = OPERATORS["+"].nats + sum(_node_nats(node, width) for node in nodes(term))
        # A plain linear term is no surprise, and the less so the more of them there are.
        match term:
            case Call("*", (Constant(), Variable())):
                nats *= max(0.7 * 0.65**linear, 0.15)
                linear += 1
        total += nats
    return total


def _node_nats(node: Expression, width: int) -> float:
    match node:
        case Variable():
            return _COLUMN_NATS + math.log(width)
        case Constant(value, fitted):
            return FITTED_NATS if fitted else exact_nats(value)
        case Call("**", (_, Constant(power, fitted))):
            steepness = _STEEP_NATS * math.log(max(abs(power) / 3, 1.0))
            return OPERATORS["**"].nats + (EXPONENT_NATS - FITTED_NATS) * fitted + steepness
    inner = (each for operand in node.operands for each in nodes(operand))
    is_nested = _bends(node) and any(map(_bends, inner))
    return operator_of(node.operator).nats + _NESTING_NATS * is_nested


def _bends(node: Expression) -> bool:
    return isinstance(node, Call) and is_function(node) and node.operator != "sqrt"


def is_tame(expression: Expression) -> bool:
    """Whether it does without waves and steep powers."""
    steepest = max((abs(power.value) for power in exponents(expression)), default=0.0)
    return steepest <= STEEPEST and not any(waves(expression))


def exponents(expression: Expression) -> Iterator[Constant]:
    for node in nodes(expression):
        match node:
            case Call("**", (_, Constant() as power)):
                yield power


def waves(expression: Expression) -> Iterator[Call]:
    for node in nodes(expression):
        if isinstance(node, Call) and operator_of(node.operator).shape == Shape.WAVE:
            yield node


def prior_widths(expression: Expression) -> np.ndarray:
    """The range within which each fitted constant's digits must be given: its own size, since
    FITTED_NATS has paid for its order of magnitude."""
    powers = {id(power) for power in exponents(expression)}
    fitted = (node for node in nodes(expression) if isinstance(node, Constant) and node.fitted)
    return np.array([max(abs(node.value), id(node) in powers) for node in fitted], float)
