"""The compiled twin of the operators' intervals: whether a formula is defined all over a box."""

import math

import numpy as np

from paratope.engine import genes
from paratope.engine.antibody import MAX_GENES
from paratope.engine.functions import span
from paratope.engine.genes import ARITY, FIRST_USER
from paratope.kernel import Record, bare_kernel

INTERVALS = (float, (2 * MAX_GENES + 3, 2))

# Intervals overstate ranges, and some true laws have poles, so this is a handicap and not a ban:
# the factor on the error of a formula that may be undefined somewhere.
HANDICAP = 1.5


@bare_kernel
def may_be_undefined(
    antibody: Record, columns: np.ndarray, definitions: np.ndarray, stack: np.ndarray
) -> bool:
    depth = 0
    for position in range(antibody.length):
        gene, operand = antibody.head[position], antibody.tail[position]
        depth -= ARITY[gene]
        if gene == genes.TERM:
            continue
        if gene == genes.VARIABLE:
            low, high = columns[int(operand)].low, columns[int(operand)].high
        elif gene >= FIRST_USER:
            low, high = _of_definition(definitions[gene - FIRST_USER], stack, depth)
        else:
            low, high = _of_instruction(gene, operand, stack, depth)
        if not math.isfinite(high - low):
            return True
        stack[depth, 0], stack[depth, 1] = low, high
        depth += 1
    return False


@bare_kernel
def _of_definition(body: Record, stack: np.ndarray, first: int) -> tuple[float, float]:
    """Its operands lie on the stack from `first` on, and it works above them."""
    depth, low, high = first + genes.MOST_OPERANDS, 0.0, 0.0
    for position in range(body.length):
        gene, operand = body.head[position], body.tail[position]
        depth -= ARITY[gene]
        if gene == genes.VARIABLE:
            low, high = stack[first + int(operand), 0], stack[first + int(operand), 1]
        else:
            low, high = _of_instruction(gene, operand, stack, depth)
        if not math.isfinite(high - low):
            break
        stack[depth, 0], stack[depth, 1] = low, high
        depth += 1
    return low, high


@bare_kernel
def _of_instruction(gene: int, number: float, stack: np.ndarray, depth: int) -> tuple[float, float]:
    if ARITY[gene] == 0:
        return number, number
    if gene >= genes.NEGATE:
        return span(gene, stack[depth], stack[depth + 1], stack[depth + 2])
    a, b, c, d = stack[depth, 0], stack[depth, 1], stack[depth + 1, 0], stack[depth + 1, 1]
    if gene in (genes.ADD, genes.SUB):
        return (a + c, b + d) if gene == genes.ADD else (a - d, b - c)
    if gene in (genes.MUL, genes.DIV):
        if gene == genes.DIV:
            if c <= 0.0 <= d:
                return -math.inf, math.inf
            c, d = 1.0 / d, 1.0 / c
        return min(a * c, a * d, b * c, b * d), max(a * c, a * d, b * c, b * d)
    if gene == genes.RAISE:
        c = d = number
    if a < 0.0 and (gene == genes.POW or number % 1.0):
        return -math.inf, math.inf
    nearest_zero = min(max(a, 0.0), b)
    ends = a**c, a**d, b**c, b**d, nearest_zero**c
    return min(ends), max(ends)
