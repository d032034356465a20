"""A parent laid open: the value of each of its nodes on the few rows, and how much each matters."""

import numpy as np

from paratope.formula.antibody import ANTIBODY, MAX_GENES, extend, subtree_start, unfold
from paratope.formula.machine import (
    BLOCK,
    EMPTY,
    MACHINE,
    differentiate,
    load,
    read,
    residuals,
    run,
)
from paratope.kernel import Record, bare_kernel, layout
from paratope.search.breeding.library import MAX_FEW
from paratope.search.chance import below, chance
from paratope.search.rules import INSPECTION

ROWS = MAX_FEW + 16  # A stride that is a power of two would crowd a few cache sets.
BROOD_SIZE = 16

STUDY = layout(
    machine=MACHINE,
    values=(float, (MAX_GENES, ROWS)),
    slopes=(float, (MAX_GENES, ROWS)),  # of the weighted result, by each node's value
    residual=(float, ROWS),
    tree=ANTIBODY,
    inspection=INSPECTION,
    rows=int,
    brood=(ANTIBODY, BROOD_SIZE),  # the children that an operator makes, as trees
    brood_size=int,
    work=int,
)


@bare_kernel
def examine(study: Record, parent: Record, few: np.ndarray) -> None:
    tree, machine = study.tree, study.machine
    unfold(tree, parent)
    load(machine, tree)
    study.rows, study.brood_size = len(few) * BLOCK, 0
    for index in range(len(few)):
        block, start = few[index], index * BLOCK
        run(machine, tree, block)
        differentiate(machine, tree, block, True)
        residuals(machine, block, machine.slopes[EMPTY])
        _place(study.residual, start, machine.slopes[EMPTY])
        for position in range(tree.length):
            _place(study.values[position], start, read(machine, block, position))
            _place(study.slopes[position], start, machine.slopes[position])
    study.work += len(few) * (2 * machine.effort + 20 * tree.length) + 500


@bare_kernel
def _place(rows: np.ndarray, start: int, block: np.ndarray) -> None:
    for row in range(BLOCK):
        rows[np.uint64(start + row)] = block[row]


@bare_kernel
def choose_site(study: Record, stream: np.ndarray) -> int:
    return study.tree.length - 1 if chance(stream, 0.1) else below(stream, study.tree.length)


@bare_kernel
def extent(study: Record, site: int) -> tuple[float, float, float]:
    """The least, the mean and the greatest value of a node."""
    values = study.values[site]
    low, total, high = values[0], 0.0, values[0]
    for row in range(BLOCK):
        low, total, high = min(low, values[row]), total + values[row], max(high, values[row])
    return low, total / BLOCK, high


@bare_kernel
def begin_child(study: Record, site: int, keep: bool) -> Record:
    """A new child with the genes up to a node, and with that node's subtree or without it."""
    child = study.brood[study.brood_size]
    study.brood_size += 1
    child.length = 0
    extend(child, study.tree, 0, site + 1 if keep else subtree_start(study.tree, site))
    return child


@bare_kernel
def end_child(study: Record, child: Record, site: int) -> None:
    extend(child, study.tree, site + 1, study.tree.length)
