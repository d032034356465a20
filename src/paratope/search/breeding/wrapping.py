"""Putting a random function around the top of the stack."""

import math

import numpy as np

from paratope.engine import genes
from paratope.engine.antibody import append, apply
from paratope.engine.chance import below, chance, log_uniform, one_of, sign, uniform
from paratope.engine.genes import ARITY, SHAPE
from paratope.formula.operators import Shape
from paratope.kernel import Record, bare_kernel

_SHIFTED_POWERS = (2.0, 2.0, -1.0, -1.0, -1.0, 0.5, -2.0, -0.5)
_BARE_POWERS = (2.0, 2.0, -1.0, -1.0, 0.5, 0.5, -0.5, -2.0, 3.0)


@bare_kernel
def _draw(rules: Record, stream: np.ndarray) -> int:
    gene = rules.wrappers[below(stream, rules.wrapper_count)]
    return gene if rules.allowed[gene] else genes.RAISE


@bare_kernel
def wrap(tree: Record, low: float, high: float, rules: Record, stream: np.ndarray) -> None:
    """With constants that bring the operand's range to where the function bends."""
    gene, power, span = _draw(rules, stream), one_of(stream, _SHIFTED_POWERS), high - low
    shape, within = SHAPE[gene], low + span * uniform(stream)
    if gene in (genes.RAISE, genes.POW):
        shape = Shape.KINK.value if gene == genes.RAISE and power == 2.0 else Shape.ONE_SIDED.value
    if shape == Shape.WAVE:
        apply(tree, genes.MUL, log_uniform(stream, 1.5, 70.0) / span)
        if chance(stream, 0.5):
            apply(tree, genes.ADD, math.tau * uniform(stream))
    elif shape == Shape.GROWTH:
        apply(tree, genes.MUL, sign(stream) * log_uniform(stream, 0.5, 15.0) / span)
    elif shape == Shape.KINK and ARITY[gene] == 2:
        append(tree, genes.CONSTANT, within)
        append(tree, gene, 0.0)
        return
    elif shape in (Shape.KINK, Shape.JUMP):
        apply(tree, genes.ADD, -within)
    elif shape != Shape.ONE_SIDED:
        if chance(stream, 0.6):
            apply(tree, genes.ADD, -within)
        steepest = 15.0 if shape == Shape.SIGMOID or chance(stream, 0.5) else 1.0
        apply(tree, genes.MUL, log_uniform(stream, steepest / 15.0, steepest) / span)
    elif low < 0.0 or gene in (genes.RAISE, genes.LOG):
        if chance(stream, 0.3):  # The operand must stay clear of 0, on one side or the other.
            append(tree, genes.NEGATE, 0.0)
            low = -high
        apply(tree, genes.ADD, span * log_uniform(stream, 0.02, 3.0) - low)
    if gene == genes.LOG and rules.has_units:
        apply(tree, genes.MUL, 1.0 / span)
    if gene == genes.POW:
        append(tree, genes.CONSTANT, sign(stream) * log_uniform(stream, 0.2, 4.0))
        append(tree, gene, 0.0)
    else:
        _call(tree, gene, power, rules, stream)


@bare_kernel
def wrap_bare(tree: Record, rules: Record, stream: np.ndarray) -> None:
    """With the operand as it is."""
    gene = _draw(rules, stream)
    gene = genes.RAISE if gene == genes.POW else gene
    _call(tree, gene, one_of(stream, _BARE_POWERS), rules, stream)


@bare_kernel
def _call(tree: Record, gene: int, power: float, rules: Record, stream: np.ndarray) -> None:
    """Further operands start as inputs or numbers, for receptor editing to work on."""
    for _ in range(ARITY[gene] - 1):
        if chance(stream, 0.5):
            append(tree, genes.VARIABLE, below(stream, rules.alphabet.columns))
        else:
            append(tree, genes.CONSTANT, sign(stream) * log_uniform(stream, 0.2, 4.0))
    append(tree, gene, power if gene == genes.RAISE else 0.0)
