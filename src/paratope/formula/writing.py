"""Sums and products as trees, in the order that a person would write them."""

from collections.abc import Collection
from functools import lru_cache, partial, reduce

from paratope.formula import numbers
from paratope.formula.expression import (
    PI,
    Call,
    Constant,
    Expression,
    Variable,
    call,
    is_function,
    nodes,
)
from paratope.formula.numbers import HALF, MINUS_ONE, ONE, ZERO

_Factor = tuple[Expression, Constant]


def awkwardness(expression: Expression) -> float:
    """Mostly the size."""
    total = 0.0
    for node in nodes(expression):
        total += 1.0
        match node:
            case Variable():
                total += 0.25
            case Constant(value, fitted):
                total += 1.0 + 0.15 * digits(value) if fitted else 0.0
                total += 1.0 if value < 0 else 0.0
            case Call("+" | "-", (Constant(1.0), _)):
                total -= 0.6
            case Call(
                "sqrt", (Call("+" | "-", (Constant(1.0), Call("/", (Call("**"), Call("**"))))),)
            ):
                total -= 2.0  # 1 - v**2/c**2 shows what is small
            case Call("+" | "-", operands):
                total += 2.0 * sum(map(_ends_in_parentheses, operands))  # toward Horner's form
            case Call("/", (above, below)):
                total += 2.75 if _has_fraction(below) else 0.0
                total += 0.25 if above == ONE else 0.0
    return total


def _ends_in_parentheses(node: Expression) -> bool:
    match node:
        case Call("*", (_, Call("+" | "-"))) | Call("/", (Call("*", (_, Call("+" | "-"))), _)):
            return True
    return False


def _has_fraction(node: Expression) -> bool:
    """Outside any function."""
    if not isinstance(node, Call) or is_function(node) or node.operator == "negative":
        return False
    return node.operator == "/" or any(map(_has_fraction, node.operands))


@lru_cache(maxsize=4096)
def digits(value: float) -> int:
    """Its significant digits, but for those that rounding errors may have added."""
    return len(f"{abs(value):.9e}".partition("e")[0].replace(".", "").rstrip("0"))


def _place(expression: Expression) -> tuple:
    """Functions and then constants last; else by first column, with the higher power first."""
    parts = list(nodes(expression))
    used = [node.column for node in parts if isinstance(node, Variable)]
    powers = [n.operands[1] for n in parts if isinstance(n, Call) and n.operator == "**"]
    degree = max((power.value for power in powers if isinstance(power, Constant)), default=1)
    return not used, any(map(is_function, parts)), used[:1], -degree, used


def write_sum(terms: list[Expression]) -> Expression:
    """Something positive first, and a constant last unless it is the 1 of `1 + x`."""
    signed = sorted(
        map(_split_sign, terms), key=lambda pair: (pair != (ONE, False), _place(pair[0]))
    )
    if not signed:
        return ZERO
    first = next((pair for pair in signed if not pair[1]), signed[0])
    signed.remove(first)
    total = _negative(first[0]) if first[1] else first[0]
    for term, negative in signed:
        total = call("-" if negative else "+", total, term)
    return total


def _split_sign(term: Expression) -> tuple[Expression, bool]:
    match term:
        case Call("negative", (operand,)):
            return operand, True
        case Constant(value) if value < 0:
            return numbers.negate(term), True
        case Call("*" | "/" as operator, (left, right)):
            left, negative = _split_sign(left)
            return call(operator, left, right), negative
    return term, False


def _negative(term: Expression) -> Expression:
    match term:
        case Constant() if term != PI:
            return numbers.negate(term)
        case Call("*" | "/" as operator, (left, right)):
            return call(operator, _negative(left), right)
    return call("negative", term)


