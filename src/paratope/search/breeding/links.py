"""The links through which receptor editing sees a node.

To first order, a node with value v and adjoint g should output d = v + residual / g. An edit fits d
by a sparse sum s of fragments, in one of these forms:

    SUM       v + s
    FACTOR    v × (1 + s), or anything that agrees with it to first order
    INVERSE   f(s) in place of v, for a sine, a logarithm and the like: s fits f⁻¹(d)
    POWER     v × (1 + s) ** (1 / k), which fits (d / v) ** k exactly
    GROWTH    v × exp(s)
    PRODUCT   the same with logarithms of fragments, so that s gives a product of their powers
"""

import math

import numpy as np

from paratope.engine import genes
from paratope.engine.antibody import append, apply
from paratope.engine.chance import chance, one_of
from paratope.engine.functions import INVERTIBLE, invert
from paratope.kernel import Record, bare_kernel, layout

SUM, FACTOR, INVERSE, POWER, GROWTH, PRODUCT = range(6)
LINKS = 6

LINK = layout(kind=int, power=float, function=int)  # with k and f
_POWERS = (-1.0, -1.0, -1.0, 2.0, 2.0, -2.0, 0.5, -0.5)


@bare_kernel
def draw(link: Record, kind: int, stream: np.ndarray) -> None:
    link.kind, link.power = kind, one_of(stream, _POWERS)
    link.function = one_of(stream, INVERTIBLE)


@bare_kernel
def linearise(link: Record, adjoint: float, old: float, wanted: float) -> tuple[float, float]:
    """One row's carrier c and target t, such that t - c × s is the residual that s would leave.

    `adjoint` is g, `old` is g × v, and `wanted` is g × d.
    """
    ratio = wanted / old
    if link.kind in (SUM, FACTOR):
        return adjoint if link.kind == SUM else old, wanted - old
    if link.kind == INVERSE:
        operand, steepness = invert(link.function, ratio)
        return old * steepness, old * steepness * operand
    if link.kind == POWER:
        raised = math.sqrt(ratio) if abs(link.power) == 0.5 else ratio
        raised *= raised if abs(link.power) == 2.0 else 1.0
        carrier = wanted * (raised if link.power < 0.0 else 1.0 / raised) / link.power
        return carrier, wanted / link.power - carrier
    return wanted, wanted * math.log(abs(ratio))


@bare_kernel
def join(child: Record, link: Record, stream: np.ndarray) -> None:
    """Join s, on top of the stack, to v beneath it."""
    is_raised = link.kind == POWER
    if link.kind == FACTOR and chance(stream, 0.5):
        apply(child, genes.MUL, link.power)  # To first order, 1 + s is (1 + k s) ** (1 / k).
        is_raised = True
    if link.kind in (FACTOR, POWER):
        apply(child, genes.ADD, 1.0)
    if is_raised:
        append(child, genes.RAISE, 1.0 / link.power)
    elif link.kind == INVERSE or link.kind >= GROWTH:
        append(child, link.function if link.kind == INVERSE else genes.EXP, 0.0)
    append(child, genes.ADD if link.kind == SUM else genes.MUL, 0.0)
