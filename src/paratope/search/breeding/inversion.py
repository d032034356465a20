"""What a node should output, by undoing each operator above it (Pawlak et al. 2015).

An adjoint tells that only for a small error. Under a root or an exponential it is off for a large
one, and beside a pole it points the wrong way.
"""

import math

import numpy as np

from paratope.engine import genes
from paratope.engine.antibody import subtree_start
from paratope.engine.machine import BLOCK, TARGET
from paratope.kernel import Record, bare_kernel


@bare_kernel
def take_secants(
    trace: Record, site: int, few: np.ndarray, wanted: np.ndarray, keeps_one_sign: bool
) -> None:
    """Replace a node's adjoints by those that lead to the target in one step.

    With `keeps_one_sign`, the operand of an abs is taken to have the same sign in every row.
    """
    tree, position = trace.tree, trace.tree.length - 1
    for row in range(trace.rows):
        wanted[row] = few[row // BLOCK, TARGET, row % BLOCK]
    while position != site:
        right = position - 1
        left = subtree_start(tree, right) - 1 if genes.ARITY[tree.head[position]] == 2 else right
        if genes.ARITY[tree.head[position]] > 2:
            return
        inner, other = (left, right) if site <= left else (right, left)
        _undo(trace, position, inner, other, wanted, keeps_one_sign)
        position = inner
    adjoints, values = trace.adjoints[site], trace.values[site]
    for row in range(trace.rows):
        step = wanted[row] - values[row]
        if abs(step) > 1e-7 * abs(values[row]) and math.isfinite(step):  # Else rounding rules it.
            adjoints[row] = trace.residual[row] / step


@bare_kernel
def _undo(
    trace: Record, position: int, inner: int, other: int, wanted: np.ndarray, keeps_one_sign: bool
) -> None:
    """From what an operator should output to what one operand should: NaN if nothing would do."""
    gene, rows, is_left = trace.tree.head[position], trace.rows, inner <= other
    out, own, beside = trace.values[position], trace.values[inner], trace.values[other]
    if gene in (genes.ADD, genes.SUB, genes.NEGATE):
        sign = 1.0 if gene == genes.ADD or (gene == genes.SUB and is_left) else -1.0
        for row in range(rows):
            wanted[row] = own[row] + sign * (wanted[row] - out[row])
    elif gene in (genes.MUL, genes.DIV):
        for row in range(rows):
            ratio = wanted[row] / out[row]
            wanted[row] = own[row] * (ratio if gene == genes.MUL or is_left else 1.0 / ratio)
    elif gene == genes.RAISE or (gene == genes.POW and is_left):
        for row in range(rows):
            power = trace.tree.tail[position] if gene == genes.RAISE else beside[row]
            wanted[row] = own[row] * _root(wanted[row] / out[row], power)
    elif gene == genes.ABS:
        votes = 0.0
        for row in range(rows):
            votes += math.copysign(1.0, own[row])
        for row in range(rows):
            wanted[row] *= math.copysign(1.0, votes if keeps_one_sign else own[row])
    else:
        for row in range(rows):
            derivative = trace.adjoints[inner, row] / trace.adjoints[position, row]
            wanted[row] = own[row] + _step(gene, out[row], wanted[row], derivative)


@bare_kernel
def _root(ratio: float, power: float) -> float:
    if abs(power) == 1.0:
        root = ratio
    elif abs(power) == 2.0:
        root = math.sqrt(ratio)
    elif abs(power) == 0.5:
        root = ratio * ratio
    else:
        root = math.copysign(abs(ratio) ** (1.0 / abs(power)), ratio)
    return root if power > 0.0 else 1.0 / root


@bare_kernel
def _step(gene: int, out: float, wanted: float, derivative: float) -> float:
    """Of a function's operand: on the same branch of a wave, and to first order for rare ones."""
    if gene == genes.EXP:
        return math.log(wanted / out)
    if gene == genes.LOG:
        return math.expm1(wanted - out) / derivative
    if gene in (genes.SIN, genes.COS):
        return (math.asin(min(max(wanted, -1.0), 1.0)) - math.asin(out)) * math.copysign(
            1.0, derivative
        )
    return (wanted - out) / derivative