def write_product(
    coefficient: Constant, factors: list[_Factor], operators: Collection[str]
) -> Expression:
    """One fraction, with all square roots under one sign."""
    number, rooted = _spelled(numbers.magnitude(coefficient), operators)
    if len(factors) > 1:
        factors = sorted(factors, key=lambda factor: (_kind(factor[0]), _place(factor[0])))
    roots = [factor for factor in factors if numbers.magnitude(factor[1]) == HALF]
    factors = [factor for factor in factors if factor not in roots]
    if rooted:
        roots, number = [(base, numbers.multiply(e, HALF)) for base, e in number] + roots, []
    if roots:
        factors.append(_gathered(roots, HALF, operators))
    written = _fraction(number + _with_shared_powers(factors, operators), operators)
    return _negative(written) if coefficient.value < 0 else written


def _with_shared_powers(factors: list[_Factor], operators: Collection[str]) -> list[_Factor]:
    """(a/b)**6 and (a*b*c)**2, though v**2/c**2 stays."""
    for power in sorted({abs(e.value) for _, e in factors if numbers.is_whole(e)} - {1.0}):
        sharers = [
            factor for factor in factors if numbers.magnitude(factor[1]) == Constant(power, False)
        ]
        if len(sharers) + min(power, 4) > 5 and len(sharers) > 1 and "**" in operators:
            shared = _gathered(sharers, Constant(power, False), operators)
            factors = [
                shared if each == sharers[0] else each
                for each in factors
                if each not in sharers[1:]
            ]
    return factors


def _gathered(factors: list[_Factor], power: Constant, operators: Collection[str]) -> _Factor:
    """Factors with the exponents ±`power`, as one."""
    power = power if any(exponent.value > 0 for _, exponent in factors) else numbers.negate(power)
    return _fraction(
        [(base, numbers.divide(own, power)) for base, own in factors], operators
    ), power


def _kind(base: Expression) -> int:
    """Columns come first, then what is in parentheses, and then functions."""
    if isinstance(base, Variable):
        return 0
    return 1 if isinstance(base, Call) and len(base.operands) == 2 and not is_function(base) else 2


def _spelled(number: Constant, operators: Collection[str]) -> tuple[list[_Factor], bool]:
    """A positive number as factors, and whether it is their product's square root."""
    spelling = None if number.fitted or "/" not in operators else numbers.spell(number.value)
    inverse = numbers.power(number, MINUS_ONE)
    if number.fitted and "/" in operators and digits(inverse.value) + 5 < digits(number.value):
        return [(inverse, MINUS_ONE)], False
    if spelling is None or (
        spelling[1:] == (0, False) and spelling[0].numerator > 1 and digits(number.value) < 4
    ):
        return [] if number == ONE else [(number, ONE)], False
    fraction, pi_power, rooted = spelling
    parts = [
        (Constant(float(fraction.numerator), False), 1.0),
        (Constant(float(fraction.denominator), False), -1.0),
        (PI, float(pi_power)),
    ]
    return [
        (base, Constant(power, False)) for base, power in parts if power and base != ONE
    ], rooted


def _fraction(factors: list[_Factor], operators: Collection[str]) -> Expression:
    above: list[Expression] = []
    below: list[Expression] = []
    for base, exponent in factors:
        if exponent.value < 0 and "/" in operators and (not exponent.fitted or above):
            below += _powered(base, numbers.negate(exponent), operators)
        else:
            above += _powered(base, exponent, operators)
    multiply = partial(reduce, partial(call, "*"))
    numerator = multiply(above or [ONE])
    return call("/", numerator, multiply(below)) if below else numerator


def _powered(base: Expression, exponent: Constant, operators: Collection[str]) -> list[Expression]:
    if exponent == ONE or (exponent == HALF and "sqrt" in operators):
        return [base if exponent == ONE else call("sqrt", base)]
    if "**" in operators or exponent.fitted or exponent.value % 0.5 or exponent.value < 0:
        return [call("**", base, exponent)]
    whole = [base] * int(exponent.value)
    return [*whole, call("sqrt", base)] if exponent.value % 1 else whole
