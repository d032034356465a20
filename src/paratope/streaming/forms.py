"""A formula's form, apart from its constants, and the constants that it needs in order to drift."""

from collections.abc import Iterator
from functools import partial, reduce
from itertools import repeat

from paratope.formula.expression import (
    Call,
    Constant,
    Expression,
    call,
    columns,
    constants,
    sum_of,
    with_constants,
)
from paratope.formula.numbers import value_of

_SCALED_INSIDE = ("exp", "sin", "cos", "tanh")  # A factor cannot be moved out of these.
_product = partial(reduce, partial(call, "*"))


def form_of(expression: Expression) -> Expression:
    return with_constants(with_free_exponents(expression), repeat(0.0))


def with_free_exponents(expression: Expression) -> Expression:
    """Of a formula with free factors, in which no other constant is exact."""
    match expression:
        case Constant(value):
            return Constant(value)
        case Call(operator, operands):
            return Call(operator, tuple(map(with_free_exponents, operands)))
    return expression


def with_free_factors(expression: Expression) -> Expression:
    """An equal formula in which every term has a fitted factor, and only exponents are exact.

    The search writes `a*b` while the factor is 1, but it may not stay so.
    """
    terms = _terms(_folded(expression), 1.0)
    return sum_of(_term(sign, term) for sign, term in terms)


def without_ones(expression: Expression) -> Expression:
    """With factors of 1 left out, and factors of -1 written as a sign."""
    if not isinstance(expression, Call):
        return expression
    match Call(expression.operator, tuple(map(without_ones, expression.operands))):
        case Call("*", (Constant(1.0), rest)):
            return rest
        case Call("*", (Constant(-1.0), rest)):
            return call("negative", rest)
        case whole:
            return whole


def _folded(expression: Expression) -> Expression:
    """With one number for the likes of 1/2, whose parts would otherwise drift apart unchecked."""
    if not isinstance(expression, Call):
        return expression
    if columns(expression):
        return Call(expression.operator, tuple(map(_folded, expression.operands)))
    return Constant(value_of(expression), bool(constants(expression)))


def _terms(expression: Expression, sign: float) -> Iterator[tuple[float, Expression]]:
    match expression:
        case Call("+" | "-" as operator, (left, right)):
            yield from _terms(left, sign)
            yield from _terms(right, sign if operator == "+" else -sign)
        case Call("negative", (inner,)):
            yield from _terms(inner, -sign)
        case _:
            yield sign, expression


def _factors(expression: Expression, above: bool) -> Iterator[tuple[bool, Expression]]:
    """Each factor, and whether it stands above the line."""
    match expression:
        case Call("*" | "/" as operator, (left, right)):
            yield from _factors(left, above)
            yield from _factors(right, above == (operator == "*"))
        case Call("negative", (inner,)):
            yield above, Constant(-1.0)
            yield from _factors(inner, above)
        case _:
            yield above, expression


def _term(factor: float, term: Expression) -> Expression:
    tops: list[Expression] = []
    bottoms: list[Expression] = []
    for above, each in _factors(term, True):
        if isinstance(each, Constant) and (above or each.value):
            factor = factor * each.value if above else factor / each.value
        else:
            (tops if above else bottoms).append(_inside(each))
    if abs(factor) == 1 and tops and any(map(_scales_itself, tops + bottoms)):
        top = _product(tops) if factor > 0 else call("negative", _product(tops))
    else:
        top = _product([Constant(factor), *tops])
    return call("/", top, _product(bottoms)) if bottoms else top


def _scales_itself(expression: Expression) -> bool:
    """Whether its constants can already multiply it, so that a factor more would only wander."""
    match expression:
        case Call("exp", (inner,)):
            return any(isinstance(term, Constant) for _, term in _terms(inner, 1.0))
        case Call("sqrt" | "**", (base, *_)):
            return _scales_itself(base)
        case Call("+" | "-"):
            return all(
                any(isinstance(each, Constant) for _, each in _factors(term, True))
                for _, term in _terms(expression, 1.0)
            )
    return False


def _inside(expression: Expression) -> Expression:
    match expression:
        case Constant(value):
            return Constant(value)
        case Call("**", (base, Constant() as exponent)):
            return call("**", _inside(base), exponent)
        case Call("*" | "/") if any(isinstance(f, Constant) for _, f in _factors(expression, True)):
            return _term(1.0, expression)
        case Call(operator, (inner,)) if operator in _SCALED_INSIDE:
            return call(operator, with_free_factors(inner))
        case Call(operator, operands):
            return Call(operator, tuple(map(_inside, operands)))
    return expression
