"""Arithmetic on constants, and the exact numbers that a person would write."""

import math
from fractions import Fraction
from functools import lru_cache

import numpy as np

from paratope.formula.expression import Constant, Expression, evaluate

ZERO, ONE, MINUS_ONE, HALF = (Constant(value, fitted=False) for value in (0.0, 1.0, -1.0, 0.5))
_PI_POWERS = (0, 1, -1, 2, -2, 3, -3)


@lru_cache(maxsize=4096)
def spell(value: float) -> tuple[Fraction, int, bool] | None:
    """A positive number as a fraction times a power of π, and whether it is that one's root."""
    if value.is_integer() and value < 1e9:
        return Fraction(value), 0, False
    if 1e-6 < value < 1e6:
        for rooted in (False, True):
            for power in _PI_POWERS:
                rest = (value * value if rooted else value) / math.pi**power
                bottom = next(
                    (
                        n
                        for n in range(1, 257)
                        if abs(rest * n - round(rest * n)) < 1e-13 * rest * n
                    ),
                    0,
                )
                if bottom and rest * bottom < 10_000:
                    return Fraction(round(rest * bottom), bottom), power, rooted
    return None


def value_of(expression: Expression) -> float:
    """That of a formula which uses no column."""
    return evaluate(expression, np.empty((1, 0))).item()


def result(value: float, *sources: Constant) -> Constant:
    """What arithmetic made of some constants: exact if they were, and if it can be written so."""
    if any(source.fitted for source in sources) or not math.isfinite(value):
        return Constant(value)
    if abs(value - round(2 * value) / 2) < 1e-13 * max(abs(source.value) for source in sources):
        return Constant(round(2 * value) / 2, fitted=False)
    return Constant(value, fitted=spell(abs(value)) is None)


def _same(a: float, b: float) -> bool:
    """Two fitted numbers that agree to rounding error are the same number."""
    return math.isclose(a, b, rel_tol=1e-10)


def add(a: Constant, b: Constant) -> Constant:
    return ZERO if _same(a.value, -b.value) else result(a.value + b.value, a, b)


def multiply(a: Constant, b: Constant) -> Constant:
    if ONE in (a, b) or ZERO in (a, b):
        return b if a == ONE or b == ZERO else a
    if a.fitted and b.fitted and _same(abs(a.value * b.value), 1.0):
        return ONE if a.value * b.value > 0 else MINUS_ONE
    return result(a.value * b.value, a, b)


def divide(a: Constant, b: Constant) -> Constant:
    if a.value and _same(abs(a.value), abs(b.value)):
        return ONE if (a.value > 0) == (b.value > 0) else MINUS_ONE
    return multiply(a, power(b, MINUS_ONE))


def power(base: Constant, exponent: Constant) -> Constant:
    if base == ONE or exponent == ZERO:
        return ONE
    with np.errstate(all="ignore"):
        return result(float(np.power(base.value, exponent.value)), base, exponent)


def negate(a: Constant) -> Constant:
    return Constant(0.0 - a.value, a.fitted)


def magnitude(a: Constant) -> Constant:
    return Constant(abs(a.value), a.fitted)


def is_whole(a: Constant) -> bool:
    return not a.fitted and a.value.is_integer()
