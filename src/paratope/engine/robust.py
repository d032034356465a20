"""An error that a few wild rows cannot rule: the likeliest scale of Cauchy noise.

Near a pole, or where one term dwarfs the others, least squares sees a handful of rows. This error
falls whenever most rows come closer, so a law can be found one term at a time.
"""

import math

import numpy as np

from paratope.engine import functions
from paratope.engine.machine import BLOCK, TARGET, WEIGHT, load, read, result_slot, run
from paratope.engine.rules import FLOOR
from paratope.kernel import Record, bare_kernel, layout, summing_kernel

MOST_BLOCKS = 4
_MEAN_LOG = math.log(4.0)  # of 1 + (residual/scale)², at Cauchy's likeliest scale
_STEPS = 5  # of Newton's method, which rises to the scale from below

ROBUST = layout(squares=(float, (MOST_BLOCKS, BLOCK)), scratch=(float, (2, BLOCK)))


@bare_kernel
def reweigh(
    robust: Record, fitter: Record, antibody: Record, blocks: np.ndarray, scales: np.ndarray
) -> float:
    """Return an antibody's robust error, and weigh the rows so that it is their sum of squares.

    `scales` are the rows' own. A fit under the new weights is a step of reweighted least squares.
    """
    machine, count = fitter.machine, len(blocks)
    load(machine, antibody)
    for index in range(count):
        block, squares = blocks[index], robust.squares[index]
        run(machine, antibody, block)
        values = read(machine, block, result_slot(machine))
        for row in range(BLOCK):
            squares[row] = ((block[TARGET, row] - values[row]) * scales[index, row]) ** 2
    fitter.work += count * (machine.effort + 60 * _STEPS) + 50
    error = 0.01 * FLOOR
    for _ in range(_STEPS):
        logarithm, slope = _means(robust, count, error)
        if not logarithm > _MEAN_LOG + 1e-4:
            break
        error *= math.exp((logarithm - _MEAN_LOG) / slope)
    if not logarithm + error < math.inf:
        return math.inf
    share = error / (count * BLOCK * max(slope, 0.1))
    for index in range(count):
        for row in range(BLOCK):
            weight = math.sqrt(share / (error + robust.squares[index, row]))
            blocks[index, WEIGHT, row] = scales[index, row] * weight
    return error


@summing_kernel
def _means(robust: Record, count: int, error: float) -> tuple[float, float]:
    """Of log(1 + square/error), and of its fall with the logarithm of the error."""
    ratios, logarithms = robust.scratch[0], robust.scratch[1]
    total = slope = 0.0
    for index in range(count):
        for row in range(BLOCK):
            ratios[row] = 1.0 + robust.squares[index, row] * (1.0 / error)
        functions.logarithms(logarithms, ratios)
        for row in range(BLOCK):
            total += logarithms[row]
            slope += 1.0 - 1.0 / ratios[row]
    return total / (count * BLOCK), slope / (count * BLOCK)
