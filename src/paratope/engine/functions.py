"""The compiled twins of the operator table's functions: their values, derivatives and ranges.

A new function needs a line in `value_at`. The rest is for speed, or for several operands.
"""

import math

import numpy as np

from paratope.engine import vector_math
from paratope.engine.genes import (
    ABOVE,
    ABS,
    COS,
    EXP,
    GENES,
    LOG,
    NEGATE,
    SIN,
    SPACING,
    TURN,
)
from paratope.kernel import bare_kernel

BLOCK = 64  # rows

_TANH, _ARCSIN, _ARCCOS, _ARCTAN = map(GENES.get, ("tanh", "arcsin", "arccos", "arctan"))
_MIN, _MAX, _SIGN, _STEP, _WHERE = map(GENES.get, ("min", "max", "sign", "step", "where"))
_ERF, _GAMMA, _LGAMMA, _ATAN2 = map(GENES.get, ("erf", "gamma", "lgamma", "atan2"))

# What receptor editing solves through, each as often as it is listed.
INVERTIBLE = (*[SIN] * 4, LOG, LOG, LOG, _TANH, _ARCSIN, _ARCCOS, _ARCTAN)
WITHIN_ONE = (SIN, _TANH)  # those whose values stay within ±1


@bare_kernel
def value_at(gene: int, a: float, b: float, c: float) -> float:
    """A function of one row's operands. Those that it does not take are ignored."""
    if gene == _WHERE:
        return b if a > 0.0 else c if a <= 0.0 else a
    if math.isnan(a):
        return a
    if gene in (_MIN, _MAX):
        return a if (a <= b if gene == _MIN else a >= b) else b
    if gene == _SIGN:
        return np.sign(a) + 0.0  # never -0
    if gene == _STEP:
        return 1.0 if a >= 0.0 else 0.0
    if gene in (ABS, NEGATE):
        return abs(a) if gene == ABS else -a
    if gene in (EXP, LOG):
        return math.exp(a) if gene == EXP else math.log(a)
    if gene in (SIN, COS):
        return math.sin(a) if gene == SIN else math.cos(a)
    if gene in (_TANH, _ERF):
        return math.tanh(a) if gene == _TANH else math.erf(a)
    if gene in (_ARCSIN, _ARCCOS):
        return math.asin(a) if gene == _ARCSIN else math.acos(a)
    if gene in (_ARCTAN, _ATAN2):
        return math.atan(a) if gene == _ARCTAN else math.atan2(a, b)
    if gene in (_GAMMA, _LGAMMA):
        return math.gamma(a) if gene == _GAMMA else math.lgamma(a)
    raise ValueError("The machine has no such instruction.")


@bare_kernel
def values(out: np.ndarray, gene: int, a: np.ndarray, b: np.ndarray, c: np.ndarray) -> None:
    """The same from one block into another. Common functions have loops that vectorise."""
    if gene == EXP:
        for row in range(BLOCK):
            out[row] = vector_math.exp_reduced(a[row])
        for row in range(BLOCK):
            out[row] = vector_math.exp_from(a[row], out[row])
    elif gene == LOG:
        for row in range(BLOCK):
            out[row] = vector_math.log_reduced(a[row])
        for row in range(BLOCK):
            out[row] = vector_math.log_from(a[row], out[row])
    elif gene in (SIN, COS):
        _sines(out, a, 0.0 if gene == SIN else 0.5)
    elif gene == _TANH:
        for row in range(BLOCK):
            out[row] = vector_math.tanh(a[row])
    elif gene in (ABS, NEGATE):
        for row in range(BLOCK):
            out[row] = abs(a[row]) if gene == ABS else -a[row]
    elif gene in (_ARCSIN, _ARCCOS, _ARCTAN):
        for row in range(BLOCK):
            out[row] = vector_math.arc(a[row], gene == _ARCTAN, gene == _ARCCOS)
    else:
        for row in range(BLOCK):
            out[row] = value_at(gene, a[row], b[row], c[row])


@bare_kernel
def _sines(out: np.ndarray, a: np.ndarray, half_turns: float) -> None:
    for row in range(BLOCK):
        out[row] = vector_math.sine_reduced(a[row], half_turns)
    for row in range(BLOCK):
        out[row] = vector_math.sine_from(out[row])


@bare_kernel
def logarithms(out: np.ndarray, a: np.ndarray) -> None:
    values(out, LOG, a, a, a)


@bare_kernel
def derivatives(by_a: np.ndarray, gene: int, a: np.ndarray, out: np.ndarray) -> bool:
    """By the one operand of a common function. False for the others, which take differences."""
    if gene == LOG:
        for row in range(BLOCK):
            by_a[row] = 1.0 / a[row]
    elif gene in (SIN, COS):
        _sines(by_a, a, 0.5 if gene == SIN else 1.0)
    elif gene in (EXP, _TANH):
        for row in range(BLOCK):
            by_a[row] = out[row] if gene == EXP else 1.0 - out[row] * out[row]
    elif gene in (ABS, NEGATE):
        for row in range(BLOCK):
            by_a[row] = 1.0 if gene == ABS and a[row] >= 0.0 else -1.0
    elif gene in (_ARCSIN, _ARCCOS, _ARCTAN):
        for row in range(BLOCK):
            square = a[row] * a[row]
            by_arcsin = (1.0 if gene == _ARCSIN else -1.0) / math.sqrt(1.0 - square)
            by_a[row] = 1.0 / (1.0 + square) if gene == _ARCTAN else by_arcsin
    else:
        return False
    return True


@bare_kernel
def invert(gene: int, value: float) -> tuple[float, float]:
    """The operand that gives one of INVERTIBLE this value, and the function's derivative there."""
    if gene == SIN:
        return math.asin(value), math.sqrt(1.0 - value * value)
    if gene == LOG:
        return math.exp(value), math.exp(-value)
    if gene == _TANH:
        return math.atanh(value), 1.0 - value * value
    if gene == _ARCSIN:
        return math.sin(value), 1.0 / math.cos(value)
    if gene == _ARCCOS:
        return math.cos(value), -1.0 / math.sin(value)
    if gene == _ARCTAN:
        return math.tan(value), math.cos(value) ** 2
    raise ValueError("Receptor editing cannot solve through this instruction.")


@bare_kernel
def span(gene: int, a: np.ndarray, b: np.ndarray, c: np.ndarray) -> tuple[float, float]:
    """A function's range, from the two ends of each operand. Not finite if it may be undefined."""
    if gene == _ATAN2:
        return -math.pi, math.pi
    if gene == _WHERE:
        return min(b[0], c[0]), max(b[1], c[1])
    first, last = value_at(gene, a[0], b[0], 0.0), value_at(gene, a[1], b[1], 0.0)
    if math.isnan(first + last) or a[0] <= ABOVE[gene]:
        return -math.inf, math.inf
    low, high, turn = min(first, last), max(first, last), TURN[gene]
    if SPACING[gene]:
        turn += SPACING[gene] * np.ceil((a[0] - turn) / SPACING[gene])
    for at in (turn, turn + SPACING[gene]):
        if a[0] <= at <= a[1]:
            extreme = value_at(gene, at, 0.0, 0.0)
            low, high = min(low, extreme), max(high, extreme)
    return low, high
