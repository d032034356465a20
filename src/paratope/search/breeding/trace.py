"""A parent's trace: the value of each of its nodes on the few rows, and how much each matters."""

import math

import numpy as np

from paratope.engine.antibody import ANTIBODY, MAX_GENES, extend, subtree_start, unfold
from paratope.engine.chance import below, chance
from paratope.engine.machine import (
    BLOCK,
    EMPTY,
    MACHINE,
    differentiate,
    load,
    read,
    residuals,
    run,
)
from paratope.engine.rules import INSPECTION
from paratope.kernel import Record, bare_kernel, layout
from paratope.search.breeding.library import MAX_FEW

ROWS = MAX_FEW + 16  # A stride that is a power of two would crowd a few cache sets.
BROOD_SIZE = 16

TRACE = layout(
    machine=MACHINE,
    values=(float, (MAX_GENES, ROWS)),
    adjoints=(float, (MAX_GENES, ROWS)),  # the weighted result's derivative by each node's value
    residual=(float, ROWS),
    tree=ANTIBODY,
    inspection=INSPECTION,
    rows=int,
    brood=(ANTIBODY, BROOD_SIZE),  # the children that an operator makes, as trees
    brood_size=int,
    work=int,
)


@bare_kernel
def trace_parent(trace: Record, parent: Record, few: np.ndarray) -> None:
    tree, machine = trace.tree, trace.machine
    unfold(tree, parent)
    load(machine, tree)
    trace.rows, trace.brood_size = len(few) * BLOCK, 0
    for index in range(len(few)):
        block, start = few[index], index * BLOCK
        run(machine, tree, block)
        differentiate(machine, tree, block, True)
        residuals(machine, block, machine.adjoints[EMPTY])
        _place(trace.residual, start, machine.adjoints[EMPTY])
        for position in range(tree.length):
            _place(trace.values[position], start, read(machine, block, position))
            _place(trace.adjoints[position], start, machine.adjoints[position])
    trace.work += len(few) * (2 * machine.effort + 20 * tree.length) + 500


@bare_kernel
def _place(rows: np.ndarray, start: int, block: np.ndarray) -> None:
    for row in range(BLOCK):
        rows[np.uint64(start + row)] = block[row]


@bare_kernel
def choose_site(trace: Record, stream: np.ndarray) -> int:
    return trace.tree.length - 1 if chance(stream, 0.1) else below(stream, trace.tree.length)


@bare_kernel
def suspect_site(trace: Record, is_factor: bool, entrants: int, stream: np.ndarray) -> int:
    """Of a few random nodes, that whose missing term, or missing factor, is of the most even size.

    The residual is that part times the node's adjoint, so at any other node it seems wilder.
    """
    best, least = 0, math.inf
    for _ in range(entrants):
        site = choose_site(trace, stream)
        unevenness = _unevenness(trace, site, is_factor)
        if unevenness < least:
            best, least = site, unevenness
    return best


@bare_kernel
def _unevenness(trace: Record, site: int, is_factor: bool) -> float:
    """The variance of the binary exponent."""
    total = squares = 0
    for row in range(BLOCK):
        sensitivity = trace.adjoints[site, row] * (trace.values[site, row] if is_factor else 1.0)
        exponent = (np.float64(trace.residual[row] / sensitivity).view(np.int64) >> 52) & 0x7FF
        if trace.residual[row] != 0.0:
            total, squares = total + int(exponent), squares + int(exponent * exponent)
    return squares - total * total / BLOCK


@bare_kernel
def extent(trace: Record, site: int) -> tuple[float, float, float]:
    """The least, the mean and the greatest value of a node."""
    values = trace.values[site]
    low, total, high = values[0], 0.0, values[0]
    for row in range(BLOCK):
        low, total, high = min(low, values[row]), total + values[row], max(high, values[row])
    return low, total / BLOCK, high


@bare_kernel
def begin_child(trace: Record, site: int, keep: bool) -> Record:
    """A new child with the genes up to a node, and with that node's subtree or without it."""
    child = trace.brood[trace.brood_size]
    trace.brood_size += 1
    child.length = 0
    extend(child, trace.tree, 0, site + 1 if keep else subtree_start(trace.tree, site))
    return child


@bare_kernel
def end_child(trace: Record, child: Record, site: int) -> None:
    extend(child, trace.tree, site + 1, trace.tree.length)
