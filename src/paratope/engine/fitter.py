"""Constants by Levenberg-Marquardt, with exact derivatives and the term weights projected out.

Each iteration is one pass over the rows, block by block, so memory does not grow with the table.
"""

import math

import numpy as np

from paratope.engine.genes import CONSTANT, MUL, POW, TERM
from paratope.engine.machine import (
    BLOCK,
    EMPTY,
    MACHINE,
    differentiate,
    load,
    residuals,
    run,
)
from paratope.engine.sweep import (
    GRAM,
    MAX_COLUMNS,
    TO_HALF,
    TO_UNIT,
    TO_ZERO,
    copy_gram,
    simplify,
    sweep,
)
from paratope.kernel import Record, bare_kernel, layout
from paratope.linear_algebra import dot

_DEPENDENT = 1e-13  # a column with a smaller share left after projection says nothing new

FITTER = layout(
    machine=MACHINE,
    gram=GRAM,  # scratch
    best=GRAM,  # at the best constants so far, with the weights swept
    # Column 0 is the residual; then come the weights, and then the other constants.
    positions=(int, MAX_COLUMNS),
    values=(float, MAX_COLUMNS),
    norms=(float, MAX_COLUMNS),
    kinds=(int, MAX_COLUMNS),
    first_inner=int,
    size=int,
    work=int,  # spent, in the machine's units of effort
)


@bare_kernel
def fit(
    fitter: Record, antibody: Record, blocks: np.ndarray, iterations: int, bar: float, rest: float
) -> float:
    """Fit in place, and return the sum of squares, or infinity where the formula is undefined.

    It gives up once it foresees no error below `bar`, and ends once a step would gain less than
    the share `rest` of the error.
    """
    _list_constants(fitter, antibody)
    gram, size = fitter.gram, fitter.size
    error, damping = math.inf, 1e-4
    for iteration in range(iterations):
        rounding = _linearise(fitter, antibody, blocks)
        trial = abs(gram[0, 0]) + rounding
        rough = rounding > 1e-4 * trial > 1e-36
        if trial < error:
            error, damping = trial, damping * 0.1
            _accept(fitter, antibody)
        elif iteration == 0:
            return math.inf
        else:
            damping = max(damping * 10.0, 0.03)
        foreseen = _step(fitter, damping)
        if not rough and not error - foreseen > rest * error:
            break
        if foreseen > bar and iteration and (damping < 0.01 or iteration > 3):
            break
        for index in range(1, size):
            antibody.tail[fitter.positions[index]] = fitter.values[index] + gram[index, 0]
    for index in range(1, size):
        antibody.tail[fitter.positions[index]] = fitter.values[index]
    return error


@bare_kernel
def _list_constants(fitter: Record, antibody: Record) -> None:
    fitter.positions[0], fitter.size = EMPTY, 1
    for gene in (TERM, CONSTANT):
        fitter.first_inner = fitter.size
        for position in range(antibody.length):
            if antibody.head[position] == gene:
                fitter.positions[fitter.size] = position
                fitter.size += 1
                if gene == TERM:  # Starting at 0, a wild weight cannot swamp the residual.
                    antibody.tail[position] = 0.0


@bare_kernel
def _linearise(fitter: Record, antibody: Record, blocks: np.ndarray) -> float:
    """Sum the normal equations and solve the weights.

    Returns how much of the error left may be rounding, or NaN if a derivative is not finite.
    """
    machine, gram, size = fitter.machine, fitter.gram, fitter.size
    load(machine, antibody)
    for index in range(len(blocks)):
        block = blocks[index]
        run(machine, antibody, block)
        differentiate(machine, antibody, block, False)
        residuals(machine, block, machine.adjoints[EMPTY])
        for row in range(size):
            adjoint = machine.adjoints[fitter.positions[row]]
            for column in range(row + 1):
                product = dot(adjoint, machine.adjoints[fitter.positions[column]], BLOCK)
                gram[row, column] = product + (gram[row, column] if index else 0.0)
    fitter.work += len(blocks) * (2 * machine.effort + 2 * size * size + 40) + size**3 // 2 + 150
    for row in range(size):
        fitter.norms[row] = gram[row, row]
        for column in range(row):
            gram[column, row] = gram[row, column]
    for pivot in range(1, fitter.first_inner):
        sweep(gram, size, pivot, _DEPENDENT * fitter.norms[pivot])
    cancelled = fitter.norms[0]
    for index in range(1, size):
        weight = gram[index, 0] if index < fitter.first_inner else 0.0
        cancelled += fitter.norms[index] * weight**2
    return 4e-15 * cancelled


@bare_kernel
def _accept(fitter: Record, antibody: Record) -> None:
    """Keep these constants, and scale each inner one's gradient by its term's new weight."""
    gram, size, term = fitter.gram, fitter.size, 1
    for index in range(1, size):
        fitter.values[index] = antibody.tail[fitter.positions[index]]
        if index < fitter.first_inner:
            fitter.values[index] += gram[index, 0]
            gram[index, 0] = gram[0, index] = 0.0
            continue
        if gram[index, index] < _DEPENDENT * fitter.norms[index]:
            weight = 0.0
        elif fitter.first_inner == 1:
            weight = 1.0
        else:
            while fitter.positions[term] < fitter.positions[index]:
                term += 1
            weight = fitter.values[term]
        for other in range(size):
            gram[index, other] *= weight
            gram[other, index] *= weight
    copy_gram(fitter.best, gram, size)


@bare_kernel
def _step(fitter: Record, damping: float) -> float:
    """Leave a damped step from the best constants in `gram`, and return the error it foresees."""
    gram, size = fitter.gram, fitter.size
    copy_gram(gram, fitter.best, size)
    for pivot in range(fitter.first_inner, size):
        gram[pivot, pivot] *= 1.0 + damping
    for pivot in range(fitter.first_inner, size):
        sweep(gram, size, pivot, _DEPENDENT * fitter.best[pivot, pivot])
    return gram[0, 0]


@bare_kernel
def trim(fitter: Record, antibody: Record, pressure: float, floor: float, force: bool) -> bool:
    """After `fit`, set the constants that matter too little to values that remove them."""
    leave_covariance(fitter)
    for index in range(1, fitter.size):
        # The step that is left may be a wild one, so judge the constants where they stand.
        fitter.gram[index, 0] = fitter.gram[0, index] = 0.0
        taker = antibody.head[fitter.positions[index] + 1] if index >= fitter.first_inner else TERM
        fitter.kinds[index] = TO_HALF if taker == POW else TO_UNIT if taker == MUL else TO_ZERO
    fitter.gram[0, 0] = fitter.best[0, 0]
    pinned = simplify(fitter.gram, fitter.size, fitter.values, fitter.kinds, pressure, floor, force)
    for index in range(1, fitter.size):
        antibody.tail[fitter.positions[index]] = fitter.values[index]
    return pinned


@bare_kernel
def leave_covariance(fitter: Record) -> None:
    """After `fit`, leave the negated inverse of the normal equations in `gram`."""
    _step(fitter, 0.0)
