"""How many nats it takes to say which formula it is, before its constants' digits.

There are three codes, and a formula takes the shortest that holds it. A *law* is short, may hold
anything, and leaves little unexplained. An *empirical formula* is a longer affair of tame parts,
each less of a surprise. A *regression* costs little more than saying which columns it has.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from paratope.choice.coincidences import coincidences
from paratope.choice.exact_numbers import EXPONENT_NATS, FITTED_NATS, exact_nats
from paratope.choice.regressions import as_regression
from paratope.engine.rules import STEEPEST
from paratope.formula.expression import (
    Call,
    Constant,
    Expression,
    Variable,
    columns,
    fitted_nodes,
    is_function,
    nodes,
    operator_of,
    operators,
    terms,
)
from paratope.formula.operators import OPERATORS, Shape

_RELATION_NATS = 2.5  # for saying that the target depends on anything at all
_COLUMN_NATS = 0.7  # and the log of how many there are
_REPEAT_NATS = 0.8  # for using a column again
_NESTING_NATS = 2.0  # for a function within a function
_ANGLE_NATS = 2.0  # for a wave whose angle is no column
_STEEP_NATS = 4.0  # for each factor of e by which an exponent passes 3
# For each coincidence: theory has them, and measured quantities seldom do.
_LAW_COINCIDENCE_NATS, _EMPIRICAL_COINCIDENCE_NATS = 2.0, 3.5
_UNEXPLAINED_NATS = 8.0  # for a law that explains nothing
_EMPIRICAL_NATS, _EMPIRICAL_SHARE = 5.0, 0.62
# Among few rows the search finds more parts by luck, so that parts cost more there.
_FEW_ROWS, _FEW_ROWS_SHARE = 100, 0.3
_KIND_NATS = 0.7  # linear, a power law or exponential: for a regression, or for each column
_COEFFICIENT_NATS = 0.5
RIDGE_NATS = _RELATION_NATS + FITTED_NATS + 1.5  # with the choice of its penalty


def form_nats(
    expression: Expression,
    dimensions: Sequence[float],
    unexplained: float,
    must_be_law: bool,
    rows: float = math.inf,
) -> float:
    """`dimensions` are those of the columns and then of the target, of whose variance the formula
    leaves the share `unexplained`."""
    width = len(dimensions) - 1
    if not columns(expression):
        return FITTED_NATS
    parts, lucky = _parts_nats(expression, width), coincidences(expression, dimensions)[0]
    codes = [parts + _LAW_COINCIDENCE_NATS * lucky + _UNEXPLAINED_NATS * min(unexplained, 1.0)]
    if not must_be_law and is_tame(expression):
        share = _EMPIRICAL_SHARE + _FEW_ROWS_SHARE / (1 + rows / _FEW_ROWS)
        codes += [_EMPIRICAL_NATS + share * parts + _EMPIRICAL_COINCIDENCE_NATS * lucky]
        codes += [_regression_nats(expression, width)]
    return _RELATION_NATS + min(codes)


def _regression_nats(expression: Expression, width: int) -> float:
    """Each number of columns is as likely as another (Scott and Berger 2010)."""
    if (regression := as_regression(expression)) is None:
        return math.inf
    level, slopes, is_mixed = regression
    nats = _KIND_NATS * (1 + is_mixed * len(slopes))
    nats += math.log(width * math.comb(width, len(slopes)))
    nats += FITTED_NATS if level.fitted else exact_nats(level.value) + _LAW_COINCIDENCE_NATS
    nats += sum(_COEFFICIENT_NATS if each.fitted else exact_nats(each.value) for each in slopes)
    return nats + sum(_steepness(power.value) for power in exponents(expression))


def _steepness(power: float) -> float:
    return _STEEP_NATS * math.log(max(abs(power) / 3, 1.0))


def _parts_nats(expression: Expression, width: int) -> float:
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
            nats = (EXPONENT_NATS - FITTED_NATS) * fitted + _steepness(power)
        case Call(name, (Call(),)) if operator_of(name).shape == Shape.WAVE:
            nats = _ANGLE_NATS
        case _:
            nats = 0.0
    inner = (each for operand in node.operands for each in nodes(operand))
    is_nested = _bends(node) and any(map(_bends, inner))
    return nats + operator_of(node.operator).nats + _NESTING_NATS * is_nested


def _bends(node: Expression) -> bool:
    match node:
        case Call("**", (_, Constant(power, fitted))):
            return fitted or power not in (0.5, 2, 3)
    return (
        isinstance(node, Call)
        and node.operator != "sqrt"
        and (is_function(node) or node.operator == "**")
    )


def is_tame(expression: Expression) -> bool:
    """Whether it does without waves, their inverses, and steep powers."""
    steepest = max((abs(power.value) for power in exponents(expression)), default=0.0)
    has_arc = bool(operators(expression) & {"arcsin", "arccos"})
    return steepest <= STEEPEST and not has_arc and not any(waves(expression))


def exponents(expression: Expression) -> Iterator[Constant]:
    for node in nodes(expression):
        match node:
            case Call("**", (_, Constant() as power)):
                yield power


def waves(expression: Expression) -> Iterator[Call]:
    for node in nodes(expression):
        if isinstance(node, Call) and operator_of(node.operator).shape == Shape.WAVE:
            yield node


def prior_widths(expression: Expression, level: float) -> np.ndarray:
    """The range within which each fitted constant's digits must be given.

    That is its own size, since FITTED_NATS has paid for its order of magnitude. An intercept
    follows from the `level` of the values, however far off the origin lies.
    """
    powers = {id(power) for power in exponents(expression)}
    intercepts = {id(term) for term in terms(expression)}

    def width(node: Constant) -> float:
        own = max(abs(node.value), float(id(node) in powers))
        return min(own, level) if id(node) in intercepts else own

    return np.array([*map(width, fitted_nodes(expression))])
