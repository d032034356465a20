"""Interval arithmetic, to tell whether a formula is defined all over the range of the data."""

import math

import numpy as np

from paratope.engine import antibody as genes
from paratope.engine.antibody import ARITY, MAX_GENES
from paratope.engine.machine import function_at
from paratope.kernel import Record, bare_kernel

INTERVALS = (float, (MAX_GENES, 2))

# Intervals overstate ranges, and some true laws have poles, so this is a handicap and not a ban:
# the factor on the error of a formula that may be undefined somewhere.
HANDICAP = 1.5


@bare_kernel
def may_be_undefined(antibody: Record, columns: np.ndarray, stack: np.ndarray) -> bool:
    depth = 0
    for position in range(antibody.length):
        gene, operand = antibody.head[position], antibody.tail[position]
        depth -= ARITY[gene]
        if gene == genes.TERM:
            continue
        if gene == genes.VARIABLE:
            low, high = columns[int(operand)].low, columns[int(operand)].high
        elif ARITY[gene] == 0:
            low = high = operand
        elif ARITY[gene] == 1:
            low, high = _unary(gene, operand, stack[depth, 0], stack[depth, 1])
        else:
            a, b = stack[depth], stack[depth + 1]
            low, high = _binary(gene, a[0], a[1], b[0], b[1])
        if not math.isfinite(high - low):
            return True
        stack[depth, 0], stack[depth, 1] = low, high
        depth += 1
    return False


@bare_kernel
def _binary(gene: int, a: float, b: float, c: float, d: float) -> tuple[float, float]:
    """The range of an operator on [a, b] and [c, d]."""
    if gene in (genes.ADD, genes.SUB):
        return (a + c, b + d) if gene == genes.ADD else (a - d, b - c)
    if (gene == genes.DIV and c <= 0.0 <= d) or (gene == genes.POW and a < 0.0):
        return -math.inf, math.inf
    if gene == genes.DIV:
        c, d = 1.0 / d, 1.0 / c
    ends = (a**c, a**d, b**c, b**d) if gene == genes.POW else (a * c, a * d, b * c, b * d)
    return min(ends), max(ends)


@bare_kernel
def _unary(gene: int, power: float, low: float, high: float) -> tuple[float, float]:
    spans_zero = low <= 0.0 <= high
    if gene in (genes.SIN, genes.COS):
        shift = math.pi / 2 if gene == genes.COS else 0.0
        a, b = math.sin(low + shift), math.sin(high + shift)
        to_crest = (math.pi / 2 - shift - low) % math.tau
        return (
            -1.0 if (to_crest + math.pi) % math.tau <= high - low else min(a, b),
            1.0 if to_crest <= high - low else max(a, b),
        )
    if gene == genes.RAISE and power < 0.0 and spans_zero:
        return -math.inf, math.inf
    # The other functions are monotone on each side of 0.
    a, b = function_at(low, gene, power), function_at(high, gene, power)
    if math.isnan(a + b):
        return -math.inf, math.inf
    folds = gene == genes.ABS or (gene == genes.RAISE and power % 2.0 == 0.0)
    return 0.0 if folds and spans_zero else min(a, b), max(a, b)
