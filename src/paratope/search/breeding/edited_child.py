"""From a receptor edit's fit to the genes of a child."""

import math

import numpy as np

from paratope.engine import genes
from paratope.engine.antibody import MAX_GENES, append, apply, extend
from paratope.engine.chance import chance
from paratope.engine.sweep import (
    copy_gram,
    simplify,
    sweep,
)
from paratope.kernel import Record, bare_kernel
from paratope.search.breeding import links
from paratope.search.breeding.links import PRODUCT
from paratope.search.breeding.trace import BROOD_SIZE, begin_child, end_child

# What a column of the fit stands for.
OWN_CONSTANT, INPUT_POWER, SCALE, OFFSET, LOOKED_UP = range(5)
RESOLUTION = 1e-11  # of a sum of squares, with fragments in float32


@bare_kernel
def write_child(editor: Record, trace: Record, pressure: float, stream: np.ndarray) -> None:
    """Solve the fit as it stands, and write it as a child."""
    if trace.brood_size == BROOD_SIZE:
        return
    regression, size, fitted = editor.regression, editor.regression.size, editor.coefficients
    copy_gram(editor.solved, regression.gram, size)
    for index in range(1, size):
        sweep(editor.solved, size, index, RESOLUTION * regression.gram[index, index])
        fitted[index] = 0.0
    floor = RESOLUTION * regression.gram[0, 0]
    force = editor.takes_roots or chance(stream, 0.7)
    simplify(editor.solved, size, fitted, editor.kinds, pressure, floor, force)
    regression.work += size**3 // 2 + 500

    site = editor.site
    child = begin_child(trace, site, editor.keeps)
    if not editor.keeps:
        append(child, genes.CONSTANT, editor.placeholder)
    _append_factors(child, editor)
    _append_sum(child, editor)
    links.join(child, editor.link, stream)
    moved = child.length - site - 1
    end_child(trace, child, site)
    for index in range(1, size if child.length <= MAX_GENES else 0):
        if editor.roles[index] == OWN_CONSTANT:
            position = editor.subjects[index]
            child.tail[position + (moved if position > site else 0)] += fitted[index]


@bare_kernel
def _append_factors(child: Record, editor: Record) -> None:
    for index in range(1, editor.regression.size):
        role = editor.roles[index]
        value = editor.coefficients[index]
        fragment = editor.fragments[index]
        if role == SCALE:
            apply(child, genes.MUL, 1.0 + value)
        elif value and role == INPUT_POWER:
            apply(child, genes.MUL, math.exp(-value * editor.centres[index]))
            append(child, genes.VARIABLE, editor.subjects[index])
            apply(child, genes.POW, value)
            append(child, genes.MUL, 0.0)
        elif value and role == LOOKED_UP and editor.link.kind == PRODUCT:
            extend(child, fragment, 0, fragment.length)
            if fragment.high <= 0.0:
                append(child, genes.NEGATE, 0.0)
            apply(child, genes.POW, value)
            append(child, genes.MUL, 0.0)


@bare_kernel
def _append_sum(child: Record, editor: Record) -> None:
    append(child, genes.CONSTANT, 0.0)
    for index in range(1, editor.regression.size):
        role = editor.roles[index]
        value = editor.coefficients[index]
        fragment = editor.fragments[index]
        if role == OFFSET:
            apply(child, genes.ADD, value)
        elif value and role == LOOKED_UP and editor.link.kind != PRODUCT:
            extend(child, fragment, 0, fragment.length)
            apply(child, genes.MUL, value)
            append(child, genes.ADD, 0.0)
