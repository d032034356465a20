"""Telling the usual regressions by their form: a + Σ bx, and a × Π x**b × exp(Σ bx)."""

from collections.abc import Iterator
from typing import NamedTuple

from paratope.formula.expression import Call, Constant, Expression, Variable, columns, terms
from paratope.formula.numbers import HALF, ONE


class Regression(NamedTuple):
    """Its numbers, without their signs."""

    level: Constant
    slopes: list[Constant]
    is_mixed: bool  # whether it has both powers and an exponential


def as_regression(expression: Expression) -> Regression | None:
    is_sum = len(members := [*terms(expression)]) > 1
    numbers: list[Constant] = []
    slopes: list[Constant | None] = []
    growths: list[Constant | None] = []
    for member in members if is_sum else _factors(expression):
        match member:
            case Constant():
                numbers.append(member)
            case Call("exp", (exponent,)) if not is_sum:
                growths += map(_coefficient, terms(exponent))
            case _:
                slopes.append(_coefficient(member) if is_sum else _exponent(member))
    found = [slope for slope in (*slopes, *growths) if slope]
    if not len(found) == len(slopes) + len(growths) == len(columns(expression)) or numbers[1:]:
        return None
    # A sum with no intercept has its size from its first coefficient.
    level = numbers[0] if numbers else found[0] if is_sum else ONE
    return Regression(level, found, bool(slopes and growths))


def _factors(node: Expression) -> Iterator[Expression]:
    if isinstance(node, Call) and node.operator in ("*", "/", "negative"):
        for operand in node.operands:
            yield from _factors(operand)
    else:
        yield node


def _coefficient(term: Expression) -> Constant | None:
    match term:
        case Variable() | Call("negative", (Variable(),)):
            return ONE
        case Call("*", (Constant() as number, Variable())) | Call(
            "/", (Variable(), Constant() as number)
        ):
            return number
    return None


def _exponent(factor: Expression) -> Constant | None:
    match factor:
        case Variable():
            return ONE
        case Call("**", (Variable(), Constant() as number)):
            return number
        case Call("sqrt", (Variable(),)):
            return HALF
    return None
