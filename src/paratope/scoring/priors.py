"""How many nats it takes to say which formula it is, before its constants' digits.

There are three codes, and a formula takes the shortest that holds it. A *law* is short, may hold
anything, and leaves little unexplained. An *empirical formula* is a longer affair of tame parts,
each less of a surprise. A *regression* costs little more than saying which columns it has.
"""

import math
from collections.abc import Iterator, Sequence

from paratope.engine.rules import STEEPEST
from paratope.fitting.exact_numbers import EXPONENT_NATS, FITTED_NATS, exact_nats
from paratope.formula.expression import (
    Call,
    Constant,
    Expression,
    Variable,
    call,
    columns,
    is_function,
    nodes,
    operator_of,
    operators,
    sum_of,
    terms,
)
from paratope.formula.operators import OPERATORS, Shape
from paratope.scoring.coincidences import coincidences
from paratope.scoring.prices import PRICES
from paratope.scoring.regressions import as_regression

_EMPIRICAL_SHARE = 0.62  # of the price of a law's parts
# Among few rows the search finds more parts by luck, so that parts cost more there.
_FEW_ROWS, _FEW_ROWS_SHARE = 100, 0.3
RIDGE_NATS = PRICES["relation"] + FITTED_NATS + PRICES["ridge penalty"]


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
    codes = [
        parts
        + PRICES["coincidence in a law"] * lucky
        + PRICES["unexplained law"] * min(unexplained, 1.0)
    ]
    if not must_be_law and is_tame(expression):
        share = _EMPIRICAL_SHARE + _FEW_ROWS_SHARE / (1 + rows / _FEW_ROWS)
        codes += [
            PRICES["empirical formula"] + share * parts + PRICES["empirical coincidence"] * lucky
        ]
        codes += [_regression_nats(expression, width), _interaction_nats(expression, width)]
    return PRICES["relation"] + min(codes)


def _regression_nats(expression: Expression, width: int) -> float:
    """Each number of columns is as likely as another (Scott and Berger 2010)."""
    if (regression := as_regression(expression)) is None:
        return math.inf
    level, slopes, is_mixed = regression
    nats = PRICES["kind of regression"] * (1 + len(slopes) if is_mixed else 1)
    nats += math.log(width * math.comb(width, len(slopes)))
    nats += (
        FITTED_NATS if level.fitted else exact_nats(level.value) + PRICES["coincidence in a law"]
    )
    nats += sum(PRICES["coefficient"] if each.fitted else exact_nats(each.value) for each in slopes)
    return nats + sum(_steepness(power.value) for power in exponents(expression))


def _interaction_nats(expression: Expression, width: int) -> float:
    """Of a regression in which some terms are products of two columns. Each counts as one more."""
    members, count = list[Expression](), 0
    for term in terms(expression):
        match term:
            case Call("*", (Call("*", (Constant() as weight, Variable(a))), Variable(b))) if a != b:
                members.append(call("*", weight, Variable(width + count)))
                count += 1
            case _:
                members.append(term)
    if not (count and len(members) > 1):
        return math.inf
    nats = _regression_nats(sum_of(members), width + count)
    uses = sum(isinstance(node, Variable) for node in nodes(expression))
    nats += PRICES["repeated in an interaction"] * (uses - len(columns(expression)))
    return nats + count * (PRICES["interaction"] + math.log(math.comb(width, 2)))


def _steepness(power: float) -> float:
    return PRICES["steep power"] * math.log(max(abs(power) / 3, 1.0))


def _parts_nats(expression: Expression, width: int) -> float:
    uses = sum(isinstance(node, Variable) for node in nodes(expression))
    total = PRICES["repeated column"] * (uses - len(columns(expression))) - OPERATORS["+"].nats
    linear = 0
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
            return PRICES["column"] + math.log(width)
        case Constant(value, fitted):
            return FITTED_NATS if fitted else exact_nats(value)
        case Call("**", (_, Constant(power, fitted))):
            nats = (EXPONENT_NATS - FITTED_NATS) * fitted + _steepness(power)
        case Call(name, (Call(),)) if operator_of(name).shape == Shape.WAVE:
            nats = PRICES["compound angle"]
        case _:
            nats = 0.0
    assert isinstance(node, Call)
    inner = (each for operand in node.operands for each in nodes(operand))
    is_nested = _bends(node) and any(map(_bends, inner))
    nats += operator_of(node.operator).nats
    return nats + PRICES["nested function"] if is_nested else nats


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
